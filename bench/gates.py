"""Coverage of formulas; false alarms and power of gates: ``python -m bench.gates [--write]``."""

import numpy as np

import fastmetrics as fm
from bench import measure
from bench.large import main
from tests import nights

HARM = 0.78  # which costs 0.03 of AUC


def formulas():
    found = {size: nights.coverage(size, 2000) for size in (200, 1000)}

    def cell(own, name):
        change = "" if name == "amount" else f" / {100 * own[f'{name}_change']:.1f}"
        return f"{100 * own[name]:.1f}{change}"

    rows = [
        [f"`{entry.partition('= ')[2]}`", *(cell(own, name) for own in found.values())]
        for name, entry in nights.FORMULAS.items()
    ]
    return measure.table(["Formula", *(f"{size:,} customers" for size in found)], rows)


def false_alarms():
    cases, columns = [(n, pareto) for pareto in (False, True) for n in (20, 200)], []
    for n_segments, pareto in cases:
        failed, unjudged = nights.alarms(nights.hardest_gates(), n_segments, 100, 1000, pareto)
        columns.append([f"{100 * share:.1f}" for share in (*failed, unjudged)])
    names = [*(f"`{text}`" for text in nights.CHANGES), *(f"`{t}` truth" for t in nights.LIMITS)]
    headings = [f"{n} segments{', Pareto sizes' * pareto}" for n, pareto in cases]
    return measure.table(
        ["Requirement", *headings], zip([*names, "not judged"], *columns, strict=True)
    )


def power():
    harmed = nights.draw(np.random.default_rng(0), 200_000, harm=HARM)
    areas = fm.evaluate(harmed, **nights.TASK).report().columns["roc_auc"]
    np.testing.assert_allclose(areas[1] - areas[0], 0.03, atol=0.003)
    rows = []
    for size in (100, 300, 1000):
        found = (nights.alarms(nights.CHANGES[:1], n, size, 200, harm=HARM) for n in (1, 20, 200))
        positives = round(size * harmed["y"].sum() / 200_000, -1)
        title = f"{size:,} customers, about {positives:,.0f} positives"
        rows.append([title, *(f"{f:.0%}" for (f,), _ in found)])
    headings = ["Size of each segment", "1 segment", "20 segments", "200 segments"]
    return measure.table(headings, rows)


if __name__ == "__main__":
    main({"formulas": formulas, "false alarms": false_alarms, "gate power": power})

"""Simulations of slices, gaps and the decomposition: ``python -m bench.explanations [--write]``."""

from itertools import product

from bench import measure
from bench.large import main
from tests import gaps, planted


def percentages(shares):
    return [f"{100 * share:.1f}" for share in shares]


def gap_coverage():
    rows = [
        [
            f"the gap to {name}, in segments of {'rows' if by_row else 'customers'}",
            *percentages(found),
        ]
        for name, by_row in product(gaps.CONTRASTS, (False, True))
        for found in [gaps.gap_coverage(name, by_row, 600, 2000)]
    ]
    parts = zip(["the mix", "the change within"], gaps.part_coverage(600, 1000), strict=True)
    rows += [[name, *percentages(found)] for name, found in parts]
    return measure.table(["95% interval of", *(f"`{name}`" for name in gaps.METRICS)], rows)


def equal_segments():
    rows = [[n, *percentages(gaps.told_apart(n, 100, 1000))] for n in (2, 5, 20, 100)]
    return measure.table(["Equal segments", *(f"`{name}`" for name in gaps.METRICS)], rows)


def false_slices():
    cases = {
        "300 customers": (300, 2),
        "2,000 customers": (2000, 2),
        "the same, depth 3": (2000, 3),
    }
    rows = [
        [name, *percentages(planted.false_alarms(name, 300, n, depth=d) for n, d in cases.values())]
        for name in planted.NULLS
    ]
    return measure.table(["Metric and data", *cases], rows)


def planted_slices():
    rows = []
    for name, (place, plant) in product(["log loss", "AUC"], planted.PLANTS.items()):
        found = planted.power(name, plant, planted.harm_for(name, plant), 500)
        rows.append([f"{name}, {place}", *percentages(found)])
    return measure.table(["Metric and slice", "Comes first", "A second is reported"], rows)


if __name__ == "__main__":
    main(
        {
            "gap coverage": gap_coverage,
            "equal segments": equal_segments,
            "false slices": false_slices,
            "planted slices": planted_slices,
        }
    )

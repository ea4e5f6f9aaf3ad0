"""How often intervals hold the true value: ``python -m bench.coverage [--write]``."""

from bench import measure
from bench.large import main
from bench.limits import limits, of_gates
from tests import simulations, tails, units

ROUNDS = 2000
SIZES = [(5, 5), (5, 1000), (10, 1000), (30, 30), (50, 1000), (150, 350), (1000, 30), (500, 5000)]
AREAS = [0.6, 0.8, 0.95, 0.99, 0.999]


def coverage():
    rows = []
    for positives, negatives in SIZES:
        cells = []
        for metric in simulations.METRICS:
            rounds = ROUNDS // 2 if metric == "average_precision" else ROUNDS
            shares = [
                simulations.coverage(metric, positives, negatives, area, rounds) for area in AREAS
            ]
            cells.append(f"{100 * min(shares):.1f} to {100 * max(shares):.1f}")
        rows.append([f"{positives:,} and {negatives:,}", *cells])
    names = [f"`{metric}`" for metric in simulations.METRICS]
    return measure.table(["Positives and negatives", *names], rows)


def each_tail():
    found = {
        name: tails.tails(workload, 2 * ROUNDS, 10_000_000)
        for name, workload in tails.WORKLOADS.items()
    }

    def cell(own):
        undefined = f" ({100 * own.undefined:.0f})" if own.undefined >= 0.005 else ""
        return f"{100 * own.low_above:.1f} / {100 * own.high_below:.1f}{undefined}"

    def table(level):
        rows = [[name, *(cell(own[level, f]) for f in tails.FIELDS)] for name, own in found.items()]
        return measure.table([f"At {level}", *(f"`{field}`" for field in tails.FIELDS)], rows)

    return "\n\n".join(map(table, tails.LEVELS))


def unit_means():
    def cell(metric, n_units):
        return " / ".join(f"{100 * own:.1f}" for own in units.coverage(metric, n_units, ROUNDS))

    sizes = 20, 50, 200, 2000
    rows = [[f"`{metric}`", *(cell(metric, n) for n in sizes)] for metric in units.JOBS]
    return measure.table(["Metric", *(f"{n:,} units" for n in sizes)], rows)


if __name__ == "__main__":
    main(
        {
            "coverage": coverage,
            "tails": each_tail,
            "limits": limits,
            "power": of_gates,
            "unit means": unit_means,
        }
    )

"""How often 95% intervals hold the true value: ``python -m bench.coverage [--write]``."""

from bench import measure
from bench.large import main
from tests import simulations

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


if __name__ == "__main__":
    main({"coverage": coverage})

"""Paired tests of two models, for one set of rows in floats or for an array of groups."""

from typing import Any

from fastmetrics._kernels.layout import Fields
from fastmetrics._metrics import area_intervals, intervals
from fastmetrics._metrics.arithmetic import choose, divide, larger, only_if, root, smaller
from fastmetrics._metrics.fit import mean_of
from fastmetrics._results import Interval, PairedTest

_EXACT_DISAGREEMENTS = 1000


def _two_sided(z: Any) -> Any:
    from scipy.special import ndtr

    return 2 * ndtr(-abs(z))


def _chance_of_separation(positives: Any, negatives: Any) -> Any:
    """Return how often shuffled labels would be ranked perfectly, either way. No p is smaller."""
    from scipy.special import binom

    return smaller(2 / binom(positives + negatives, positives), 1.0)


def delong(of_neg: Fields, of_pos: Fields, twice_ordered: list[Any], level: float) -> PairedTest:
    """Compare two areas, given each class's moments of the gaps that `add_ranks` leaves.

    Models that differ by the same amount in every row show no variance, and have no test.
    """
    sizes = positives, negatives = of_pos["weight"], of_neg["weight"]
    difference = only_if(smaller(*sizes) > 0, mean_of(of_neg) / (2 * positives))
    of_positives = of_pos["squares"]["sum"] / (2 * negatives) ** 2
    of_negatives = of_neg["squares"]["sum"] / (2 * positives) ** 2
    variance = area_intervals.delong_variance((of_positives, of_negatives), sizes)
    variance = only_if((variance > 0) | (difference == 0), variance)
    areas = [twice / (2 * positives * negatives) for twice in twice_ordered]
    padded = area_intervals.padded_variance(variance, areas, sizes)
    z = choose(variance == 0, 0.0, divide(difference, root(variance)))
    pvalue = _two_sided(choose(smaller(*sizes) < intervals.ENOUGH, difference / root(padded), z))
    interval = intervals.normal(difference, padded, level, least=-1.0)
    return PairedTest(z, larger(pvalue, _chance_of_separation(*sizes)), interval)


def mcnemar(only_a: Any, only_b: Any, n_rows: Any, level: float) -> PairedTest:
    """Compare two accuracies, given the rows that only one model or the other predicts right."""
    from scipy.special import betainc

    disagreements, lead = only_a + only_b, only_a - only_b
    statistic = larger(abs(lead) - 1, 0) ** 2 / larger(disagreements, 1)
    binomial_tail = betainc(larger(larger(only_a, only_b), 1), smaller(only_a, only_b) + 1, 0.5)
    exact = choose(abs(lead) <= 1, 1.0, 2 * binomial_tail)
    pvalue = choose(disagreements <= _EXACT_DISAGREEMENTS, exact, _two_sided(root(statistic)))
    padded = n_rows + 2  # one more row for each kind of disagreement
    variance = ((disagreements + 2) / padded - (lead / padded) ** 2) / padded
    interval = intervals.normal(lead / padded, variance, level, least=-1.0)
    return PairedTest(statistic, pvalue, intervals.hull(lead / n_rows, interval))


def in_floats(test: PairedTest) -> PairedTest:
    """Return a single test in Python floats."""
    difference = Interval(*map(float, test.difference))
    return PairedTest(float(test.statistic), float(test.pvalue), difference)

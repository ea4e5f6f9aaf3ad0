"""Intervals for the metrics of unweighted counts that are not a single proportion."""

import numpy as np

from fastmetrics._inputs.errors import undefined
from fastmetrics._kernels.layout import Floats
from fastmetrics._states import intervals, rates
from fastmetrics._states.intervals import ENOUGH, are_few, hull
from fastmetrics._states.rates import ByClass, Rate
from fastmetrics._states.results import Counts, Interval

_MOST_BIAS = 1 / 8  # of the width: half a standard error at 95%, which still covers 92%


def f1_interval(estimate: float, counts: Counts, level: float) -> Interval:
    """Bound F1 through Jaccard's index J, a true proportion, of which it is 2J / (1 + J)."""
    hits, trials = rates.JACCARD.terms(*counts)
    jaccard = intervals.cautious(hits / trials, trials, level)
    return hull(estimate, Interval(*(2 * j / (1 + j) for j in jaccard)))


def mcc_interval(estimate: float, table: ByClass, resampled: Interval, level: float) -> Interval:
    """Widen the bootstrap's interval if a class has few hits or errors.

    (1 + MCC) / 2 is taken for a proportion, of as many trials as make each error count once.
    """
    tp, fp, fn, tn = table.counts
    if not are_few(tp, tp + fp + fn).any():
        return hull(estimate, resampled)
    spread = min(((tp + fn) * (tn + fp)).sum(), ((tp + fp) * (tn + fn)).sum()) / table.support.sum()
    share = intervals.cautious((1 + estimate) / 2, 2 * spread, level)
    return hull(estimate, resampled, Interval(*(2 * end - 1 for end in share)))


def average_interval(
    estimate: float, rate: Rate, table: ByClass, average: str, resampled: Interval, level: float
) -> Interval:
    """Widen the bootstrap's interval if a class has few hits or misses, unless none can cover.

    Each small class biases the average, and the bias does not shrink with more such classes, as
    the width does. How far the resamples drift from the estimate measures it.
    """
    hits, trials = rate.terms(*table.counts)
    if average == "micro":
        hits, trials = hits.sum(keepdims=True), trials.sum(keepdims=True)
    interval = hull(estimate, resampled)
    if are_few(hits, trials).any() or are_few(table.counts.tp.sum(), table.support.sum()):
        weights: Floats = table.support if average == "weighted" else np.ones(len(trials))
        effective = weights.sum() ** 2 / (weights**2 / np.maximum(trials, 1)).sum()
        interval = hull(estimate, resampled, intervals.cautious(estimate, effective, level))
    if abs(resampled.estimate - estimate) > _MOST_BIAS * (interval.high - interval.low):
        reason = (
            f"the classes have too few rows each ({np.count_nonzero(trials < ENOUGH)} of "
            f"{len(trials)} have under {ENOUGH}), which biases it by more than an interval allows"
        )
        gap = undefined(f"the interval of the {average} {rate.name}", reason)
        return Interval(estimate, gap, gap)
    return interval

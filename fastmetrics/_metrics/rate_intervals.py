"""Intervals for the metrics of unweighted counts that are not a single proportion."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.classes import ByClass, Classes
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._inputs.errors import undefined
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics import intervals, rates
from fastmetrics._metrics.intervals import ENOUGH, are_few, hull
from fastmetrics._metrics.rates import Rate
from fastmetrics._results import Counts, Interval

Statistic = Callable[[ByClass], Floats]

_MOST_BIAS = 1 / 8  # of the width: half a standard error at 95%, which still covers 92%


def f1_interval(estimate: Any, counts: Counts, level: float) -> Interval:
    """Bound F1 through Jaccard's index J, a true proportion, of which it is 2J / (1 + J)."""
    hits, trials = rates.JACCARD.terms(*counts)
    jaccard = intervals.cautious(hits / trials, trials, level)
    return hull(estimate, Interval(*(2 * j / (1 + j) for j in jaccard)))


def _resampled(
    cells: Cells, listed: Array | None, statistic: Statistic, level: float, seed: int
) -> Interval:
    def of_draws(draws: Floats) -> Floats:
        return statistic(cells._replace(weights=draws).by_class().select(listed))

    return intervals.bootstrap(cells.weights, of_draws, level, seed)


def mcc_interval(estimate: float, cells: Cells, level: float, seed: int = 0) -> Interval:
    """Return the bootstrap's interval, widened if a class has few hits or errors.

    (1 + MCC) / 2 is taken for a proportion, of as many trials as make each error count once.
    """
    resampled = _resampled(cells, None, lambda tables: rates.matthews(tables.counts), level, seed)
    table = cells.by_class()
    tp, fp, fn, tn = table.counts
    if not are_few(tp, tp + fp + fn).any():
        return hull(estimate, resampled)
    spread = min(((tp + fn) * (tn + fp)).sum(), ((tp + fp) * (tn + fn)).sum()) / table.support.sum()
    share = intervals.cautious((1 + estimate) / 2, 2 * spread, level)
    return hull(estimate, resampled, Interval(*(2 * end - 1 for end in share)))


def average_interval(
    estimate: float,
    cells: Cells,
    listed: Array | None,
    rate: Rate,
    average: str,
    level: float,
    seed: int = 0,
) -> Interval:
    """Return the bootstrap's interval, widened for few hits or misses, unless none can cover.

    Each small class biases the average, and the bias does not shrink with more such classes, as
    the width does. How far the resamples drift from the estimate measures it.
    """
    statistic = partial(rates.averaged_resamples, rate, average=average)
    resampled = _resampled(cells, listed, statistic, level, seed)
    table = cells.by_class().select(listed)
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


def macro_interval(
    estimates: Floats, level: float, classes: Classes, rate: Rate, of_defined: bool = False
) -> Interval:
    """Return the `average_interval` of a macro average in each group, or of its defined classes."""

    def of_group(group: int) -> Interval:
        cells = CELLS.select(classes.cells, group)
        each = cells.by_class()
        labels = each.labels[rate.terms(*each.counts)[1] > 0] if of_defined else None
        return average_interval(estimates[group], cells, labels, rate, "macro", level)

    return intervals.one_by_one(of_group, estimates)

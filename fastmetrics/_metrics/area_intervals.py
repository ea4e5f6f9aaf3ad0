"""Intervals for the areas under a curve of unweighted rows, and for the difference of two."""

import math
from typing import Any

import numpy as np

from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._inputs.errors import undefined
from fastmetrics._kernels import area_bounds, curves, grouped, measures
from fastmetrics._kernels.layout import Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._metrics import intervals
from fastmetrics._metrics.arithmetic import choose, divide, only_if, root, smaller
from fastmetrics._metrics.curve import average_precision, class_weights
from fastmetrics._metrics.intervals import NO_INTERVAL, are_few, hull
from fastmetrics._results import Interval

_BOOTSTRAP_GROUPS = 1024
_ROUNDED_SQUARES = 1e-20  # less than this is no spread, but the rounding of equal placements

Sizes = tuple[Any, Any]
"""The number of positives and of negatives."""


def delong_variance(squares: tuple[Any, Any], sizes: Sizes) -> Any:
    """Combine the centred squares of the placements of each class. It needs two rows of each."""
    parts = (divide(divide(square, n - 1), n) for square, n in zip(squares, sizes, strict=True))
    return only_if(smaller(*sizes) >= 2, sum(parts))


def warn_of_no_variance() -> None:
    """Say why DeLong's variance is NaN."""
    undefined("DeLong's variance", "a class has fewer than two rows")


def delong_falls_short(auc: Any, sizes: Sizes) -> Any:
    """Say whether too few rows are out of order for DeLong's normal interval to cover."""
    return are_few(auc * smaller(*sizes), smaller(*sizes))


def roc_auc_interval(bins: SortedCurves, level: float) -> Interval:
    """Return DeLong's interval; where it falls short, its logit form joined with Newcombe's."""
    found: Any = grouped.map_curves(measures.placements, bins.offsets, bins.curve)
    if len(found) == 1:
        found = dict(zip(found.dtype.names, found.item(), strict=True))
    auc, sizes = found["area"], (found["positives"], found["negatives"])
    squares = found["positive_squares"], found["negative_squares"]
    variance, z = delong_variance(squares, sizes), intervals.z_score(level)
    plain = intervals.normal(auc, variance, level, least=0.0)
    no_spread = smaller(*squares) < _ROUNDED_SQUARES
    widened = (delong_falls_short(auc, sizes) | no_spread) & (variance >= 0)
    if not np.any(widened):
        return plain
    chosen = np.flatnonzero(widened)
    ends = np.full((2, bins.n_groups), math.nan)
    own = [np.take(values, chosen) for values in (auc, *sizes)]
    ends[:, chosen] = area_bounds.score_bounds(own[0], own[1], own[2], z)
    wide = hull(auc, Interval(auc, *ends), _on_logit_scale(auc, variance, z))
    low, high = choose(widened, wide.low, plain.low), choose(widened, wide.high, plain.high)
    return Interval(auc, low, high)


def _on_logit_scale(auc: Any, variance: Any, z: float) -> Interval:
    inside = (auc > 0) & (auc < 1)
    factor = np.exp(choose(inside, divide(z * root(variance), auc * (1 - auc)), 0))
    return Interval(auc, auc / (auc + (1 - auc) * factor), auc / (auc + (1 - auc) / factor))


def padded_variance(variance: Any, areas: list[Any], sizes: Sizes) -> Any:
    """Return the variance to use for the difference of two areas, given DeLong's.

    Where either area has few rows out of order, or the models never disagree, each class is
    charged for two rows that were not drawn, one wholly in favour of each model, as Bonett and
    Price do for paired proportions.
    """
    first, second = (delong_falls_short(auc, sizes) for auc in areas)
    return variance + (first | second | (variance == 0)) * sum(divide(2, n * n) for n in sizes)


def average_precision_interval(curve: Curve, level: float, seed: int) -> Interval:
    """Return the bootstrap's interval; for a small class, joined with Wilson's over the positives.

    The estimate runs high, and resamples run as much higher again. The low end is moved back by
    both, so that it does not flatter the model.
    """
    estimate, sizes = average_precision(curve), class_weights(curve.pos, curve.neg)
    if not sizes[0]:
        return NO_INTERVAL
    mean, low, high = _bootstrap_precision(curve, estimate, level, seed)
    resampled = Interval(mean, max(0.0, low - 2 * max(0.0, mean - estimate)), high)
    if not are_few(estimate * min(sizes), min(sizes)):
        return hull(estimate, resampled)
    return hull(estimate, resampled, intervals.cautious(estimate, sizes[0], level))


def _bootstrap_precision(curve: Curve, estimate: float, level: float, seed: int) -> Interval:
    """Redraw the counts along the curve.

    A long curve is first cut into groups of equally many positives. That shifts every resample by
    nearly the same amount, so the interval is moved back onto the exact estimate.
    """
    ends = np.flatnonzero(curve.pos) + 1  # negatives can join the next positive at no loss
    if len(ends) > _BOOTSTRAP_GROUPS:
        tps = curve.pos[ends - 1].cumsum()
        ends = ends[np.searchsorted(tps, np.linspace(0, tps[-1], _BOOTSTRAP_GROUPS))]
    starts = np.unique(np.append(0, ends[ends < len(curve.pos)]))
    counts = np.concatenate([np.add.reduceat(side, starts) for side in (curve.pos, curve.neg)])

    def statistic(cells: Floats) -> Floats:
        pos, neg = np.split(np.ascontiguousarray(cells.T), 2, axis=1)
        sums = [curves.precision_sum(*resample, 0, 0) for resample in zip(pos, neg, strict=True)]
        with np.errstate(invalid="ignore"):
            values: Floats = sums / pos.sum(axis=1)
        return values

    shift = estimate - statistic(counts[:, np.newaxis])[0]
    resampled = intervals.bootstrap(counts, statistic, level, seed)
    return Interval(*np.clip(np.add(resampled, shift), 0, 1).tolist())

"""Intervals for the areas under a curve of unweighted rows, and for the difference of two."""

import math

import numpy as np

from fastmetrics._inputs.errors import undefined
from fastmetrics._kernels import curves
from fastmetrics._kernels.layout import Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._states import intervals
from fastmetrics._states.curve import area, average_precision, class_weights
from fastmetrics._states.intervals import NO_INTERVAL, are_few, hull
from fastmetrics._states.results import Interval

_BOOTSTRAP_GROUPS = 1024

Sizes = tuple[float, float]
"""The number of positives and of negatives."""


def delong_variance(squares: tuple[float, float], sizes: Sizes) -> float:
    """Combine the centred squares of the placements of each class."""
    if min(sizes) < 2:
        return undefined("DeLong's variance", "a class has fewer than two rows")
    return sum(square / (n - 1) / n for square, n in zip(squares, sizes, strict=True))


def delong_suffices(auc: float, sizes: Sizes) -> bool:
    """Say whether enough rows are out of order for DeLong's normal interval to cover."""
    return not are_few(auc * min(sizes), min(sizes))


def roc_auc_interval(curve: Curve, level: float) -> Interval:
    """Return DeLong's interval; where it falls short, its logit form joined with Newcombe's."""
    auc, sizes = area(curve.pos, curve.neg), class_weights(curve.pos, curve.neg)
    if math.isnan(auc):
        return NO_INTERVAL
    variance = delong_variance(curves.placement_squares(curve.pos, curve.neg, *sizes, auc), sizes)
    varies = all(side.max() < size for side, size in zip(curve[1:], sizes, strict=True))
    if math.isnan(variance) or (varies and delong_suffices(auc, sizes)):
        return intervals.normal(auc, variance, level, least=0)
    z = intervals.z_score(level)
    return hull(auc, _newcombe(auc, sizes, z), _on_logit_scale(auc, variance, z))


def _newcombe(auc: float, sizes: Sizes, z: float) -> Interval:
    """Return the areas within z of this one, each by Hanley and McNeil's variance at that area."""
    others, pairs = sum(sizes) / 2 - 1, math.prod(sizes)

    def is_near(a: float) -> bool:
        variance = a * (1 - a) * (1 + others * ((1 - a) / (2 - a) + a / (1 + a))) / pairs
        return (a - auc) ** 2 <= z * z * variance

    return Interval(auc, *(intervals.crossing(is_near, auc, end) for end in (0.0, 1.0)))


def _on_logit_scale(auc: float, variance: float, z: float) -> Interval:
    if not 0 < auc < 1:
        return Interval(auc, auc, auc)
    factor = math.exp(z * math.sqrt(variance) / (auc * (1 - auc)))
    return Interval(auc, auc / (auc + (1 - auc) * factor), auc / (auc + (1 - auc) / factor))


def padded_variance(variance: float, areas: list[float], sizes: Sizes) -> float:
    """Return the variance to use for the difference of two areas, given DeLong's.

    Where either area has few rows out of order, or the models never disagree, each class is
    charged for two rows that were not drawn, one wholly in favour of each model, as Bonett and
    Price do for paired proportions.
    """
    if variance and all(delong_suffices(auc, sizes) for auc in areas):
        return variance
    return variance + sum(2 / n**2 for n in sizes)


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
    counts = np.concatenate(
        [np.add.reduceat(curve.pos, starts), np.add.reduceat(curve.neg, starts)]
    )

    def statistic(cells: Floats) -> Floats:
        pos, neg = np.split(np.ascontiguousarray(cells.T), 2, axis=1)
        sums = [curves.precision_sum(*resample, 0, 0) for resample in zip(pos, neg, strict=True)]
        with np.errstate(invalid="ignore"):
            values: Floats = sums / pos.sum(axis=1)
        return values

    shift = estimate - statistic(counts[:, np.newaxis])[0]
    resampled = intervals.bootstrap(counts, statistic, level, seed)
    return Interval(*np.clip(np.add(resampled, shift), 0, 1).tolist())

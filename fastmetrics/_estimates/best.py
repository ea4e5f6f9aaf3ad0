"""The gap to the best segment, with an interval that allows for having picked it.

The gap of a segment is the least favourable of its differences from all segments. The end nearer
zero therefore comes from intervals that hold for all pairs at once, by Bonferroni's rule. The far
end needs only the interval against the truly best segment, whichever that is.
"""

import numpy as np

from fastmetrics._estimates import jackknife
from fastmetrics._estimates.estimate import Ends, Estimate
from fastmetrics._estimates.operations import ContrastScale, contrast
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._results import Interval


def gap_to_best(estimate: Estimate, as_ratio: bool) -> Estimate:
    """Contrast each value with the best of its class. With no direction, the highest is best."""
    direction, scale = estimate.recipe.direction, ContrastScale(as_ratio)
    rivals, best = _rivals(estimate), np.full(len(estimate.value), -1)
    merit = merit_of(estimate.value, estimate.value, direction)
    for members in rivals:
        best[members] = members[merit[members].argmax()]
    gap = contrast(estimate, estimate.take(best, estimate.index), "independent", as_ratio)

    def interval(level: float) -> Ends:
        most = max(map(len, rivals), default=0)
        strict = 1 - max((1 - level) / max(most * (most - 1) / 2, 1), 1e-15)
        low, high = np.full((2, len(best)), np.nan)
        pairs = _Pairs(estimate, scale, best)
        for members in rivals:
            low[members], high[members] = pairs.ends(members, level, strict)
        return scale.ends(gap.value, low, high, gap.bounds).clip(*gap.recipe.range)

    gap.interval = interval if estimate.has_interval else None
    return gap


def merit_of(low: Floats, high: Floats, direction: str) -> Floats:
    """Score the best value from `low` to `high`, so that more is better."""
    if not direction.startswith("nearest"):
        return -low if direction == "lower" else high
    best = float(direction.removeprefix("nearest "))
    merit: Floats = -np.abs(np.clip(best, low, high) - best)
    return merit


def _rivals(estimate: Estimate) -> list[Array]:
    """Return the places of the defined values of each class."""
    places, labels = np.flatnonzero(estimate.value == estimate.value), estimate.index.labels
    if labels is None or not len(places):
        return [places] if len(places) else []
    _, codes, sizes = np.unique(labels[places], return_inverse=True, return_counts=True)
    return np.split(places[codes.argsort(kind="stable")], sizes.cumsum()[:-1])


class _Pairs:
    """The intervals of each segment less each other one."""

    def __init__(self, estimate: Estimate, scale: ContrastScale, best: Array) -> None:
        self._estimate, self._scale, self._is_best = estimate, scale, best == np.arange(len(best))
        replicates = scale.replicates(estimate)
        self._standardised = jackknife.standardised(replicates) if replicates else None

    def ends(self, members: Array, level: float, strict: float) -> tuple[Floats, Floats]:
        """Return the ends of some rivals. Those of one that has no interval are undefined."""
        direction, (low, high) = self._estimate.recipe.direction, self._between(members, strict)
        if direction.startswith("nearest"):  # any that may be best may lie on either side
            _, least, most = (end[members] for end in self._estimate.sampling_interval(strict))
            at_worst = np.minimum(
                merit_of(least, least, direction), merit_of(most, most, direction)
            )
            may_be_best = merit_of(least, most, direction) >= np.fmax.reduce(at_worst)
            may_be_best |= self._is_best[members]
            ends = np.fmin.reduce(low[:, may_be_best], 1), np.fmax.reduce(high[:, may_be_best], 1)
        elif direction == "lower":
            ends = np.fmax.reduce(low, 1), np.fmax.reduce(self._between(members, level)[1], 1)
        else:
            ends = np.fmin.reduce(self._between(members, level)[0], 1), np.fmin.reduce(high, 1)
        has_interval = ~np.isnan(self._estimate.ends(level).low[members])
        return np.where(has_interval, ends[0], np.nan), np.where(has_interval, ends[1], np.nan)

    def _between(self, members: Array, level: float) -> tuple[Floats, Floats]:
        """Return two matrices. A best segment that has no interval may truly have any value."""
        value, low, high = (end[members] for end in self._scale.interval(self._estimate, level))
        is_unknown, correlation = np.isnan(low) & self._is_best[members], np.zeros(())
        least, most = map(self._scale.of, np.array(self._estimate.recipe.range))
        second = Interval(value, np.where(is_unknown, least, low), np.where(is_unknown, most, high))
        if self._standardised is not None:
            own = self._standardised[:, members]
            correlation = np.einsum("bi,bj->ij", own, own)
        first = Interval(*(end[:, np.newaxis] for end in (value, low, high)))
        _, low, high = jackknife.correlated(first, second, correlation)
        for end in (low, high):
            np.fill_diagonal(end, 0)
        return low, high

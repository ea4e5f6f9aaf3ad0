"""Counts at given thresholds, and the search for the best one."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._states import rates
from fastmetrics._states.curve import points
from fastmetrics._states.intervals import wilson_bound
from fastmetrics._states.results import Counts

_BLOCK = 1 << 14  # thresholds scored at a time, so that temporaries stay in the cache
_ROUNDING = 1e-15  # values this close are a tie

Objective = Callable[[Counts], Floats]


def youden(counts: Counts) -> Floats:
    """Return the true positive rate minus the false positive rate."""
    return rates.divide(rates.RECALL, counts) - rates.divide(rates.FALL_OUT, counts)


OBJECTIVES: dict[str, Objective] = {
    "f1": lambda counts: rates.divide(rates.F1, counts),
    "youden": youden,
    "precision": lambda counts: rates.divide(rates.PRECISION, counts),
    "recall": lambda counts: rates.divide(rates.RECALL, counts),
    "accuracy": lambda counts: rates.divide(rates.ACCURACY, counts),
    "mcc": lambda counts: rates.matthews(Counts(*(cell[np.newaxis] for cell in counts))),
}


class Constraint(NamedTuple):
    """A limit on a rate. `sign` is 1 for a floor and -1 for a ceiling."""

    argument: str
    rate: rates.Rate
    sign: int
    limit: float
    confidence: float | None

    def merit(self, counts: Counts) -> Floats:
        """Return the rate, or its one-sided bound on the bad side, times `sign`."""
        if self.confidence is None:
            return self.sign * rates.divide(self.rate, counts)
        z = NormalDist().inv_cdf(self.confidence)
        bounds: Floats = wilson_bound(*self.rate.terms(*counts), -self.sign * z)
        return self.sign * bounds

    def holds(self, counts: Counts) -> Array:
        """Mark the thresholds that meet the limit."""
        return self.merit(counts) >= self.sign * self.limit


def scores_reaching(scores: Array, thresholds: Array) -> Array:
    """Count the scores, given highest first, that are at or above each threshold."""
    if scores.dtype == thresholds.dtype == np.float64:
        return len(scores) - np.searchsorted(scores[::-1], thresholds)
    # Python compares integers with floats exactly, where NumPy would round them.
    below = [bisect_left(scores[::-1], t, key=lambda s: s.item()) for t in thresholds.tolist()]
    return len(scores) - np.array(below, dtype=np.intp)


def counts_above(curve: Curve, cuts: Array) -> Counts:
    """Return the counts where the first `cuts` scores are predicted positive."""
    edges = np.unique(np.concatenate([[0], cuts, [len(curve.scores)]]))
    at = np.searchsorted(edges, cuts)

    def either_side(weights: Floats) -> tuple[Floats, Floats]:
        runs = np.add.reduceat(weights, edges[:-1])
        return np.append(0, runs.cumsum())[at], np.append(runs[::-1].cumsum()[::-1], 0)[at]

    (tp, fn), (fp, tn) = either_side(curve.pos), either_side(curve.neg)
    return Counts(tp, fp, fn, tn)


class Search:
    """Every threshold of a curve: infinity, then each distinct score downwards."""

    def __init__(self, curve: Curve) -> None:
        self._tps, self._fps, self._thresholds = points(curve)

    def _blocks(self) -> Iterator[Counts]:
        for start in range(0, len(self._tps), _BLOCK):
            tp, fp = self._tps[start : start + _BLOCK], self._fps[start : start + _BLOCK]
            yield Counts(tp, fp, self._tps[-1] - tp, self._fps[-1] - fp)

    def values(self, objective: Objective, constraints: list[Constraint]) -> Floats:
        """Return the objective at each threshold: -inf where it is undefined or out of bounds."""
        blocks = []
        for counts in self._blocks():
            values = objective(counts)
            allowed = ~np.isnan(values)
            for constraint in constraints:
                allowed &= constraint.holds(counts)
            blocks.append(np.where(allowed, values, -np.inf))
        return np.concatenate(blocks)

    def best(self, objective: Objective, constraints: list[Constraint], scale: float = 1) -> float:
        """Return the highest threshold that maximises the objective, whose size is `scale`."""
        values = self.values(objective, constraints)
        top = values.max()
        if top == -np.inf:
            raise self._impossible(constraints)
        at = np.argmax(values >= top - _ROUNDING * max(scale, abs(top)))
        threshold: float = self._thresholds[at].item() if at else math.inf
        return threshold

    def _impossible(self, constraints: list[Constraint]) -> ValueError:
        """Name the first constraint that fails, given those before it."""
        for index, constraint in enumerate(constraints):
            sign = constraint.sign
            reach = self.values(constraint.merit, constraints[:index])
            if (best := reach.max()) < sign * constraint.limit:
                given = "".join(f" with {c.argument}={c.limit}" for c in constraints[:index])
                bound = f" at confidence {constraint.confidence}" if constraint.confidence else ""
                return ValueError(
                    f"no threshold meets {constraint.argument}={constraint.limit}{given}: the best "
                    f"{constraint.rate.name} that can be reached{bound} is {sign * best:.6g}"
                )
        return ValueError("the metric is undefined at every threshold that meets the constraints")

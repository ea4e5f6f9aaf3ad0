"""The search for the threshold that maximises a metric under some constraints."""

import math
import sys
from collections.abc import Callable, Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._metrics import rates
from fastmetrics._metrics.curve import counts_along
from fastmetrics._metrics.intervals import cautious_bound, crossing
from fastmetrics._results import Counts

_CHUNK = 1 << 14  # thresholds scored at a time, so that temporaries stay in the cache
_ROUNDING = 1e-15  # values this close, for their size, are a tie


class Objective(NamedTuple):
    """What a search maximises. Its rounding errors are in proportion to its size, or to `scale`."""

    value: Callable[[Counts], Floats]
    scale: float = 0


def _odds(hits: Floats, misses: Floats) -> Floats:
    with np.errstate(all="ignore"):
        odds: Floats = np.minimum(hits / misses, sys.float_info.max)
    return odds


# Each orders thresholds as its metric does, but still tells them apart where that rounds to 1.
OBJECTIVES = {
    "f1": Objective(lambda c: _odds(c.tp, c.fp + c.fn)),
    "youden": Objective(lambda c: -c.fn / (c.tp + c.fn) - rates.divide(rates.FALL_OUT, c)),
    "precision": Objective(lambda c: _odds(c.tp, c.fp)),
    "recall": Objective(lambda c: _odds(c.tp, c.fn)),
    "accuracy": Objective(lambda c: _odds(c.tp + c.tn, c.fp + c.fn)),
    "mcc": Objective(lambda c: rates.matthews(c, np.asarray), scale=1),
}


def searched_z(confidence: float, n_thresholds: int, n_rows: int) -> float:
    """Return the z at which one-sided bounds on precision hold at all thresholds together.

    As the threshold falls, the hits are a random walk. The chance that it ever strays z standard
    deviations is Miller and Siegmund's, or Bonferroni's where the thresholds are few.
    """
    normal = NormalDist()

    def strays_too_often(z: float) -> bool:
        once = normal.cdf(-z)
        along_walk = once + z * normal.pdf(z) * math.log(n_rows) / 2
        return min(n_thresholds * once, along_walk) > 1 - confidence

    return crossing(strays_too_often, max(1.0, normal.inv_cdf(confidence)), 10.0)


class Constraint(NamedTuple):
    """A limit on a rate. `sign` is 1 for a floor and -1 for a ceiling."""

    argument: str
    rate: rates.Rate
    sign: int
    limit: float
    confidence: float | None = None
    z: float = 0
    skew: float = 0  # hits to discount, since rare ones stray further than a normal count would

    def at_confidence(self, confidence: float, n_thresholds: int, n_rows: int) -> "Constraint":
        """Hold the limit to a bound that allows for the search.

        Recall and the false positive rate only rise as the threshold falls. A bad threshold then
        passes only if the one at the true limit does, so the search gains no extra chances.
        """
        if self.rate is not rates.PRECISION:
            return self._replace(confidence=confidence, z=NormalDist().inv_cdf(confidence))
        z = searched_z(confidence, n_thresholds, n_rows)
        skew = (z * z - 1) * max(0, 1 - 2 * self.limit) / 6  # Cornish and Fisher's first term
        return self._replace(confidence=confidence, z=z, skew=skew)

    def merit(self, counts: Counts) -> Floats:
        """Return the rate, or its one-sided bound on the bad side, times `sign`."""
        if self.confidence is None:
            return self.sign * rates.divide(self.rate, counts)
        hits, trials = self.rate.terms(*counts)
        bounds: Floats = cautious_bound(hits - self.skew, trials, -self.sign * self.z)
        return self.sign * bounds

    def holds(self, counts: Counts) -> Array:
        """Mark the thresholds that meet the limit."""
        if self.limit == 1 and self.sign == 1 and self.confidence is None:
            _, trials = self.rate.terms(*counts)  # a miss may be too light to move the rate
            _, misses = self.rate.terms(*counts._replace(tp=0))
            perfect: Array = (trials > 0) & (misses == 0)
            return perfect
        return self.merit(counts) >= self.limit * (self.sign - _ROUNDING)


class Search:
    """Every threshold of a curve: infinity, then each distinct score downwards."""

    def __init__(self, curve: Curve, weighted: bool) -> None:
        self._counts, self._thresholds = counts_along(curve, weighted)

    def _chunks(self) -> Iterator[Counts]:
        for start in range(0, len(self._thresholds), _CHUNK):
            yield Counts(*(cell[start : start + _CHUNK] for cell in self._counts))

    def values(self, objective: Objective, constraints: list[Constraint]) -> Floats:
        """Return the objective at each threshold: -inf where it is undefined or out of bounds."""
        parts = []
        for counts in self._chunks():
            values = objective.value(counts)
            allowed = ~np.isnan(values)
            for constraint in constraints:
                allowed &= constraint.holds(counts)
            parts.append(np.where(allowed, values, -np.inf))
        return np.concatenate(parts)

    def best(self, objective: Objective, constraints: list[Constraint]) -> float:
        """Return the highest threshold that maximises the objective."""
        values = self.values(objective, constraints)
        top = values.max()
        if top == -np.inf:
            raise self._impossible(constraints)
        at = np.argmax(values >= top - _ROUNDING * max(objective.scale, abs(top)))
        threshold: float = self._thresholds[at].item() if at else math.inf
        return threshold

    def _impossible(self, constraints: list[Constraint]) -> ValueError:
        """Name the first constraint that fails, given those before it."""
        for index, constraint in enumerate(constraints):
            sign = constraint.sign
            reach = self.values(Objective(constraint.merit), constraints[:index])
            if (best := reach.max()) < sign * constraint.limit:
                given = "".join(f" with {c.argument}={c.limit}" for c in constraints[:index])
                bound = f" at confidence {constraint.confidence}" if constraint.confidence else ""
                return ValueError(
                    f"no threshold meets {constraint.argument}={constraint.limit}{given}: the best "
                    f"{constraint.rate.name} that can be reached{bound} is {sign * best:.6g}"
                )
        return ValueError("the metric is undefined at every threshold that meets the constraints")

"""Confidence intervals: Wilson's, the normal one and the percentile bootstrap.

A variance read from the rows, and a bootstrap, see only what the sample holds: where it has few
errors, or none, they are far too sure. Each method here that rests on them is therefore widened
below `ENOUGH` hits or misses, by a score interval, whose variance is that of the value tested.
The closed forms take floats, or arrays with an entry for each group.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from fastmetrics._inputs.options import check_count, check_level
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics.arithmetic import choose, clip, divide, larger, quietly, root, smaller
from fastmetrics._results import Interval

ENOUGH = 10
RESAMPLES = 1000
_CELLS_AT_ONCE = 1 << 18
NO_INTERVAL = Interval(math.nan, math.nan, math.nan)


def z_score(level: float) -> float:
    """Return the normal quantile for a two-sided interval."""
    return -NormalDist().inv_cdf((1 - check_level("level", level)) / 2)


def refuse_weights(weighted: bool, what: str) -> None:
    """Refuse inference on weighted rows."""
    if weighted:
        raise ValueError(
            f"{what} needs unweighted rows: its value depends on whether weights count repeats, "
            "correct for sampling or express costs, and the weights do not say which"
        )


def wilson_bound(hits: Any, trials: Any, z: float) -> Any:
    """Return Wilson's score bound on a proportion: the upper for z > 0, the lower for z < 0."""
    with quietly():
        spread = root(divide(hits * (trials - hits), trials) + z * z / 4)
        bound = divide(hits + z * z / 2 + z * spread, trials + z * z)
    at_end = (hits == (trials if z > 0 else 0)) & (trials > 0)
    return choose(at_end, float(z > 0), bound)


def wilson(hits: Any, trials: Any, level: float) -> Interval:
    """Return a proportion with Wilson's interval."""
    z = z_score(level)
    return Interval(divide(hits, trials), *(wilson_bound(hits, trials, side) for side in (-z, z)))


def are_few(hits: Any, trials: Any) -> Any:
    """Say whether the hits or the misses are too few to show their own spread."""
    return smaller(hits, trials - hits) < ENOUGH - 1e-9  # the hits may be a rounded product


def cautious_bound(hits: Any, trials: Any, z: float) -> Any:
    """Return Wilson's bound, with the continuity correction where hits or misses are few."""
    shift = math.copysign(0.5, z) * are_few(hits, trials)
    return wilson_bound(clip(hits + shift, 0, trials), trials, z)


def cautious(share: Any, trials: Any, level: float) -> Interval:
    """Return a share of some trials, with `cautious_bound` on either side."""
    z = z_score(level)
    return Interval(share, *(cautious_bound(share * trials, trials, side) for side in (-z, z)))


def normal(estimate: Any, variance: Any, level: float, least: float) -> Interval:
    """Return the normal interval, clipped to lie from `least` to 1."""
    margin = z_score(level) * root(variance)
    return Interval(estimate, *(clip(estimate + m, least, 1.0) for m in (-margin, margin)))


def hull(estimate: Any, *others: Interval) -> Interval:
    """Return the least interval that holds the estimate and these others."""
    low = high = estimate
    for other in others:
        low, high = smaller(low, other.low), larger(high, other.high)
    return Interval(estimate, low, high)


def in_floats(interval: Interval) -> Interval:
    """Return the interval of a single group in Python floats."""
    return Interval(*(np.asarray(end, np.float64).item() for end in interval))


def one_by_one(find: Callable[[int], Interval], estimates: Floats) -> Interval:
    """Bootstrap each group whose estimate is defined. Resampling outweighs the loop."""
    ends = np.full((2, len(estimates)), math.nan)
    for group in np.flatnonzero(~np.isnan(estimates)).tolist():
        _, ends[0, group], ends[1, group] = find(group)
    return hull(estimates, Interval(estimates, *ends))


def crossing(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """Find by bisection where a condition that holds at `inside` stops holding."""
    for _ in range(60):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return outside


def bootstrap(
    counts: Floats, statistic: Callable[[Floats], Floats], level: float, seed: int
) -> Interval:
    """Resample rows by redrawing the count of each cell. Returns the mean and the percentiles.

    `statistic` takes a matrix with a row for each cell and a column for each resample.
    """
    random = np.random.default_rng(check_count("seed", seed, 0))
    tail, total = (1 - check_level("level", level)) / 2, counts.sum()
    step = max(1, _CELLS_AT_ONCE // len(counts))
    sizes = (min(step, RESAMPLES - done) for done in range(0, RESAMPLES, step))
    draws = (random.multinomial(int(total), counts / total, size) for size in sizes)
    values = np.concatenate([statistic(draw.T.astype(np.float64)) for draw in draws])
    values = values[~np.isnan(values)]
    if not len(values):
        return NO_INTERVAL
    return Interval(float(values.mean()), *np.quantile(values, [tail, 1 - tail]).tolist())

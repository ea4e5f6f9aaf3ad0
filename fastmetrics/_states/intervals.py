"""Confidence intervals: Wilson's, the normal one and the percentile bootstrap."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from fastmetrics._inputs.options import check_count, check_level
from fastmetrics._kernels.layout import Floats
from fastmetrics._states.results import Interval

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
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = np.sqrt(np.divide(hits * (trials - hits), trials) + z * z / 4)
        bound = (hits + z * z / 2 + z * spread) / (trials + z * z)
    return np.where(hits == (trials if z > 0 else 0), bound.round(), bound)  # exact at the ends


def wilson(hits: float, trials: float, level: float) -> Interval:
    """Return a proportion with Wilson's interval."""
    z = z_score(level)
    return Interval(hits / trials, *(float(wilson_bound(hits, trials, side)) for side in (-z, z)))


def normal(estimate: float, variance: float, level: float, least: float) -> Interval:
    """Return the normal interval, clipped to lie from `least` to 1."""
    margin = z_score(level) * math.sqrt(variance)
    low, high = np.clip([estimate - margin, estimate + margin], least, 1).tolist()
    return Interval(estimate, low, high)


def bootstrap(
    counts: Floats, statistic: Callable[[Floats], Floats], level: float, seed: int
) -> tuple[float, float]:
    """Resample rows by redrawing the count of each cell, and return the percentile interval.

    `statistic` takes a matrix with a row for each cell and a column for each resample.
    """
    random = np.random.default_rng(check_count("seed", seed, 0))
    tail, total = (1 - check_level("level", level)) / 2, counts.sum()
    step = max(1, _CELLS_AT_ONCE // len(counts))
    draws = (
        random.multinomial(int(total), counts / total, min(step, RESAMPLES - done))
        for done in range(0, RESAMPLES, step)
    )
    values = np.concatenate([statistic(draw.T.astype(np.float64)) for draw in draws])
    values = values[~np.isnan(values)]
    low, high = np.quantile(values, [tail, 1 - tail]).tolist() if len(values) else NO_INTERVAL[1:]
    return low, high

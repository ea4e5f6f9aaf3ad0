"""Medians and quantiles, with or without weights."""

import math
from bisect import bisect_left
from typing import Any

import numpy as np

from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._accumulators.scored import Scored
from fastmetrics._kernels import curves, sums
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.status import BadRows
from fastmetrics._kernels.threads import map_rows
from fastmetrics._metrics.curve import points

_EPSILON = float(np.finfo(np.float64).eps)


def median_error(rows: Estimates) -> list[float]:
    """Return the median absolute error of each output."""
    n_rows = len(rows.true)
    sizes, medians = np.empty(n_rows), []
    columns = (side.T if side.ndim == 2 else [side] for side in (rows.true, rows.pred))
    try:
        for true, pred in zip(*columns, strict=True):
            map_rows(sums.write_absolute_errors, n_rows, true, pred, sizes)
            low, high = (
                _middle(sizes) if rows.weights is None else _weighted_middle(sizes, rows.weights)
            )
            medians.append(float(low + (high - low) / 2))
    except BadRows:
        raise rows.blame() from None
    return medians


def quantile(values: Array, weights: Array | None, alpha: float) -> Any:
    """Return a value with the least pinball loss. Where two tie for that, either will do."""
    if weights is None:
        place = max(0, math.ceil(alpha * len(values)) - 1)
        return np.partition(values, place)[place]
    curve = Scored(np.broadcast_to(True, len(values)), values, weights).curve()
    at = np.searchsorted(points(curve, rates=True)[0][1:-1], 1 - alpha)
    return curve.scores[at if alpha else -1]


def _middle(sizes: Floats) -> tuple[float, float]:
    half = len(sizes) // 2
    sizes.partition(half)
    return sizes[half] if len(sizes) % 2 else sizes[:half].max(), sizes[half]


def _weighted_middle(sizes: Floats, weights: Array) -> tuple[float, float]:
    """Return the values either side of half the weight, which differ only if it falls between.

    Running sums narrow the search to within their rounding, and the rows themselves then decide.
    """
    curve = Scored(np.broadcast_to(True, len(sizes)), sizes, weights).curve()
    shares, slack = points(curve, rates=True)[0][1:], len(sizes) * _EPSILON
    at, last = np.searchsorted(shares, [0.5 - slack, 0.5 + slack]).tolist()
    loads = np.ascontiguousarray(weights, np.float64)

    def lead(index: int) -> int:
        """Compare the weight down to one value with that below it. 0.1 + 0.2 balances 0.3."""
        excess = curves.balance(loads, (sizes >= curve.scores[index]).view(np.uint8))
        rounding = min(_EPSILON * curves.total(loads), curve.pos[index : index + 2].min() / 2)
        return 0 if abs(excess) <= rounding else int(np.sign(excess))

    at = bisect_left(range(last), 0, at, key=lead)
    return curve.scores[at + (at < last and not lead(at))], curve.scores[at]

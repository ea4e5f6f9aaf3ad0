"""Medians and quantiles, with or without weights."""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._accumulators.scored import Scored
from fastmetrics._kernels import curves, selection, sums
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._kernels.status import BadRows
from fastmetrics._metrics.curve import points

_CACHED = 1 << 15  # values
_EPSILON = float(np.finfo(np.float64).eps)


def median_error(rows: Estimates) -> Floats:
    """Return the median absolute error of each output."""
    true, pred = (side.reshape(len(side), -1) for side in (rows.true, rows.pred))

    def of_columns(part: slice) -> Floats:
        sizes = np.empty(true[:, part].shape[::-1])
        map_rows(sums.write_losses, len(true), true[:, part], pred[:, part], "absolute", 0, sizes)
        if rows.weights is None:
            low, high = selection.middles(sizes)
        else:
            low, high = np.transpose([_weighted_middle(own, rows.weights) for own in sizes])
        medians: Floats = low + (high - low) / 2
        return medians

    try:
        return _by_columns(of_columns, true)
    except BadRows:
        raise rows.find_bad_row() from None


def quantiles(values: Array, weights: Array | None, alpha: float) -> Array:
    """Return a value with the least pinball loss for each column. Of two that tie, either."""
    matrix, place = values.reshape(len(values), -1), max(0, math.ceil(alpha * len(values)) - 1)

    def of_columns(part: slice) -> Array:
        if weights is not None:
            return np.array([_weighted_quantile(own, weights, alpha) for own in matrix[:, part].T])
        copy = matrix[:, part].T.copy()
        copy.partition(place)
        return copy[:, place].copy()

    return _by_columns(of_columns, matrix)


def _by_columns(task: Callable[[slice], Array], matrix: Array) -> Array:
    """Join the results of as many columns at a time as fit the cache."""
    n_rows, width = matrix.shape
    parts = [slice(at, at + _CACHED // n_rows + 1) for at in range(0, width, _CACHED // n_rows + 1)]
    return np.concatenate(map_tasks(lambda i: task(parts[i]), len(parts)))


def _weighted_quantile(values: Array, weights: Array, alpha: float) -> Any:
    curve = Scored(np.broadcast_to(True, len(values)), values, weights).curve()
    at = np.searchsorted(points(curve, rates=True)[0][1:-1], 1 - alpha)
    return curve.scores[at if alpha else -1]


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

"""The commonest calls, straight from NumPy vectors to a kernel.

On a few hundred rows, reading general arguments costs several times the counting. Each shortcut
returns None at anything unusual, bad values included, and the general route then takes over.
"""

from typing import Any

import numpy as np

from fastmetrics._kernels import checks, counting, group_sums, sums, sweep, tables
from fastmetrics._kernels.layout import Array, Fields
from fastmetrics._kernels.pieces import SERIAL_ROWS, map_rows
from fastmetrics._kernels.status import BadRows
from fastmetrics._metrics.curve import area_of_pairs, mean_precision
from fastmetrics._metrics.rates import Rate

_FEW_ROWS = 4096
_FEW_CLASSES = 32


def binary_rate(rate: Rate, y_true: Any, y_pred: Any) -> float | None:
    """Return a rate of label 1 against label 0."""
    n_rows = checks.plain_rows(y_true, y_pred)
    try:
        is_small = 0 < n_rows < SERIAL_ROWS
        if is_small and (found := counting.count_binary(y_true, y_pred, None, 0, n_rows)):
            counts, _ = found
            top, bottom = rate.terms(*counts)
            return top / bottom if bottom else None
    except BadRows:
        pass
    return None


def matrix(y_true: Any, y_pred: Any) -> Array | None:
    """Return the confusion matrix of a few labels that count from 0."""
    n_rows = checks.plain_rows(y_true, y_pred)
    if not n_rows or (n_rows > _FEW_ROWS and y_true[:64].max() <= 1):
        return None  # for two classes, the general route has a faster kernel
    if n_rows >= SERIAL_ROWS and y_true.dtype.kind == y_pred.dtype.kind == "i":
        step = n_rows // _FEW_ROWS
        width = max(int(side[::step].max()) for side in (y_true, y_pred)) + 1
        if width > _FEW_CLASSES and width * width <= n_rows:
            return _large_matrix(y_true, y_pred, width + width // 64)
    total, *others = map_rows(counting.count_matrix, n_rows, y_true, y_pred)
    for piece in others:
        if total is None or piece is None or piece.shape != total.shape:
            return None
        total += piece
    return total if total is not None and len(total) > 1 else None


def _large_matrix(y_true: Array, y_pred: Array, room: int) -> Array | None:
    """Count straight into a table that has room for the labels from 0, and drop those unused."""
    arguments = y_true, y_pred, None, None, room
    total = group_sums.sum_tables(
        tables.count_pairs, len(y_true), [room**2], *arguments, exact=True
    )
    if total is None:
        return None
    table = total.reshape(room, room)
    used = np.flatnonzero(table.any(axis=0) | table.any(axis=1))
    if used[-1] == len(used) - 1:
        return table[: len(used), : len(used)].copy() if len(used) > 1 else None
    return table[np.ix_(used, used)] if len(used) > 1 else None


def error_sums(
    y_true: Any, y_pred: Any, weights: Any, multioutput: Any, fields: tuple[str, ...]
) -> Fields | None:
    """Return the sums over the errors of two or more rows."""
    if weights is not None or type(multioutput) is not str or multioutput != "uniform_average":
        return None
    n_rows = checks.plain_rows(y_true, y_pred)
    try:
        if 1 < n_rows < SERIAL_ROWS:
            return sums.sum_vector(y_true, y_pred, None, fields, "error", 0, n_rows)
    except BadRows:
        pass
    return None


def area(y_true: Any, y_score: Any, precision: bool) -> float | None:
    """Return the ROC AUC, or the average precision, of label 1 against label 0."""
    if not 0 < checks.plain_rows(y_true, y_score) <= _FEW_ROWS:
        return None
    bands = sweep.Bands(y_true, y_score, None, False, 1)
    try:
        if not bands.fill(0):
            return None
    except BadRows:
        return None
    negatives, positives = bands.close()
    batches = iter(range(bands.n_batches))
    if not precision:
        return area_of_pairs(bands.count_pairs(batches), positives, negatives)
    found = np.zeros(bands.n_bands, sweep.FINDINGS)
    bands.visit(batches, "precision", found)
    return mean_precision(sum(found["total"].tolist()), positives)

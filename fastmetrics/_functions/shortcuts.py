"""The commonest calls, straight from NumPy vectors to a kernel.

On a few hundred rows, reading general arguments costs several times the counting. Each shortcut
returns None at anything unusual, bad values included, and the general route then takes over.
"""

from typing import Any

import numpy as np

from fastmetrics._kernels import counting, sums, sweep
from fastmetrics._kernels.layout import Array, Gap, Job
from fastmetrics._kernels.status import BadRows
from fastmetrics._kernels.threads import SERIAL_ROWS, map_rows
from fastmetrics._states.curve import mean_precision
from fastmetrics._states.fit import Record
from fastmetrics._states.rates import Rate
from fastmetrics._states.scored import area_of_pairs

_FEW_ROWS = 4096


def binary_rate(rate: Rate, y_true: Any, y_pred: Any) -> float | None:
    """Return a rate of label 1 against label 0."""
    n_rows = counting.plain_rows(y_true, y_pred)
    try:
        if 0 < n_rows < SERIAL_ROWS and (
            cells := counting.count_binary(y_true, y_pred, None, 0, n_rows)
        ):
            top, bottom = rate.terms(cells[3], cells[1], cells[2], cells[0])
            return top / bottom if bottom else None
    except BadRows:
        pass
    return None


def matrix(y_true: Any, y_pred: Any) -> Array | None:
    """Return the confusion matrix of a few labels that count from 0."""
    n_rows = counting.plain_rows(y_true, y_pred)
    if not n_rows or (n_rows > _FEW_ROWS and y_true[:64].max() <= 1):
        return None  # for two classes, the general route has a faster kernel
    total, *others = map_rows(counting.count_matrix, n_rows, y_true, y_pred)
    for piece in others:
        if total is None or piece is None or piece.shape != total.shape:
            return None
        total += piece
    return total if total is not None and len(total) > 1 else None


def error_sums(
    y_true: Any, y_pred: Any, weights: Any, multioutput: Any, parts: int
) -> Record | None:
    """Return the sums over the errors of two or more rows."""
    if weights is not None or type(multioutput) is not str or multioutput != "uniform_average":
        return None
    n_rows = counting.plain_rows(y_true, y_pred)
    try:
        if 1 < n_rows < SERIAL_ROWS:
            table = sums.sum_errors(y_true, y_pred, None, parts, Gap.DIFFERENCE, 0, 0, n_rows)
            record: Record = table.tolist()[0]
            return record
    except BadRows:
        pass
    return None


def area(y_true: Any, y_score: Any, precision: bool) -> float | None:
    """Return the ROC AUC, or the average precision, of label 1 against label 0."""
    if not 0 < counting.plain_rows(y_true, y_score) <= _FEW_ROWS:
        return None
    buckets = sweep.Buckets(y_true, y_score, None, False, 1)
    try:
        if not buckets.fill(0):
            return None
    except BadRows:
        return None
    negatives, positives = buckets.close()
    batches = iter(range(buckets.n_batches))
    if not precision:
        return area_of_pairs(buckets.count_pairs(batches), positives, negatives)
    facts = np.zeros((buckets.n_buckets, 3))
    buckets.visit(batches, Job.PRECISION, facts)
    return mean_precision(sum(facts[:, 0].tolist()), positives)

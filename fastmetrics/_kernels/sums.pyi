from typing import Any

import numpy as np

from fastmetrics._kernels.layout import Array, Codes, Fields, Floats

def sum_errors(
    dtype: np.dtype[Any],
    y_true: Array,
    y_pred: Array,
    weights: Array | None,
    fields: tuple[str, ...],
    loss: str,
    setting: float,
    start: int,
    stop: int,
) -> Array:
    """Return a record of `records.SUMS`, the dtype, for each column, with these fields filled.

    A row's error is the `loss` of that name in `pointwise.pxd`.
    """

def sum_vector(
    y_true: Array,
    y_pred: Array,
    weights: Array | None,
    fields: tuple[str, ...],
    loss: str,
    setting: float,
    n_rows: int,
) -> Fields:
    """Do the same for two whole vectors, as a dict in which moments have only their `squares`.

    On a few rows, a structured array would cost more than the sums.
    """

def sum_groups(
    dtype: np.dtype[Any],
    y_true: Array,
    y_pred: Array,
    weights: Array | None,
    codes: Codes,
    name: str,
    start: int,
    stop: int,
) -> Array:
    """Return a record of `records.SUMS`, the dtype, for each group, with that loss as the error."""

def write_losses(
    y_true: Array, y_pred: Array, name: str, setting: float, out: Floats, start: int, stop: int
) -> None:
    """Fill a row of `out` with the pointwise losses of each column."""

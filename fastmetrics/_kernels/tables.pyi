from typing import Any, Protocol

import numpy as np

from fastmetrics._kernels.layout import Array, Codes, Floats

class _Domain(Protocol):
    @property
    def least_true(self) -> float: ...
    @property
    def least_pred(self) -> float: ...
    @property
    def most_pred(self) -> float: ...

def count_rows(codes: Codes | None, weights: Array | None, start: int, stop: int) -> Array | None:
    """Return the rows or the weight of each group; None if a code is out of range."""

def count_pairs(
    y_true: Array,
    y_pred: Array,
    weights: Array | None,
    codes: Codes,
    width: int,
    start: int,
    stop: int,
) -> Array | None:
    """Return a flat table by group, true and predicted label; None unless all are below `width`.

    With weights, a cell that no row has reached holds -0.0.
    """

def check_values(values: Array, low: float, high: float, start: int, stop: int) -> None:
    """Raise `BadRows` unless all values lie from `low` to `high`."""

def sum_losses(
    y_true: Array,
    y_pred: Array,
    weights: Array | None,
    codes: Codes | None,
    name: str,
    setting: float,
    squared: bool,
    domain: _Domain | None,
    n_bins: int,
    start: int,
    stop: int,
) -> Floats:
    """Sum a loss of `pointwise.pxd`, or its square, by group and by bin of the prediction.

    A value that is not finite makes its sum so. One outside the domain raises `BadRows`.
    """

def sum_errors(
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

def sum_others(offsets: Array, values: Floats) -> Floats:
    """Return the sum of the other rows of the same run, for each row, with no subtraction."""

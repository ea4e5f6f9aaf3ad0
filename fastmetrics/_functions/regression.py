"""Errors of predicted values."""

import operator
import sys
from typing import Any, Unpack, overload

import numpy as np

from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._functions import shortcuts
from fastmetrics._functions.explained import adjusted_r2_score, explained_variance_score, r2_score  # noqa: F401  Pickled scorers name them here.
from fastmetrics._functions.median import median_error
from fastmetrics._functions.outputs import combine, each
from fastmetrics._inputs.choices import EachOutput, OfQuantile, OutputAverage, Weighted
from fastmetrics._inputs.errors import caution
from fastmetrics._inputs.options import check_range
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import fit

_SQUARED, _ABSOLUTE = ("squared",), ("absolute",)


def _of_squares(formula: Any, rows: Estimates, multioutput: Any, loss: str = "error") -> Any:
    sums = rows.outputs(_SQUARED, loss)
    return combine(each(formula, sums["squared"], sums["weight"]), multioutput, rows)


def _mean_losses(rows: Estimates, loss: str = "error", setting: float = 0) -> Any:
    sums = rows.outputs(_ABSOLUTE, loss, setting)
    return each(operator.truediv, sums["absolute"], sums["weight"])


@overload
def mean_squared_error(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[Weighted]
) -> float: ...
@overload
def mean_squared_error(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[Weighted]
) -> Array: ...
def mean_squared_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute the mean of the squared errors.

    Parameters
    ----------
    y_true, y_pred : array-like
        Vectors, or matrices with a column for each output.
    sample_weight : array-like, optional
        A non-negative weight for each row.
    multioutput : {"uniform_average", "raw_values"} or array-like
        Average over the outputs, keep each, or weight them.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.mean_squared_error([1, 2, 3, 4], [1, 2, 3, 8])
    4.0
    """
    if sums := shortcuts.error_sums(y_true, y_pred, sample_weight, multioutput, _SQUARED):
        return fit.mean_square(sums["squared"], sums["weight"])
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    return _of_squares(fit.mean_square, rows, multioutput)


@overload
def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[Weighted]
) -> float: ...
@overload
def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[Weighted]
) -> Array: ...
def root_mean_squared_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute the root of the mean squared error, in the units of the target.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_squared_error`.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.root_mean_squared_error([1, 2, 3, 4], [1, 2, 3, 8])
    2.0
    """
    if sums := shortcuts.error_sums(y_true, y_pred, sample_weight, multioutput, _SQUARED):
        return fit.root_mean_square(sums["squared"], sums["weight"])
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    return _of_squares(fit.root_mean_square, rows, multioutput)


@overload
def mean_absolute_error(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[Weighted]
) -> float: ...
@overload
def mean_absolute_error(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[Weighted]
) -> Array: ...
def mean_absolute_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute the mean size of the errors.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_squared_error`.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.mean_absolute_error([1, 2, 3, 4], [1, 2, 3, 8])
    1.0
    """
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    return combine(_mean_losses(rows), multioutput, rows)


@overload
def mean_absolute_percentage_error(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[Weighted]
) -> float: ...
@overload
def mean_absolute_percentage_error(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[Weighted]
) -> Array: ...
def mean_absolute_percentage_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute the mean of ``|error| / max(|y_true|, eps)``, as a fraction and not in percent.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_squared_error`.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.mean_absolute_percentage_error([1, 2, 3, 4], [1, 2, 3, 8])
    0.25
    """
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    try:
        means = _mean_losses(rows, "relative")
    except ValueError:  # a truth of 0, or a fault that the second pass meets too
        means = _mean_losses(rows, "relative", sys.float_info.epsilon)
        _warn_of_zero_truths(rows)
    return combine(means, multioutput, rows)


def _warn_of_zero_truths(rows: Estimates) -> None:
    epsilon = np.float64(sys.float_info.epsilon)
    zero = (-epsilon < rows.true) & (rows.true < epsilon) & (rows.true != rows.pred)
    zero = zero.reshape(len(zero), -1).any(axis=1) & (rows.weights is None or rows.weights > 0)
    if zero.any():
        caution(
            f"y_true is 0 in {zero.sum()} of {len(zero)} rows, first in row {zero.argmax()}, "
            f"where the error is divided by {epsilon:.1e} instead; leave such rows out, or use "
            "mean_absolute_error"
        )


@overload
def mean_squared_log_error(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[Weighted]
) -> float: ...
@overload
def mean_squared_log_error(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[Weighted]
) -> Array: ...
def mean_squared_log_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute the mean squared error of ``log(1 + y)``. Values must be above -1.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_squared_error`.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.mean_squared_log_error([1, 2, 3, 4], [1, 2, 3, 8])
    0.08637...
    """
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    return _of_squares(fit.mean_square, rows, multioutput, "log_ratio")


@overload
def root_mean_squared_log_error(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[Weighted]
) -> float: ...
@overload
def root_mean_squared_log_error(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[Weighted]
) -> Array: ...
def root_mean_squared_log_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute the root mean squared error of ``log(1 + y)``. Values must be above -1.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_squared_error`.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.root_mean_squared_log_error([1, 2, 3, 4], [1, 2, 3, 8])
    0.29389...
    """
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    return _of_squares(fit.root_mean_square, rows, multioutput, "log_ratio")


@overload
def mean_pinball_loss(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[OfQuantile]
) -> float: ...
@overload
def mean_pinball_loss(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[OfQuantile]
) -> Array: ...
def mean_pinball_loss(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute the loss of a quantile forecast.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_squared_error`.
    alpha : float
        The quantile. A forecast that is too low costs `alpha` a unit, one too high ``1 - alpha``.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.mean_pinball_loss([1, 2, 3, 4], [1, 2, 3, 8], alpha=0.75)
    0.25
    """
    alpha = check_range("alpha", alpha, 0, 1)
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    return combine(_mean_losses(rows, "pinball", alpha), multioutput, rows)


@overload
def median_absolute_error(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[Weighted]
) -> float: ...
@overload
def median_absolute_error(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[Weighted]
) -> Array: ...
def median_absolute_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute the median size of the errors.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_squared_error`.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.median_absolute_error([1, 2, 3, 4], [1, 2, 3, 8])
    0.0
    """
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    return combine(median_error(rows), multioutput, rows._replace(weights=None))


def max_error(y_true: Any, y_pred: Any) -> float:
    """Compute the largest absolute error.

    Parameters
    ----------
    y_true, y_pred : array-like
        Vectors of numbers.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.max_error([1, 2, 3, 4], [1, 2, 3, 8])
    4.0
    """
    return float(Estimates.read(y_true, y_pred, None).outputs(_ABSOLUTE)["largest"])

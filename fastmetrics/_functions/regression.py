"""Errors of predicted values."""

import math
import operator
import sys
from typing import Any

import numpy as np

from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._functions import shortcuts
from fastmetrics._functions.median import median_error
from fastmetrics._functions.outputs import combine, each
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.options import check_flag, check_range
from fastmetrics._kernels.layout import Fields
from fastmetrics._metrics import fit
from fastmetrics._metrics.arithmetic import always
from fastmetrics._states import conventions

_SQUARED, _ABSOLUTE, _FIT = ("squared",), ("absolute",), ("squared", "truth")


def _of_squares(formula: Any, rows: Estimates, multioutput: Any, loss: str = "error") -> Any:
    sums = rows.outputs(_SQUARED, loss)
    return combine(each(formula, sums["squared"], sums["weight"]), multioutput, rows)


def _mean_losses(rows: Estimates, loss: str = "error", setting: float = 0) -> Any:
    sums = rows.outputs(_ABSOLUTE, loss, setting)
    return each(operator.truediv, sums["absolute"], sums["weight"])


def mean_squared_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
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


def root_mean_squared_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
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


def mean_absolute_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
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


def mean_absolute_percentage_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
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
        warn(
            f"y_true is 0 in {zero.sum()} of {len(zero)} rows, first in row {zero.argmax()}, "
            f"where the error is divided by {epsilon:.1e} instead; leave such rows out, or use "
            "mean_absolute_error",
            UserWarning,
        )


def mean_squared_log_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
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


def root_mean_squared_log_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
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


def mean_pinball_loss(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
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


def median_absolute_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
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


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """Compute 1 - SS_res / SS_tot. `multioutput` may also be "variance_weighted".

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_squared_error`.
    force_finite : bool
        For a constant target, give 1 if the fit is perfect and else 0, in place of NaN and -inf.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.r2_score([1, 2, 3, 4], [1, 2, 3, 5])
    0.8
    """
    if force_finite is not True:
        check_flag("force_finite", force_finite)
    sums = shortcuts.error_sums(y_true, y_pred, sample_weight, multioutput, _FIT)
    if sums and (share := fit.r2(sums)) > -math.inf:
        return share
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    outputs = rows.outputs(_FIT)
    if len(rows.true) < 2:
        return conventions.r2(outputs, len(rows.true))
    _warn_of_one_row("R²", rows, outputs)
    scores = each(conventions.r2, outputs, len(rows.true), force_finite)
    return combine(scores, multioutput, rows, outputs)


def _warn_of_one_row(metric: str, rows: Estimates, sums: Fields) -> None:
    """Only a constant target can hide this, so other input costs no pass over the weights."""
    if not always(fit.varies(sums)) and (
        len(rows.true) == 1 or (rows.weights is not None and np.count_nonzero(rows.weights) == 1)
    ):
        conventions.warn_of_no_spread(metric, "only one row has weight")


def explained_variance_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """Compute R² with the bias forgiven. `multioutput` may also be "variance_weighted".

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_squared_error`.
    force_finite : bool
        For a constant target, give 1 if the fit is perfect and else 0, in place of NaN and -inf.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.explained_variance_score([1, 2, 3, 4], [2, 3, 4, 5])
    1.0
    """
    check_flag("force_finite", force_finite)
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    outputs = rows.outputs(("error", "truth"))
    _warn_of_one_row("explained variance", rows, outputs)
    scores = conventions.explained(each(fit.explained_variance, outputs), outputs, force_finite)
    return combine(scores, multioutput, rows, outputs)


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


def adjusted_r2_score(y_true: Any, y_pred: Any, *, n_predictors: int) -> float:
    """Compute R², charged for the number of predictors.

    Parameters
    ----------
    y_true, y_pred : array-like
        The target, and the values fitted to these same rows.
    n_predictors : int
        The number of fitted coefficients, leaving out the intercept.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> round(fm.adjusted_r2_score([1, 2, 3, 4], [1, 2, 3, 5], n_predictors=1), 3)
    0.7
    """
    rows = Estimates.read(y_true, y_pred, None)
    return conventions.adjusted_r2(rows.outputs(_FIT), len(rows.true), n_predictors)

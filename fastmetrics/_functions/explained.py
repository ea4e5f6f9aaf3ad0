"""The shares of a target's variance that a model explains."""

import math
from typing import Any, Unpack, overload

import numpy as np

from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._functions import shortcuts
from fastmetrics._functions.outputs import combine, each
from fastmetrics._inputs.choices import EachOutput, FitAverage, OfFit
from fastmetrics._inputs.options import check_flag
from fastmetrics._kernels.layout import Array, Fields
from fastmetrics._metrics import fit
from fastmetrics._metrics.arithmetic import always
from fastmetrics._states import conventions

_FIT = "squared", "truth"


@overload
def r2_score(
    y_true: Any, y_pred: Any, *, multioutput: FitAverage = ..., **options: Unpack[OfFit]
) -> float: ...
@overload
def r2_score(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[OfFit]
) -> Array: ...
def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: FitAverage | EachOutput = "uniform_average",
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


@overload
def explained_variance_score(
    y_true: Any, y_pred: Any, *, multioutput: FitAverage = ..., **options: Unpack[OfFit]
) -> float: ...
@overload
def explained_variance_score(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[OfFit]
) -> Array: ...
def explained_variance_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: FitAverage | EachOutput = "uniform_average",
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

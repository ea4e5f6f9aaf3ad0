"""Deviances of predicted values, and the share of a loss that a model explains."""

import math
from typing import Any, Unpack, overload

import numpy as np

from fastmetrics._accumulators.base import Rows
from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._functions.median import quantiles
from fastmetrics._functions.outputs import combine, each
from fastmetrics._inputs import errors
from fastmetrics._inputs.choices import EachOutput, OfQuantile, OutputAverage, Weighted
from fastmetrics._inputs.options import check_range
from fastmetrics._kernels import group_sums
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.status import BadRows
from fastmetrics._metrics import fit
from fastmetrics._metrics.arithmetic import choose, divide
from fastmetrics._metrics.regression import POWER, deviance_sum
from fastmetrics._states.conventions import share_explained, too_few_for_d2


def _power(power: Any) -> float:
    if not math.isfinite(check_range("power", power, -math.inf)) or not POWER.allows(power):
        raise ValueError(f"power must be finite, and at most 0 or at least 1, not {power!r}")
    return float(power)


def _total_deviance(rows: Estimates, power: float) -> float:
    columns = {"truth": rows.true, "prediction": rows.pred}
    return float(
        deviance_sum(power).summarise(Rows(columns, len(columns["truth"]), rows.weights)).item()
    )


def _mean_deviance(rows: Estimates, power: float) -> float:
    if power == 0:
        sums = rows.outputs(("squared",))
        return float(fit.mean_square(sums["squared"], sums["weight"]))
    try:
        weight = (
            len(rows.true) if rows.weights is None else group_sums.sum_weights(rows.weights, None)
        )
    except BadRows:
        raise rows.find_bad_row() from None
    total = _total_deviance(rows, power)
    errors.check_total_weight(np.sum(weight))
    return float(total / np.sum(weight))


def mean_tweedie_deviance(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, power: float = 0
) -> float:
    """Compute the mean deviance for a variance that grows as a power of the mean.

    Parameters
    ----------
    y_true, y_pred : array-like
        Vectors of numbers. Except for a power of 0, predictions must be above 0. From a power of 1
        the truth must be at least 0, and from 2 above 0.
    sample_weight : array-like, optional
        A non-negative weight for each row.
    power : float
        0 is the squared error, 1 suits counts, 2 positive amounts, and between those two, amounts
        that are often 0. No distribution has a power between 0 and 1.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> round(fm.mean_tweedie_deviance([0, 1, 4], [1, 4, 1], power=1.5), 4)
    3.3333
    """
    power = _power(power)
    return _mean_deviance(Estimates.read(y_true, y_pred, sample_weight), power)


def mean_poisson_deviance(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the mean deviance of counts, which is Tweedie's of power 1.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for `mean_tweedie_deviance`.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.mean_poisson_deviance([0, 3], [1, 3])
    1.0
    """
    return _mean_deviance(Estimates.read(y_true, y_pred, sample_weight), 1)


def mean_gamma_deviance(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the mean deviance of positive amounts, which is Tweedie's of power 2.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for `mean_tweedie_deviance`.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> round(fm.mean_gamma_deviance([1, 2], [2, 1]), 4)
    0.5
    """
    return _mean_deviance(Estimates.read(y_true, y_pred, sample_weight), 2)


def _predicting(rows: Estimates, constants: Any) -> Estimates:
    return rows._replace(pred=np.broadcast_to(constants, rows.true.shape))


def d2_tweedie_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, power: float = 0
) -> float:
    """Compute 1 less the deviance, over that of always predicting the mean.

    Parameters
    ----------
    y_true, y_pred, sample_weight, power
        As for `mean_tweedie_deviance`. A power of 0 gives R².

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.d2_tweedie_score([1, 2, 3, 4], [1, 2, 3, 5])
    0.8
    """
    power, rows = _power(power), Estimates.read(y_true, y_pred, sample_weight)
    (sums,) = rows.table(("squared", "truth"))
    errors.check_total_weight(sums["weight"])
    loss, mean = _total_deviance(rows, power) if power else 0, fit.mean_of(sums["truth"])
    if len(rows.true) < 2:
        return too_few_for_d2()
    if not fit.varies(sums):
        return share_explained(float(sums["squared"]["sum"]), 0)
    if power == 0:
        return float(fit.r2(sums))
    if mean <= 0:
        return errors.undefined("D²", f"the mean of y_true ({mean:g}) is not a valid prediction")
    return share_explained(loss, _total_deviance(_predicting(rows, mean), power))


def _d2_of_quantile(rows: Estimates, alpha: float, multioutput: Any) -> Any:
    def losses(of: Estimates) -> Any:
        return of.outputs(("absolute",), "pinball", alpha)["absolute"]

    own = losses(rows)
    if len(rows.true) < 2:
        return too_few_for_d2()
    best = losses(_predicting(rows, quantiles(rows.true, rows.weights, alpha)))
    shares = choose(best > 0, 1 - each(divide, own, best), 1.0 * (own == 0))
    return combine(shares, multioutput, rows)


@overload
def d2_pinball_score(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[OfQuantile]
) -> float: ...
@overload
def d2_pinball_score(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[OfQuantile]
) -> Array: ...
def d2_pinball_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute 1 less the pinball loss, over that of always predicting the truth's own quantile.

    Where that has no loss, the result is 1 if the model has none either, and else 0.

    Parameters
    ----------
    y_true, y_pred, sample_weight, alpha, multioutput
        As for `mean_pinball_loss`.

    Returns
    -------
    float, or an array by output for "raw_values"

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.d2_pinball_score([1, 2, 3, 4], [1, 2, 3, 7], alpha=0.75)
    0.5
    """
    alpha = check_range("alpha", alpha, 0, 1)
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    return _d2_of_quantile(rows, alpha, multioutput)


@overload
def d2_absolute_error_score(
    y_true: Any, y_pred: Any, *, multioutput: OutputAverage = ..., **options: Unpack[Weighted]
) -> float: ...
@overload
def d2_absolute_error_score(
    y_true: Any, y_pred: Any, *, multioutput: EachOutput, **options: Unpack[Weighted]
) -> Array: ...
def d2_absolute_error_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: OutputAverage | EachOutput = "uniform_average",
) -> Any:
    """Compute 1 less the absolute error, over that of always predicting the median.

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
    >>> fm.d2_absolute_error_score([1, 2, 3, 4], [1, 2, 3, 5])
    0.75
    """
    rows = Estimates.read(y_true, y_pred, sample_weight, matrix=True)
    return _d2_of_quantile(rows, 0.5, multioutput)

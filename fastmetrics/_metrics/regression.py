"""The metrics of predicted values. An error is the estimate minus the truth."""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from fastmetrics._accumulators.domains import HIGHEST, LOWEST, Domain, above
from fastmetrics._accumulators.expressions import ValueCurves
from fastmetrics._accumulators.losses import ABSOLUTE, LossSum
from fastmetrics._accumulators.programs import Steps
from fastmetrics._accumulators.squares import ERRORS, SquaredLoss
from fastmetrics._inputs.errors import NO_LOGARITHM
from fastmetrics._kernels.layout import Fields, Floats
from fastmetrics._metrics import fit
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.metric import ANY, FROM_ZERO, POSITIVE, SHARE, Metric, Parameter
from fastmetrics._metrics.recipes import (
    Recipe,
    View,
    function_of_sums,
    maximum,
    mean_loss,
    quantile_of,
)

_SQUARED = SquaredLoss()
_ABOVE_MINUS_ONE = Domain(above(-1), above(-1), HIGHEST, NO_LOGARITHM, NO_LOGARITHM)
_SQUARED_LOG = SquaredLoss("log_ratio", _ABOVE_MINUS_ONE)
POWER = Parameter("a power of at most 0 or at least 1", lambda power: not 0 < power < 1)


def _mean(loss: str, setting: float = 0) -> Recipe:
    """Take the weighted mean of a loss of `pointwise.pxd`."""
    return mean_loss(LossSum(loss, setting))


def _mean_square(squares: SquaredLoss) -> Recipe:
    return function_of_sums(fit.mean_square, squares, View.WEIGHT, row_power=1)


def _root_mean_square(squares: SquaredLoss) -> Recipe:
    return function_of_sums(fit.root_mean_square, squares, View.WEIGHT, row_power=2)


def _bias(sums: Fields) -> Floats:
    bias: Floats = only_if(sums["weight"] > 0, fit.mean_of(sums["error"]))
    return bias


def deviance_sum(power: float) -> LossSum:
    """Return the sum of Tweedie's deviance, for any power but 0."""
    outside = f"({{}}), for which the deviance of power {power:g} is not defined,"
    not_positive = f"a value of 0 or less {outside}"
    least, bad = (0.0, f"a negative value {outside}") if power < 2 else (above(0), not_positive)
    domain = Domain(LOWEST if power < 0 else least, above(0), HIGHEST, bad, not_positive)
    return LossSum("tweedie", float(power), domain)


def _deviance(power: float) -> Recipe:
    if power == 0:
        return _mean_square(_SQUARED)
    return mean_loss(deviance_sum(power))


_MAPE = function_of_sums(
    lambda total, zeros, weight: only_if(zeros == 0, total / weight),
    LossSum("relative", sys.float_info.epsilon),
    LossSum("zero_truth"),
    View.WEIGHT,
    row_power=1,
    undefined_if="a truth is 0",
)
_WAPE = function_of_sums(
    lambda total, size: only_if(size > 0, total / size),
    ABSOLUTE,
    LossSum("truth_size"),
    undefined_if="every truth is 0",
)


def _loss(name: str, summary: str, recipe: Any, parameter: Parameter | None = None) -> Metric:
    return Metric(name, summary, "lower", FROM_ZERO, recipe, parameter)


def _share_explained(name: str, summary: str, formula: Callable[[Fields], Floats]) -> Metric:
    recipe = function_of_sums(
        lambda sums: only_if(fit.varies(sums), formula(sums)),
        ERRORS,
        undefined_if="the truth is constant",
    )
    return Metric(name, summary, "higher", (-math.inf, 1.0), recipe)


ERROR: Steps = "$prediction", "$truth", "-"
_error_quantile = partial(
    quantile_of, ValueCurves(steps=(*ERROR, "abs"), title="the absolute error")
)
_LARGEST = maximum(lambda sums: only_if(sums["weight"] > 0, sums["largest"]), ERRORS)
_PINBALL = partial(_mean, "pinball")
_SMAPE = "the mean of 2 abs(error) / (abs(truth) + abs(estimate)), with 0/0 as 0"
_HUBER = "half the squared error up to this size, and linear beyond it"

METRICS = [
    _loss("mse", "the mean squared error", _mean_square(_SQUARED)),
    _loss("rmse", "the root mean squared error", _root_mean_square(_SQUARED)),
    _loss("mae", "the mean absolute error", _mean("absolute")),
    Metric(
        "bias",
        "the mean of estimate minus truth",
        "nearest 0",
        ANY,
        function_of_sums(_bias, ERRORS),
    ),
    _loss("max_error", "the largest absolute error", _LARGEST),
    _loss("median_absolute_error", "the median of abs(error)", _error_quantile(0.5)),
    _loss("abs_error@0.9", "this quantile of abs(error)", _error_quantile, SHARE),
    _share_explained("r2", "1 minus the squared error over the truth's variance", fit.r2),
    _share_explained("explained_variance", "R² with the bias forgiven", fit.explained_variance),
    _loss("mape", "the mean of abs(error / truth); undefined if a truth is 0", _MAPE),
    Metric("smape", _SMAPE, "lower", (0.0, 2.0), _mean("symmetric")),
    _loss("wape", "the sum of abs(error), over that of abs(truth)", _WAPE),
    _loss("msle", "the mean squared error of log(1 + value)", _mean_square(_SQUARED_LOG)),
    _loss("rmsle", "the root of `msle`", _root_mean_square(_SQUARED_LOG)),
    _loss("pinball@0.9", "the loss of a forecast of this quantile", _PINBALL, SHARE),
    _loss("huber@1", _HUBER, partial(_mean, "huber"), POSITIVE),
    _loss("poisson_deviance", "the mean deviance of counts", _deviance(1)),
    _loss("gamma_deviance", "the mean deviance of positive amounts", _deviance(2)),
    _loss("tweedie_deviance@1.5", "the mean Tweedie deviance of this power", _deviance, POWER),
]

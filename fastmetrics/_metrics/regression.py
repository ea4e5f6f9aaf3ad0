"""The metrics of predicted values. An error is the estimate minus the truth."""

import math
import sys
from collections.abc import Callable
from functools import partial

from fastmetrics._accumulators.domains import HIGHEST, LOWEST, Domain, above
from fastmetrics._accumulators.losses import ABSOLUTE, LossSum
from fastmetrics._accumulators.squares import ERRORS, SquaredLoss
from fastmetrics._inputs.errors import NO_LOGARITHM
from fastmetrics._kernels.layout import Fields, Floats
from fastmetrics._metrics import fit
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.metric import ANY, FROM_ZERO, POSITIVE, SHARE, Metric, Parameter
from fastmetrics._metrics.recipes import Recipe, View, function_of_sums, maximum, mean_loss

_SQUARED = SquaredLoss()
_SQUARED_LOG = SquaredLoss(
    "log_ratio", Domain(above(-1), above(-1), HIGHEST, NO_LOGARITHM, NO_LOGARITHM)
)
POWER = Parameter("a power of at most 0 or at least 1", lambda power: not 0 < power < 1)
_UP_TO_ONE = -math.inf, 1.0


def _mean(loss: str, setting: float = 0) -> Recipe:
    """Take the weighted mean of a loss of `pointwise.pxd`."""
    return mean_loss(LossSum(loss, setting))


def _mean_square(squares: SquaredLoss) -> Recipe:
    return function_of_sums(fit.mean_square, squares, View.WEIGHT)


def _root_mean_square(squares: SquaredLoss) -> Recipe:
    return function_of_sums(fit.root_mean_square, squares, View.WEIGHT)


def _bias(sums: Fields) -> Floats:
    bias: Floats = only_if(sums["weight"] > 0, fit.mean_of(sums["error"]))
    return bias


def _explained(formula: Callable[[Fields], Floats]) -> Recipe:
    return function_of_sums(lambda sums: only_if(fit.varies(sums), formula(sums)), ERRORS)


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
)
_WAPE = function_of_sums(
    lambda total, size: only_if(size > 0, total / size), ABSOLUTE, LossSum("truth_size")
)

METRICS = [
    Metric("mse", "the mean squared error", "lower", FROM_ZERO, _mean_square(_SQUARED)),
    Metric(
        "rmse",
        "the root mean squared error",
        "lower",
        FROM_ZERO,
        _root_mean_square(_SQUARED),
    ),
    Metric("mae", "the mean absolute error", "lower", FROM_ZERO, _mean("absolute")),
    Metric("bias", "the mean error", "nearest 0", ANY, function_of_sums(_bias, ERRORS)),
    Metric(
        "max_error",
        "the largest absolute error",
        "lower",
        FROM_ZERO,
        maximum(lambda sums: only_if(sums["weight"] > 0, sums["largest"]), ERRORS),
    ),
    Metric(
        "r2",
        "1 less the squared error over the truth's variance",
        "higher",
        _UP_TO_ONE,
        _explained(fit.r2),
    ),
    Metric(
        "explained_variance",
        "R² with the bias forgiven",
        "higher",
        _UP_TO_ONE,
        _explained(fit.explained_variance),
    ),
    Metric(
        "mape",
        "the mean of abs(error / truth); undefined if a truth is 0",
        "lower",
        FROM_ZERO,
        _MAPE,
    ),
    Metric(
        "smape",
        "the mean of 2 abs(error) / (abs(truth) + abs(estimate)), with 0/0 as 0",
        "lower",
        (0.0, 2.0),
        _mean("symmetric"),
    ),
    Metric("wape", "the sum of abs(error), over that of abs(truth)", "lower", FROM_ZERO, _WAPE),
    Metric(
        "msle",
        "the mean squared error of log(1 + value)",
        "lower",
        FROM_ZERO,
        _mean_square(_SQUARED_LOG),
    ),
    Metric(
        "rmsle",
        "the root of `msle`",
        "lower",
        FROM_ZERO,
        _root_mean_square(_SQUARED_LOG),
    ),
    Metric(
        "pinball@0.9",
        "the loss of a forecast of this quantile",
        "lower",
        FROM_ZERO,
        partial(_mean, "pinball"),
        SHARE,
    ),
    Metric(
        "huber@1",
        "half the squared error up to this size, and linear beyond it",
        "lower",
        FROM_ZERO,
        partial(_mean, "huber"),
        POSITIVE,
    ),
    Metric("poisson_deviance", "the mean deviance of counts", "lower", FROM_ZERO, _deviance(1)),
    Metric(
        "gamma_deviance", "the mean deviance of positive amounts", "lower", FROM_ZERO, _deviance(2)
    ),
    Metric(
        "tweedie_deviance@1.5",
        "the mean Tweedie deviance of this power",
        "lower",
        FROM_ZERO,
        _deviance,
        POWER,
    ),
]

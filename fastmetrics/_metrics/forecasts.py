"""The metrics of forecasts: errors that are scaled by series, and quantiles."""

from functools import partial

import numpy as np

from fastmetrics._accumulators.expressions import ExpressionSum
from fastmetrics._accumulators.forecasts import (
    MAE_SCALE,
    RMSE_SCALE,
    UNSCALED_WEIGHT,
    IntervalSum,
    PinballSum,
    as_level,
)
from fastmetrics._accumulators.losses import LossSum
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.metric import ANY, FROM_ZERO, UNIT, Metric, Parameter
from fastmetrics._metrics.recipes import (
    Direction,
    Recipe,
    View,
    function_of_sums,
    mean_loss,
    row_share,
)
from fastmetrics._metrics.regression import ERROR

_LEVEL = Parameter("a number between 0 and 1", lambda share: 0 < as_level(share) < 1)


def _scaled_mean(scale: str, power: int) -> Recipe:
    """Take the mean of a power of abs(error) / scale, and its root."""
    error = *ERROR, f"${scale}", "/", "abs" if power == 1 else "square"
    sums = ExpressionSum(error, "the scaled error")

    def formula(total: Floats, unscaled: Floats, weight: Floats) -> Floats:
        mean: Floats = only_if(unscaled == 0, total / weight)
        return mean if power == 1 else np.sqrt(mean)

    return function_of_sums(
        formula, sums, UNSCALED_WEIGHT, View.WEIGHT, undefined_if="a scale is 0"
    )


def _pinball(level: float) -> Recipe:
    return mean_loss(PinballSum(as_level(level)))


def _mean_of_interval(measure: str, coverage: float) -> Recipe:
    sums = IntervalSum(measure, as_level(coverage))
    if measure == "coverage":
        return row_share(sums)
    return function_of_sums(np.divide, sums, View.WEIGHT, is_skewed=True)


def _of_interval(
    name: str, summary: str, direction: Direction, bounds: tuple[float, float]
) -> Metric:
    recipe = partial(_mean_of_interval, name)
    return Metric(f"{name}@0.8", summary, direction, bounds, recipe, _LEVEL)


_WQL = function_of_sums(
    lambda loss, size: only_if(size > 0, 2 * loss / size),
    PinballSum(),
    LossSum("truth_size", inputs=("truth",)),
    undefined_if="every truth is 0",
)
_OF_RMSSE = "the root of the mean of (error / scale)²"
_OF_WQL = "twice the sum of `pinball`, over that of abs(truth)"
_OF_COVERAGE = "the share of truths in this central interval, whose ends are included"
_OF_SCORE = "that width, plus 2 / (1 - 0.8) times any distance outside the interval"

SCALED = [
    Metric(
        "mase", "the mean of abs(error) / scale", "lower", FROM_ZERO, _scaled_mean(MAE_SCALE, 1)
    ),
    Metric("rmsse", _OF_RMSSE, "lower", FROM_ZERO, _scaled_mean(RMSE_SCALE, 2)),
]
OF_QUANTILES = [
    Metric(
        "pinball",
        "the mean pinball loss of all levels",
        "lower",
        FROM_ZERO,
        mean_loss(PinballSum()),
    ),
    Metric(
        "pinball@0.9",
        "the loss of a forecast of this quantile",
        "lower",
        FROM_ZERO,
        _pinball,
        _LEVEL,
    ),
    Metric("wql", _OF_WQL, "lower", FROM_ZERO, _WQL),
    _of_interval("coverage", _OF_COVERAGE, "none", UNIT),
    _of_interval("interval_width", "the mean width of this central interval", "lower", ANY),
    _of_interval("interval_score", _OF_SCORE, "lower", FROM_ZERO),
]

"""The metrics of scores that are probabilities of the positive class."""

from functools import partial

import numpy as np

from fastmetrics._accumulators.domains import PROBABILITY
from fastmetrics._accumulators.losses import LogLossSum, LossSum
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics import calibration
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.metric import FROM_ZERO, UNIT, Metric, Parameter
from fastmetrics._metrics.recipes import Recipe, View, function_of_sums, mean_loss

_LOG_LOSS = LogLossSum("log_loss", domain=PROBABILITY)
_POSITIVES, _NEGATIVES = LossSum("truth_size"), LossSum("zero_truth")
_BINS = Parameter(
    f"a number of bins from 1 to {calibration.MAX_BINS:,}",
    lambda n: 1 <= n <= calibration.MAX_BINS,
    10,
    int,
)


def _normalized(loss: Floats, positives: Floats, negatives: Floats) -> Floats:
    odds = positives / negatives
    return loss / (positives * np.log1p(1 / odds) + negatives * np.log1p(odds))


def _calibration_error(n_bins: int) -> Recipe:
    gaps = LossSum("error", domain=PROBABILITY, n_bins=n_bins)
    bias = partial(calibration.max_bias, n_bins)
    return function_of_sums(calibration.error, gaps, View.WEIGHT, max_bias=bias)


METRICS = [
    Metric(
        "log_loss",
        "the mean negative log of the probability of the true class",
        "lower",
        FROM_ZERO,
        mean_loss(_LOG_LOSS),
    ),
    Metric(
        "brier",
        "the mean squared error of the probability",
        "lower",
        UNIT,
        mean_loss(LossSum("error", domain=PROBABILITY, squared=True)),
    ),
    Metric(
        "normalized_entropy",
        "the log loss, over that of predicting the prevalence",
        "lower",
        FROM_ZERO,
        function_of_sums(
            _normalized, _LOG_LOSS, _POSITIVES, _NEGATIVES, reduction="mean of defined"
        ),
    ),
    Metric(
        "calibration_ratio",
        "the mean score, over the prevalence",
        "nearest 1",
        FROM_ZERO,
        function_of_sums(
            lambda expected, positives: only_if(positives > 0, expected / positives),
            LossSum("prediction", domain=PROBABILITY),
            _POSITIVES,
            reduction="mean of defined",
        ),
    ),
    Metric(
        "ece",
        "the mean gap between score and outcome in 10 equal bins; `ece@15` has 15",
        "lower",
        UNIT,
        _calibration_error,
        _BINS,
    ),
]

"""The metrics of scores that are probabilities of the positive class."""

from functools import partial

import numpy as np

from fastmetrics._accumulators.domains import PROBABILITY
from fastmetrics._accumulators.losses import LogLossSum, LossSum
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics import calibration
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.calibration import MAX_BINS
from fastmetrics._metrics.metric import FROM_ZERO, UNIT, Metric, Parameter
from fastmetrics._metrics.recipes import Recipe, View, function_of_sums, mean_loss

_LOG_LOSS = LogLossSum("log_loss", domain=PROBABILITY)
_POSITIVES, _NEGATIVES = LossSum("truth_size"), LossSum("zero_truth")
_BINS = Parameter(f"a number of bins from 1 to {MAX_BINS:,}", lambda n: 1 <= n <= MAX_BINS, 10, int)


def _normalized(loss: Floats, positives: Floats, negatives: Floats) -> Floats:
    odds = positives / negatives
    return loss / (positives * np.log1p(1 / odds) + negatives * np.log1p(odds))


def _calibration_error(n_bins: int) -> Recipe:
    gaps = LossSum("error", domain=PROBABILITY, n_bins=n_bins)
    bias = partial(calibration.max_bias, n_bins)
    return function_of_sums(calibration.error, gaps, View.WEIGHT, max_bias=bias)


def _ratio(expected: Floats, positives: Floats) -> Floats:
    ratio: Floats = only_if(positives > 0, expected / positives)
    return ratio


_of_defined = partial(function_of_sums, reduction="mean of defined")
_ENTROPY = _of_defined(_normalized, _LOG_LOSS, _POSITIVES, _NEGATIVES)
_RATIO = _of_defined(_ratio, LossSum("prediction", domain=PROBABILITY), _POSITIVES)
_BRIER = mean_loss(LossSum("error", domain=PROBABILITY, squared=True))
_OF_LOG_LOSS = "the mean negative log of the probability of the true class"
_OF_ENTROPY = "the log loss, over that of predicting the prevalence"
_OF_RATIO = "the mean score, over the prevalence"
_OF_ECE = "the mean gap between score and outcome in 10 equal bins; `ece@15` has 15"

METRICS = [
    Metric("log_loss", _OF_LOG_LOSS, "lower", FROM_ZERO, mean_loss(_LOG_LOSS)),
    Metric("brier", "the mean squared error of the probability", "lower", UNIT, _BRIER),
    Metric("normalized_entropy", _OF_ENTROPY, "lower", FROM_ZERO, _ENTROPY),
    Metric("calibration_ratio", _OF_RATIO, "nearest 1", FROM_ZERO, _RATIO),
    Metric("ece", _OF_ECE, "lower", UNIT, _calibration_error, _BINS),
]

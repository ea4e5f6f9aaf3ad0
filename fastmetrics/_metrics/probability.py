"""The metrics of scores that are probabilities of the positive class."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_LOSS
from fastmetrics._accumulators.domains import PROBABILITY
from fastmetrics._accumulators.losses import LogLossSum, LossSum
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics import calibration
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.calibration import MAX_BINS
from fastmetrics._metrics.metric import FROM_ZERO, UNIT, Metric, Parameter
from fastmetrics._metrics.recipes import LACKS_A_CLASS, Recipe, View, function_of_sums, mean_loss

_POSITIVES, _NEGATIVES = LossSum("truth_size"), LossSum("zero_truth")
_BINS = Parameter(f"a number of bins from 1 to {MAX_BINS:,}", lambda n: 1 <= n <= MAX_BINS, 10, int)


def _normalized(loss: Floats, positives: Floats, negatives: Floats) -> Floats:
    odds = positives / negatives
    return loss / (positives * np.log1p(1 / odds) + negatives * np.log1p(odds))


def _calibration_error(sums: Callable[..., LossSum], n_bins: int) -> Recipe:
    bias = partial(calibration.max_bias, n_bins)
    return function_of_sums(
        calibration.error, sums("error", n_bins=n_bins), View.WEIGHT, max_bias=bias
    )


def _ratio(expected: Floats, positives: Floats) -> Floats:
    ratio: Floats = only_if(positives > 0, expected / positives)
    return ratio


_of_defined = partial(function_of_sums, reduction="mean of defined", undefined_if=LACKS_A_CLASS)
_OF_LOG_LOSS = "the mean negative log of the probability of the true class"
_OF_BRIER = "the mean squared error of the probability"
_OF_ENTROPY = "the log loss, over that of predicting the prevalence"
_OF_RATIO = "the mean score, over the prevalence"
_OF_ECE = "the mean gap between score and outcome in 10 equal bins; `ece@15` has 15"


def _metrics(log_loss: LossSum, probability: str) -> list[Metric]:
    """List them, given the sum of the log loss and the input that has the probabilities."""
    sums = partial(LossSum, domain=PROBABILITY, inputs=("truth", probability))
    entropy = _of_defined(_normalized, log_loss, _POSITIVES, _NEGATIVES)
    ratio = _of_defined(_ratio, sums("prediction"), _POSITIVES)
    return [
        Metric("log_loss", _OF_LOG_LOSS, "lower", FROM_ZERO, mean_loss(log_loss)),
        Metric("brier", _OF_BRIER, "lower", UNIT, mean_loss(sums("error", squared=True))),
        Metric("normalized_entropy", _OF_ENTROPY, "lower", FROM_ZERO, entropy),
        Metric("calibration_ratio", _OF_RATIO, "nearest 1", FROM_ZERO, ratio),
        Metric("ece", _OF_ECE, "lower", UNIT, partial(_calibration_error, sums), _BINS),
    ]


METRICS = _metrics(LogLossSum("log_loss", domain=PROBABILITY), "prediction")
OF_LOGITS = _metrics(CLASS_LOSS, "probability")

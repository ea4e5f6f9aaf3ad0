"""The metrics of scores that are probabilities of the positive class."""

import numpy as np

from fastmetrics._accumulators.domains import Domain
from fastmetrics._accumulators.losses import LogLossSum, LossSum
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.entry import FROM_ZERO, UNIT, Metric, Parameter, Recipe, View

_PROBABILITY = Domain(0, 0, 1, "", "a probability outside 0 to 1 ({})")
_LOG_LOSS = LogLossSum("log_loss", domain=_PROBABILITY)
_POSITIVES, _NEGATIVES = LossSum("truth_size"), LossSum("zero_truth")
_BINS = Parameter("a number of bins from 1 to 10,000", lambda n: 1 <= n <= 10_000, 10, int)


def _normalized(loss: Floats, positives: Floats, negatives: Floats) -> Floats:
    odds = positives / negatives
    return loss / (positives * np.log1p(1 / odds) + negatives * np.log1p(odds))


def _calibration_error(n_bins: int) -> Recipe:
    def formula(gaps: Floats, weight: Floats) -> Floats:
        error: Floats = np.abs(gaps).reshape(-1, n_bins).sum(axis=1) / weight
        return error

    return Recipe((LossSum("error", domain=_PROBABILITY, n_bins=n_bins), View.WEIGHT), formula)


METRICS = [
    Metric(
        "log_loss",
        "the mean negative log of the probability of the true class",
        "lower",
        FROM_ZERO,
        Recipe((_LOG_LOSS, View.WEIGHT), np.divide),
    ),
    Metric(
        "brier",
        "the mean squared error of the probability",
        "lower",
        UNIT,
        Recipe((LossSum("error", domain=_PROBABILITY, squared=True), View.WEIGHT), np.divide),
    ),
    Metric(
        "normalized_entropy",
        "the log loss, over that of predicting the prevalence",
        "lower",
        FROM_ZERO,
        Recipe((_LOG_LOSS, _POSITIVES, _NEGATIVES), _normalized),
    ),
    Metric(
        "calibration_ratio",
        "the mean score, over the prevalence",
        "nearest 1",
        FROM_ZERO,
        Recipe(
            (LossSum("prediction", domain=_PROBABILITY), _POSITIVES),
            lambda expected, positives: only_if(positives > 0, expected / positives),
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

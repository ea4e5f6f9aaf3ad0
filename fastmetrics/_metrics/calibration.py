"""How often the outcome came about, in equal bins of its probability."""

import math

import numpy as np

from fastmetrics._accumulators.domains import PROBABILITY
from fastmetrics._accumulators.losses import LossSum
from fastmetrics._kernels.layout import Floats

MAX_BINS = 10_000

_SUMS = "prediction", "truth_size", "zero_truth"  # the probabilities, and each outcome's weight


def of_scores(n_bins: int) -> list[LossSum]:
    """Return the sums behind the `table` of the positive class."""
    return [LossSum(loss, domain=PROBABILITY, n_bins=n_bins) for loss in _SUMS]


def of_confidence(n_bins: int) -> list[LossSum]:
    """Return the sums behind that of the likeliest class."""
    return [LossSum(loss, n_bins=n_bins, inputs=("is_right", "confidence")) for loss in _SUMS]


def error(gaps: Floats, weight: Floats) -> Floats:
    """Return each group's calibration error, from the sum of probability less outcome by bin."""
    mean: Floats = np.abs(gaps).reshape(len(weight), -1).sum(axis=1) / weight
    return mean


def max_bias(n_bins: int, _: Floats) -> float:
    """Return the error that noise alone gives equally filled bins, in its standard errors."""
    return math.sqrt(2 / math.pi * n_bins)


def table(expected: Floats, positives: Floats, negatives: Floats) -> dict[str, Floats]:
    """Describe the bins of one group."""
    edges, weight = np.arange(len(expected) + 1) / len(expected), positives + negatives
    bins = {"score_low": edges[:-1].copy(), "score_high": edges[1:], "weight": weight}
    return bins | {"mean_score": expected / weight, "positive_rate": positives / weight}

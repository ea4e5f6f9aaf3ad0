"""The metrics of a probability or a logit for each class. Most are namesakes of those of scores."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_BRIER, CLASS_LOSS
from fastmetrics._accumulators.losses import LossSum
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics import calibration, probability, ranking
from fastmetrics._metrics.metric import POSITIVE_INTEGER, Metric, share
from fastmetrics._metrics.recipes import Recipe, View, function_of_sums, mean_loss, one_vs_rest

_OF_SCORES = {metric.name: metric for metric in (*ranking.METRICS, *probability.METRICS)}


def _like(name: str, recipe: Recipe | Callable[[Any], Recipe]) -> Metric:
    return _OF_SCORES[name]._replace(recipe=recipe)


def _calibration_error(n_bins: int) -> Recipe:
    def error(expected: Floats, right: Floats, _: Floats, weight: Floats) -> Floats:
        return calibration.error(expected - right, weight)

    sums, bias = calibration.of_confidence(n_bins), partial(calibration.max_bias, n_bins)
    return function_of_sums(error, *sums, View.WEIGHT, max_bias=bias)


_PERPLEXITY = function_of_sums(lambda loss, weight: np.exp(loss / weight), CLASS_LOSS, View.WEIGHT)

METRICS = [
    share(
        "accuracy@5",
        "the share of rows whose true class is among the k likeliest",
        lambda k: mean_loss(LossSum("within_top", k, inputs=("higher", "tied"))),
        POSITIVE_INTEGER,
    ),
    _like("log_loss", mean_loss(CLASS_LOSS)),
    Metric("perplexity", "exp(`log_loss`)", "lower", (1.0, math.inf), _PERPLEXITY),
    _like("brier", mean_loss(CLASS_BRIER))._replace(range=(0.0, 2.0)),
    _like("ece", _calibration_error),
    _like("roc_auc", one_vs_rest(ranking.ROC_AUC)),
    _like("average_precision", one_vs_rest(ranking.AVERAGE_PRECISION)),
]

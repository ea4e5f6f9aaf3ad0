"""The metrics of a probability or a logit for each class. Most are namesakes of those of scores."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_BRIER, CLASS_CURVES, CLASS_LOSS, VerdictSum
from fastmetrics._metrics import calibration, of_probabilities, of_scores
from fastmetrics._metrics.entry import POSITIVE_INTEGER, UNIT, Metric, Recipe, View

_OF_SCORES = {metric.name: metric for metric in (*of_scores.METRICS, *of_probabilities.METRICS)}


def _like(name: str, recipe: Recipe | Callable[[Any], Recipe]) -> Metric:
    return replace(_OF_SCORES[name], recipe=recipe)


def _mean(total: VerdictSum) -> Recipe:
    return Recipe((total, View.WEIGHT), np.divide)


def _against_the_rest(name: str) -> Metric:
    """Give the recipe of one ranking the curves of each class."""
    recipe = _OF_SCORES[name].recipe
    assert isinstance(recipe, Recipe)
    return _like(name, recipe._replace(needs=(CLASS_CURVES,)))


def _calibration_error(n_bins: int) -> Recipe:
    return Recipe(
        (*calibration.of_confidence(n_bins), View.WEIGHT),
        lambda expected, right, _, weight: calibration.error(expected - right, weight),
        most_bias=partial(calibration.most_bias, n_bins),
    )


METRICS = [
    Metric(
        "accuracy@5",
        "the share of rows whose true class is among so many likeliest",
        "higher",
        UNIT,
        lambda k: _mean(VerdictSum("within_top", k, field="tied")),
        POSITIVE_INTEGER,
    ),
    _like("log_loss", _mean(CLASS_LOSS)),
    replace(_like("brier", _mean(CLASS_BRIER)), bounds=(0.0, 2.0)),
    _like("ece", _calibration_error),
    _against_the_rest("roc_auc"),
    _against_the_rest("average_precision"),
]

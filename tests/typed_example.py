"""A user's program under strict mypy. Each `type: ignore` marks a mistake that it must find."""

import io
from collections.abc import Callable
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import fastmetrics as fm

Floats = NDArray[np.float64]
y, p = np.array([0, 1, 0, 1]), np.array([0.1, 0.3, 0.5, 0.7])
several = np.column_stack([y, 1 - y])

numbers = [
    assert_type(fm.f1_score(y, p > 0.4), float),
    assert_type(fm.fbeta_score(y, y, beta=2, average="macro", zero_division=0), float),
    assert_type(fm.roc_auc_score(y, p, sample_weight=p, max_fpr=0.5), float),
    assert_type(fm.r2_score(y, p, multioutput="variance_weighted"), float),
    assert_type(fm.mean_pinball_loss(several, several, alpha=0.9, multioutput=[1, 2]), float),
    assert_type(fm.precision_recall_fscore_support(y, y, average="micro")[0], float),
    assert_type(fm.Confusion().update(y, y).recall(), float),
    assert_type(fm.Metrics("f1").update(y, score=p).compute()["f1"], float),
]
arrays = [
    assert_type(fm.f1_score(y, y, average=None), Floats),
    assert_type(fm.average_precision_score(several, several, average=None), Floats),
    assert_type(fm.mean_squared_error(y, p, multioutput="raw_values"), NDArray[Any]),
    assert_type(fm.precision_recall_fscore_support(y, y)[2], Floats),
    assert_type(fm.Confusion().update(y, y).f1(average=None), Floats),
]
assert_type(fm.classification_report(y, y), str)
assert_type(fm.classification_report(y, y, output_dict=True), dict[str, Any])

data = {"y": y, "new": p, "old": 1 - p, "shop": list("aabb"), "day": [1, 1, 1, 1]}
evaluation = fm.evaluate(data, truth="y", score=("new", "old"), by=("shop", "day"), missing="drop")
report = assert_type(evaluation.report(metrics=("roc_auc",), by=("shop",)), fm.Report)
fm.save(evaluation, io.BytesIO())

mistakes: list[Callable[[], object]] = [
    lambda: fm.f1_score(y, y, average="mean"),  # type: ignore[call-overload]
    lambda: fm.f1_score(y, y, weights=p),  # type: ignore[call-overload]
    lambda: fm.fbeta_score(y, y),  # type: ignore[call-overload]
    lambda: fm.roc_auc_score(y, p, multi_class="ova"),  # type: ignore[call-overload]
    lambda: fm.mean_squared_error(y, p, multioutput="raw"),  # type: ignore[arg-type]
    lambda: fm.confusion_matrix(y, y, normalize="rows"),  # type: ignore[arg-type]
    lambda: fm.evaluate(data, truth="y", score="new", missing="skip"),  # type: ignore[arg-type]
]

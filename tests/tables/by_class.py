"""Each metric of class probabilities from its definition, over all classes."""

import math
import warnings
from functools import partial

import numpy as np
from sklearn import metrics

from tests.tables import by_name

OF_ALL_CLASSES = {
    "accuracy": metrics.accuracy_score,
    "mcc": metrics.matthews_corrcoef,
    "kappa": metrics.cohen_kappa_score,
    "quadratic_kappa": partial(metrics.cohen_kappa_score, weights="quadratic", labels=range(4)),
    "fnr": lambda *rows, **more: 1 - metrics.balanced_accuracy_score(*rows, **more),
    "balanced_accuracy": metrics.balanced_accuracy_score,
}
COUNTS = "n_positive", "n_negative", "tp", "fp", "fn", "tn"


def value_of(name, y, p, weights=None):
    """Classes count from 0. The rows must have two or more of them, or no weight."""
    w = np.ones(len(y)) if weights is None else np.asarray(weights)
    y, p, stem = np.asarray(y), np.asarray(p), name.partition("@")[0]
    own, guess = p[np.arange(len(y)), y], p.argmax(axis=1)
    if not w.any():
        return 0 if name in COUNTS else math.nan
    if name in OF_ALL_CLASSES:
        with warnings.catch_warnings(action="ignore"):
            return OF_ALL_CLASSES[name](y, guess, sample_weight=w)
    if stem == "accuracy":
        places = [np.flatnonzero(np.sort(row)[::-1] == x) for row, x in zip(p, own, strict=True)]
        return np.average([np.mean(at < int(name[9:])) for at in places], weights=w)
    if name == "log_loss":
        return np.average(-np.log(own), weights=w)
    if name == "perplexity":
        return math.exp(value_of("log_loss", y, p, w))
    if name == "brier":
        return np.average(((p - np.eye(p.shape[1])[y]) ** 2).sum(axis=1), weights=w)
    if stem == "ece":
        return by_name.value_of(name, 1 * (guess == y), p.max(axis=1), w)
    if name in ("roc_auc", "average_precision"):
        return np.nanmean([by_name.value_of(name, 1 * (y == c), p[:, c], w) for c in set(y)])
    each = [by_name.value_of(name, 1 * (y == c), 1 * (guess == c), w) for c in {*y, *guess}]
    return sum(each) if name in COUNTS else np.nan_to_num(each).mean()

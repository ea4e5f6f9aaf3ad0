"""The fastest plain NumPy that we know for each job. None of it checks its input."""

import numpy as np


def confusion_matrix(true, pred, k):
    return np.bincount(true * k + pred, minlength=k * k).reshape(k, k)


def f1(true, pred, weights=None):
    if weights is not None:
        _, fp, fn, tp = np.bincount(2 * true + pred, weights)
        return 2 * tp / (2 * tp + fp + fn)
    true, pred = true.astype(bool, copy=False), pred.astype(bool, copy=False)
    return 2 * np.count_nonzero(true & pred) / (np.count_nonzero(true) + np.count_nonzero(pred))


def _sorted_classes(labels, scores):
    positive = labels.astype(bool, copy=False)
    pos, neg = scores[positive], scores[~positive]
    pos.sort()
    neg.sort()
    return pos, neg


def roc_auc(labels, scores):
    pos, neg = _sorted_classes(labels, scores)
    twice = neg.searchsorted(pos, "left").sum() + neg.searchsorted(pos, "right").sum()
    return twice / (2 * len(pos) * len(neg))


def average_precision(labels, scores):
    pos, neg = _sorted_classes(labels, scores)
    tp = len(pos) - pos.searchsorted(pos)
    return (tp / (tp + len(neg) - neg.searchsorted(pos))).mean()


def rmse(true, pred):
    errors = pred - true
    return np.sqrt(errors @ errors / len(errors))


def r2(true, pred):
    errors, centred = pred - true, true - true.mean()
    return 1 - (errors @ errors) / (centred @ centred)


def log_loss(labels, scores):
    return -np.log(np.abs(1 - labels - scores)).mean()


def anova(values, groups):
    sizes, centred = np.bincount(groups), values - values.mean()
    between = (np.bincount(groups, centred) ** 2 / sizes).sum()
    within = centred @ centred - between
    return between / (len(sizes) - 1) / (within / (len(values) - len(sizes)))

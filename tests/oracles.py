"""Slow, exact versions of the metrics, in fractions and brute-force pairs."""

from collections import Counter
from fractions import Fraction

import numpy as np


def exact(values):
    return [Fraction(value) for value in np.asarray(values).tolist()]


def _weights(weights, n):
    return [Fraction(1)] * n if weights is None else exact(weights)


def _mean(values, weights=None):
    weights = _weights(weights, len(values))
    return sum(w * v for w, v in zip(weights, values, strict=True)) / sum(weights)


def _squares(values, weights=None):
    centre = _mean(values, weights)
    return _mean([(value - centre) ** 2 for value in values], weights)


def pair_counts(y_true, y_pred):
    return Counter(zip(np.asarray(y_true).tolist(), np.asarray(y_pred).tolist(), strict=True))


def wins(y_true, y_score):
    """For each (positive, negative) pair: 1 if the positive scores higher, 1/2 for a tie."""
    y_true, y_score = np.asarray(y_true), np.asarray(y_score)
    pos, neg = y_score[y_true == 1, np.newaxis], y_score[y_true != 1]
    return (pos > neg) + (pos == neg) / 2


def roc_auc(y_true, y_score, weights=None):
    weights = np.array(_weights(weights, len(y_true)))
    pos, neg = weights[np.asarray(y_true) == 1], weights[np.asarray(y_true) != 1]
    return pos @ (2 * wins(y_true, y_score)).astype(int) @ neg / (2 * pos.sum() * neg.sum())


def roc_auc_by_search(y_true, y_score):
    """As `roc_auc`, for many rows."""
    pos, neg = y_score[y_true == 1], np.sort(y_score[y_true != 1])
    twice = sum(int(np.searchsorted(neg, pos, side).sum()) for side in ("left", "right"))
    return Fraction(twice, 2 * len(pos) * len(neg))


def counts_at(y_true, y_score, threshold):
    called, positive = np.asarray(y_score) >= threshold, np.asarray(y_true) == 1
    cells = called & positive, called & ~positive, ~called & positive, ~called & ~positive
    return tuple(int(cell.sum()) for cell in cells)


def delong_variance(pair_wins):
    by_positive, by_negative = pair_wins.mean(axis=1), pair_wins.mean(axis=0)
    return by_positive.var(ddof=1) / len(by_positive) + by_negative.var(ddof=1) / len(by_negative)


def mse(y_true, y_pred, weights=None):
    return _mean([(t - p) ** 2 for t, p in zip(exact(y_true), exact(y_pred), strict=True)], weights)


def r2(y_true, y_pred, weights=None):
    return 1 - mse(y_true, y_pred, weights) / _squares(exact(y_true), weights)


def one_way_f(values, groups):
    samples = [exact(values[groups == group]) for group in np.unique(groups)]
    centre = _mean(exact(values))
    between = sum(len(s) * (_mean(s) - centre) ** 2 for s in samples) / (len(samples) - 1)
    return between / (sum(len(s) * _squares(s) for s in samples) / (len(values) - len(samples)))


def line_f(x, y):
    x, y = exact(x), exact(y)
    covariance = _mean([a * b for a, b in zip(x, y, strict=True)]) - _mean(x) * _mean(y)
    share = covariance**2 / (_squares(x) * _squares(y))
    return share / (1 - share) * (len(x) - 2)

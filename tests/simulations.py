"""Samples from a known population, to count how often an interval holds its true value.

Scores are normal with unit variance, and the positives' mean is set by the wanted AUC.
"""

import math
import warnings

import numpy as np
from scipy import integrate, stats

import fastmetrics as fm

METRICS = ["roc_auc", "average_precision", "f1", "mcc", "delong_test"]
NOISE = 0.5  # what the second model of a paired test adds to the scores


def true_value(metric, prevalence, shift):
    sf = stats.norm.sf
    if metric in ("roc_auc", "delong_test"):
        noisier = sf(-shift / math.sqrt(2 + 2 * NOISE**2)) if metric == "delong_test" else 0
        return sf(-shift / math.sqrt(2)) - noisier
    if metric == "average_precision":
        odds = (1 - prevalence) / prevalence
        return integrate.quad(
            lambda t: stats.norm.pdf(t) / (1 + odds * sf(t + shift) / sf(t)), -9, 9
        )[0]
    right, wrong = sf(-shift / 2), sf(shift / 2)  # cut halfway between the means
    weights = np.outer([prevalence, 1 - prevalence], [right, wrong]).ravel()
    return getattr(fm.Confusion().update([1, 1, 0, 0], [1, 0, 0, 1], weights), metric)()


def interval(metric, y, scores, shift, random):
    if metric == "delong_test":
        return fm.delong_test(y, scores, scores + random.normal(0, NOISE, len(y))).difference
    state = fm.Ranking().update(y, scores)
    return (state if hasattr(state, metric) else state.at(shift / 2)).interval(metric)


def coverage(metric, positives, negatives, auc, rounds):
    """Draw rows, of which so many are positive on average. Undefined intervals are left out."""
    n_rows, shift = positives + negatives, math.sqrt(2) * stats.norm.ppf(auc)
    truth = true_value(metric, positives / n_rows, shift)
    random, verdicts = np.random.default_rng([positives, negatives, int(1000 * auc)]), []
    with warnings.catch_warnings(action="ignore", category=fm.UndefinedMetricWarning):
        for _ in range(rounds):
            y = random.random(n_rows) < positives / n_rows
            scores = shift * y + random.normal(size=n_rows)
            estimate, low, high = interval(metric, y, scores, shift, random)
            if not math.isnan(low):
                assert low <= estimate <= high
                assert low < high
                verdicts.append(low <= truth <= high)
    assert len(verdicts) > 0.8 * rounds
    return np.mean(verdicts)

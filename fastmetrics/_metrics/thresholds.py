"""The counts at given thresholds, and the threshold at a given alert rate."""

import math
from bisect import bisect_left

import numpy as np

from fastmetrics._kernels import curves
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._results import Counts


def scores_reaching(scores: Array, thresholds: Array) -> Array:
    """Count the scores, given highest first, that are at or above each threshold."""
    if scores.dtype == thresholds.dtype == np.float64:
        return len(scores) - np.searchsorted(scores[::-1], thresholds)
    # Python compares integers with floats exactly, where NumPy would round them.
    below = [bisect_left(scores[::-1], t, key=lambda s: s.item()) for t in thresholds.tolist()]
    return len(scores) - np.array(below, dtype=np.intp)


def counts_above(curve: Curve, cuts: Array) -> Counts:
    """Return the counts where the first `cuts` scores are predicted positive."""
    edges = np.unique(np.concatenate([[0], cuts, [len(curve.scores)]]))
    at = np.searchsorted(edges, cuts)

    def either_side(weights: Floats) -> tuple[Floats, Floats]:
        runs = np.add.reduceat(weights, edges[:-1])
        return np.append(0, runs.cumsum())[at], np.append(runs[::-1].cumsum()[::-1], 0)[at]

    (tp, fn), (fp, tn) = either_side(curve.pos), either_side(curve.neg)
    return Counts(tp, fp, fn, tn)


def at_alert_rate(curve: Curve, share: float) -> tuple[float, float]:
    """Return the lowest score that flags at most a share of the weight, and the share it flags.

    If the highest score alone has more weight, the threshold is infinite.
    """
    flagged = curves.running_totals(np.add(curve.pos, curve.neg, dtype=np.float64))
    n_scores = int(flagged.searchsorted(share * flagged[-1] * (1 + 1e-14), "right")) - 1
    if not n_scores:
        return math.inf, 0.0
    return curve.scores[n_scores - 1].item(), float(flagged[n_scores] / flagged[-1])

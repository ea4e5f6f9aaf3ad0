"""Paired tests of two models on the same rows."""

import math
from typing import Any

import numpy as np

from fastmetrics._functions.curves import named_positive
from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import Labels, as_labels
from fastmetrics._inputs.numbers import as_scores, count_rows
from fastmetrics._inputs.options import check_level
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._inputs.targets import as_targets
from fastmetrics._kernels.layout import Array, Moments
from fastmetrics._kernels.ranks import Sweep
from fastmetrics._kernels.status import BadRows
from fastmetrics._states import area_intervals, intervals
from fastmetrics._states.anova import moments_by_label
from fastmetrics._states.cells import count_binary
from fastmetrics._states.curve import one_class
from fastmetrics._states.results import Interval, PairedTest
from fastmetrics._states.scored import on_positive_rows

_EXACT_DISAGREEMENTS = 1000


def delong_test(
    y_true: Any, y_score_a: Any, y_score_b: Any, *, pos_label: Any = 1, level: float = 0.95
) -> PairedTest:
    """Test whether two models have the same ROC AUC on the same rows.

    Parameters
    ----------
    y_true : array-like
        Labels of two classes.
    y_score_a, y_score_b : array-like
        Each model's scores.
    pos_label : int, bool or str
        The positive label.
    level : float
        The confidence level of `difference`.

    Returns
    -------
    statistic, pvalue : float
        The z statistic and its two-sided p-value, as a pair with these attributes. Its
        `difference` is an `Interval` for the AUC of a minus that of b, widened for small or
        nearly perfect samples. The rows are taken to be independent.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> test = fm.delong_test([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4])
    >>> test.difference.estimate, round(test.pvalue, 3)
    (0.25, 0.814)
    """
    check_level("level", level)
    labels = as_labels(y_true, "y_true")
    first, second = as_scores(y_score_a, "y_score_a"), as_scores(y_score_b, "y_score_b")
    count_rows("y_true", labels.codes, "y_score_a", first)
    n_rows = count_rows("y_true", labels.codes, "y_score_b", second)
    check_pairing(("y_true", "y_score_a", "y_score_b"), y_true, y_score_a, y_score_b)

    def rank_gaps(positive: Array) -> tuple[list[float], Array, Array]:
        gaps = np.zeros(n_rows)
        twice_ordered = [
            Sweep(positive, scores, None, numbered=True).add_ranks(gaps, sign)
            for scores, sign in [(first, 1), (second, -1)]
        ]
        return twice_ordered, *moments_by_label(gaps, Labels(positive), ("ranks", "y_true"))

    try:
        twice_ordered, classes, (table,) = on_positive_rows(
            labels, lambda found: named_positive(pos_label, found, True), pos_label == 1, rank_gaps
        )
    except BadRows:
        raise errors.blame(
            y_true=(labels.codes, errors.whole),
            y_score_a=(first, errors.finite),
            y_score_b=(second, errors.finite),
        ) from None
    if len(classes) < 2:
        return PairedTest(one_class("DeLong's test", classes[0]), math.nan, intervals.NO_INTERVAL)
    (negatives, positives), (neg_squares, pos_squares) = table[
        :, [Moments.WEIGHT, Moments.SQUARES]
    ].T.tolist()
    difference = float(table[0, Moments.SHIFT] + table[0, Moments.REST]) / (2 * positives)
    squares = pos_squares / (2 * negatives) ** 2, neg_squares / (2 * positives) ** 2
    sizes = positives, negatives
    variance = area_intervals.delong_variance(squares, sizes)
    areas = [twice / (2 * positives * negatives) for twice in twice_ordered]
    padded = area_intervals.padded_variance(variance, areas, sizes)
    interval = intervals.normal(difference, padded, level, least=-1)
    if difference and not variance:
        reason = "the models differ by the same amount in every row, which shows no variance"
        gap = errors.undefined("DeLong's test", reason)
        return PairedTest(gap, gap, Interval(difference, gap, gap))
    z = difference / math.sqrt(variance) if variance else 0.0
    pvalue = _two_sided(difference / math.sqrt(padded) if min(sizes) < intervals.ENOUGH else z)
    return PairedTest(z, max(pvalue, _chance_of_separation(*sizes)), interval)


def _chance_of_separation(positives: float, negatives: float) -> float:
    """Return how often shuffled labels would be ranked perfectly, either way. No p is smaller."""
    log_ways = math.lgamma(positives + negatives + 1) - math.lgamma(positives + 1)
    return min(1.0, 2 * math.exp(math.lgamma(negatives + 1) - log_ways))


def _two_sided(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def mcnemar_test(y_true: Any, y_pred_a: Any, y_pred_b: Any, *, level: float = 0.95) -> PairedTest:
    """Test whether two models have the same accuracy on the same rows.

    Parameters
    ----------
    y_true, y_pred_a, y_pred_b : array-like
        True labels, and each model's predicted labels.
    level : float
        The confidence level of `difference`.

    Returns
    -------
    statistic, pvalue : float
        Chi-squared with continuity correction, and a two-sided p-value that is the exact binomial
        one for up to 1,000 disagreements. Its `difference` is Bonett and Price's `Interval` for
        the accuracy of a minus that of b. The rows are taken to be independent.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> test = fm.mcnemar_test([1] * 8, [1] * 8, [1] * 2 + [0] * 6)
    >>> test.difference.estimate, test.pvalue
    (0.75, 0.03125)
    """
    check_level("level", level)
    check_pairing(("y_true", "y_pred_a", "y_pred_b"), y_true, y_pred_a, y_pred_b)
    truth = as_labels(y_true, "y_true")
    right = [right_rows(truth, y_pred_a, "y_pred_a"), right_rows(truth, y_pred_b, "y_pred_b")]
    cells = count_binary(as_targets(right[0], right[1], None))
    assert cells is not None
    return mcnemar_from_counts(int(cells[2]), int(cells[1]), len(right[0]), level)


def right_rows(y_true: Any, y_pred: Any, name: str) -> Array:
    """Mark the rows that a model predicts right."""
    targets = as_targets(y_true, y_pred, None, arguments=("y_true", name))
    sides = targets.true, targets.pred
    if any(side.dtype.kind == "f" and errors.first_fault("", side, errors.whole) for side in sides):
        raise targets.blame()
    right: Array = np.equal(*sides, signature="qq->?", casting="unsafe")
    return right


def mcnemar_from_counts(only_a: int, only_b: int, n_rows: int, level: float) -> PairedTest:
    """Test the rows that only one model or the other predicts right."""
    disagreements, lead = only_a + only_b, only_a - only_b
    statistic = max(abs(lead) - 1, 0) ** 2 / (disagreements or 1)
    if disagreements <= _EXACT_DISAGREEMENTS:
        tail = sum(math.comb(disagreements, k) for k in range(min(only_a, only_b) + 1))
        pvalue = min(1.0, 2 * tail / 2**disagreements)
    else:
        pvalue = _two_sided(math.sqrt(statistic))
    padded = n_rows + 2  # one more row for each kind of disagreement
    variance = ((disagreements + 2) / padded - (lead / padded) ** 2) / padded
    interval = intervals.normal(lead / padded, variance, level, least=-1)
    return PairedTest(statistic, pvalue, intervals.hull(lead / n_rows, interval))

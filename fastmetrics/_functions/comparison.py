"""Paired tests of two models on the same rows."""

import math
from typing import Any

import numpy as np

from fastmetrics._functions.curves import named_positive
from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import Labels, as_labels
from fastmetrics._inputs.numbers import as_scores, count_rows
from fastmetrics._inputs.options import check_level
from fastmetrics._inputs.targets import as_targets
from fastmetrics._kernels.layout import Array, Moments
from fastmetrics._kernels.ranks import Sweep
from fastmetrics._kernels.status import BadRows
from fastmetrics._states import intervals
from fastmetrics._states.anova import moments_by_label
from fastmetrics._states.cells import count_binary
from fastmetrics._states.curve import delong_variance, one_class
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
        `difference` is an `Interval` for the AUC of a minus that of b.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> test = fm.delong_test([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4])
    >>> test.difference.estimate, round(test.pvalue, 3)
    (0.25, 0.48)
    """
    check_level("level", level)
    labels = as_labels(y_true, "y_true")
    first, second = as_scores(y_score_a, "y_score_a"), as_scores(y_score_b, "y_score_b")
    count_rows("y_true", labels.codes, "y_score_a", first)
    n_rows = count_rows("y_true", labels.codes, "y_score_b", second)

    def rank_gaps(positive: Array) -> tuple[Array, Array]:
        gaps = np.zeros(n_rows)
        Sweep(positive, first, None, numbered=True).add_ranks(gaps, 1)
        Sweep(positive, second, None, numbered=True).add_ranks(gaps, -1)
        return moments_by_label(gaps, Labels(positive), ("ranks", "y_true"))

    try:
        classes, (table,) = on_positive_rows(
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
    variance = delong_variance(squares, (positives, negatives))
    if variance:
        z = difference / math.sqrt(variance)
    else:
        z = math.copysign(math.inf, difference) if difference else 0.0
    interval = intervals.normal(difference, variance, level, least=-1)
    return PairedTest(z, _two_sided(z), interval)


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
        the accuracy of a minus that of b.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> test = fm.mcnemar_test([1] * 8, [1] * 8, [1] * 2 + [0] * 6)
    >>> test.difference.estimate, test.pvalue
    (0.75, 0.03125)
    """
    check_level("level", level)
    right = [right_rows(y_true, y_pred_a, "y_pred_a"), right_rows(y_true, y_pred_b, "y_pred_b")]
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
    _, low, high = intervals.normal(lead / padded, variance, level, least=-1)
    estimate = lead / n_rows
    return PairedTest(
        statistic, pvalue, Interval(estimate, min(low, estimate), max(high, estimate))
    )

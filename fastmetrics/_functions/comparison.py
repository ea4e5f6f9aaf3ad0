"""Paired tests of two models on the same rows."""

import math
from typing import Any

import numpy as np

from fastmetrics._accumulators.held import rank_gaps
from fastmetrics._accumulators.label_pairs import count_binary
from fastmetrics._accumulators.scored import Scored, on_positive_rows
from fastmetrics._functions.curves import named_positive
from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import as_labels
from fastmetrics._inputs.numbers import as_scores, count_rows
from fastmetrics._inputs.options import check_level
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._inputs.targets import Targets, as_targets
from fastmetrics._kernels import records
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.status import BadRows
from fastmetrics._metrics import area_intervals, intervals, paired
from fastmetrics._metrics.curve import one_class
from fastmetrics._results import PairedTest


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
    count_rows("y_true", labels.codes, "y_score_b", second)
    check_pairing(("y_true", "y_score_a", "y_score_b"), y_true, y_score_a, y_score_b)

    def rank(positive: Array) -> tuple[Array, Array, list[Array]]:
        one, other = ([(Scored(positive, scores, None), None)] for scores in (first, second))
        return rank_gaps(one, other, 1)

    try:
        *moments, twice_ordered = on_positive_rows(
            labels, lambda found: named_positive(pos_label, found, True), pos_label == 1, rank
        )
    except BadRows:
        raise errors.find_bad_row(
            y_true=(labels.codes, errors.class_label),
            y_score_a=(first, errors.finite),
            y_score_b=(second, errors.finite),
        ) from None
    (of_neg,), (of_pos,) = map(records.as_dicts, moments)
    if not of_neg["weight"] or not of_pos["weight"]:
        gap = one_class("DeLong's test", of_pos["weight"])
        return PairedTest(gap, math.nan, intervals.NO_INTERVAL)
    totals = [total.item() for total in twice_ordered]
    test = paired.in_floats(paired.delong(of_neg, of_pos, totals, level))
    if min(of_neg["weight"], of_pos["weight"]) < 2:
        area_intervals.warn_of_no_variance()
    elif math.isnan(test.statistic):
        reason = "the models differ by the same amount in every row, which shows no variance"
        errors.undefined("DeLong's test", reason)
    return test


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
    cells = count_binary(Targets(right[0], right[1], None, len(right[0]), None, ("", "")))
    assert cells is not None
    return paired.in_floats(paired.mcnemar(cells.counts.fn, cells.counts.fp, len(right[0]), level))


def right_rows(y_true: Any, y_pred: Any, name: str) -> Array:
    """Mark the rows that a model predicts right."""
    targets = as_targets(y_true, y_pred, None, arguments=("y_true", name))
    sides = targets.true, targets.pred
    floats = (side for side in sides if side.dtype.kind == "f")
    if any(errors.first_fault("", side, errors.class_label) for side in floats):
        raise targets.find_bad_row()
    right: Array = np.equal(*sides, signature="qq->?", casting="unsafe")
    return right

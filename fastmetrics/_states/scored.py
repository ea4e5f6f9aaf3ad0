"""Runs the sweep on checked arguments, by the cheapest route for each question."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmetrics._inputs import errors
from fastmetrics._inputs.containers import is_sparse
from fastmetrics._inputs.labels import Labels, as_labels, present_codes, rows_of
from fastmetrics._inputs.numbers import as_scores, as_weights, count_rows
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.ranks import Curve, Sweep
from fastmetrics._kernels.status import BadRows, NotBinary
from fastmetrics._states import curve as formulas

T = TypeVar("T")


class Scored(NamedTuple):
    """Rows with a label of 0 or 1, a score and perhaps a weight."""

    positive: Array
    scores: Array
    weights: Array | None

    def curve(self) -> Curve:
        """Return the distinct scores with the weight of each class."""
        sweep = Sweep(*self)
        return sweep.tally() or sweep.curve()

    def area(self) -> float:
        """Return the area under the ROC curve, without storing the curve."""
        sweep = Sweep(*self)
        if curve := sweep.tally():
            return formulas.area(curve.pos, curve.neg)
        if self.weights is not None:
            return formulas.area(*np.ascontiguousarray(sweep.areas().T))
        return area_of_pairs(*sweep.count_pairs())

    def average_precision(self) -> float:
        """Return the average precision, without storing the curve unless there are weights."""
        sweep = Sweep(*self)
        curve = sweep.tally()
        if curve is None and self.weights is None:
            return formulas.mean_precision(*sweep.sum_precisions())
        return formulas.average_precision(curve or sweep.curve())


def read_scored(
    y_true: Any,
    y_score: Any,
    sample_weight: Any,
    matrix: bool = False,
    multilabel: bool = False,
    allow_empty: bool = False,
) -> tuple[Labels, Array, Array | None]:
    """Read labels, scores and weights. Where allowed, the scores or both may be matrices."""
    if multilabel and type(y_true) is not np.ndarray and is_sparse(y_true):
        y_true = y_true.toarray()  # no larger than the scores
    labels, scores = as_labels(y_true, "y_true", multilabel), as_scores(y_score, "y_score", matrix)
    n_rows = count_rows("y_true", labels.codes, "y_score", scores, allow_empty)
    check_pairing(("y_true", "y_score", "sample_weight"), y_true, y_score, sample_weight)
    return labels, scores, as_weights(sample_weight, n_rows)


def area_of_pairs(twice_u: int, positives: int, negatives: int) -> float:
    """Return the area from twice the Mann-Whitney U, with one rounding."""
    if positives and negatives:
        return twice_u / (2 * positives * negatives)
    return formulas.one_class("ROC AUC", positives)


def on_positive_rows(
    labels: Labels, choose: Callable[[list[Any]], Any], ones: bool, run: Callable[[Array], T]
) -> T:
    """Call `run` with labels of 0 and 1.

    With `ones`, numeric labels are first tried as they are, which saves a pass if they are 0 and
    1. Otherwise `choose` picks the positive label, given the sorted labels that occur.
    """
    if ones and labels.names is None:
        try:
            return run(labels.codes)
        except NotBinary:
            pass
    codes = present_codes(labels, "y_true")
    classes = labels.decode(codes).tolist()
    positive = choose(classes)
    return run(
        rows_of(labels, int(codes[classes.index(positive)]) if positive in classes else None)
    )


def ask(
    question: Callable[[Scored], T],
    labels: Labels,
    scores: Array,
    weights: Array | None,
    choose: Callable[[list[Any]], Any],
    ones: bool = True,
) -> T:
    """Answer a question about a binary ranking, or explain what is wrong with its rows."""
    try:
        return on_positive_rows(
            labels, choose, ones, lambda y: question(Scored(y, scores, weights))
        )
    except BadRows:
        raise blame_scored(labels, scores, weights) from None


def blame_scored(labels: Labels, scores: Array, weights: Array | None) -> ValueError:
    """Explain why a kernel refused labels, scores or weights."""
    return errors.blame(
        y_true=(labels.codes, errors.whole if labels.codes.ndim == 1 else errors.indicator),
        y_score=(scores, errors.finite),
        sample_weight=(weights, errors.weight),
    )

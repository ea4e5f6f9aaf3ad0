"""Losses of class probabilities and class scores, and top-k accuracy."""

from typing import Any, Literal

import numpy as np

from fastmetrics._accumulators.losses import clip_for
from fastmetrics._accumulators.scored import on_positive_rows, read_scored
from fastmetrics._functions.label_counts import count_matches
from fastmetrics._functions.predictions import Predictions
from fastmetrics._functions.ranking import score_columns
from fastmetrics._inputs import errors
from fastmetrics._inputs.options import check_count, check_flag
from fastmetrics._inputs.targets import as_targets
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.status import NotBinary
from fastmetrics._states.conventions import share_explained, too_few_for_d2


def log_loss(
    y_true: Any,
    y_proba: Any,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """Compute the mean negative log of the probability given to the true class.

    Parameters
    ----------
    y_true : array-like
        Labels, or a one-hot matrix.
    y_proba : array-like
        A column for each class in sorted order, or the probability of the greater of two labels.
        Values are clipped to one machine epsilon from 0 and 1: that of float32 for floats of 32
        bits or fewer, and else that of float64.
    normalize : bool
        If False, return the sum and not the mean.
    sample_weight : array-like, optional
        A non-negative weight for each row.
    labels : array-like, optional
        All classes, if `y_true` lacks some.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> round(fm.log_loss([0, 1], [0.5, 0.5]), 4)
    0.6931
    """
    check_flag("normalize", normalize)
    rows = Predictions.read(y_true, y_proba, sample_weight)
    clip = clip_for(rows.values)
    try:  # labels 0 and 1 are their own columns, which saves a pass
        if labels is not None or rows.truth.codes.ndim + rows.values.ndim > 2:
            raise NotBinary
        total, weight = rows.total(rows.truth.codes, "log", clip, both=True)
    except NotBinary:
        total, weight = rows.total(rows.columns(labels), "log", clip)
    return total / weight if normalize else total


def brier_score_loss(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    scale_by_half: bool | Literal["auto"] = "auto",
) -> float:
    """Compute the mean squared distance of the probabilities from the outcome.

    Parameters
    ----------
    y_true, sample_weight, labels
        As for `log_loss`.
    y_proba : array-like
        A column for each class in sorted order, or the probability of `pos_label`.
    pos_label : int, bool or str, optional
        By default the greater of two numeric labels.
    scale_by_half : bool or "auto"
        Halve the sum over classes, so that it lies from 0 to 1. "auto" does so for two classes.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.brier_score_loss([0, 1], [0.5, 1.0])
    0.125
    """
    rows = Predictions.read(y_true, y_proba, sample_weight)
    if scale_by_half == "auto":
        scale_by_half = rows.values.ndim == 1 or rows.values.shape[1] == 2
    check_flag("scale_by_half", scale_by_half)

    total, weight = rows.on_columns(labels, pos_label, lambda y: rows.total(y, "brier"))
    return total / weight / (2 if scale_by_half else 1)


def d2_log_loss_score(
    y_true: Any, y_proba: Any, *, sample_weight: Any = None, labels: Any = None
) -> float:
    """Compute 1 less the log loss, over that of always predicting the share of each class.

    Parameters
    ----------
    y_true, y_proba, sample_weight, labels
        As for `log_loss`.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> round(fm.d2_log_loss_score([0, 1], [0.5, 1]), 4)
    0.5
    """
    rows = Predictions.read(y_true, y_proba, sample_weight)
    if len(rows.values) < 2:
        return too_few_for_d2()
    columns = rows.columns(labels)
    total, weight = rows.total(columns, "log", clip_for(rows.values))
    own, others = rows.shares(columns)
    entropy = own[own > 0] @ np.log1p(others[own > 0] / own[own > 0])
    return share_explained(total / weight, float(entropy))


def d2_brier_score(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
) -> float:
    """Compute 1 less the Brier score, over that of always predicting the share of each class.

    Parameters
    ----------
    y_true, y_proba, sample_weight, pos_label, labels
        As for `brier_score_loss`.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.d2_brier_score([0, 1], [0.5, 1])
    0.5
    """
    rows = Predictions.read(y_true, y_proba, sample_weight)
    if len(rows.values) < 2:
        return too_few_for_d2()

    def score(columns: Array) -> float:
        total, weight = rows.total(columns, "brier")
        return share_explained(total / weight, float(np.dot(*rows.shares(columns))))

    return rows.on_columns(labels, pos_label, score)


def hinge_loss(
    y_true: Any, pred_decision: Any, *, labels: Any = None, sample_weight: Any = None
) -> float:
    """Compute the mean of how far the true class falls short of leading all others by 1.

    Parameters
    ----------
    y_true : array-like
        Labels.
    pred_decision : array-like
        A column for each class in sorted order; for two classes, the lead of the greater label.
    labels : array-like, optional
        All classes, if `y_true` lacks some.
    sample_weight : array-like, optional
        A non-negative weight for each row.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.hinge_loss([-1, 1], [-2, 0.5])
    0.25
    """
    rows = Predictions.read(y_true, pred_decision, sample_weight, "pred_decision")
    if rows.values.shape[1:] == (2,):
        raise ValueError("pred_decision has two columns; for two classes, pass their difference")

    def mean(columns: Array) -> float:
        total, weight = rows.total(columns, "hinge")
        return total / weight

    if rows.values.ndim == 2 or labels is not None:
        return mean(rows.columns(labels))
    return on_positive_rows(rows.truth, _greater_label, False, mean)


def _greater_label(classes: list[Any]) -> Any:
    """Return the class that a vector of decisions is about. Alone, 0 and -1 are the other."""
    if len(classes) == 2 or classes in ([-1], [0], [1]):
        return classes[1] if len(classes) == 2 else 1
    raise ValueError(
        f"pred_decision is for two classes, but y_true has labels {errors.listing(classes)}; "
        "more need a column each, and labels can list any that y_true lacks"
    )


def top_k_accuracy_score(
    y_true: Any,
    y_score: Any,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """Compute the share of rows whose true class is among the `k` best scored.

    Parameters
    ----------
    y_true : array-like
        Labels.
    y_score : array-like
        A column for each class in sorted order; of tied columns the later ranks higher, with a
        warning if that matters. For two classes, a vector: the greater label wins above 0.5 if
        all lie from 0 to 1, else above 0.
    k : int
        How many classes count.
    normalize, sample_weight
        As for `accuracy_score`.
    labels : array-like, optional
        The sorted classes of the columns, if `y_true` lacks some.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.top_k_accuracy_score([0, 1, 2, 0], [[5, 3, 2], [5, 3, 2], [5, 3, 2], [3, 4, 1]])
    0.75
    """
    k = check_count("k", k, 1)
    check_flag("normalize", normalize)
    scored = read_scored(y_true, y_score, sample_weight, matrix=True)
    rows = Predictions(*scored, y_score, "y_score")
    scores = rows.values
    if scores.shape[1:] == (2,):
        raise ValueError("y_score has two columns; for two classes, pass that of the greater label")
    n_classes = scores.shape[1] if scores.ndim == 2 else 2
    _, columns = score_columns(rows.truth, y_score, n_classes, labels)
    if scores.ndim == 2:
        hits, weight = rows.total(columns, "top_k", min(k, n_classes))
    else:
        low, high = scores.min(), scores.max()
        if not -np.inf < low <= high < np.inf:
            raise errors.find_bad_row(y_score=(scores, errors.finite))
        guesses = columns if k > 1 else scores > (0.5 if low >= 0 and high <= 1 else 0)
        hits, misses = count_matches(as_targets(columns, guesses, rows.weights))
        weight = hits + misses
    if k >= n_classes:
        errors.warn(f"k={k} covers all {n_classes} classes, so every row is a hit")
    return hits / weight if normalize else hits

"""Precision, recall and F-scores: rates for each class, and averages of them."""

from collections.abc import Collection
from typing import Any, Unpack, overload

import numpy as np

from fastmetrics._functions import shortcuts
from fastmetrics._functions.label_counts import score_rates
from fastmetrics._inputs.choices import OfRate, OfRates, RateAverage, ZeroDivision
from fastmetrics._inputs.options import check_range, check_zero_division
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics import rates


@overload
def precision_recall_fscore_support(
    y_true: Any, y_pred: Any, *, average: None = ..., **options: Unpack[OfRates]
) -> tuple[Floats, Floats, Floats, Array]: ...
@overload
def precision_recall_fscore_support(
    y_true: Any, y_pred: Any, *, average: RateAverage, **options: Unpack[OfRates]
) -> tuple[float, float, float, None]: ...
def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: RateAverage | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Compute precision, recall, F-score and support in one pass.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels, or multilabel matrices of 0 and 1.
    beta : float
        How many times as much the F-score values recall as precision.
    labels : array-like, optional
        The classes to score, in order, unless `average` is "binary". By default all, sorted.
    pos_label : int, bool or str
        The class that ``average="binary"`` scores.
    average : {"binary", "micro", "macro", "weighted", "samples", None}
        Score one of two classes; pool the counts; take the mean over classes; weight that mean by
        support; take the mean over the rows of a multilabel matrix; or score each class.
    warn_for : collection of str
        The metrics that warn when they are undefined.
    sample_weight : array-like, optional
        A non-negative weight for each row.
    zero_division : {"warn", 0, 1, nan}
        The value of 0/0. "warn" is 0 with a warning. Averages leave NaN out.

    Returns
    -------
    precision, recall, fscore : float, or an array by class if `average` is None
    support : array of each class's true weight, or None if averaged

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.precision_recall_fscore_support([0, 1, 1], [1, 1, 0], average="binary")
    (0.5, 0.5, 0.5, None)
    """
    check_zero_division(zero_division)
    silent = 0.0 if isinstance(zero_division, str) else zero_division
    three = rates.PRECISION, rates.RECALL, rates.f_beta(check_range("beta", beta))
    wanted = [(rate, zero_division if rate.name in warn_for else silent) for rate in three]
    (precision, recall, fscore), table = score_rates(
        wanted, y_true, y_pred, labels, pos_label, average, sample_weight
    )
    if table is None or average is not None:
        return precision, recall, fscore, None
    support = table.support.astype(np.int64) if sample_weight is None else table.support
    return precision, recall, fscore, support


@overload
def precision_score(
    y_true: Any, y_pred: Any, *, average: RateAverage = ..., **options: Unpack[OfRate]
) -> float: ...
@overload
def precision_score(
    y_true: Any, y_pred: Any, *, average: None, **options: Unpack[OfRate]
) -> Floats: ...
def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: RateAverage | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Compute TP / (TP + FP): the share of predicted positives that are right.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        As for `precision_recall_fscore_support`.

    Returns
    -------
    float, or an array by class if `average` is None

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.precision_score([0, 1, 1, 1, 1], [1, 1, 0, 0, 0])
    0.5
    """
    return _score(
        rates.PRECISION, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )


@overload
def recall_score(
    y_true: Any, y_pred: Any, *, average: RateAverage = ..., **options: Unpack[OfRate]
) -> float: ...
@overload
def recall_score(
    y_true: Any, y_pred: Any, *, average: None, **options: Unpack[OfRate]
) -> Floats: ...
def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: RateAverage | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Compute TP / (TP + FN): the share of actual positives that are found.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        As for `precision_recall_fscore_support`.

    Returns
    -------
    float, or an array by class if `average` is None

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.recall_score([0, 1, 1, 1, 1], [1, 1, 0, 0, 0])
    0.25
    """
    return _score(
        rates.RECALL, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )


@overload
def f1_score(
    y_true: Any, y_pred: Any, *, average: RateAverage = ..., **options: Unpack[OfRate]
) -> float: ...
@overload
def f1_score(y_true: Any, y_pred: Any, *, average: None, **options: Unpack[OfRate]) -> Floats: ...
def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: RateAverage | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Compute the harmonic mean of precision and recall.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        As for `precision_recall_fscore_support`.

    Returns
    -------
    float, or an array by class if `average` is None

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.f1_score([0, 1, 1, 1, 1], [1, 1, 0, 0, 0])
    0.3333333333333333
    """
    return _score(
        rates.F1, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )


@overload
def fbeta_score(
    y_true: Any, y_pred: Any, *, beta: float, average: RateAverage = ..., **options: Unpack[OfRate]
) -> float: ...
@overload
def fbeta_score(
    y_true: Any, y_pred: Any, *, beta: float, average: None, **options: Unpack[OfRate]
) -> Floats: ...
def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: RateAverage | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Compute the F-score that values recall `beta` times as much as precision.

    Parameters
    ----------
    y_true, y_pred, beta, labels, pos_label, average, sample_weight, zero_division
        As for `precision_recall_fscore_support`.

    Returns
    -------
    float, or an array by class if `average` is None

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.fbeta_score([0, 1, 1, 1, 1], [1, 1, 0, 0, 0], beta=2)
    0.277777777777777...
    """
    rate = rates.f_beta(check_range("beta", beta))
    return _score(rate, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division)


@overload
def jaccard_score(
    y_true: Any, y_pred: Any, *, average: RateAverage = ..., **options: Unpack[OfRate]
) -> float: ...
@overload
def jaccard_score(
    y_true: Any, y_pred: Any, *, average: None, **options: Unpack[OfRate]
) -> Floats: ...
def jaccard_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: RateAverage | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Compute TP / (TP + FP + FN): the overlap of actual and predicted positives.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
        As for `precision_recall_fscore_support`.

    Returns
    -------
    float, or an array by class if `average` is None

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.jaccard_score([0, 1, 1, 1, 1], [1, 1, 0, 0, 0])
    0.2
    """
    return _score(
        rates.JACCARD, y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )


def _score(
    rate: rates.Rate,
    y_true: Any,
    y_pred: Any,
    labels: Any,
    pos_label: Any,
    average: str | None,
    sample_weight: Any,
    zero_division: Any,
) -> Any:
    plain = (
        average == "binary" and pos_label == 1 and sample_weight is None and zero_division == "warn"
    )
    if plain and (value := shortcuts.binary_rate(rate, y_true, y_pred)) is not None:
        return value
    wanted = [(rate, zero_division)]
    return score_rates(wanted, y_true, y_pred, labels, pos_label, average, sample_weight)[0][0]

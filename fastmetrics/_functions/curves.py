"""Curves over every threshold of a binary ranking."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._accumulators.scored import Scored, measure_binary, read_scored
from fastmetrics._inputs.errors import find_bad_row, finite, listing, row_error
from fastmetrics._inputs.numbers import as_numbers, count_rows
from fastmetrics._inputs.options import check_flag
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels import curves
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.ranks import Curve
from fastmetrics._kernels.status import BadRows
from fastmetrics._metrics import curve as formulas


def named_positive(pos_label: Any, classes: list[Any], binary: bool = False) -> Any:
    """Check `pos_label` against the labels that occur. None means 1, among 0, 1 and -1."""
    if binary and len(classes) > 2:
        raise ValueError(f"y_true must have two classes, but has {listing(classes)}")
    if pos_label is None:
        if set(classes) <= {0, 1} or set(classes) <= {-1, 1}:
            return 1
        found = listing(classes)
        raise ValueError(f"y_true has labels {found}; say which is positive with pos_label")
    if pos_label not in classes and len(classes) > 1:
        raise ValueError(f"pos_label is {pos_label!r}, but the labels are {listing(classes)}")
    return pos_label


def _read_curve(
    y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any, binary: bool = False
) -> tuple[Curve, np.dtype[Any]]:
    labels, scores, weights = read_scored(y_true, y_score, sample_weight)
    choose = partial(named_positive, pos_label, binary=binary)
    curve = measure_binary(Scored.curve, labels, scores, weights, choose, pos_label in (None, 1))
    return curve, scores.dtype.newbyteorder("=")


def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """Compute the false and true positive rates at every threshold.

    Parameters
    ----------
    y_true : array-like
        Labels.
    y_score : array-like
        Any real scores. One at or above a threshold is positive.
    pos_label : int, bool or str, optional
        The positive label. It may be left out for labels 0 and 1, or -1 and 1.
    sample_weight : array-like, optional
        A non-negative weight for each row. A row of weight zero makes no threshold.
    drop_intermediate : bool
        Leave out points that do not change the drawn curve.

    Returns
    -------
    fpr, tpr, thresholds : ndarray
        Thresholds fall from infinity, where nothing is positive.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.roc_curve([0, 1, 0, 1], [0.1, 0.3, 0.5, 0.7])[1]
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    check_flag("drop_intermediate", drop_intermediate)
    curve, _ = _read_curve(y_true, y_score, pos_label, sample_weight)
    return formulas.roc_points(curve, drop_intermediate)


def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Array]:
    """Compute precision and recall at every threshold.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, drop_intermediate
        As for `roc_curve`.

    Returns
    -------
    precision, recall, thresholds : ndarray
        Thresholds rise. A last point of precision 1 and recall 0 has no threshold.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.precision_recall_curve([0, 1], [0.2, 0.8])
    (array([0.5, 1. , 1. ]), array([1., 1., 0.]), array([0.2, 0.8]))
    """
    check_flag("drop_intermediate", drop_intermediate)
    curve, dtype = _read_curve(y_true, y_score, pos_label, sample_weight)
    precision, recall, thresholds = formulas.precision_recall_points(curve, drop_intermediate)
    return precision, recall, thresholds.astype(dtype, copy=False)


def det_curve(
    y_true: Any,
    y_score: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Floats]:
    """Compute the false positive and false negative rates, where they trade against each other.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight, drop_intermediate
        As for `roc_curve`, with exactly two classes.

    Returns
    -------
    fpr, fnr, thresholds : ndarray
        Thresholds rise.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.det_curve([0, 1, 0, 1], [0.1, 0.3, 0.5, 0.7])
    (array([0.5, 0.5, 0. ]), array([0. , 0.5, 0.5]), array([0.3, 0.5, 0.7]))
    """
    check_flag("drop_intermediate", drop_intermediate)
    curve, _ = _read_curve(y_true, y_score, pos_label, sample_weight, binary=True)
    (tps, fps, fns, _), thresholds = formulas.counts_along(curve, sample_weight is not None)
    if not tps[-1] or not fps[-1]:
        raise ValueError("a DET curve needs two classes, but y_true has only one")
    thresholds = formulas.from_infinity(thresholds)
    if drop_intermediate:
        kept = np.concatenate([[True], (curve.pos[1:] > 0) | (curve.pos[:-1] > 0), [True]])
        fps, fns, thresholds = fps[kept], fns[kept], thresholds[kept]
    span = slice(np.searchsorted(fps, 0, side="right") - 1, np.argmin(fns > 0) + 1)
    return (fps[span] / fps[-1])[::-1], (fns[span] / fns[0])[::-1], thresholds[span][::-1]


def confusion_matrix_at_thresholds(
    y_true: Any, y_score: Any, *, pos_label: Any = None, sample_weight: Any = None
) -> tuple[Floats, Floats, Floats, Floats, Array]:
    """Count the four cells of the confusion matrix at every threshold.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As for `roc_curve`.

    Returns
    -------
    tns, fps, fns, tps, thresholds : ndarray
        Thresholds are the distinct scores, falling.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.confusion_matrix_at_thresholds([0, 1, 1], [0.1, 0.3, 0.5])[3]
    array([1., 2., 2.])
    """
    curve, dtype = _read_curve(y_true, y_score, pos_label, sample_weight)
    (tps, fps, fns, tns), thresholds = formulas.counts_along(curve, sample_weight is not None)
    return tns[1:], fps[1:], fns[1:], tps[1:], thresholds[1:].astype(dtype, copy=False)


def metric_at_thresholds(
    y_true: Any,
    y_score: Any,
    metric_func: Callable[..., Any],
    *,
    sample_weight: Any = None,
    metric_params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """Call a metric of predicted labels at every threshold.

    Each call reads all rows, so the time grows with the rows times the distinct scores. For many,
    derive the metric from `confusion_matrix_at_thresholds`.

    Parameters
    ----------
    y_true, y_score, sample_weight
        As for `roc_curve`.
    metric_func : callable
        Given the true labels, predictions of 0 and 1, and any `sample_weight`. The rows come from
        the highest score down, without those of weight zero.
    metric_params : dict, optional
        More keywords for it.

    Returns
    -------
    values, thresholds : ndarray
        Thresholds are the distinct scores, falling.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.metric_at_thresholds([0, 1, 1], [0.1, 0.3, 0.5], fm.recall_score)
    (array([0.5, 1. , 1. ]), array([0.5, 0.3, 0.1]))
    """
    if not callable(metric_func):
        raise TypeError(f"metric_func must be a function, not {type(metric_func).__name__}")
    labels, scores, weights = read_scored(y_true, y_score, sample_weight)
    curve = measure_binary(Scored.curve, labels, scores, weights, min, ones=False)
    formulas.class_weights(curve.pos, curve.neg)  # refuses weights that are all zero
    order = scores.argsort(kind="stable")[::-1]
    options = dict(metric_params or {})
    if weights is not None:
        order = order[weights[order] > 0]
        options["sample_weight"] = weights[order].astype(np.float64)
    true, scores = labels.codes[order], scores[order]
    true = true if labels.names is None else labels.names.take(true)
    thresholds = curve.scores.astype(scores.dtype.newbyteorder("="))
    calls = (metric_func(true, (scores >= cut).astype(np.int32), **options) for cut in thresholds)
    return np.asarray(list(calls)), thresholds


def auc(x: Any, y: Any) -> float:
    """Compute the area under any curve, by the trapezoidal rule.

    Parameters
    ----------
    x, y : array-like
        At least two points. `x` must never fall, or never rise.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    xs, ys = as_numbers(x, "x"), as_numbers(y, "y")
    if count_rows("x", xs, "y", ys) < 2:
        raise ValueError("x and y have one point, but an area needs at least two")
    check_pairing(("x", "y"), x, y)
    try:
        areas, rising, falling = zip(*map_rows(curves.trapezoids, len(xs) - 1, xs, ys), strict=True)
        if not np.isfinite(area := float(sum(areas))):
            raise BadRows
    except BadRows:
        raise find_bad_row(x=(xs, finite), y=(ys, finite)) from None
    if any(rising) and any(falling):
        up, down = xs[1:] > xs[:-1], xs[1:] < xs[:-1]
        turned = down if np.argmax(up) < np.argmax(down) else up
        raise row_error("x", "a change of direction", np.append(False, turned))
    return 0.0 - area if any(falling) else area

"""Areas under the ROC and precision-recall curves, for any number of classes."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any, Unpack, overload

import numpy as np

from fastmetrics._accumulators import scored
from fastmetrics._accumulators.scored import Scored, measure_binary, read_scored
from fastmetrics._functions import shortcuts
from fastmetrics._functions.curves import named_positive
from fastmetrics._inputs import errors
from fastmetrics._inputs.choices import AreaAverage, MultiClass, OfArea, OfPositive
from fastmetrics._inputs.containers import epsilon_of
from fastmetrics._inputs.labels import Labels, as_label_list, class_columns
from fastmetrics._inputs.options import check_choice, check_range
from fastmetrics._inputs.pairing import check_class_order
from fastmetrics._kernels import by_query
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.status import BadRows, NotBinary
from fastmetrics._metrics import curve as formulas

_AVERAGES = ("macro", "micro", "weighted", "samples", None)

Area = Callable[[Scored], float]

_BY_QUERY: dict[Area, tuple[str, float]] = {  # with the value where each is undefined
    formulas.area_of_rows: ("area", math.nan),
    formulas.average_precision_of_rows: ("label_precision", 0.0),
}


def score_columns(
    truth: Labels, given: Any, n_columns: int, labels: Any, name: str = "y_score"
) -> tuple[Array, Array]:
    """Return the sorted classes, which the columns `given` stand for, and each row's column."""
    listed = None if labels is None else as_label_list(labels)
    if listed is not None and (listed[1:] < listed[:-1]).any():
        raise ValueError(
            f"labels must be sorted, as the columns of {name} are, not {errors.listing(listed)}"
        )
    classes, columns = class_columns(truth, "y_true", listed)
    if len(classes) != n_columns:
        source = "y_true has" if listed is None else "labels lists"
        raise ValueError(
            f"{name} is for {n_columns} classes, but {source} {len(classes)} "
            f"({errors.listing(classes)}); "
            "it needs a column for each class, and labels can list any that y_true lacks"
        )
    if type(given) is not np.ndarray:
        check_class_order(name, given, classes.tolist())
    return classes, columns


def _greater_of_two(classes: list[Any]) -> Any:
    if len(classes) > 2:
        raise ValueError(
            f"y_true has more than two classes ({errors.listing(classes)}), "
            "so y_score needs a column for each, with multi_class='ovr' or 'ovo'"
        )
    return classes[-1]


@overload
def roc_auc_score(
    y_true: Any, y_score: Any, *, average: AreaAverage = ..., **options: Unpack[OfArea]
) -> float: ...
@overload
def roc_auc_score(
    y_true: Any, y_score: Any, *, average: None, **options: Unpack[OfArea]
) -> Floats: ...
def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: AreaAverage | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: MultiClass = "raise",
    labels: Any = None,
) -> Any:
    """Compute the chance that a positive outscores a negative, with ties as half.

    Parameters
    ----------
    y_true : array-like
        Labels, of which the greater of two is positive; or a multilabel matrix of 0 and 1.
    y_score : array-like
        A score for each row; or a column for each class, in sorted order. Multiclass scores must
        be probabilities that sum to 1.
    average : {"macro", "micro", "weighted", "samples", None}
        How several columns combine, as in `precision_recall_fscore_support`.
    sample_weight : array-like, optional
        A non-negative weight for each row.
    max_fpr : float, optional
        Take the area up to this false positive rate, rescaled so that chance is 0.5.
    multi_class : {"raise", "ovr", "ovo"}
        For more than two classes, set each against the rest, or against each other.
    labels : array-like, optional
        The sorted classes of the columns, if `y_true` lacks some.

    Returns
    -------
    float, or an array by class if `average` is None

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.roc_auc_score([0, 1, 0, 1], [0.1, 0.3, 0.5, 0.7])
    0.75
    """
    is_default = (average, multi_class) == ("macro", "raise")
    plain = is_default and sample_weight is None and max_fpr is None
    if plain and (value := shortcuts.area(y_true, y_score, False)) is not None:
        return value
    check_choice("average", average, _AVERAGES)
    check_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    metric: Area = formulas.area_of_rows
    if max_fpr is not None and check_range("max_fpr", max_fpr, math.ulp(0), 1) < 1:
        metric = partial(_partial_area, float(max_fpr))
    truth, scores, weights = read_scored(y_true, y_score, sample_weight, True, multilabel=True)
    if truth.codes.ndim == 2:
        return _over_columns(metric, truth, scores, weights, average)
    if scores.ndim == 1:
        return measure_binary(metric, truth, scores, weights, _greater_of_two)
    if scores.shape[1] == 2:
        raise ValueError("y_score has two columns; for two classes, pass that of the greater label")
    if metric is not formulas.area_of_rows:
        raise ValueError("max_fpr needs two classes or a multilabel matrix")
    check_choice("multi_class", multi_class, ("ovr", "ovo"))
    classes, columns = score_columns(truth, y_score, scores.shape[1], labels)
    tolerance = max(1.001e-5, 2 * epsilon_of(y_score, scores))
    with np.errstate(all="ignore"):
        totals = np.einsum("ij->i", scores, dtype=np.float64, casting="unsafe")
        astray = ~(np.abs(totals - 1) <= tolerance)
    if astray.any():
        fault = errors.first_fault("y_score", scores, errors.finite)
        raise fault or errors.row_error("y_score", "probabilities that do not sum to 1", astray)
    if multi_class == "ovo":
        return _one_against_one(columns, scores, weights, average)
    check_choice("average", average, ("macro", "micro", "weighted", None))
    return _over_columns(metric, _one_hot(columns, classes), scores, weights, average)


def _partial_area(max_fpr: float, rows: Scored) -> float:
    return formulas.of_both_classes("ROC AUC", rows.curve(), "partial_area", max_fpr)


def _one_hot(columns: Array, classes: Array) -> Labels:
    return Labels((np.arange(len(classes))[:, np.newaxis] == columns).T, classes)


def _each(metric: Area, rankings: Iterator[Scored], what: str, names: Any) -> list[float]:
    """Measure each ranking, with one warning that names all for which the metric is undefined."""
    values: list[float] = []
    gaps: list[int] = []
    with errors.holding_undefined() as held:
        for index, ranking in enumerate(rankings):
            values.append(metric(ranking))
            gaps += [index] * (len(held) - len(gaps))
    if gaps:
        _warn_of_gaps(metric, what, gaps if names is None else names[gaps], values[gaps[0]])
    return values


def _warn_of_gaps(metric: Area, what: str, names: Any, value: float) -> None:
    name = "average precision" if metric is formulas.average_precision_of_rows else "ROC AUC"
    reason = "there y_true has only one class"
    errors.undefined(f"{name} of {what} {errors.listing(names, 20)}", reason, value)


def _of_each_row(metric: Area, marks: Array, scores: Array) -> Any:
    """Rank each row as a query, if a formula of queries is that metric."""
    if metric not in _BY_QUERY:
        rankings = (Scored(*row, None) for row in zip(marks, scores, strict=True))
        return _each(metric, rankings, "row", None)
    formula, undefined = _BY_QUERY[metric]
    if not by_query.are_indicators(cells := marks.reshape(-1)):
        raise NotBinary
    job = by_query.Job.of([(formula, 0)], marks.shape[1])
    offsets = np.arange(0, marks.size + 1, marks.shape[1], dtype=np.int64)
    (values,) = by_query.measure_runs(job, cells, scores.reshape(-1), offsets)
    if len(gaps := np.flatnonzero(values != values)):
        values[gaps] = undefined
        _warn_of_gaps(metric, "row", gaps, undefined)
    return values


def _over_columns(
    metric: Area, truth: Labels, scores: Array, weights: Array | None, average: str | None
) -> Any:
    """Average a binary metric over the columns, the rows or all cells of two matrices."""
    marks = truth.codes
    if marks.shape != scores.shape:
        raise ValueError(f"y_true has shape {marks.shape}, but y_score has shape {scores.shape}")
    try:
        if average == "micro":
            repeated = None if weights is None else np.repeat(weights, marks.shape[1])
            return metric(Scored(marks.ravel(), scores.ravel(), repeated))
        if average == "samples":
            shares = np.ones(len(marks)) if weights is None else weights.astype(np.float64)
            if errors.first_fault("", shares, errors.weight):
                raise BadRows
            errors.check_total_weight(shares.sum())
            values = _of_each_row(metric, marks, scores)
        else:
            rankings = (Scored(*column, weights) for column in zip(marks.T, scores.T, strict=True))
            values = _each(metric, rankings, "label", truth.names)
    except (BadRows, NotBinary):
        raise scored.find_bad_scored_row(truth, scores, weights) from None
    if average is None:
        return np.array(values)
    if average == "macro":
        return float(np.mean(values))
    if average == "weighted":
        loads = np.broadcast_to(1, len(marks)) if weights is None else weights
        shares = np.einsum("ij,i->j", marks, loads, dtype=np.float64, casting="unsafe")
    counted = np.where(shares > 0, values, 0)
    return float(np.average(counted, weights=shares)) if shares.any() else 0.0


def _one_against_one(
    columns: Array, scores: Array, weights: Array | None, average: str | None
) -> float:
    """Hand and Till's mean over the pairs of classes that occur."""
    if average is None:
        raise NotImplementedError("multi_class='ovo' has no result by class; choose an average")
    check_choice("average", average, ("macro", "weighted"))
    if weights is not None:
        raise ValueError("multi_class='ovo' does not take sample_weight")
    by_class = {k: rows.T for k in range(scores.shape[1]) if len(rows := scores[columns == k])}
    if len(by_class) < 2:
        return formulas.one_class("ROC AUC", 1)

    def area(own: int, other: int) -> float:
        both = np.concatenate([by_class[own][own], by_class[other][own]])
        is_own = np.arange(len(both)) < by_class[own].shape[1]
        return formulas.area_of_rows(Scored(is_own, both, None))

    pairs = list(combinations(by_class, 2))
    sizes = [by_class[a].shape[1] + by_class[b].shape[1] for a, b in pairs]
    areas = [(area(a, b) + area(b, a)) / 2 for a, b in pairs]
    return float(np.average(areas, weights=sizes if average == "weighted" else None))


@overload
def average_precision_score(
    y_true: Any, y_score: Any, *, average: AreaAverage = ..., **options: Unpack[OfPositive]
) -> float: ...
@overload
def average_precision_score(
    y_true: Any, y_score: Any, *, average: None, **options: Unpack[OfPositive]
) -> Floats: ...
def average_precision_score(
    y_true: Any,
    y_score: Any,
    *,
    average: AreaAverage | None = "macro",
    pos_label: Any = 1,
    sample_weight: Any = None,
) -> Any:
    """Compute the mean of the precision at each positive: the area under the PR steps.

    Parameters
    ----------
    y_true, y_score, average, sample_weight
        As for `roc_auc_score`. Several classes are each set against the rest, on any scores.
    pos_label : int, bool or str
        The positive one of two labels.

    Returns
    -------
    float, or an array by class if `average` is None

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.average_precision_score([0, 1, 0, 1], [0.1, 0.3, 0.5, 0.7])
    0.8333333333333333
    """
    plain = sample_weight is None and average == "macro" and pos_label == 1
    if plain and (value := shortcuts.area(y_true, y_score, True)) is not None:
        return value
    check_choice("average", average, _AVERAGES)
    truth, scores, weights = read_scored(y_true, y_score, sample_weight, True, multilabel=True)
    if truth.codes.ndim == scores.ndim == 1:
        choose = partial(named_positive, pos_label, binary=True)
        metric = formulas.average_precision_of_rows
        return measure_binary(metric, truth, scores, weights, choose, pos_label == 1)
    if pos_label != 1:
        raise ValueError("pos_label applies only to two classes and a vector of scores")
    if truth.codes.ndim == 1:
        if scores.shape[1] == 2:
            raise ValueError("y_score has two columns; for two classes, pass that of pos_label")
        classes, columns = score_columns(truth, y_score, scores.shape[1], None)
        truth = _one_hot(columns, classes)
    return _over_columns(formulas.average_precision_of_rows, truth, scores, weights, average)

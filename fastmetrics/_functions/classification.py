"""Confusion matrices, and the metrics that sum up a whole one."""

import math
from numbers import Real
from typing import Any, Literal

import numpy as np

from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.classes import ByClass, sum_by
from fastmetrics._accumulators.label_pairs import count_cells, count_classes
from fastmetrics._functions import shortcuts
from fastmetrics._functions.label_counts import count_labels, count_matches
from fastmetrics._inputs.coded import category_order
from fastmetrics._inputs.errors import caution, check_total_weight, listing, undefined, warn
from fastmetrics._inputs.labels import Labels, as_label_list, positions, present_codes
from fastmetrics._inputs.options import check_choice, check_flag, check_range
from fastmetrics._inputs.targets import Targets, as_targets
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.long_curves import total_of
from fastmetrics._metrics import rates
from fastmetrics._states.conventions import matthews_or_zero

_NORMALIZED_AXES = {"true": 1, "pred": 0, "all": None}


def _count_listed(targets: Targets, labels: Any) -> tuple[Cells, Array | None]:
    """Count the pairs, and check a list of labels against the true ones."""
    listed = None if labels is None else as_label_list(labels)
    cells = count_cells(targets)
    check_total_weight(total_of(cells.weights))
    true_places = cells.pairs[0][cells.weights > 0] if listed is not None else None
    if listed is not None and (positions(cells.labels, listed)[true_places] < 0).all():
        name = targets.arguments[0]
        true = targets.decode(present_codes(Labels(targets.true), name))  # rows of weight 0 count
        if (positions(true, listed) < 0).all():
            raise ValueError(f"none of labels ({listing(listed)}) is in {name} ({listing(true)})")
    return cells, listed


def _holds_integers(weights: Array | None, total: float) -> bool:
    return weights is None or (weights.dtype.kind in "iub" and total <= 2**53)


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> Array:
    """Count each pair of true label (row) and predicted label (column).

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels.
    labels : array-like, optional
        The rows and columns to keep, in order. By default all, sorted. At most 20,000.
    sample_weight : array-like, optional
        A non-negative weight for each row.
    normalize : {"true", "pred", "all"}, optional
        Divide by the sum of each row, of each column or of everything.

    Returns
    -------
    ndarray of shape (n_labels, n_labels)

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.confusion_matrix(["cat", "dog", "dog"], ["cat", "dog", "cat"])
    array([[1, 0],
           [1, 1]])
    """
    plain = labels is None and sample_weight is None and normalize is None
    if plain and (small := shortcuts.matrix(y_true, y_pred)) is not None:
        return small
    check_choice("normalize", normalize, (*_NORMALIZED_AXES, None))
    targets = as_targets(y_true, y_pred, sample_weight)
    cells, listed = _count_listed(targets, labels)
    as_integers = not normalize and _holds_integers(targets.weights, total_of(cells.weights))
    matrix = cells.matrix(listed, as_integers)
    if len(matrix) == 1:
        caution("there is only one label, so the matrix is 1 by 1; list all as labels")
    if normalize:
        totals = matrix.sum(axis=_NORMALIZED_AXES[normalize], keepdims=True)
        np.divide(matrix, totals, out=matrix, where=totals != 0)
    return matrix


def multilabel_confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    labels: Any = None,
    samplewise: bool = False,
) -> Array:
    """Count ``[[TN, FP], [FN, TP]]`` for each class against the rest.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels, or multilabel matrices of 0 and 1.
    sample_weight : array-like, optional
        A non-negative weight for each row.
    labels : array-like, optional
        The classes to count, in order. By default all, sorted.
    samplewise : bool
        Count each row of a multilabel matrix instead.

    Returns
    -------
    ndarray with a 2 x 2 matrix for each label, or for each row

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.multilabel_confusion_matrix([0, 1, 2], [0, 2, 2], labels=[2])
    array([[[1, 1],
            [0, 1]]])
    """
    check_flag("samplewise", samplewise)
    targets = as_targets(y_true, y_pred, sample_weight, multilabel=True)
    tp, fp, fn, tn = count_labels(targets, labels).table("samples" if samplewise else None).counts
    matrices = np.stack([tn, fp, fn, tp], axis=1, dtype=np.float64).reshape(-1, 2, 2)
    if samplewise and targets.weights is not None:
        matrices *= targets.weights[:, np.newaxis, np.newaxis]
    as_integers = (
        _holds_integers(targets.weights, matrices.max()) if samplewise else sample_weight is None
    )
    return matrices.astype(np.int64) if as_integers else matrices


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """Compute the share of rows that are predicted right.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels, or multilabel matrices of 0 and 1, of which a whole row must match.
    normalize : bool
        If False, return the weight of those rows and not their share.
    sample_weight : array-like, optional
        A non-negative weight for each row.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.accuracy_score([0, 1, 2, 2], [0, 1, 2, 1])
    0.75
    """
    check_flag("normalize", normalize)
    plain = normalize and sample_weight is None
    if plain and (share := shortcuts.binary_rate(rates.ACCURACY, y_true, y_pred)) is not None:
        return share
    right, wrong = count_matches(as_targets(y_true, y_pred, sample_weight, multilabel=True))
    return right / (right + wrong) if normalize else right


def zero_one_loss(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """Compute the share of rows that are predicted wrong.

    Parameters
    ----------
    y_true, y_pred, normalize, sample_weight
        As for `accuracy_score`.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.zero_one_loss([0, 1, 2, 2], [0, 1, 2, 1])
    0.25
    """
    check_flag("normalize", normalize)
    right, wrong = count_matches(as_targets(y_true, y_pred, sample_weight, multilabel=True))
    return wrong / (right + wrong) if normalize else wrong


def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the share of single labels that are predicted wrong.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for `accuracy_score`, but each cell of a multilabel matrix counts by itself.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.hamming_loss([[0, 1], [1, 1]], [[0, 1], [0, 1]])
    0.25
    """
    targets = as_targets(y_true, y_pred, sample_weight, multilabel=True)
    if targets.multilabel:
        by_class = count_labels(targets, None).by_class
        return float(rates.averaged(rates.ERROR_RATE, by_class, "micro", 0))
    right, wrong = count_matches(targets)
    return wrong / (right + wrong)


def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """Compute the mean recall of the true classes.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for `confusion_matrix`.
    adjusted : bool
        Rescale so that chance scores 0.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.balanced_accuracy_score([0, 0, 0, 0, 1], [0, 0, 0, 0, 0])
    0.5
    """
    check_flag("adjusted", adjusted)
    table = count_classes(as_targets(y_true, y_pred, sample_weight))
    known = table.support > 0
    if not known.all():
        lacking = listing(table.labels[~known])
        warn(f"recall is undefined for label {lacking}, which y_true lacks; it is left out")
    score, chance = float(rates.mean_recall(table.counts)), 1 / int(known.sum())
    if adjusted and chance == 1:
        return undefined("adjusted balanced accuracy", "y_true has only one class")
    return (score - chance) / (1 - chance) if adjusted else score


def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Compute the correlation of true and predicted classes: 0 if either has only one.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for `confusion_matrix`.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.matthews_corrcoef([0, 0, 1, 1], [1, 1, 0, 0])
    -1.0
    """
    return matthews_or_zero(count_classes(as_targets(y_true, y_pred, sample_weight)))


def cohen_kappa_score(
    y1: Any,
    y2: Any,
    *,
    labels: Any = None,
    weights: Literal["linear", "quadratic"] | None = None,
    sample_weight: Any = None,
    replace_undefined_by: float = math.nan,
) -> float:
    """Compute how far two sets of labels agree beyond chance.

    Parameters
    ----------
    y1, y2 : array-like
        Labels.
    labels, sample_weight
        As for `confusion_matrix`.
    weights : {"linear", "quadratic"}, optional
        Charge a disagreement by how far apart the labels stand in order.
    replace_undefined_by : float
        The result where no disagreement is possible.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.5
    """
    check_choice("weights", weights, ("linear", "quadratic", None))
    if not (isinstance(replace_undefined_by, Real) and math.isnan(replace_undefined_by)):
        check_range("replace_undefined_by", replace_undefined_by, -1, 1)
    cells, listed = _count_listed(as_targets(y1, y2, sample_weight, arguments=("y1", "y2")), labels)
    first, second, counts = cells.select(listed)
    size = len(cells.labels if listed is None else listed)
    if weights is None:
        kappa = float(rates.kappa(ByClass.of_pairs(np.arange(size), first, second, counts).counts))
    else:
        if listed is None:
            _check_category_order(cells.labels.tolist(), y1=y1, y2=y2)
        if weights == "linear":
            kappa = _linear_kappa(first, second, counts, size)
        else:
            kappa = rates.quadratic_kappa(np.zeros_like(first), first, second, counts, 1).item()
    if math.isnan(kappa):
        reason = "y1 and y2 have at most one label between them"
        return undefined("Cohen's kappa", reason, float(replace_undefined_by))
    return kappa


def _linear_kappa(first: Array, second: Array, counts: Floats, size: int) -> float:
    shares = counts / (counts.sum() or 1)
    by_chance = sum_by(first, shares, size) @ _distances(sum_by(second, shares, size))
    observed = shares @ np.abs(first - second)
    return float(1 - observed / by_chance) if by_chance else math.nan


def _check_category_order(classes: list[Any], **arguments: Any) -> None:
    """Warn if sorting puts the labels at other distances than their ordered categories do."""
    for name, data in arguments.items():
        order = category_order(data)
        present = [label for label in order if label in classes]
        by_sorting = [label for label in classes if label in order]
        if present not in (by_sorting, by_sorting[::-1]):
            return caution(
                f"{name} has ordered categories, but distances follow the sorted labels "
                f"({listing(classes)}); pass labels=[{listing(order, 20)}]"
            )
    return None


def _distances(shares: Floats) -> Floats:
    """Return the mean of ``|i - j|`` over j for each i, without a square table."""

    def from_below(side: Floats) -> Floats:
        return np.append(0, side[:-1].cumsum()).cumsum()

    return from_below(shares) + from_below(shares[::-1])[::-1]


def class_likelihood_ratios(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    replace_undefined_by: Any = math.nan,
) -> tuple[float, float]:
    """Compute how much a positive, and a negative, prediction multiplies the odds of class two.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As for `confusion_matrix`, with two classes.
    labels : array-like, optional
        The negative and the positive label. By default they are in sorted order.
    replace_undefined_by : nan, 1.0 or dict
        The result for a zero denominator. A dict has the keys "LR+" and "LR-".

    Returns
    -------
    positive, negative : float
        TPR / FPR and FNR / TNR.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.class_likelihood_ratios([0, 0, 1, 1], [0, 1, 1, 1])
    (2.0, 0.0)
    """
    fills = _likelihood_fills(replace_undefined_by)
    cells, listed = _count_listed(as_targets(y_true, y_pred, sample_weight), labels)
    classes = cells.labels if listed is None else listed
    if len(cells.labels) > 2 or len(classes) != 2:
        found = listing(cells.labels if len(cells.labels) > 2 else classes)
        raise ValueError(f"likelihood ratios need two classes, but the labels are {found}")
    (tn, fp), (fn, tp) = cells.matrix(listed, as_integers=False).tolist()

    def ratio(name: str, of_positives: float, of_negatives: float, lacks: str) -> float:
        if not of_negatives:
            return undefined(name, f"there are no {lacks}", fills[name])
        if not tp + fn:
            return undefined(name, "y_true has no positive rows")
        return float(of_positives / (tp + fn) / (of_negatives / (tn + fp)))

    return ratio("LR+", tp, fp, "false positives"), ratio("LR-", fn, tn, "true negatives")


def _likelihood_fills(given: Any) -> dict[str, float]:
    if isinstance(given, Real) and (given == 1 or math.isnan(given)):
        return dict.fromkeys(("LR+", "LR-"), float(given))
    if not isinstance(given, dict) or not given.keys() >= {"LR+", "LR-"}:
        wanted = "NaN, 1.0 or a dict of LR+ and LR-"
        raise ValueError(f"replace_undefined_by must be {wanted}, not {given!r}")
    fills = {}
    for key, span in {"LR+": (1, math.inf), "LR-": (0, 1)}.items():
        name, value = f"replace_undefined_by[{key!r}]", given[key]
        fills[key] = check_range(name, value, *span) if value == value else math.nan
    return fills

"""Losses of class probabilities, and top-k accuracy."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.losses import clip_for
from fastmetrics._accumulators.scored import on_positive_rows, read_scored
from fastmetrics._functions.curves import named_positive
from fastmetrics._functions.ranking import score_columns
from fastmetrics._functions.tallies import count_matches
from fastmetrics._inputs import errors
from fastmetrics._inputs.containers import epsilon_of
from fastmetrics._inputs.labels import Labels, as_label_list, as_labels
from fastmetrics._inputs.numbers import as_numbers, as_weights, count_rows
from fastmetrics._inputs.options import check_count, check_flag
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._inputs.targets import as_targets
from fastmetrics._kernels import losses
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.status import BadRows, NotBinary
from fastmetrics._kernels.threads import map_rows

_ASTRAY = "y_proba does not sum to 1 in {}"
_TIED = (
    "y_score is tied at the cut in {}, where the later column wins, so the result depends on the "
    "order of the classes; break the ties, or choose another k"
)


class _Predictions(NamedTuple):
    truth: Labels
    values: Array
    weights: Array | None
    given: Any  # the values as they came, with their names and their precision

    @classmethod
    def read(cls, y_true: Any, y_proba: Any, sample_weight: Any) -> "_Predictions":
        truth, values = as_labels(y_true, "y_true", True), as_numbers(y_proba, "y_proba", True)
        n_rows = count_rows("y_true", truth.codes, "y_proba", values)
        check_pairing(("y_true", "y_proba", "sample_weight"), y_true, y_proba, sample_weight)
        return cls(truth, values, as_weights(sample_weight, n_rows), y_proba)

    def columns(self, labels: Any) -> Array:
        """Return the column of each row's true class."""
        marks, n_columns = self.truth.codes, self.values.shape[1] if self.values.ndim == 2 else 2
        if marks.ndim == 2:
            if fault := errors.first_fault("y_true", marks, errors.indicator):
                raise fault
            if (several := np.count_nonzero(marks, axis=1) != 1).any():
                raise errors.row_error("y_true", "not exactly one class marked", several)
            if marks.shape[1] != n_columns:
                raise ValueError(f"y_true has {marks.shape[1]} columns for {n_columns} classes")
            index: Array = marks.argmax(axis=1)
            return index
        if labels is not None:
            listed = as_label_list(labels, unique=False)
            labels = np.unique(listed)
            if not np.array_equal(labels, listed):
                message = (
                    f"labels is not sorted, but y_proba is read as for {errors.listing(labels)}"
                )
                errors.warn(message, UserWarning)
        return score_columns(self.truth, self.given, n_columns, labels, "y_proba")[1]

    def total(
        self, columns: Array, loss: str, setting: float = 0, both: bool = False
    ) -> tuple[float, float]:
        """Return the loss and the weight. With `both`, labels 0 and 1 must both occur."""
        n_rows = len(columns)
        has_sums = self.values.ndim == 2
        tolerance = math.sqrt(epsilon_of(self.given, self.values)) + 1e-8 if has_sums else 0
        arguments = columns, self.values, self.weights, loss, setting, tolerance
        try:
            pieces = map_rows(
                losses.sum_losses, n_rows, *arguments, cost=4 * self.values.size // n_rows
            )
        except BadRows:
            name, rule = (
                ("y_score", errors.finite) if loss == "top_k" else ("y_proba", errors.probability)
            )
            suspects = {"y_true": (self.truth.codes, errors.whole), name: (self.values, rule)}
            raise errors.blame(**suspects, sample_weight=(self.weights, errors.weight)) from None
        if None in pieces:
            raise NotBinary
        total, weight, doubtful, ones = map(sum, zip(*filter(None, pieces), strict=True))
        if both and not 0 < ones < n_rows:
            raise NotBinary
        errors.check_total_weight(weight)
        if doubtful:
            doubt = _TIED if loss == "top_k" else _ASTRAY
            errors.warn(doubt.format(f"{doubtful} of {n_rows} rows"), UserWarning)
        return total, weight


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
    rows = _Predictions.read(y_true, y_proba, sample_weight)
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
    scale_by_half: bool | str = "auto",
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
    rows = _Predictions.read(y_true, y_proba, sample_weight)
    if scale_by_half == "auto":
        scale_by_half = rows.values.ndim == 1 or rows.values.shape[1] == 2
    check_flag("scale_by_half", scale_by_half)

    def choose(classes: list[Any]) -> Any:
        plain = pos_label is not None or isinstance(classes[0], str) or classes in ([-1], [0])
        return named_positive(pos_label if plain else classes[-1], classes, binary=True)

    if rows.truth.codes.ndim == rows.values.ndim == 1:
        ones = pos_label in (None, 1)
        total, weight = on_positive_rows(rows.truth, choose, ones, lambda y: rows.total(y, "brier"))
    else:
        total, weight = rows.total(rows.columns(labels), "brier")
    return total / weight / (2 if scale_by_half else 1)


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
    rows = _Predictions(*read_scored(y_true, y_score, sample_weight, matrix=True), y_score)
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
            raise errors.blame(y_score=(scores, errors.finite))
        guesses = columns if k > 1 else scores > (0.5 if low >= 0 and high <= 1 else 0)
        hits, misses = count_matches(as_targets(columns, guesses, rows.weights))
        weight = hits + misses
    if k >= n_classes:
        errors.warn(f"k={k} covers all {n_classes} classes, so every row is a hit")
    return hits / weight if normalize else hits

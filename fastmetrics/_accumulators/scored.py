"""Rows with scores: how they are read, and which of them are positive."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmetrics._accumulators.base import joined
from fastmetrics._inputs import errors
from fastmetrics._inputs.containers import fits_float, is_sparse
from fastmetrics._inputs.labels import Labels, as_labels, binary_codes, mark_rows, present_codes
from fastmetrics._inputs.numbers import as_scores, as_weights, count_rows
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.ranks import Curve, Sweep
from fastmetrics._kernels.status import BadRows, NotBinary

T = TypeVar("T")

FOR_CLASSES = (
    "with two classes, name the positive one as pos_label (--pos-label); "
    "for a score of each of several classes, name their columns as probabilities="
)


class Scored(NamedTuple):
    """Rows with a label of 0 or 1, a score and perhaps a weight."""

    positive: Array
    scores: Array
    weights: Array | None

    def select(self, part: slice) -> "Scored":
        """Return some of the rows."""
        return Scored._make(None if column is None else column[part] for column in self)

    def curve(self, compact: bool = False, spent: bool = False) -> Curve:
        """Return the distinct scores with the weight of each class; see `Sweep.curve`."""
        sweep = Sweep(*self)
        return sweep.count_ties() or sweep.curve(compact, spent)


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
    code = int(codes[classes.index(positive)]) if positive in classes else None
    return run(mark_rows(labels, code))


def measure_binary(
    measure: Callable[[Scored], T],
    labels: Labels,
    scores: Array,
    weights: Array | None,
    choose: Callable[[list[Any]], Any],
    ones: bool = True,
) -> T:
    """Measure a binary ranking, or explain what is wrong with its rows."""
    try:
        return on_positive_rows(labels, choose, ones, lambda y: measure(Scored(y, scores, weights)))
    except BadRows:
        raise find_bad_scored_row(labels, scores, weights) from None


def find_bad_scored_row(labels: Labels, scores: Array, weights: Array | None) -> ValueError:
    """Explain why a kernel refused labels, scores or weights."""
    return errors.find_bad_row(
        y_true=(labels.codes, errors.class_label if labels.codes.ndim == 1 else errors.indicator),
        y_score=(scores, errors.finite),
        sample_weight=(weights, errors.weight),
    )


def split_classes(
    labels: Labels, pos_label: Any, neg_label: Any, in_place: bool = False
) -> tuple[Array, Any]:
    """Mark the positive rows, and return the one other label, which may be known or None.

    With `in_place`, labels of 0 and 1 may serve as the marks, whatever their type.
    """
    found = None if in_place else binary_codes(labels)
    codes, ones = found or (present_codes(labels, "y_true"), None)
    if in_place and codes[0] >= 0 and codes[-1] == 1:
        ones = labels.codes
    others = dict(zip(labels.decode(codes).tolist(), codes.tolist(), strict=True))
    code = others.pop(pos_label, None)
    positive = ones if code == 1 and ones is not None else mark_rows(labels, code)
    if neg_label is None and others:
        first = (
            labels.codes[np.argmin(positive)] if len(others) > 1 else next(iter(others.values()))
        )
        neg_label = next(label for label, code in others.items() if code == first)
        if isinstance(neg_label, str) != isinstance(pos_label, str):
            cause = f"a label ({neg_label!r}) of another type than pos_label ({pos_label!r})"
            raise errors.row_error(
                "y_true", errors.Cause.advising(cause, FOR_CLASSES), positive == 0
            )
    if others.keys() - {neg_label}:
        stray = (positive == 0) & ~mark_rows(labels, others.get(neg_label))
        label = errors.listing(labels.decode(labels.codes[stray][:1].astype(np.int64)))
        known = f"pos_label ({pos_label!r}) nor the one negative label ({neg_label!r})"
        cause = f"a label ({label}) that is neither {known}"
        raise errors.row_error("y_true", errors.Cause.advising(cause, FOR_CLASSES), stray)
    return positive, neg_label


def are_wide(scores: Array, max_bins: int | None) -> bool:
    """Say whether these are integers that float64 would round, which cannot be binned."""
    wide = scores.dtype.kind in "iu" and not fits_float(scores)
    if wide and max_bins:
        raise ValueError("max_bins needs scores that float64 holds, but y_score passes 2**53")
    return wide


def in_one_dtype(runs: Sequence[Array]) -> list[Array]:
    """Convert runs of scores to a dtype that changes none of them."""
    if len({run.dtype for run in runs}) == 1:
        return list(runs)
    for dtype in (np.int64, np.uint64, np.float64):
        with np.errstate(invalid="ignore"):
            converted: list[Array] = [run.astype(dtype) for run in runs]
            if all(map(_same_scores, runs, converted)):
                return converted
    raise ValueError(
        "cannot rank these scores together: some are integers beyond 2**53, and no one dtype holds "
        "both those and the others exactly"
    )


def _same_scores(old: Array, new: Array) -> bool:
    ends = [old.argmin(), old.argmax()] if len(old) else []  # where a wrap-around would show
    return new[ends].tolist() == old[ends].tolist() and np.array_equal(new.astype(old.dtype), old)


def join_rows(batches: Sequence[Scored]) -> Scored:
    """Put batches end to end. Beside weights, a row without one counts once."""
    positive, scores, weights = zip(*batches, strict=True)
    floats = all(run.dtype.kind == "f" for run in scores)
    weighted = any(run is not None for run in weights)
    filled = (np.ones(len(s)) if w is None else w for s, w in zip(scores, weights, strict=True))
    scores_of_one_type = joined(scores if floats else in_one_dtype(scores))
    return Scored(joined(positive), scores_of_one_type, joined(list(filled)) if weighted else None)

"""Counts of (true, predicted) pairs, kept sparse so that many classes need no square table."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.errors import check_total_weight
from fastmetrics._inputs.labels import positions, unite
from fastmetrics._inputs.targets import Targets
from fastmetrics._kernels import counting, curves
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.status import BadRows
from fastmetrics._kernels.threads import map_rows
from fastmetrics._states.rates import ByClass

MAX_DENSE_LABELS = 20_000

_BINARY_LABELS, _BINARY_KEYS = np.arange(2), np.arange(4)
_BINARY_MARGINS = np.array([[0, 3], [2, 1], [1, 2]])  # the keys of tp, fp and fn, by class


class Cells(NamedTuple):
    """Sorted labels; the sorted keys ``true * len(labels) + predicted``; and the weight of each."""

    labels: Array
    keys: Array
    weights: Floats

    @classmethod
    def collect(cls, labels: Array, true: Array, pred: Array, weights: Floats) -> "Cells":
        """Add up cells that are given in any order, as indices into `labels`."""
        keys = true * len(labels) + pred
        if len(labels) ** 2 > 4 * len(keys):
            keys, index = np.unique(keys, return_inverse=True)
            return cls(labels, keys, sum_by(index, weights, len(keys)))
        sums = sum_by(keys, weights, 0)
        keys = sums.nonzero()[0]
        return cls(labels, keys, sums[keys])

    @property
    def pairs(self) -> tuple[Array, Array]:
        """The index of each cell's true label and predicted label."""
        return np.divmod(self.keys, max(1, len(self.labels)))

    def merge(self, other: "Cells") -> "Cells":
        """Add two tables."""
        if _same(self.keys, other.keys) and _same(self.labels, other.labels):
            return Cells(self.labels, self.keys, self.weights + other.weights)
        if not len(self.labels):
            return other
        labels, own, others = unite(self.labels, other.labels, "the state and the new rows")
        true, pred = (
            np.concatenate([own[first], others[second]])
            for first, second in zip(self.pairs, other.pairs, strict=True)
        )
        return Cells.collect(labels, true, pred, np.concatenate([self.weights, other.weights]))

    def select(self, labels: Array | None) -> tuple[Array, Array, Floats]:
        """Return the cells among these labels, by their indices in that list."""
        true, pred = self.pairs
        if labels is None:
            return true, pred, self.weights
        index = positions(self.labels, labels)
        kept = (index[true] >= 0) & (index[pred] >= 0)
        return index[true[kept]], index[pred[kept]], self.weights[kept]

    def matrix(self, labels: Array | None, whole: bool) -> Array:
        """Return the dense matrix, of integers if `whole`."""
        size = len(self.labels if labels is None else labels)
        if size > MAX_DENSE_LABELS:
            raise ValueError(
                f"a confusion matrix of {size} labels would take {size * size * 8e-9:.1f} GB, "
                f"and the limit is {MAX_DENSE_LABELS} labels. Call multilabel_confusion_matrix or "
                "classification_report for per-class counts, or pass a shorter list as labels"
            )
        true, pred, weights = self.select(labels)
        matrix = np.zeros((size, size), np.int64 if whole else np.float64)
        matrix[true, pred] = weights
        return matrix

    def by_class(self) -> ByClass:
        """Set each class against the rest. Weights may have a second axis, of resamples."""
        if len(self.labels) == 2 and len(self.keys) == 4:
            return ByClass.from_margins(self.labels, *self.weights[_BINARY_MARGINS])
        true, pred = self.pairs
        hits = (self.weights.T * (true == pred)).T
        misses, size = self.weights - hits, len(self.labels)
        return ByClass.from_margins(
            self.labels,
            sum_by(true, hits, size),
            sum_by(pred, misses, size),
            sum_by(true, misses, size),
        )


def _same(first: Array, second: Array) -> bool:
    if first is second or first.dtype != second.dtype:
        return first is second
    return (
        first.tolist() == second.tolist()
        if first.dtype == object
        else first.tobytes() == second.tobytes()
    )


def sum_by(index: Array, weights: Floats, size: int) -> Floats:
    """Add up the weights at each index."""
    if weights.ndim == 2:
        width = weights.shape[1]
        flat = (index[:, np.newaxis] * width + np.arange(width)).ravel()
        return sum_by(flat, weights.ravel(), size * width).reshape(size, width)
    return np.bincount(index, weights, size).astype(np.float64, copy=False)


def count(kernel: Any, targets: Targets, *options: Any) -> list[Any]:
    """Run a counting kernel over the pieces of the rows."""
    try:
        return map_rows(kernel, targets.n_rows, *targets[:3], *options)
    except BadRows:
        raise targets.blame() from None


def count_binary(targets: Targets) -> list[float] | None:
    """Return tn, fp, fn, tp and the number of ones; None unless all codes are 0 or 1."""
    pieces = count(counting.count_binary, targets)
    return None if None in pieces else [sum(column) for column in zip(*pieces, strict=True)]


def _count_sparse(targets: Targets, margins: bool) -> tuple[Array, Array, Floats]:
    pieces = count(counting.count_cells, targets, margins)
    first, second, weights = (
        pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
    )
    return first, second, weights


def _number(codes: Array) -> tuple[Array, Array]:
    """Return the distinct codes and the index of each code, without a sort if they are dense."""
    if len(codes) and codes.view(np.uint64).max() < 4 * len(codes):
        present = np.bincount(codes) > 0
        return present.nonzero()[0], (present.cumsum() - 1)[codes]
    return np.unique(codes, return_inverse=True)


def count_cells(targets: Targets) -> Cells:
    """Count each pair of labels."""
    binary = count_binary(targets)
    if binary and 0 < binary[4] < 2 * targets.n_rows:
        return Cells(targets.decode(_BINARY_LABELS), _BINARY_KEYS, np.array(binary[:4], float))
    true, pred, weights = _count_sparse(targets, margins=False)
    codes, index = _number(np.concatenate([true, pred]))
    return Cells.collect(targets.decode(codes), index[: len(true)], index[len(true) :], weights)


def count_classes(targets: Targets) -> ByClass:
    """Count each class against the rest, in memory that follows the classes and not their pairs."""
    codes, kinds, weights = _count_sparse(targets, margins=True)
    codes, index = _number(codes)
    tp, fn, _, fp = sum_by(4 * index + kinds, weights, 4 * len(codes)).reshape(-1, 4).T
    check_total_weight(total_of(np.concatenate([tp, fn])))
    return ByClass.from_margins(targets.decode(codes), tp, fp, fn)


def total_of(weights: Floats) -> float:
    """Add up weights, to infinity if need be, without a warning."""
    return curves.total(np.ascontiguousarray(weights))

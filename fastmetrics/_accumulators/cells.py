"""Counts of (true, predicted) pairs, kept sparse so that many classes need no square table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import joined
from fastmetrics._accumulators.classes import ByClass, Classes, sum_by
from fastmetrics._inputs.labels import positions, unite_all
from fastmetrics._kernels.group_sums import weigh
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.long_arrays import LONG, map_slices
from fastmetrics._results import Counts

MAX_DENSE_LABELS = 20_000

BINARY_LABELS, _BINARY_KEYS = np.arange(2), np.arange(4)
_BINARY_MARGINS = np.array([[0, 3], [2, 1], [1, 2]])  # the keys of tp, fp and fn, by class


class Cells(NamedTuple):
    """Sorted labels, the ascending keys of the cells that rows have reached, and their weights.

    With K labels, a key is ``(group * K + true) * K + predicted``.
    """

    labels: Array
    keys: Array
    weights: Floats

    @classmethod
    def collect(cls, labels: Array, keys: Array, weights: Floats) -> "Cells":
        """Add up cells that are given in any order."""
        if not len(keys) or keys.max() >= 4 * len(keys):
            keys, index = np.unique(keys, return_inverse=True)
            return cls(labels, keys, sum_by(index, weights, len(keys)))
        sums = sum_by(keys, weights, 0)
        reached = (sums if sums.all() else np.bincount(keys)).nonzero()[0]
        return cls(labels, reached, sums[reached])

    @classmethod
    def of_two(cls, counts: Counts, labels: Array = BINARY_LABELS) -> "Cells":
        """Return the cells of the second label against the first."""
        tp, fp, fn, tn = counts
        return cls(labels, _BINARY_KEYS, np.array([tn, fp, fn, tp], float))

    @property
    def pairs(self) -> tuple[Array, Array]:
        """The index of each cell's true label and predicted label, where there is one group."""
        return np.divmod(self.keys, max(1, len(self.labels)))

    def split(self) -> tuple[Array, Array, Array]:
        """Return each cell's group, and the index of its true and of its predicted label."""
        width = max(1, len(self.labels))
        pairs = self.keys // width
        groups = pairs // width
        return groups, pairs - groups * width, self.keys - pairs * width

    def rekeyed(self, mapping: Array | None, places: Any, width: int, n_groups: int = 0) -> Array:
        """Return the keys with groups sent by `mapping`, and labels to `places` among `width`."""
        if places is None or (len(places) == width and np.array_equal(places, np.arange(width))):
            square = max(1, width * width)
            if mapping is None:
                return self.keys
            if n_groups == 1:
                return self.keys & 3 if square == 4 else self.keys % square
            moved: Array = ((mapping - np.arange(len(mapping))) * square).take(self.keys // square)
            moved += self.keys
            return moved
        groups, true, pred = self.split()
        groups = groups if mapping is None else mapping.take(groups)
        keys: Array = (groups * width + places.take(true)) * width + places.take(pred)
        return keys

    def without_unused_labels(self) -> "Cells":
        """Drop the labels that no cell has."""
        used = np.zeros(len(self.labels), bool)
        for cells in (self._replace(keys=self.keys[:256]), self):  # the first few often have all
            _, true, pred = cells.split()
            used[true] = used[pred] = True
            if used.all():
                return self
        keys = self.rekeyed(None, used.cumsum() - 1, int(used.sum()))
        return Cells(self.labels[used], keys, self.weights)

    def merge(self, other: "Cells") -> "Cells":
        """Add two tables of the same groups."""
        if same_values(self.keys, other.keys) and same_values(self.labels, other.labels):
            return Cells(self.labels, self.keys, self.weights + other.weights)
        return add_cells([(self, None), (other, None)], 1) if len(self.labels) else other

    def select(self, labels: Array | None) -> tuple[Array, Array, Floats]:
        """Return the cells among these labels, by their indices in that list."""
        true, pred = self.pairs
        if labels is None:
            return true, pred, self.weights
        index = positions(self.labels, labels)
        kept = (index[true] >= 0) & (index[pred] >= 0)
        return index[true[kept]], index[pred[kept]], self.weights[kept]

    def matrix(self, labels: Array | None, as_integers: bool) -> Array:
        """Return the dense matrix, of integers if `as_integers`."""
        size = len(self.labels if labels is None else labels)
        if size > MAX_DENSE_LABELS:
            raise ValueError(
                f"a confusion matrix of {size} labels would take {size * size * 8e-9:.1f} GB, "
                f"and the limit is {MAX_DENSE_LABELS} labels. Call multilabel_confusion_matrix or "
                "classification_report for per-class counts, or pass a shorter list as labels"
            )
        true, pred, weights = self.select(labels)
        matrix = np.zeros((size, size), np.int64 if as_integers else np.float64)
        matrix[true, pred] = weights
        return matrix

    def binary(self, pos_label: Any, n_groups: int) -> Counts:
        """Return the counts of each group, where there is at most one other label."""
        places = [label == pos_label for label in self.labels.tolist()]
        if places == [0, 1]:
            table = self._dense(4 * n_groups)
        else:
            table = sum_by(
                self.rekeyed(None, np.array(places, np.int64), 2), self.weights, 4 * n_groups
            )
        return Counts(tp=table[3::4], fp=table[1::4], fn=table[2::4], tn=table[::4])

    def _dense(self, size: int) -> Floats:
        table = np.empty(size)

        def fill(part: slice) -> None:
            own = slice(*self.keys.searchsorted([part.start, part.stop]))
            table[part] = 0
            table[self.keys[own]] = self.weights[own]

        map_slices(fill, size)
        return table

    def by_group_and_class(self, n_groups: int) -> Classes:
        """Set each class that occurs in a group against the rest of that group."""
        width, (groups, true, pred) = max(1, len(self.labels)), self.split()
        pairs, index = number_codes(np.concatenate([groups * width + true, groups * width + pred]))
        offsets = np.searchsorted(pairs, np.arange(n_groups + 1) * width)
        by_true, by_pred = index[: len(true)], index[len(true) :]
        labels = self.labels[pairs % width]
        table = ByClass.of_pairs(labels, by_true, by_pred, self.weights, offsets)
        return Classes(table, pairs // width, n_groups, self)

    def by_class(self) -> ByClass:
        """Set each class against the rest. Weights may have a second axis, of resamples."""
        if len(self.labels) == 2 and len(self.keys) == 4:
            return ByClass.from_margins(self.labels, *self.weights[_BINARY_MARGINS])
        return ByClass.of_pairs(self.labels, *self.pairs, self.weights)


def add_cells(parts: Sequence[tuple[Cells, Array | None]], n_groups: int) -> Cells:
    """Add tables, each with the places of its groups, or None if they stay."""
    lists = [cells.labels for cells, _ in parts]
    places: Sequence[Array | None]
    if lists and all(same_values(lists[0], own) for own in lists[1:]):
        labels, places = lists[0], [None] * len(lists)
    else:
        labels, places = unite_all(lists, "earlier batches and this one")
    check_room(n_groups, len(labels))
    moved = (
        (cells.rekeyed(mapping, own, len(labels), n_groups), cells.weights)
        for (cells, mapping), own in zip(parts, places, strict=True)
    )
    size = n_groups * len(labels) ** 2
    if len(labels) == 2 and n_groups == len(parts) == 1 and len(parts[0][0].keys) > LONG:
        return _pooled_pairs(parts[0][0])
    if size > 4 * sum(len(cells.keys) for cells, _ in parts) > 0:
        keys, weights = zip(*moved, strict=True)
        return Cells.collect(labels, joined(keys), joined(weights))
    table = np.full(size if any(len(cells.keys) for cells, _ in parts) else 0, -0.0)
    with np.errstate(over="ignore"):
        for part in moved:  # one at a time, to spare memory
            np.add.at(table, *part)
    reached = np.flatnonzero(~np.signbit(table))  # adding even 0.0 clears the sign
    return Cells(labels, reached, table.take(reached))


def _pooled_pairs(cells: Cells) -> Cells:
    """Add up many groups of two classes, on all threads."""

    def add(part: slice) -> tuple[Array, Floats]:
        keys = Codes(cells.keys[part] & 3, 4)
        return weigh(keys), weigh(keys, cells.weights[part])

    counts, sums = np.sum(map_slices(add, len(cells.keys)), axis=0)
    return Cells(cells.labels, np.flatnonzero(counts), sums[counts > 0])


def check_room(n_groups: int, n_labels: int) -> None:
    """Refuse more cells than a key can number."""
    if n_groups * n_labels**2 >= 2**63:
        raise ValueError(
            f"{n_labels:,} classes in {n_groups:,} segments make more than 2**63 cells; "
            "is a column of classes an identifier?"
        )


def same_values(first: Array, second: Array) -> bool:
    """Say whether two vectors are equal, in their type too."""
    if first is second or first.dtype != second.dtype:
        return first is second
    if first.dtype == object:
        return bool(first.tolist() == second.tolist())
    return first.tobytes() == second.tobytes()


def number_codes(codes: Array) -> tuple[Array, Array]:
    """Return the distinct codes and the index of each code, without a sort if they are dense."""
    if len(codes) and codes.view(np.uint64).max() < 4 * len(codes):
        present = np.bincount(codes) > 0
        return present.nonzero()[0], (present.cumsum() - 1)[codes]
    return np.unique(codes, return_inverse=True)

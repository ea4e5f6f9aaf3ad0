"""The counts of each class against the rest."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.labels import positions
from fastmetrics._kernels import tables
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._results import Counts


class ByClass(NamedTuple):
    """Each class against the rest; or, for a samples average, each row with its weight."""

    labels: Array
    counts: Counts
    row_weights: Array | None = None

    @classmethod
    def from_margins(
        cls, labels: Array, tp: Floats, fp: Floats, fn: Floats, offsets: Array | None = None
    ) -> "ByClass":
        """Complete the counts of single-label classes, or of runs of them, with true negatives."""
        if offsets is None and len(labels) == 2:
            return cls(labels, Counts(tp, fp, fn, tp[::-1]))
        runs = np.array([0, len(labels)], np.int64) if offsets is None else offsets
        columns = (cell if cell.ndim == 2 else cell[:, np.newaxis] for cell in (tp, fp, fn))
        tn = tables.true_negatives(runs, *columns).reshape(tp.shape)
        return cls(labels, Counts(tp, fp, fn, tn))

    @classmethod
    def of_pairs(
        cls, labels: Array, true: Array, pred: Array, weights: Floats, offsets: Array | None = None
    ) -> "ByClass":
        """Count from cells, given as indices into `labels`. Weights may have a second axis."""
        hits = (weights.T * (true == pred)).T
        misses, size = weights - hits, len(labels)
        fp, fn = sum_by(pred, misses, size), sum_by(true, misses, size)
        return cls.from_margins(labels, sum_by(true, hits, size), fp, fn, offsets)

    @property
    def support(self) -> Floats:
        """The true weight of each class."""
        support: Floats = self.counts.tp + self.counts.fn
        return support

    def select(self, labels: Array | None) -> "ByClass":
        """Keep these labels, in their order. One that never occurs has only true negatives."""
        if labels is None:
            return self
        index = positions(labels, self.labels)
        total = sum(cell[:1] for cell in self.counts)
        absent = Counts(0 * total, 0 * total, 0 * total, total)
        cells = (np.concatenate(pair)[index] for pair in zip(self.counts, absent, strict=True))
        return ByClass(labels, Counts(*cells))

    def of(self, pos_label: Any) -> Counts:
        """Return the counts of one class, which may be absent only beside a single other."""
        labels = self.labels.tolist()
        if pos_label in labels:
            return Counts(*(cell[labels.index(pos_label)].item() for cell in self.counts))
        if len(labels) > 1:
            raise ValueError(f"pos_label is {pos_label!r}, but the labels are {listing(labels)}")
        return Counts(0, 0, 0, float(sum(cell[0] for cell in self.counts)))

    def binary(self, pos_label: Any) -> Counts:
        """Return the counts of the positive class, where there are at most two."""
        if len(self.labels) > 2:
            raise ValueError(
                f"average='binary' needs two classes, but the labels are {listing(self.labels)}; "
                "choose average='macro', 'micro', 'weighted' or None"
            )
        return self.of(pos_label)


class Classes(NamedTuple):
    """The counts of each class that occurs in each group, in the order of the groups."""

    each: ByClass
    groups: Array
    n_groups: int
    cells: Any = None  # the `Cells` that they were counted from, which a bootstrap redraws

    def in_groups(self, wanted: Array) -> "Classes":
        """Keep the classes of the groups that are marked."""
        if (kept := wanted[self.groups]).all():
            return self
        each = ByClass(self.each.labels[kept], Counts(*(cell[kept] for cell in self.each.counts)))
        return self._replace(each=each, groups=self.groups[kept])

    def add_up(self, values: Array) -> Floats:
        """Sum over the classes of each group."""
        return sum_by(self.groups, values, self.n_groups)


def sum_by(index: Array, weights: Floats, size: int) -> Floats:
    """Add up the weights at each index."""
    if weights.ndim == 2:
        width = weights.shape[1]
        flat = (index[:, np.newaxis] * width + np.arange(width)).ravel()
        return sum_by(flat, weights.ravel(), size * width).reshape(size, width)
    return np.bincount(index, weights, size).astype(np.float64, copy=False)

"""The accumulators of class probabilities and logits, whose inputs are `SoftmaxStatistics`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.cells import same_values
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.losses import MAX_CELLS, LossSum
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.errors import listing
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import MAX_BUCKETS, N_BUCKETS, Array, Codes


def same_classes(lists: Sequence[Array]) -> Array:
    """Return the one list of classes that all have. Where there were no rows, it is empty."""
    first, *others = [classes for classes in lists if len(classes)] or [np.empty(0, bool)]
    for other in others:
        if not same_values(first, other) and other.tolist() != first.tolist():
            raise ValueError(
                f"some rows have values for the classes {listing(first)}, and others for "
                f"{listing(other)}; a model must have the same classes throughout"
            )
    return first


@dataclass(frozen=True)
class ClassList(Accumulator[Array], saved_as="classes"):
    """The sorted classes that a model has values for, whether or not they occur."""

    name = "classes"
    inputs = ("truth",)

    def summarise(self, rows: Rows) -> Array:
        classes: Array = rows.columns["truth"].names
        return classes

    def combine(self, parts: Parts[Array], n_groups: int) -> Array:
        return same_classes([classes for classes, _ in parts])

    def to_arrays(self, value: Array) -> tuple[Header, Arrays]:
        return {"labels": value.tolist()}, {}

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Array:
        return stored.read_labels(header["labels"])


CLASS_LIST = ClassList()


CLASS_LOSS = LossSum("prediction", inputs=("loss",))
CLASS_BRIER = LossSum("prediction", inputs=("brier",))


class CurvesByClass(NamedTuple):
    """With K classes, curve ``group * K + class`` sets a class against the rest of a group."""

    classes: Array
    curves: Any  # `Curves`, or `Tagged` for resampling


@dataclass(frozen=True)
class ClassCurves(Accumulator[CurvesByClass], saved_as="curves_by_class", parameters=("inner",)):
    """A ranking for each class, which is one more key of the group axis."""

    inner: Accumulator[Any] = CURVES
    inputs = "truth", "class_scores"

    @property
    def name(self) -> str:
        return f"{self.inner.name}_by_class"

    def summarise(self, rows: Rows) -> CurvesByClass:
        truth, scores = self.read(rows)
        n_rows, width = scores.shape
        n_curves, columns = self._count(rows.n_groups, width), np.arange(width)
        groups = np.zeros(n_rows, np.int32)
        firsts = width * (grouped.write_codes(rows.codes, groups) if rows.codes else groups)
        inputs = {"truth": (truth.codes[:, None] == columns).ravel(), "prediction": scores.ravel()}
        given = rows.weights, rows.buckets
        weights, buckets = (own if own is None else own.repeat(width) for own in given)
        codes = Codes(np.add(firsts[:, None], columns, dtype=np.int32).ravel(), n_curves)
        cells = Rows(inputs, scores.size, weights, codes, rows.max_bins, buckets=buckets)
        return CurvesByClass(truth.names, self.inner.summarise(cells))

    @property
    def max_curves(self) -> int:
        """The limit on the groups times the classes."""
        return MAX_CELLS if self.inner == CURVES else MAX_BUCKETS // N_BUCKETS

    def _count(self, n_groups: int, width: int) -> int:
        if n_groups * width > (limit := self.max_curves):
            raise ValueError(
                f"a curve for each of {width:,} classes in {n_groups:,} segments passes the limit "
                f"of {limit:,}; leave out roc_auc and average_precision"
            )
        return n_groups * width

    def combine(self, parts: Parts[CurvesByClass], n_groups: int) -> CurvesByClass:
        classes = same_classes([value.classes for value, _ in parts])
        width = len(classes)
        filled = [(value.curves, at[:, None] * width) for value, at in parts if len(value.classes)]
        by_class = [(curves, (firsts + np.arange(width)).ravel()) for curves, firsts in filled]
        return CurvesByClass(classes, self.inner.combine(by_class, self._count(n_groups, width)))

    @property
    def unbucketed(self) -> "ClassCurves":
        return ClassCurves(self.inner.unbucketed)

    def collapse(self, value: CurvesByClass, n_groups: int) -> CurvesByClass:
        return value._replace(curves=self.inner.collapse(value.curves, value.curves.n_groups))

    def to_arrays(self, value: CurvesByClass) -> tuple[Header, Arrays]:
        header, arrays = self.inner.to_arrays(value.curves)
        return header | {"labels": value.classes.tolist()}, arrays

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> CurvesByClass:
        classes = stored.read_labels(header["labels"])
        curves = self.inner.from_arrays(header, arrays, n_groups * len(classes))
        return CurvesByClass(classes, curves)

    def check(self, value: CurvesByClass, totals: Totals) -> None:
        self.inner.check(value.curves, totals.repeated(len(value.classes)))
        require(len(value.classes) or not totals.sizes.any(), "classes")


CLASS_CURVES = ClassCurves()

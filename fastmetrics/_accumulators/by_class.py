"""The accumulators of class probabilities and logits, which read the `Verdicts` of a batch."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.cells import same_values
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.losses import MAX_CELLS, LossSum
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require, stored_labels
from fastmetrics._accumulators.verdicts import Verdicts
from fastmetrics._inputs.errors import listing
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import MAX_BUCKETS, N_BUCKETS, Array, Codes, Floats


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
class ClassList(Accumulator[Array]):
    """The sorted classes that a model has values for, whether or not they occur."""

    name = "classes"

    def summarise(self, rows: Rows, codes: Codes | None) -> Array:
        verdicts: Verdicts = rows.digest
        return verdicts.classes

    def combine(self, parts: Parts[Array], n_groups: int) -> Array:
        return same_classes([classes for classes, _ in parts])

    def form(self, value: Array) -> Hashable:
        return tuple(value.tolist())

    def to_arrays(self, value: Array) -> tuple[Header, Arrays]:
        return {"labels": value.tolist()}, {}

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Array:
        return stored_labels(header["labels"])


CLASS_LIST = ClassList()


@dataclass(frozen=True)
class VerdictSum(LossSum):
    """A loss whose prediction is a field of the verdicts, and whose truth is what goes with it."""

    field: str = "loss"

    @property
    def name(self) -> str:
        return f"{super().name}_of_{self.field}"

    def summarise(self, rows: Rows, codes: Codes | None) -> Floats:
        verdicts: Verdicts = rows.digest
        truth = verdicts.guess == verdicts.true if self.field == "confidence" else verdicts.higher
        return super().summarise(Rows(truth, getattr(verdicts, self.field), rows.weights), codes)

    def derive(self, kept: Mapping[Accumulator[Any], Any], weighted: bool) -> None:
        return None

    @property
    def _largest(self) -> float | None:
        return {"loss": None, "brier": 2.5}.get(self.field, 1)  # a row need not quite add up to 1


CLASS_LOSS = VerdictSum("prediction")
CLASS_BRIER = VerdictSum("prediction", field="brier")


class CurvesByClass(NamedTuple):
    """With K classes, curve ``group * K + class`` sets a class against the rest of a group."""

    classes: Array
    curves: Any  # `Curves`, or `Tagged` for resampling


@dataclass(frozen=True)
class ClassCurves(Accumulator[CurvesByClass]):
    """A ranking for each class, which is one more key of the group axis."""

    inner: Accumulator[Any] = CURVES

    @property
    def name(self) -> str:
        return f"{self.inner.name}_by_class"

    def summarise(self, rows: Rows, codes: Codes | None) -> CurvesByClass:
        verdicts: Verdicts = rows.digest
        assert verdicts.scores is not None
        n_rows, width = verdicts.scores.shape
        n_curves, columns = self._count(codes.n_groups if codes else 1, width), np.arange(width)
        groups = np.zeros(n_rows, np.int32)
        firsts = width * (groups if codes is None else grouped.write_codes(codes, groups))
        cells = Rows(
            (verdicts.true[:, np.newaxis] == columns).ravel(),
            verdicts.scores.ravel(),
            None if rows.weights is None else rows.weights.repeat(width),
            rows.max_bins,
            buckets=None if rows.buckets is None else rows.buckets.repeat(width),
        )
        places = np.add(firsts[:, np.newaxis], columns, dtype=np.int32).ravel()
        return CurvesByClass(verdicts.classes, self.inner.summarise(cells, Codes(places, n_curves)))

    @property
    def _most_curves(self) -> int:
        return MAX_CELLS if self.inner == CURVES else MAX_BUCKETS // N_BUCKETS

    def most_groups(self, value: CurvesByClass) -> int:
        return self._most_curves // max(len(value.classes), 1)

    def _count(self, n_groups: int, width: int) -> int:
        if n_groups * width > (limit := self._most_curves):
            raise ValueError(
                f"a curve for each of {width:,} classes in {n_groups:,} segments passes the limit "
                f"of {limit:,}; leave out roc_auc and average_precision"
            )
        return n_groups * width

    def combine(self, parts: Parts[CurvesByClass], n_groups: int) -> CurvesByClass:
        classes = same_classes([value.classes for value, _ in parts])
        width = len(classes)
        spread = [
            (value.curves, (mapping[:, np.newaxis] * width + np.arange(width)).ravel())
            for value, mapping in parts
            if len(value.classes)
        ]
        return CurvesByClass(classes, self.inner.combine(spread, self._count(n_groups, width)))

    @property
    def unbucketed(self) -> "ClassCurves":
        return ClassCurves(self.inner.unbucketed)

    def whole(self, value: CurvesByClass, n_groups: int) -> CurvesByClass:
        return value._replace(curves=self.inner.whole(value.curves, value.curves.n_groups))

    def form(self, value: CurvesByClass) -> Hashable:
        return tuple(value.classes.tolist()), self.inner.form(value.curves)

    def size(self, value: CurvesByClass) -> int:
        return int(value.curves.n_groups) + self.inner.size(value.curves)

    def detach(self, value: CurvesByClass) -> CurvesByClass:
        return value._replace(curves=self.inner.detach(value.curves))

    def settle(self, value: CurvesByClass) -> CurvesByClass:
        return value._replace(curves=self.inner.settle(value.curves))

    def to_arrays(self, value: CurvesByClass) -> tuple[Header, Arrays]:
        header, arrays = self.inner.to_arrays(value.curves)
        return header | {"labels": value.classes.tolist()}, arrays

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> CurvesByClass:
        classes = stored_labels(header["labels"])
        return CurvesByClass(
            classes, self.inner.from_arrays(header, arrays, n_groups * len(classes))
        )

    def check(self, value: CurvesByClass, totals: Totals) -> None:
        self.inner.check(value.curves, totals.repeated(len(value.classes)))
        require(len(value.classes) or not totals.sizes.any(), "classes")


CLASS_CURVES = ClassCurves()

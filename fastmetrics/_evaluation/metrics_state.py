"""What a `Metrics` has taken in so far. It never changes, so a refused batch leaves no trace."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_LIST, same_classes
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.softmax import SoftmaxStatistics
from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.batches import summarise
from fastmetrics._aggregation.merging import CheckedBuffer, detached, merge
from fastmetrics._inputs.groups import Grouping
from fastmetrics._inputs.labels import class_columns, positions
from fastmetrics._io.batches import Batch
from fastmetrics._kernels.layout import Array
from fastmetrics._plan.class_kinds import PredictedLabels, Probabilities
from fastmetrics._plan.kind import Kind
from fastmetrics._plan.plan import Plan

_FEW_ROWS = 1 << 12  # smaller batches of softmax statistics wait, since calls would dominate
_MAX_PENDING = 64  # batches of them


class LoopState(NamedTuple):
    """The aggregates of a plan that has one model, and small batches that are not yet summed up."""

    plan: Plan
    n_columns: int
    buffer: CheckedBuffer | None = None
    neg_label: Any = None
    pending: tuple[SoftmaxStatistics, ...] = ()

    @classmethod
    def holding(cls, sets: GroupingSets) -> "LoopState":
        """Start from a total."""
        first = sets.first
        n_columns = first.groups.size if first.by else 0
        return cls(sets.plan, n_columns, CheckedBuffer(sets), first.neg_label)

    def check_shape(self, kind: Kind, n_columns: int) -> None:
        """Refuse another kind of prediction, or another number of columns."""
        if kind.name != self.plan.kind.name:
            earlier, new = (
                f"{'multilabel ' if own.is_multilabel else ''}{own.keyword}="
                for own in (self.plan.kind, kind)
            )
            raise ValueError(f"earlier batches gave {earlier}, so this cannot give {new}")
        if n_columns != self.n_columns:
            raise ValueError(
                f"{kind.keyword} has {n_columns or 1} columns, but earlier batches had "
                f"{self.n_columns or 1}; a matrix has one for each label or output, so flatten it "
                "if its cells are all alike"
            )

    def with_batch(self, batch: Batch, listed: Array | None, ignored: Any) -> "LoopState":
        """Add some rows. If labels are `listed`, predicted ones must be those or `ignored`."""
        plan, kind, (model,) = self.plan, self.plan.kind, self.plan.models
        values, columns = batch.values, model.columns
        truth, prediction = values[columns["truth"]], values[columns["prediction"]]
        is_small = batch.n_rows < _FEW_ROWS and plan.weight not in batch.values
        if (
            isinstance(kind, Probabilities)
            and is_small
            and not (plan.keeps_curves or plan.expressions)
        ):
            return self._with_pending(kind.statistics(truth, prediction, plan))
        sets = summarise(batch, plan, self.neg_label, names_columns=False)
        if listed is not None and isinstance(kind, PredictedLabels):
            labels = sets.first.models[model.name][CELLS].labels
            allowed = np.union1d(listed, labels[labels == ignored]) if ignored in labels else listed
            if (positions(labels, allowed) < 0).any():
                class_columns(truth, "truth", allowed)  # one of these will raise
                class_columns(prediction, kind.name, allowed)
        return self._without_pending()._with_sets(sets)

    def plus(self, other: "LoopState") -> "LoopState":
        """Add all that another has taken in."""
        self.check_shape(other.plan.kind, other.n_columns)
        return self._without_pending()._with_sets(other.total())

    def total(self) -> GroupingSets:
        """Add up all that waits."""
        buffer = self._without_pending().buffer
        assert buffer is not None
        sets: GroupingSets = buffer.flushed().total
        return sets

    def _with_sets(self, sets: GroupingSets) -> "LoopState":
        buffer = self.buffer.plus(sets, detached) if self.buffer else CheckedBuffer(merge([sets]))
        neg_label = sets.first.neg_label if self.neg_label is None else self.neg_label
        return LoopState(self.plan, self.n_columns, buffer, neg_label)

    def _with_pending(self, new: SoftmaxStatistics) -> "LoopState":
        if self.pending:
            same_classes([self.pending[0].classes, new.classes])
        elif self.buffer:
            (values,) = self.buffer.total.first.models.values()
            same_classes([values[CLASS_LIST], new.classes])
        pending = *self.pending, new._replace(true=new.true.astype(np.int32))
        more = LoopState(self.plan, self.n_columns, self.buffer, None, pending)
        return more if len(pending) < _MAX_PENDING else more._without_pending()

    def _without_pending(self) -> "LoopState":
        if not self.pending:
            return self
        joined, columns = SoftmaxStatistics.joined(self.pending), self.plan.models[0].columns
        values, n_rows = dict.fromkeys(columns.values(), joined), len(joined.true)
        batch = Batch(values, n_rows, [Grouping.of_all(n_rows)])
        return self._with_sets(summarise(batch, self.plan, None, names_columns=False))

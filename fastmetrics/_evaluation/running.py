"""What a `Metrics` has taken in so far. It never changes, so a refused batch leaves no trace.

Adding is put off while little has come. All that could make it fail later is checked at once.
"""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.by_class import CLASS_CURVES, CLASS_LIST, same_classes
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.scored import are_wide
from fastmetrics._accumulators.verdicts import Verdicts
from fastmetrics._aggregation.aggregate import PartialAggregate, TallyBacklog, merge, one_negative
from fastmetrics._aggregation.total import form_of
from fastmetrics._evaluation.arrays import BY_CLASS
from fastmetrics._inputs.errors import check_total_weight
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.labels import class_columns, positions, unite
from fastmetrics._io.batches import Batch
from fastmetrics._kernels.layout import Array
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.preprocessing import verdicts_of
from fastmetrics._report.warning_rules import needs_threshold

_FEW_ROWS = 1 << 12  # verdicts, whose sums would cost less than the calls that make them
_MOST_WAITING = 64  # batches of them


class Running(NamedTuple):
    """Aggregates of one plan, and what any more must agree with."""

    plan: Plan
    accumulators: dict[Accumulator[Any], None]  # an ordered set
    n_columns: int
    classes: Array = np.empty(0, bool)  # those of the model's columns, or any one predicted label
    neg_label: Any = None
    weight: float = 0
    backlog: TallyBacklog = TallyBacklog()
    may_overflow: bool = False  # the sums of estimates
    verdicts: tuple[Verdicts, ...] = ()

    @classmethod
    def of_tally(
        cls, aggregate: PartialAggregate, backlog: TallyBacklog | None = None
    ) -> "Running":
        """Describe an aggregate. Unless a backlog holds it already, it must be settled."""
        values, classes = aggregate.models[0], np.empty(0, bool)
        if CELLS in values:
            classes = values[CLASS_LIST] if CLASS_LIST in values else values[CELLS].labels[:1]
        n_columns, weight = (
            aggregate.groups.size * len(aggregate.plan.by),
            float(aggregate.weight.sum()),
        )
        backlog = backlog or TallyBacklog.holding(aggregate)
        large = aggregate.plan.kind == "estimate" and form_of(aggregate) is None
        return cls(
            aggregate.plan,
            dict.fromkeys(values),
            n_columns,
            classes,
            aggregate.neg_label,
            weight,
            backlog,
            large,
        )

    def check_form(self, kind: str, n_columns: int) -> None:
        """Refuse another kind of prediction, or another number of columns."""
        if kind != self.plan.kind:
            raise ValueError(f"earlier batches gave {self.plan.kind}=, so this cannot give {kind}=")
        if n_columns != self.n_columns:
            raise ValueError(
                f"{kind} has {n_columns or 1} columns, but earlier batches had "
                f"{self.n_columns or 1}; a matrix has one for each label or output, so flatten it "
                "if its cells are all alike"
            )

    def with_batch(self, batch: Batch, listed: Array | None, ignored: Any) -> "Running":
        """Add some rows. If labels are `listed`, predicted ones must be those or `ignored`."""
        kind, (truth, model, *weights) = self.plan.kind, batch.values
        if kind in BY_CLASS and batch.n_rows < _FEW_ROWS and not weights and not self._ranks:
            verdicts = verdicts_of(kind == "logits", truth, model, self.accumulators)
            return self._with_verdicts(verdicts._replace(true=verdicts.true.astype(np.int32)))
        if kind == "score" and model.dtype.kind != "f" and are_wide(model, None):
            raise ValueError("score holds integers beyond 2**53; fastmetrics.Ranking takes those")
        aggregate = self._aggregate(batch)
        if listed is not None and kind == "predicted":
            labels = aggregate.models[0][CELLS].labels
            allowed = np.union1d(listed, labels[labels == ignored]) if ignored in labels else listed
            if (positions(labels, allowed) < 0).any():
                class_columns(truth, "truth", allowed)  # one of these will raise
                class_columns(model, kind, allowed)
        return self._with_tally(aggregate)

    def plus(self, other: "Running") -> "Running":
        """Add all that another has taken in."""
        self.check_form(other.plan.kind, other.n_columns)
        return self._with_tally(other.total())

    def total(self) -> PartialAggregate:
        """Add up all that waits."""
        return merge(self._flushed().backlog.aggregates())

    @property
    def cuts_scores(self) -> bool:
        """Whether any metric depends on the threshold."""
        return needs_threshold(self.plan, self.plan.recipes())

    @property
    def _ranks(self) -> bool:
        return CLASS_CURVES in self.accumulators

    def _aggregate(self, batch: Batch) -> PartialAggregate:
        plan = self.plan if len(batch.values) > 2 else self.plan._replace(weight=None)
        aggregate = PartialAggregate.of_batch(
            batch, plan, list(self.accumulators), self.neg_label, _as_raised
        )
        return aggregate._replace(plan=self.plan)

    def _with_tally(self, aggregate: PartialAggregate) -> "Running":
        new = Running.of_tally(aggregate, self.backlog)
        if self.plan.kind in BY_CLASS:
            classes = same_classes([self.classes, new.classes])
        else:
            classes = _one_label(self.classes, new.classes)
        neg_label = one_negative([self.neg_label, new.neg_label])
        check_total_weight(max(self.weight + new.weight, 1))
        backlog = self.backlog.plus(aggregate)
        may_overflow = self.may_overflow or new.may_overflow
        if may_overflow:  # only adding them shows whether they do
            backlog = TallyBacklog.holding(merge(backlog.aggregates()))
        weight = self.weight + new.weight
        return self._replace(
            classes=classes,
            neg_label=neg_label,
            weight=weight,
            backlog=backlog,
            may_overflow=may_overflow,
        )

    def _with_verdicts(self, verdicts: Verdicts) -> "Running":
        classes = same_classes([self.classes, verdicts.classes])
        more = self._replace(classes=classes, verdicts=(*self.verdicts, verdicts))
        return more if len(more.verdicts) < _MOST_WAITING else more._flushed()

    def _flushed(self) -> "Running":
        if not self.verdicts:
            return self
        verdicts = Verdicts.joined(self.verdicts)
        sizes = np.array([len(verdicts.true)], np.int64)
        batch = Batch([verdicts.true, verdicts], Groups(), None, sizes, 0, str)
        return self._replace(verdicts=())._with_tally(self._aggregate(batch))


def _as_raised(*_: Any) -> nullcontext[None]:
    return nullcontext()


def _one_label(seen: Array, new: Array) -> Array:
    """Refuse text after numbers, or numbers after text."""
    if len(seen) and len(new) and type(seen[0]) is not type(new[0]):
        unite(seen, new, "earlier batches and this one")
    return seen if len(seen) else new

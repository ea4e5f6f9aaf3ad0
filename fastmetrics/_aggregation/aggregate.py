"""What is kept of some rows, for each model and group. It never changes, but makes new ones."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Rows
from fastmetrics._accumulators.buckets import check_buckets
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.scored import split_classes
from fastmetrics._inputs import errors
from fastmetrics._inputs.groups import Groups
from fastmetrics._io.batches import Batch
from fastmetrics._io.joining import joined_batches
from fastmetrics._io.units import buckets_of_rows
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes, Floats
from fastmetrics._kernels.status import BadRows
from fastmetrics._plan.plan import Plan

Values: TypeAlias = dict[Accumulator[Any], Any]

_LEAST_WAIT = 1 << 14  # entries that batches may hold unadded, however small the total
_BATCH_COST = 64  # the memory of a batch's own objects, in entries


class PartialAggregate(NamedTuple):
    """The rows and weight of each group, and each model's accumulators."""

    plan: Plan
    groups: Groups
    sizes: Array
    weights: Floats | None  # None if no row had one
    models: list[Values]
    neg_label: Any = None  # of scores, once a negative row has been seen
    n_dropped: int = 0
    buckets: Floats | None = (
        None  # with `resample`: the weight by group, bucket and class of scores
    )
    warnings: tuple[str, ...] = ()  # of the batches; they travel with it from a cluster's workers

    @classmethod
    def empty(
        cls, plan: Plan, accumulators: Sequence[Accumulator[Any]], groups: Groups
    ) -> "PartialAggregate":
        """Return the aggregate of groups that have no rows."""
        values = {accumulator: accumulator.combine([], groups.size) for accumulator in accumulators}
        aggregate = cls(
            plan, groups, np.zeros(groups.size, np.int64), None, [values] * len(plan.models)
        )
        return (
            aggregate._replace(buckets=np.zeros(shape_of_buckets(plan, groups)))
            if plan.resample
            else aggregate
        )

    @classmethod
    def of_nothing(
        cls, plan: Plan, weighted: bool, accumulators: Sequence[Accumulator[Any]] | None = None
    ) -> "PartialAggregate":
        """Return the aggregate of no rows."""
        no_keys = Groups(tuple(np.empty(0, np.int64) for _ in plan.by), tuple([] for _ in plan.by))
        empty = cls.empty(plan, accumulators or plan.accumulators(), no_keys).settled()
        return empty._replace(weights=empty.weight if weighted else None)

    @classmethod
    def of_batch(
        cls,
        batch: Batch,
        plan: Plan,
        accumulators: Sequence[Accumulator[Any]],
        neg_label: Any,
        rewrite_errors: Callable[[Batch, str], AbstractContextManager[None]] | None = None,
    ) -> "PartialAggregate":
        """Run the kernels on one batch. By default, errors are worded as for a table."""
        rewrite_errors, digest = rewrite_errors or plan.rewrite_errors, plan.traits.digest
        if plan.resample:
            check_buckets(batch.groups.size)
        if not batch.n_rows:
            empty = cls.empty(plan, accumulators, batch.groups)
            return empty._replace(
                neg_label=neg_label, n_dropped=batch.n_dropped, warnings=batch.warnings
            )
        truth, *columns = batch.values
        weights, totals = None if plan.weight is None else columns.pop(), None
        with rewrite_errors(batch, plan.models[0]):
            if plan.state == CURVES:
                truth, neg_label = split_classes(truth, plan.pos_label, neg_label)
            if weights is not None:
                try:
                    totals = _checked(grouped.sum_weights(weights, batch.codes))
                except BadRows:
                    raise errors.find_bad_row(sample_weight=(weights, errors.weight)) from None
        models, cells, buckets = [], None, None
        if batch.buckets is not None:
            cells, buckets = _weigh_buckets(batch, plan, truth, weights)
        for name, column in zip(plan.models, columns, strict=True):
            rows = Rows(truth, column, weights, plan.max_bins, None, batch.buckets, cells)
            with rewrite_errors(batch, name):
                rows = digest(rows, batch, accumulators) if digest else rows
                models.append({a: a.summarise(rows, batch.codes) for a in accumulators})
        groups, sizes, n_dropped = batch.groups, batch.sizes, batch.n_dropped
        return cls(
            plan, groups, sizes, totals, models, neg_label, n_dropped, buckets, batch.warnings
        )

    @property
    def n_rows(self) -> int:
        """The rows of all groups."""
        return int(self.sizes.sum() if self.plan.by else self.sizes[0])

    @property
    def weight(self) -> Floats:
        """The weight of each group, which without weights is its rows."""
        return self.sizes.astype(np.float64) if self.weights is None else self.weights

    def size(self) -> int:
        """Measure the memory, in entries."""
        extra = sum(a.size(value) for values in self.models for a, value in values.items())
        return _BATCH_COST + self.groups.size * (N_BUCKETS if self.plan.resample else 1) + extra

    def collapsed_values(self, model: int) -> Values:
        """Return one model's values with any buckets added up."""
        values = self.models[model]
        if self.buckets is None:
            return values
        plain = {a: value for a, value in values.items() if a.unbucketed == a}
        return plain | {
            a.unbucketed: a.whole(value, self.groups.size)
            for a, value in values.items()
            if a.unbucketed not in plain
        }

    def collapsed(self) -> "PartialAggregate":
        """Add up any buckets, to the aggregate that there would be without `resample`."""
        if self.buckets is None:
            return self
        models = list(map(self.collapsed_values, range(len(self.models))))
        return self._replace(plan=self.plan._replace(resample=False), models=models, buckets=None)

    def keeping(self, metrics: tuple[str, ...] | None) -> "PartialAggregate":
        """Leave out the accumulators that only other metrics need."""
        if metrics == self.plan.metrics:
            return self
        wanted = (plan := self.plan._replace(metrics=metrics)).accumulators()
        return self._replace(plan=plan, models=[{a: m[a] for a in wanted} for m in self.models])

    def detached(self) -> "PartialAggregate":
        """Let go of the arrays of the batch."""
        return self._replace(models=[{a: a.detach(v) for a, v in m.items()} for m in self.models])

    def settled(self) -> "PartialAggregate":
        """Finish what was put off, so that no batch is held."""
        return self._replace(models=[{a: a.settle(v) for a, v in m.items()} for m in self.models])

    def rolled_up(self, by: Sequence[str]) -> "PartialAggregate":
        """Add the groups up to those of some of the columns, or of none."""
        if tuple(by) == self.plan.by:
            return self
        groups, mapping = self.groups.coarser([self.plan.by.index(name) for name in by])
        return _combined([self], [mapping], self.plan._replace(by=tuple(by)), groups)


def shape_of_buckets(plan: Plan, groups: Groups) -> tuple[int, int, int]:
    """Return that of `PartialAggregate.buckets`."""
    return groups.size, N_BUCKETS, 2 if plan.state == CURVES else 1


def _weigh_buckets(batch: Batch, plan: Plan, truth: Any, weights: Any) -> tuple[Codes, Floats]:
    """Return each row's group and bucket, and the weight of each."""
    assert batch.buckets is not None
    shape, cells = shape_of_buckets(plan, batch.groups), Codes(batch.buckets, N_BUCKETS)
    if batch.codes:
        joint = grouped.write_codes(batch.codes, np.empty(batch.n_rows, np.int32))
        cells = Codes(grouped.write_codes(cells, joint, N_BUCKETS), shape[0] * N_BUCKETS)
    codes = cells if shape[2] == 1 else Codes(2 * cells.array + truth, 2 * cells.n_groups)
    table = grouped.count_rows(codes) if weights is None else grouped.sum_weights(weights, codes)
    assert table is not None
    return cells, table.astype(np.float64).reshape(shape)


def merge(aggregates: Sequence[PartialAggregate]) -> PartialAggregate:
    """Add aggregates of one plan, and settle them."""
    if len(aggregates) == 1:
        return aggregates[0].settled()
    plan = aggregates[0].plan
    for aggregate in aggregates[1:]:
        plan = plan.joined_with(aggregate.plan)
    groups, mappings = Groups.union([aggregate.groups for aggregate in aggregates])
    return _combined(aggregates, mappings, plan, groups).settled()


def one_negative(labels: Sequence[Any]) -> Any:
    """Return the negative label that all have which have one."""
    first, *others = list(dict.fromkeys(label for label in labels if label is not None)) or [None]
    if others:
        raise ValueError(
            f"cannot add rankings whose negative labels are {first!r} and {others[0]!r}"
        )
    return first


def _combined(
    aggregates: Sequence[PartialAggregate], mappings: list[Array], plan: Plan, groups: Groups
) -> PartialAggregate:
    neg_label = one_negative([aggregate.neg_label for aggregate in aggregates])
    parts = list(zip(aggregates, mappings, strict=True))
    sizes, weights, buckets = np.zeros(groups.size, np.int64), None, None
    if plan.resample:
        check_buckets(groups.size)
        buckets = np.zeros(shape_of_buckets(plan, groups))
    for aggregate, mapping in parts:
        if groups.size == 1:
            sizes += aggregate.n_rows
        else:
            np.add.at(sizes, mapping, aggregate.sizes)
        if buckets is not None and aggregate.buckets is not None:
            np.add.at(buckets, mapping, aggregate.buckets)
    if any(aggregate.weights is not None for aggregate in aggregates):
        weights = np.zeros(groups.size)
        with np.errstate(over="ignore"):
            for aggregate, mapping in parts:
                np.add.at(weights, mapping, aggregate.weight)
        _checked(weights)
    models = [
        {a: a.combine([(t.models[i][a], at) for t, at in parts], groups.size) for a in values}
        for i, values in enumerate(aggregates[0].models)
    ]
    n_dropped = sum(aggregate.n_dropped for aggregate in aggregates)
    warnings = tuple(dict.fromkeys(text for aggregate in aggregates for text in aggregate.warnings))
    return PartialAggregate(
        plan, groups, sizes, weights, models, neg_label, n_dropped, buckets, warnings
    )


def _checked(weights: Any) -> Floats:
    with np.errstate(over="ignore"):
        total = weights.sum()
    errors.check_total_weight(1 if total < 1 else total)
    checked: Floats = weights
    return checked


class TallyBacklog(NamedTuple):
    """A total, and the aggregates that wait on top of it. It never changes, and may be empty.

    They wait until together they are as large as the total, so that each entry is added only a few
    times, and memory stays in proportion to the result.
    """

    top: PartialAggregate | None = None
    below: Any = None  # another backlog
    room: int = _LEAST_WAIT

    @classmethod
    def holding(cls, total: PartialAggregate) -> "TallyBacklog":
        """Start from a settled total."""
        return cls(total, cls(), max(_LEAST_WAIT, total.size()))

    def aggregates(self) -> list[PartialAggregate]:
        """Return all, from the first on."""
        aggregates, backlog = [], self
        while backlog.top is not None:
            aggregates.append(backlog.top)
            backlog = backlog.below
        return aggregates[::-1]

    def plus(self, aggregate: PartialAggregate, may_hold: bool = False) -> "TallyBacklog":
        """Add an aggregate. It lets go of its batch, unless it `may_hold` that."""
        if (room := self.room - aggregate.size()) > 0:
            return TallyBacklog(aggregate if may_hold else aggregate.detached(), self, room)
        return TallyBacklog.holding(merge([*self.aggregates(), aggregate]))


def accumulate(
    batches: Iterable[Batch],
    plan: Plan,
    accumulators: Sequence[Accumulator[Any]] | None = None,
    first_row: int = 0,
) -> PartialAggregate:
    """Sum up all batches. Where rows are the units of resampling, they count from `first_row`."""
    accumulators = accumulators or plan.accumulators()
    backlog, neg_label = TallyBacklog(), None
    for batch in joined_batches(batches) if plan.query else batches:
        if plan.resample and not plan.units:
            batch = batch._replace(buckets=buckets_of_rows(first_row, batch.n_rows))
            first_row += batch.n_rows
        aggregate = PartialAggregate.of_batch(batch, plan, accumulators, neg_label)
        if batch.is_last:
            return merge([*backlog.aggregates(), aggregate])
        backlog, neg_label = backlog.plus(aggregate, batch.is_own), aggregate.neg_label
        del aggregate  # before the next is made
    if aggregates := backlog.aggregates():
        return merge(aggregates)
    return PartialAggregate.of_nothing(plan, False, accumulators)


def with_rows(aggregate: PartialAggregate) -> PartialAggregate:
    """Refuse an aggregate of nothing, and give the warnings that its batches have left."""
    if not aggregate.n_rows:
        dropped = f" but {aggregate.n_dropped} with missing values" if aggregate.n_dropped else ""
        raise ValueError(f"the data has no rows{dropped}")
    for message in aggregate.warnings:
        errors.warn(message, UserWarning)
    return aggregate._replace(warnings=()) if aggregate.warnings else aggregate

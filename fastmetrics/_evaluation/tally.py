"""What is kept of some rows, for each model and group. Tallies never change; they make new ones."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Rows
from fastmetrics._accumulators.buckets import check_buckets
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.scored import split_classes
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs import errors
from fastmetrics._inputs.groups import Groups
from fastmetrics._io.batches import Batch
from fastmetrics._io.joining import joined_batches
from fastmetrics._io.units import buckets_of_rows
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes, Floats
from fastmetrics._kernels.status import BadRows

Values: TypeAlias = dict[Accumulator[Any], Any]

_LEAST_WAIT = 1 << 14  # entries that batches may hold unadded, however small the total
_BATCH_COST = 64  # the memory of a batch's own objects, in entries


class Tally(NamedTuple):
    """The rows and weight of each group, and each model's accumulators."""

    task: Task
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
    def empty(cls, task: Task, accumulators: Sequence[Accumulator[Any]], groups: Groups) -> "Tally":
        """Return the tally of groups that have no rows."""
        values = {accumulator: accumulator.combine([], groups.size) for accumulator in accumulators}
        tally = cls(
            task, groups, np.zeros(groups.size, np.int64), None, [values] * len(task.models)
        )
        return (
            tally._replace(buckets=np.zeros(shape_of_buckets(task, groups)))
            if task.resample
            else tally
        )

    @classmethod
    def of_batch(
        cls,
        batch: Batch,
        task: Task,
        accumulators: Sequence[Accumulator[Any]],
        neg_label: Any,
        rewrite_errors: Callable[[Batch, str], AbstractContextManager[None]] | None = None,
    ) -> "Tally":
        """Run the kernels on one batch. By default, errors are worded as for a table."""
        rewrite_errors, digest = rewrite_errors or task.rewrite_errors, task.traits.digest
        if task.resample:
            check_buckets(batch.groups.size)
        if not batch.n_rows:
            empty = cls.empty(task, accumulators, batch.groups)
            return empty._replace(
                neg_label=neg_label, n_dropped=batch.n_dropped, warnings=batch.warnings
            )
        truth, *columns = batch.values
        weights, totals = None if task.weight is None else columns.pop(), None
        with rewrite_errors(batch, task.models[0]):
            if task.state == CURVES:
                truth, neg_label = split_classes(truth, task.pos_label, neg_label)
            if weights is not None:
                try:
                    totals = _checked(grouped.sum_weights(weights, batch.codes))
                except BadRows:
                    raise errors.find_bad_row(sample_weight=(weights, errors.weight)) from None
        models, cells, buckets = [], None, None
        if batch.buckets is not None:
            cells, buckets = _weigh_buckets(batch, task, truth, weights)
        for name, column in zip(task.models, columns, strict=True):
            rows = Rows(truth, column, weights, task.max_bins, None, batch.buckets, cells)
            with rewrite_errors(batch, name):
                rows = digest(rows, batch, accumulators) if digest else rows
                models.append({a: a.summarise(rows, batch.codes) for a in accumulators})
        groups, sizes, n_dropped = batch.groups, batch.sizes, batch.n_dropped
        return cls(
            task, groups, sizes, totals, models, neg_label, n_dropped, buckets, batch.warnings
        )

    @property
    def n_rows(self) -> int:
        """The rows of all groups."""
        return int(self.sizes.sum() if self.task.by else self.sizes[0])

    @property
    def weight(self) -> Floats:
        """The weight of each group, which without weights is its rows."""
        return self.sizes.astype(np.float64) if self.weights is None else self.weights

    def size(self) -> int:
        """Measure the memory, in entries."""
        extra = sum(a.size(value) for values in self.models for a, value in values.items())
        return _BATCH_COST + self.groups.size * (N_BUCKETS if self.task.resample else 1) + extra

    def whole(self) -> "Tally":
        """Add up any buckets, to the tally that there would be without `resample`."""
        if not self.task.resample:
            return self
        models = [
            {
                a.unbucketed: a.whole(v, self.groups.size)
                for a, v in m.items()
                if a.unbucketed not in m
            }
            | {a: value for a, value in m.items() if a.unbucketed == a}
            for m in self.models
        ]
        return self._replace(task=self.task._replace(resample=False), models=models, buckets=None)

    def keeping(self, metrics: tuple[str, ...] | None) -> "Tally":
        """Leave out the accumulators that only other metrics need."""
        if metrics == self.task.metrics:
            return self
        wanted = (task := self.task._replace(metrics=metrics)).accumulators()
        return self._replace(task=task, models=[{a: m[a] for a in wanted} for m in self.models])

    def detached(self) -> "Tally":
        """Let go of the arrays of the batch."""
        return self._replace(models=[{a: a.detach(v) for a, v in m.items()} for m in self.models])

    def settled(self) -> "Tally":
        """Finish what was put off, so that no batch is held."""
        return self._replace(models=[{a: a.settle(v) for a, v in m.items()} for m in self.models])

    def rolled_up(self, by: Sequence[str]) -> "Tally":
        """Add the groups up to those of some of the columns, or of none."""
        if tuple(by) == self.task.by:
            return self
        groups, mapping = self.groups.coarser([self.task.by.index(name) for name in by])
        return _combined([self], [mapping], self.task._replace(by=tuple(by)), groups)


def shape_of_buckets(task: Task, groups: Groups) -> tuple[int, int, int]:
    """Return that of `Tally.buckets`."""
    return groups.size, N_BUCKETS, 2 if task.state == CURVES else 1


def _weigh_buckets(batch: Batch, task: Task, truth: Any, weights: Any) -> tuple[Codes, Floats]:
    """Return the `Rows.cells` and the `Tally.buckets` of a batch whose weights are checked."""
    assert batch.buckets is not None
    shape, cells = shape_of_buckets(task, batch.groups), Codes(batch.buckets, N_BUCKETS)
    if batch.codes:
        joint = grouped.write_codes(batch.codes, np.empty(batch.n_rows, np.int32))
        cells = Codes(grouped.write_codes(cells, joint, N_BUCKETS), shape[0] * N_BUCKETS)
    codes = cells if shape[2] == 1 else Codes(2 * cells.array + truth, 2 * cells.n_groups)
    table = grouped.count_rows(codes) if weights is None else grouped.sum_weights(weights, codes)
    assert table is not None
    return cells, table.astype(np.float64).reshape(shape)


def add_tallies(tallies: Sequence[Tally]) -> Tally:
    """Add tallies of one task, and settle them."""
    if len(tallies) == 1:
        return tallies[0].settled()
    task = tallies[0].task
    for tally in tallies[1:]:
        task = task.joined_with(tally.task)
    groups, mappings = Groups.union([tally.groups for tally in tallies])
    return _combined(tallies, mappings, task, groups).settled()


def one_negative(labels: Sequence[Any]) -> Any:
    """Return the negative label that all have which have one."""
    first, *others = list(dict.fromkeys(label for label in labels if label is not None)) or [None]
    if others:
        raise ValueError(
            f"cannot add rankings whose negative labels are {first!r} and {others[0]!r}"
        )
    return first


def _combined(tallies: Sequence[Tally], mappings: list[Array], task: Task, groups: Groups) -> Tally:
    neg_label = one_negative([tally.neg_label for tally in tallies])
    parts = list(zip(tallies, mappings, strict=True))
    sizes, weights, buckets = np.zeros(groups.size, np.int64), None, None
    if task.resample:
        check_buckets(groups.size)
        buckets = np.zeros(shape_of_buckets(task, groups))
    for tally, mapping in parts:
        if groups.size == 1:
            sizes += tally.n_rows
        else:
            np.add.at(sizes, mapping, tally.sizes)
        if buckets is not None and tally.buckets is not None:
            np.add.at(buckets, mapping, tally.buckets)
    if any(tally.weights is not None for tally in tallies):
        weights = np.zeros(groups.size)
        with np.errstate(over="ignore"):
            for tally, mapping in parts:
                np.add.at(weights, mapping, tally.weight)
        _checked(weights)
    models = [
        {a: a.combine([(t.models[i][a], at) for t, at in parts], groups.size) for a in values}
        for i, values in enumerate(tallies[0].models)
    ]
    n_dropped = sum(tally.n_dropped for tally in tallies)
    warnings = tuple(dict.fromkeys(text for tally in tallies for text in tally.warnings))
    return Tally(task, groups, sizes, weights, models, neg_label, n_dropped, buckets, warnings)


def _checked(weights: Any) -> Floats:
    with np.errstate(over="ignore"):
        total = weights.sum()
    errors.check_total_weight(1 if total < 1 else total)
    checked: Floats = weights
    return checked


class TallyBacklog(NamedTuple):
    """A total, and the tallies that wait on top of it. It never changes, and may be empty.

    They wait until together they are as large as the total, so that each entry is added only a few
    times, and memory stays in proportion to the result.
    """

    top: Tally | None = None
    below: Any = None  # another backlog
    room: int = _LEAST_WAIT

    @classmethod
    def holding(cls, total: Tally) -> "TallyBacklog":
        """Start from a settled total."""
        return cls(total, cls(), max(_LEAST_WAIT, total.size()))

    def tallies(self) -> list[Tally]:
        """Return all, from the first on."""
        tallies, backlog = [], self
        while backlog.top is not None:
            tallies.append(backlog.top)
            backlog = backlog.below
        return tallies[::-1]

    def plus(self, tally: Tally, may_hold: bool = False) -> "TallyBacklog":
        """Add a tally. It lets go of its batch, unless it `may_hold` that."""
        if (room := self.room - tally.size()) > 0:
            return TallyBacklog(tally if may_hold else tally.detached(), self, room)
        return TallyBacklog.holding(add_tallies([*self.tallies(), tally]))


def accumulate(
    batches: Iterable[Batch],
    task: Task,
    accumulators: Sequence[Accumulator[Any]] | None = None,
    first_row: int = 0,
) -> Tally:
    """Tally all batches. Where rows are the units of resampling, they count from `first_row`."""
    accumulators = accumulators or task.accumulators()
    backlog, neg_label = TallyBacklog(), None
    for batch in joined_batches(batches) if task.query else batches:
        if task.resample and not task.units:
            batch = batch._replace(buckets=buckets_of_rows(first_row, batch.n_rows))
            first_row += batch.n_rows
        tally = Tally.of_batch(batch, task, accumulators, neg_label)
        if batch.is_last:
            return add_tallies([*backlog.tallies(), tally])
        backlog, neg_label = backlog.plus(tally, batch.is_own), tally.neg_label
        del tally  # before the next is made
    if tallies := backlog.tallies():
        return add_tallies(tallies)
    no_keys = Groups(tuple(np.empty(0, np.int64) for _ in task.by), tuple([] for _ in task.by))
    return Tally.empty(task, accumulators, no_keys).settled()


def with_rows(tally: Tally) -> Tally:
    """Refuse a tally of nothing, and give the warnings that its batches have left."""
    if not tally.n_rows:
        dropped = f" but {tally.n_dropped} with missing values" if tally.n_dropped else ""
        raise ValueError(f"the data has no rows{dropped}")
    for message in tally.warnings:
        errors.warn(message, UserWarning)
    return tally._replace(warnings=()) if tally.warnings else tally

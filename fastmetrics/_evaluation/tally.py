"""What is kept of some rows, for each model and group. Tallies never change; they make new ones."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Rows
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.scored import split_classes
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs import errors
from fastmetrics._inputs.groups import Groups
from fastmetrics._io.batches import Batch
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import Array, Floats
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

    @classmethod
    def empty(cls, task: Task, accumulators: Sequence[Accumulator[Any]], groups: Groups) -> "Tally":
        """Return the tally of groups that have no rows."""
        values = {accumulator: accumulator.combine([], groups.size) for accumulator in accumulators}
        return cls(task, groups, np.zeros(groups.size, np.int64), None, [values] * len(task.models))

    @classmethod
    def of_batch(
        cls, batch: Batch, task: Task, accumulators: Sequence[Accumulator[Any]], neg_label: Any
    ) -> "Tally":
        """Run the kernels on one batch."""
        if not batch.n_rows:
            empty = cls.empty(task, accumulators, batch.groups)
            return empty._replace(neg_label=neg_label, n_dropped=batch.n_dropped)
        truth, *columns = batch.values
        weights, totals = None if task.weight is None else columns.pop(), None
        with task.explaining(batch, task.models[0]):
            if task.state == CURVES:
                truth, neg_label = split_classes(truth, task.pos_label, neg_label)
            if weights is not None:
                try:
                    totals = _checked(grouped.sum_weights(weights, batch.codes))
                except BadRows:
                    raise errors.blame(sample_weight=(weights, errors.weight)) from None
        models = []
        for name, column in zip(task.models, columns, strict=True):
            rows = Rows(truth, column, weights, task.max_bins)
            with task.explaining(batch, name):
                models.append({a: a.summarise(rows, batch.codes) for a in accumulators})
        return cls(task, batch.groups, batch.sizes, totals, models, neg_label, batch.n_dropped)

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
        return _BATCH_COST + self.groups.size + extra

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


def add_tallies(tallies: Sequence[Tally]) -> Tally:
    """Add tallies of one task, and settle them."""
    if len(tallies) == 1:
        return tallies[0].settled()
    task = tallies[0].task
    for tally in tallies[1:]:
        task = task.joined_with(tally.task)
    groups, mappings = Groups.union([tally.groups for tally in tallies])
    return _combined(tallies, mappings, task, groups).settled()


def _combined(tallies: Sequence[Tally], mappings: list[Array], task: Task, groups: Groups) -> Tally:
    negatives = list(dict.fromkeys(t.neg_label for t in tallies if t.neg_label is not None))
    if len(negatives) > 1:
        raise ValueError(
            f"cannot add rankings whose negative labels are {negatives[0]!r} and {negatives[1]!r}"
        )
    parts = list(zip(tallies, mappings, strict=True))
    sizes, weights = np.zeros(groups.size, np.int64), None
    for tally, mapping in parts:
        if groups.size == 1:
            sizes += tally.n_rows
        else:
            np.add.at(sizes, mapping, tally.sizes)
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
    return Tally(task, groups, sizes, weights, models, next(iter(negatives), None), n_dropped)


def _checked(weights: Any) -> Floats:
    with np.errstate(over="ignore"):
        total = weights.sum()
    errors.check_total_weight(1 if total < 1 else total)
    checked: Floats = weights
    return checked


def accumulate(
    batches: Iterable[Batch], task: Task, accumulators: Sequence[Accumulator[Any]] | None = None
) -> Tally:
    """Tally all batches.

    They wait until together they are as large as the total, so that each entry is added only a few
    times, and memory stays in proportion to the result.
    """
    accumulators = accumulators or task.accumulators()
    tallies: list[Tally] = []
    held, patience, neg_label = 0, _LEAST_WAIT, None
    for batch in batches:
        tallies.append(Tally.of_batch(batch, task, accumulators, neg_label))
        if batch.is_last:
            continue
        held, neg_label = held + tallies[-1].size(), tallies[-1].neg_label
        if held >= patience:
            tallies = [add_tallies(tallies)]
            held, patience = 0, max(_LEAST_WAIT, tallies[0].size())
        else:
            tallies[-1] = tallies[-1].detached()
    if tallies:
        return add_tallies(tallies)
    no_keys = Groups(tuple(np.empty(0, np.int64) for _ in task.by), tuple([] for _ in task.by))
    return Tally.empty(task, accumulators, no_keys).settled()


def with_rows(tally: Tally) -> Tally:
    """Refuse a tally of nothing."""
    if not tally.n_rows:
        dropped = f" but {tally.n_dropped} with missing values" if tally.n_dropped else ""
        raise ValueError(f"the data has no rows{dropped}")
    return tally

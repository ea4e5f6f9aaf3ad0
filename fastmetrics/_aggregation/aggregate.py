"""What is kept of some rows. These values never change, but make new ones."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Parts
from fastmetrics._inputs import errors
from fastmetrics._inputs.groups import Groups
from fastmetrics._io.batches import NONE_DROPPED, Dropped
from fastmetrics._io.times import shared_zones
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._plan.breakdowns import Breakdown, coarser_groups, follows_from, not_kept
from fastmetrics._plan.plan import Plan

Values: TypeAlias = dict[Accumulator[Any], Any]


class PartialAggregate(NamedTuple):
    """The groups of one breakdown, with their rows, their weight and each model's values."""

    plan: Plan
    by: Breakdown
    groups: Groups
    sizes: Array  # the rows of each group
    weights: Floats | None  # None if no row had one
    models: dict[str, Values]
    neg_label: Any = None  # of scores, once a negative row has been seen
    bucket_weights: Floats | None = None  # with `resample`, by group, bucket and true class
    zones: Mapping[str, str] = {}  # as for `Batch`

    @classmethod
    def empty(cls, plan: Plan, by: Breakdown, groups: Groups) -> "PartialAggregate":
        """Return the aggregate of groups that have no rows."""
        values = {own: own.combine([], groups.size) for own in plan.accumulators}
        models, sizes = dict.fromkeys(plan.model_names, values), np.zeros(groups.size, np.int64)
        by_bucket = np.zeros(plan.bucket_shape(groups.size)) if plan.resample else None
        return cls(plan, by, groups, sizes, None, models, None, by_bucket)

    @property
    def n_rows(self) -> int:
        """The rows of all groups."""
        return int(self.sizes.sum() if self.by else self.sizes[0])

    @property
    def weight(self) -> Floats:
        """The weight of each group, which without weights is its rows."""
        return self.sizes.astype(np.float64) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        """The weight of all groups."""
        return self.n_rows if self.weights is None else float(self.weights.sum())

    def mapped(self, change: Callable[[Any], Any]) -> "PartialAggregate":
        """Apply a function to the value of each accumulator."""
        models = {name: {a: change(v) for a, v in own.items()} for name, own in self.models.items()}
        return self._replace(models=models)

    def collapsed_values(self, model: str) -> Values:
        """Return one model's values with any buckets added up."""
        values = self.models[model]
        if self.bucket_weights is None:
            return values
        plain = {a: value for a, value in values.items() if a.unbucketed == a}
        others = ((a, value) for a, value in values.items() if a.unbucketed not in plain)
        return plain | {a.unbucketed: a.collapse(value, self.groups.size) for a, value in others}

    def collapsed(self) -> "PartialAggregate":
        """Add up any buckets, for a caller that needs no interval."""
        if self.bucket_weights is None:
            return self
        models = {name: self.collapsed_values(name) for name in self.models}
        return self._replace(models=models, bucket_weights=None)

    def rolled_up(self, by: Breakdown) -> "PartialAggregate":
        """Add the groups up to those of a coarser breakdown."""
        if by == self.by:
            return self
        groups, mapping = coarser_groups(self.groups, self.by, by, self.zones)
        return combine([(self, mapping)], self.plan, by, groups)


class GroupingSets(NamedTuple):
    """A partial aggregate of the same rows for each breakdown of a plan."""

    aggregates: tuple[PartialAggregate, ...]
    dropped: Dropped = NONE_DROPPED
    warnings: tuple[str, ...] = ()  # of the batches; they travel with it from a cluster's workers

    @classmethod
    def empty(cls, plan: Plan, weighted: bool = False) -> "GroupingSets":
        """Return the aggregates of no rows."""
        found = (PartialAggregate.empty(plan, by, Groups.empty(len(by))) for by in plan.breakdowns)
        return cls(tuple(own._replace(weights=own.weight) if weighted else own for own in found))

    @property
    def first(self) -> PartialAggregate:
        """That of the first breakdown. Any will do for a question about all rows."""
        return self.aggregates[0]

    @property
    def plan(self) -> Plan:
        """The plan that they share."""
        return self.aggregates[0].plan

    def source_for(self, by: Breakdown, subject: str = "the evaluation") -> PartialAggregate:
        """Return the aggregate of a breakdown, or else the smallest that rolls up to it."""
        if not (
            suitable := [own for own in self.aggregates if own.by == by or follows_from(by, own.by)]
        ):
            problem = not_kept(by, (own.by for own in self.aggregates))
            raise ValueError(f"{subject} {problem}; evaluate again to break it down further")
        return min(suitable, key=lambda own: (own.by != by, own.groups.size))

    def rolled_up(self, by: Breakdown) -> PartialAggregate:
        """Return the aggregate of any breakdown that follows from one of these."""
        return self.source_for(by).rolled_up(by)

    def mapped(self, change: Callable[[PartialAggregate], PartialAggregate]) -> "GroupingSets":
        """Apply a function to each aggregate."""
        return GroupingSets(tuple(map(change, self.aggregates)), self.dropped, self.warnings)

    def keeping(self, metrics: tuple[str, ...] | None) -> "GroupingSets":
        """Leave out the accumulators that only other metrics need."""
        if metrics == self.plan.metric_names:
            return self
        plan = self.plan.with_metrics(metrics)

        def kept(own: PartialAggregate) -> PartialAggregate:
            models = {m: {a: v[a] for a in plan.accumulators} for m, v in own.models.items()}
            return own._replace(plan=plan, models=models)

        return self.mapped(kept)


def one_negative(labels: Sequence[Any]) -> Any:
    """Return the shared negative label, ignoring None, or refuse a conflict."""
    first, *others = list(dict.fromkeys(label for label in labels if label is not None)) or [None]
    if others:
        labels = f"{first!r} and {others[0]!r}"
        raise ValueError(f"cannot add rankings whose negative labels are {labels}")
    return first


def combine(
    parts: Parts[PartialAggregate], plan: Plan, by: Breakdown, groups: Groups
) -> PartialAggregate:
    """Add up groups, given the place of each among the new ones. This merges, and it rolls up."""
    aggregates = [own for own, _ in parts]
    neg_label = one_negative([own.neg_label for own in aggregates])
    sizes, weights, by_bucket = np.zeros(groups.size, np.int64), None, None
    if aggregates[0].bucket_weights is not None:
        by_bucket = np.zeros(plan.bucket_shape(groups.size))
    for own, mapping in parts:
        if groups.size == 1:
            sizes += own.n_rows
        else:
            np.add.at(sizes, mapping, own.sizes)
        if by_bucket is not None and own.bucket_weights is not None:
            np.add.at(by_bucket, mapping, own.bucket_weights)
    if any(own.weights is not None for own in aggregates):
        weights = np.zeros(groups.size)
        with np.errstate(over="ignore"):
            for own, mapping in parts:
                np.add.at(weights, mapping, own.weight)
        checked_weights(weights)
    models: dict[str, Values] = {name: {} for name in plan.model_names}
    for name, values in models.items():
        for a in aggregates[0].models[name]:
            values[a] = a.combine([(own.models[name][a], at) for own, at in parts], groups.size)
    zones = shared_zones([own.zones for own in aggregates if own.groups.size]) if by else {}
    return PartialAggregate(plan, by, groups, sizes, weights, models, neg_label, by_bucket, zones)


def checked_weights(weights: Any) -> Floats:
    """Refuse the weights of groups if their total overflows."""
    with np.errstate(over="ignore"):
        total = weights.sum()
    errors.check_total_weight(1 if total < 1 else total)
    checked: Floats = weights
    return checked

"""What is kept of some rows. These values never change, but make new ones."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Parts, joined
from fastmetrics._accumulators.buckets import check_buckets
from fastmetrics._aggregation.buffering import flushed
from fastmetrics._inputs import errors
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.groups import Groups, UnitKeys, crossed
from fastmetrics._io.batches import NONE_DROPPED, Dropped
from fastmetrics._io.times import shared_zones
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.long_arrays import map_slices, tabulate
from fastmetrics._plan.breakdowns import Breakdown, coarser_groups, follows_from, not_kept
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.units import BY_UNIT

Values: TypeAlias = dict[Accumulator[Any], Any]


class Units(NamedTuple):
    """What `average_over` keeps: the distinct units, and the values of each in each segment."""

    keys: Groups  # by the plan's `unit_columns`
    aggregate: "PartialAggregate"  # by `BY_UNIT`


class PartialAggregate(NamedTuple):
    """The groups of one breakdown, with their rows, their weight and each model's values.

    With `average_over`, the models have no values here, but in `units`.
    """

    plan: Plan
    by: Breakdown
    groups: Groups
    sizes: Array  # the rows of each group
    weights: Floats | None  # None if no row had one
    models: dict[str, Values]
    neg_label: Any = None  # of scores, once a negative row has been seen
    bucket_weights: Floats | None = None  # with `resample`, by group, bucket and true class
    zones: Mapping[str, str] = {}  # as for `Batch`
    units: Units | None = None

    @classmethod
    def empty(cls, plan: Plan, by: Breakdown, groups: Groups) -> "PartialAggregate":
        """Return the aggregate of groups that have no rows."""
        values = {own: own.combine([], groups.size) for own in plan.accumulators_by_segment}
        models, sizes = dict.fromkeys(plan.model_names, values), np.zeros(groups.size, np.int64)
        by_bucket = np.zeros(plan.bucket_shape(groups.size)) if plan.keeps_buckets else None
        empty = cls(plan, by, groups, sizes, None, models, None, by_bucket)
        if not plan.average_over:
            return empty
        inner = cls.empty(plan.within_units, BY_UNIT, Groups.empty(len(BY_UNIT)))
        return empty._replace(units=Units(Groups.empty(len(plan.unit_columns)), inner))

    @property
    def finest(self) -> "PartialAggregate":
        """The aggregate that has the values: that of the units, or else this one."""
        return self.units.aggregate if self.units else self

    @property
    def n_rows(self) -> int:
        """The rows of all groups."""
        if not self.by:
            return int(self.sizes[0])
        return int(sum(map_slices(lambda part: self.sizes[part].sum(), len(self.sizes))))

    @property
    def weight(self) -> Floats:
        """The weight of each group, which without weights is its rows."""
        if self.weights is not None:
            return self.weights
        return tabulate(self.sizes.__getitem__, len(self.sizes))

    @property
    def total_weight(self) -> float:
        """The weight of all groups."""
        return self.n_rows if self.weights is None else float(self.weights.sum())

    def mapped(self, change: Callable[[Any], Any]) -> "PartialAggregate":
        """Apply a function to the value of each accumulator."""
        return self.with_values(self.plan, lambda own: {a: change(v) for a, v in own.items()})

    def with_values(self, plan: Plan, change: Callable[[Values], Values]) -> "PartialAggregate":
        """Replace the plan, and the values of each model."""
        if self.units:
            inner = self.units.aggregate.with_values(plan.within_units, change)
            return self._replace(plan=plan, units=self.units._replace(aggregate=inner))
        return self._replace(plan=plan, models={m: change(own) for m, own in self.models.items()})

    def collapsed_values(self, model: str) -> Values:
        """Return one model's values with any buckets, or any units, added up."""
        if self.units:
            segments, by_unit = self.finest.groups.columns[0], self.finest.models[model].items()
            return {a: a.combine([(value, segments)], self.groups.size) for a, value in by_unit}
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
        return self._replace(models=models, bucket_weights=None).mapped(flushed)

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

        def kept(values: Values) -> Values:
            return {a: values[a] for a in plan.accumulators}

        return self.mapped(lambda own: own.with_values(plan, kept))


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
    total = PartialAggregate(plan, by, groups, sizes, weights, models, neg_label, by_bucket, zones)
    units = [(own.units, mapping) for own, mapping in parts if own.units]
    return with_units(total, _combine_units(units, plan, groups.size)) if units else total


def _combine_units(parts: Parts[Units], plan: Plan, n_segments: int) -> Units:
    """Add up the values of each unit that the parts have in the same new segment."""
    keys, places = parts[0][0].keys, None
    if any(own.keys is not keys for own, _ in parts):
        keys, places = UnitKeys.union([own.keys for own, _ in parts])
    segments, units = [], []
    for index, (own, mapping) in enumerate(parts):
        segment, unit = own.aggregate.groups.columns
        segments.append(mapping.take(segment))
        units.append(unit if places is None else places[index].take(unit))
    groups, at = Groups.empty(len(BY_UNIT)), np.empty(sum(map(len, units)), np.int64)
    if len(at):
        groups, codes, _ = crossed(
            Codes(joined(segments), n_segments), Codes(joined(units), keys.size)
        )
        assert codes is not None
        grouped.write_codes(codes, at)
    mappings = np.split(at, np.cumsum([len(own) for own in units[:-1]], dtype=np.int64))
    inner = [(own.aggregate, mapping) for (own, _), mapping in zip(parts, mappings, strict=True)]
    return Units(keys, combine(inner, plan.within_units, BY_UNIT, groups))


def first_split_unit(keys: Groups, plan: Plan) -> int | None:
    """Return the place of an averaged unit that the next key repeats with another resampled one."""
    if len(keys.columns) == (width := len(plan.average_over)):
        return None
    repeats = np.all([own[1:] == own[:-1] for own in keys.columns[:width]], axis=0)
    return int(np.argmax(repeats)) if repeats.any() else None


def with_units(aggregate: PartialAggregate, units: Units) -> PartialAggregate:
    """Give an aggregate its units, unless they cannot be resampled as its plan says."""
    plan, width = aggregate.plan, len(aggregate.plan.average_over)
    if plan.resample:
        check_buckets(aggregate.groups.size)
    if (place := first_split_unit(units.keys, plan)) is not None:
        first, second = units.keys.names(place + np.arange(2))
        raise ValueError(
            f"resample={list(plan.units)} splits a unit of average_over: "
            f"{listing(first[:width])} has rows with {listing(first[width:])} and with "
            f"{listing(second[width:])}; resample by the units or by something coarser"
        )
    return aggregate._replace(units=units)


def checked_weights(weights: Any) -> Floats:
    """Refuse the weights of groups if their total overflows."""
    with np.errstate(over="ignore"):
        total = weights.sum()
    errors.check_total_weight(1 if total < 1 else total)
    checked: Floats = weights
    return checked

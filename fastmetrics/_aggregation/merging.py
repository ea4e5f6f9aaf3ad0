"""Merges the aggregates of batches, partitions and saved files: at once, or through a buffer."""

from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from fastmetrics._accumulators.buckets import MAX_RESAMPLED_GROUPS
from fastmetrics._accumulators.merge_buffer import MergeBuffer
from fastmetrics._aggregation import buffering
from fastmetrics._aggregation.aggregate import GroupingSets, combine, one_negative
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.texts import are_strings
from fastmetrics._io.batches import Dropped
from fastmetrics._kernels.layout import N_BUCKETS
from fastmetrics._plan.breakdowns import title_of
from fastmetrics._plan.plan import Plan

_MIN_CAPACITY = 1 << 14  # entries that may wait, however small the total
_PART_COST = 64  # the memory of an aggregate's own objects, in entries
_MAX_WEIGHT = 1e80  # below it, no number of parts can overflow


def merge(parts: Sequence[GroupingSets]) -> GroupingSets:
    """Add up aggregates of one plan, and sort any rows that they still hold."""
    total = parts[0]
    if len(parts) > 1:
        plan, merged = reduce(Plan.joined_with, (part.plan for part in parts)), []
        for by, *aggregates in zip(plan.breakdowns, *(p.aggregates for p in parts), strict=True):
            if any(own.by != by for own in aggregates):
                raise ValueError(f"{title_of(by)!r} names a column in only some of the data")
            groups, places = Groups.union([own.groups for own in aggregates])
            merged.append(combine([*zip(aggregates, places, strict=True)], plan, by, groups))
        warnings = tuple(dict.fromkeys(text for part in parts for text in part.warnings))
        total = GroupingSets(tuple(merged), Dropped.total(part.dropped for part in parts), warnings)
    return total.mapped(lambda own: own.mapped(buffering.flushed))


def detached(sets: GroupingSets) -> GroupingSets:
    """In a new batch's aggregates, copy the rows that their source may reuse."""
    for own in sets.aggregates:
        for values in own.finest.models.values():
            values.update({a: buffering.detached(value) for a, value in values.items()})
    return sets


class StreamBuffer(MergeBuffer[GroupingSets]):
    """For the batches of one call. Any may wait, since an error ends the call whenever it comes."""

    def merge(self, parts: list[GroupingSets]) -> GroupingSets:
        return merge(parts)

    def size(self, part: GroupingSets) -> int:
        size = 0
        for own in part.aggregates:
            size += _PART_COST + own.finest.groups.size * (
                N_BUCKETS if own.plan.keeps_buckets else 1
            )
            for values in own.finest.models.values():
                size += sum(map(buffering.size, values.values()))
        return size

    def capacity(self, total: GroupingSets) -> int:
        return max(_MIN_CAPACITY, self.size(total))


class _Signature(NamedTuple):
    plan: Plan
    types: list[Hashable]  # of the keys and the values
    neg_label: Any
    n_groups: int  # or more, if parts share some
    max_groups: int


class CheckedBuffer(StreamBuffer):
    """For ``+`` and `Metrics.update`, which must refuse a part when it is given."""

    def signature(self, part: GroupingSets) -> _Signature | None:
        plan, types, n_groups = part.plan, list[Hashable](), 0
        max_groups = MAX_RESAMPLED_GROUPS if plan.resample else Groups.limit()[0]
        if plan.unit_columns != plan.average_over:  # so the sum may split a unit
            return None
        for own in part.aggregates:
            if own.weights is not None and own.weights.max(initial=0) > _MAX_WEIGHT:
                return None
            types.append(own.by)
            for keys in own.groups.columns + (own.units.keys.columns if own.units else ()):
                are_mixed = keys.dtype == object and not are_strings(keys)
                types.append(None if are_mixed else keys.dtype.str)
            for values in own.finest.models.values():
                for accumulator, value in values.items():
                    found, most = buffering.signature(accumulator, value)
                    types.append(found)
                    max_groups = min(max_groups, most)
            n_groups = max(n_groups, own.groups.size, own.finest.groups.size)
        signature = _Signature(plan, types, part.first.neg_label, n_groups, max_groups)
        return None if None in types else signature

    def joint_signature(self, own: _Signature, new: _Signature) -> _Signature | None:
        plan, n_groups = own.plan.joined_with(new.plan), own.n_groups + new.n_groups
        if own.types != new.types or n_groups > own.max_groups:
            return None
        same_negative = own.neg_label is new.neg_label
        neg_label = own.neg_label if same_negative else one_negative([own.neg_label, new.neg_label])
        return _Signature(plan, own.types, neg_label, n_groups, own.max_groups)

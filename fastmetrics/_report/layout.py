"""Lays estimates out as a table: names their fields, takes their intervals and orders the rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics._accumulators.base import joined
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._estimates.estimate import Bounds, Ends, Estimate
from fastmetrics._estimates.sections import Section
from fastmetrics._inputs.errors import holding_undefined
from fastmetrics._inputs.keys import objects
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._metrics.fields import Field
from fastmetrics._plan.breakdowns import names_of, title_of
from fastmetrics._report.segments import Segments
from fastmetrics._report.table import ALL_ROWS, Table

Estimator: TypeAlias = Callable[[PartialAggregate], list[Section]]


class _Column(NamedTuple):
    values: Array
    bounds: Bounds | None = None
    estimate: Estimate | None = None  # unless these are its ends
    blank: Array | None = None


def _of_estimate(field: Field, own: Estimate, ci: float | None) -> Iterator[tuple[str, _Column]]:
    yield field.name, _Column(own.value, own.bounds, own, own.blank)
    if ci is not None and own.has_interval:
        low, high, low_bounds, high_bounds = own.ends(ci)
        yield field.at("low"), _Column(low, low_bounds, None, own.blank)
        yield field.at("high"), _Column(high, high_bounds, None, own.blank)


def _columns(
    estimates: Mapping[str, Estimate], contrasts: Mapping[Field, Estimate], ci: float | None
) -> dict[str, _Column]:
    """Give each metric its ends, then its contrasts with theirs, and then any hard bounds."""
    columns: dict[str, _Column] = {}
    for name, estimate in estimates.items():
        columns.update(_of_estimate(Field(name), estimate, ci))
        for field, contrast in contrasts.items():
            if field.name in estimates:
                raise ValueError(
                    f"{field.name!r} is both a metric and the {field.operation} of "
                    f"{field.metric!r}; give the formula another name"
                )
            columns.update(_of_estimate(field, contrast, ci) if field.metric == name else ())
        if estimate.recipe.binning.hard_bounds and estimate.bounds:
            least, most = map(_Column, estimate.bounds)
            columns |= {Field(name).at("min"): least, Field(name).at("max"): most}
    return columns


def lay_out(
    total: PartialAggregate,
    breakdowns: Sequence[PartialAggregate],
    estimate: Estimator,
    ci: float | None,
    names_breakdowns: bool = False,
) -> Table:
    """Estimate all rows together and then the segments. The rows of one segment lie together."""
    breakdowns = [own for own in breakdowns if own.by]
    by = tuple(names_of(own.by) for own in breakdowns)
    segments = Segments(by, tuple(own.groups for own in breakdowns))
    sources = zip([total, *breakdowns], [ALL_ROWS, *segments.offsets], strict=False)
    with quietly(), holding_undefined():
        found = [
            (own, s, first) for own, first in sources if own.groups.size for s in estimate(own)
        ]
        parts = [
            _names(own, s, names_breakdowns) | _columns(s.estimates, s.contrasts, ci)
            for own, s, _ in found
        ]
        bases = [_columns(section.base, {}, ci) for _, section, _ in found]
    groups = [s.index.group + first if first else s.index.group for _, s, first in found]
    group, are_interleaved = (
        joined(groups),
        len(found) > 1 and found[1][2] == ALL_ROWS != found[-1][2],
    )
    order = group.argsort(kind="stable") if are_interleaved else None
    stack = _Stack(list(map(len, groups)), order)
    integers, counts, bounds, blank, ends = set(), set(), {}, {}, {}
    group = group if order is None else group[order]
    table = Table({}, segments, group, level=ci, is_resampled=bool(total.plan.resample))
    for name in max(parts, key=len):
        own = [part.get(name) for part in parts]
        values = table.columns[name] = stack.of([column and column.values for column in own])
        estimates = [column and column.estimate for column in own]
        if not all(column and column.blank is None for column in own):
            blank[name] = stack.of(list(map(_blanks, own, stack.lengths)))
        if any(column and column.bounds for column in own):
            bounds[name] = stack.of_pairs([c and (c.bounds or (c.values, c.values)) for c in own])
        if ci is not None and any(e and e.has_interval for e in estimates):
            ends[name] = partial(stack.of_ends, estimates)
        are_counts = all(e.recipe.is_count or name == "support" for e in estimates if e)
        if any(estimates) and are_counts and Field.parse(name).operation != "ratio":
            counts.add(name)
        if any(estimates) and all(e.is_integer for e in estimates if e):
            integers.add(name)
            table.columns[name] = values if np.isnan(values).any() else values.astype(np.int64)
    names = {name for own in bases for name in own}
    base = {n: stack.of([own[n].values if n in own else None for own in bases]) for n in names}
    table = table._replace(integers=frozenset(integers), bounds=bounds, blank=blank)
    return table._replace(base=base, ends=ends, counts=frozenset(counts))


def _blanks(column: _Column | None, length: int) -> Array:
    return np.full(length, not column) if not column or column.blank is None else column.blank


def _names(source: PartialAggregate, section: Section, with_title: bool) -> dict[str, _Column]:
    """Return the columns that come before the metrics."""
    _, group, labels, covers_classes = section.index
    columns = {"model": _repeated(section.model, len(group))}
    if with_title:
        columns["breakdown"] = _repeated(title_of(source.by) or None, len(group))
    columns["n_rows"] = source.sizes if labels is None else source.sizes[group]
    if covers_classes or labels is not None:
        columns["label"] = np.full(len(group), None) if labels is None else labels.astype(object)
    return {name: _Column(values) for name, values in columns.items()}


def _repeated(name: str | None, length: int) -> Array:
    """Hold one object for all rows."""
    return np.broadcast_to(objects([name]), length)


def _is_repeated(column: Array) -> bool:
    return column.dtype == object and column.strides == (0,) and len(column) > 0


class _Stack(NamedTuple):
    """Joins an array from each section, in the order of the rows. None stands for NaN."""

    lengths: list[int]
    order: Array | None

    def of(self, arrays: Sequence[Array | None]) -> Array:
        pairs = zip(arrays, self.lengths, strict=True)
        filled = [np.full(length, np.nan) if array is None else array for array, length in pairs]
        if all(map(_is_repeated, filled)) and len({own[0] for own in filled}) == 1:
            return _repeated(filled[0][0], sum(self.lengths))
        if self.order is not None:
            return joined(filled).take(self.order)
        return joined(filled) if len(filled) > 1 else filled[0].copy()

    def of_pairs(self, pairs: Sequence[Bounds | None]) -> Bounds:
        first, second = zip(*(pair or (None, None) for pair in pairs), strict=True)
        return self.of(first), self.of(second)

    def of_ends(self, estimates: list[Estimate | None], level: float) -> Ends:
        each = [own.ends(level) if own else None for own in estimates]
        low, high = self.of_pairs([own and own[:2] for own in each])
        if not any(own and own.low_bounds for own in each):
            return Ends(low, high)
        lows = self.of_pairs([own and (own.low_bounds or (own.low, own.low)) for own in each])
        highs = self.of_pairs([own and (own.high_bounds or (own.high, own.high)) for own in each])
        return Ends(low, high, lows, highs)

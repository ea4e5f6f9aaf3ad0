"""Lays estimates out as a table: names their fields, takes their intervals and orders the rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators.base import joined
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._estimates.estimate import Bounds, Estimate
from fastmetrics._estimates.sections import Section
from fastmetrics._inputs.errors import holding_undefined
from fastmetrics._inputs.keys import objects
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._metrics.fields import Field
from fastmetrics._plan.keys import names_of
from fastmetrics._report.table import ALL_ROWS, Table

RANKING_LEVEL = 0.95
"""The level of the intervals by which segments are ranked, whatever the report's own."""


class _Column(NamedTuple):
    values: Array
    bounds: Bounds | None = None
    estimate: Estimate | None = None  # unless these are its ends


def _of_estimate(field: Field, own: Estimate, ci: float | None) -> Iterator[tuple[str, _Column]]:
    yield field.name, _Column(own.value, own.bounds, own)
    if ci is not None and own.has_interval:
        low, high, low_bounds, high_bounds = own.ends(ci)
        yield field.at("low"), _Column(low, low_bounds)
        yield field.at("high"), _Column(high, high_bounds)


def _columns(
    estimates: Mapping[str, Estimate], contrasts: Mapping[Field, Estimate], ci: float | None
) -> dict[str, _Column]:
    """Give each metric its ends, then its contrasts with theirs, and then any hard bounds."""
    columns: dict[str, _Column] = {}
    for name, estimate in estimates.items():
        columns.update(_of_estimate(Field(name), estimate, ci))
        for field, contrast in contrasts.items():
            columns.update(_of_estimate(field, contrast, ci) if field.metric == name else ())
        if estimate.recipe.binning.hard_bounds and estimate.bounds:
            columns[Field(name).at("min")], columns[Field(name).at("max")] = map(
                _Column, estimate.bounds
            )
    return columns


def lay_out(
    aggregate: PartialAggregate,
    sections_of: Callable[[PartialAggregate], list[Section]],
    ci: float | None,
) -> Table:
    """Estimate all rows together and then the segments. The rows of one segment lie together."""
    levels = [aggregate.rolled_up(()), aggregate][
        : 1 + bool(aggregate.by and aggregate.groups.size)
    ]
    with quietly(), holding_undefined():
        found = [(level, section) for level in levels for section in sections_of(level)]
        parts = [_columns(section.estimates, section.contrasts, ci) for _, section in found]
        bases = [_columns(section.base, {}, ci) for _, section in found]
    lengths = [len(section.index.group) for _, section in found]
    group = joined(
        [s.index.group if level.by else np.full(len(s.index.group), ALL_ROWS) for level, s in found]
    )
    order = group.argsort(kind="stable") if len(found) > len(levels) > 1 else None

    def stacked(arrays: Sequence[Array | None]) -> Array:
        filled = [
            np.full(n, np.nan) if a is None else a for a, n in zip(arrays, lengths, strict=True)
        ]
        if order is not None:
            return joined(filled).take(order)
        return joined(filled) if len(filled) > 1 else filled[0].copy()

    def stacked_pairs(pairs: Sequence[Bounds | None]) -> Bounds:
        first, second = zip(*(pair or (None, None) for pair in pairs), strict=True)
        return stacked(first), stacked(second)

    def ranking_ends(estimates: list[Estimate | None]) -> Bounds:
        return stacked_pairs([own.ends(RANKING_LEVEL)[:2] if own else None for own in estimates])

    table = Table(
        {
            "model": stacked([objects([s.model]).repeat(len(s.index.group)) for _, s in found]),
            "n_rows": stacked(
                [
                    level.sizes if s.index.labels is None else level.sizes[s.index.group]
                    for level, s in found
                ]
            ),
        },
        names_of(aggregate.by),
        aggregate.groups,
        group if order is None else group.take(order),
    )
    if found[0][1].index.covers_classes:
        table.columns["label"] = stacked([_labels(section) for _, section in found])
    integers, bounds, blank, ends = set(), {}, {}, {}
    for name in max(parts, key=len):
        own = [part.get(name) for part in parts]
        values = table.columns[name] = stacked([column and column.values for column in own])
        estimates = [column and column.estimate for column in own]
        if not all(own):
            blank[name] = stacked(
                [np.full(n, c is None) for c, n in zip(own, lengths, strict=True)]
            )
        if any(column and column.bounds for column in own):
            bounds[name] = stacked_pairs([c and (c.bounds or (c.values, c.values)) for c in own])
        if (
            ci not in (None, RANKING_LEVEL)
            and table.by
            and any(e and e.has_interval for e in estimates)
        ):
            ends[name] = partial(ranking_ends, estimates)
        if any(estimates) and all(e.is_integer for e in estimates if e):
            integers.add(name)
            table.columns[name] = values if np.isnan(values).any() else values.astype(np.int64)
    base = {
        name: stacked([own[name].values if name in own else None for own in bases])
        for name in set().union(*bases)
    }
    return table._replace(
        integers=frozenset(integers), bounds=bounds, blank=blank, ranking_ends=ends, base=base
    )


def _labels(section: Section) -> Array:
    labels = section.index.labels
    return np.full(len(section.index.group), None) if labels is None else labels.astype(object)

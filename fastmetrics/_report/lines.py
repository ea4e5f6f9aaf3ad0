"""The lines of a report as columns, from which rows are built only when they are read."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.keys import as_keys, objects
from fastmetrics._kernels.layout import Array, Floats

Row: TypeAlias = dict[str, Any]
Ranges: TypeAlias = Mapping[str, tuple[Floats, Floats]]
"""The least and the most that a field can be, where `max_bins` has left it uncertain."""

NAMES = ("model", "segment", "label")
"""The fields that name a row. All others are numbers."""

ALL_ROWS = -1


class Lines(NamedTuple):
    """An array for each field but `segment`, for which `group` points into `groups`."""

    columns: dict[str, Array]
    by: tuple[str, ...]
    groups: Groups
    group: Array
    whole: frozenset[str]  # fields of integers, which are floats where some are undefined
    ranges: Ranges
    blank: Mapping[str, Array] = {}  # marks the lines on which a field has no meaning
    directions: Mapping[str, str] = {}  # which values of each metric are better
    ranking_ends: Mapping[str, tuple[Floats, Floats]] = {}  # 95% intervals, beside another level
    baseline: Mapping[str, Array] = {}  # the fields of each line's baseline that `where` also asks

    def some(self, which: Array) -> "Lines":
        """Return the lines at some places."""
        return self._replace(
            columns={name: column[which] for name, column in self.columns.items()},
            group=self.group[which],
            ranges=_some_ends(self.ranges, which),
            blank={name: marks[which] for name, marks in self.blank.items()},
            ranking_ends=_some_ends(self.ranking_ends, which),
            baseline={name: column[which] for name, column in self.baseline.items()},
        )

    def rows(self, which: Array | slice = slice(None)) -> list[Row]:
        """Build some rows."""
        group = self.group[which]
        names = iter(self.groups.names(group[group != ALL_ROWS]) if self.by else ())
        segments = [None if g == ALL_ROWS else next(names) for g in group.tolist()]
        fields = {"model": [], "segment": segments}
        for name, column in self.columns.items():
            values = column[which].tolist()
            if name in self.whole and column.dtype.kind == "f":
                values = [x if math.isnan(x) else int(x) for x in values]
            fields[name] = values
        return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]

    def with_blanks(self, rows: list[Row], which: Array) -> list[Row]:
        """Copy the rows of some places, with None for a field that has no meaning on its line."""
        blanks = {name: marks[which] & (which >= 0) for name, marks in self.blank.items()}
        return [
            row | {n: None for n, marks in blanks.items() if marks[i] and _is_nan(row.get(n))}
            for i, row in enumerate(rows)
        ]

    def places_of(self, rows: Sequence[Row]) -> Array:
        """Find the line of each row by its names, wherever its owner has moved it; or else -1."""
        columns = {name: self.columns[name] for name in NAMES if name in self.columns}
        own = self._replace(columns=columns).rows()
        places = {_names(row): place for place, row in enumerate(own)}
        return np.array([places.get(_names(row), -1) for row in rows], np.int64)

    @classmethod
    def of_rows(cls, rows: Sequence[Row]) -> "Lines":
        """Undo `rows`, for a report that was pickled as such."""
        fields = {name: [row[name] for row in rows] for name in rows[0]}
        segments = fields.pop("segment")
        named = [s if isinstance(s, list) else [s] for s in segments if s is not None]
        keys = tuple(as_keys(column, one_type=False) for column in zip(*named, strict=True))
        has_segment = np.array([segment is not None for segment in segments])
        group = np.where(has_segment, has_segment.cumsum() - 1, ALL_ROWS)
        columns = {n: objects(v) if n in NAMES else np.array(v) for n, v in fields.items()}
        by = tuple(f"segment_{i}" if len(keys) > 1 else "segment" for i in range(len(keys)))
        return cls(columns, by, Groups(keys, tuple([] for _ in keys)), group, frozenset(), {})


def _some_ends(ends: Ranges, which: Array) -> Ranges:
    return {name: (least[which], most[which]) for name, (least, most) in ends.items()}


def _names(row: Row) -> str:
    return repr([row.get(name) for name in NAMES])


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)

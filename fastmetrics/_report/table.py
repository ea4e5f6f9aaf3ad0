"""A report as columns, from which rows are built only when they are read."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._estimates.estimate import RANKING_LEVEL, Bounds, Ends
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.keys import as_keys, objects
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import Field, interval_names
from fastmetrics._report.segments import Segments, values_of

Row: TypeAlias = dict[str, Any]

NAMES = ("model", "breakdown", "segment", "label")
"""The fields that name a row. All others are numbers."""

ALL_ROWS = -1
"""The group of a row that is about all input rows together."""

_PICKLED = {name: name for name in ("columns", "group", "blank", "directions", "counts", "failed")}
_PICKLED |= {"integers": "whole", "bounds": "ranges", "base": "baseline"}


class Table(NamedTuple):
    """An array for each field but `segment`, for which `group` points into `segments`."""

    columns: dict[str, Array]
    segments: Segments
    group: Array
    integers: frozenset[str] = frozenset()  # these fields are floats where some are undefined
    bounds: Mapping[str, Bounds] = {}
    blank: Mapping[str, Array] = {}  # marks the rows in which a field has no meaning
    directions: Mapping[str, str] = {}  # which values of each requested metric are better
    ends: Mapping[str, Callable[[float], Ends]] = {}  # each field's interval, at any level
    base: Mapping[str, Array] = {}  # the fields of each row's baseline that `where` also tests
    level: float | None = None  # of the intervals that it shows
    is_resampled: bool = False  # and so `ends` can serve a gate at any level
    counts: frozenset[str] = frozenset()  # the fields that count rows, or sum their weights
    failed: Mapping[str, Array] = {}  # marks the rows that fail each requirement that was checked

    def select(self, which: Array) -> "Table":
        """Return the rows at some places."""

        def of_pair(pair: Bounds) -> Bounds:
            return pair[0][which], pair[1][which]

        def of_ends(find: Callable[[float], Ends], level: float) -> Ends:
            ends = find(level)
            return Ends(*of_pair(ends[:2]), *(pair and of_pair(pair) for pair in ends[2:]))

        return self._replace(
            columns={name: column[which] for name, column in self.columns.items()},
            group=self.group[which],
            bounds={name: of_pair(pair) for name, pair in self.bounds.items()},
            blank={name: marks[which] for name, marks in self.blank.items()},
            ends={name: partial(of_ends, find) for name, find in self.ends.items()},
            base={name: column[which] for name, column in self.base.items()},
            failed={text: marks[which] for text, marks in self.failed.items()},
        )

    def field(self, name: str) -> Field:
        """Take the name of a column apart."""
        return Field.parse(name, self.directions)

    def at_level(self, level: float, fields: Iterable[str]) -> "Table":
        """Give some fields the intervals of another level."""
        columns, bounds = dict(self.columns), dict(self.bounds)
        for field in fields if level != self.level else ():
            names, ends = interval_names(field), self.ends[field](level)
            columns |= dict(zip(names, ends[:2], strict=True))
            bounds |= {name: pair for name, pair in zip(names, ends[2:], strict=True) if pair}
        return self._replace(columns=columns, bounds=bounds, level=level)

    @property
    def approximate(self) -> list[str]:
        """The fields that merged scores have left uncertain in some row."""
        return [name for name, (least, most) in self.bounds.items() if (least < most).any()]

    def segment_names(self, which: Array | slice = slice(None)) -> list[Any]:
        """Return the field `segment` of some rows."""
        group = self.group[which]
        names = iter(self.segments.names(group[group != ALL_ROWS]))
        return [None if g == ALL_ROWS else next(names) for g in group.tolist()]

    def rows(self, which: Array | slice = slice(None)) -> list[Row]:
        """Build some rows."""
        fields: dict[str, list[Any]] = {name: [] for name in NAMES[:2] if name in self.columns}
        fields["segment"] = self.segment_names(which)
        for name, column in self.columns.items():
            values = column[which].tolist()
            if name in self.integers and column.dtype.kind == "f":
                values = [x if math.isnan(x) else int(x) for x in values]
            fields[name] = values
        return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]

    def with_blanks(self, rows: list[Row], which: Array) -> list[Row]:
        """Copy the rows of some places, with None for a field that has no meaning there."""
        blanks = {name: marks[which] & (which >= 0) for name, marks in self.blank.items()}
        return [
            row | {n: None for n, marks in blanks.items() if marks[i] and _is_nan(row.get(n))}
            for i, row in enumerate(rows)
        ]

    def places_of(self, rows: Sequence[Row]) -> Array:
        """Find the place of each row by its names, wherever the user has moved it; or else -1."""
        columns = {name: self.columns[name] for name in NAMES if name in self.columns}
        own = self._replace(columns=columns).rows()
        places = {_names(row): place for place, row in enumerate(own)}
        return np.array([places.get(_names(row), -1) for row in rows], np.int64)

    def to_pickle(self) -> dict[str, Any]:
        """Return what the pickle of a report holds. Its keys cannot change."""
        saved = {key: getattr(self, name) for name, key in _PICKLED.items()}
        ranked = self.ends if self.segments.by and self.level != RANKING_LEVEL else {}
        ends = {name: tuple(find(RANKING_LEVEL)[:2]) for name, find in ranked.items()}
        breakdowns = [(names, tuple(groups)) for names, groups in zip(*self.segments, strict=True)]
        return saved | {"breakdowns": breakdowns, "ranking_ends": ends, "level": self.level}

    @classmethod
    def from_pickle(cls, saved: dict[str, Any]) -> "Table":
        """Undo `to_pickle`. The oldest pickles lack some keys."""
        fields = {name: saved[key] for name, key in _PICKLED.items() if key in saved}
        ends = {
            name: partial(_ranking_ends, own) for name, own in saved.get("ranking_ends", {}).items()
        }
        found = saved["breakdowns"] if "breakdowns" in saved else [(saved["by"], saved["groups"])]
        by, groups = (names for names, _ in found if names), (Groups(*g) for n, g in found if n)
        return cls(
            **fields,
            segments=Segments(tuple(by), tuple(groups)),
            ends=ends,
            level=saved.get("level"),
        )

    @classmethod
    def of_rows(cls, rows: Sequence[Row]) -> "Table":
        """Undo `rows`, for a report that was pickled as such."""
        fields = {name: [row[name] for row in rows] for name in rows[0]}
        segments = fields.pop("segment")
        named = [values_of(s) for s in segments if s is not None]
        keys = tuple(as_keys(column, one_type=False) for column in zip(*named, strict=True))
        has_segment = np.array([segment is not None for segment in segments])
        group = np.where(has_segment, has_segment.cumsum() - 1, ALL_ROWS)
        columns = {n: objects(v) if n in NAMES else np.array(v) for n, v in fields.items()}
        by = tuple(f"segment_{i}" if len(keys) > 1 else "segment" for i in range(len(keys)))
        groups = Groups(keys, tuple([] for _ in keys))
        return cls(columns, Segments((by,), (groups,)) if by else Segments(), group)


def _ranking_ends(pair: Bounds, _level: float) -> Ends:
    """Stand in for `ends` in a copy, which has kept only those at `RANKING_LEVEL`."""
    return Ends(*pair)


def _names(row: Row) -> str:
    return repr([row.get(name) for name in NAMES])


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)

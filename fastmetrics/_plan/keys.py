"""The keys of breakdowns. A kind of key is a subclass of `Key`, and needs nothing elsewhere."""

import math
import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np

from fastmetrics._accumulators.described import Described
from fastmetrics._inputs import errors
from fastmetrics._inputs.coded import Coded
from fastmetrics._inputs.groups import Keys
from fastmetrics._inputs.keys import objects
from fastmetrics._inputs.numbers import as_numbers
from fastmetrics._inputs.options import NUMBER
from fastmetrics._io import times
from fastmetrics._io.request import Column, Role
from fastmetrics._io.segments import read_keys
from fastmetrics._kernels import encoding
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows

MAX_EDGES = 1000

_NUMBER = re.compile(f" *[+-]?{NUMBER} *")


@dataclass(frozen=True)
class Key(Described, saved_as="column", parameters=("column",)):
    """Makes a segment of each value of a column. Subclasses make segments in other ways."""

    column: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Return the key that an entry of `by` stands for, or None if it is of another kind."""
        return cls(text)

    @property
    def name(self) -> str:
        """What reports and `by` call it."""
        return self.column

    @property
    def source(self) -> Column:
        """The column that it reads."""
        return Column(self.column, Role.KEY)

    def as_column(self) -> "Key":
        """Return the key of a column that has this very name."""
        return Key(self.name)

    def read(self, values: Any) -> Keys:
        """Return the key of each row, or raise `RowError`."""
        return read_keys(values, self.column)

    def from_finer(self, finer: "Key", keys: Keys) -> Keys | None:
        """Derive this key's values from those of `finer`, or return None if that cannot be done."""
        return keys if finer == self else None


@dataclass(frozen=True)
class Bins(Key, saved_as="bins", parameters=("column", "edges", "spelling")):
    """Makes a segment of each range between some edges. A range includes its lower edge."""

    edges: tuple[float, ...]
    spelling: str = field(compare=False)

    @classmethod
    def parse(cls, text: str) -> Self | None:
        column, _, spelling = text.rpartition(":")
        numerals = spelling.split(",")
        if not column or len(numerals) > MAX_EDGES or not all(map(_NUMBER.fullmatch, numerals)):
            return None
        edges = tuple(float(numeral) + 0.0 for numeral in numerals)
        ascend = all(a < b for a, b in pairwise([-math.inf, *edges, math.inf]))
        return cls(column, edges, spelling) if ascend else None

    @property
    def name(self) -> str:
        return f"{self.column}:{self.spelling}"

    @property
    def source(self) -> Column:
        return Column(self.column, Role.NUMBER)

    @property
    def segments(self) -> list[str]:
        """The names of the ranges, in order."""
        edges = [repr(edge).removesuffix(".0") for edge in self.edges]
        return [f"<{edges[0]}", *(f"[{a}, {b})" for a, b in pairwise(edges)), f">={edges[-1]}"]

    def read(self, values: Any) -> Keys:
        if isinstance(values, Coded):
            values = objects(values.values).take(values.codes)
        return self._binned(as_numbers(values, self.column))

    def from_finer(self, finer: Key, keys: Keys) -> Keys | None:
        if finer == Key(self.column):
            return self._binned(as_numbers(keys.values, self.column))
        if type(finer) is not Bins or finer.column != self.column or {*self.edges} - {*finer.edges}:
            return None
        lowest = dict(zip(finer.segments, [-math.inf, *finer.edges], strict=True))
        return self._binned(np.array([lowest.get(name, np.nan) for name in keys.values], float))

    def _binned(self, numbers: Array) -> Keys:
        codes, names = np.empty(len(numbers), np.int32), self.segments
        try:
            map_rows(encoding.write_bins, len(codes), numbers, np.array(self.edges), codes)
        except BadRows:
            missing = errors.MISSING_VALUE.format("NaN")
            raise errors.row_error(self.column, missing, np.isnan(numbers)) from None
        return Keys(objects(names), codes, names)


@dataclass(frozen=True)
class Window(Key, saved_as="window", parameters=("column", "window")):
    """Makes a segment of each hour, day, week and so on, which is named by its start."""

    window: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        column, _, window = text.rpartition(":")
        return cls(column, window) if column and window in times.WINDOWS else None

    @property
    def name(self) -> str:
        return f"{self.column}:{self.window}"

    @property
    def source(self) -> Column:
        return Column(self.column, Role.TIME)

    def read(self, values: Any) -> Keys:
        return times.windows(super().read(values), self.window, self.column)

    def from_finer(self, finer: Key, keys: Keys) -> Keys | None:
        if finer == Key(self.column):
            keys = keys._replace(values=self._local(keys))
        elif not isinstance(finer, Window) or finer.column != self.column or not self._has(finer):
            return None
        return times.windows(keys, self.window, self.column)

    def _has(self, finer: "Window") -> bool:
        """Say whether each window of another key lies within one of these. Weeks span months."""
        is_shorter = times.WINDOWS.index(finer.window) <= times.WINDOWS.index(self.window)
        return is_shorter and (finer.window != "week" or self.window == "week")

    def _local(self, keys: Keys) -> Array:
        values, zone = keys.values, keys.zone
        if values.dtype != "M8[us]" or zone == "":
            return values
        if zone is None and (values == values.astype("M8[D]")).all():  # dates
            return values
        if zone is None or (local := times.from_utc(values, zone)) is None:
            raise ValueError(
                f"the evaluation does not know the time zone of {self.column!r}, or its parts had "
                f"different ones; evaluate again by {self.name!r}"
            )
        return local

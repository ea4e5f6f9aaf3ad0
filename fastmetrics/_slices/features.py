"""Reads a column of any container as numbers, times or categories, and sums up what it holds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics._accumulators.scored import Scored
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._inputs.coded import Coded, encode_array, encode_in_library
from fastmetrics._inputs.containers import is_missing, plain_column, to_array
from fastmetrics._inputs.keys import as_keys, segment_name
from fastmetrics._io import times
from fastmetrics._io.batches import Batch
from fastmetrics._io.gaps import missing_rows, rows_of
from fastmetrics._io.request import Role
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import Array, Codes
from fastmetrics._kernels.threads import map_tasks

MAX_COLUMNS = 1000
MAX_CATEGORIES = 100_000

_SKETCH_BINS = 4096
_CATEGORICAL = "category", "dictionary"


class Feature(NamedTuple):
    """Some rows of a column. ISO text is both times and categories, until all of it is known."""

    kind: Literal["number", "time", "category"]
    numbers: Array | None  # NaN where missing; times are in microseconds, by their own clock
    categories: Coded | None = None  # None where missing

    @classmethod
    def read(cls, column: Any, name: str) -> "Feature":
        """Convert a column, or raise `TypeError` if its values can make no condition."""
        if type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "iuf":
            return cls("number", column)
        dtype = str(getattr(column, "dtype", getattr(column, "type", "")))
        try:
            column = times.local_times(plain_column(column, name), name)
            if (coded := encode_in_library(column)) is not None:
                return cls._of_coded(coded, dtype.startswith(_CATEGORICAL))
            gaps = missing_rows(column)
            return cls._of_known(
                to_array(rows_of(column, ~gaps) if gaps.any() else column, name), gaps
            )
        except (ValueError, TypeError, NotImplementedError):
            raise TypeError(
                f"it holds {dtype:.40} values, and not numbers, times or text"
            ) from None

    @classmethod
    def _of_known(cls, known: Array, gaps: Array) -> "Feature":
        def spread(values: Array, filler: float) -> Array:
            if len(values) == len(gaps):
                return values
            full = np.full(len(gaps), filler)
            full[~gaps] = values
            return full

        if known.ndim != 1 or known.dtype.kind in "mcV":
            raise TypeError
        if known.dtype.kind in "iuf":
            return cls("number", spread(known, np.nan))
        if known.dtype.kind == "M":
            return cls("time", spread(microseconds(known), np.nan))
        is_flag = known.dtype.kind == "b"
        coded = Coded(known.view(np.uint8), [False, True]) if is_flag else encode_array(known, "")
        codes = spread(coded.codes, len(coded.values))
        return cls._of_coded(Coded(codes, [*coded.values, None]), False)

    @classmethod
    def _of_coded(cls, coded: Coded, is_categorical: bool) -> "Feature":
        are_known = np.ones(len(coded.values), bool)
        are_known[coded.missing_codes()] = False
        known = coded.values if are_known.all() else [x for x in coded.values if not is_missing(x)]
        kinds, table = set(map(type, known)), np.full(len(coded.values), np.nan)
        if any(issubclass(kind, tuple | list | dict) for kind in kinds):
            raise TypeError
        if kinds and all(issubclass(kind, date | np.datetime64) for kind in kinds):
            table[are_known] = microseconds(as_keys(known))
            return cls("time", table.take(coded.codes))
        if (
            not is_categorical
            and bool not in kinds
            and all(issubclass(k, Real | Decimal) for k in kinds)
        ):
            table[are_known] = known
            return cls("number", table.take(coded.codes))
        if kinds != {str} or not are_known.all():
            names = [None if is_missing(x) else segment_name(x) for x in coded.values]
            coded = Coded(coded.codes, names)
        if not known or (hours := times.times_of_text(known)) is None:
            return cls("category", None, coded)
        table[are_known] = microseconds(hours)
        return cls("time", table.take(coded.codes), coded)


def microseconds(moments: Array) -> Array:
    """Return times as numbers."""
    return moments.astype("M8[us]").view(np.int64).astype(np.float64)


class Profile(NamedTuple):
    """What a column holds. Profiles add, and the sum does not depend on the order of the rows."""

    kinds: frozenset[str] = frozenset()
    n_known: int = 0  # rows
    sketch: SortedCurves = SortedCurves.empty(1)  # of the finite numbers
    counts: Mapping[Any, int] = {}  # of each category
    problem: str | None = None  # why no slice can be cut from it

    def plus(self, other: "Profile") -> "Profile":
        """Add that of other rows."""
        if self.problem or other.problem:
            return Profile(problem=min(filter(None, [self.problem, other.problem])))
        counts = Counter(self.counts)
        counts.update(other.counts)
        kinds, sketch = self.kinds | other.kinds, self.sketch.merge(other.sketch, _SKETCH_BINS)
        if len(counts) > MAX_CATEGORIES and "category" in kinds:
            return Profile(problem=f"it has more than {MAX_CATEGORIES:,} categories")
        counts = counts if len(counts) <= MAX_CATEGORIES else Counter()
        return Profile(kinds, self.n_known + other.n_known, sketch, counts)

    def with_rows(self, column: Any, name: str) -> "Profile":
        """Add some rows."""
        if self.problem:
            return self
        try:
            kind, numbers, coded = Feature.read(column, name)
        except TypeError as error:
            return Profile(problem=str(error))
        n_known, sketch, counts = 0, SortedCurves.empty(1), Counter[Any]()
        if numbers is not None:
            n_known = len(numbers)
            if numbers.dtype.kind == "f" and not (are_finite := np.isfinite(numbers)).all():
                n_known, numbers = n_known - int(np.isnan(numbers).sum()), numbers[are_finite]
            sketch = _sketch_of(numbers, self.sketch.dropped) if len(numbers) else sketch
        if coded is not None:
            sizes = grouped.weigh(Codes(coded.codes, len(coded.values)))
            for code, size in zip(
                sizes.nonzero()[0].tolist(), sizes[sizes > 0].tolist(), strict=True
            ):
                counts[coded.values[code]] += size
            n_known = len(coded) - counts.pop(None, 0)
        return self.plus(Profile(frozenset([kind] * bool(n_known)), n_known, sketch, counts))


def _sketch_of(numbers: Array, least: Array | None) -> SortedCurves:
    if numbers.dtype.kind != "f" or numbers.dtype.itemsize not in (4, 8):
        low, high = (
            (int(numbers.min()), int(numbers.max())) if numbers.dtype.kind != "f" else (0, 1 << 62)
        )
        if low > -(1 << 31) and high < 1 << 31 and high - low < _SKETCH_BINS:
            codes = numbers if 0 <= low <= high < _SKETCH_BINS else numbers.astype(np.int32) - low
            first = 0 if codes is numbers else low
            sizes = grouped.weigh(Codes(codes, high - first + 1))
            values = np.flatnonzero(sizes)
            rows = Scored(np.zeros(len(values), bool), values + float(first), sizes[values] + 0.0)
            return SortedCurves.exact_floats(rows)
        numbers = numbers.astype(np.float64)
    return SortedCurves.within(
        Scored(np.zeros(len(numbers), bool), numbers, None), _SKETCH_BINS, least
    )


def features_of(batch: Batch) -> dict[str, Any]:
    """Return the columns of a batch that slices are cut from."""
    found = {name: own for (name, role), own in batch.values.items() if role is Role.FEATURE}
    if len(found) > MAX_COLUMNS:
        raise ValueError(
            f"slices are cut from at most {MAX_COLUMNS:,} columns, but there are {len(found):,}; "
            "name some as over"
        )
    return found


def profile_batches(batches: Iterable[Batch]) -> dict[str, Profile]:
    """Return the profile of each feature."""
    profiles: dict[str, Profile] = {}

    def add(columns: dict[str, Any]) -> None:
        jobs = [(profiles.get(name, Profile()), own, name) for name, own in columns.items()]
        found = map_tasks(lambda i: Profile.with_rows(*jobs[i]), len(jobs))
        profiles.update(zip(columns, found, strict=True))

    for batch in batches:
        add(features_of(batch) if batch.n_rows else {})
    return profiles


def add_profiles(parts: list[dict[str, Profile]]) -> dict[str, Profile]:
    """Add up those of several partitions."""
    total: dict[str, Profile] = {}
    for part in parts:
        total |= {name: total.get(name, Profile()).plus(own) for name, own in part.items()}
    return total

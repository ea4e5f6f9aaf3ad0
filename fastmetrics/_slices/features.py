"""Reads a column of any container as numbers, times or categories, and sums up what it holds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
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
from fastmetrics._io.units import buckets_of_rows
from fastmetrics._kernels import group_sums
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes
from fastmetrics._kernels.threads import map_tasks

MAX_COLUMNS = 1000
MAX_CATEGORIES = 100_000
MAX_VALUES = 254  # that each get a bin

_SKETCH_BINS = 4096
_SAMPLED_ROWS = 1 << 20
_NO_VALUES = SortedCurves.empty(1)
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
            full = np.full(len(gaps), filler, np.float32 if values.dtype == np.float32 else None)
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


def as_precise_as(numbers: Array, edges: Array) -> Array:
    """Round edges for a column of float32, so that its 0.7 is not below 0.7."""
    with np.errstate(over="ignore"):
        return edges.astype(np.float32).astype(np.float64) if numbers.dtype == np.float32 else edges


class Profile(NamedTuple):
    """What a column holds. Profiles add, and the sum does not depend on the order of the rows."""

    kinds: frozenset[str] = frozenset()
    n_known: int = 0  # rows; for floats, only whether there are any is certain
    exact: SortedCurves | None = _NO_VALUES  # the finite numbers, while few differ
    sketch: SortedCurves = _NO_VALUES  # bins of them; for floats, only of the sampled rows
    counts: Mapping[Any, int] = {}  # of each category
    problem: str | None = None  # why no slice can be cut from it

    def plus(self, other: "Profile") -> "Profile":
        """Add that of other rows."""
        if self.problem or other.problem:
            return Profile(problem=min(filter(None, [self.problem, other.problem])))
        counts, kinds = Counter(self.counts), self.kinds | other.kinds
        counts.update(other.counts)
        if len(counts) > MAX_CATEGORIES and "category" in kinds:
            return Profile(problem=f"it has more than {MAX_CATEGORIES:,} categories")
        counts = counts if len(counts) <= MAX_CATEGORIES else Counter()
        exact = self.exact and other.exact and _if_few(self.exact.merge(other.exact, None))
        sketch = self.sketch.merge(other.sketch, _SKETCH_BINS)
        return Profile(kinds, self.n_known + other.n_known, exact, sketch, counts)

    def with_rows(self, column: Any, name: str, sampled: Array | None = None) -> "Profile":
        """Add some rows, of which perhaps only some are `sampled`."""
        if self.problem:
            return self
        try:
            kind, numbers, coded = Feature.read(column, name)
        except TypeError as error:
            return Profile(problem=str(error))
        new = Profile() if numbers is None else self._of_numbers(numbers, sampled)
        if coded is not None:
            sizes, counts = group_sums.weigh(Codes(coded.codes, len(coded.values))), Counter[Any]()
            for code in sizes.nonzero()[0].tolist():
                counts[coded.values[code]] += int(sizes[code])
            new = new._replace(n_known=len(coded) - counts.pop(None, 0), counts=counts)
        return self.plus(new._replace(kinds=frozenset([kind] * bool(new.n_known))))

    def _of_numbers(self, numbers: Array, sampled: Array | None) -> "Profile":
        is_sampled = sampled is not None and numbers.dtype.kind == "f"
        some = numbers.take(sampled) if is_sampled else numbers  # type: ignore[arg-type]
        sketch = _sketch_of(some, self.sketch.dropped)
        exact = _if_few(sketch)
        if exact and is_sampled:
            some, exact = numbers, self.exact and _if_few(_sketch_of(numbers, None))
        n_missing = np.count_nonzero(np.isnan(some)) if some.dtype.kind == "f" else 0
        return Profile(n_known=len(some) - int(n_missing), exact=exact, sketch=sketch)


def _if_few(values: SortedCurves) -> SortedCurves | None:
    return values if values.dropped is None and len(values.bin_max) <= MAX_VALUES else None


def _sketch_of(numbers: Array, least: Array | None) -> SortedCurves:
    """Bin the finite ones of some numbers, as `max_bins` bins scores."""
    if numbers.dtype.kind != "f" and (counted := _counted(numbers)):
        return counted
    numbers = numbers if numbers.dtype in ("f4", "f8") else numbers.astype(np.float64)
    numbers = numbers if (are_finite := np.isfinite(numbers)).all() else numbers[are_finite]
    rows = Scored(np.zeros(len(numbers), bool), numbers, None)
    return SortedCurves.within(rows, _SKETCH_BINS, least) if len(numbers) else _NO_VALUES


def _counted(integers: Array) -> SortedCurves | None:
    """Count integers that lie close together. Those from 0 up take only one pass."""
    low, sizes = 0, group_sums.count_rows(Codes(integers, _SKETCH_BINS))
    if sizes is None and -(2**31) < (low := int(integers.min())) <= integers.max() < min(
        low + _SKETCH_BINS, 2**31
    ):
        sizes = group_sums.count_rows(Codes(integers.astype(np.int32) - low, _SKETCH_BINS))
    if sizes is None:
        return None
    values = np.flatnonzero(sizes)
    return SortedCurves.exact_floats(Scored(values < 0, values + float(low), sizes[values] + 0.0))


def features_of(batch: Batch) -> dict[str, Any]:
    """Return the columns of a batch that slices are cut from."""
    found = {name: own for (name, role), own in batch.values.items() if role is Role.FEATURE}
    if len(found) > MAX_COLUMNS:
        raise ValueError(
            f"slices are cut from at most {MAX_COLUMNS:,} columns, but there are {len(found):,}; "
            "name some as over"
        )
    return found


def profile_batches(
    n_rows: int, batches: Iterable[Batch], first_row: int = 0
) -> dict[str, Profile]:
    """Return the profile of each feature, given the number of rows of all batches anywhere.

    Of very many rows, those of some buckets are enough to place the edges of bins.
    """
    profiles: dict[str, Profile] = {}
    n_buckets = max(N_BUCKETS * _SAMPLED_ROWS // n_rows, N_BUCKETS // 8)

    def add(columns: dict[str, Any], sampled: Array | None) -> None:
        jobs = [(profiles.get(name, Profile()), own, name) for name, own in columns.items()]
        found = map_tasks(lambda i: Profile.with_rows(*jobs[i], sampled), len(jobs))
        profiles.update(zip(columns, found, strict=True))

    for batch, buckets in with_buckets(batches, first_row):
        add(
            features_of(batch),
            np.flatnonzero(buckets < n_buckets) if n_buckets < N_BUCKETS else None,
        )
    return profiles


def with_buckets(batches: Iterable[Batch], first_row: int) -> Iterator[tuple[Batch, Array]]:
    """Yield the batches that have rows. Where rows are the units, they count from `first_row`."""
    for batch in (own for own in batches if own.n_rows):
        buckets = batch.buckets
        yield batch, buckets_of_rows(first_row, batch.n_rows) if buckets is None else buckets
        first_row += batch.n_rows


def add_profiles(parts: list[dict[str, Profile]]) -> dict[str, Profile]:
    """Add up those of several partitions."""
    total: dict[str, Profile] = {}
    for part in parts:
        total |= {name: total.get(name, Profile()).plus(own) for name, own in part.items()}
    return total

"""Sums up what each column holds, so that its bins can be chosen."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.scored import Scored
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._io.batches import Batch, with_buckets
from fastmetrics._kernels import group_sums
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._slices.features import Feature, features_of

MAX_CATEGORIES = 100_000
MAX_VALUES = 254  # that each get a bin
_SKETCH_BINS = 4096
_SAMPLED_ROWS = 1 << 20
_NO_VALUES = SortedCurves.empty(1)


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
        return self.plus(new._replace(kinds=frozenset([kind] if new.n_known else [])))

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
    if numbers.dtype.kind != "f" and (counted := _sketch_by_counting(numbers)):
        return counted
    numbers = numbers if numbers.dtype in ("f4", "f8") else numbers.astype(np.float64)
    numbers = numbers if (are_finite := np.isfinite(numbers)).all() else numbers[are_finite]
    rows = Scored(np.zeros(len(numbers), bool), numbers, None)
    return SortedCurves.within(rows, _SKETCH_BINS, least) if len(numbers) else _NO_VALUES


def _sketch_by_counting(integers: Array) -> SortedCurves | None:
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

    for batch in with_buckets((own for own in batches if own.n_rows), first_row):
        assert batch.buckets is not None
        is_sampled = n_buckets < N_BUCKETS
        add(features_of(batch), np.flatnonzero(batch.buckets < n_buckets) if is_sampled else None)
    return profiles


def add_profiles(parts: list[dict[str, Profile]]) -> dict[str, Profile]:
    """Add up those of several partitions."""
    total: dict[str, Profile] = {}
    for part in parts:
        total |= {name: total.get(name, Profile()).plus(own) for name, own in part.items()}
    return total

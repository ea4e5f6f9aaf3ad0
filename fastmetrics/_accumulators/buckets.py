"""Any accumulator with the bucket as one more key of its group axis, and without each bucket."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Parts, Rows, T
from fastmetrics._accumulators.by_class import CLASS_CURVES, CLASS_LIST, ClassCurves
from fastmetrics._accumulators.curves import CURVES, ScoreCurves
from fastmetrics._accumulators.forecasts import LEVELS
from fastmetrics._accumulators.left_out import LeftOutCurves
from fastmetrics._accumulators.pairs import LeftOutPairs, Pairs
from fastmetrics._accumulators.queries import QueryMean, QuerySums
from fastmetrics._accumulators.stored import Arrays, Header, Totals
from fastmetrics._accumulators.tagged import Tagged, TaggedCurves
from fastmetrics._kernels.layout import MAX_BUCKETS, N_BUCKETS, Array, Floats

MAX_RESAMPLED_GROUPS = MAX_BUCKETS // N_BUCKETS


def check_buckets(n_groups: int) -> None:
    """Refuse more segments than can be resampled."""
    if n_groups > MAX_RESAMPLED_GROUPS:
        raise ValueError(
            f"resample keeps {N_BUCKETS} buckets for each of {n_groups:,} segments, which passes "
            f"the limit of {MAX_BUCKETS:,} buckets, or {MAX_RESAMPLED_GROUPS:,} segments"
        )


@dataclass(frozen=True)
class InBuckets(Accumulator[Any], saved_as="by_bucket", parameters=("inner",)):
    """The sums of `inner`, whose group ``g * N_BUCKETS + b`` is bucket b of group g."""

    inner: Accumulator[Any]

    @property
    def name(self) -> str:
        return f"blocks_of_{self.inner.name}"

    @property
    def unbucketed(self) -> Accumulator[Any]:
        return self.inner

    def summarise(self, rows: Rows) -> Any:
        return self.inner.summarise(rows._replace(codes=rows.bucket_codes))

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Any]:
        return self.inner.summarise_each([r._replace(codes=r.bucket_codes) for r in breakdowns])

    def combine(self, parts: Parts[Any], n_groups: int) -> Any:
        buckets = np.arange(N_BUCKETS)
        by_bucket = [(value, (at[:, None] * N_BUCKETS + buckets).ravel()) for value, at in parts]
        return self.inner.combine(by_bucket, n_groups * N_BUCKETS)

    def collapse(self, value: Any, n_groups: int) -> Any:
        return self.inner.combine([(value, np.arange(n_groups).repeat(N_BUCKETS))], n_groups)

    def to_arrays(self, value: Any) -> tuple[Header, Arrays]:
        return self.inner.to_arrays(value)

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Any:
        return self.inner.from_arrays(header, arrays, n_groups * N_BUCKETS)

    def check(self, value: Any, totals: Totals) -> None:
        self.inner.check(self.by_bucket(value), totals.by_bucket())


@dataclass(frozen=True)
class QueriesInBuckets(InBuckets, saved_as="queries_by_bucket", parameters=("inner",)):
    """The buckets lie side by side, so that the sums over unsplit queries have them too."""

    inner: QueryMean

    @property
    def _wide(self) -> QueryMean:
        return replace(self.inner, n_buckets=N_BUCKETS)

    def summarise(self, rows: Rows) -> QuerySums:
        return self._wide.summarise(rows)

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[QuerySums]:
        return self._wide.summarise_each(breakdowns)

    def combine(self, parts: Parts[QuerySums], n_groups: int) -> QuerySums:
        return self._wide.combine(parts, n_groups)

    def collapse(self, value: QuerySums, n_groups: int) -> QuerySums:
        unsplit = None if value.unsplit is None else value.unsplit.reshape(-1, 2).sum(axis=0)
        return QuerySums(value.within.reshape(n_groups, N_BUCKETS, 2).sum(axis=1), unsplit)

    def by_bucket(self, value: QuerySums) -> QuerySums:
        return QuerySums(value.within.reshape(-1, 2))

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> QuerySums:
        return self._wide.from_arrays(header, arrays, n_groups)


def in_buckets(accumulator: Accumulator[Any], binned: bool) -> list[Accumulator[Any]]:
    """Return what keeps an accumulator by bucket. Binned curves stay too, for their `bin_max`."""
    if accumulator in (CLASS_LIST, LEVELS):
        return [accumulator]
    untagged = [accumulator] if binned else []
    if isinstance(accumulator, ScoreCurves):
        return [TaggedCurves(accumulator), *untagged]
    if accumulator == CLASS_CURVES:
        return [ClassCurves(TaggedCurves(CURVES)), *untagged]
    if isinstance(accumulator, QueryMean):
        return [QueriesInBuckets(accumulator)]
    return [InBuckets(accumulator)]


def others(weights: Floats) -> Floats:
    """For each bucket of each group, return the sum of the other buckets, without a subtraction."""
    table, sums = weights.reshape(-1, N_BUCKETS), np.zeros((len(weights) // N_BUCKETS, N_BUCKETS))
    sums[:, 1:] = table[:, :-1].cumsum(axis=1)
    sums[:, :-1] += table[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return sums.ravel()


def left_out(accumulator: Accumulator[Any], value: Any, n_cells: int) -> Any:
    """Do as `others` for any value by bucket."""
    if isinstance(value, Tagged):
        return LeftOutCurves(value.sweeps)
    if isinstance(value, Pairs):
        return LeftOutPairs(value)
    return complements(accumulator.combine, value, n_cells, N_BUCKETS)


def complements(combine: Callable[[Parts[T], int], T], value: T, n_cells: int, width: int) -> T:
    """For each cell, add up the others of its run of `width`, which is a power of two.

    Cells are added in pairs, up a tree. What lies outside a node is then what lies outside its
    parent, and its sibling.
    """
    levels = [(value, n_cells)]
    while (size := levels[-1][1]) > 2 * n_cells // width:
        levels.append((combine([(levels[-1][0], _nodes(size) // 2)], size // 2), size // 2))
    halves: list[tuple[T, Array]] = []
    for level, size in reversed(levels):
        value = combine([*halves, (level, _nodes(size) ^ 1)], size)
        halves = [(value, 2 * _nodes(size) + i) for i in (0, 1)]
    return value


def _nodes(size: int) -> Array:
    return np.arange(size, dtype=np.int64)

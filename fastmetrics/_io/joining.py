"""Puts batches end to end, since the rows of a query or a series may lie in any of them."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from fastmetrics._accumulators.scored import in_one_dtype
from fastmetrics._inputs.groups import Grouping
from fastmetrics._inputs.numbering import regrouped
from fastmetrics._io.batches import Batch, Dropped
from fastmetrics._io.times import shared_zones
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import Array, Codes


def joined_batches(batches: Iterable[Batch]) -> list[Batch]:
    """Return all rows as one batch, if there are any batches. Their values are arrays."""
    held = [batch if batch.is_last or batch.is_own else _copied(batch) for batch in batches]
    if len(held) < 2:
        return [batch._replace(is_last=True) for batch in held]
    starts = [0, *accumulate(batch.n_rows for batch in held)]
    locators, dropped = [batch.locate for batch in held], Dropped.total(b.dropped for b in held)
    breakdowns, zones = held[0].breakdowns, shared_zones([b.zones for b in held if b.n_rows])

    def locate(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return locators[index](row - starts[index])

    by_breakdown = zip(*(batch.groupings for batch in held), strict=True)
    groupings = [_joined_groups(parts, starts) for parts in by_breakdown]
    of_queries = [batch.queries for batch in held if batch.queries]
    queries = _joined_groups(of_queries, starts) if of_queries else None
    identified = {
        names: _joined_groups([batch.identified[names] for batch in held], starts)
        for names in held[0].identified
    }
    runs = {column: [batch.values[column] for batch in held] for column in held[0].values}
    buckets = [batch.buckets for batch in held if batch.buckets is not None]
    warnings = tuple(dict.fromkeys(text for batch in held for text in batch.warnings))
    del held  # so that each column is freed once it is joined
    values = {column: _joined_values(runs.pop(column)) for column in list(runs)}
    units = np.concatenate(buckets) if buckets else None
    joined = Batch(values, starts[-1], groupings, locate, dropped, queries, units, warnings)
    return [
        joined._replace(is_last=True, breakdowns=breakdowns, zones=zones, identified=identified)
    ]


def _copied(batch: Batch) -> Batch:
    """Let go of arrays that a stream may reuse."""

    def own(grouping: Grouping) -> Grouping:
        if not (codes := grouping.codes):
            return grouping
        array = np.empty(len(codes.array), np.int32)
        array = grouped.write_codes(codes, array) if len(array) else array
        return grouping._replace(codes=Codes(array, codes.n_groups))

    values = {column: array.copy() for column, array in batch.values.items()}
    groupings, queries = list(map(own, batch.groupings)), batch.queries and own(batch.queries)
    identified = {names: own(grouping) for names, grouping in batch.identified.items()}
    return batch._replace(
        values=values, groupings=groupings, queries=queries, identified=identified
    )


def _joined_values(runs: list[Array]) -> Array:
    runs = [run for run in runs if len(run)] or runs
    kinds = {run.dtype.kind for run in runs}
    if len(kinds) > 1 and kinds & {"M", "m"}:
        raise ValueError(
            "a column holds times in some rows and numbers in others; give it one type"
        )
    return np.concatenate(runs if kinds in ({"f"}, {"M"}, {"m"}) else in_one_dtype(runs))


def _joined_groups(parts: Sequence[Grouping], starts: list[int]) -> Grouping:
    if not parts[0].codes:
        return Grouping.of_all(starts[-1])
    groups, mappings = type(parts[0].groups).union([part.groups for part in parts])
    array, sizes = np.empty(starts[-1], np.int32), np.zeros(groups.size, np.int64)
    for (_, codes, own), mapping, start in zip(parts, mappings, starts, strict=False):
        np.add.at(sizes, mapping, own)
        if codes and len(codes.array):
            out = array[start : start + len(codes.array)]
            grouped.write_codes(regrouped(codes, mapping, groups.size), out)
    return Grouping(groups, Codes(array, groups.size), sizes)

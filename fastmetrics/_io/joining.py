"""Puts batches end to end, since the rows of a query may lie in any of them."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from fastmetrics._accumulators.scored import in_one_dtype
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.numbering import regrouped
from fastmetrics._io.batches import Batch
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import Array, Codes


def joined_batches(batches: Iterable[Batch]) -> list[Batch]:
    """Return all rows as one batch, if there are any batches. Their values are arrays."""
    held = [batch if batch.is_last or batch.is_own else _copied(batch) for batch in batches]
    if len(held) < 2:
        return [batch._replace(is_last=True) for batch in held]
    starts = [0, *accumulate(batch.n_rows for batch in held)]
    locators, n_dropped = [batch.locate for batch in held], sum(b.n_dropped for b in held)

    def locate(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return locators[index](row - starts[index])

    groups, codes, sizes = Groups(), None, np.array([starts[-1]], np.int64)
    if held[0].codes:
        groups, codes, sizes = _joined_keys(
            [(b.groups, b.codes, b.sizes) for b in held if b.codes], starts
        )
    queries = _joined_keys([batch.queries for batch in held if batch.queries], starts)
    columns = [list(runs) for runs in zip(*(batch.values for batch in held), strict=True)]
    buckets = [batch.buckets for batch in held if batch.buckets is not None]
    warnings = tuple(dict.fromkeys(text for batch in held for text in batch.warnings))
    del held  # so that each column is freed once it is joined
    values = [_joined_values(columns.pop(0)) for _ in range(len(columns))]
    joint = Batch(values, groups, codes, sizes, n_dropped, locate, True, queries, warnings=warnings)
    return [joint._replace(buckets=np.concatenate(buckets)) if buckets else joint]


def _copied(batch: Batch) -> Batch:
    """Let go of arrays that a stream may reuse."""

    def own(codes: Codes) -> Codes:
        array = np.empty(len(codes.array), np.int32)
        return Codes(grouped.write_codes(codes, array) if len(array) else array, codes.n_groups)

    assert batch.queries is not None
    keys, codes, sizes = batch.queries
    return batch._replace(
        values=[column.copy() for column in batch.values],
        codes=batch.codes and own(batch.codes),
        queries=(keys, own(codes), sizes),
    )


def _joined_values(runs: list[Array]) -> Array:
    runs = [run for run in runs if len(run)] or runs
    floats = all(run.dtype.kind == "f" for run in runs)
    return np.concatenate(runs if floats else in_one_dtype(runs))


def _joined_keys(
    parts: Sequence[tuple[Groups, Codes, Array]], starts: list[int]
) -> tuple[Groups, Codes, Array]:
    groups, mappings = type(parts[0][0]).union([keys for keys, _, _ in parts])
    array, sizes = np.empty(starts[-1], np.int32), np.zeros(groups.size, np.int64)
    for (_, codes, own), mapping, start in zip(parts, mappings, starts, strict=False):
        np.add.at(sizes, mapping, own)
        if len(codes.array):
            out = array[start : start + len(codes.array)]
            grouped.write_codes(regrouped(codes, mapping, groups.size), out)
    return groups, Codes(array, groups.size), sizes

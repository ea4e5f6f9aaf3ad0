"""Numbers the distinct integers of a column in ascending order, on all threads."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._kernels import encoding, group_sums, grouped
from fastmetrics._kernels.layout import Array, Codes
from fastmetrics._kernels.long_arrays import map_slices, marked_cells
from fastmetrics._kernels.pieces import equal_edges, map_pieces, pieces_by_thread
from fastmetrics._kernels.pool import map_tasks

_SAMPLE = 1024
_SMALL_TABLE = 1 << 18
_STRETCH = 1 << 19  # rows that a thread renumbers at a time


class Numbered(NamedTuple):
    """The distinct values, each row's index among them, and the rows that each has."""

    values: Array
    codes: Codes
    sizes: Array


class TooMany(Exception):
    """There are more distinct values than the limit."""


def number_integers(column: Array, limit: int) -> Numbered:
    """Return int64 values, in which a uint64 keeps its bits. The column must not be empty."""
    numbered = _by_table(column) or _hashed(column, limit)
    if len(numbered.values) > limit:
        raise TooMany
    return numbered


def _by_table(column: Array) -> Numbered | None:
    """Let small integers index a table as they are. A sample says how large to make it."""
    sample = column[:: len(column) // _SAMPLE + 1]
    top = max(int(sample.max()), int(column[-1]))
    if sample.min() < 0 or top > 2 * len(column) + _SAMPLE:
        return None
    if top > _SMALL_TABLE and _count_distinct(sample) < 0.9 * len(sample):
        return None  # a few large numbers, such as 20240101
    for attempt in range(2):
        room = top + top // 16 + 64
        if (sizes := group_sums.count_rows(Codes(column, room))) is not None:
            break
        top = int(column.max())
        if attempt or column.min() < 0 or top > 2 * len(column) + _SAMPLE:
            return None
    assert sizes is not None
    values, sizes = marked_cells(sizes, lambda own: own > 0, np.int64)
    if values[-1] == len(values) - 1:
        return Numbered(values, Codes(column, len(values)), sizes)
    table = np.zeros(values[-1] + 1, np.int32)

    def number(part: slice) -> None:
        table[values[part]] = np.arange(part.start, part.stop, dtype=np.int32)

    map_slices(number, len(values))
    return Numbered(values, Codes(column, len(values), table), sizes)


def _count_distinct(column: Array) -> int:
    ordered = np.sort(column)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1


def _hashed(column: Array, limit: int) -> Numbered:
    if len(column) > limit:  # a sort refuses an identifier much sooner than a hash table would
        sample = column[:: len(column) // (32 * _SAMPLE) + 1]
        if _count_distinct(sample) > 0.998 * len(sample) and _count_distinct(column) > limit:
            raise TooMany
    array, n_pieces = np.empty(len(column), np.int32), pieces_by_thread(len(column))
    found = map_pieces(encoding.number_integers, len(array), n_pieces, column, array, limit)
    if max(map(len, found)) > limit:
        raise TooMany
    values, places = np.unique(np.concatenate(found), return_inverse=True)
    edges = equal_edges(len(array), n_pieces)
    codes = join_pieces(array, edges, list(map(len, found)), places, len(values))
    return Numbered(values, codes, group_sums.weigh(codes))


def join_pieces(array: Array, edges: Any, counts: list[int], places: Array, n_groups: int) -> Codes:
    """Renumber pieces of codes in place. `counts` has the number of `places` of each."""
    own = np.split(places.astype(np.int32), np.cumsum(counts[:-1], dtype=np.int64))
    parts = [
        (Codes(array, n_groups, table), array, 0, start, min(start + _STRETCH, stop))
        for table, (first, stop) in zip(own, pairwise(edges), strict=True)
        if not np.array_equal(table, np.arange(len(table)))
        for start in range(first, stop, _STRETCH)
    ]
    map_tasks(lambda i: encoding.write_codes(*parts[i]), len(parts))
    return Codes(array, n_groups)


def regrouped(codes: Codes, mapping: Array, n_groups: int) -> Codes:
    """Send each group to the one that `mapping` gives it, with no pass over the rows."""
    table = mapping if codes.table is None else mapping.take(codes.table)
    return Codes(codes.array, n_groups, table.astype(np.int32))


def joint_codes(*columns: Codes) -> Array:
    """Return one integer for each row, which orders as its groups do from the first column on."""
    size = math.prod(codes.n_groups for codes in columns)
    dtype = np.int16 if size < 1 << 15 else np.int32 if size < 1 << 31 else np.int64
    joint = np.empty(len(columns[0].array), dtype)
    for index, codes in enumerate(columns):
        grouped.write_codes(codes, joint, codes.n_groups if index else 0)
    return joint

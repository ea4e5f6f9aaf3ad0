"""Drives the kernels that add rows into a table by group, across threads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fastmetrics._kernels import tables
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.pieces import (
    SERIAL_ROWS,
    equal_edges,
    map_pieces,
    map_rows,
    pieces_by_thread,
    split_rows,
)
from fastmetrics._kernels.pool import map_tasks

T = TypeVar("T")

_BLOCK = 512  # as in `reader.pxd`
_LARGE_TABLE = 1 << 22  # bytes, beyond which threads share one table
_ROUND_BYTES = 1 << 26  # of the addends that wait at one time


def fill_tables(
    kernel: Callable[..., T], n_rows: int, table_bytes: int, *arguments: Any, exact: bool = False
) -> list[T]:
    """Give each piece of the rows a table of its own: as many as the rows can pay for, or two.

    Their number depends on the threads only if the sums are `exact`, so that all round alike. Then
    each table has a thread to clear and to add it, so they may be larger.
    """
    most = pieces_by_thread(n_rows) if exact else len(split_rows(n_rows, 4)) - 1
    room = n_rows * (32 if exact else 2)
    affordable = max(2, 1 << (room // table_bytes).bit_length() >> 1)
    return map_pieces(kernel, n_rows, min(most, affordable), *arguments)


def sum_tables(
    kernel: Callable[..., Any],
    n_rows: int,
    sizes: Sequence[int],
    *arguments: Any,
    exact: bool = False,
    blank: float = 0.0,
) -> Array | None:
    """Fill tables that lie end to end and have these numbers of cells, or counts if `exact`.

    A cell that no row reaches must hold `blank`. Returns None if the kernel declined a piece.
    """
    table_bytes = sum(sizes) * (4 if exact else 8)
    if len(sizes) == 1 and table_bytes > _LARGE_TABLE and n_rows >= SERIAL_ROWS:
        return _sum_by_range(kernel, n_rows, sizes[0], arguments, exact, blank)
    pieces = fill_tables(kernel, n_rows, table_bytes, *arguments, exact=exact)
    if any(piece is None for piece in pieces):
        return None
    total: Array = np.empty(sum(sizes), np.int64) if exact else pieces.pop(0)
    if pieces:
        map_rows(tables.add_tables, len(total), total, pieces, cost=4 * len(pieces))
    return total


def _sum_by_range(
    kernel: Callable[..., Any],
    n_rows: int,
    size: int,
    arguments: Sequence[Any],
    exact: bool,
    blank: float,
) -> Array | None:
    """Do as `sum_tables` in one table, which threads share by its ranges, as in `addends.pxd`."""
    room = min(max(_ROUND_BYTES // 4, 32 * size), _ROUND_BYTES)
    n_rounds, n_tasks = n_rows * (4 if exact else 12) // room + 1, pieces_by_thread(n_rows)
    n_blocks = -(-n_rows // _BLOCK)  # kernels see the same blocks, whatever the threads
    edges = [min(edge * _BLOCK, n_rows) for edge in equal_edges(n_blocks, n_rounds * n_tasks)]
    pieces = tables.room_for_addends(n_tasks, edges[1] + _BLOCK, exact)
    table = np.empty(size, np.int64 if exact else np.float64)

    def fill(first: int, piece: int) -> bool:
        return kernel(*arguments, *edges[first + piece :][:2], pieces[piece]) is not None

    for first in range(0, len(edges) - 1, n_tasks):
        if not all(map_tasks(partial(fill, first), n_tasks)):
            return None
        add = partial(tables.add_ranges, table, pieces, None if first else blank, n_tasks=n_tasks)
        map_tasks(add, n_tasks)
    return table


def count_rows(codes: Codes) -> Array | None:
    """Return the rows of each group; None if a code is out of range."""
    n_rows = len(codes.array)
    are_bytes = codes.array.dtype == np.uint8 and codes.array.flags.c_contiguous
    if are_bytes and codes.table is None and n_rows >= SERIAL_ROWS and codes.n_groups <= 256:
        pieces = map_pieces(tables.count_bytes, n_rows, pieces_by_thread(n_rows), codes.array)
        counts: Array = np.sum(pieces, axis=0)
        return None if counts[codes.n_groups :].any() else counts[: codes.n_groups]
    return sum_tables(tables.count_rows, n_rows, [codes.n_groups], codes, None, exact=True)


def sum_weights(weights: Array, codes: Codes | None) -> Floats:
    """Return the weight of each group."""
    sizes = [codes.n_groups if codes else 1]
    total = sum_tables(tables.count_rows, len(weights), sizes, codes, weights)
    assert total is not None
    return total


def weigh(codes: Codes, weights: Array | None = None) -> Array:
    """Return the weight of each group, or without weights its rows. The codes must be in range."""
    sizes = count_rows(codes) if weights is None else sum_weights(weights, codes)
    assert sizes is not None
    return sizes

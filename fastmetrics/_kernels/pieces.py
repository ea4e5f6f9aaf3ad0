"""Cuts rows into pieces, and runs a kernel on each across the threads."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from fastmetrics._kernels.pool import map_tasks
from fastmetrics._kernels.threads import get_num_threads

T = TypeVar("T")

SERIAL_ROWS = 1 << 18  # below this, waking a thread costs more than it saves


def split_rows(n_rows: int, cost: int = 1) -> list[int]:
    """Cut rows into pieces, and return the edges. `cost` is a row's work in simple rows.

    The cuts never depend on the number of threads, so that sums round alike for any number.
    """
    if n_rows * cost < SERIAL_ROWS:
        return [0, n_rows]
    n_pieces = min(1 << ((n_rows * cost >> 16).bit_length() // 2), max(1, n_rows >> 7))
    return [(n_rows * piece // n_pieces) & ~63 for piece in range(n_pieces)] + [n_rows]


def map_rows(kernel: Callable[..., T], n_rows: int, *arguments: Any, cost: int = 1) -> list[T]:
    """Return ``kernel(*arguments, start, stop)`` for each piece of the rows, in order."""
    if n_rows * cost < SERIAL_ROWS:
        return [kernel(*arguments, 0, n_rows)]
    edges = split_rows(n_rows, cost)
    return map_tasks(lambda i: kernel(*arguments, edges[i], edges[i + 1]), len(edges) - 1)


def equal_edges(n_rows: int, n_pieces: int) -> list[int]:
    """Return the edges of `n_pieces` equal pieces."""
    return [n_rows * piece // n_pieces for piece in range(n_pieces + 1)]


def map_pieces(kernel: Callable[..., T], n_rows: int, n_pieces: int, *arguments: Any) -> list[T]:
    """Return ``kernel(*arguments, start, stop)`` for `n_pieces` equal pieces of the rows."""
    if n_pieces == 1:
        return [kernel(*arguments, 0, n_rows)]
    edges = equal_edges(n_rows, n_pieces)
    return map_tasks(lambda i: kernel(*arguments, edges[i], edges[i + 1]), n_pieces)


def pieces_by_thread(n_rows: int) -> int:
    """Return a number of pieces for work whose result does not depend on it."""
    return 1 if n_rows < SERIAL_ROWS else min(get_num_threads(), 4 * n_rows // SERIAL_ROWS)


def parts_by_piece(lengths: Sequence[int]) -> list[list[tuple[int, int, slice]]]:
    """Cut the rows of some batches into `pieces_by_thread`.

    Each part of a piece is a batch's number, the part's first row among all, and its own rows.
    """
    *firsts, n_rows = accumulate(lengths, initial=0)
    pieces = []
    for start, stop in pairwise(equal_edges(n_rows, pieces_by_thread(n_rows))):
        parts = []
        for batch, (first, length) in enumerate(zip(firsts, lengths, strict=True)):
            rows = slice(max(start - first, 0), min(stop - first, length))
            if rows.start < rows.stop:
                parts.append((batch, first + rows.start, rows))
        pieces.append(parts)
    return pieces

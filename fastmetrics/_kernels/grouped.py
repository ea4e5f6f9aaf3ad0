"""Drives the kernels that have a group axis across threads."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmetrics._kernels import correlation, encoding, ordering, tables, threads
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.ranks import Curve, Sweep, curve_dtype
from fastmetrics._kernels.runs import close_gaps
from fastmetrics._kernels.threads import SERIAL_ROWS, map_rows, map_tasks, share

T = TypeVar("T")

_BLOCK = 512  # as in `reader.pxd`
_LARGE_TABLE = 1 << 22  # bytes, beyond which threads share one table
_ROUND_BYTES = 1 << 26  # of the addends that wait at one time
_CURVE_ENTRIES = 1 << 16  # that a task takes, so that their weights are widened in the cache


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
    return 1 if n_rows < SERIAL_ROWS else min(threads.get_num_threads(), 4 * n_rows // SERIAL_ROWS)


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


def fill_tables(
    kernel: Callable[..., T], n_rows: int, table_bytes: int, *arguments: Any, exact: bool = False
) -> list[T]:
    """Give each piece of the rows a table of its own: as many as the rows can pay for, or two.

    Their number depends on the threads only if the sums are `exact`, so that all round alike. Then
    each table has a thread to clear and to add it, so they may be larger.
    """
    most = pieces_by_thread(n_rows) if exact else len(threads.split_rows(n_rows, 4)) - 1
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
        return sum_by_range(kernel, n_rows, sizes[0], arguments, exact, blank)
    pieces = fill_tables(kernel, n_rows, table_bytes, *arguments, exact=exact)
    if any(piece is None for piece in pieces):
        return None
    total: Array = np.empty(sum(sizes), np.int64) if exact else pieces.pop(0)
    if pieces:
        map_rows(tables.add_tables, len(total), total, pieces, cost=4 * len(pieces))
    return total


def sum_by_range(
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


def write_codes(codes: Codes, out: Array, factor: int = 0) -> Array:
    """Set `out` to each row's group plus `factor` times what it held, and return it."""
    map_pieces(encoding.write_codes, len(out), pieces_by_thread(len(out)), codes, out, factor)
    return out


def spread(values: Array, codes: Codes | None, n_rows: int) -> Array:
    """Give each row the value of its group."""
    if codes is None:
        return np.broadcast_to(values, n_rows)
    found = np.empty(n_rows, values.dtype)
    by_code = values if codes.table is None else values.take(codes.table)

    def fill(start: int, stop: int) -> None:
        by_code.take(
            codes.array[start:stop].astype(np.intp, copy=False), out=found[start:stop], mode="clip"
        )

    map_rows(fill, n_rows, cost=2)
    return found


def offsets_of(lengths: Array) -> Array:
    """Return the edges of runs that have these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def partition(
    labels: Array,
    scores: Array,
    weights: Array | None,
    codes: Codes,
    numbered: bool = False,
    allows_unretrieved: bool = False,
) -> ordering.Ranges:
    """Scatter rows into ranges of neighbouring groups. An unretrieved row has the score -inf."""
    rows, n_pieces = (labels, scores, weights), pieces_by_thread(len(scores))
    ranges = ordering.Ranges(*rows, codes, numbered, n_pieces, allows_unretrieved)
    map_tasks(ranges.count, ranges.n_pieces)
    ranges.plan()
    map_tasks(ranges.fill, ranges.n_pieces)
    return ranges


def sort_by_group(
    labels: Array, scores: Array, weights: Array | None, codes: Codes
) -> tuple[Curve, Array]:
    """Return the curves of the groups end to end, and their offsets. Small counts are bytes."""
    ranges = partition(labels, scores, weights, codes)
    lengths, shape = np.zeros(codes.n_groups, np.int64), (2, len(scores) + 1)
    few, many = np.empty(shape, np.uint8), np.empty(shape)  # untouched pages cost nothing
    written = share(lambda tasks: ranges.write_curves(tasks, lengths, few, many), ranges.n_ranges)
    runs = [(slice(start, stop), fits) for _, start, stop, fits in sorted(chain(*written))]
    keys = ranges.keys.view(curve_dtype(scores))
    return Curve(*close_gaps(keys, [*few], [*many], runs)), offsets_of(lengths)


def order_by_group(scores: Array, codes: Codes | None) -> "Order":
    """Do as `Sweep.order` within each group, and return their offsets too."""
    labels = np.broadcast_to(False, len(scores))
    if codes is None or codes.n_groups == 1:
        return Order(
            *Sweep(labels, scores, None, True).order(), np.array([0, len(scores)], np.int64)
        )
    ranges = partition(labels, scores, None, codes, numbered=True)
    lengths = np.zeros(codes.n_groups, np.int64)
    share(lambda tasks: ranges.write_order(tasks, lengths), ranges.n_ranges)
    return Order(
        ranges.keys.view(curve_dtype(scores)), np.asarray(ranges.loads), offsets_of(lengths)
    )


def rank_by_group(labels: Array, scores: Array, codes: Codes, ranks: Floats, sign: int) -> Floats:
    """Do as `Sweep.add_ranks` within each group."""
    ranges = partition(labels, scores, None, codes, numbered=True)
    totals = np.zeros(codes.n_groups)
    share(lambda tasks: ranges.add_ranks(tasks, ranks, sign, totals), ranges.n_ranges)
    return totals


def stretch_edges(offsets: Array, n_entries: int = _CURVE_ENTRIES) -> list[int]:
    """Cut the groups into stretches that each make a task."""
    cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], n_entries))
    return sorted({0, *cuts.tolist(), len(offsets) - 1})


def map_stretches(task: Callable[[Array, slice], Array], offsets: Array) -> Array:
    """Join ``task(offsets, entries)`` over stretches of the groups, each counted from 0."""
    if len(offsets) <= 2 or offsets[-1] <= _CURVE_ENTRIES:
        return task(offsets, slice(None))
    edges = stretch_edges(offsets)

    def on_stretch(i: int) -> Array:
        own = offsets[edges[i] : edges[i + 1] + 1]
        return task(own - own[0], slice(own[0], own[-1]))

    return np.concatenate(map_tasks(on_stretch, len(edges) - 1))


def map_curves(kernel: Callable[..., Array], offsets: Array, curve: Curve, *more: Array) -> Array:
    """Join ``kernel(offsets, pos, neg, *more)`` over those stretches, with float64 weights."""

    def task(own: Array, part: slice) -> Array:
        pos, neg = (side[part].astype(np.float64, copy=False) for side in (curve.pos, curve.neg))
        return kernel(own, pos, neg, *(array[part] for array in more))

    return map_stretches(task, offsets)


class Order(NamedTuple):
    """Rows by group and falling value, as `order_by_group` returns them."""

    values: Array
    rows: Floats
    offsets: Array

    def centred_ranks(self, weights: Floats | None) -> Floats:
        """Return the weight below each row in its group, less the weight above it."""
        ranks, keys = np.empty(len(self.rows)), self.values.view(np.int64)

        def write(offsets: Array, part: slice) -> Array:
            rows = self.rows[part]
            loads = None if weights is None else weights.take(rows.astype(np.intp))
            correlation.write_ranks(offsets, keys[part], rows, loads, ranks)
            return ranks[:0]

        map_stretches(write, self.offsets)
        return ranks

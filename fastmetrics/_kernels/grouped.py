"""Drives the kernels that number, sort and measure rows by group, across threads."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from fastmetrics._kernels import correlation, encoding, ordering
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.pieces import map_pieces, map_rows, pieces_by_thread
from fastmetrics._kernels.pool import map_tasks, share
from fastmetrics._kernels.ranks import Curve, Sweep, curve_dtype
from fastmetrics._kernels.runs import close_gaps

_CURVE_ENTRIES = 1 << 16  # that a task takes, so that their weights are widened in the cache


def write_codes(codes: Codes, out: Array, factor: int = 0) -> Array:
    """Set `out` to each row's group plus `factor` times what it held, and return it."""
    map_pieces(encoding.write_codes, len(out), pieces_by_thread(len(out)), codes, out, factor)
    return out


def groups_of(codes: Codes, dtype: type = np.int64) -> Array:
    """Return the group of each row."""
    return write_codes(codes, np.empty(len(codes.array), dtype))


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

"""Splits batches by segment, and puts segments in order."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._inputs.coded import Coded
from fastmetrics._inputs.labels import Labels
from fastmetrics._io.segments import check_segment_count, in_one_type
from fastmetrics._kernels import encoding
from fastmetrics._kernels.layout import Array

Orders: TypeAlias = list[list[Any]]
"""For each column of `by`, its categories if they have an order, or else nothing."""


def split(values: list[Any], by: list[Coded]) -> Iterator[tuple[Any, list[Any]]]:
    """Yield each segment that occurs, with its rows of some arrays or `Labels`."""
    if not by:
        return
    codes, names = _joint_codes(by)
    sizes = np.bincount(codes, minlength=len(names))
    starts = sizes.cumsum() - sizes
    arrays = [column.codes if isinstance(column, Labels) else column for column in values]
    ordered = [array[np.argsort(codes, kind="stable")] for array in arrays]
    for name, start, size in zip(names, starts.tolist(), sizes.tolist(), strict=True):
        if size:
            parts = (array[start : start + size] for array in ordered)
            yield (
                name,
                [
                    Labels(part, whole.names) if isinstance(whole, Labels) else part
                    for part, whole in zip(parts, values, strict=True)
                ],
            )


def occurring(by: list[Coded]) -> list[Any]:
    """Return the segments that have rows in these columns."""
    return [name for name, _ in split([], by)]


def _joint_codes(by: list[Coded]) -> tuple[Array, list[Any]]:
    codes, names = by[0].codes, by[0].values
    if len(by) == 1:
        return codes, names
    names = [(name,) for name in names]
    for column in by[1:]:
        more = column.values
        joint = codes.astype(np.int64) * len(more) + column.codes.astype(np.int64)
        codes, pairs = encoding.encode_integers(joint)
        check_segment_count(len(pairs))
        names = [(*names[pair // len(more)], more[pair % len(more)]) for pair in pairs.tolist()]
    return codes, names


def parts_of(segment: Any) -> tuple[Any, ...]:
    """Return a segment's value in each column; none for all rows."""
    return () if segment is None else segment if isinstance(segment, tuple) else (segment,)


def in_one_type_by_column(segments: Iterable[Any]) -> dict[Any, Any]:
    """Return the name that each segment has once every column has one type."""
    named = [segment for segment in segments if segment is not None]
    columns = [in_one_type(column) for column in zip(*map(parts_of, named), strict=True)]
    names = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
    return {None: None} | dict(zip(named, names, strict=True))


def orders_of(by: list[Coded]) -> Orders:
    """Return the orders of some columns."""
    return [[name for name in c.values if name is not None] if c.ordered else [] for c in by]


def joint_orders(first: Orders, second: Orders) -> Orders:
    """Combine the orders of two sources. The longer leads, and the other adds what it lacks."""
    pairs = (sorted(pair, key=len, reverse=True) for pair in zip(first, second, strict=True))
    return [list(dict.fromkeys(in_one_type(longer + shorter))) for longer, shorter in pairs]


def in_order(segments: Iterable[Any], orders: Orders) -> list[Any]:
    """Sort segments: all rows first, then ordered categories, then numbers, then text."""
    ranks = [{str(name): rank for rank, name in enumerate(order)} for order in orders]

    def key(segment: Any) -> list[tuple[int, bool, Any]]:
        return [
            (rank.get(str(part), len(rank)), isinstance(part, str), part)
            for part, rank in zip(parts_of(segment), ranks, strict=False)
        ]

    return sorted(segments, key=key)

"""Puts small parts of a table together, so that each batch is worth the calls that it costs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_JOINED_BYTES = 1 << 22


def in_runs(parts: Iterable[T], size: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Yield neighbours whose sizes add up to at most so much, and any larger part alone."""
    run: list[T] = []
    room = most
    for part in parts:
        if (own := size(part)) > room and run:
            yield run
            run, room = [], most
        run.append(part)
        if (room := room - own) <= 0:
            yield run
            run, room = [], most
    if run:
        yield run


def small_joined(batches: Iterable[Any]) -> Iterator[list[Any]]:
    """Yield runs of Arrow's record batches."""
    return in_runs(batches, lambda batch: 1024 + batch.get_total_buffer_size(), _JOINED_BYTES)

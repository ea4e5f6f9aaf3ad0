"""Puts small parts of a table together, so that each batch is worth the calls that it costs."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_JOINED_BYTES = 1 << 22
_CHEAP_DICTIONARY = 1 << 13  # values


def in_runs(parts: Iterable[T], size: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Yield neighbours whose sizes add up to at most `most`, and any larger part alone."""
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


def _dictionaries(batch: Any) -> list[Any]:
    return [column.dictionary for column in batch.columns if hasattr(column, "dictionary")]


def has_long_dictionary(batch: Any) -> bool:
    """Say whether a record batch has a dictionary that is costly to convert."""
    return max(map(len, _dictionaries(batch)), default=0) >= _CHEAP_DICTIONARY


def small_joined(batches: Iterable[Any]) -> Iterator[list[Any]]:
    """Yield runs of Arrow's record batches.

    A dictionary is converted once for each run. So one that batches share takes no room after the
    first, and makes the runs longer in proportion to its length.
    """
    earlier: list[Any] = []

    def size(batch: Any) -> int:
        own = _dictionaries(batch)
        shared = [a for a, b in zip(own, earlier, strict=False) if a.equals(b)]
        earlier[:] = own
        n_bytes = batch.get_total_buffer_size() - sum(a.get_total_buffer_size() for a in shared)
        stretch = min(1 + max(map(len, own), default=0) // _CHEAP_DICTIONARY, 32)
        return int(1024 + max(n_bytes, batch.num_rows) // stretch)

    return in_runs(batches, size, _JOINED_BYTES)

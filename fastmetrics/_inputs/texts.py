"""Many strings that stay in Arrow's memory, so that no key needs a Python object."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import library_of
from fastmetrics._inputs.numbering import join_pieces
from fastmetrics._kernels import texts
from fastmetrics._kernels.layout import Array, Strings
from fastmetrics._kernels.pieces import equal_edges, parts_by_piece
from fastmetrics._kernels.pool import map_tasks

_INDEX_TYPES = {"string": "i4", "large_string": "i8", "string_view": "V16"}
_INDEX_TYPES |= {name.replace("string", "binary"): own for name, own in _INDEX_TYPES.items()}
_AT_ONCE = 1 << 12  # strings that become Python objects while they are iterated over
_WORTH_CONVERTING = 1 << 10


class Texts:
    """Stands in for a vector of Python strings, and becomes one as an array or in a pickle."""

    dtype = np.dtype(object)

    def __init__(self, array: Any, are_distinct: bool = False) -> None:
        self.array = array  # of Arrow's large strings, with no null
        self.are_distinct = are_distinct  # known to be

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, slice):
            return Texts(self.array[which])
        if not np.ndim(which):
            return self.array[int(which)].as_py()
        return self.take(np.flatnonzero(which) if np.asarray(which).dtype == bool else which)

    def __iter__(self) -> Iterator[str]:
        parts = (self[start : start + _AT_ONCE] for start in range(0, len(self), _AT_ONCE))
        return chain.from_iterable(map(Texts.tolist, parts))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.array.to_numpy(zero_copy_only=False), dtype)

    def __eq__(self, other: Any) -> Any:
        return np.equal(self, other)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self.tolist(), object)

    def take(self, places: Any) -> "Texts":
        """Return the strings at some places. A negative one counts from the end."""
        places = np.asarray(places, np.int64)
        if places.min(initial=0) < 0:
            places = np.where(places < 0, places + len(self), places)
        return Texts(self.array.take(places))

    def tolist(self) -> list[str]:
        """Return them as Python's strings."""
        found: list[str] = np.asarray(self).tolist()
        return found

    def numbered(self) -> tuple[Array, "Texts"]:
        """Return a code for each string, and the distinct strings as they first appear."""
        if self.are_distinct:
            return np.arange(len(self)), self
        codes, distinct = number_strings(self.array)
        return codes, Texts(distinct.view(self.array.type), are_distinct=True)

    def in_order(self) -> tuple["Texts", Array]:
        """Return the distinct strings in order, and the place of each of these among them."""
        codes, distinct = self.numbered()
        order = texts.order(strings_of(distinct.array), len(distinct))
        places = np.empty(len(order), np.int32)
        places[order] = np.arange(len(order), dtype=np.int32)
        return Texts(distinct.array.take(order), are_distinct=True), places.take(codes)


def as_texts(array: Any, are_distinct: bool = False) -> Any:
    """Return Arrow's strings or bytes as `Texts`, or None if any is null or is not UTF-8."""
    arrow = sys.modules["pyarrow"]
    if are_plain_strings(array):
        with suppress(arrow.ArrowException):
            return Texts(array.cast(arrow.large_binary()).cast(arrow.large_string()), are_distinct)
    return None


def texts_of_objects(keys: Array) -> Any:
    """Convert many Python strings, if Arrow is in use anyway; or else return None."""
    arrow = sys.modules.get("pyarrow")
    if arrow and len(keys) >= _WORTH_CONVERTING and are_strings(keys):
        with suppress(UnicodeError):  # half of a surrogate pair
            return Texts(arrow.array(keys, arrow.large_string()))
    return None


def are_strings(keys: Any) -> bool:
    """Say whether a vector of objects has nothing but text."""
    return isinstance(keys, Texts) or set(map(type, keys)) <= {str}


def joined_texts(parts: Sequence[Any]) -> Any:
    """Put `Texts` end to end."""
    return Texts(sys.modules["pyarrow"].concat_arrays([part.array for part in parts]))


def in_arrow(column: Any) -> Any:
    """Return a column as Arrow has it, if it is text that needs no copy for that; or else None."""
    if isinstance(column, Texts):
        return column.array
    library = library_of(column)
    if library == "pandas" and getattr(column.dtype, "storage", "") == "pyarrow":
        return getattr(column, "array", column).__arrow_array__()
    if library == "polars" and "pyarrow" in sys.modules and str(column.dtype) == "String":
        levels = getattr(sys.modules["polars"], "CompatLevel", None)  # the newest has views
        return column.to_arrow(compat_level=levels.newest()) if levels else column.to_arrow()
    return column if library == "pyarrow" and hasattr(column, "null_count") else None


def are_plain_strings(array: Any) -> bool:
    """Say whether kernels can read an Arrow array as strings."""
    return array is not None and str(array.type) in _INDEX_TYPES and not array.null_count


def chunks_of(array: Any) -> list[Any]:
    """Return those chunks of an Arrow array that have rows."""
    return [chunk for chunk in getattr(array, "chunks", [array]) if len(chunk)]


def strings_of(chunk: Any) -> Strings:
    """Describe one chunk of plain strings to a kernel."""
    dtype, (_, index, *buffers) = np.dtype(_INDEX_TYPES[str(chunk.type)]), chunk.buffers()
    places = [(own.address, own.size) if own is not None else (0, 0) for own in buffers or [None]]
    own = np.frombuffer(index, dtype, index.size // dtype.itemsize)[chunk.offset :]
    own = np.require(own, requirements="A")
    return Strings(own, np.array(places, np.int64), chunk)


def number_strings(array: Any) -> tuple[Array, Any]:
    """Return a code for each plain string, and the distinct values as Arrow's large binaries."""
    arrow, chunks = sys.modules["pyarrow"], chunks_of(array)
    pieces = parts_by_piece(list(map(len, chunks)))
    codes = np.empty(len(array), np.int32)

    def distinct_of(parts: Iterator[tuple[Any, Array]]) -> Any:
        dictionary = texts.Dictionary()
        for chunk, out in parts:
            dictionary.number(strings_of(chunk), out)
        offsets, text = dictionary.arrays()
        buffers = [None, arrow.py_buffer(offsets), arrow.py_buffer(text)]
        return arrow.Array.from_buffers(arrow.large_binary(), len(offsets) - 1, buffers)

    def parts_of(piece: int) -> Iterator[tuple[Any, Array]]:
        for index, first, rows in pieces[piece]:
            part = chunks[index][rows]
            yield part, codes[first : first + len(part)]

    found = map_tasks(lambda piece: distinct_of(parts_of(piece)), len(pieces))
    if len(found) == 1:
        return codes, found[0]
    sizes = list(map(len, found))
    places = np.empty(sum(sizes), np.int32)
    values = distinct_of(zip(found, np.split(places, np.cumsum(sizes[:-1])), strict=True))
    join_pieces(codes, equal_edges(len(codes), len(pieces)), sizes, places, len(values))
    return codes, values

"""What the reader of each file format hands over."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from fastmetrics._io.request import Locate, Request


class Place(NamedTuple):
    """Where some rows come from."""

    where: str
    locate: Locate
    delimiter: str = ""  # of its fields, which says something of its decimal mark


class Chunk(NamedTuple):
    """Those of the wanted columns that some rows of a file have, as Arrow arrays."""

    columns: dict[str, Any]
    n_rows: int
    place: Place
    request: Request  # with the columns that this file has for any pattern
    from_text: bool  # its strings are spelt out, and may stand for numbers
    present: Sequence[str] = ()  # what it has in place of a column that it lacks
    numerals: Mapping[str, Any] = {}  # the `Numerals` of columns, where they are known


class RawChunk(NamedTuple):
    """Some of a file. Pieces are decoded on any thread, and then finished in their order."""

    decode: Callable[[], Any]  # changes nothing
    finish: Callable[[Any], Chunk | None] = lambda chunk: chunk


class Reread(Exception):
    """Rows that were handed over must be read another way, which has been noted. Start again."""

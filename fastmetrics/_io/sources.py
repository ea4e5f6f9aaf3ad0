"""Any table, stream or set of paths, as batches of the wanted columns."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, TypeVar

from fastmetrics._inputs.optional import need
from fastmetrics._io.batches import Batch
from fastmetrics._io.frames import frame_batches
from fastmetrics._io.request import Progress, Request
from fastmetrics._locations.credentials import shown

T = TypeVar("T")


class Source(Protocol):
    """Some data that is open. All but a stream can be read more than once."""

    def __call__(self, request: Request, consume: Callable[[Iterator[Batch]], T], /) -> T:
        """Return what `consume` makes of the batches.

        A late line of a file can show that a column is not what it seemed. `consume` is then
        broken off and called again with all rows, so it must keep nothing between its calls.
        """


def open_source(
    data: Any, progress: Progress | None = None, filesystem: Any = None
) -> AbstractContextManager[Source]:
    """Open whatever `evaluate` takes."""
    if not (paths := _paths_of(data)):
        if filesystem is not None:
            raise TypeError(f"filesystem goes with paths, but data is a {type(data).__name__}")
        return nullcontext(lambda request, consume: consume(frame_batches(data, request)))
    need("pyarrow", "reading files")
    from fastmetrics._io.files import open_files

    return open_files(paths, progress, filesystem)


def describe_source(data: Any) -> str:
    """Say for a reader what `evaluate` was given, without any credentials."""
    if not (paths := _paths_of(data)):
        return "a table that a program passed"
    names = ["standard input" if path == "-" else shown(os.fsdecode(path)) for path in paths[:3]]
    return ", ".join(names) + (f" and {len(paths) - 3:,} more" if len(paths) > 3 else "")


def _paths_of(data: Any) -> list[Any]:
    paths = list(data) if isinstance(data, list | tuple) else [data]
    return paths if all(isinstance(path, str | os.PathLike) for path in paths) else []

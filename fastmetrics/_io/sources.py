"""Any table, stream or set of paths, as batches of the wanted columns."""

import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from fastmetrics._inputs.optional import need
from fastmetrics._io.batches import Batch
from fastmetrics._io.frames import frame_batches
from fastmetrics._io.request import Progress, Request

T = TypeVar("T")


def read(
    data: Any,
    request: Request,
    consume: Callable[[Iterator[Batch]], T],
    progress: Progress | None = None,
    filesystem: Any = None,
) -> T:
    """Return what `consume` makes of the batches of whatever `evaluate` takes.

    A late line of a file can show that a column is not what it seemed. `consume` is then broken
    off and called again with all rows, so it must keep nothing from one call to the next.
    """
    paths = list(data) if isinstance(data, list | tuple) else [data]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        if filesystem is not None:
            raise TypeError(f"filesystem goes with paths, but data is a {type(data).__name__}")
        return consume(frame_batches(data, request))
    need("pyarrow", "reading files")
    from fastmetrics._io.files import read_files

    return read_files(paths, request, consume, progress, filesystem)

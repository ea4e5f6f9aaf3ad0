"""The bytes of one file, which several threads may read at once."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pyarrow as pa
import pyarrow.fs

from fastmetrics._locations.remote import CHUNK_BYTES, RemotePath

_SMALL_BYTES = 1 << 19  # cost less to fetch than a second round trip


class Contents:
    """Of a regular file on a local disk."""

    fetches_ahead = False  # whether Parquet's column chunks are best asked for all at once

    def __init__(self, path: str) -> None:
        self._path = path

    def opened(self) -> AbstractContextManager[Any]:
        """Open it for reads at any place."""
        file: AbstractContextManager[Any] = pa.OSFile(self._path)
        return file

    def stream(self) -> Any:
        """Open it for reading from the start on."""
        return pa.OSFile(self._path)


class RemoteContents(Contents):
    """Of an object. It is opened once, since that takes a request."""

    def __init__(self, path: RemotePath) -> None:
        self._file = path.filesystem.open_input_file(path.key)
        if (size := self._file.size()) <= _SMALL_BYTES:
            self._file = pa.BufferReader(self._file.read_buffer(size))
            if self._file.size() != size:
                raise OSError(f"only {self._file.size():,} of its {size:,} bytes came")
        else:
            self.fetches_ahead = not isinstance(path.filesystem, pa.fs.PyFileSystem)

    def opened(self) -> AbstractContextManager[Any]:
        """Share the one file, which closes when its last reader has gone."""
        return nullcontext(self._file)

    def stream(self) -> Any:
        """Read it in large requests."""
        return pa.BufferedInputStream(self._file.get_stream(0, self._file.size()), CHUNK_BYTES)

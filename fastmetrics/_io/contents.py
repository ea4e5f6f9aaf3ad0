"""The bytes of one file, which several threads may read at once."""

import io
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pyarrow as pa
import pyarrow.fs

from fastmetrics._locations.remote import CHUNK_BYTES, RemotePath

_SMALL_BYTES = 1 << 19  # cost less to fetch than a second round trip


class FileBytes:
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

    def opened_for_full_reads(self) -> AbstractContextManager[Any]:
        """Do as `opened` for a reader that would take a short read for the end of the file."""
        return self.opened()


class _FullReads(io.RawIOBase):
    """Refuses to end before the size that the store has announced."""

    def __init__(self, file: Any) -> None:
        self._file, self._size, self._position = file, file.size(), 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        parts, end = [], self._size if size < 0 else min(self._size, self._position + size)
        while self._position < end:
            parts.append(self._file.read_at(end - self._position, self._position))
            if not parts[-1]:
                raise OSError(f"only {self._position:,} of its {self._size:,} bytes came")
            self._position += len(parts[-1])
        return b"".join(parts)


class RemoteBytes(FileBytes):
    """Of an object. It is opened once, since that takes a request."""

    def __init__(self, path: RemotePath) -> None:
        self._file = path.filesystem.open_input_file(path.key)
        if self._file.size() <= _SMALL_BYTES:
            self._file = pa.BufferReader(_FullReads(self._file).read())
        elif isinstance(path.filesystem, pa.fs.PyFileSystem):
            self._file = self._with_full_reads()
        else:
            self.fetches_ahead = True

    def _with_full_reads(self) -> Any:
        return pa.PythonFile(_FullReads(self._file), "r")

    def opened_for_full_reads(self) -> AbstractContextManager[Any]:
        """Check the length of each read."""
        return nullcontext(self._with_full_reads() if self.fetches_ahead else self._file)

    def opened(self) -> AbstractContextManager[Any]:
        """Share the one file, which closes when its last reader has gone."""
        return nullcontext(self._file)

    def stream(self) -> Any:
        """Read it in large requests."""
        return pa.BufferedInputStream(self._with_full_reads(), CHUNK_BYTES)

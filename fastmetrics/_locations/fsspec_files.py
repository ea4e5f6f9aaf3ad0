"""Gives PyArrow a file system of fsspec's that lists afresh, and hides no failure."""

import shutil
from glob import has_magic
from typing import Any

import pyarrow as pa
import pyarrow.fs

from fastmetrics._locations.remote import CHUNK_BYTES, hidden_failure
from fastmetrics._locations.writing import spool


class _Handler(pa.fs.FSSpecHandler):  # type: ignore[misc]
    """PyArrow's own handler asks whether a file exists, and takes any failure for a no."""

    def get_file_info(self, paths: list[str]) -> list[Any]:
        infos = []
        for path in paths:
            try:
                infos.append(self._create_file_info(path, self.fs.info(path)))
            except FileNotFoundError as error:
                if hidden_failure(error):
                    raise
                infos.append(pa.fs.FileInfo(path, pa.fs.FileType.NotFound))
        return infos

    def open_input_file(self, path: str) -> Any:
        file = self.fs.open(path, mode="rb")
        if path.startswith(("http://", "https://")) and not _has_ranges(file):
            file = spool()
            with self.fs.open(path, mode="rb", block_size=0) as stream:
                shutil.copyfileobj(stream, file, CHUNK_BYTES)
            file.seek(0)
        return pa.PythonFile(file, mode="r")

    open_input_stream = open_input_file

    def move(self, source: str, target: str) -> None:
        """Keep fsspec from taking brackets or a star for a pattern."""
        if has_magic(source + target) and type(self.fs).mv.__module__ == "fsspec.spec":
            self.fs.cp_file(source, target)
            self.fs.rm_file(source)
        else:
            super().move(source, target)

    def delete_file(self, path: str) -> None:
        (self.fs.rm_file if has_magic(path) else super().delete_file)(path)


def _has_ranges(file: Any) -> bool:
    """Say whether a server hands out parts of a file, and not only all of it."""
    try:
        file.seek(1)
        file.read(1)
    except ValueError:
        file.close()
        return False
    file.seek(0)
    return True


def for_arrow(filesystem: Any) -> Any:
    """Return a file system of either library as PyArrow's, with no listing left from before."""
    inner = filesystem
    while inner is not None:  # through the layers of caches and prefixes
        if hasattr(inner, "invalidate_cache"):
            inner.invalidate_cache()
            inner.dircache.clear()
        layers = (getattr(inner, name, None) for name in ("base_fs", "handler", "fs"))
        inner = next((layer for layer in layers if layer is not None and layer is not inner), None)
    if type(getattr(filesystem, "handler", None)) is pa.fs.FSSpecHandler:
        filesystem = filesystem.handler.fs
    is_arrow = isinstance(filesystem, pa.fs.FileSystem)
    return filesystem if is_arrow else pa.fs.PyFileSystem(_Handler(filesystem))

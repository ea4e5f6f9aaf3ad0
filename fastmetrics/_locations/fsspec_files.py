"""Gives PyArrow a file system of fsspec's that lists afresh, and hides no failure."""

from typing import Any

import pyarrow as pa
import pyarrow.fs

from fastmetrics._locations.remote import hidden_failure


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
        return pa.PythonFile(self.fs.open(path, mode="rb"), mode="r")

    open_input_stream = open_input_file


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

"""Tells local paths from URLs, and finds the file system behind each of those."""

import glob
import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit
from urllib.request import url2pathname

from fastmetrics._inputs.optional import need
from fastmetrics._locations.credentials import check_url, is_url, shown
from fastmetrics._locations.remote import RemotePath

Location: TypeAlias = Path | RemotePath

_HALF_URL = re.compile(r"([a-z][a-z0-9+]+:)/")
_CONTAINER = re.compile(r"abfss?://([^/?#:@]+)@")
_OF_ARROW = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs")  # all others are fsspec's


def locate(given: str | os.PathLike[str], filesystem: Any = None) -> str | RemotePath:
    """Return a local path as it was written, and any other with its file system."""
    path = os.fspath(given)
    if not isinstance(path, str):
        raise TypeError("a path must be text, not bytes; wrap a file's content in io.BytesIO")
    lost = None if isinstance(given, str) else _HALF_URL.match(path)
    if lost and not os.path.exists(lost[1]):
        raise ValueError(f"a Path has turned {lost[1]}// into {lost[1]}/; pass a URL as a string")
    if filesystem is None and not is_url(path):
        return path
    check_url(path)
    scheme, _, rest = shown(path).partition("://")
    if filesystem is None and scheme == "file":
        if not (local := path.removeprefix("file://").removeprefix("localhost")).startswith("/"):
            raise ValueError(f"{shown(path)} names a host; write file:///, or give a plain path")
        return url2pathname(local.replace("?", "%3F").replace("#", "%23"))  # parts of the name
    arrow = need("pyarrow.fs", "a URL or a file system")
    if isinstance(filesystem, arrow.LocalFileSystem):
        return rest or path
    if not isinstance(filesystem, arrow.FileSystem | None) and not hasattr(filesystem, "cat_file"):
        given = type(filesystem).__name__
        raise TypeError(f"filesystem must be PyArrow's or fsspec's, not {given}")
    from fastmetrics._locations.fsspec_files import for_arrow

    with RemotePath("", path, None, path).rewrite_errors("reach"):
        filesystem, key = _split(path, filesystem, arrow)
        filesystem = for_arrow(filesystem)
    if is_url(key):
        return RemotePath("", key, filesystem, path)
    key, url = key.rstrip("/") or key[:1], shown(path).rstrip("/")
    prefix = f"{scheme}://" if is_url(path) else ""
    prefix = url.removesuffix(key) if url.endswith(key) else prefix
    return RemotePath(prefix, key, filesystem, path)


def as_location(path: str | RemotePath) -> Location:
    """Give what `locate` returns the methods of a path."""
    return Path(path) if isinstance(path, str) else path


def matches_of(pattern: str | RemotePath) -> Sequence[Location]:
    """Return what fits a glob, in order."""
    if isinstance(pattern, RemotePath):
        return pattern.matches()
    return list(map(Path, sorted(glob.glob(pattern, recursive=True))))


def _split(path: str, filesystem: Any, arrow: Any) -> tuple[Any, str]:
    """Return a file system and a key. The key is as written, with no percent-decoding."""
    scheme, _, rest = shown(path).partition("://")
    inside = rest.partition("/")[2]
    if isinstance(filesystem, arrow.FileSystem):
        if container := _CONTAINER.match(path):
            return filesystem, f"{container[1]}/{inside}"
        return filesystem, (f"/{inside}" if scheme in ("hdfs", "viewfs") else rest or path)
    if filesystem is not None:
        return filesystem, filesystem._strip_protocol(path)
    if scheme not in _OF_ARROW:
        found: tuple[Any, str] = need("fsspec.core", f"a {scheme}:// URL").url_to_fs(path)
        return found
    parts = urlsplit(path)
    filesystem, root = arrow.FileSystem.from_uri(f"{scheme}://{parts.netloc}/?{parts.query}")
    return filesystem, posixpath.join(root, inside)


def look_for(folder: Location, pattern: str) -> list[Location]:
    """Return what fits a pattern in a folder, or nothing if the user may read only further down."""
    try:
        return [*folder.glob(pattern)]
    except PermissionError:
        return []

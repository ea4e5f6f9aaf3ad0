"""Finds the data files behind paths, and the columns that their folders' names supply."""

import glob
import os
from collections.abc import Iterator, Sequence
from operator import attrgetter, methodcaller
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastmetrics._inputs.errors import warn
from fastmetrics._io.headers import folded
from fastmetrics._locations.credentials import scrubbed
from fastmetrics._locations.remote import RemotePath
from fastmetrics._locations.urls import Location, as_location, locate, matches_of

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_ON_SPARK = "read it with Spark, and pass the frame to fastmetrics.distributed.evaluate"
_TABLES = {  # by their sign: what they are, and how to pass them
    "_delta_log": ("a Delta table", "pass DeltaTable(path) to fastmetrics.evaluate"),
    "metadata/*.metadata.json": (
        "an Iceberg table",
        "pass PyIceberg's table.scan().to_arrow_batch_reader() to fastmetrics.evaluate",
    ),
    ".hoodie": ("a Hudi table", _ON_SPARK),
    "_spark_metadata": ("a Spark streaming sink", _ON_SPARK),
}


def find_files(paths: Sequence[str | os.PathLike[str]], filesystem: Any = None) -> list[Location]:
    """Expand globs and folders. A file that is named outright is read whatever its name."""
    files: list[Location] = []
    for given in (locate(path, filesystem) for path in paths):
        if isinstance(given, RemotePath):
            files += [given] if given.exists() and not given.is_dir() else _search(given)
            continue
        given = os.path.expanduser(given)
        named = given == "-" or (os.path.exists(given) and not os.path.isdir(given))
        files += [Path(given)] if named else _search(given)
    real: dict[Location, Location] = {}
    for file in files:
        if real.setdefault(file.resolve(), file) is not file:
            raise ValueError(f"{file} is named twice, so its rows would count twice")
    if table := _enclosing_table([f for f in files if isinstance(f, Path) and str(f) != "-"]):
        warn(table, UserWarning)  # only for named files, which may be those that its log lists
    return files


def _search(given: str | RemotePath) -> list[Location]:
    path = as_location(given)
    matches = [path] if path.is_dir() else list(_expand(given))
    if not matches:
        raise FileNotFoundError(f"no file matches {scrubbed(str(given))}")
    files = list(dict.fromkeys(file for match in matches for file in _walk(match)))
    if table := _enclosing_table([*matches, *files]):
        raise ValueError(table)
    if not files:
        raise ValueError(f"{given} holds no data files")
    folders = {*filter(methodcaller("is_dir"), matches), *(f for p in files for f in p.parents)}
    for folder in sorted(folders, key=str):
        if _holds(folder, "_temporary") and not _holds(folder, "_SUCCESS"):
            warn(
                f"{folder} has _temporary but no _SUCCESS: the job that writes it is still running "
                "or has failed, so rows may be lacking",
                UserWarning,
            )
    return files


def _holds(folder: Location, pattern: str) -> bool:
    """Look for a sign, unless the user may read only what lies further down."""
    try:
        return any(folder.glob(pattern))
    except PermissionError:
        return False


def _is_marker(name: str) -> bool:
    """Follow Spark: only an underscore may start the name of a partition."""
    hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return hidden or name.endswith(("._COPYING_", "_$folder$"))


def _expand(pattern: str | RemotePath) -> Iterator[Location]:
    """Yield the matches of a glob, unless a wildcard led to or through a marker."""
    parts = as_location(pattern).parts
    fixed = next((i for i, part in enumerate(parts) if glob.has_magic(part)), 0)
    for match in matches_of(pattern):
        if not any(map(_is_marker, match.parts[fixed:])):
            yield match


def _walk(path: Location) -> Iterator[Location]:
    if not path.is_dir():
        yield path
        return
    children: list[Location] = [*path.iterdir()]
    for child in sorted(children, key=attrgetter("name")):
        if not _is_marker(child.name):
            yield from _walk(child)


def _enclosing_table(paths: Sequence[Location]) -> str | None:
    """Describe a table whose log says which files count, if one is at or above these paths."""
    folders = {path.resolve() for path in {p if p.is_dir() else p.parent for p in paths}}
    folders.update(*(folder.parents for folder in list(folders)))
    for folder in sorted(folders, key=str):
        for sign, (kind, way) in _TABLES.items():
            if _holds(folder, sign):
                return f"{folder} is {kind}, whose files may hold rows that no longer count; {way}"
    return None


def folder_values(file: Location, names: list[str]) -> dict[str, str]:
    """Return what folders such as ``country=DE`` say of these columns. A null is empty."""
    folder = file.absolute().parent if isinstance(file, Path) else file.parent
    if isinstance(folder, Path) and ".." in folder.parts:  # which may follow a link
        last = len(folder.parts) - folder.parts[::-1].index("..")
        folder = Path(*folder.parts[:last]).resolve().joinpath(*folder.parts[last:])
    pairs = (part.split("=", 1) for part in folder.parts if "=" in part)
    values = {folded(unquote(k)): "" if v == _HIVE_NULL else unquote(v) for k, v in pairs}
    return {name: values[folded(name)] for name in names if folded(name) in values}

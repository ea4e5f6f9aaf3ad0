"""Finds the data files behind paths, and the columns that their folders' names supply."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastmetrics._inputs.errors import caution
from fastmetrics._io.headers import folded
from fastmetrics._io.jobs import warn_of_unfinished_jobs
from fastmetrics._io.lake_tables import enclosing_table
from fastmetrics._io.missing_text import MISSING
from fastmetrics._locations.credentials import scrubbed
from fastmetrics._locations.remote import RemotePath
from fastmetrics._locations.urls import Location, as_location, locate, matches_of

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Hadoop's unfinished copies and folders, Athena's metadata and manifests, and Redshift's manifests:
_SIDE_FILE = re.compile(
    r"(\._COPYING_|_\$folder\$|\.(csv|txt)\.metadata|^manifest"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.metadata|-manifest\.csv))$"
)
_NO_WORD = re.compile(r"[+-]?[0-9][0-9.:eT +-]*Z?|true|false", re.IGNORECASE)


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
    if table := enclosing_table([f for f in files if isinstance(f, Path) and str(f) != "-"]):
        caution(table)  # only for named files, which may be those that its log lists
    return files


def _search(given: str | RemotePath) -> list[Location]:
    path = as_location(given)
    matches = [path] if path.is_dir() else list(_expand(given))
    if not matches:
        raise FileNotFoundError(f"no file matches {scrubbed(str(given))}")
    folders: list[Location] = []
    files = list(dict.fromkeys(file for match in matches for file in _walk(match, folders)))
    if table := enclosing_table([*matches, *files]):
        raise ValueError(table)
    if not files:
        raise ValueError(f"{given} holds no data files")
    warn_of_unfinished_jobs(folders, files)
    return files


def _is_marker(name: str) -> bool:
    """Say whether a writer has left it beside the data. An underscore may start a partition."""
    hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return hidden or bool(_SIDE_FILE.search(name))


def _expand(pattern: str | RemotePath) -> Iterator[Location]:
    """Yield the matches of a glob, unless a wildcard led to or through a marker."""
    parts = as_location(pattern).parts
    fixed = next((i for i, part in enumerate(parts) if glob.has_magic(part)), 0)
    for match in matches_of(pattern):
        if not any(map(_is_marker, match.parts[fixed:])):
            yield match


def _walk(path: Location, folders: list[Location]) -> Iterator[Location]:
    """Yield the files, and add each folder on the way to a list."""
    if not path.is_dir():
        yield path
        return
    folders.append(path)
    children: list[Location] = [*path.iterdir()]
    for child in sorted(children, key=attrgetter("name")):
        if not _is_marker(child.name):
            yield from _walk(child, folders)


def values_of_folders(files: Sequence[Location], names: list[str]) -> list[dict[str, str]]:
    """Return what folders such as ``country=DE`` say of these columns, for each file.

    A null is empty. Writers also spell one as a word, such as NULL, which is known for one only
    among numbers, dates or bools: among words, NA may be Namibia.
    """
    wanted = {name: folded(name) for name in names}
    found = [_folder_values(file, wanted) for file in files]
    for name in {name for values in found for name in values}:
        texts = {values.get(name, "") for values in found} - {""}
        nulls = texts & {*MISSING, "None", "NaT"}
        others = texts - nulls
        if nulls and (others or nulls == {"NULL"}) and all(map(_NO_WORD.fullmatch, others)):
            for values in found:
                values.update({name: ""} if values.get(name) in nulls else {})
    return found


def keys_of_folders(files: Sequence[Location]) -> list[str]:
    """Return the columns that the folders of some files name."""
    return list(dict.fromkeys(key for file in files for key in _partition_of(file)))


def _folder_values(file: Location, wanted: dict[str, str]) -> dict[str, str]:
    values = {folded(key): value for key, value in _partition_of(file).items()}
    return {name: values[key] for name, key in wanted.items() if key in values}


def _partition_of(file: Location) -> dict[str, str]:
    folder = file.absolute().parent if isinstance(file, Path) else file.parent
    if isinstance(folder, Path) and ".." in folder.parts:  # which may follow a link
        last = len(folder.parts) - folder.parts[::-1].index("..")
        folder = Path(*folder.parts[:last]).resolve().joinpath(*folder.parts[last:])
    pairs = (part.split("=", 1) for part in folder.parts if "=" in part)
    return {unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, value in pairs}

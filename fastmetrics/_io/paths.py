"""Finds the data files behind paths, and the columns that their folders' names supply."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from fastmetrics._inputs.errors import warn
from fastmetrics._io.headers import folded

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_ON_SPARK = "read it with Spark, and pass the frame to fastmetrics.distributed.evaluate"
_TABLES = {  # by their sign: what they are, and how to pass them
    "_delta_log": (
        "a Delta table",
        "pass DeltaTable(path).to_pyarrow_dataset().scanner().to_reader() to fastmetrics.evaluate",
    ),
    "metadata/*.metadata.json": (
        "an Iceberg table",
        "pass PyIceberg's table.scan().to_arrow_batch_reader() to fastmetrics.evaluate",
    ),
    ".hoodie": ("a Hudi table", _ON_SPARK),
    "_spark_metadata": ("a Spark streaming sink", _ON_SPARK),
}


def find_files(paths: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Expand globs and folders. A file that is named outright is read whatever its name."""
    files: list[Path] = []
    for given in map(os.path.expanduser, paths):
        named = given == "-" or (os.path.exists(given) and not os.path.isdir(given))
        files += [Path(given)] if named else _search(given)
    real: dict[Path, Path] = {}
    for file in files:
        if real.setdefault(file.resolve(), file) is not file:
            raise ValueError(f"{file} is named twice, so its rows would count twice")
    if table := _enclosing_table([file for file in files if str(file) != "-"]):
        warn(table, UserWarning)  # only for named files, which may be those that its log lists
    return files


def _search(given: str) -> list[Path]:
    matches = [Path(given)] if os.path.isdir(given) else list(_expand(given))
    if not matches:
        raise FileNotFoundError(f"no file matches {given}")
    files = list(dict.fromkeys(file for match in matches for file in _walk(match)))
    if table := _enclosing_table([*matches, *files]):
        raise ValueError(table)
    if not files:
        raise ValueError(f"{given} holds no data files")
    folders = {*matches, *(folder for file in files for folder in file.parents)}
    for folder in sorted(folders):
        if os.path.isdir(folder / "_temporary") and not os.path.exists(folder / "_SUCCESS"):
            warn(
                f"{folder} has _temporary but no _SUCCESS: the job that writes it is still running "
                "or has failed, so rows may be lacking",
                UserWarning,
            )
    return files


def _is_marker(name: str) -> bool:
    """Follow Spark: only an underscore may start the name of a partition."""
    hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return hidden or name.endswith("._COPYING_")


def _expand(pattern: str) -> Iterator[Path]:
    """Yield the matches of a glob, unless a wildcard led to or through a marker."""
    fixed = next((i for i, part in enumerate(Path(pattern).parts) if glob.has_magic(part)), 0)
    for match in map(Path, sorted(glob.glob(pattern, recursive=True))):
        if not any(map(_is_marker, match.parts[fixed:])):
            yield match


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not _is_marker(child.name):
            yield from _walk(child)


def _enclosing_table(paths: list[Path]) -> str | None:
    """Describe a table whose log says which files count, if one is at or above these paths."""
    folders = {path.resolve() for path in {p if p.is_dir() else p.parent for p in paths}}
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        for sign, (kind, way) in _TABLES.items():
            if glob.glob(os.path.join(glob.escape(str(folder)), sign)):
                return f"{folder} is {kind}, whose files may hold rows that no longer count; {way}"
    return None


def folder_values(file: Path, names: list[str]) -> dict[str, str]:
    """Return what folders such as ``country=DE`` say of these columns. A null is empty."""
    folder = file.absolute().parent
    if ".." in folder.parts:  # only the system knows where that leads after a link
        last = len(folder.parts) - folder.parts[::-1].index("..")
        folder = Path(*folder.parts[:last]).resolve().joinpath(*folder.parts[last:])
    pairs = (part.split("=", 1) for part in folder.parts if "=" in part)
    values = {folded(unquote(k)): "" if v == _HIVE_NULL else unquote(v) for k, v in pairs}
    return {name: values[folded(name)] for name in names if folded(name) in values}

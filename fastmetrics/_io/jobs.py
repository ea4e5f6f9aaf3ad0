"""Warns of the signs that a job leaves in its folder while it writes, or when it fails."""

import io
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fastmetrics._inputs.errors import caution, listing
from fastmetrics._locations.urls import Location, look_for

_STAGING = ".spark-staging-", ".hive-staging", "__magic"  # each is removed when its job commits
_STARTED, _COMMITTED = "_started_", "_committed_"  # Databricks', each with the job's number
_UNFINISHED = "the job that writes it is still running or has failed, so rows may be"


def warn_of_unfinished_jobs(searched: Sequence[Location], files: Sequence[Location]) -> None:
    """Look in the folders that were searched, and in those that hold these files."""
    own = {*searched, *(file.parent for file in files)}
    above = {parent for folder in own for parent in folder.parents}
    roots = {folder.parent for folder in own | above if "=" in folder.name}  # of partitions
    for folder in sorted(own | above, key=str):
        names = set()
        if folder in own or folder in roots:
            names = {path.name for path in look_for(folder, "*")}
        for message in _doubts(folder, names):
            caution(f"{folder} has {message}")


def _doubts(folder: Location, names: set[str]) -> Iterator[str]:
    if look_for(folder, "_temporary"):
        if not look_for(folder, "_SUCCESS"):
            yield f"_temporary but no _SUCCESS: {_UNFINISHED} lacking"
        elif not _last_change(folder / "_temporary") < _last_change(folder / "_SUCCESS"):
            yield f"_temporary, and a _SUCCESS that may be an earlier job's: {_UNFINISHED} lacking"
    if staging := sorted(name for name in names if name.startswith(_STAGING)):
        yield f"{staging[0]}: {_UNFINISHED} lacking"
    for name in sorted(name for name in names if name.startswith(_STARTED)):
        if (commit := name.replace(_STARTED, _COMMITTED, 1)) not in names:
            yield f"{name} but no {commit}: {_UNFINISHED} lacking or doubled"
    if stale := sorted(_uncommitted(folder, names)):
        yield (
            f"files that its {_COMMITTED} files remove or do not list, so rows may be doubled; "
            f"run VACUUM on it, or read it with Spark: {listing(stale, 3)}"
        )


def _last_change(path: Location) -> float:
    """Return when a file, or anything in a folder, was written; NaN if the store does not say."""
    times = [
        own.stat().st_mtime if isinstance(own, Path) else own.modified()
        for own in [path, *(look_for(path, "**/*") if path.is_dir() else ())]
        if isinstance(own, Path) or not own.is_dir()
    ]
    return math.nan if any(map(math.isnan, times)) else max(times, default=math.nan)


def _uncommitted(folder: Location, names: set[str]) -> set[str]:
    """Return the files that a later job replaced, or that a repeated task left behind."""
    stale: set[str] = set()
    for name in (name for name in names if name.startswith(_COMMITTED)):
        with suppress(ValueError, KeyError, TypeError):  # such as the record of a vacuum
            commit = json.loads(_content(folder / name))
            of_job = {other for other in names if f"-tid-{name.removeprefix(_COMMITTED)}-" in other}
            stale |= names.intersection(commit["removed"]) | of_job.difference(commit["added"])
    return {name for name in stale if not name.startswith((".", "_"))}


def _content(path: Location) -> bytes:
    if isinstance(path, Path):
        return path.read_bytes()
    path.download(file := io.BytesIO())
    return file.getvalue()

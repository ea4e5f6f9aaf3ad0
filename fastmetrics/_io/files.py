"""Reads files until every column has one reading."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import pyarrow as pa

from fastmetrics._inputs.groups import Groups, UnitKeys
from fastmetrics._io import formats, text_files
from fastmetrics._io.batches import Batch
from fastmetrics._io.chunks import Chunk, RawChunk, Reread
from fastmetrics._io.contents import FileBytes, RemoteBytes
from fastmetrics._io.key_limit import KeyCounts
from fastmetrics._io.paths import find_files, keys_of_folders, values_of_folders
from fastmetrics._io.reading import Reading
from fastmetrics._io.request import Progress, Request, Role
from fastmetrics._kernels.ahead import Jobs, run_ahead
from fastmetrics._locations.remote import RemotePath
from fastmetrics._locations.urls import Location

T = TypeVar("T")

_MANY_BYTES = 100_000_000


class _File(NamedTuple):
    path: Location
    where: str
    source: str | RemotePath  # a regular file with its bytes


class _Decoded(NamedTuple):
    file: _File
    n_before: int  # files
    constants: dict[str, str]  # what its folders say
    finish: Callable[[], Chunk | None]


@contextmanager
def open_files(
    paths: Sequence[str | os.PathLike[str]], progress: Progress | None, filesystem: Any
) -> Iterator[Callable[..., Any]]:
    """Do as `sources.open_source` for paths."""
    with ExitStack() as cleanup:
        files = [_rereadable(path, cleanup) for path in find_files(paths, filesystem)]
        yield partial(_read, files, progress)


def _read(
    files: list[_File],
    progress: Progress | None,
    request: Request,
    consume: Callable[[Iterator[Batch]], T],
) -> T:
    reading, are_counted = Reading(request), False
    while True:
        try:
            with run_ahead(_jobs(files, reading)) as decoded:
                batches = reading.batches(_chunks(decoded, len(files), progress))
                result = _freeing(consume, batches if are_counted else _until_many_keys(batches))
            reading.finish()
        except _ManyKeys:
            are_counted = _count_keys(files, reading)
            continue
        except Reread:
            continue
        return result


class _ManyKeys(Exception):
    """There are enough text keys that it pays to count them all, before any more are converted."""


def _until_many_keys(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Pass batches on. Their keys are hashed only once there may be many."""
    counts, many = KeyCounts(), Groups.limit()[0] // 10
    waiting, n_waiting = list[list[Any]](), 0
    for batch in batches:
        groupings = *batch.groupings, *batch.identified.values()
        columns = [keys for grouping in groupings for keys in grouping.groups.columns]
        if sizes := [len(keys) for keys in columns if keys.dtype == object]:
            waiting.append(columns)
            n_waiting += max(sizes)
        if n_waiting > many:
            for columns in waiting:
                counts.add(columns)
            waiting, n_waiting = [], 0
            if counts.exceed(many):
                raise _ManyKeys
        yield batch


def _count_keys(files: list[_File], reading: Reading) -> bool:
    """Refuse too many segments. Return False if the files must first be read in another way."""
    counts, by = KeyCounts(), reading.request.keys
    kind = UnitKeys if reading.request.identifiers else Groups
    with suppress(Reread), run_ahead(_jobs(files, reading)) as decoded:
        for chunk, _ in _chunks(decoded, len(files), None):
            counts.add([chunk.columns.get(name) for name, role in by if role is Role.KEY])
            counts.check(kind, lazily=True)
        counts.check(kind)
        return True
    return False


def _rereadable(path: Location, cleanup: ExitStack) -> _File:
    """Copy standard input and pipes, which can be read only once."""

    def copied(stream: IO[bytes]) -> str:
        copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "data")
        with copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        return str(copy)

    if isinstance(path, RemotePath):
        return _File(path, str(path), path)
    if str(path) == "-":
        return _File(path, "standard input", copied(sys.stdin.buffer))
    if path.is_file() or not path.exists():
        return _File(path, str(path), str(path))
    with path.open("rb") as pipe:
        return _File(path, str(path), copied(pipe))


@contextmanager
def _naming(file: _File) -> Iterator[None]:
    if isinstance(file.path, RemotePath):
        with file.path.rewrite_errors("read"):
            yield
        return
    try:
        yield
    except (pa.ArrowException, UnicodeError, *text_files.DAMAGE) as error:
        raise ValueError(f"cannot read {file.where}: {error}") from None


def _jobs(files: list[_File], reading: Reading) -> Jobs[_Decoded]:
    def decode(raw: RawChunk, file: _File, *facts: Any) -> _Decoded:
        with _naming(file):
            return _Decoded._make([file, *facts, partial(raw.finish, raw.decode())])

    names = reading.request.names + reading.request.derived_keys
    paths = [file.path for file in files]
    if reading.request.features_but is not None:
        names += keys_of_folders(paths)
    of_folders = values_of_folders(paths, names)
    for index, (file, constants) in enumerate(zip(files, of_folders, strict=True)):
        with _naming(file):
            source = file.source
            contents = FileBytes(source) if isinstance(source, str) else RemoteBytes(source)
            for raw in formats.raw_chunks(contents, file.path.name, file.where, reading, constants):
                yield partial(decode, raw, file, index, constants)


def _chunks(
    decoded: Iterator[_Decoded], n_files: int, progress: Progress | None
) -> Iterator[tuple[Chunk, dict[str, str]]]:
    """Yield each chunk with what the folders of its file say."""
    n_rows = 0
    for file, n_finished, constants, finish in decoded:
        with _naming(file):
            chunk = finish()
        if chunk:
            n_rows += chunk.n_rows
            if progress:
                progress(n_rows, n_finished, n_files)
            yield chunk, constants


def _freeing(consume: Callable[[Iterator[Batch]], T], batches: Iterator[Batch]) -> T:
    """If many rows wait to be sorted, have Arrow give back its spare memory before and after."""
    pool, before, holds_many = pa.default_memory_pool(), pa.total_allocated_bytes(), False

    def watched() -> Iterator[Batch]:
        nonlocal holds_many
        yield from batches
        if holds_many := pa.total_allocated_bytes() > before + _MANY_BYTES:
            pool.release_unused()

    result = consume(watched())
    if holds_many:
        pool.release_unused()
    return result

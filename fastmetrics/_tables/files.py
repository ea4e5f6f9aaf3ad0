"""Finds the files behind paths, tells their formats apart, and reads the typed ones."""

import codecs
import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from fastmetrics._inputs.errors import RowError
from fastmetrics._tables import delimited, json_lines, spelling
from fastmetrics._tables.headers import absent_from, actual_names, folded
from fastmetrics._tables.task import Batch, Role, Task, counting_from, located

_BATCH_ROWS = 1 << 20
_SEGMENTED_BATCH_ROWS = 1 << 23  # each batch costs a call for each segment
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


def find_files(paths: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Expand globs and folders. Names that start with . or _ are markers, and not data."""
    files: list[Path] = []
    for given in map(os.path.expanduser, paths):
        if (
            given == "-"
            or os.path.isfile(given)
            or (os.path.exists(given) and not os.path.isdir(given))
        ):
            files.append(Path(given))
            continue
        matches = [Path(given)] if os.path.isdir(given) else list(_expand(given))
        if not matches:
            raise FileNotFoundError(f"no file matches {given}")
        found = dict.fromkeys(file for match in matches for file in _walk(match))
        if not found:
            raise ValueError(f"{given} holds no data files")
        files += found
    seen: set[Path] = set()
    for file in files:
        if (real := file.resolve()) in seen:
            raise ValueError(f"{file} is named twice, so its rows would count twice")
        seen.add(real)
    return files


def _is_marker(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _expand(pattern: str) -> Iterator[Path]:
    """Yield the matches of a glob, unless a wildcard led to or through a marker."""
    fixed = next((i for i, part in enumerate(Path(pattern).parts) if glob.has_magic(part)), 0)
    for match in map(Path, sorted(glob.glob(pattern, recursive=True))):
        if not any(map(_is_marker, match.parts[fixed:])):
            for folder in match.parents[: len(match.parts) - fixed]:
                _refuse_delta(folder)
            yield match


def _refuse_delta(folder: Path) -> None:
    if (folder / "_delta_log").exists():
        raise ValueError(
            f"{folder} is a Delta table, whose files may hold deleted rows; "
            "pass it as an Arrow stream"
        )


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    _refuse_delta(path)
    for child in sorted(path.iterdir()):
        if not _is_marker(child.name):
            yield from _walk(child)


def file_batches(path: Path, task: Task) -> Iterator[Batch]:
    """Yield the rows of one file. The format is told by the content."""
    where = "standard input" if str(path) == "-" else str(path)
    try:
        with ExitStack() as cleanup:
            yield from _read(path, where, task, cleanup)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"cannot read {where}: {error}") from None


def _read(path: Path, where: str, task: Task, cleanup: ExitStack) -> Iterator[Batch]:
    partitions = dict(part.split("=", 1) for part in path.absolute().parent.parts if "=" in part)
    values = {
        folded(unquote(k)): "" if v == _HIVE_NULL else unquote(v) for k, v in partitions.items()
    }
    constants = {name: values[folded(name)] for name in task.names if folded(name) in values}
    source = str(path)
    if source == "-":
        source = _spool(sys.stdin.buffer, cleanup)
    elif not path.is_file():  # a pipe can be read only once
        source = _spool(cleanup.enter_context(path.open("rb")), cleanup)
    with open(source, "rb") as file:
        magic = file.read(8)
    if magic.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")) or path.suffix == ".parquet":
        yield from _typed_batches(source, magic, where, task, constants)
        return
    if magic.startswith(b"PK\x03\x04"):
        raise ValueError(f"{where} is a zip archive or a workbook; unpack it, or save it as CSV")
    compression = next(
        (name for start, name in _COMPRESSIONS.items() if magic.startswith(start)), None
    )
    opener = partial(pa.input_stream, source, compression)
    with opener() as stream:
        head = stream.read(1024)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        recoded = codecs.EncodedFile(cleanup.enter_context(opener()), "utf-8", "utf-16")
        opener = partial(pa.input_stream, _spool(recoded, cleanup), None)
        head = head.decode("utf-16", "ignore").encode()
    if b"\0" in head or not head:
        raise ValueError(
            f"{where} is {'not Parquet, Arrow or text in a known encoding' if head else 'empty'}"
        )
    if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{") or {
        ".jsonl",
        ".ndjson",
        ".json",
    } & set(path.suffixes[-2:]):
        yield from json_lines.json_batches(opener, where, task, constants)
    else:
        yield from delimited.DelimitedFile(opener, where, task.names, constants).batches(task)


def _spool(stream: Any, cleanup: ExitStack) -> str:
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "data")
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return str(copy)


def _typed_batches(
    source: str, magic: bytes, where: str, task: Task, constants: dict[str, str]
) -> Iterator[Batch]:
    """Read Parquet or Arrow IPC. A column in the file comes before a folder of its name."""
    with pa.OSFile(source) as file:
        if magic.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
            schema, read = _open_ipc(file, magic)
        else:
            schema, read = _open_parquet(file, _SEGMENTED_BATCH_ROWS if task.by else _BATCH_ROWS)
        present = [*schema.names, *absent_from(schema.names, constants)]
        actual = actual_names(task.names, present, where)
        done = 0
        for batch in read(
            [name for name in dict.fromkeys(actual.values()) if name in schema.names]
        ):
            locate, columns = counting_from(where, done), []
            for name, role in task.columns:
                stored = actual[name] in schema.names
                column = batch[actual[name]] if stored else pa.repeat(constants[name], len(batch))
                try:
                    columns.append(_typed_column(column, name, role, task, stored))
                except RowError as error:
                    raise located(error, name, locate) from None
            yield Batch(columns, locate)
            done += len(batch)


def _typed_column(column: Any, name: str, role: Role, task: Task, stored: bool) -> Any:
    if role is Role.NUMBER:
        return column if stored else spelling.Numbers().read({name: column})[name]
    if stored and not (
        role is Role.OUTCOME
        and "string" in str(column.type)
        and not isinstance(task.pos_label, str)
    ):
        return column
    labels = spelling.read_labels(column.cast(pa.string()), name, role, task.pos_label)
    if not stored and len(labels) and isinstance(text := labels[0].as_py(), str):
        whole = spelling.as_integer(text)
        flag = role is Role.CLASS and text.lower() in ("true", "false")
        if role is not Role.OUTCOME and (flag or str(whole) == text):
            return pa.repeat(bool(whole) if flag else whole, len(labels))
    return labels


def _open_parquet(file: Any, batch_rows: int) -> tuple[Any, Any]:
    parquet = pa.parquet.ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
    return parquet.schema_arrow, lambda names: parquet.iter_batches(batch_rows, columns=names)


def _open_ipc(file: Any, magic: bytes) -> tuple[Any, Any]:
    opener = pa.ipc.open_file if magic.startswith(b"ARROW1") else pa.ipc.open_stream
    schema = opener(file).schema

    def read(names: list[str]) -> Iterator[Any]:
        file.seek(0)
        fields = sorted(map(schema.get_field_index, names))
        reader = opener(file, options=pa.ipc.IpcReadOptions(included_fields=fields))
        for batch in (
            reader
            if opener is pa.ipc.open_stream
            else map(reader.get_batch, range(reader.num_record_batches))
        ):
            batch.validate(full=True)
            yield batch

    return schema, read

"""Reads JSON Lines files in batches, through PyArrow wherever a block has steady types."""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.json

from fastmetrics._tables import spelling, text_files
from fastmetrics._tables.headers import absent_from, actual_names
from fastmetrics._tables.task import Batch, Role, Task

_JSON_TYPES = (pa.bool_(), pa.int64(), pa.float64(), pa.string())


def json_batches(
    opener: text_files.Opener, where: str, task: Task, constants: dict[str, str]
) -> Iterator[Batch]:
    """Yield the objects of a JSON Lines file."""
    numbers = spelling.Numbers()
    labels = {name for name, role in task.columns if role is not Role.NUMBER}
    keys: list[str] = []

    def wanted(found: Iterable[str]) -> dict[str, str]:
        keys.extend(key for key in dict.fromkeys(found) if key not in keys)
        names = [name for name in task.names if name not in absent_from(keys, constants)]
        return actual_names(names, keys, where)

    for first_line, block in _line_blocks(opener, where):
        lines = partial(_numbered_lines, block, first_line)
        try:
            table = pa.json.read_json(
                pa.py_buffer(block), pa.json.ReadOptions(block_size=len(block) + 1)
            )
            columns = {
                name: table[key].combine_chunks()
                for name, key in wanted(table.column_names).items()
            }
            n_rows = len(table)
            if not all(column.type in _JSON_TYPES for column in columns.values()):
                raise TypeError
        except (ValueError, KeyError, TypeError):  # types vary, or something is wrong: go by line
            objects = [_json_object(line, f"{where}, row {number}") for number, line in lines()]
            found, n_rows = wanted(key for row in objects for key in row), len(objects)
            columns = {name: _json_text(objects, key) for name, key in found.items()}
        columns = {
            name: c.cast(pa.string()) if name in labels else c for name, c in columns.items()
        }
        columns |= {
            name: pa.repeat(value, n_rows) for name, value in absent_from(keys, constants).items()
        }
        yield text_files.spelt_out(columns, task, numbers, partial(_locate_json, where, lines))


def _line_blocks(opener: text_files.Opener, where: str) -> Iterator[tuple[int, bytes]]:
    """Yield runs of whole lines, each with the number of its first."""
    with opener() as stream:
        line, rest = 1, stream.read(text_files.BLOCK_BYTES).removeprefix(BOM_UTF8)
        while rest:
            more = stream.read(text_files.BLOCK_BYTES)
            cut = max(rest.rfind(b"\n"), rest.rfind(b"\r", 0, -1)) + 1 if more else len(rest)
            if not cut:
                raise ValueError(f"{where}, row {line}: the line is longer than 4 MiB")
            block, rest = rest[:cut], rest[cut:] + more
            if block.strip():
                yield line, block if block.isascii() else spelling.decoded(block).encode()
            line += block.count(b"\n")


def _numbered_lines(block: bytes, first: int) -> list[tuple[int, bytes]]:
    return [(number, line) for number, line in enumerate(block.splitlines(), first) if line.strip()]


def _locate_json(where: str, lines: Callable[[], list[tuple[int, bytes]]], row: int) -> str:
    numbered = lines()
    return f"{where}, row {numbered[min(row, len(numbered) - 1)][0]}"


def _json_object(line: bytes, where: str) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{where}: expected one JSON object on each line ({error})") from None
    if not isinstance(value, dict):
        raise ValueError(f"{where}: expected one JSON object on each line")
    return value


def _json_text(objects: list[dict[str, Any]], key: str) -> Any:
    values = (row.get(key) for row in objects)
    return pa.array(
        [v if v is None or isinstance(v, str) else json.dumps(v) for v in values], pa.string()
    )

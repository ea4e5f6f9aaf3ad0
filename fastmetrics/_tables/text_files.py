"""Reads CSV and JSON Lines files in batches, through PyArrow."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from fastmetrics._inputs.errors import RowError
from fastmetrics._kernels.layout import Array
from fastmetrics._tables import spelling
from fastmetrics._tables.headers import absent_from, actual_names, find_column, folded
from fastmetrics._tables.task import Batch, Role, Task, located

BLOCK_BYTES = 1 << 22  # also the limit on a line
_HEADER_LINES = 100
_DELIMITERS = ",;\t|"
_BOM = b"\xef\xbb\xbf"

Opener = Callable[[], Any]


def _spelt_out(
    columns: dict[str, Any], task: Task, numbers: spelling.Numbers, locate: Callable[[int], str]
) -> Batch:
    """Read a batch whose columns may be text."""
    try:
        parsed = numbers.read(
            {
                name: columns[name]
                for name, role in task.columns
                if role is Role.NUMBER and columns[name].type in (pa.binary(), pa.string())
            }
        )
        read = [
            parsed.get(name, columns[name])
            if role is Role.NUMBER
            else spelling.read_labels(columns[name], name, role, task.pos_label)
            for name, role in task.columns
        ]
    except RowError as error:
        raise located(error, error.argument, locate) from None
    return Batch(read, locate, from_text=True)


class DelimitedFile:
    """A CSV or TSV file. Its header is the first line that names every wanted column."""

    def __init__(
        self, opener: Opener, where: str, names: list[str], constants: dict[str, str]
    ) -> None:
        self._open, self._where = opener, where
        with opener() as stream:
            head = stream.read(BLOCK_BYTES)
        self._line, self._offset, self._delimiter, self._header = _find_header(head, names)
        self._has_rows = bool(head[self._offset :].strip()) or len(head) == BLOCK_BYTES
        self._constants = absent_from(self._header, constants)
        self._wanted = {
            name: str(find_column(name, self._header, where))
            for name in names
            if name not in self._constants
        }

    def batches(self, task: Task) -> Iterator[Batch]:
        """Yield the rows that are not blank."""
        numbers = spelling.Numbers(comma_is_likely=self._delimiter == ";")
        last, tail = str(len(self._header) - 1), b""
        for batch, lines in self._read(list({*self._wanted.values(), last})):
            tail = batch[last][-1].as_py()
            columns = {name: batch[index] for name, index in self._wanted.items()}
            if _blank(columns.values()).any():
                keep = ~np.isin(lines, self._blank_lines)
                columns, lines = {name: c.filter(keep) for name, c in columns.items()}, lines[keep]
            locate = partial(self._locate, lines)
            self._refuse_second_header(columns, locate)
            columns |= {
                name: pa.repeat(value, len(lines)) for name, value in self._constants.items()
            }
            yield _spelt_out(columns, task, numbers, locate)
        if b"\n" in tail and self._delimiter.encode() in tail and not self._ends_in_quote():
            raise ValueError(f"{self._locate(lines, -1)}: a quote opens here and never closes")

    def _ends_in_quote(self) -> bool:
        last = b""
        with self._open() as stream:
            while block := stream.read(BLOCK_BYTES):
                last = block.rstrip()[-1:] or last
        return last == b'"'

    def _locate(self, lines: Array, row: int) -> str:
        return f"{self._where}, row {lines[row]}"

    def _refuse_second_header(self, columns: dict[str, Any], locate: Callable[[int], str]) -> None:
        same = [
            pc.equal(columns[name], self._header[int(i)].encode())
            for name, i in self._wanted.items()
        ]
        if len(same) > 1 and (again := np.all([np.asarray(mask) for mask in same], axis=0)).any():
            raise ValueError(f"{locate(int(again.argmax()))}: the header stands here again")

    @cached_property
    def _blank_lines(self) -> Array:
        """Rows that are empty in every column, and not only in those wanted. Takes a pass."""
        return np.concatenate([lines[_blank(batch.columns)] for batch, lines in self._read([])])

    def _read(self, chosen: list[str]) -> Iterator[tuple[Any, Array]]:
        """Yield columns of bytes, with the row that a spreadsheet would show for each value."""
        names = [str(index) for index in range(len(self._header))]
        skipped: list[int] = []  # how many rows came before each that was skipped
        faults: list[str] = []

        def on_misfit(row: Any) -> str:
            if not row.text.strip(f' \t"{self._delimiter}'):
                skipped.append(row.number - 1 - len(skipped))
                return "skip"
            faults.append(
                f"{self._where}, row {self._line + row.number}: there are {row.actual_columns} "
                f"fields, but the header has {row.expected_columns}"
            )
            return "error"

        if not self._has_rows:
            return
        with self._open() as stream:
            stream.read(self._offset)
            done = 0
            try:
                for batch in pa.csv.open_csv(
                    stream,
                    pa.csv.ReadOptions(
                        use_threads=False, block_size=BLOCK_BYTES, column_names=names
                    ),
                    pa.csv.ParseOptions(
                        delimiter=self._delimiter,
                        newlines_in_values=True,
                        ignore_empty_lines=False,
                        invalid_row_handler=on_misfit,
                    ),
                    pa.csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.binary()), include_columns=chosen
                    ),
                ):
                    rows = np.arange(done, done := done + len(batch))
                    if len(rows):
                        yield batch, self._line + 1 + rows + np.searchsorted(skipped, rows, "right")
            except pa.ArrowInvalid as error:
                if "straddl" in str(error):
                    faults.append(f"{self._where} has an unclosed quote, or a line above 4 MiB")
                raise ValueError(
                    faults[0] if faults else f"cannot read {self._where}: {error}"
                ) from None


def _blank(columns: Any) -> Array:
    blank = np.array(True)
    for column in columns:
        blank = blank & np.asarray(pc.match_substring_regex(column, r"^\s*$"))
        if not blank.any():
            break
    return blank


def _find_header(head: bytes, names: list[str]) -> tuple[int, int, str, list[str]]:
    """Return the line, end offset, delimiter and cells of the row that looks most like a header."""
    wanted = {folded(name) for name in names}
    lines = head.removeprefix(_BOM).splitlines(keepends=True)[:_HEADER_LINES]
    best: tuple[tuple[int, int], tuple[int, int, str, list[str]]] = (-1, 0), (0, 0, ",", [])
    for delimiter in _DELIMITERS:
        reader = csv.reader(
            map(spelling.decoded, lines), delimiter=delimiter, skipinitialspace=True
        )
        try:
            for number, cells in enumerate(reader, 1):
                found = len(wanted & set(map(folded, cells)))
                merit = found, -number if found else len(cells)
                if merit > best[0]:
                    end = sum(map(len, lines[: reader.line_num])) + len(_BOM) * head.startswith(
                        _BOM
                    )
                    best = merit, (number, end, delimiter, cells)
        except csv.Error:  # not a table by this delimiter
            continue
    return best[1]


def json_batches(
    opener: Opener, where: str, task: Task, constants: dict[str, str]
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
        yield _spelt_out(columns, task, numbers, partial(_locate_json, where, lines))


_JSON_TYPES = (pa.bool_(), pa.int64(), pa.float64(), pa.string())


def _line_blocks(opener: Opener, where: str) -> Iterator[tuple[int, bytes]]:
    """Yield runs of whole lines, each with the number of its first."""
    with opener() as stream:
        line, rest = 1, stream.read(BLOCK_BYTES).removeprefix(_BOM)
        while rest:
            more = stream.read(BLOCK_BYTES)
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

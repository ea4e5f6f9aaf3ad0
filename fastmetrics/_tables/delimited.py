"""Reads CSV and TSV files in batches, through PyArrow."""

import csv
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmetrics._kernels.layout import Array
from fastmetrics._tables import spelling, text_files
from fastmetrics._tables.headers import absent_from, find_column, folded
from fastmetrics._tables.task import Batch, Task

_HEADER_LINES = 100
_DELIMITERS = ",;\t|"


class DelimitedFile:
    """A CSV or TSV file. Its header is the first line that names every wanted column."""

    def __init__(
        self, opener: text_files.Opener, where: str, names: list[str], constants: dict[str, str]
    ) -> None:
        self._open, self._where = opener, where
        with opener() as stream:
            head = stream.read(text_files.BLOCK_BYTES)
        self._line, self._offset, self._delimiter, self._header = _find_header(head, names)
        self._has_rows = bool(head[self._offset :].strip()) or len(head) == text_files.BLOCK_BYTES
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
            yield text_files.spelt_out(columns, task, numbers, locate)
        if b"\n" in tail and self._delimiter.encode() in tail and not self._ends_in_quote():
            raise ValueError(f"{self._locate(lines, -1)}: a quote opens here and never closes")

    def _ends_in_quote(self) -> bool:
        last = b""
        with self._open() as stream:
            while block := stream.read(text_files.BLOCK_BYTES):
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
                        use_threads=False, block_size=text_files.BLOCK_BYTES, column_names=names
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
    lines = head.removeprefix(BOM_UTF8).splitlines(keepends=True)[:_HEADER_LINES]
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
                    end = sum(map(len, lines[: reader.line_num])) + len(BOM_UTF8) * head.startswith(
                        BOM_UTF8
                    )
                    best = merit, (number, end, delimiter, cells)
        except csv.Error:  # not a table by this delimiter
            continue
    return best[1]

"""Reads CSV and TSV files in blocks, through PyArrow. Each line is a row, or the run stops."""

import re
from collections.abc import Collection, Generator, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmetrics._io import text_files
from fastmetrics._io.blocks import Block, Place
from fastmetrics._io.header_row import Header, find_header
from fastmetrics._io.headers import find_columns
from fastmetrics._io.quoting import Quoting, Scan
from fastmetrics._io.request import Request, Role
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.threads import read_ahead

_NUMBER = re.compile(rb"\s*[+-]?[\d.,]*\d([eE][+-]?\d+)?\s*")
_STRAY = "a quote opens here and does not close at the end of its field"
_SWALLOWED = (
    "a quote opens here and takes in lines that look like rows; "
    "remove it if it is stray, or else save the table as Parquet or JSON Lines"
)


def blocks(
    head: bytes,
    stream: Any,
    where: str,
    request: Request,
    optional: Collection[str],
    quoting: Quoting,
) -> Iterator[Block]:
    """Yield the wanted columns, as bytes, of a file that starts with `head`."""
    header = find_header(head, [name for name in request.names if name not in optional])
    file = _DelimitedFile(header, where, request, optional)
    own = quoting.scan(head[header.start : header.end], header.delimiter, len(header.cells), True)
    if own.stray or own.swallowing:
        raise ValueError(f"{where}, row {header.row}: {_STRAY if own.stray else _SWALLOWED}")

    def scans(text: bytes) -> Generator[tuple[bytes, Scan], None, None]:
        final = False
        while not final:
            more = stream.read(text_files.BLOCK_BYTES)
            final = not more
            yield text, (scan := quoting.scan(text, header.delimiter, file.n_fields, final))
            text = b"".join([memoryview(text)[scan.end :], more])

    with read_ahead(scans(head[header.end :])) as scanned:
        for text, scan in scanned:
            if scan.stray:
                raise ValueError(f"{where}, row {file.next_row + scan.n_records}: {_STRAY}")
            if scan.end:
                yield file.parse(text, scan)
            elif len(text) > text_files.BLOCK_BYTES:
                cause = "a quote does not close, or the line is longer than 4 MiB"
                raise ValueError(f"{where}, row {file.next_row}: {cause}")


class _DelimitedFile:
    """Parses the records of one file in order, and numbers them as a spreadsheet would."""

    def __init__(
        self, header: Header, where: str, request: Request, optional: Collection[str]
    ) -> None:
        self._header, self._where = header, where
        self.n_fields, self.next_row = header.row_names + len(header.cells), header.row + 1
        found = find_columns(request.names, header.cells, where, optional)
        self._wanted = {name: header.row_names + index for name, index in found.items()}
        self._measured = {name for name, role in request.columns if role is not Role.SEGMENT}

    def parse(self, text: bytes, scan: Scan) -> Block:
        """Return the rows that are not blank."""
        table, rows, n_records = self._table(scan.records, set(self._wanted.values()))
        columns = {name: table[str(index)] for name, index in self._wanted.items()}
        if len(rows) and _blank(columns.values()).any():
            keep = ~_blank(self._table(scan.records, ())[0].columns)
            columns, rows = {name: c.filter(keep) for name, c in columns.items()}, rows[keep]
        self._refuse_swallowed_rows(text, scan, columns)
        self._refuse_second_header(columns, rows)
        self.next_row += n_records
        where, semicolons = self._where, self._header.delimiter == ";"
        place = Place(where, lambda row: f"{where}, row {rows[row]}", semicolons)
        return Block(columns, len(rows), place, from_text=True)

    def _table(self, records: memoryview, chosen: Collection[int]) -> tuple[Any, Array, int]:
        """Return some columns or else all, the number of each row, and how many records it took."""
        names, delimiter = list(map(str, range(self.n_fields))), self._header.delimiter
        skipped: list[int] = []  # how many rows came before each that was skipped
        faults: list[str] = []

        def on_misfit(row: Any) -> str:
            if not row.text.strip(f' \t"{delimiter}'):
                skipped.append(row.number - 1 - len(skipped))
                return "skip"
            faults.append(
                f"{self._where}, row {self.next_row + row.number - 1}: there are "
                f"{row.actual_columns} fields, but the header has {len(self._header.cells)}"
                + " and each row a name"
                * self._header.row_names
            )
            return "error"

        try:
            table = pa.csv.read_csv(
                pa.py_buffer(records),
                pa.csv.ReadOptions(
                    use_threads=False, block_size=len(records) + 1, column_names=names
                ),
                pa.csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_misfit,
                ),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.binary()),
                    include_columns=list(map(str, chosen)),
                ),
            )
        except pa.ArrowInvalid:
            if faults:
                raise ValueError(faults[0]) from None
            raise
        rows = np.arange(len(table))
        rows += self.next_row + (np.searchsorted(skipped, rows, "right") if skipped else 0)
        return table, rows, len(table) + len(skipped)

    def _refuse_swallowed_rows(self, text: bytes, scan: Scan, columns: dict[str, Any]) -> None:
        """Refuse a field that two stray quotes may have made of several rows.

        Its lines are as wide as records. One is taken for a row if it also has a number, or a
        value that the column has elsewhere, wherever a measured column would be.
        """
        if not scan.swallowing:
            return
        known = {
            self._wanted[name]: set(column.unique().to_pylist())
            for name, column in columns.items()
            if name in self._measured
        }
        delimiter = self._header.delimiter.encode()
        for record, column, start, stop in scan.swallowing:
            for number, line in enumerate(text[start:stop].splitlines()):
                cells = dict(enumerate(line.split(delimiter), 0 if number else column))
                last = len(cells) == column + 1 and number
                fits = [
                    cells[index] in values or bool(_NUMBER.fullmatch(cells[index]))
                    for index, values in known.items()
                    if index in cells and index != column
                ]
                if fits and all(fits) and (last or max(cells) == self.n_fields - 1):
                    raise ValueError(f"{self._where}, row {self.next_row + record}: {_SWALLOWED}")

    def _refuse_second_header(self, columns: dict[str, Any], rows: Array) -> None:
        again = np.array(len(set(self._wanted.values())) > 1)
        for name, index in self._wanted.items():
            if again.any():
                cell = self._header.cells[index - self._header.row_names]
                again = again & np.asarray(pc.equal(columns[name], cell.encode()))
        if again.any():
            row = rows[again.argmax()]
            raise ValueError(f"{self._where}, row {row}: the header stands here again")


def _blank(columns: Iterable[Any]) -> Array:
    blank = np.array(True)
    for column in columns:
        if pc.min(column).as_py()[:1] > b" ":  # far cheaper than the match, and usually enough
            return np.zeros(len(column), bool)
        blank = blank & np.asarray(pc.match_substring_regex(column, r"^\s*$"))
        if not blank.any():
            break
    return blank

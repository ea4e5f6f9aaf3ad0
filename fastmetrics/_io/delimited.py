"""Reads CSV and TSV files in blocks, through PyArrow. Each line is a row, or the run stops."""

import re
from collections.abc import Collection, Generator, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmetrics._inputs.coded import encode_arrow
from fastmetrics._io import text_files
from fastmetrics._io.blocks import Block, Place
from fastmetrics._io.header_row import Header, find_header
from fastmetrics._io.headers import find_columns, folded
from fastmetrics._io.numerals import MISSING
from fastmetrics._io.quoting import Quoting, Scan
from fastmetrics._io.request import Request, Role
from fastmetrics._io.spelling import tidy
from fastmetrics._io.whole_numbers import as_integer
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.threads import read_ahead

_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")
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
    file = _DelimitedFile(header, where, request.matching(header.cells, where), optional)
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
        self._header, self._where, self._request = header, where, request
        self.n_fields, self.next_row = header.row_names + len(header.cells), header.row + 1
        found = find_columns(request.names, header.cells, where, optional)
        self._wanted = {name: header.row_names + index for name, index in found.items()}
        self._measured = {
            name: role
            for name, role in request.columns
            if role is not Role.SEGMENT and name in self._wanted
        }

    def parse(self, text: bytes, scan: Scan) -> Block:
        """Return the rows that are not blank."""
        table, rows, n_records = self._table(scan.records, set(self._wanted.values()))
        columns = {name: table[str(index)] for name, index in self._wanted.items()}
        if len(rows) and _blank(columns.values()).any():
            keep = ~_blank(self._table(scan.records, ())[0].columns)
            columns, rows = {name: c.filter(keep) for name, c in columns.items()}, rows[keep]
        self._refuse_swallowed_rows(text, scan, columns)
        # In any column but one of classes, the header's name is refused as a value.
        if len(rows) and set(self._measured.values()) == {Role.CLASS}:
            name = next(iter(self._measured))
            columns[name] = columns[name].dictionary_encode().combine_chunks()
            self._refuse_second_header(scan.records, columns[name], rows)
        self.next_row += n_records
        where = self._where
        place = Place(where, lambda row: f"{where}, row {rows[row]}", self._header.delimiter)
        return Block(columns, len(rows), place, self._request, from_text=True)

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
        """Refuse a field that two stray quotes may have made of several rows."""
        if not scan.swallowing:
            return
        known = {
            self._wanted[name]: (role, set(columns[name].unique().to_pylist()))
            for name, role in self._measured.items()
        }
        for record, column, start, stop in scan.swallowing:
            lines = text[start:stop].splitlines()
            for cells in self._as_rows(lines + [b""] * (text[stop - 1] in b"\r\n"), column):
                if _look_measured([(cells[i], *known[i]) for i in known.keys() & cells.keys()]):
                    raise ValueError(f"{self._where}, row {self.next_row + record}: {_SWALLOWED}")

    def _as_rows(self, lines: list[bytes], column: int) -> Iterator[dict[int, bytes]]:
        """Yield the cells that each line of a field would give to the other columns, as a row."""
        before, after = range(column), range(column + 1, self.n_fields)
        first, *inner, last = (line.split(self._header.delimiter.encode()) for line in lines)
        whole = [cells for cells in inner if len(cells) >= self.n_fields]
        for cells, left, right in [
            (first, (), after),
            *((cells, before, after) for cells in whole),
            (last, before, ()),
        ]:
            yield {i: cells[i] for i in left} | {i: cells[i - self.n_fields] for i in right}

    def _refuse_second_header(self, records: memoryview, column: Any, rows: Array) -> None:
        """Refuse a row that holds nothing but the header's names, however they are spelt."""
        names = set(map(folded, self._header.cells))
        values = column.dictionary.to_pylist()
        suspects = [code for code, value in enumerate(values) if _as_name(value) in names]
        if not suspects or self.n_fields == 1:
            return
        table, all_rows, _ = self._table(records, ())
        at = np.searchsorted(all_rows, rows[np.isin(column.indices, suspects)])
        for cells in table.columns:
            coded = encode_arrow(cells.take(at))
            at = at[
                coded.rows_with([i for i, v in enumerate(coded.values) if _as_name(v) in names])
            ]
        if len(at):
            raise ValueError(f"{self._where}, row {all_rows[at[0]]}: the header stands here again")


def _as_name(cell: bytes) -> str:
    return folded(tidy(cell).strip('\N{BYTE ORDER MARK}"'))


def _look_measured(cells: list[tuple[bytes, Role, set[bytes]]]) -> bool:
    """Say whether cells, each with its column's role and values, could be those of a row."""
    convincing = False
    for cell, role, values in cells:
        text = tidy(cell)
        spaced = cell[:1] == b" " and not any(value[:1] == b" " for value in values)  # as in prose
        fits = text in MISSING or as_integer(text) is not None or _NUMBER.fullmatch(text)
        if cell in values or (fits and not spaced):
            convincing |= bool(text)
        elif role not in (Role.CLASS, Role.GROUP):  # these may hold any text
            return False
    return convincing


def _blank(columns: Iterable[Any]) -> Array:
    blank = np.array(True)
    for column in columns:
        if pc.min(column).as_py()[:1] > b" ":  # far cheaper than the match, and usually enough
            return np.zeros(len(column), bool)
        blank = blank & np.asarray(pc.match_substring_regex(column, r"^\s*$"))
        if not blank.any():
            break
    return blank

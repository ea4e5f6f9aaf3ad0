"""Reads CSV and TSV files in chunks, through PyArrow. Each line is a row, or the run stops."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmetrics._inputs.coded import encode_arrow
from fastmetrics._io import text_files
from fastmetrics._io.chunks import Chunk, Place, RawChunk
from fastmetrics._io.class_names import are_words
from fastmetrics._io.header_row import Header, find_header, first_values
from fastmetrics._io.headers import find_copies, folded, several_columns
from fastmetrics._io.integer_labels import as_integer
from fastmetrics._io.missing_text import MISSING
from fastmetrics._io.numerals import Numerals, plain_numerals
from fastmetrics._io.quoting import Quoting, Scan, Scans, scan_records
from fastmetrics._io.request import Request, Role
from fastmetrics._io.spelling import tidy
from fastmetrics._kernels.layout import Array

_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")
_STRAY = "a quote opens here and does not close at the end of its field"
_SWALLOWED = (
    "a quote opens here and takes in lines that look like rows; "
    "remove it if it is stray, or else save the table as Parquet or JSON Lines"
)


def raw_chunks(
    head: bytes,
    stream: Any,
    where: str,
    request: Request,
    optional: Collection[str],
    quoting: Quoting,
) -> Iterator[RawChunk]:
    """Yield the wanted columns, as bytes, of a file that starts with `head`."""
    header = find_header(head, [name for name in request.names if name not in optional])
    sample = first_values(head, header) if request.has_outputs else {}
    present = [*header.cells, *optional]
    request = request.matching(present, where, lambda name: are_words(sample.get(name, ())))
    file = _DelimitedFile(header, where, request, optional, quoting)
    line = memoryview(head)[header.start : header.end]
    scan_header = partial(scan_records, line, header.delimiter, len(header.cells), True)
    yield RawChunk(scan_header, file.start)
    for text, final in text_files.cut_at_lines(head[header.end :], stream):
        yield RawChunk(partial(file.attempt, text, final), partial(file.finish, text, final))


class _Parsed(NamedTuple):
    """The rows of some records that are not blank."""

    columns: dict[str, Any]
    numerals: dict[str, Numerals | None]
    rows: Array  # the record that each is
    n_records: int


class _Attempt(NamedTuple):
    """Some lines, read on the guess that no record runs into them from those before."""

    scans: Scans
    scan: Scan
    parsed: _Parsed | None


class _DelimitedFile:
    """Parses the records of one file, and numbers them as a spreadsheet would."""

    def __init__(
        self,
        header: Header,
        where: str,
        request: Request,
        optional: Collection[str],
        quoting: Quoting,
    ) -> None:
        self._header, self._where, self._request, self._quoting = header, where, request, quoting
        self.n_fields, self.next_row = header.row_names + len(header.cells), header.row + 1
        self._open_record = b""
        found = find_copies(request.names, header.cells, where, optional)
        self._copies = {name: [header.row_names + i for i in own] for name, own in found.items()}
        self._wanted = {name: own[0] for name, own in self._copies.items()}
        present = [(name, role) for name, role in request.columns if name in found]
        self._measured = {name: role for name, role in present if role.is_measured}
        self._numeric = {name for name, role in present if role.is_numeric}
        self._lists = {name for name, role in present if role is Role.OUTPUTS}
        self._ids = {name for name, role in present if role.has_ids}

    def start(self, of_header: Scans) -> None:
        """Check the quotes of the header."""
        if (scan := self._quoting.choose(of_header)).stray or scan.swallowing:
            cause = _STRAY if scan.stray else _SWALLOWED
            raise ValueError(f"{self._where}, row {self._header.row}: {cause}")

    def attempt(self, text: memoryview, final: bool) -> _Attempt:
        """Do the heavy work out of turn. Any error is left for `finish` to meet again."""
        scans, parsed = scan_records(text, self._header.delimiter, self.n_fields, final), None
        if (scan := self._quoting.likeliest(scans)).end and not scan.stray:
            with suppress(ValueError):
                parsed = self._parse(scan.records)
        return _Attempt(scans, scan, parsed)

    def finish(self, text: memoryview, final: bool, attempt: _Attempt) -> Chunk | None:
        """Return the next rows, and parse them again if the attempt guessed wrong."""
        scans = attempt.scans
        if self._open_record:
            text = memoryview(self._open_record + text)
            scans = scan_records(text, self._header.delimiter, self.n_fields, final)
        scan, where, first = self._quoting.choose(scans), self._where, self.next_row
        self._open_record = bytes(text[scan.end :])
        if scan.stray:
            raise ValueError(f"{where}, row {first + scan.n_records}: {_STRAY}")
        if not scan.end and len(text) > text_files.CHUNK_BYTES:
            cause = "a quote does not close, or the line is longer than 4 MiB"
            raise ValueError(f"{where}, row {first}: {cause}")
        if not scan.end:
            return None
        parsed = (attempt.parsed if scan is attempt.scan else None) or self._parse(scan.records)
        columns, numerals, rows, n_records = parsed
        self._refuse_swallowed_rows(text, scan, columns)
        # In any column but one of classes, the header's name is refused as a value.
        if len(rows) and set(self._measured.values()) == {Role.CLASS}:
            self._refuse_second_header(scan.records, columns[next(iter(self._measured))], rows)
        self.next_row += n_records
        delimiter = self._header.delimiter
        place = Place(where, lambda row: f"{where}, row {first + rows[row]}", delimiter)
        return Chunk(columns, len(rows), place, self._request, True, numerals=numerals)

    def _parse(self, records: memoryview) -> _Parsed:
        table, rows, n_records = self._table(records, set(chain(*self._copies.values())))
        self._compare_copies(table, rows)
        columns = {name: _in_one(table[str(index)]) for name, index in self._wanted.items()}
        if len(rows) and _blank(columns.values()).any():
            keep = ~_blank(map(_in_one, self._table(records, ())[0].columns))
            columns, rows = {name: c.filter(keep) for name, c in columns.items()}, rows[keep]
        for name in columns.keys() - self._numeric - self._ids:
            columns[name] = _encoded(columns[name])
        numerals = {name: plain_numerals(columns[name]) for name in self._numeric - self._lists}
        return _Parsed(columns, numerals, rows, n_records)

    def _compare_copies(self, table: Any, rows: Array) -> None:
        """Refuse a column that stands twice, unless both have the same text."""
        for name, (first, *others) in self._copies.items():
            for other in others:
                at = pc.index(pc.equal(table[str(first)], table[str(other)]), False).as_py()
                if at >= 0:
                    several = several_columns(name, 1 + len(others), self._where)
                    raise ValueError(
                        f"{several}, and they differ in row {self.next_row + rows[at]}"
                    )

    def _table(self, records: memoryview, chosen: Collection[int]) -> tuple[Any, Array, int]:
        """Return some columns or else all, the record of each row, and how many records it took."""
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
                + (" and each row a name" if self._header.row_names else "")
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
        if skipped:
            rows += np.searchsorted(skipped, rows, "right")
        return table, rows, len(table) + len(skipped)

    def _refuse_swallowed_rows(self, text: memoryview, scan: Scan, columns: dict[str, Any]) -> None:
        """Refuse a field that two stray quotes may have made of several rows."""
        if not scan.swallowing:
            return
        known = {
            self._wanted[name]: (role, set(columns[name].unique().to_pylist()))
            for name, role in self._measured.items()
        }
        for record, column, start, stop in scan.swallowing:
            lines = bytes(text[start:stop]).splitlines()
            if text[stop - 1] in b"\r\n":
                lines.append(b"")
            for cells in self._as_rows(lines, column):
                if _look_measured([(cells[i], *known[i]) for i in known.keys() & cells.keys()]):
                    raise ValueError(f"{self._where}, row {self.next_row + record}: {_SWALLOWED}")

    def _as_rows(self, lines: list[bytes], column: int) -> Iterator[dict[int, bytes]]:
        """Yield the cells that each line of a field would give to the other columns, as a row."""
        before, after = range(column), range(column + 1, self.n_fields)
        first, *inner, last = (line.split(self._header.delimiter.encode()) for line in lines)
        complete = [cells for cells in inner if len(cells) >= self.n_fields]
        middle = ((cells, before, after) for cells in complete)
        for cells, left, right in [(first, (), after), *middle, (last, before, ())]:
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
            codes = [code for code, value in enumerate(coded.values) if _as_name(value) in names]
            at = at[coded.rows_with(codes)]
        if len(at):
            row = self.next_row + all_rows[at[0]]
            raise ValueError(f"{self._where}, row {row}: the header stands here again")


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


def _in_one(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _encoded(column: Any) -> Any:
    """Give labels a dictionary. Two neighbouring bytes, such as 0 and 1, need no hashing."""
    offsets, text = _offsets_and_bytes(column)
    are_bytes = len(text) == len(column) > 0 and (offsets[1:] > offsets[:-1]).all()
    if not are_bytes or np.ptp(text) > 1:
        return column.dictionary_encode()
    first, last = int(text.min()), int(text.max())
    names = [bytes([byte]) for byte in range(first, last + 1)]
    return pa.DictionaryArray.from_arrays(text - first, names)


def _offsets_and_bytes(column: Any) -> tuple[Array, Array]:
    _, offsets, text = column.buffers()
    own = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    return own, np.frombuffer(text or b"", np.uint8)[own[0] : own[-1]]


def _blank(columns: Iterable[Any]) -> Array:
    blank = np.array(True)
    for column in columns:
        offsets, text = _offsets_and_bytes(column)
        # Far cheaper than the match, and usually enough.
        if (offsets[1:] > offsets[:-1]).all() and text.min() > ord(" "):
            return np.zeros(len(column), bool)
        blank = blank & np.asarray(pc.match_substring_regex(column, r"^\s*$"))
        if not blank.any():
            break
    return blank

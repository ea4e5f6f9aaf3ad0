"""Finds the header of a delimited file, and with it the delimiter."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from fastmetrics._inputs.decoding import decoded
from fastmetrics._io.headers import folded

_HEADER_LINES = 100
_DELIMITERS = ",;\t| "
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_DECIMAL = re.compile(r"-?\d+\.\d+")
_text = lru_cache(_HEADER_LINES)(decoded)  # each delimiter reads the same lines


class Header(NamedTuple):
    """The row that names the columns."""

    cells: list[str]
    delimiter: str
    row: int  # counted from 1
    start: int  # in bytes
    end: int
    row_names: bool = False  # each later row starts with a field that has no cell here


def find_header(head: bytes, names: list[str]) -> Header:
    """Return the first row that names the most columns. A space parts them only if nothing else."""
    wanted, lines = set(map(folded, names)), _lines(head, 0)
    best, header = (-1, False, 0), Header([], ",", 0, 0, 0)
    for delimiter in _DELIMITERS:
        reader, start = csv.reader(map(_text, lines), delimiter=delimiter, skipinitialspace=True), 0
        try:
            for row, cells in enumerate(reader, 1):
                found = len(wanted.intersection(map(folded, cells)))
                merit = found, delimiter != " ", -row if found else len(cells)
                end = sum(map(len, lines[: reader.line_num]))
                if merit > best:
                    best, header = merit, Header(cells, delimiter, row, start, end)
                if best[0] == len(wanted) and row >= header.row:
                    break
                start = end
        except csv.Error:  # not a table by this delimiter
            continue
    return header._replace(row_names=_has_row_names(head, header))


def first_values(head: bytes, header: Header) -> dict[str, list[str]]:
    """Return the cells of the first rows under each heading, as far as they can be read."""
    found: dict[str, list[str]] = {name: [] for name in header.cells}
    with suppress(csv.Error):
        for row in csv.reader(map(_text, _lines(head, header.end)), delimiter=header.delimiter):
            if len(cells := row[header.row_names :]) == len(header.cells):
                for name, cell in zip(header.cells, cells, strict=True):
                    found[name].append(cell)
    return found


def _lines(head: bytes, start: int) -> list[bytes]:
    return [line[0] for line in islice(_LINE.finditer(head, start), _HEADER_LINES)]


def _has_row_names(head: bytes, header: Header) -> bool:
    """Say whether each row starts with a name of its own, as R's ``write.table`` has it.

    An unquoted decimal comma, or a field too many at the end, looks much the same. So the names
    must be R's own numbers, or be quoted; between commas, quoted and either of those or beside
    decimal points.
    """
    lines = [line for line in _lines(head, header.end) if line.strip()]

    def records(escape: str | None) -> Iterator[list[str]]:
        return csv.reader(map(_text, lines), delimiter=header.delimiter, escapechar=escape)

    try:
        if len(next(records(None), header.cells)) == len(header.cells):
            return False
        rows = list(records("\\"))
    except csv.Error:
        return False
    names = [row[0] for row in rows]
    if len(rows[0]) != len(header.cells) + 1 or not any(row[-1].strip() for row in rows):
        return False
    numbered = names == [str(number + 1) for number in range(len(names))]
    quoted = head.startswith(b'"', header.start) and lines[0].startswith(b'"')
    named = quoted and len(set(names)) == len(names)
    if header.delimiter != ",":
        return numbered or named
    return named and (numbered or any(_DECIMAL.fullmatch(c) for row in rows for c in row[1:]))

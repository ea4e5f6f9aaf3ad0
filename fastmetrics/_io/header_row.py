"""Finds the header of a delimited file, and with it the delimiter."""

import csv
import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from fastmetrics._io.headers import folded
from fastmetrics._io.text_files import decoded

_HEADER_LINES = 100
_DELIMITERS = ",;\t| "
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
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


def _lines(head: bytes, start: int) -> list[bytes]:
    return [line[0] for line in islice(_LINE.finditer(head, start), _HEADER_LINES)]


def _has_row_names(head: bytes, header: Header) -> bool:
    """Say whether each row starts with a name of its own, as R's ``write.table`` has it.

    An unquoted decimal comma, or a delimiter at the end of each line, also makes one field more.
    """
    lines = _lines(head, header.end)
    reader = csv.reader(map(decoded, lines), delimiter=header.delimiter, escapechar="\\")
    try:
        first = next(filter(None, reader), [])
        if len(first) != len(header.cells) + 1:
            return False
        rows = [first, *filter(None, reader)]
    except csv.Error:
        return False
    quoted = head.startswith(b'"', header.start) and lines[0].startswith(b'"')
    return (
        (quoted or header.delimiter != ",")
        and len({row[0] for row in rows}) == len(rows)
        and any(row[-1].strip() for row in rows)
    )

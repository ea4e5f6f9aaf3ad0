"""Formats that a library reads whole: a JSON array, an Excel workbook, and NumPy's ``.npz``.

The first two are handed on as JSON Lines and as CSV, so that all the rules for text hold for them.
"""

import csv
import io
import json
import re
import zipfile
from collections.abc import Collection, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from fastmetrics._inputs.decoding import decoded
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.keys import segment_name
from fastmetrics._inputs.numbers import unequal_lengths
from fastmetrics._inputs.optional import need
from fastmetrics._io.chunks import Chunk, Place, RawChunk
from fastmetrics._io.header_row import find_header
from fastmetrics._io.headers import actual_names, folded
from fastmetrics._io.request import Request, counting_from

MAX_TEXT_BYTES = 1 << 28  # of a JSON array, or of a workbook once it is unpacked
MAX_ARRAY_BYTES = 1 << 32

_WORKBOOK = "xl/workbook.xml"
_TOTALS = re.compile(rb'totalsRowCount="[1-9]')
_UNCALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')  # libraries then store 0 for a formula
_FORMULA = "\x01"  # which no text in XML can hold


def _check_size(n_bytes: int, most: int, where: str) -> None:
    if n_bytes > most:
        raise ValueError(
            f"{where} unpacks to more than {most >> 20:,} MiB, which is the limit for its format; "
            "save it as Parquet, CSV or JSON Lines"
        )


def json_array_as_lines(head: bytes, stream: Any, where: str) -> bytes:
    """Return a line for each object of a file that starts with `head`."""
    parts, size = [head], len(head)
    while size <= MAX_TEXT_BYTES and (part := stream.read(len(head))):
        parts.append(part)
        size += len(part)
    _check_size(size, MAX_TEXT_BYTES, where)
    try:
        rows = json.loads(decoded(b"".join(parts)))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{where} is not one valid JSON array ({error})") from None
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise ValueError(f"{where}, row {number}: expected an array of JSON objects")
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def is_workbook(archive: zipfile.ZipFile) -> bool:
    """Say whether an archive is an ``.xlsx`` file."""
    return _WORKBOOK in archive.namelist()


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    """Python reads no more of a member than it declares."""
    return sum(member.file_size for member in archive.infolist())


def workbook_as_csv(archive: zipfile.ZipFile, where: str, names: list[str]) -> bytes:
    """Return the one visible sheet that has the most of some columns."""
    _check_size(_unpacked_size(archive), MAX_TEXT_BYTES, where)
    openpyxl, wanted, sheets = need("openpyxl", "an Excel workbook"), set(map(folded, names)), {}
    tables = (name for name in archive.namelist() if name.startswith("xl/tables/"))
    if any(_TOTALS.search(archive.read(name)) for name in tables):
        raise ValueError(
            f"{where} has a table with a total row, which is no data; turn that row off"
        )
    is_calculated = not _UNCALCULATED.search(archive.read(_WORKBOOK))
    try:
        book = openpyxl.load_workbook(archive.fp, read_only=True, data_only=is_calculated)
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some writers understate them
                sheets[sheet.title] = _as_csv(sheet.iter_rows(), where)
    except (ValueError, LookupError, TypeError, SyntaxError, OverflowError) as error:
        raise ValueError(f"cannot read {where}: {error}") from None
    merits = {
        title: len(wanted.intersection(map(folded, find_header(text, names).cells)))
        for title, text in sheets.items()
        if text
    }
    best = [title for title, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1 and merits[best[0]]:
        raise ValueError(
            f"{where} has the columns in several sheets, {listing(best)}; hide all but one, or "
            "save each as a file of its own"
        )
    if best and _FORMULA.encode() in sheets[best[0]]:
        raise ValueError(
            f"sheet {best[0]!r} of {where} has formulas that were never calculated; open it in a "
            "spreadsheet program and save it again, or write values in their place"
        )
    return sheets[best[0]] if best else b""


def _value_of(cell: Any) -> Any:
    if cell.data_type == "f":
        return _FORMULA
    return "" if cell.value is None else segment_name(cell.value)


def _as_csv(rows: Iterator[tuple[Any, ...]], where: str) -> bytes:
    lines, n_cells, width = [], 0, 0
    for row in rows:
        lines.append(list(map(_value_of, row)))
        n_cells, width = n_cells + len(row), max(width, len(row))
        _check_size(max(8 * n_cells, len(lines) * width), MAX_TEXT_BYTES, where)
    text = io.StringIO()
    csv.writer(text).writerows(line + [""] * (width - len(line)) for line in lines if width)
    return text.getvalue().encode(errors="backslashreplace")


def arrays_as_chunks(
    archive: zipfile.ZipFile, where: str, request: Request, optional: Collection[str]
) -> Iterator[RawChunk]:
    """Yield the wanted arrays of an ``.npz`` file. Nothing is ever unpickled."""
    members = archive.namelist()
    if not members or not all(name.endswith(".npy") for name in members):
        raise ValueError(f"{where} is a zip archive; unpack it, and name the files or their folder")
    _check_size(_unpacked_size(archive), MAX_ARRAY_BYTES, where)
    present = [name.removesuffix(".npy") for name in members]
    request = request.matching([*present, *optional], where)
    found = actual_names(request.names, present, where, optional)
    columns = {name: _column(archive, actual, where) for name, actual in found.items()}
    lengths = {f"array {name!r} of {where}": len(column) for name, column in columns.items()}
    for (first, n_rows), (other, length) in pairwise(lengths.items()):
        if length != n_rows:
            raise unequal_lengths(other, length, first, n_rows)
    place = Place(where, counting_from(where, 0))
    yield RawChunk(partial(Chunk, columns, max(lengths.values(), default=0), place, request, False))


def _column(archive: zipfile.ZipFile, name: str, where: str) -> Any:
    """Return a vector as it is, and a matrix as a list for each row."""
    try:
        with archive.open(f"{name}.npy") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        advice = "; save text by astype(str)" if "pickle" in str(error) else ""
        raise ValueError(f"cannot read array {name!r} of {where}: {error}{advice}") from None
    if array.ndim not in (1, 2) or not all(array.shape[1:]):
        raise ValueError(
            f"array {name!r} of {where} has the shape {array.shape}, so it is no column"
        )
    values = pa.array(array.astype(array.dtype.newbyteorder("="), copy=False).ravel())
    is_vector = array.shape[1:] in ((), (1,))
    return values if is_vector else pa.FixedSizeListArray.from_arrays(values, array.shape[1])

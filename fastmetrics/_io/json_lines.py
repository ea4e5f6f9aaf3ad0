"""Reads JSON Lines files in chunks, through PyArrow wherever a chunk has steady types.

Only the wanted fields are built. An object that lacks one has a missing value there.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from fastmetrics._inputs.coded import encode_arrow
from fastmetrics._inputs.decoding import decoded
from fastmetrics._inputs.errors import RowError
from fastmetrics._io import text_files
from fastmetrics._io.chunks import Chunk, Place, RawChunk
from fastmetrics._io.class_names import are_words
from fastmetrics._io.headers import actual_names, folded
from fastmetrics._io.request import Request, Role, counting_from, located
from fastmetrics._io.structs import flattened

_SAMPLE_BYTES = 1 << 15
_LISTED_KEYS = 50
_FROM_PANDAS = "write it from pandas with orient='records' and date_format='iso'"
_TYPES = (pa.bool_(), pa.int64(), pa.float64(), pa.string())
_INNER_OBJECT = re.compile(rb'"\s*:\s*\{')
_SPACE = re.compile(r"\s*")


class _Unsteady(Exception):
    """PyArrow would not read this chunk as it is written."""


_DECLINED = (_Unsteady, pa.ArrowException, OverflowError, UnicodeError)


def raw_chunks(
    head: bytes, stream: Any, where: str, request: Request, optional: Collection[str]
) -> Iterator[RawChunk]:
    """Yield the wanted fields of a file that starts with `head`: numbers, or else strings."""
    if (request.has_parts or request.derived_keys or request.has_features) and head.strip():
        first = [_object(line, f"{where}, row {i}") for i, line in _first_lines(head)]
        parents = request.parents
        rows = [flattened(row, parents) for row in first]
        present = [*{key: None for row in rows for key in row}, *optional]
        request = request.matching(present, where, lambda key: are_words(r.get(key) for r in rows))
    file = _JsonFile(where, request)
    for text, final in text_files.cut_at_lines(head, stream):
        yield RawChunk(partial(file.attempt, text), partial(file.finish, final))


class _Attempt(NamedTuple):
    """Some lines, read as if they were a file by themselves."""

    text: bytes
    n_lines: int
    file: "_JsonFile"
    parsed: tuple[dict[str, Any], int] | None


class _JsonFile:
    """Parses the chunks of one file, and keeps the keys that it has shown."""

    def __init__(self, where: str, request: Request) -> None:
        self._where, self._request, self._names = where, request, request.names
        self._labels = {name for name, role in request.columns if not role.is_numeric}
        self._classes = {n for n, r in request.columns if not r.is_numeric and r.is_measured}
        self._lists = {name for name, role in request.columns if role is Role.OUTPUTS}
        self._ids = {name for name, role in request.columns if role.has_ids}
        self._features, self._parents = request.only_features, request.parents
        self._folded = set(map(folded, self._names))
        self._keys: dict[str, None] = {}
        self._read_as: dict[str, str] = {}  # the key of each name, in the chunks so far
        self._next_line, self._open_line = 1, b""

    def attempt(self, lines: memoryview) -> _Attempt:
        """Do the heavy work out of turn, if the types are steady."""
        text, parsed, alone = bytes(lines), None, _JsonFile(self._where, self._request)
        with suppress(ValueError, *_DECLINED):
            parsed = alone._at_once(text)
            alone._read_as = alone._actual_names()
        return _Attempt(text, _count_lines(text), alone, parsed)

    def finish(self, final: bool, attempt: _Attempt) -> Chunk | None:
        """Return the fields that the file has shown so far, in the next lines."""
        lines, n_lines, alone, parsed = attempt
        first_line, end = self._next_line, text_files.end_of_lines(lines, final)
        if self._open_line or end < len(lines):
            text, parsed = self._open_line + lines, None
            end = text_files.end_of_lines(text, final)
            if not end and len(text) > text_files.CHUNK_BYTES:
                hint = f"; if it is a whole table, {_FROM_PANDAS}" if first_line == 1 else ""
                cause = f"the line is longer than 4 MiB{hint}"
                raise ValueError(f"{self._where}, row {first_line}: {cause}")
            lines, self._open_line, n_lines = text[:end], text[end:], _count_lines(text[:end])
        self._next_line += n_lines
        if not lines or lines.isspace():
            return None
        if parsed:
            is_full = len(self._keys) >= _LISTED_KEYS
            self._keys |= {k: None for k in alone._keys if not is_full or folded(k) in self._folded}
        if not parsed or self._actual_names() != alone._read_as:
            try:
                parsed = self._at_once(lines)
            except _DECLINED:
                parsed = self._line_by_line(lines, first_line)
        columns, n_rows = parsed
        self._read_as = self._actual_names()
        locate = counting_from(self._where, first_line)  # which holds no text, unlike the other
        if n_rows != n_lines or not lines.endswith(b"\n"):
            locate = partial(self._locate, lines, first_line)
        place = Place(self._where, locate)
        return Chunk(columns, n_rows, place, self._request, True, list(self._keys))

    def _actual_names(self) -> dict[str, str]:
        actual = actual_names(self._names, list(self._keys), self._where, optional=self._names)
        for name, key in self._read_as.items():
            if actual[name] != key:
                raise ValueError(f"{self._where} has {key!r} in its first rows, and later {name!r}")
        return actual

    def _wanted_part(self, row: dict[str, Any], wanted: dict[str, bool]) -> dict[str, Any]:
        """Drop the other fields, and note the keys. `wanted` remembers the verdict on each."""
        row = flattened(row, self._parents) if self._parents else row
        for key in row.keys() - wanted.keys():
            wanted[key] = folded(key) in self._folded
        part = {key: value for key, value in row.items() if wanted[key]}
        self._keys |= dict.fromkeys(part if len(self._keys) >= _LISTED_KEYS else row)
        return part

    def _at_once(self, lines: bytes) -> tuple[dict[str, Any], int]:
        """Let PyArrow parse the chunk, by the keys and types of its first objects."""
        if self._parents and _INNER_OBJECT.search(lines):
            raise _Unsteady
        wanted: dict[str, bool] = {}
        sample = [self._wanted_part(row, wanted) for row in _first_objects(lines)]
        actual = self._actual_names()
        keys = {name: actual.get(name, name) for name in self._names}
        if any(key != name and f'"{name}"'.encode() in lines for name, key in keys.items()):
            raise _Unsteady  # the exact name may come later
        types = {
            key: self._type(name, [row.get(key) for row in sample]) for name, key in keys.items()
        }
        table = pa.json.read_json(
            pa.py_buffer(lines),
            pa.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            pa.json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)
        columns = {}
        for name, key in keys.items():
            column = table[key]
            if column.null_count < len(table):
                self._keys[key] = None
            elif name not in actual:
                if re.search(rb'"\s*%s\s*"\s*:' % re.escape(name.encode()), lines, re.IGNORECASE):
                    raise _Unsteady  # later, and spelt another way
                continue
            if column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53:
                raise _Unsteady  # integers may have been rounded
            is_number = name in self._features and column.type in (pa.int64(), pa.float64())
            is_spelt = name in self._labels and not (is_number or pa.types.is_list(column.type))
            columns[name] = _as_strings(column) if is_spelt else column
        return columns, len(table)

    def _type(self, name: str, values: list[Any]) -> Any:
        lists = [value for value in values if type(value) is list]
        if lists and name in self._lists:
            return pa.list_(pa.float64())
        if lists and name in self._ids:
            return pa.list_(_type_of([item for own in lists for item in own], True))
        return _type_of(values, name in self._labels)

    def _line_by_line(self, lines: bytes, first_line: int) -> tuple[dict[str, Any], int]:
        wanted: dict[str, bool] = {}
        rows = [
            self._wanted_part(_object(line, f"{self._where}, row {number}"), wanted)
            for number, line in _numbered(lines, first_line)
        ]
        if first_line == len(rows) == 1 and {*map(type, rows[0].values())} == {dict}:
            raise ValueError(
                f"{self._where} has an object for each column, but needs one for each row; "
                f"{_FROM_PANDAS}"
            )
        for name, key in self._actual_names().items():
            nested = (i for i, row in enumerate(rows) if isinstance(row.get(key), list | dict))
            if name in self._classes and (at := next(nested, None)) is not None:
                cause = f"a nested value ({_spelt(rows[at][key]):.60}) in place of a class label"
                locate = partial(self._locate, lines, first_line)
                raise located(RowError(name, cause, at), name, locate)
        columns = {
            name: pa.array([spell(row.get(key)) for row in rows], pa.string())
            for name, key in self._actual_names().items()
            for spell in [_spelt if name in self._labels else _spelt_as_number]
        }
        return columns, len(rows)

    def _locate(self, lines: bytes, first_line: int, row: int) -> str:
        *_, (number, _) = islice(_numbered(lines, first_line), row + 1)
        return f"{self._where}, row {number}"


def _count_lines(text: bytes) -> int:
    """Count in NumPy, which lets go of the GIL."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))) or text.count(b"\r")


def _numbered(lines: bytes, first: int) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(lines.splitlines(), first) if line.strip())


def _first_lines(head: bytes) -> list[tuple[int, bytes]]:
    """Return some whole lines that are not blank."""
    return list(islice(_numbered(head[: text_files.end_of_lines(head, False) or None], 1), 100))


def _first_objects(lines: bytes) -> list[dict[str, Any]]:
    text = lines[: max(_SAMPLE_BYTES, lines.find(b"\n"))].decode(errors="replace")
    objects: list[dict[str, Any]] = []
    at, decoder = 0, json.JSONDecoder()
    with suppress(ValueError, RecursionError):  # the sample ends, or PyArrow will find the fault
        while len(objects) < 100 and (start := _SPACE.match(text, at)):
            value, at = decoder.raw_decode(text, start.end())
            if not isinstance(value, dict):
                raise _Unsteady
            objects.append(value)
    return objects


def _type_of(values: list[Any], is_label: bool) -> Any:
    sample = pa.array(values)
    if sample.null_count == len(sample):
        return pa.string() if is_label else pa.float64()
    if sample.type not in _TYPES:
        raise _Unsteady
    small = sample.type == pa.int64() and max(abs(value or 0) for value in values) < 2**53
    return pa.float64() if small and not is_label else sample.type


def _as_strings(column: Any) -> Any:
    coded = encode_arrow(column)
    names = pa.array(map(_spelt, coded.values), pa.string())
    return pa.DictionaryArray.from_arrays(coded.codes, names)


def _object(line: bytes, where: str) -> dict[str, Any]:
    try:
        value = json.loads(decoded(line), parse_float=Decimal)
    except (ValueError, RecursionError, ArithmeticError) as error:
        raise ValueError(
            f"{where}: expected one JSON object on each line, or one array of them, as pandas "
            f"writes with orient='records' ({error})"
        ) from None
    if not isinstance(value, dict):
        raise ValueError(f"{where}: expected one JSON object on each line")
    return value


def _spelt_as_number(value: Any) -> str | None:
    """Add a digit to a number such as 1.234, so that its point cannot pass for a separator."""
    text = _spelt(value)
    return f"{text}0" if text and isinstance(value, Decimal) and text[-4:-3] == "." else text


def _spelt(value: Any) -> str | None:
    """Spell a value one way, whichever parser read it: 1.0 is 1, and NaN is missing."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float | Decimal):
        if value != value:
            return None
        is_integer = -(2**64) < value < 2**64 and value == int(value)
        return str(int(value)) if is_integer else repr(float(value))
    return json.dumps(value, default=float)

"""Gives each column one type over all its files.

Classes and segments that are spelt out are numbers for as long as all of them can be. The first
that cannot makes the column text, and the files are read again if numbers were handed over. That
is nearly always within the first chunk, and costs no second pass where the first guess holds.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics._inputs.coded import Coded
from fastmetrics._inputs.containers import plain_column
from fastmetrics._inputs.errors import RowError, caution, listing
from fastmetrics._inputs.keys import INTEGER
from fastmetrics._inputs.layouts import family_of, value_type
from fastmetrics._inputs.texts import Texts
from fastmetrics._io import numerals, times
from fastmetrics._io.batches import Batch, make_batch
from fastmetrics._io.chunks import Chunk, Place, Reread
from fastmetrics._io.headers import no_column
from fastmetrics._io.integer_labels import as_integer
from fastmetrics._io.key_spelling import KeySpelling, Style
from fastmetrics._io.lists import holds_list_text
from fastmetrics._io.missing_text import MISSING, MISSING_LIST, MISSING_TIME, with_nulls
from fastmetrics._io.numerals import Marks, plain_numerals, read_numbers
from fastmetrics._io.quoting import Quoting
from fastmetrics._io.request import Request, Role, rewrite_errors
from fastmetrics._io.spelling import read_labels, read_names

_LIST = re.compile(r"""\[\s*['"0-9].*\]""")  # unlike a token such as [UNK]
_Key = tuple[Role, str]


class Reading:
    """What the files have shown of their columns so far. It lasts from one pass to the next."""

    def __init__(self, request: Request) -> None:
        self.request, self.marks, self.quoting = request, Marks(), Quoting()
        self._text: dict[_Key, str] = {}  # the columns that are text, and where that showed
        self._given_as_numbers: set[_Key] = set()
        self._spelt_out: set[_Key] = set()  # by a text file or a folder's name
        self._typed_text: set[_Key] = set()  # in Parquet or IPC
        self._words: dict[str, None] = {}  # the classes that are no numbers
        self._has_digits = False  # whether another class is one
        self._spelling = KeySpelling()
        self._times: dict[str, dict[bool, str]] = {}  # where queries or units are times, or are not
        self._found: set[str] = set()
        self._lacking: dict[str, ValueError] = {}  # columns that no file has shown yet

    def batches(self, chunks: Iterator[tuple[Chunk, dict[str, str]]]) -> Iterator[Batch]:
        """Convert one pass over the files, given each chunk with what its folders say."""
        self.marks.start_again()
        for where, of_file in groupby(chunks, lambda pair: pair[0].place.where):
            for chunk, constants in of_file:
                if self._has_all_columns(chunk, constants) and chunk.n_rows:
                    try:
                        batch = self._batch(chunk, constants)
                    except pa.ArrowException as error:
                        raise ValueError(f"cannot read {where}: {error}") from None
                    yield batch
            self.marks.close_file()

    def _batch(self, chunk: Chunk, constants: dict[str, str]) -> Batch:
        self._check_times(chunk)
        with rewrite_errors(chunk.place.locate):
            columns = {own: self._column(*own, chunk, constants) for own in chunk.request.columns}
        return make_batch(columns, chunk.request, chunk.place.locate)._replace(is_own=True)

    def _column(self, name: str, role: Role, chunk: Chunk, constants: dict[str, str]) -> Any:
        if name not in chunk.columns:
            return self._constant(constants.get(name, ""), name, role, chunk)
        column = chunk.columns[name]
        if role.is_numeric and name in chunk.numerals:
            return self._numbers(column, chunk.numerals[name], name, role, chunk.place)
        return (self._spelt if chunk.from_text else self._typed)(column, name, role, chunk.place)

    def finish(self) -> None:
        """Decide what was in doubt until the last row."""
        for error in self._lacking.values():
            raise error
        self.marks.finish()
        if lists := sorted(filter(_LIST.fullmatch, self._words)):
            caution(
                f"some classes look like lists, but are compared as text: {listing(lists, 3)}; "
                "if they are lists, write one class in each cell"
            )
        elif self._words and self._has_digits and not isinstance(self.request.pos_label, str):
            words = listing(sorted(self._words))
            caution(f"the classes are read as text, because not all are numbers: {words}")

    def _has_all_columns(self, chunk: Chunk, constants: dict[str, str]) -> bool:
        """Spark's JSON leaves out nulls, so only the last file can show a name to be wrong."""
        self._found.update(chunk.columns, constants)
        was_lacking = bool(self._lacking)
        self._lacking = {
            name: self._lacking.get(name) or no_column(name, chunk.present, chunk.place.where)
            for name in chunk.request.names
            if name not in self._found
        }
        if was_lacking and not self._lacking:
            raise Reread
        return not self._lacking

    def _constant(self, value: str, name: str, role: Role, chunk: Chunk) -> Any:
        """Return a column that is the same in all rows, as a folder's name or an absence is."""
        place = Place(f"the folder of {chunk.place.where}", chunk.place.locate)
        one = self._spelt(pa.array([value]), name, role, place, not chunk.from_text)
        rows = np.zeros(chunk.n_rows, np.int8)
        return Coded(rows, one.values) if isinstance(one, Coded) else one.take(rows)

    def _spelt(
        self, column: Any, name: str, role: Role, place: Place, beside_types: bool = False
    ) -> Any:
        """Read strings. Groups stay text, unless a folder supplies them to a typed file."""
        if role.is_numeric:
            if _kind(column) != "text" or (role is Role.OUTPUTS and holds_list_text(column)):
                return column
            if isinstance(column, pa.ChunkedArray):
                column = column.combine_chunks()
            return self._numbers(column, plain_numerals(column), name, role, place)
        if role.has_ids:
            return (
                with_nulls(column.cast(value_type(column.type)), MISSING_LIST)
                if _kind(column) == "text"
                else column
            )
        if role is Role.FEATURE:
            return self._feature(column, name, place)
        if role is Role.INSTANT:
            return read_names(column, MISSING_TIME)
        if role is Role.TIME:
            return read_names(times.to_the_hour(column), MISSING_TIME)
        if role is Role.KEY and _key(name, role) not in self._text:
            with suppress(pa.ArrowException):
                integers = _as_integers(column)
                self._note_spelling(name, Style.INTEGER)
                self._given_as_numbers.add(_key(name, role))
                return integers
        self._spelt_out.add(key := _key(name, role))
        if role is Role.KEY or key in self._typed_text:
            labels = read_names(column, MISSING if role is Role.CLASS else ("",))
        else:
            labels = read_labels(column, name, role, self.request.pos_label, place, self.marks)
        if role is Role.KEY:
            self._note_spelling(name, *self._spelling.styles_of(name, labels))
            labels = self._spelling.respelt(name, labels)
        texts: Any = labels.values
        if not isinstance(texts, Texts):
            texts = [label for label in texts if label is not None]
        as_text = isinstance(self.request.pos_label, str)
        if role is Role.CLASS:
            words = [text for text in texts if as_integer(text) is None]
            self._words |= dict.fromkeys(words)
            self._has_digits |= any(map(str.isdecimal, texts))
            as_text = self._is_text(name, role, place, as_text or bool(words))
        elif role is not Role.OUTCOME:
            may_count = role is Role.KEY or beside_types
            needs_text = not all(may_count and INTEGER.fullmatch(text) for text in texts)
            as_text = self._is_text(name, role, place, needs_text)
        if as_text:
            return labels
        return Coded(labels.codes, [label and as_integer(label) for label in labels.values])

    def _feature(self, column: Any, name: str, place: Place) -> Any:
        """Read numbers for as long as all values are such. NA may be Namibia, but is no date."""
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if _key(name, Role.FEATURE) not in self._text:
            if (numbers := self._feature_numbers(column, name, place)) is not None:
                self._is_text(name, Role.FEATURE, place, False)
                return numbers
            self.marks.forget(name, place)
            self._is_text(name, Role.FEATURE, place, True)
        names = read_names(
            times.to_the_hour(column) if _kind(column) == "text" else column.cast("string")
        )
        if not any(map(times.is_iso, names.values[:100])):
            return names
        return Coded(names.codes, [None if x in MISSING_TIME else x for x in names.values])

    def _feature_numbers(self, column: Any, name: str, place: Place) -> Any:
        """Return None for words, and for codes such as 01234."""
        if _kind(column) != "text":
            return column
        if pc.any(
            pc.match_substring_regex(column.cast(value_type(column.type)), "^0[0-9]+$")
        ).as_py():
            return None
        with suppress(RowError):
            return read_numbers(column, plain_numerals(column), name, place, self.marks)
        return None

    def _numbers(self, column: Any, plain: Any, name: str, role: Role, place: Place) -> Any:
        if role is Role.VALUE and plain is None:
            column = numerals.truth_values_as_digits(column)
        return read_numbers(column, plain, name, place, self.marks)

    def _typed(self, column: Any, name: str, role: Role, place: Place) -> Any:
        """Take a column as its file has it, but for what it must share with the other files."""
        if role is Role.FEATURE or role.has_ids:
            return column
        kind = _kind(column := plain_column(column, name))
        if role.is_numeric or role in (Role.TIME, Role.INSTANT) or column.null_count == len(column):
            return column
        if role is Role.KEY:
            self._note_spelling(name, Style.INTEGER if kind == "number" else Style.OTHER)
        if role is Role.OUTCOME:
            spelt = kind == "text" and not isinstance(self.request.pos_label, str)
            return self._spelt(column, name, role, place) if spelt else column
        if role is not Role.KEY and pa.types.is_decimal(value_type(column.type)):
            kind = "number"
        if role is not Role.KEY and kind == "text":
            self._keep_spelling(_key(name, role))
        if not self._is_text(name, role, place, kind != "number") or kind != "number":
            return column
        if role is Role.KEY and pa.types.is_integer(value_type(column.type)):
            return column.cast(pa.string())
        if pc.all(column.is_null(nan_is_null=True)).as_py():
            return column
        raise ValueError(
            f"{place.where}: column {name!r} holds {value_type(column.type)} values, but "
            f"{self._text[_key(name, role)]} holds text; give them one type"
        )

    def _note_spelling(self, name: str, *styles: Style) -> None:
        if self._spelling.note(name, *styles):
            self._text.pop(key := _key(name, Role.KEY), None)
            self._given_as_numbers.discard(key)
            raise Reread

    def _check_times(self, chunk: Chunk) -> None:
        """Refuse queries or units that are times in some files only. They go by their ticks."""
        request = chunk.request
        for name in (*request.query, *request.units):
            column = chunk.columns.get(name)
            if column is not None and column.null_count == len(column):
                continue
            is_time = column is not None and pa.types.is_temporal(value_type(column.type))
            places = self._times.setdefault(name, {})
            places.setdefault(is_time, chunk.place.where)
            if len(places) == 2:
                raise ValueError(
                    f"{places[True]}: column {name!r} holds dates or times, but in {places[False]} "
                    "it holds text or numbers; give them one type"
                )

    def _keep_spelling(self, key: _Key) -> None:
        """Read 1.0 as it is written from here on, since a typed file would not call it 1."""
        if key not in self._typed_text:
            self._typed_text.add(key)
            if key in self._spelt_out:
                raise Reread

    def _is_text(self, name: str, role: Role, place: Place, needs_text: bool) -> bool:
        key = _key(name, role)
        if needs_text and key not in self._text:
            self._text[key] = f"column {name!r} of {place.where}"
            if key in self._given_as_numbers:
                raise Reread
        if key not in self._text:
            self._given_as_numbers.add(key)
        return key in self._text


def _as_integers(column: Any) -> Any:
    """Read a column of nothing but plain integers at once, with no Python for each."""
    if isinstance(column, pa.DictionaryArray) and not column.dictionary.null_count:
        return _as_integers(column.dictionary).take(column.indices)
    text = column.cast(pa.string())
    integers = text.cast(pa.int64())
    if not pc.all(pc.match_substring_regex(text, f"^({INTEGER.pattern})$")).as_py():
        raise pa.ArrowInvalid("not all would print as they are written")
    return integers


def _key(name: str, role: Role) -> _Key:
    """Let all columns of classes share one type, since they are compared with each other."""
    return role, "" if role is Role.CLASS else name


def _kind(column: Any) -> str:
    """Tell numbers from strings, and both from what only names a segment as text."""
    dtype = value_type(column.type)
    if pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_boolean(dtype):
        return "number"
    return "text" if family_of(dtype) == "text" else "other"

"""Reads numbers from text, as people and spreadsheets write them."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics._inputs.decoding import decoded
from fastmetrics._inputs.errors import RowError
from fastmetrics._io.chunks import Place, Reread
from fastmetrics._io.missing_text import with_nulls
from fastmetrics._io.request import located

_NUMBER = r"^[+-]?((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)([eE][+-]?\d+)?$"
_PATTERNS = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}
_SEPARATORS = ".,' "
_INFINITY = "^-?((?i)inf|infinity|\N{INFINITY})$"  # a feature, or a score that is not retrieved
_EITHER_WAY = r"^[+-]?[1-9]\d{{0,2}}[{}]\d{{3}}([eE][+-]?\d+)?$"
_AMBIGUOUS = (
    "an ambiguous number ({!r}: does its mark separate decimals or thousands? "
    "Save it without thousands separators, or with another number of decimals)"
)
_ROUNDED = "an integer ({}) that float64 would round, among values that no integer type holds"


@dataclass
class _Guess:
    """How a column of a file was read while only values such as 1.500 had a mark."""

    error: ValueError
    delimiter: str
    doubtful: bool  # else it has points, which are decimal unless something says otherwise
    marks: set[str] = field(default_factory=set)


class Marks:
    """The decimal mark of each column of each file. It never changes within one."""

    def __init__(self) -> None:
        self._known: dict[str, dict[str, str]] = defaultdict(dict)  # by file, then by column
        self._with_commas: set[tuple[str, str]] = set()  # by column and delimiter
        self._guesses: dict[tuple[str, str], _Guess] = {}
        self._unconfirmed: dict[tuple[str, str], ValueError] = {}
        self._misread = False

    def of(self, name: str, text: Any, place: Place) -> str:
        """Return the mark to read these values by: that of the first that reads only one way."""
        known = self._known[place.where]
        if name not in known and (shown := _shown_mark(text[:64]) or _shown_mark(text)):
            known[name] = shown
            self._with_commas |= {(name, place.delimiter)} if shown == "," else set()
        if name in known:
            return known[name]
        for mark in ",.":
            if error := _first(name, text, _matching(text, _EITHER_WAY.format(mark)), _AMBIGUOUS):
                doubtful = mark == "," or place.delimiter == ";"
                guess = self._guesses.get((place.where, name))
                if guess is None or doubtful > guess.doubtful:
                    marks = guess.marks if guess else set()
                    refusal = located(error, name, place.locate)
                    guess = _Guess(refusal, place.delimiter, doubtful, marks)
                    self._guesses[place.where, name] = guess
                guess.marks.add(mark)
                return mark
        return "."

    def close_file(self) -> None:
        """Hold each guess against what the rest of its column, or else of its file, has shown."""
        guesses, self._guesses = self._guesses, {}
        for (where, name), guess in guesses.items():
            known = self._known[where]
            shown = {known[name]} if name in known else set(known.values())
            if name not in known and (len(shown) != 1 if guess.doubtful else "," in shown):
                raise guess.error
            if not shown:
                self._unconfirmed.setdefault((name, guess.delimiter), guess.error)
            elif shown != guess.marks:
                known[name], self._misread = shown.pop(), True

    def finish(self) -> None:
        """Refuse a guess that a like file casts doubt on, or ask to read a wrong one again."""
        for key in self._unconfirmed.keys() & self._with_commas:
            raise self._unconfirmed[key]
        if self._misread:
            raise Reread

    def forget(self, name: str, place: Place) -> None:
        """Drop what a column has shown, since it is text after all."""
        self._guesses.pop((place.where, name), None)
        self._known[place.where].pop(name, None)

    def start_again(self) -> None:
        """Forget the guesses of a pass that was broken off."""
        self._guesses, self._misread = {}, False


def _matching(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern).fill_null(False)


def _shown_mark(text: Any) -> str | None:
    if not pc.any(_matching(text, "[.,]")).as_py():
        return None
    point, comma = (_matching(text, _PATTERNS[mark]) for mark in ".,")
    at = pc.index(pc.xor(point, comma), True).as_py()
    return None if at < 0 else "." if point[at].as_py() else ","


def _first(name: str, text: Any, bad: Any, cause: str) -> RowError | None:
    row = pc.index(bad, True).as_py()
    return None if row < 0 else RowError(name, cause.format(text[row].as_py()[:60]), row)


class Numerals(NamedTuple):
    """Text that reads as numbers just as it stands, which is how programs write them."""

    text: Any
    numbers: Any
    has_points: bool
    is_wide: bool


def plain_numerals(column: Any) -> Numerals | None:
    """Read some strings or bytes, if that needs no knowledge of their file."""
    for has_gaps in (False, True):
        with suppress(pa.ArrowInvalid):
            # Bytes that are not text are no numbers either, so they need no check of their own.
            text = column.view(pa.string()) if column.type == pa.binary() else column.cast("string")
            text = with_nulls(text) if has_gaps else text
            text[:64].cast(pa.float64())  # fails sooner
            numbers = text.cast(pa.float64())
            has_points = ord(".") in np.frombuffer(text.buffers()[2] or b"", np.uint8)
            return Numerals(text, numbers, has_points, _is_wide(numbers))
    return None


def truth_values_as_digits(column: Any) -> Any:
    """Write 1 and 0 for the words true and false, in any case."""
    for word, digit in [("true", "1"), ("false", "0")]:
        column = pc.replace_substring_regex(column, rf"(?i)^\s*{word}\s*$", digit)
    return column


def read_numbers(column: Any, plain: Numerals | None, name: str, place: Place, marks: Marks) -> Any:
    """Return the numbers that some strings or bytes spell, with nulls where they are missing."""
    if plain and not (plain.has_points and marks.of(name, plain.text, place) == ","):
        return _keeping_digits(plain.text, plain.numbers, name) if plain.is_wide else plain.numbers
    text = _tidy(column)
    mark = marks.of(name, text, place)
    bad = pc.invert(pc.match_substring_regex(text, f"{_PATTERNS[mark]}|{_INFINITY}"))
    if error := _first(name, text, bad, "{!r} in place of a number"):
        raise error
    text = pc.replace_substring_regex(text, f"[{_SEPARATORS.replace(mark, '')}]", "")
    text = pc.replace_substring(text, "\N{INFINITY}", "inf")
    text = pc.replace_substring(text, mark, ".")
    numbers = text.cast(pa.float64())
    return _keeping_digits(text, numbers, name) if _is_wide(numbers) else numbers


def _is_wide(numbers: Any) -> bool:
    return bool((np.abs(numbers.to_numpy(zero_copy_only=False)) >= 2**53).any())


def _tidy(column: Any) -> Any:
    if column.type == pa.binary():  # few values are more than ASCII, and fewer still differ
        plain = _matching(column, r"^[\x00-\x7f]*$")
        others = column.filter(pc.invert(plain)).dictionary_encode()
        spelt = pa.array([decoded(value) for value in others.dictionary.to_pylist()], pa.binary())
        column = pc.replace_with_mask(column, pc.invert(plain), spelt.take(others.indices))
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", " ")
    return with_nulls(text)


def _keeping_digits(text: Any, numbers: Any, name: str) -> Any:
    """Return integers in a type that holds them. Floats may be printed as integers, too."""
    digits = pc.replace_substring_regex(text, r"^\+|\.0*$", "")
    for dtype in (pa.int64(), pa.uint64()):
        try:
            return digits.cast(dtype)
        except pa.ArrowInvalid:
            continue
    for row in np.flatnonzero(_matching(digits, r"^-?\d{16,}$")).tolist():
        value, written = numbers[row].as_py(), Decimal(digits[row].as_py())
        if np.isfinite(value) and written not in (Decimal(value), Decimal(repr(value))):
            raise RowError(name, _ROUNDED.format(written), row)
    return numbers

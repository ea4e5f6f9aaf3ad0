"""Reads numbers and labels from text, as people and spreadsheets write them."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics._inputs.errors import RowError, row_error
from fastmetrics._tables.task import Role

_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N")
_TRUTH_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}
_NUMERAL = re.compile(r"[+-]?(0|[1-9][0-9]*)([.,][0-9]*)?([eE][+-]?[0-9]{1,2})?")
_NUMBER = r"^[+-]?((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)([eE][+-]?\d+)?$"
_PATTERNS = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}


def decoded(value: bytes | str) -> str:
    """Return UTF-8 text, or else Windows-1252."""
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError as error:
        return error.object.decode("cp1252", "replace")


def _numeral(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMERAL.fullmatch(text) else None


def as_integer(text: str) -> int | None:
    """Return the whole number that a label such as 1.0, TRUE or no stands for."""
    number = _numeral(text)
    if number is None:
        return _TRUTH_WORDS.get(text.lower())
    return int(number) if number == int(number) else None


def _label(text: str, role: Role, pos_label: Any) -> str | None:
    """Return one spelling for all ways to write a label, or None if it is missing."""
    if not text or (role in (Role.CLASS, Role.OUTCOME) and text in _MISSING):
        return None
    whole = as_integer(text)
    if role is Role.SEGMENT or whole is None:
        return text
    if role is not Role.GROUP and isinstance(pos_label, str) and whole == as_integer(pos_label):
        return pos_label
    if _numeral(text) is not None:
        return str(whole)
    return text.lower() if role is Role.OUTCOME else text


def read_labels(column: Any, name: str, role: Role, pos_label: Any) -> Any:
    """Return a dictionary array of labels. Outcomes are numbers if `pos_label` is one."""
    encoded = column.dictionary_encode()
    distinct = [
        unicodedata.normalize("NFC", decoded(v)).strip() for v in encoded.dictionary.to_pylist()
    ]
    labels: list[Any] = [_label(text, role, pos_label) for text in distinct]
    numeric = role is Role.OUTCOME and not isinstance(pos_label, str)
    for code, label in enumerate(labels):
        if label is None or role in (Role.GROUP, Role.SEGMENT) or as_integer(label) is not None:
            continue
        if _numeral(label) is not None:
            cause = f"a continuous value ({label}) in place of a class label"
        elif numeric:
            cause = f"a label ({label!r}) of another type than pos_label ({pos_label!r})"
        else:
            continue
        raise RowError(name, cause, pc.index(encoded.indices, code).as_py())
    if numeric:
        return pa.array([label and as_integer(label) for label in labels], pa.int64()).take(
            encoded.indices
        )
    codes = pa.array(labels, pa.string()).dictionary_encode()
    return pa.DictionaryArray.from_arrays(codes.indices.take(encoded.indices), codes.dictionary)


class Numbers:
    """Reads the numeric columns of one file, and learns each one's decimal mark as it goes."""

    def __init__(self, comma_is_likely: bool = False) -> None:
        self._marks: dict[str, str] = {}
        self._comma_is_likely = comma_is_likely

    def read(self, columns: dict[str, Any]) -> dict[str, Any]:
        """Return numbers, with nulls where values are missing."""
        result, unsure = {}, {}
        for name, column in columns.items():
            if (plain := self._plain(name, column)) is not None:
                result[name] = plain
            else:
                unsure[name] = _tidy(column)
                self._learn(name, unsure[name])
        for name, text in unsure.items():
            mark = self._mark(name, text)
            bad = pc.invert(pc.match_substring_regex(text, _PATTERNS[mark])).fill_null(False)
            _refuse(name, text, bad, "{!r} in place of a number")
            text = pc.replace_substring_regex(text, f"[^0-9eE+{mark}-]", "")
            result[name] = _parse(pc.replace_substring(text, mark, "."))
        return result

    def _plain(self, name: str, column: Any) -> Any:
        """Parse numbers as programs write them, unless a point might separate thousands."""
        if self._marks.get(name, "," if self._comma_is_likely else ".") == ",":
            return None
        try:
            numbers = _parse(column.cast(pa.string()))
        except pa.ArrowInvalid:
            return None
        if name not in self._marks:
            self._learn(name, column.cast(pa.string()))
        return numbers

    def _learn(self, name: str, text: Any) -> None:
        """Take the mark from the first value that can be read only one way."""
        if name not in self._marks and pc.any(pc.match_substring_regex(text, "[.,]")).as_py():
            point, comma = (pc.match_substring_regex(text, _PATTERNS[mark]) for mark in ".,")
            if (at := pc.index(pc.xor(point, comma), True).as_py()) >= 0:
                self._marks[name] = "." if point[at].as_py() else ","

    def _mark(self, name: str, text: Any) -> str:
        if name in self._marks:
            return self._marks[name]
        if len(known := set(self._marks.values())) == 1:
            return known.pop()
        unclear = r"^[+-]?\d+[.,]\d{3}$" if self._comma_is_likely else r"^[+-]?\d+,\d{3}$"
        cause = (
            "an ambiguous number ({!r}: does its mark separate decimals or thousands? "
            "Save it without thousands separators, or with another number of decimals)"
        )
        _refuse(name, text, pc.match_substring_regex(text, unclear).fill_null(False), cause)
        return "."


def _tidy(column: Any) -> Any:
    try:
        text = column.cast(pa.string())
    except pa.ArrowInvalid:
        text = pa.array([decoded(value) for value in column.to_pylist()], pa.string())
    text = pc.replace_substring(pc.utf8_trim_whitespace(text), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", " ")
    return pc.if_else(pc.is_in(text, pa.array(_MISSING, text.type)), None, text)


def _parse(text: Any) -> Any:
    numbers = text.cast(pa.float64())
    if (pc.max(pc.abs(numbers)).as_py() or 0) >= 2**53:
        try:
            return text.cast(pa.int64())
        except pa.ArrowInvalid:
            pass
    return numbers


def _refuse(name: str, text: Any, bad: Any, cause: str) -> None:
    if (mask := np.asarray(bad)).any():
        raise row_error(name, cause.format(text[int(mask.argmax())].as_py()[:60]), mask)

"""Gives one spelling to all the ways in which a label is written."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics._accumulators.scored import FOR_CLASSES
from fastmetrics._inputs.coded import Coded, encode_arrow, encode_texts
from fastmetrics._inputs.decoding import decoded
from fastmetrics._inputs.errors import Cause, row_error
from fastmetrics._inputs.texts import Texts
from fastmetrics._io.chunks import Place
from fastmetrics._io.integer_labels import NUMERAL, as_integer
from fastmetrics._io.missing_text import MISSING
from fastmetrics._io.numerals import Marks
from fastmetrics._io.request import Role

_MANY = 256
_WITH_MARK = re.compile(r"[+-]?[0-9]+[.,][0-9]+")
_WITH_ZEROS = re.compile(r"[+-]?[0-9]+[.,]0+")
_QUOTED_AFTER_SPACE = re.compile(rb' +"(.*)" *')
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,]000")


@lru_cache(maxsize=1 << 17)
def tidy(value: bytes | str | None) -> str:
    """Return a field as text, without stray spaces, or the quotes that they hid from the parser."""
    text = value or ""
    if isinstance(text, bytes):
        quoted = _QUOTED_AFTER_SPACE.fullmatch(text)
        text = decoded(quoted[1].replace(b'""', b'"') if quoted else text)
    return unicodedata.normalize("NFC", text).strip()


def read_names(column: Any, missing: Collection[str] = ("",)) -> Coded:
    """Return some strings or bytes as they are written, or None where missing."""
    coded = encode_texts(column) if len(column) >= _MANY else None
    if coded is not None and _are_plain(coded.values, missing):
        return coded
    coded = encode_arrow(column)
    texts = list(map(tidy, coded.values))
    if set(missing).isdisjoint(texts):
        return Coded(coded.codes, texts)
    return Coded(coded.codes, [None if text in missing else text for text in texts])


def _are_plain(names: Texts, missing: Collection[str]) -> bool:
    """Say whether there are many, none is missing, and `tidy` would leave them all as they are."""
    if len(names) < _MANY:
        return False
    are_missing = pc.is_in(names.array, pa.array(missing, names.array.type))
    are_plain = pc.match_substring_regex(names.array, "^[!-~]([ -~]*[!-~])?$")
    return bool(pc.all(are_plain).as_py() and not pc.any(are_missing).as_py())


def read_labels(
    column: Any, name: str, role: Role, pos_label: Any, place: Place, marks: Marks
) -> Coded:
    """Return the labels that some strings or bytes spell, as text, or None where missing."""
    coded = read_names(column, ())
    texts = list(coded.values)
    if any(map(_WITH_ZEROS.fullmatch, texts)):
        marked = [code for code, text in enumerate(texts) if _WITH_MARK.fullmatch(text)]
        first_row = lambda i: place.locate(int(coded.rows_with([marked[i]]).argmax()))  # noqa: E731
        values = pa.array([texts[code] for code in marked])
        grouping = ".,".replace(marks.of(name, values, place._replace(locate=first_row)), "")
        texts = [t.replace(grouping, "") if _THOUSANDS.fullmatch(t) else t for t in texts]
    labels = Coded(coded.codes, [_label(text, role, pos_label) for text in texts])
    if role is not Role.GROUP:
        _refuse_strays(labels, name, pos_label if role is Role.OUTCOME else "")
    return labels


def _label(text: str, role: Role, pos_label: Any) -> str | None:
    if not text or (role is not Role.GROUP and text in MISSING):
        return None
    if (integer := as_integer(text)) is None:
        return text
    if role is not Role.GROUP and isinstance(pos_label, str) and integer == as_integer(pos_label):
        return pos_label
    if NUMERAL.fullmatch(text):
        return str(integer)
    return text.lower() if role is Role.OUTCOME else text


def _refuse_strays(labels: Coded, name: str, pos_label: Any) -> None:
    """Refuse fractions, and words unless `pos_label` is one."""
    for code, label in enumerate(labels.values):
        if label is None or as_integer(label) is not None:
            continue
        if NUMERAL.fullmatch(label):
            cause = f"a continuous value ({label}) in place of a class label"
        elif not isinstance(pos_label, str):
            cause = f"a label ({label!r}) of another type than pos_label ({pos_label!r})"
            cause = Cause.advising(cause, FOR_CLASSES)
        else:
            continue
        if (rows := labels.rows_with([code])).any():
            raise row_error(name, cause, rows)

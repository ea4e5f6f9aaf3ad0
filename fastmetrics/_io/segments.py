"""The values of a column as names of segments: text, or numbers that JSON can hold."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from fastmetrics._inputs.coded import Coded, encode_values
from fastmetrics._inputs.containers import is_missing, refuse_missing

MAX_SEGMENTS = 100_000


def name_segments(column: Any, name: str) -> Coded:
    """Return a column with a name for each value. Only those that are unused can be None."""
    coded = encode_values(column, name)
    if len(coded.values) > MAX_SEGMENTS:
        check_segment_count(int(np.count_nonzero(np.bincount(coded.codes))))
    names = [None if is_missing(value) else segment_name(value) for value in coded.values]
    if gaps := [code for code, segment in enumerate(names) if segment is None]:
        refuse_missing(name, coded.rows_with(gaps))
    return Coded(coded.codes, in_one_type(names), coded.ordered)


def segment_name(value: Any) -> Any:
    """Return a value that JSON can hold. A date or any other object becomes text."""
    if type(value) in (str, int, bool):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, timedelta):
        return str(timedelta(value.days, value.seconds, value.microseconds))
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)  # as Arrow and Polars hand it over
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    value = bytes_as_text(value.item() if isinstance(value, np.generic) else value)
    plain = type(value) in (str, int, bool) or (type(value) is float and np.isfinite(value))
    return value if plain else str(value)


def bytes_as_text(value: Any) -> Any:
    """Read a binary value, which is how some writers store their strings."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def in_one_type(names: Sequence[Any]) -> list[Any]:
    """Make text of the integers in a column that also holds text. No two integers meet by it.

    A whole float joins the text that spells it as an integer.
    """
    if not (texts := {name for name in names if type(name) is str}):
        return list(names)

    def is_integer(name: Any) -> bool:
        return type(name) is int or (
            type(name) is float and f"{name:.0f}" in texts and not name % 1
        )

    return [str(int(name)) if is_integer(name) else name for name in names]


def check_segment_count(n_segments: int) -> None:
    """Refuse more segments than a report can be meant to have."""
    if n_segments > MAX_SEGMENTS:
        raise ValueError(
            f"by gives {n_segments:,} segments or more, and the limit is {MAX_SEGMENTS:,}; "
            "is it an identifier or a continuous value?"
        )

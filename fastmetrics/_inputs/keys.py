"""The values that name segments: typed arrays, and the names that rows and files give them."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, cast

import numpy as np

from fastmetrics._inputs.containers import fits_float
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.texts import Texts, joined_texts
from fastmetrics._inputs.twin_keys import warn_of_twins
from fastmetrics._kernels.layout import Array

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # one that prints as it was written, unlike 007
BOOLS = {"true": True, "false": False}
INTEGRAL_FLOAT = re.compile(rf"({INTEGER.pattern})\.0")


def segment_name(value: Any) -> Any:
    """Return a value that JSON can hold. A date or any other object becomes text."""
    if type(value) in (str, int, bool):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        item = value.astype(f"{value.dtype.kind}8[us]").item()
        value = str(value) if type(item) is int else item  # beyond the years that Python has
    if isinstance(value, timedelta):
        return str(timedelta(value.days, value.seconds, value.microseconds))
    if isinstance(value, date):
        return _naive(value).isoformat().removesuffix("T00:00:00")
    value = bytes_as_text(value.item() if isinstance(value, np.generic) else value)
    plain = type(value) in (str, int, bool) or (type(value) is float and np.isfinite(value))
    return value if plain else str(value)


def spellings(name: Any) -> list[Any]:
    """Return a segment's name, and the texts by which a file may have given it."""
    if type(name) is bool:
        return [name, str(name), str(name).lower(), str(name).upper()]
    return [name, str(name), f"{name}.0"] if type(name) is int else [name]


def printable(name: Any) -> str:
    """Return text in which escapes, line breaks and direction marks are spelt out."""
    parts = map(str, name) if isinstance(name, list) else None
    quoted = (f'"{part}"' if ", " in part or not part.strip() else part for part in parts or ())
    text = ", ".join(quoted) if parts else str(name)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def bytes_as_text(value: Any) -> Any:
    """Read a binary value, which is how some writers store their strings."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def _in_one_type(names: Sequence[Any]) -> list[Any]:
    """Make text of the integers in a column that also holds text. No two meet by it.

    But where bools meet only their own names, as folders spell them, all are bools. And where
    numbers meet only texts such as "1.0", as pandas writes integers, all are numbers.
    """
    if not (texts := {name for name in names if type(name) is str}):
        return list(names)
    are_flags = all(text.lower() in BOOLS for text in texts)
    if are_flags and {*map(type, names)} == {str, bool}:
        return [str(name).lower() == "true" for name in names]

    if all(map(INTEGRAL_FLOAT.fullmatch, texts)) and {int, float} & {*map(type, names)}:
        return [int(name.removesuffix(".0")) if type(name) is str else name for name in names]

    def is_integer(name: Any) -> bool:
        is_float = type(name) is float
        return type(name) is int or (is_float and not name % 1 and str(name) not in texts)

    return [str(int(name)) if is_integer(name) else name for name in names]


def segment_names(keys: Array) -> list[Any]:
    """Return the `segment_name` of each key."""
    plain = keys.dtype.kind in "iubO" or (keys.dtype.kind == "f" and np.isfinite(keys).all())
    if plain:
        return list(keys.tolist())
    return [segment_name(keys[i] if type(x) is int else x) for i, x in enumerate(keys.tolist())]


def objects(values: Sequence[Any]) -> Array:
    """Return a vector of these very objects."""
    return np.fromiter(values, object, len(values))


def in_standard_type(keys: Array) -> Array:
    """Widen numbers, and give times in days or microseconds."""
    if keys.dtype.kind in "Mm":
        days = keys.dtype == "M8[D]"
        return keys if days else keys.astype(f"{keys.dtype.kind}8[us]", copy=False)
    if keys.dtype.kind == "u" and keys.max(initial=0) >= 2**63:
        return keys.astype(np.uint64, copy=False)
    return keys.astype({"b": bool, "f": np.float64}.get(keys.dtype.kind, np.int64), copy=False)


def as_keys(values: Sequence[Any], one_type: bool = True) -> Array:
    """Put values that are not missing in the array that suits them all, or else their names."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return objects(values)
    if kinds and all(issubclass(kind, date | np.datetime64) for kind in kinds):
        days = all(type(x) is date or getattr(x, "dtype", None) == "M8[D]" for x in values)
        return np.array(list(map(_naive, values)), "M8[D]" if days else "M8[us]")
    if kinds and all(issubclass(kind, timedelta | np.timedelta64) for kind in kinds):
        return np.array(values, "m8[us]")
    if not kinds <= {int, float, bool}:
        values = list(map(segment_name, values))
        values = _in_one_type(values) if one_type else values
        kinds = set(map(type, values))
    if kinds == {int}:
        fitting = [t for t in (np.int64, np.uint64) if _fit(values, np.iinfo(t))]
        return np.array(values, fitting[0]) if fitting else objects(values)
    if kinds == {bool} or (kinds <= {int, float} and _floats_hold(values)):
        return np.array(values, bool if kinds == {bool} else np.float64)
    return objects(list(map(segment_name, values)))


def _naive(value: Any) -> Any:
    """Give a time in UTC, as Arrow and Polars hand it over."""
    has_zone = isinstance(value, datetime) and value.tzinfo
    return value.astimezone(UTC).replace(tzinfo=None) if has_zone else value


def _fit(integers: Sequence[int], limits: Any) -> bool:
    return bool(limits.min <= min(integers) and max(integers) <= limits.max)


def _floats_hold(numbers: Sequence[Any]) -> bool:
    return all(type(x) is float or abs(x) <= 2**53 for x in numbers)


def join_keys(columns: Sequence[Array]) -> Array:
    """Put the keys of one column from several sources end to end, in one type."""
    if all(isinstance(column, Texts) for column in columns):
        return cast(Array, joined_texts(columns))
    dtypes = {column.dtype for column in columns}
    kinds = {dtype.kind for dtype in dtypes}
    if kinds == {"M"} or (len(dtypes) == 1 and kinds != {"O"}):
        return np.concatenate(columns)
    if kinds == {"i", "f"} and all(c.dtype.kind == "f" or fits_float(c) for c in columns):
        return np.concatenate(columns)
    keys = as_keys([name for column in columns for name in segment_names(column)])
    if keys.dtype == object and set(map(type, keys)) == {str}:
        warn_of_twins(keys.tolist())
    elif keys.dtype == object:
        texts = {name.lower() for name in keys if type(name) is str}
        if twice := {str(x) for x in keys if type(x) is not str and str(x).lower() in texts}:
            raise ValueError(
                f"segment {listing(sorted(twice))} is text in one source and not in another; "
                "give the column one type in both"
            )
    return keys


def joint_order(first: list[Any], second: list[Any]) -> list[Any]:
    """Combine two orders of categories. The longer leads, and the other adds what it lacks."""
    if first == second:
        return first
    longer, shorter = sorted([first, second], key=len, reverse=True)
    return list(dict.fromkeys(_in_one_type(longer + shorter)))

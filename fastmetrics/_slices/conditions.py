"""One condition of a slice: in words, and applied to a user's column."""

import operator
from datetime import date, datetime, time
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._inputs.containers import to_maskable_array
from fastmetrics._inputs.keys import objects, segment_name, spellings
from fastmetrics._kernels.layout import Array
from fastmetrics._slices.features import Feature, as_precise_as, microseconds

Condition: TypeAlias = tuple[str, str, Any]
_COMPARISONS = {"=": operator.eq, "<": operator.lt, ">=": operator.ge}


def in_words(first: Condition, second: Condition | None = None) -> str:
    """Write one condition, or the two ends of a range."""
    name, sign, value = first
    if second:
        return f"{segment_name(value)} <= {name} < {segment_name(second[2])}"
    return f"{name} {sign} {'missing' if value is None else segment_name(value)}"


def meets(column: Any, name: str, sign: str, value: Any) -> Array:
    """Mark the rows of a column that meet a condition."""
    try:
        column = objects(column) if isinstance(column, list | tuple) else column
        is_array = hasattr(column, "dtype") or hasattr(column, "type")
        kind, numbers, coded = Feature.read(
            column if is_array else to_maskable_array(column, name), name
        )
    except TypeError as error:
        raise ValueError(f"column {name!r} of the frame cannot be compared: {error}") from None
    if value is None:
        gaps = np.isnan(numbers) if numbers is not None else coded.rows_with(coded.missing_codes())  # type: ignore[union-attr]
        return gaps ^ (sign != "is")
    is_time = isinstance(value, date)
    if coded is not None and sign == "=" and not is_time:
        same = (value in spellings(own) or own in spellings(value) for own in coded.values)
        return coded.rows_with(np.flatnonzero(list(same)).tolist())
    if numbers is None or isinstance(value, str) or is_time != (kind == "time"):
        if numbers is not None and np.isnan(numbers).all():
            return np.zeros(len(numbers), bool)
        raise ValueError(f"column {name!r} of the frame has another type than {value!r}")
    if coded is not None and isinstance(value, datetime) and value.time() != time(value.hour):
        raise ValueError(f"column {name!r} is text, which is read to the hour; make times of it")
    limit = microseconds(np.array(value, "M8[us]")) if is_time else np.array(value, np.float64)
    marks: Array = _COMPARISONS[sign](numbers, as_precise_as(numbers, limit))
    return marks

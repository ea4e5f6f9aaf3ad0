"""Finds and fills the missing values of a column in any container."""

from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np

from fastmetrics._inputs.coded import Coded, encode_values
from fastmetrics._inputs.containers import fits_float, is_missing, library_of, to_array
from fastmetrics._kernels.layout import Array


def missing_rows(column: Any) -> Array:
    """Mark the rows of a column that are null, masked or NaN."""
    library = library_of(column)
    gaps: Any
    if isinstance(column, Coded):
        gaps = column.rows_with(column.missing_codes())
    elif library == "pandas":
        gaps = column.isna()
        if column.dtype.kind == "f" and not isinstance(column.dtype, np.dtype):
            gaps = np.isnan(column.to_numpy(np.float64, na_value=np.nan))  # NaN is not NA there
    elif library == "pyarrow":
        gaps = column.is_null(nan_is_null=True)
    elif library == "polars":
        gaps = (column.fill_nan(None) if column.dtype.is_float() else column).is_null()
    else:
        values = np.ma.getdata(column)
        if values.dtype.kind == "O":  # not by a ufunc, which may warn of a comparison with NaN
            gaps = np.fromiter(map(is_missing, values.flat), bool).reshape(values.shape)
        else:
            gaps = values != values
        gaps = gaps | np.ma.getmask(column)
        gaps = gaps.any(axis=1) if gaps.ndim == 2 else gaps
    return np.asarray(gaps, bool)


def any_missing(columns: list[Any]) -> Array:
    """Mark the rows that are missing in any of some columns."""
    gaps: Array = np.any([missing_rows(column) for column in columns], axis=0)
    return gaps


def kept_rows(column: Any, keep: Array) -> Any:
    """Return the marked rows of a column."""
    return column.filter(keep) if library_of(column) in ("polars", "pyarrow") else column[keep]


def filled(column: Any, value: Any, name: str) -> Any:
    """Put a value in the missing rows."""
    if not (gaps := missing_rows(column)).any():
        return column
    known = kept_rows(column, ~gaps)
    if not isinstance(known, Coded) and not isinstance(value, str):
        numbers = to_array(known, name)
        if numbers.dtype.kind in "iubf" and (dtype := _holding(numbers, value)):
            result = np.full(len(gaps), value, dtype)
            result[~gaps] = numbers
            return result
    coded = encode_values(known, name) if len(known) else Coded(np.empty(0, np.int32), [])
    if all(isinstance(other, float) and other.is_integer() for other in coded.values):
        coded = Coded(coded.codes, list(map(int, coded.values)))  # pandas made floats, to hold NaN
    codes = np.full(len(gaps), len(coded.values), np.int32)
    codes[~gaps] = coded.codes
    return Coded(codes, [*coded.values, _like(coded.values, value)], coded.ordered)


def _like(others: list[Any], value: Any) -> Any:
    """Give a value the type, and for true and false the spelling, of the others in its column."""
    if any(isinstance(other, str) for other in others):
        if type(value) is not bool:
            return str(value)
        word = str(value).lower()
        return next((other for other in others if str(other).lower() == word), word)
    if isinstance(value, str) and any(isinstance(other, date | np.datetime64) for other in others):
        for kind in (date, datetime):
            with suppress(ValueError):
                return kind.fromisoformat(value)
    return value


def _holding(numbers: Array, value: float) -> np.dtype[Any] | None:
    """Return a dtype that changes neither the numbers nor the value."""
    if 2**63 <= abs(value) < np.inf:
        return None
    for dtype in (numbers.dtype, np.result_type(numbers, np.min_scalar_type(value)), np.float64):
        with np.errstate(all="ignore"):
            holds_value = np.array(value).astype(dtype).item() == value
        keeps_numbers = np.dtype(dtype).kind != "f" or numbers.dtype.kind == "f"
        if holds_value and (keeps_numbers or fits_float(numbers)):
            return np.dtype(dtype)
    return None

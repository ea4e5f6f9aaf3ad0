"""Columns in any containers, as arrays that a state can take, without their missing rows."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.coded import Coded, encode_in_library
from fastmetrics._inputs.containers import is_missing, library_of, to_array
from fastmetrics._inputs.labels import Labels, as_labels
from fastmetrics._inputs.numbers import as_numbers, as_scores
from fastmetrics._io.request import NUMERIC, Locate, Request, Role, locating
from fastmetrics._io.segments import bytes_as_text, name_segments
from fastmetrics._kernels.layout import Array


class Batch(NamedTuple):
    """Some rows of the requested columns."""

    values: list[Any]  # arrays or `Labels`, for the columns that name no segments
    by: list[Coded]
    dropped_by: list[Coded]  # the same, for those dropped rows that name a segment
    n_dropped: int
    locate: Locate

    @property
    def n_rows(self) -> int:
        """The number of rows that are left."""
        first = self.values[0]
        return len(first.codes if isinstance(first, Labels) else first)


def make_batch(columns: list[Any], request: Request, locate: Locate) -> Batch:
    """Convert a column for each one of the request."""
    columns, n_given = list(map(_encoded_if_text, columns)), len(columns[0])
    n_values = sum(role is not Role.SEGMENT for _, role in request.columns)
    if request.drop_missing:
        columns, locate = _without(_gaps(columns[n_values:]), columns, locate)
    with locating(locate):
        by = [
            name_segments(column, name)
            for column, (name, _) in zip(
                columns[n_values:], request.columns[n_values:], strict=True
            )
        ]
    columns, dropped_by = [*columns[:n_values], *by], []
    if request.drop_missing and (gaps := _gaps(columns[:n_values])).any():
        dropped_by = [column[gaps] for column in by]
        columns, locate = _without(gaps, columns, locate)
    with locating(locate):
        values = [
            _converted(column, name, role)
            for column, (name, role) in zip(columns[:n_values], request.columns, strict=False)
        ]
    return Batch(values, columns[n_values:], dropped_by, n_given - len(columns[0]), locate)


def _encoded_if_text(column: Any) -> Any:
    """Encode text and categoricals first, so that no library has to filter them."""
    coded = encode_in_library(column)
    if coded is None:
        return column
    return Coded(coded.codes, list(map(bytes_as_text, coded.values)), coded.ordered)


def _converted(column: Any, name: str, role: Role) -> Any:
    if role not in NUMERIC:
        return as_labels(column, name)
    if isinstance(column, Coded):
        column = to_array(column.values, name)[column.codes]
    return (as_scores if role is Role.SCORE else as_numbers)(column, name)


def _gaps(columns: list[Any]) -> Array:
    gaps: Array = np.any([_missing_rows(column) for column in columns], axis=0)
    return gaps


def _missing_rows(column: Any) -> Array:
    """Mark the rows of a column that are null, masked or NaN."""
    library = library_of(column)
    gaps: Any
    if isinstance(column, Coded):
        gaps = column.rows_with([i for i, value in enumerate(column.values) if is_missing(value)])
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
        gaps = list(map(is_missing, values)) if values.dtype.kind == "O" else values != values
        gaps = gaps | np.ma.getmask(column)
    return np.asarray(gaps, bool)


def _without(gaps: Array, columns: list[Any], locate: Locate) -> tuple[list[Any], Locate]:
    if not gaps.any():
        return columns, locate
    keep = ~gaps
    kept = [c.filter(keep) if library_of(c) in ("polars", "pyarrow") else c[keep] for c in columns]
    return kept, lambda row: locate(int(np.flatnonzero(keep)[row]))

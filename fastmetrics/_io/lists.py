"""A column that holds a list of numbers in each row, as a matrix. A null becomes NaN."""

from itertools import chain
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import is_missing, library_of, to_array
from fastmetrics._inputs.errors import RowError, row_error
from fastmetrics._inputs.layouts import family_of
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.options import NUMBER
from fastmetrics._io.missing_text import MISSING_LIST, with_nulls
from fastmetrics._kernels.layout import Array

_BRACKETS = "[{"
_AROUND_ITEMS = r"^\s*[\[{]\s*|\s*[\]}]\s*$|np\.float\d+\(|\)"
_ITEM = f"^(?i)[+-]?({NUMBER}|nan|inf|infinity)$"
_NO_LIST = -1
_STRUCT = "named fields in place of a list; make a column of each, and name those by a pattern,"


def holds_list_text(column: Any) -> bool:
    """Say whether Arrow's strings or bytes spell lists, as in ``[0.1, 0.9]``."""
    compute = need("pyarrow.compute", "reading lists")
    return bool(compute.any(compute.match_substring_regex(column[:1000], r"^\s*[\[{]")).as_py())


def unpack_lists(column: Any, name: str) -> Any:
    """Return the matrix of a column of lists, and any other column as it is."""
    if getattr(column, "ndim", 1) == 2 or hasattr(column, "columns"):
        return column if isinstance(column, np.ndarray) else to_array(column, name)
    if library_of(column) == "pandas" and getattr(column.dtype, "storage", "") == "pyarrow":
        column = column.array.__arrow_array__()
    library = library_of(column)
    if library == "polars" and hasattr(column.dtype, "fields"):
        raise RowError(name, _STRUCT, 0)
    if library == "polars" and column.dtype.is_nested():
        lists = column.arr.to_list() if hasattr(column.dtype, "size") else column
        lengths = lists.list.len().cast(int).fill_null(_NO_LIST).to_numpy()
        return _matrix(lists.filter(lengths > 0).explode().to_numpy(), lengths, name)
    if library == "pyarrow":
        return _from_arrow(column, name)
    if library == "polars" and str(column.dtype) != "String":
        return column
    if getattr(getattr(column, "dtype", None), "kind", "O") not in "OUT":
        return column
    return _from_objects(column, name)


def _from_objects(column: Any, name: str) -> Any:
    first = next((row for row in column if not is_missing(row)), None)
    if isinstance(first, dict):
        raise RowError(name, _STRUCT, next(i for i, row in enumerate(column) if row is first))
    if isinstance(first, str) and first.lstrip()[:1] in _BRACKETS:
        arrow = need("pyarrow", "reading lists from text")
        return _from_arrow(arrow.array([None if is_missing(x) else str(x) for x in column]), name)
    if isinstance(first, str) or not hasattr(first, "__len__"):
        return np.array(column) if isinstance(column, list) else column
    rows = [row for row in column if not is_missing(row)]
    if others := [row for row in rows if isinstance(row, str) or not hasattr(row, "__len__")]:
        row = next(i for i, value in enumerate(column) if value is others[0])
        raise RowError(name, f"{others[0]!r:.60} in place of a list", row)
    lengths = np.array([_NO_LIST if is_missing(row) else len(row) for row in column])
    arrays = set(map(type, rows)) == {np.ndarray}
    items = np.concatenate(rows) if arrays else to_array(list(chain.from_iterable(rows)), name)
    return _matrix(items, lengths, name)


def _from_arrow(column: Any, name: str) -> Any:
    arrow, compute = (need(module, "reading lists") for module in ("pyarrow", "pyarrow.compute"))
    family = family_of(column.type)
    if family == "struct" and column.type.get_field_index("indices") >= 0:
        column = _dense_vectors(column, name, compute)
    elif family in ("struct", "map"):
        raise RowError(name, _STRUCT, 0)
    elif family == "text":
        if not holds_list_text(column := column.cast(arrow.large_string())):
            return column
        column = _parsed(column, name, arrow, compute)
    elif "list" not in family:
        return column
    lengths = compute.list_value_length(column).fill_null(_NO_LIST).to_numpy()
    return _matrix(compute.list_flatten(column).to_numpy(zero_copy_only=False), lengths, name)


def _dense_vectors(column: Any, name: str, compute: Any) -> Any:
    """Read the vectors of Spark's ML library, as its Parquet files hold them."""
    if (sparse := np.asarray(compute.struct_field(column, "indices").is_valid())).any():
        raise row_error(name, "a sparse vector; convert it with vector_to_array,", sparse)
    return compute.struct_field(column, "values")


def _parsed(text: Any, name: str, arrow: Any, compute: Any) -> Any:
    inner = compute.replace_substring_regex(with_nulls(text, MISSING_LIST), _AROUND_ITEMS, "")
    lists = compute.split_pattern_regex(inner, r"\s*,\s*|\s+")
    lists = lists.combine_chunks() if isinstance(lists, arrow.ChunkedArray) else lists
    items = with_nulls(lists.values, MISSING_LIST)
    try:
        numbers = items.cast(arrow.float64())
    except arrow.ArrowInvalid:
        at = max(0, compute.index(compute.match_substring_regex(items, _ITEM), False).as_py())
        row = compute.list_parent_indices(lists)[at].as_py()
        item = items[at].as_py()
        cause = _STRUCT if '":' in item else f"{item[:60]!r} in place of a number"
        raise RowError(name, cause, row) from None
    return type(lists).from_arrays(lists.offsets, numbers, mask=lists.is_null())


def _matrix(items: Array, lengths: Array, name: str) -> Array:
    if not (given := lengths != _NO_LIST).any():
        return np.full(len(lengths), np.nan)
    width = int(lengths[given.argmax()])
    if (odd := given & ((lengths != width) | (lengths == 0))).any():
        others = f", where earlier rows have {width}," if width else ""
        raise row_error(name, f"a list of {lengths[odd][0]} values{others}", odd)
    if items.ndim != 1:
        raise row_error(name, "lists within a list", given)
    if given.all():
        return items.reshape(len(lengths), width)
    matrix = np.full((len(lengths), width), np.nan, np.result_type(items, np.float32))
    matrix[given] = items.reshape(-1, width)
    return matrix

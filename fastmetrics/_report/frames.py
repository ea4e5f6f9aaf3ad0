"""A report as a frame, with a typed column for each key. No library needs another."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._inputs.keys import as_keys, objects
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.texts import Texts, are_strings
from fastmetrics._kernels.layout import Array
from fastmetrics._report.table import ALL_ROWS, NAMES, Table

_Take = Callable[[Array, Array, list[str]], Any]
"""Picks values by an index in which -1 is null. They are of these categories, if there are any."""


def _columns(table: Table, take: _Take, numbers: Callable[[Array], Any]) -> dict[str, Any]:
    """Return the model, the keys and the rest. A key that has a field's name gets ``by_`` first."""
    columns: dict[str, Any] = {name: None for name in NAMES[:2] if name in table.columns}
    for name, keys, order, of_segments in table.segments.key_columns():
        while name in columns or name in table.columns:
            name = f"by_{name}"
        keys = _in_one_type(keys)
        is_ordered = order and keys.dtype == object
        categories = list(dict.fromkeys([*map(str, order), *keys])) if is_ordered else []
        columns[name] = take(keys, np.append(of_segments, ALL_ROWS).take(table.group), categories)
    for name, column in table.columns.items():
        if column.dtype != object:
            columns[name] = numbers(column)
            continue
        known = np.not_equal(column, np.array(None))
        values, places = column[known], known.cumsum() - 1
        if name not in NAMES[:2] and len(values):
            values = _in_one_type(as_keys(values.tolist()))
        known = known & (column == column)
        columns[name] = take(values, np.where(known, places, ALL_ROWS), [])
    return columns


def _in_one_type(keys: Array) -> Array:
    if keys.dtype != object or are_strings(keys):
        return keys
    return objects(list(map(str, keys)))


def to_pandas(table: Table) -> Any:
    """Return a pandas frame."""
    pandas = need("pandas", "to_pandas")

    def take(values: Array, index: Array, categories: list[str]) -> Any:
        values = np.asarray(values)
        if categories:
            return pandas.Categorical(values, categories, ordered=True).take(index, allow_fill=True)
        values = values.astype("M8[s]") if values.dtype == "M8[D]" else values
        typed = pandas.array(values) if values.dtype.kind in "iub" else pandas.Series(values).array
        return typed.take(index, allow_fill=True)

    return pandas.DataFrame(_columns(table, take, np.asarray))


def to_polars(table: Table) -> Any:
    """Return a Polars frame. NaN becomes null, since Polars ranks it above every number."""
    polars = need("polars", "to_polars")

    def take(values: Array, index: Array, categories: list[str]) -> Any:
        if isinstance(values, Texts) and not categories:
            typed = polars.Series(values.array)
        elif values.dtype == object:
            dtype = polars.Enum(categories) if categories else polars.String
            typed = polars.Series(values.tolist(), dtype=dtype)
        else:
            typed = polars.Series(values)
        return typed.gather(polars.Series(index).set(polars.Series(index == ALL_ROWS), None))

    def numbers(column: Array) -> Any:
        series = polars.Series(column.copy())
        return series.fill_nan(None) if column.dtype.kind == "f" else series

    return polars.DataFrame(_columns(table, take, numbers))


def to_arrow(table: Table) -> Any:
    """Return an Arrow table. NaN becomes null, since SQL engines rank it above every number."""
    arrow = need("pyarrow", "to_arrow")

    def take(values: Array, index: Array, categories: list[str]) -> Any:
        if isinstance(values, Texts):
            typed = values.array.cast(arrow.string())
        else:
            typed = arrow.array(values, arrow.string() if values.dtype == object else None)
        if categories:
            names = arrow.array(categories)
            codes = need("pyarrow.compute", "to_arrow").index_in(typed, names)
            typed = arrow.DictionaryArray.from_arrays(codes, names, ordered=True)
        return typed.take(arrow.array(index, mask=index == ALL_ROWS))

    return arrow.table(_columns(table, take, partial(arrow.array, from_pandas=True)))

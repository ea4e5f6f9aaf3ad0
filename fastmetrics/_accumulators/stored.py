"""Checks of the headers and arrays that come out of a file or a pickle."""

from typing import Any, TypeAlias

import numpy as np

from fastmetrics._inputs.labels import label_array
from fastmetrics._kernels.layout import Array

Header: TypeAlias = dict[str, Any]
Arrays: TypeAlias = dict[str, Array]


def require(holds: Any, what: str) -> None:
    """Refuse a stored state that breaks an invariant."""
    if not holds:
        raise ValueError(f"it is damaged (invalid {what})")


def stored_array(arrays: Arrays, name: str, dtypes: str, *shape: int | None) -> Array:
    """Return a finite array of one of some dtypes, in a shape where None is any length."""
    array = arrays[name]
    require(array.dtype.str[1:] in dtypes.split() and array.ndim == len(shape), name)
    require(all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), name)
    require(np.isfinite(array).all(), name)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def stored_labels(values: Any, ordered: bool = True) -> Array:
    """Return distinct labels from a JSON list."""
    require(type(values) is list, "labels")
    text = all(type(value) is str for value in values)
    require(
        text or all(type(value) in (bool, int, float) and value % 1 == 0 for value in values),
        "labels",
    )
    require(len(set(values)) == len(values) and (not ordered or values == sorted(values)), "labels")
    return label_array(values)


def stored_keys(arrays: Arrays, limit: int) -> Array:
    """Return the ascending keys of sparse cells."""
    keys = stored_array(arrays, "keys", "i8", None)
    require((keys[:-1] < keys[1:]).all(), "keys")
    require(not len(keys) or (keys[0] >= 0 and int(keys[-1]) < limit), "keys")
    return keys


def within(arrays: Arrays, prefix: str) -> Arrays:
    """Return the arrays whose names start with a prefix and a point, without them."""
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def by_field(table: Array, prefix: str = "") -> Arrays:
    """Return an array for each field of some records, under names such as ``squared.unit``."""
    if table.dtype.names is None:
        return {prefix[:-1]: table}
    parts = (by_field(table[name], f"{prefix}{name}.") for name in table.dtype.names)
    return {name: array for part in parts for name, array in part.items()}


def stored_records(arrays: Arrays, dtype: np.dtype[Any], length: int, what: str) -> Array:
    """Undo `by_field`."""
    fields = {
        name: stored_array(arrays, name, "f8", length) for name in by_field(np.empty(0, dtype))
    }
    table = np.empty(length, dtype)
    for name, field in by_field(table).items():
        field[:] = fields[name]
    return _checked_records(table, what)


def flat_records(table: Array) -> Array:
    """Return a vector of records as a matrix, with a column for each field."""
    return np.ascontiguousarray(table).view(np.float64).reshape(len(table), table.itemsize // 8)


def stored_flat_records(arrays: Arrays, name: str, dtype: np.dtype[Any], length: int) -> Array:
    """Undo `flat_records`."""
    matrix = stored_array(arrays, name, "f8", length, dtype.itemsize // 8)
    return _checked_records(matrix.view(dtype)[:, 0], name)


def _checked_records(table: Array, what: str) -> Array:
    """Require positive units, and no negative field but the parts of a mean."""
    for name, field in by_field(table).items():
        if not name.endswith(("shift", "rest")):
            require((field > 0 if name.endswith("unit") else field >= 0).all(), what)
    return table

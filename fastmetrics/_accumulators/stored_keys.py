"""The keys of some groups in a file: for each column a description, and an array ``by.N``."""

from typing import Any, TypeVar

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.stored import Arrays, Header, require
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.keys import objects
from fastmetrics._kernels import encoding
from fastmetrics._kernels.layout import Array

G = TypeVar("G", bound=Groups)

_TIMES = "datetime64[D]", "datetime64[us]", "timedelta64[us]"
_KEY_TYPES = "int64", "uint64", "float64", "bool", *_TIMES


def write_groups(groups: Groups) -> tuple[list[Header], Arrays]:
    """Describe each column."""
    headers, arrays = [], {}
    for index, (column, order) in enumerate(zip(*groups, strict=True)):
        description, arrays[f"by.{index}"] = _write_keys(column)
        headers.append(description | {"order": order})
    return headers, arrays


def read_groups(kind: type[G], headers: list[Header], arrays: Arrays, size: int) -> G:
    """Undo `write_groups`, trusting nothing."""
    columns = tuple(_read_keys(own, arrays, index, size) for index, own in enumerate(headers))
    orders = tuple(own["order"] for own in headers)
    require(all(type(order) is list for order in orders), "orders")
    groups, places = kind(columns, orders).in_order()
    require(np.array_equal(places, np.arange(size)), "segments")
    return kind(*groups)


def _write_keys(column: Array) -> tuple[Header, Array]:
    if column.dtype == object:
        codes, names = encoding.encode_objects(np.asarray(column))
        return {"names": names}, codes
    bits = column.astype(np.int64) if column.dtype == bool else column.view(np.int64)
    return {"dtype": column.dtype.name}, bits


def _read_keys(description: Header, arrays: Arrays, index: int, n_groups: int) -> Array:
    codes = stored.read_array(arrays, f"by.{index}", "i4 i8", n_groups)
    if "names" in description:
        names: list[Any] = description["names"]
        require(type(names) is list and {*map(type, names)} <= {str, int, float, bool}, "segments")
        require(((codes >= 0) & (codes < len(names))).all(), "segments")
        return objects(names).take(codes)
    require(description["dtype"] in _KEY_TYPES and codes.itemsize == 8, "segments")
    dtype = description["dtype"]
    keys: Array = codes != 0 if dtype == "bool" else codes.view(dtype)
    require((keys == keys).all(), "segments")
    return keys

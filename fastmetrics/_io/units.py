"""The bucket of each row's unit of resampling.

A unit's bucket follows from its value and not from its type: 7, 7.0 and "7" have the same.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._inputs.texts import are_plain_strings, chunks_of, in_arrow, strings_of
from fastmetrics._io.segments import read_identifiers
from fastmetrics._kernels import units
from fastmetrics._kernels.layout import N_BUCKETS, Array
from fastmetrics._kernels.pieces import map_rows


def buckets_of_rows(first: int, n_rows: int) -> Array:
    """Let each row be a unit, by its number."""
    (run, skipped), n_runs = divmod(first, 8), n_rows // 8 + 2
    buckets = np.empty(8 * n_runs, np.uint8)
    map_rows(units.of_rows, n_runs, run, buckets)
    return buckets[skipped : skipped + n_rows]


def buckets_of_units(columns: Sequence[Any], names: Sequence[str]) -> Array:
    """Hash each column that names the units, and add their buckets. A missing value is refused."""
    buckets, *others = map(_buckets, columns, names)
    for more in others:
        buckets = (5 * buckets + more) % N_BUCKETS
    return buckets


def plain_strings(column: Any) -> Any:
    """Return a column as Arrow's strings, if it is such and has no null, and else None.

    These are hashed where they lie, since a dictionary of them all would take far longer.
    """
    strings = in_arrow(column)
    return strings if are_plain_strings(strings) and "string" in str(strings.type) else None


def _buckets(column: Any, name: str) -> Array:
    if not len(column):
        return np.empty(0, np.uint8)
    if (strings := plain_strings(column)) is not None:
        return hash_strings(strings, np.uint8)
    values, codes, *_ = read_identifiers(column, name)
    if (strings := plain_strings(values)) is not None:
        buckets = hash_strings(strings, np.uint8)
    elif values.dtype == object:
        buckets = units.of_objects(values.tolist())
    else:
        buckets = _of_numbers(values)
    return buckets if codes is None else buckets.take(codes)


def _of_numbers(values: Array) -> Array:
    if values.dtype.kind == "f":  # a fraction goes by its bits
        values = values.astype(np.float64)
        is_integer = (values == np.trunc(values)) & (np.abs(values) < 2.0**63)
        integers = np.where(is_integer, values, 0).astype(np.int64)
        values = np.where(is_integer, integers, values.view(np.int64))
    buckets = np.empty(len(values), np.uint8)
    map_rows(units.of_integers, len(values), values, buckets)
    return buckets


def hash_strings(column: Any, dtype: Any) -> Array:
    """Hash Arrow's strings or bytes: to their buckets as uint8, or to all bits as uint64."""
    hashes, start = np.empty(len(column), dtype), 0
    for chunk in chunks_of(column):
        map_rows(units.of_strings, len(chunk), strings_of(chunk), hashes[start:], cost=32)
        start += len(chunk)
    return hashes

"""A column of any container as keys of segments, whose type is final."""

from typing import Any, cast

import numpy as np

from fastmetrics._inputs.coded import Coded, encode_values
from fastmetrics._inputs.containers import is_missing, library_of, refuse_missing, to_array
from fastmetrics._inputs.groups import Keys
from fastmetrics._inputs.keys import as_keys, segment_names
from fastmetrics._inputs.numbers import shaped
from fastmetrics._inputs.texts import Texts
from fastmetrics._kernels.layout import Array


def read_keys(column: Any, name: str) -> Keys:
    """Leave numbers and times as they are, and encode the rest. A missing value is refused."""
    if not isinstance(column, Coded):
        if library_of(column) == "pandas" and getattr(column.dtype, "tz", None):
            column = getattr(column, "dt", column).tz_convert(None)
        array = None if _needs_objects(column) else shaped(to_array(column, name), name, False)
        if array is not None and array.dtype.kind in "iubfMm":
            if array.dtype.kind in "fMm":
                refuse_missing(name, np.isnan(array))
            return Keys(array, None, [])
        column = encode_values(column if array is None else array, name)
    values, gaps = column.values, column.missing_codes()
    if isinstance(values, Texts):
        return Keys(cast(Array, values), column.codes, [])
    if gaps:
        refuse_missing(name, column.rows_with(gaps))
    known = [value for value in values if not is_missing(value)] if gaps else values
    keys = as_keys(known)
    order = segment_names(keys) if column.ordered else []
    if gaps and len(keys):  # no row has them, so any key can hold their places
        keys = np.insert(keys, np.array(gaps) - np.arange(len(gaps)), keys[:1])
    return Keys(keys, column.codes, order)


def read_identifiers(column: Any, name: str) -> Keys:
    """Do the same for keys that are never shown. Times count in nanoseconds, modulo 2**64."""
    keys = read_keys(column, name)
    if (times := keys.values).dtype.kind not in "Mm":
        return keys
    if np.datetime_data(times.dtype)[0] == "ns":
        return keys._replace(values=times.astype(np.int64))
    return keys._replace(values=times.astype(f"{times.dtype.kind}8[us]").view(np.int64) * 1000)


def _needs_objects(column: Any) -> bool:
    """Say whether pandas holds values, such as periods, that an array would need objects for."""
    if library_of(column) != "pandas" or isinstance(column.dtype, np.dtype):
        return False
    return column.dtype.kind not in "iubf"

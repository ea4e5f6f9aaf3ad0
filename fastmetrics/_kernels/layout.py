"""The types that Python shares with the kernels.

A record is laid out once, as a struct. Python reads its fields by name: from a dict for one
record, and from a structured array for many.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]

N_BUCKETS = 64
"""The buckets into which resampling hashes its units. The number is part of the file format."""

MAX_BUCKETS = 1 << 22
"""How many there may be over all groups."""

Fields: TypeAlias = Any
"""A record as a dict, or a structured array of records."""


class Codes(NamedTuple):
    """The group of each row: its entry in `array`, looked up in any `table` of int32."""

    array: Array
    n_groups: int
    table: Array | None = None


class Strings(NamedTuple):
    """One chunk of Arrow's strings, which has no nulls."""

    places: Array  # its offsets, or its views of 16 bytes each
    buffers: Array  # the address and the size of each buffer of text, as int64
    owner: Any  # which keeps them alive


def dtype_of(record: dict[str, Any]) -> np.dtype[Any]:
    """Return the dtype of a struct of doubles and 64-bit integers, given one as a dict."""
    kinds = {float: np.float64, int: np.int64}
    return np.dtype([(name, kinds.get(type(x)) or dtype_of(x)) for name, x in record.items()])


def ends_by_piece(counts: Array) -> Array:
    """Return where the rows that each piece has in each range end, if they lie range by range."""
    return counts.T.cumsum().reshape(counts.T.shape).T.copy()

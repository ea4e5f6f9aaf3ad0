from typing import Any

import numpy as np

from fastmetrics._kernels.layout import Array, Fields

SQUARES: np.dtype[Any]
"""`sum` and `unit`: a sum of squares is sum * unit ** 2."""
MOMENTS: np.dtype[Any]
"""`weight`; `shift` and `rest`, which add up to the mean; and the centred `squares`."""
SUMS: np.dtype[Any]
"""`weight`, `absolute`, `largest`, `squared`, and the moments of `truth` and `error`."""

def empty(dtype: np.dtype[Any], shape: int | tuple[int, ...]) -> Array:
    """Return a table of the records of no rows."""

def added(first: Array, second: Array) -> Array:
    """Add two tables, record by record. Raises `BadRows` on an overflow."""

def add_into(total: Array, part: Array, places: Array | None = None) -> None:
    """Add each record of `part` to the one at its int64 place, or else at its own index."""

def as_dicts(table: Array) -> list[Fields]:
    """Return each record of a table of `SUMS` or `MOMENTS`."""

from typing import Any

from fastmetrics._kernels.layout import Array

def plain_array(items: list[Any]) -> Array | None:
    """Return a vector or matrix of bools, int64 or float64, or None if any item needs more care."""

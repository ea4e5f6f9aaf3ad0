from typing import Any

from fastmetrics._kernels.layout import Array

def of_integers(keys: Array, out: Array, start: int, stop: int) -> None:
    """Write the bucket of each integer."""

def of_rows(first: int, out: Array, start: int, stop: int) -> None:
    """Write the buckets of runs of eight rows, a byte of its hash each. Runs count from `first`."""

def of_strings(offsets: Array, data: Array, out: Array, start: int, stop: int) -> None:
    """Write the bucket of each of Arrow's strings, or into uint64 its whole hash."""

def of_objects(values: list[Any]) -> Array:
    """Return the bucket of each value's text."""

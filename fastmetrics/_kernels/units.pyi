from typing import Any

from fastmetrics._kernels.layout import Array, Strings

def of_integers(keys: Array, out: Array, start: int, stop: int) -> None:
    """Write the bucket of each integer."""

def of_rows(first: int, out: Array, start: int, stop: int) -> None:
    """Write the buckets of runs of eight rows, a byte of its hash each. Runs count from `first`."""

def of_strings(strings: Strings, out: Array, start: int, stop: int) -> None:
    """Write the bucket of each string, or all bits of its hash if `out` is of uint64."""

def of_objects(values: list[Any]) -> Array:
    """Return the bucket of each value's text."""

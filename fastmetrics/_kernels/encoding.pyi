from typing import Any

from fastmetrics._kernels.layout import Array

def encode_integers(values: Array) -> tuple[Array, Array]:
    """Return a code for each whole number, and the int64 value of each code."""

def encode_fixed_width(values: Array, seed: int) -> tuple[Array, Array] | None:
    """Return codes and values for fixed-width text; None if two hashes clash under `seed`."""

def encode_objects(values: Array) -> tuple[Array, list[Any]]:
    """Return codes and values for hashable objects. Holds the GIL."""

def order_by_code(values: Array, codes: Array, starts: Array) -> Array:
    """Return the values grouped by code, stably. `starts` says where each code's run begins."""

from typing import Any

from fastmetrics._kernels.layout import Array, Codes

def encode_integers(values: Array) -> tuple[Array, Array]:
    """Return a code for each integer, and the int64 value of each code."""

def encode_fixed_width(values: Array, seed: int) -> tuple[Array, Array] | None:
    """Return codes and values for fixed-width text; None if two hashes clash under `seed`."""

def encode_objects(values: Array) -> tuple[Array, list[Any]]:
    """Return codes and values for hashable objects. Holds the GIL."""

def number_integers(values: Array, codes: Array, limit: int, start: int, stop: int) -> Array:
    """Fill a piece of the int32 `codes`, and return the value of each. Stops past `limit`."""

def write_codes(codes: Codes, out: Array, factor: int, start: int, stop: int) -> None:
    """Set `out` to each row's group, plus `factor` times what it held."""

def write_bins(values: Array, edges: Array, codes: Array, start: int, stop: int) -> None:
    """Write how many of the ascending float64 edges each value reaches. NaN raises `BadRows`."""

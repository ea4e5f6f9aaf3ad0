from typing import Any

from fastmetrics._kernels.layout import Array, Floats

def find(offsets: Array, values: Floats, weights: Floats, shares: Floats) -> Floats:
    """Return each group's quantile at its own share, by the averaged inverted CDF."""

def gather_between(
    offsets: Array, values: Floats, weights: Array, low: float, high: float
) -> tuple[Floats, float, float]:
    """Return the values and weights from `low` to `high`, and the weight below and above them."""

def weigh_around(entries: Any, cuts: Floats) -> Floats:
    """Return the weight below each group's cut, at it and above it, by group and bucket."""

from typing import Any

from fastmetrics._kernels.layout import Array, Floats

def collapse_ties(entries: Any) -> int:
    """Add up equal scores of one tag in place, and say how many entries are left."""

def snap(offsets: Array, scores: Floats, bin_offsets: Array, lowest: Floats) -> None:
    """Replace each score by the lowest of its bin."""

def add_buckets(entries: Any, most: int) -> tuple[tuple[Array, Floats, Floats], Array]:
    """Return the first `most` scores of the curves of all buckets together, and their offsets."""

def counts_at(entries: Any, threshold: float | None) -> Floats:
    """Return the weight below a threshold and from it up, by group and tag. None is above all."""

def reweigh(
    offsets: Array, scores: Array, cells: Array, weights: Floats, factors: Floats
) -> tuple[tuple[Array, Floats, Floats], Array]:
    """Do as `add_buckets` for sorted rows, each times its cell's factor. Odd cells are positive."""

from typing import Any

from fastmetrics._kernels.layout import Array, Floats

def gather(
    tags: Array, weights: Floats | None, out: Array, rows: Floats, start: int, stop: int
) -> None:
    """Put the tag of each numbered row in `out`, and its weight in place of its number."""

def collapse(entries: Any) -> int:
    """Add up equal scores of one tag in place, drop what has no weight, and say what is left."""

def snap(offsets: Array, scores: Floats, bin_offsets: Array, lowest: Floats) -> None:
    """Replace each score by the lowest of its bin."""

def add_buckets(entries: Any) -> tuple[tuple[Array, Floats, Floats], Array]:
    """Return the curves of all buckets together, and their offsets."""

def counts_at(entries: Any, threshold: float | None) -> Floats:
    """Return the weight below a threshold and from it up, by group and tag. None is above all."""

def reweigh(
    offsets: Array, scores: Array, cells: Array, weights: Floats, factors: Floats
) -> tuple[tuple[Array, Floats, Floats], Array]:
    """Do as `add_buckets` for sorted rows, each times its cell's factor. Odd cells are positive."""

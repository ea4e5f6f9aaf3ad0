from typing import Any

from fastmetrics._kernels.layout import Array, Floats

def merge(
    a_offsets: Array,
    a: Array,
    a_pos: Floats,
    a_neg: Floats,
    b_offsets: Array,
    b: Array,
    b_pos: Floats,
    b_neg: Floats,
    offsets: Array,
    scores: Array,
    pos: Floats,
    neg: Floats,
) -> None:
    """Merge two curves of each group into the last four arrays."""

def bits_to_drop(offsets: Array, scores: Floats, least: Array, max_bins: int) -> Array:
    """Return the fewest bits, from `least` up, that fit each group in `max_bins`. -1 is exact."""

def bin_starts(offsets: Array, scores: Floats, dropped: Array) -> tuple[Array, Array]:
    """Return the first entry of each bin, and the offsets of the groups among the bins."""

def merge_binned(first: Any, second: Any, dropped: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Do as `add_pages` for two `Bins` of one group, which have both dropped so many bits."""

def fill_bins(
    labels: Array,
    scores: Array,
    weights: Array | None,
    dropped: int,
    most_bins: int,
    start: int,
    stop: int,
) -> tuple[Array, Array, Floats] | None:
    """Add rows straight into pages of bins. None means that they need room for too many.

    Labels must be 0 or 1. Returns the name of each page, its place in the pool, and the pool.
    """

def add_pages(pieces: list[tuple[Array, Array, Floats]]) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the negatives, positives, lowest and highest score of each bin that has weight."""

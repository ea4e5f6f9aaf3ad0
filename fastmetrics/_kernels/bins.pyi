from typing import Any

from fastmetrics._kernels.layout import Array, Floats

def bits_to_drop(offsets: Array, scores: Floats, least: Array, max_bins: int) -> Array:
    """Return the fewest bits, from `least` up, that fit each group in `max_bins`. -1 is exact."""

def bin_starts(offsets: Array, scores: Floats, dropped: Array) -> tuple[Array, Array]:
    """Return the first entry of each bin, and the offsets of the groups among the bins."""

def merge_binned(first: Any, second: Any, dropped: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Do as `add_pages` for two `SortedCurves` of one group, which have dropped the same bits."""

class Book: ...

def fill_bins(
    labels: Array,
    scores: Array,
    weights: Array | None,
    dropped: int,
    most_bins: int,
    start: int,
    stop: int,
) -> Book | None:
    """Add rows straight into pages of bins. None means that they need room for too many.

    Labels must be 0 or 1.
    """

def add_pages(books: list[Book], dropped: int) -> tuple[tuple[Floats, Floats, Floats, Floats], int]:
    """Return the negatives, positives, lowest and highest score of each bin that has weight.

    Also return how many bins there would be with one bit less dropped.
    """

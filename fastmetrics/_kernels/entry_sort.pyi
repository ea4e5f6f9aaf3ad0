from collections.abc import Iterator, Sequence
from typing import Any

from fastmetrics._kernels.layout import Array, Codes

class Sorter:
    """Fills `entries`, which has room for all rows. Call each method for all rows, in this order.

    `scores` is a sample, and `sizes` counts its rows in each group. A piece's batches go in order,
    each with the number of its `first` row among all.
    """

    n_ranges: int
    starts: Sequence[int]  # of the entries of each range
    stops: Sequence[int]
    def __init__(
        self, entries: Any, scores: Array, sizes: Array, n_ranges: int, n_pieces: int
    ) -> None: ...
    def count(self, piece: int, first: int, rows: Any, codes: Codes | None) -> None: ...
    def plan(self) -> None: ...
    def fill(self, piece: int, first: int, rows: Any, codes: Codes | None) -> None: ...
    def sort(self, indices: Iterator[int]) -> Array:
        """Sort some ranges, and return how many entries they leave each group."""

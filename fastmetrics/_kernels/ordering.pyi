from collections.abc import Iterator

from fastmetrics._kernels.layout import Array, Codes, Floats

class Ranges:
    """Rows partitioned by group. Call `count` by piece, `plan`, `fill` by piece, then read."""

    n_pieces: int
    n_ranges: int
    keys: Array
    loads: memoryview
    def __init__(
        self,
        labels: Array,
        scores: Array,
        weights: Array | None,
        codes: Codes,
        numbered: bool,
        n_pieces: int,
        allows_unretrieved: bool,
    ) -> None: ...
    def count(self, piece: int) -> None:
        """Count the rows that a piece has in each range."""
    def plan(self) -> None:
        """Give each piece its place in each range."""
    def fill(self, piece: int) -> None:
        """Put the rows of a piece in their ranges."""
    def write_curves(
        self, indices: Iterator[int], lengths: Array, few: Array, many: Floats
    ) -> list[tuple[int, int, int, bool]]:
        """Write the curves of some ranges, and the length of each group's.

        Scores replace `keys`. The two classes' weights go to the bytes of `few` if they fit, and
        else to `many`. Returns each range's index, start and stop, and whether they did fit.
        """
    def write_order(self, indices: Iterator[int], lengths: Array) -> None:
        """Sort `keys`, which become scores, and `loads` in place. All rows must be of one class."""
    def add_ranks(
        self, indices: Iterator[int], ranks: Floats, sign: float, twice_ordered: Floats
    ) -> None:
        """Do as `Sweep.add_ranks` within each group of some ranges."""

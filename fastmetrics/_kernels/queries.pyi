from collections.abc import Iterator

from fastmetrics._kernels.by_query import Job, Lists
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.ordering import Ranges

class Ranker:
    """Fills `values`, with a row for each measure and a column for each query. For one thread."""

    def __init__(self, job: Job, values: Floats) -> None: ...
    def measure_runs(
        self, relevance: Array, scores: Array, offsets: Array, first: int, last: int
    ) -> None:
        """Measure the queries from `first` to `last`, whose rows lie between their offsets."""
    def measure_lists(self, relevant: Lists, ranked: Lists, first: int, last: int) -> None:
        """Do the same for lists of ids. An item that is repeated is a miss at its later places."""
    def measure_ranges(self, ranges: Ranges, offsets: Array, indices: Iterator[int]) -> None:
        """Measure the queries of some ranges, whose loads are the gains."""

def discounts(depth: int) -> Floats:
    """Return 1 / log2(1 + place) for the first places."""

def find_runs(codes: Codes, start: int, stop: int) -> Array | None:
    """Return the rows at which the group changes; None if they outnumber the groups."""

def extremes(values: Array, codes: Codes, start: int, stop: int) -> Floats:
    """Return the least and the greatest value of each group, side by side."""

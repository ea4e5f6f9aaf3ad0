"""Opens the aggregates of an evaluation in any format. Only the newest is written."""

from fastmetrics._accumulators.stored import Arrays, Header, require
from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._evaluation import format1, format2, format3, stored_aggregates

_READERS = {1: format1.read, 2: format2.read, 3: format3.read}


def read_sets(version: int, header: Header, arrays: Arrays) -> GroupingSets:
    """Read them, and refuse them if their parts contradict each other."""
    sets = _READERS[version](header, arrays)
    n_dropped, by_column = sets.dropped
    require(type(n_dropped) is int and n_dropped >= 0 and type(by_column) is dict, "counts")
    require(all(type(n) is int and 0 < n <= n_dropped for n in by_column.values()), "counts")
    for aggregate in sets.aggregates:
        stored_aggregates.check(aggregate)
        require(aggregate.n_rows == sets.first.n_rows, "counts")
    return sets

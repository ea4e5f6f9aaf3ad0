from fastmetrics._kernels.layout import Array, Floats

def sum_errors(offsets: Array, times: Array, values: Floats, season: int) -> Floats:
    """Return a row for each series, whose values lie between two offsets.

    It has the sum of the absolute errors, that of their squares, and 1 if the int64 `times` of the
    series strictly rise or strictly fall. Otherwise it has 0 there, and its sums have no meaning.
    """

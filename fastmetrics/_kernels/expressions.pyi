from fastmetrics._kernels.layout import Array, Codes, Floats

def write_values(
    program: list[tuple[str, float]], columns: list[Array], out: Floats, start: int, stop: int
) -> bool:
    """Run a program on some rows, and say whether its results and its columns are all finite.

    Steps are in postfix order. The number in each is the index of a "column", the value of a
    "constant", or the threshold of an outcome such as "tp", which takes a truth and a score.
    """

def sum_values(
    program: list[tuple[str, float]],
    columns: list[Array],
    weights: Array | None,
    breakdowns: list[Codes | None],
    start: int,
    stop: int,
    addends: Array | None = None,
) -> Floats:
    """Return the weighted sums by group of each breakdown, end to end, or raise `BadRows`."""

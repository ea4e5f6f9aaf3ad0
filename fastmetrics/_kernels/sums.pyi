from fastmetrics._kernels.layout import Array, Floats

def sum_errors(
    y_true: Array,
    y_pred: Array,
    weights: Array | None,
    parts: int,
    gap: int,
    alpha: float,
    start: int,
    stop: int,
) -> Floats:
    """Return a `layout.Sums` record for each column.

    `alpha` is the pinball quantile, or what divides a relative error whose truth is next to 0.
    """

def add_sums(first: Floats, second: Floats) -> Floats:
    """Merge two tables of `layout.Sums`, record by record."""

def write_absolute_errors(y_true: Array, y_pred: Array, out: Floats, start: int, stop: int) -> None:
    """Fill `out` with the size of each error."""

from fastmetrics._kernels.layout import Array, Floats

def sum_errors(
    true: Array,
    pred: Array,
    by_rows: bool,
    absolute: bool,
    sums: Floats,
    start: int,
    stop: int,
    left: int,
    right: int,
) -> None:
    """Fill one, three or four `sums` of some rows and columns of two flattened matrices.

    They lie in C order if `by_rows`, and else in Fortran order.
    """

def rows_against(
    matrix: Array, target: Array, frame: Floats, start: int, stop: int
) -> tuple[Floats, float]:
    """Sum each column less its first row, that squared, and that times the target; and the target.

    The matrix is in C order. The target is first standardised by a shift, a rest and a scale.
    """

def columns_against(
    matrix: Array, target: Array, frame: Floats, start: int, stop: int
) -> tuple[Floats, float]:
    """Do the same for floats in any layout."""

def by_group(matrix: Array, codes: Array, pivots: Floats, start: int, stop: int) -> Floats:
    """Sum each column less its pivot, and that squared, by group. The matrix is in C order."""

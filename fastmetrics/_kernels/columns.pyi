from fastmetrics._kernels.layout import Array, Floats

def along_rows(
    true: Array,
    pred: Array,
    absolute: bool,
    sums: Floats,
    start: int,
    stop: int,
    left: int,
    right: int,
) -> None:
    """Fill one or three `sums` of some columns, over some rows of matrices in C order."""

def along_columns(
    true: Array,
    pred: Array,
    absolute: bool,
    sums: Floats,
    start: int,
    stop: int,
    left: int,
    right: int,
) -> None:
    """Do the same in Fortran order."""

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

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

def against_target(matrix: Array, target: Floats, start: int, stop: int) -> Floats:
    """Sum each column less its first row, that squared, and that times the target."""

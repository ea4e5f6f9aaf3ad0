from fastmetrics._kernels.layout import Array

def check_scores(scores: Array, start: int, stop: int) -> None:
    """Raise `BadRows` unless all are finite, for rows that will be sorted later."""

def plain_rows(first: object, second: object) -> int:
    """Return the length of two NumPy vectors that need no conversion and pair up; else 0."""

def mark_ones(labels: Array, marks: Array, start: int, stop: int) -> int:
    """Copy labels of 0 and 1 to bytes, and count the ones. -1 means that there are others."""

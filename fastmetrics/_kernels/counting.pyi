from fastmetrics._kernels.layout import Array, Floats

def count_binary(
    y_true: Array,
    y_pred: Array,
    weights: Array | None,
    start: int,
    stop: int,
    threshold: float | None = None,
) -> tuple[tuple[float, float, float, float], int] | None:
    """Return the fields of `Counts`, and how many labels are 1; None unless all are 0 or 1.

    With a threshold, `y_pred` has scores.
    """

def count_cells(
    y_true: Array, y_pred: Array, weights: Array | None, margins: bool, start: int, stop: int
) -> tuple[Array, Array, Floats]:
    """Return the true label, predicted label and weight of each cell that a row reached.

    With `margins`, the second array holds a kind instead: 0 for the label's hits, 1 for its
    misses, 2 for its hits again and 3 for its false alarms. A cell may be listed twice.
    """

def count_matches(
    y_true: Array, y_pred: Array, weights: Array | None, start: int, stop: int
) -> tuple[float, float]:
    """Return the weight of the rows whose labels agree, and of the others."""

def count_matrix(y_true: Array, y_pred: Array, start: int, stop: int) -> Array | None:
    """Return the dense matrix; None unless the labels are all of 0 to K - 1, for K up to 32."""

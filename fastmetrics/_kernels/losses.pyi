from fastmetrics._kernels.layout import Array

def sum_losses(
    classes: Array,
    predictions: Array,
    weights: Array | None,
    loss: int,
    setting: float,
    tolerance: float,
    start: int,
    stop: int,
) -> tuple[float, float, int, int] | None:
    """Return the loss, the weight, the doubtful rows, and the rows of class 1.

    A row is doubtful if it misses a sum of 1 or, for top k, if a tie decides it. `setting` is the
    clip of the log loss, or k. None means that `predictions` is a vector but a class is neither
    0 nor 1.
    """

def trapezoids(x: Array, y: Array) -> tuple[float, bool, bool]:
    """Return the signed area under a curve, whether x ever rises, and whether it ever falls."""

from fastmetrics._kernels.layout import Array

def sum_losses(
    classes: Array,
    predictions: Array,
    weights: Array | None,
    name: str,
    setting: float,
    tolerance: float,
    start: int,
    stop: int,
) -> tuple[float, float, int, int] | None:
    """Return the sum of a loss, the weight, and the doubtful and class-1 rows.

    The loss is "log", "brier", "top_k" or "hinge".
    A row is doubtful if it misses a sum of 1 or, for top k, if a tie decides it. `setting` is the
    clip of the log loss, or k. None means that `predictions` is a vector but a class is neither
    0 nor 1.
    """

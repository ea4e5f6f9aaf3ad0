from fastmetrics._kernels.layout import Array

def keys_of_class(
    labels: Array, scores: Array, wanted: int, limit: int, start: int, stop: int
) -> Array | None:
    """Return the keys of one class's scores; None past the limit, or unless labels are 0 or 1."""

def twice_ranks(keys: Array, scores: Array, start: int, stop: int) -> int | None:
    """Sum twice the keys that outscore each row, ties as half. None means that they crowd."""

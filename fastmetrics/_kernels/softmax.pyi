from typing import Any

from fastmetrics._kernels.layout import Array

def summarise(
    matrix: Array,
    statistics: Any,
    logits: bool,
    clip: float,
    tolerance: float,
    squares: bool,
    start: int,
) -> None:
    """Fill the statistics from row `start` on, given those rows in contiguous float32 or float64.

    Probabilities are kept `clip` from 0 and 1 in the loss, and must sum to within `tolerance` of 1.
    Logits also fill any `scores` with log probabilities. Without `squares`, `brier` is NaN. Raises
    `BadRows` for values out of range, and for a true class that is no column.
    """

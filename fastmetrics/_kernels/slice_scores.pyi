from typing import Any

from fastmetrics._kernels.layout import Floats

def modelled_error(cell: Floats, totals: Floats, traits: Floats, excess: float) -> float:
    """Return the standard error of a box's mean residual less the rest's, without its buckets.

    `excess` is the design effect, less 1, of a slice that takes each unit whole or not at all.
    """

def best_box(
    prefix: Floats,
    first: Any,
    second: Any,
    totals: Floats,
    traits: Floats,
    excess: float,
    least: float,
) -> tuple[float, int, int]:
    """Return the highest z² less penalty of a box that is worse, and its range on each side.

    `prefix` has the cumulative cells of a histogram, whose rows have these `traits`. Both a box and
    the rest need the share `least` of the weight. If none is worse, the score is -inf.
    """

from fastmetrics._kernels.layout import Array, Floats

def total(weights: Floats) -> float:
    """Sum in a fixed order, with compensation."""

def running_totals(weights: Floats) -> Floats:
    """Return the sum of the first 0, 1, 2 and more weights, each rounded only once."""

def balance(weights: Floats, sides: Array) -> float:
    """Return the weights whose side is true minus the others, rounded only once."""

def pair_weights(
    pos: Floats, neg: Floats
) -> tuple[tuple[float, float], tuple[float, float], tuple[float, float]]:
    """Return the ordered pairs and the tied pairs, each as two addends, and both class weights.

    Each class is scaled by a power of two, so only ratios mean anything.
    """

def precision_sum(pos: Floats, neg: Floats, tp: float, fp: float) -> float:
    """Sum precision over the positives, given the weight `tp` and `fp` of higher scores."""

def survey(
    pos: Floats, neg: Floats, points: str, start: int, stop: int
) -> tuple[int, float, float]:
    """Return how many points of a piece are kept, and its weight in each class.

    `points` is "all", "corners" or "recall steps".
    """

def accumulate(
    scores: Array,
    pos: Floats,
    neg: Floats,
    points: str,
    tp_above: float,
    fp_above: float,
    tp_divisor: float,
    fp_divisor: float,
    thresholds: Array,
    tps: Floats,
    fps: Floats,
    start: int,
    stop: int,
) -> None:
    """Write the kept points of a piece. Scores and thresholds are viewed as int64."""

def trapezoids(x: Array, y: Array, start: int, stop: int) -> tuple[float, bool, bool]:
    """Return the signed area under some steps of a curve, and whether x rises or falls in any."""

def merge(
    a_offsets: Array,
    a: Array,
    a_pos: Floats,
    a_neg: Floats,
    b_offsets: Array,
    b: Array,
    b_pos: Floats,
    b_neg: Floats,
    offsets: Array,
    scores: Array,
    pos: Floats,
    neg: Floats,
) -> None:
    """Merge two curves of each group into the last four arrays."""

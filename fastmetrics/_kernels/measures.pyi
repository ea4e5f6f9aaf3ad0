from fastmetrics._kernels.layout import Array, Floats

def measure(
    name: str, setting: float, offsets: Array, pos: Floats, neg: Floats, extra: Floats | None = None
) -> Floats:
    """Return the measure of that name for each group. `extra` has a number for each entry."""

def areas_of_counts(offsets: Array, pos: Array, neg: Array) -> Floats:
    """Return the "area" of curves whose counts are bytes, by counting their pairs in integers."""

def placements(offsets: Array, pos: Floats, neg: Floats) -> Array:
    """Return `positives`, `negatives`, `area`, `positive_squares` and `negative_squares`.

    The squares are those of DeLong's placements about the area.
    """

def counts_at(
    threshold: float | None, offsets: Array, pos: Floats, neg: Floats, scores: Array
) -> Array:
    """Return `tp`, `fp`, `fn` and `tn` at a threshold of the scores' type. None is above all."""

def quantile_entries(shares: Floats, offsets: Array, pos: Floats, neg: Floats) -> Array:
    """Return, within each group, the lowest entry up to which each rising share of weight lies."""

def weights_between(
    offsets: Array, pos: Floats, neg: Floats, scores: Floats, cuts: Floats
) -> Floats:
    """Return each group's weight in the bins that its rising cuts make, closed on the right."""

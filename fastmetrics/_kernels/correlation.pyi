from fastmetrics._kernels.layout import Array, Codes, Floats

def sum_products(
    first: Array,
    second: Array,
    weights: Array | None,
    codes: Codes | None,
    frames: Floats,
    start: int,
    stop: int,
    addends: Array | None = None,
) -> Floats:
    """Return each group's weighted sum of the products of two standardised columns.

    `frames` has a shift, a rest and a scale for each column and group. The rows must be finite.
    """

def write_ranks(
    offsets: Array, keys: Array, rows: Floats, weights: Floats | None, ranks: Floats
) -> None:
    """Give each row the weight that lies below it in its group, less the weight above it.

    `keys` are the bits of values that fall within each group, and `rows` says whose they are.
    `weights` are in the order of the keys, and may be negative.
    """

from fastmetrics._kernels.layout import Array, Floats

def select(codes: Array, boxes: Array) -> Array:
    """List the rows that lie in the first box and in no other.

    `codes` has a line for each column. A box has lines of a column, its first bin and its last.
    """

def sum_buckets(rows: Array, offsets: Array, weights: Floats, residuals: Floats) -> Floats:
    """Return the cell of some ascending rows in each bucket."""

def sum_boxes(
    codes: Array, offsets: Array, weights: Array, residuals: Array, boxes: Array, n_boxes: int
) -> Floats:
    """Return the cells of the first boxes by bucket, without the rows of the other boxes."""

def fill(
    codes: Array,
    rows: Array,
    weights: Array,
    residuals: Array,
    columns: Array,
    lookups: Array | None,
) -> Floats:
    """Return the cells of some ascending rows by column and bin.

    With `lookups`, return a square whose upper blocks are the histograms of each pair of columns.
    They give each bin of each column its place along a side of that square.
    """

from typing import Any

from fastmetrics._kernels.layout import Array, Floats

def order_by_bucket(buckets: Array) -> tuple[Array, Array]:
    """Return the rows in the order of their buckets, and where each of the 256 would start."""

def write_bins(
    values: Array, edges: Floats, missing: int, order: Array, offsets: Array, out: Array
) -> None:
    """Write how many edges each value has reached, or for NaN `missing`, in the order by bucket."""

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

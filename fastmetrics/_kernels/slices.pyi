from typing import Any

from fastmetrics._kernels.layout import Array, Floats

def order_by_bucket(buckets: Array, n_buckets: int) -> tuple[Array, Array]:
    """Return each row's place once the rows are sorted by bucket, and the buckets' offsets."""

def write_bins(values: Array, edges: Floats, missing: int, places: Array, out: Array) -> None:
    """Write at each row's place how many edges its value has reached, or for NaN `missing`."""

def select(codes: Array, boxes: Array) -> Array:
    """List the rows that lie in the first box and in no other.

    `codes` has a line for each column. A box has lines of a column, its first bin and its last.
    """

def sum_buckets(rows: Array, offsets: Array, weights: Array, residuals: Array) -> Floats:
    """Return the cell of some ascending rows in each bucket."""

def fill_columns(
    codes: Array, rows: Array, weights: Array, residuals: Array, columns: Array
) -> Floats:
    """Return the cells of some rows by column and bin."""

def fill_pairs(
    codes: Array, rows: Array, weights: Array, residuals: Array, columns: Array, lookups: Array
) -> Floats:
    """Return a square of cells, whose upper blocks are the histograms of each pair of columns.

    `lookups` gives each bin of each column its place along a side of that square.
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

from fastmetrics._kernels.layout import Array, Floats

def order_by_bucket(buckets: Array) -> tuple[Array, Array]:
    """Return the rows in the order of their buckets, and where each of the 256 would start."""

def write_bins(
    values: Array, edges: Floats, missing: int, order: Array, offsets: Array, out: Array
) -> None:
    """Write how many edges each value has reached, or for NaN `missing`, in the order by bucket."""

from fastmetrics._kernels.layout import Array, Floats

def count_dense(
    y_true: Array, y_pred: Array, weights: Array | None, by_row: Array, start: int, stop: int
) -> Floats:
    """Return each label's (tn, fp, fn, tp), and add each row's (fp, fn, tp) to `by_row`."""

def count_sparse(
    true_starts: Array,
    true_columns: Array,
    pred_starts: Array,
    pred_columns: Array,
    weights: Array | None,
    n_labels: int,
    by_row: Array,
    start: int,
    stop: int,
) -> Floats:
    """Do as `count_dense`, for CSR matrices."""

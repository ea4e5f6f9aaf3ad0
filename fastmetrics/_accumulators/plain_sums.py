"""A short cut to the sums of errors by column, for unweighted float matrices of one layout."""

from itertools import pairwise, product

import numpy as np

from fastmetrics._kernels import columns
from fastmetrics._kernels.grouped import equal_edges
from fastmetrics._kernels.layout import Array, Fields
from fastmetrics._kernels.threads import SERIAL_ROWS, map_tasks

_ONE = np.float64(1)
_SHORT_ROW = 512
_MOST_CANCELLED = 1024  # how much of a sum of squares its centring may take off
_SUMS = {("absolute",): 1, ("squared",): 1, ("squared", "truth"): 3}


def plain_sums(true: Array, pred: Array, fields: tuple[str, ...]) -> Fields | None:
    """Return some fields of `records.SUMS`, or None where they need more care."""
    by_rows = true.flags.c_contiguous and pred.flags.c_contiguous
    in_one_order = by_rows or (true.flags.f_contiguous and pred.flags.f_contiguous)
    floats = true.dtype == pred.dtype and true.dtype in (np.float32, np.float64)
    if not (
        fields in _SUMS and floats and in_one_order and true.flags.aligned and pred.flags.aligned
    ):
        return None
    (n_rows, width), n_pieces = true.shape, min(1 + 2 * true.size // SERIAL_ROWS, 32)
    across = min(n_pieces, -(-width // _SHORT_ROW))
    rows = list(pairwise(equal_edges(n_rows, min(n_pieces // across, n_rows))))
    tables = np.empty((len(rows), _SUMS[fields], width))
    tasks = list(product(zip(tables, rows, strict=True), pairwise(equal_edges(width, across))))
    kernel = columns.along_rows if by_rows else columns.along_columns

    def run(index: int) -> None:
        (table, own_rows), own_columns = tasks[index]
        kernel(true, pred, fields == ("absolute",), table, *own_rows, *own_columns)

    map_tasks(run, len(tasks))
    with np.errstate(all="ignore"):
        errors, *truth = tables[0] if len(tables) == 1 else tables.sum(axis=0)
        if fields == ("absolute",):
            return {"weight": n_rows, "absolute": errors} if errors.max() < np.inf else None
        if not all(1e-200 < sums.min() <= sums.max() < 1e200 for sums in (errors, *truth[1:])):
            return None
        found = {"weight": n_rows, "squared": {"sum": errors, "unit": _ONE}}
        if not truth:
            return found
        first, second = truth
        first *= first
        first /= n_rows
        squares = np.subtract(second, first, out=first)
        second /= _MOST_CANCELLED
    centred = {"truth": {"squares": {"sum": squares, "unit": _ONE}}}
    return found | centred if (squares > second).all() else None

"""Short cuts to sums by column, for unweighted float matrices whose values need no care."""

from itertools import pairwise, product

import numpy as np

from fastmetrics._kernels import columns, records
from fastmetrics._kernels.grouped import equal_edges
from fastmetrics._kernels.layout import Array, Fields, Floats
from fastmetrics._kernels.threads import SERIAL_ROWS, map_rows, map_tasks

_FLOATS = np.float32, np.float64
_ONE = np.float64(1)
_SHORT_ROW = 512
_MOST_CANCELLED = 1024  # how much of a sum of squares its centring may take off
_SUMS = {("absolute",): 1, ("squared",): 1, ("squared", "truth"): 3}


def plain_sums(true: Array, pred: Array, fields: tuple[str, ...]) -> Fields | None:
    """Return some fields of `records.SUMS`, or None where they need more care."""
    by_rows = true.flags.c_contiguous and pred.flags.c_contiguous
    in_one_order = by_rows or (true.flags.f_contiguous and pred.flags.f_contiguous)
    floats = true.dtype == pred.dtype and true.dtype in _FLOATS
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
        if not _in_range(errors):
            return None
        found = {"weight": n_rows, "squared": {"sum": errors, "unit": _ONE}}
        if not truth:
            return found
        squares = _centred(truth[0], truth[1], n_rows)
    return (
        None if squares is None else found | {"truth": {"squares": {"sum": squares, "unit": _ONE}}}
    )


def plain_lines(matrix: Array, centred: Floats) -> tuple[Array, Floats] | None:
    """Return each column's `records.MOMENTS`, and the sum of its products with a centred target."""
    flags, (n_rows, width) = matrix.flags, matrix.shape
    if not (matrix.dtype in _FLOATS and flags.c_contiguous and flags.aligned):
        return None
    with np.errstate(all="ignore"):
        pieces = map_rows(columns.against_target, n_rows, matrix, centred, cost=width)
        first, second, cross = np.sum(pieces, axis=0)
        if (squares := _centred(first, second, n_rows)) is None:
            return None
    table = records.empty(records.MOMENTS, width)
    table["weight"], table["shift"], table["rest"] = n_rows, matrix[0], first / n_rows
    table["squares"]["sum"] = squares
    return table, cross - table["rest"] * centred.sum()


def _in_range(squares: Floats) -> bool:
    return bool(1e-200 < squares.min() <= squares.max() < 1e200)


def _centred(first: Floats, second: Floats, n_rows: int) -> Floats | None:
    """Return the sums of squares about the means, unless some would lose their digits."""
    squares = second - first * first / n_rows
    return squares if _in_range(second) and (squares * _MOST_CANCELLED > second).all() else None

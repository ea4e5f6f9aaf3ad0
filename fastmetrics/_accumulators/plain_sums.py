"""Short cuts to sums by column, for unweighted float matrices whose values need no care."""

from functools import reduce
from itertools import pairwise, product
from typing import Any

import numpy as np

from fastmetrics._kernels import columns, records, sums
from fastmetrics._kernels.layout import Array, Fields, Floats
from fastmetrics._kernels.pieces import SERIAL_ROWS, equal_edges, map_pieces, map_rows
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._kernels.status import BadRows

_FLOATS = np.float32, np.float64
_ONE = np.float64(1)
_SHORT_ROW = 512
_FEW_COLUMNS = 24
_CACHED = 1 << 15  # values
_MOST_CANCELLED = 1024  # how much of a sum of squares its centring may take off
_SUMS = {("absolute",): 1, ("squared",): 1, ("squared", "truth"): 3, ("error", "truth"): 4}


def plain_sums(
    true: Array, pred: Array, fields: tuple[str, ...], loss: str, setting: float
) -> Fields | None:
    """Return some fields of `records.SUMS`, or None where they need more care."""
    by_rows = true.flags.c_contiguous and pred.flags.c_contiguous
    if not by_rows and not (true.flags.f_contiguous and pred.flags.f_contiguous):
        return None
    floats = true.dtype == pred.dtype and true.dtype in _FLOATS
    floats &= true.flags.aligned and pred.flags.aligned
    if fields in _SUMS and floats and loss == "error":
        return _of_errors(true, pred, fields, by_rows)
    if (true.shape[1] < _FEW_COLUMNS) if by_rows else (len(true) >= _SHORT_ROW):
        return None  # the careful kernel reads these well
    if _SUMS.get(fields) != 1:
        return None
    totals = _sum_losses(true, pred, loss, setting, by_rows, fields == ("absolute",))
    return None if totals is None else _checked(totals, fields, len(true))


def _sum_losses(
    true: Array, pred: Array, loss: str, setting: float, by_rows: bool, absolute: bool
) -> Floats | None:
    """Take the losses as they lie in memory, a few rows at a time, and add them by column."""
    sides = (true, pred) if by_rows else (true.T, pred.T)
    n_lines, length = sides[0].shape
    step, finish = _CACHED // length + 1, np.abs if absolute else np.square

    def of_lines(start: int, stop: int) -> Floats:
        room, totals = np.empty((step, length)), np.zeros(length if by_rows else stop - start)
        for at in range(start, stop, step):
            t, p = (side[at : min(at + step, stop)].ravel() for side in sides)
            losses = room[: len(t) // length]
            sums.write_losses(t, p, loss, setting, losses.reshape(1, -1), 0, len(t))
            own = totals if by_rows else totals[at - start :][:step]
            with np.errstate(all="ignore"):
                own += finish(losses, out=losses).sum(axis=0 if by_rows else 1)
        return totals

    try:
        pieces = map_pieces(of_lines, n_lines, min(1 + 2 * true.size // SERIAL_ROWS, 32, n_lines))
    except BadRows:
        return None
    with np.errstate(all="ignore"):
        return reduce(np.add, pieces) if by_rows else np.concatenate(pieces)


def _of_errors(true: Array, pred: Array, fields: tuple[str, ...], by_rows: bool) -> Fields | None:
    (n_rows, width), n_pieces = true.shape, min(1 + 2 * true.size // SERIAL_ROWS, 32)
    across = min(n_pieces, -(-width // _SHORT_ROW))
    rows = list(pairwise(equal_edges(n_rows, min(n_pieces // across, n_rows))))
    tables = np.empty((len(rows), _SUMS[fields], width))
    tasks = list(product(zip(tables, rows, strict=True), pairwise(equal_edges(width, across))))
    flat = [side.ravel("C" if by_rows else "F") for side in (true, pred)]

    def run(index: int) -> None:
        (table, own_rows), own_columns = tasks[index]
        is_absolute = fields == ("absolute",)
        columns.sum_errors(flat[0], flat[1], by_rows, is_absolute, table, *own_rows, *own_columns)

    map_tasks(run, len(tasks))
    with np.errstate(all="ignore"):
        errors, *more = tables[0] if len(tables) == 1 else tables.sum(axis=0)
        if not (found := _checked(errors, fields, n_rows)) or not more:
            return found
        spreads = {"truth": _centred_in_place(more[0], more[1], n_rows)}
        if "error" in fields:
            spreads["error"] = _centred_in_place(more[2], errors, n_rows)
    if any(squares is None for squares in spreads.values()):
        return None
    return found | {name: {"squares": {"sum": own, "unit": _ONE}} for name, own in spreads.items()}


def _checked(totals: Floats, fields: tuple[str, ...], n_rows: int) -> Fields | None:
    if fields == ("absolute",):
        return {"weight": n_rows, "absolute": totals} if totals.max() < np.inf else None
    squares = {"sum": totals, "unit": _ONE}
    return {"weight": n_rows, "squared": squares} if _in_range(totals) else None


def plain_lines(matrix: Array, target: Array, frame: Floats) -> tuple[Array, Floats] | None:
    """Return each column's `records.MOMENTS`, and its product with the standardised target."""
    n_rows, width = matrix.shape
    if matrix.dtype.kind != "f" or matrix.itemsize > 8:
        return None
    kernel, cost = columns.rows_against, width
    if not has_long_rows(matrix, 8):  # short pieces of columns would be read slowly
        kernel, cost = columns.columns_against, min(width, 300)
    with np.errstate(all="ignore"):
        pieces = map_rows(kernel, n_rows, matrix, target, frame, cost=cost)
        (first, second, cross), total = (reduce(np.add, x) for x in zip(*pieces, strict=True))
        table = _moments(n_rows, matrix[0], first, second)
    return None if table is None else (table, cross - table["rest"] * total)


def plain_moments(matrix: Array, codes: Array, n_groups: int) -> Array | None:
    """Return `records.MOMENTS` by column and group, if `has_long_rows`. All codes occur."""
    n_rows, width = matrix.shape
    if n_rows < 64 * n_groups:
        return None
    codes, examples = codes.astype(np.int64), np.zeros(n_groups, np.int64)
    examples[codes] = np.arange(n_rows)
    pivots, sizes = matrix[examples].astype(np.float64), np.bincount(codes)
    with np.errstate(all="ignore"):
        pieces = map_rows(columns.by_group, n_rows, matrix, codes, pivots, cost=width)
        first, second = reduce(np.add, pieces)
        return _moments(sizes, pivots.T, first.T, second.T)


def has_long_rows(matrix: Array, least_width: int = _FEW_COLUMNS) -> bool:
    """Say whether these are plain floats in C order, with at least `least_width` columns."""
    plain = matrix.dtype in _FLOATS and matrix.flags.c_contiguous and matrix.flags.aligned
    return plain and matrix.shape[1] >= least_width


def _moments(n_rows: Any, pivots: Array, first: Floats, second: Floats) -> Array | None:
    if (squares := _centred(first, second, n_rows)) is None:
        return None
    table = records.empty(records.MOMENTS, first.shape)
    table["weight"], table["shift"], table["rest"] = n_rows, pivots, first / n_rows
    table["squares"]["sum"] = squares
    return table


def _in_range(squares: Floats) -> bool:
    return bool(1e-200 < squares.min() <= squares.max() < 1e200)


def _centred(first: Floats, second: Floats, n_rows: int) -> Floats | None:
    """Return the sums of squares about the means, unless some would lose their digits."""
    squares = second - first * first / n_rows
    return squares if _in_range(second) and (squares * _MOST_CANCELLED > second).all() else None


def _centred_in_place(first: Floats, second: Floats, n_rows: int) -> Floats | None:
    """Write them over `first`, in pieces that need no fresh pages of memory."""

    def of_piece(start: int, stop: int) -> bool:
        with np.errstate(all="ignore"):
            squares = _centred(first[start:stop], second[start:stop], n_rows)
        first[start:stop] = np.nan if squares is None else squares
        return squares is not None

    return first if all(map_rows(of_piece, len(first), cost=32)) else None

from typing import Protocol

from fastmetrics._kernels.layout import Array, Codes, Floats

class _Domain(Protocol):
    @property
    def least_true(self) -> float: ...
    @property
    def least_pred(self) -> float: ...
    @property
    def most_pred(self) -> float: ...

def add_tables(total: Array, pieces: list[Array], start: int, stop: int) -> None:
    """Add some cells of tables of float64 to a total, in order; or set it to the sum of int32."""

def room_for_addends(n_pieces: int, n_rows: int, are_counts: bool) -> list[Array]:
    """Return the memory of `addends.pxd` for some pieces, each of at most `n_rows`."""

def add_ranges(
    table: Array, pieces: list[Array], blank: float | None, task: int, n_tasks: int
) -> None:
    """Add the pieces to one task's ranges of a table. Any `blank` first fills those ranges."""

def count_rows(
    codes: Codes | None,
    weights: Array | None,
    start: int,
    stop: int,
    addends: Array | None = None,
) -> Array | None:
    """Return the rows or the weight of each group; None if a code is out of range."""

def count_bytes(codes: Array, start: int, stop: int) -> Array:
    """Return how often each value of a contiguous uint8 occurs."""

def count_pairs(
    y_true: Array,
    y_pred: Array,
    weights: Array | None,
    codes: Codes,
    width: int,
    start: int,
    stop: int,
    addends: Array | None = None,
    threshold: float | None = None,
) -> Array | None:
    """Return a flat table by group, true and predicted label; None unless all are below `width`.

    With weights, a cell that no row has reached holds -0.0. With a threshold, `y_pred` has scores.
    """

def true_negatives(offsets: Array, tp: Floats, fp: Floats, fn: Floats) -> Floats:
    """Complete the counts of some runs of classes, which are the rows of these matrices.

    The smaller error is taken from a sum that leaves the class out, so weights keep their digits.
    """

def sum_losses(
    y_true: Array,
    y_pred: Array,
    weights: Array | None,
    breakdowns: list[Codes | None],
    name: str,
    setting: float,
    squared: bool,
    domain: _Domain | None,
    n_bins: int,
    start: int,
    stop: int,
    addends: Array | None = None,
) -> Floats:
    """Sum a loss of `pointwise.pxd`, or its square, by group and by bin of the prediction.

    The tables of the breakdowns lie end to end, and each row's loss is computed once for them all.
    A value that is not finite makes its sum so. One outside the domain raises `BadRows`.
    """

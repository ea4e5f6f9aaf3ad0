"""The binned rows that the search passes over, and the sums that it takes of them.

Every sum is a function of one binned batch, and those of all batches add. So they may lie in
memory, in a temporary file or on a cluster.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics._io.batches import Batch, with_buckets
from fastmetrics._kernels import slices
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._slices.binning import MISSING, Binning
from fastmetrics._slices.features import features_of
from fastmetrics._slices.losses import HALF, BucketOrder, Loss

MAX_DEPTH = 3

_LARGEST = float(np.finfo(np.float32).max)


class Span(NamedTuple):
    """Some neighbouring fine bins of one column."""

    column: int
    first: int
    last: int


Box: TypeAlias = tuple[Span, ...]
"""The rows that lie in each of some spans, whose columns ascend. With none, all rows."""


class Half(NamedTuple):
    """The rows of a batch that are searched, or those that are held out, sorted by bucket."""

    codes: Array  # by column and row
    offsets: Array  # of the buckets
    weights: Array
    residuals: Array

    def rows_in(self, box: Box, removed: Sequence[Box] = ()) -> Array:
        """List the rows of a box that lie in none of some others."""
        if not len(self.weights):
            return np.empty(0, np.int32)
        return slices.select(self.codes, _as_array([box, *removed]))

    def by_bucket(self, boxes: Sequence[Box], removed: Sequence[Box]) -> Floats:
        """Return the cells of such rows by box and bucket."""
        if not len(self.weights):
            return np.zeros((len(boxes), HALF, 4))
        return slices.sum_boxes(*self, _as_array([*boxes, *removed]), len(boxes))

    def by_column(self, rows: Array, columns: Iterable[int]) -> Floats:
        """Return the cells of some rows by column and fine bin."""
        places = np.fromiter(columns, np.int32)
        if not len(rows):
            return np.zeros((len(places), MISSING + 1, 4))
        return slices.fill(self.codes, rows, self.weights, self.residuals, places, None)

    def by_pair(self, rows: Array, columns: Array, lookups: Array) -> Floats:
        """Return their cells by the coarse bins of each pair of columns."""
        codes = self.codes if len(rows) else np.zeros((len(self.codes), 1), np.uint8)
        return slices.fill(codes, rows, self.weights, self.residuals, columns, lookups)


def _as_array(boxes: Sequence[Box]) -> Array:
    everything = [Span(0, 0, MISSING)] * MAX_DEPTH
    return np.array([[*box, *everything[len(box) :]] for box in boxes], np.int32)


class BinnedBatch(NamedTuple):
    """The rows of one batch."""

    searched: Half
    held_out: Half
    exact: tuple[Array, ...]  # what `Loss.sums` reads

    @property
    def n_bytes(self) -> int:
        """About the memory that it takes."""
        return sum(own.nbytes for own in (*self.searched, *self.held_out, *self.exact))


def bin_batches(
    columns: Sequence[Binning], loss: Loss, batches: Iterable[Batch], first_row: int = 0
) -> Iterator[BinnedBatch]:
    """Bin some batches. Where rows are the units, they count from `first_row`."""
    filled = with_buckets((own for own in batches if own.n_rows), first_row)
    return (_binned(columns, loss, batch) for batch in filled)


def _binned(columns: Sequence[Binning], loss: Loss, batch: Batch) -> BinnedBatch:
    assert batch.buckets is not None
    order = BucketOrder.of(batch.buckets)
    codes, features = np.empty((len(columns), batch.n_rows), np.uint8), features_of(batch)
    terms, middle = np.empty((2, batch.n_rows), np.float32), order.first_held_out

    def write(task: int) -> tuple[Array, ...]:
        if task:
            own = columns[task - 1]
            own.write(features.get(own.name), order, codes[task - 1])
            return ()
        with quietly():
            *found, exact = loss.of_rows(batch, order)
        for values, out in zip(found, terms, strict=True):
            np.clip(values, -_LARGEST, _LARGEST, out=out)
        return exact

    exact = map_tasks(write, 1 + len(columns))[0]
    searched = Half(codes[:, :middle], order.offsets[: HALF + 1], *terms[:, :middle])
    return BinnedBatch(
        searched,
        Half(codes[:, middle:], order.offsets[HALF:] - middle, *terms[:, middle:]),
        exact,
    )

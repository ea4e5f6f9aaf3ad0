"""The cells of a confusion matrix, and recent batches that wait to be added to them together.

Adding each small batch to a large table would take quadratic time.
"""

from typing import Any, NamedTuple

from fastmetrics._accumulators.cells import Cells, add_cells
from fastmetrics._inputs.labels import is_text

_FEW_CELLS = 256  # to which any batch is added at once
_BATCH_COST = 32  # the memory of a batch's own objects, in cells
_GROWTH = 4


class CellHeap(NamedTuple):
    """Immutable: each method returns a new one."""

    cells: Cells
    weight: float = 0  # of all, with those that wait
    waiting: Any = None  # the last batch, and what waited before it
    n_waiting: int = 0

    def plus(self, cells: Cells, weight: float) -> "CellHeap":
        """Add a batch, which makes this total weight. Labels that cannot join are refused now."""
        own = self.cells
        if len(own.keys) <= _FEW_CELLS or is_text(own.labels) != is_text(cells.labels):
            return CellHeap(self.settled().cells.merge(cells), weight)
        n_waiting = self.n_waiting + len(cells.keys) + _BATCH_COST
        heap = CellHeap(own, weight, (cells, self.waiting), n_waiting)
        return heap if n_waiting < _GROWTH * len(own.keys) else heap.settled()

    def settled(self) -> "CellHeap":
        """Add the batches that wait."""
        parts, waiting = [], self.waiting
        while waiting:
            cells, waiting = waiting
            parts.append((cells, None))
        return (
            CellHeap(add_cells([(self.cells, None), *parts[::-1]], 1), self.weight)
            if parts
            else self
        )

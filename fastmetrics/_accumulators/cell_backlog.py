"""The cells of a confusion matrix, and recent batches that wait to be added to them together.

Adding each small batch to a large table would take quadratic time.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.cells import Cells, add_cells
from fastmetrics._accumulators.label_pairs import count_cells
from fastmetrics._inputs.labels import is_text
from fastmetrics._inputs.targets import Targets

_FEW_CELLS = 256  # to which any batch is added at once
_BATCH_COST = 32  # the memory of a batch's own objects, in cells
_GROWTH = 4
_LEAST_WAIT = 1 << 16


class CellBacklog(NamedTuple):
    """Immutable: each method returns a new one."""

    cells: Cells
    weight: float = 0  # of all, with those that wait
    waiting: Any = None  # the last batch, as `Cells` or `Targets`, and what waited before it
    n_waiting: int = 0

    def plus(self, cells: Cells, weight: float) -> "CellBacklog":
        """Add a batch, which makes this total weight. Labels that cannot join are refused now."""
        own = self.cells
        if len(own.keys) <= _FEW_CELLS or is_text(own.labels) != is_text(cells.labels):
            return CellBacklog(self.settled().cells.merge(cells), weight)
        return self._with_waiting(cells, len(cells.keys), weight)

    def plus_rows(self, rows: Targets) -> "CellBacklog | None":
        """Let a few rows wait uncounted, if nothing can be wrong with them."""
        sides, own = (rows.true, rows.pred), self.cells
        if len(own.keys) <= _FEW_CELLS or rows.n_rows > len(own.keys) or is_text(own.labels):
            return None
        if (
            rows.weights is not None
            or rows.names is not None
            or {s.dtype.kind for s in sides} != {"i"}
        ):
            return None
        copy = rows._replace(true=rows.true.copy(), pred=rows.pred.copy())
        return self._with_waiting(copy, rows.n_rows, self.weight + rows.n_rows)

    def _with_waiting(self, batch: Cells | Targets, size: int, weight: float) -> "CellBacklog":
        n_waiting = self.n_waiting + size + _BATCH_COST
        backlog = CellBacklog(self.cells, weight, (batch, self.waiting), n_waiting)
        return (
            backlog
            if n_waiting < max(_LEAST_WAIT, _GROWTH * len(self.cells.keys))
            else backlog.settled()
        )

    def settled(self) -> "CellBacklog":
        """Add the batches that wait."""
        if not (waiting := self.waiting):
            return self
        batches = []
        while waiting:
            batch, waiting = waiting
            batches.append(batch)
        parts = [self.cells, *(batch for batch in batches[::-1] if isinstance(batch, Cells))]
        if rows := [batch for batch in batches if isinstance(batch, Targets)]:
            true, pred = map(np.concatenate, zip(*((r.true, r.pred) for r in rows), strict=True))
            parts.append(count_cells(rows[0]._replace(true=true, pred=pred, n_rows=len(true))))
        return CellBacklog(add_cells([(cells, None) for cells in parts], 1), self.weight)

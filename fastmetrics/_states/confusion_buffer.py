"""The merge buffer of a `Confusion`."""

import numpy as np

from fastmetrics._accumulators.cells import Cells, add_cells
from fastmetrics._accumulators.label_pairs import count_cells
from fastmetrics._accumulators.merge_buffer import MergeBuffer
from fastmetrics._inputs.labels import is_text
from fastmetrics._inputs.targets import Targets

_FEW_CELLS = 256  # to which any batch is added at once
_BATCH_COST = 32  # the memory of a batch's own objects, in cells


class ConfusionBuffer(MergeBuffer[Cells | Targets]):
    """Its total is `Cells`. A few rows of integer labels may wait without being counted."""

    def merge(self, parts: list[Cells | Targets]) -> Cells:
        if len(parts) == 2 and type(parts[0]) is Cells and type(parts[1]) is Cells:
            return parts[0].merge(parts[1])
        cells = [part for part in parts if isinstance(part, Cells)]
        if len(cells) < len(parts):
            rows = [part for part in parts if isinstance(part, Targets)]
            true, pred = map(np.concatenate, zip(*((r.true, r.pred) for r in rows), strict=True))
            cells.append(count_cells(rows[0]._replace(true=true, pred=pred, n_rows=len(true))))
        return add_cells([(own, None) for own in cells], 1)

    def size(self, part: Cells | Targets) -> int:
        return _BATCH_COST + (len(part.keys) if isinstance(part, Cells) else part.n_rows)

    def capacity(self, total: Cells | Targets) -> int:
        assert isinstance(total, Cells)
        return max(1 << 16, 4 * len(total.keys)) if len(total.keys) > _FEW_CELLS else 0

    def signature(self, part: Cells | Targets) -> bool:
        return isinstance(part, Cells) and is_text(part.labels)

    def plus_rows(self, rows: Targets) -> "ConfusionBuffer | None":
        """Let a few rows wait uncounted, if nothing can be wrong with them."""
        own = self.total
        if len(own.keys) <= _FEW_CELLS or rows.n_rows > len(own.keys) or is_text(own.labels):
            return None
        are_plain = rows.true.dtype.kind == rows.pred.dtype.kind == "i" and rows.names is None
        if not are_plain or rows.weights is not None:
            return None
        return self.plus(rows._replace(true=rows.true.copy(), pred=rows.pred.copy()))

"""The merge buffer of a `Ranking`."""

import numpy as np

from fastmetrics._accumulators.merge_buffer import MergeBuffer
from fastmetrics._accumulators.scored import Scored, are_wide, join_rows
from fastmetrics._accumulators.sorted_curves import GROWTH, SortedCurves, rows_of_curve
from fastmetrics._kernels.ranks import Curve
from fastmetrics._kernels.status import BadRows

_BATCH_COST = 64  # the memory of a batch's own objects, in rows
_MIN_CAPACITY = 1 << 16
_NO_CURVE = SortedCurves.empty(1)


class RankingBuffer(MergeBuffer[SortedCurves | Scored]):
    """Its total is one sorted curve. Rows wait unsorted, if their scores suit the curve's type."""

    def __init__(self, max_bins: int | None, total: SortedCurves = _NO_CURVE) -> None:
        self.max_bins = max_bins
        super().__init__(total)

    def merge(self, parts: list[SortedCurves | Scored]) -> SortedCurves:
        rows = join_rows([part for part in parts if isinstance(part, Scored)])
        return self._with_rows(rows, self.total.bin_max.dtype != np.float64)

    def size(self, part: SortedCurves | Scored) -> int:
        return _BATCH_COST + len(part.scores if isinstance(part, Scored) else part.bin_max)

    def capacity(self, total: SortedCurves | Scored) -> int:
        return max(_MIN_CAPACITY, GROWTH * self.size(total))

    def plus_rows(self, rows: Scored) -> "RankingBuffer":
        """Add a batch whose labels are bools and whose weights are checked. Raises `BadRows`."""
        scores, dtype = rows.scores, self.total.bin_max.dtype
        wide = are_wide(scores, self.max_bins)
        suits = scores.dtype == dtype if wide or dtype != np.float64 else True
        if not suits or (len(scores) >= _MIN_CAPACITY and len(scores) >= self.capacity(self.total)):
            return self.holding(self.flushed()._with_rows(rows, wide))
        if not np.isfinite(scores).all():
            raise BadRows
        narrow = scores.dtype == "f4" and dtype == np.float64
        return self.plus(rows._replace(scores=scores.astype(np.float32 if narrow else dtype)))

    def plus_buffer(self, other: "RankingBuffer") -> "RankingBuffer":
        """Add all that another holds. A much shorter curve waits, as rows that would make it."""
        own, theirs = self.total, other.total
        if own.bin_max.dtype != theirs.bin_max.dtype:
            return self.holding(self.flushed()._with_curve(other.flushed().total))
        buffer, waiting = self, other.parts()[1:]
        if theirs.dropped is None and 0 < 2 * len(theirs.bin_max) < len(own.bin_max):
            waiting.insert(0, rows_of_curve(_in_bytes(theirs.curve))[0])
        elif len(theirs.bin_max):
            buffer = self.holding(self.flushed()._with_curve(theirs))
        for rows in waiting:
            buffer = buffer.plus(rows)
        return buffer

    def _with_rows(self, rows: Scored, wide: bool) -> SortedCurves:
        if self.max_bins:
            return self._with_curve(SortedCurves.within(rows, self.max_bins, self.total.dropped))
        curve = SortedCurves.exact(rows.curve()) if wide else SortedCurves.exact_floats(rows)
        return self._with_curve(curve)

    def _with_curve(self, new: SortedCurves) -> SortedCurves:
        total: SortedCurves = self.total
        return total.merge(new.coarsen(self.max_bins, total.dropped), self.max_bins)


def _in_bytes(curve: Curve) -> Curve:
    """Narrow small counts, whose rows then need no weights."""
    with np.errstate(invalid="ignore"):
        pos, neg = (side.astype(np.uint8) for side in (curve.pos, curve.neg))
    fits = np.array_equal(pos, curve.pos) and np.array_equal(neg, curve.neg)
    return Curve._make([curve.scores, pos, neg]) if fits else curve

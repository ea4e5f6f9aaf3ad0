"""The rows of a ranking: a sorted part, and recent batches that wait to be sorted together.

Merging each small batch into a long curve would take quadratic time. Batches wait until they
outnumber the curve several times, so a row is merged only a few times in all, and memory stays in
proportion to the distinct scores.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators.scored import Scored, are_wide, join_rows
from fastmetrics._accumulators.sorted_curves import GROWTH, SortedCurves, rows_of_curve
from fastmetrics._inputs.errors import check_total_weight
from fastmetrics._kernels import curves
from fastmetrics._kernels.ranks import Curve
from fastmetrics._kernels.status import BadRows

_LEAST_WAIT = 1 << 16
_BATCH_COST = 64  # the memory of a batch's own objects, in rows
_NO_BINS = SortedCurves.empty(1)


class Backlog(NamedTuple):
    """Immutable: each method returns a new one."""

    max_bins: int | None
    bins: SortedCurves = _NO_BINS
    waiting: tuple[tuple[Scored, ...], ...] = ()  # in runs, so that adding one copies little
    n_waiting: int = 0
    weight: float = 0.0

    def add_rows(self, rows: Scored) -> "Backlog":
        """Add a batch whose labels are bools. Raises `BadRows` for bad scores or weights."""
        positive, scores, weights = rows
        if weights is not None:
            weights = weights.astype(np.float64)
            if not 0 <= weights.min() <= weights.max() < np.inf:
                raise BadRows
        total = self._weight_with(len(scores) if weights is None else curves.total(weights))
        wide, dtype = are_wide(scores, self.max_bins), self.bins.bin_max.dtype
        suits = scores.dtype == dtype if wide or dtype != np.float64 else True
        if not suits or len(scores) >= self._patience():
            return self._with_rows(Scored(positive, scores, weights), wide)._replace(weight=total)
        if not np.isfinite(scores).all():
            raise BadRows
        narrow = scores.dtype == "f4" and dtype == np.float64
        batch = Scored(positive, scores.astype(np.float32 if narrow else dtype), weights)
        return self._with_waiting(batch, total)._settled_if_due()

    def add(self, other: "Backlog") -> "Backlog":
        """Add another backlog. A much shorter curve waits, as rows that would make it."""
        total, (own, theirs) = self._weight_with(other.weight), (self.bins, other.bins)
        if own.bin_max.dtype != theirs.bin_max.dtype:
            merged = self._with_bins((other := other.settled()).bins)
        elif theirs.dropped is None and 0 < 2 * len(theirs.bin_max) < len(own.bin_max):
            merged = self._with_waiting(rows_of_curve(_in_bytes(theirs.curve))[0], total)
        else:
            merged = self._with_bins(theirs)
        waiting, n_waiting = merged.waiting + other.waiting, merged.n_waiting + other.n_waiting
        return Backlog(self.max_bins, merged.bins, waiting, n_waiting, total)._settled_if_due()

    def settled(self) -> "Backlog":
        """Sort the batches that wait."""
        batches = [batch for run in self.waiting for batch in run]
        if not batches:
            return self
        wide = self.bins.bin_max.dtype != np.float64
        return self._replace(waiting=(), n_waiting=0)._with_rows(join_rows(batches), wide)

    def _with_waiting(self, batch: Scored, weight: float) -> "Backlog":
        *full, last = self.waiting or ((),)
        waiting = (*full, (*last, batch)) if len(last) < 64 else (*full, last, (batch,))
        n_waiting = self.n_waiting + len(batch.scores) + _BATCH_COST
        return Backlog(self.max_bins, self.bins, waiting, n_waiting, weight)

    def _with_rows(self, rows: Scored, wide: bool) -> "Backlog":
        if self.max_bins:
            return self._with_bins(SortedCurves.within(rows, self.max_bins, self.bins.dropped))
        return self._with_bins(
            SortedCurves.exact(rows.curve()) if wide else SortedCurves.exact_floats(rows)
        )

    def _patience(self) -> int:
        return max(_LEAST_WAIT, GROWTH * len(self.bins.bin_max))

    def _settled_if_due(self) -> "Backlog":
        return self.settled() if self.n_waiting >= self._patience() else self

    def _weight_with(self, more: float) -> float:
        check_total_weight(max(self.weight + more, 1))
        return self.weight + more

    def _with_bins(self, new: SortedCurves) -> "Backlog":
        if not len(new.bin_max):
            return self
        own = self if new.bin_max.dtype == self.bins.bin_max.dtype else self.settled()
        new = new.coarsen(self.max_bins, own.bins.dropped)
        return own._replace(bins=own.bins.merge(new, self.max_bins))


def _in_bytes(curve: Curve) -> Curve:
    """Narrow small counts, whose rows then need no weights."""
    with np.errstate(invalid="ignore"):
        pos, neg = (side.astype(np.uint8) for side in (curve.pos, curve.neg))
    fits = np.array_equal(pos, curve.pos) and np.array_equal(neg, curve.neg)
    return Curve._make([curve.scores, pos, neg]) if fits else curve

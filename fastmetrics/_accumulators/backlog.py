"""The rows of a ranking: a sorted part, and recent batches that wait to be sorted together.

Merging each small batch into a long curve would take quadratic time. Batches wait until they
outnumber the curve several times, so a row is merged only a few times in all, and memory stays in
proportion to the distinct scores.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators.bins import GROWTH, Bins
from fastmetrics._accumulators.scored import Scored, are_wide, join_rows
from fastmetrics._inputs.errors import check_total_weight
from fastmetrics._kernels import curves
from fastmetrics._kernels.status import BadRows

_LEAST_WAIT = 1 << 16
_BATCH_COST = 64  # the memory of a batch's own objects, in rows
_NO_BINS = Bins.empty(1)


class Backlog(NamedTuple):
    """Immutable: each method returns a new one."""

    max_bins: int | None
    bins: Bins = _NO_BINS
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
        wide = are_wide(scores, self.max_bins)
        if wide or self.bins.tops.dtype != np.float64 or len(scores) >= self._patience():
            curve = Scored(positive, scores, weights).curve()
            if not wide:
                curve = curve._replace(scores=curve.scores.astype(np.float64, copy=False))
            return self._with_bins(Bins.exact(curve))._replace(weight=total)
        if not np.isfinite(scores).all():
            raise BadRows
        batch = Scored(
            positive, scores.astype(np.float32 if scores.dtype == "f4" else np.float64), weights
        )
        *full, last = self.waiting or ((),)
        waiting = (*full, (*last, batch)) if len(last) < 64 else (*full, last, (batch,))
        n_waiting = self.n_waiting + len(scores) + _BATCH_COST
        return Backlog(self.max_bins, self.bins, waiting, n_waiting, total)._settled_if_due()

    def add(self, other: "Backlog") -> "Backlog":
        """Add another backlog."""
        total = self._weight_with(other.weight)
        if self.bins.tops.dtype != other.bins.tops.dtype:
            other = other.settled()
        merged = self._with_bins(other.bins)
        waiting, n_waiting = merged.waiting + other.waiting, merged.n_waiting + other.n_waiting
        return Backlog(self.max_bins, merged.bins, waiting, n_waiting, total)._settled_if_due()

    def settled(self) -> "Backlog":
        """Sort the batches that wait."""
        batches = [batch for run in self.waiting for batch in run]
        if not batches:
            return self
        return self._replace(waiting=(), n_waiting=0)._with_bins(
            Bins.exact(join_rows(batches).curve())
        )

    def _patience(self) -> int:
        return max(_LEAST_WAIT, GROWTH * len(self.bins.tops))

    def _settled_if_due(self) -> "Backlog":
        return self.settled() if self.n_waiting >= self._patience() else self

    def _weight_with(self, more: float) -> float:
        check_total_weight(max(self.weight + more, 1))
        return self.weight + more

    def _with_bins(self, new: Bins) -> "Backlog":
        if not len(new.tops):
            return self
        own = self if new.tops.dtype == self.bins.tops.dtype else self.settled()
        new = new.coarsen(self.max_bins, own.bins.dropped)
        return own._replace(bins=own.bins.merge(new, self.max_bins))

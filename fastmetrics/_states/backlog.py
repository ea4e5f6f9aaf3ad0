"""The rows of a ranking: a sorted part, and recent batches that wait to be sorted together.

Merging each small batch into a long curve would take quadratic time. Batches wait until they
outnumber the curve several times, so a row is merged only a few times in all, and memory stays in
proportion to the distinct scores.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.containers import fits_float
from fastmetrics._inputs.errors import check_total_weight
from fastmetrics._kernels import curves
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.ranks import Curve
from fastmetrics._kernels.status import BadRows
from fastmetrics._states.bins import Bins
from fastmetrics._states.scored import Scored

_LEAST_WAIT = 1 << 16
_GROWTH = 6
_BATCH_COST = 64  # the memory of a batch's own objects, in rows
_NO_BINS = Bins(Curve(np.empty(0), np.empty(0), np.empty(0)), np.empty(0))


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
        wide = scores.dtype.kind in "iu" and not fits_float(scores)
        if wide and self.max_bins:
            raise ValueError("max_bins needs scores that float64 holds, but y_score passes 2**53")
        if wide or self.bins.tops.dtype != np.float64 or len(scores) >= self._patience():
            curve = Scored(positive, scores, weights).curve()
            if not wide:
                curve = curve._replace(scores=curve.scores.astype(np.float64, copy=False))
            return self._with_bins(Bins(curve, curve.scores))._replace(weight=total)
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
        positive, scores, weights = zip(*batches, strict=True)
        weighted = any(batch.weights is not None for batch in batches)
        filled = (np.ones(len(s)) if w is None else w for s, w in zip(scores, weights, strict=True))
        curve = Scored(
            _join(positive), _join(scores), _join(list(filled)) if weighted else None
        ).curve()
        return self._replace(waiting=(), n_waiting=0)._with_bins(Bins(curve, curve.scores))

    def _patience(self) -> int:
        return max(_LEAST_WAIT, _GROWTH * len(self.bins.tops))

    def _settled_if_due(self) -> "Backlog":
        return self.settled() if self.n_waiting >= self._patience() else self

    def _weight_with(self, more: float) -> float:
        check_total_weight(max(self.weight + more, 1))
        return self.weight + more

    def _with_bins(self, new: Bins) -> "Backlog":
        if not len(new.tops):
            return self
        if new.tops.dtype == self.bins.tops.dtype:
            new = new.coarsen(self.max_bins, max(new.dropped, self.bins.dropped))
            return self._replace(bins=self.bins.merge(new, self.max_bins))
        settled = self.settled()
        sides = settled.bins.curve, new.curve
        own, other = (
            Bins(curve._replace(scores=scores), scores)
            for curve, scores in zip(sides, in_one_dtype([c.scores for c in sides]), strict=True)
        )
        return settled._replace(bins=own.merge(other, None))


def _join(arrays: Any) -> Array:
    joined: Array = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    return joined


def in_one_dtype(runs: Sequence[Array]) -> list[Array]:
    """Convert runs of scores to a dtype that changes none of them."""
    if len({run.dtype for run in runs}) == 1:
        return list(runs)
    for dtype in (np.int64, np.uint64, np.float64):
        with np.errstate(invalid="ignore"):
            converted: list[Array] = [run.astype(dtype) for run in runs]
            if all(map(_same_scores, runs, converted)):
                return converted
    raise ValueError("y_score mixes integers beyond 2**53 with scores that no one dtype holds too")


def _same_scores(old: Array, new: Array) -> bool:
    ends = [old.argmin(), old.argmax()] if len(old) else []  # where a wrap-around would show
    return new[ends].tolist() == old[ends].tolist() and np.array_equal(new.astype(old.dtype), old)

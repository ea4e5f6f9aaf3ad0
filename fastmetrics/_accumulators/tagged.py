"""The accumulator of scores for resampling: one sorted run of tagged entries for each group.

A tag is twice the bucket, plus 1 for a positive. So the scores are sorted once for all buckets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators import curves, stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.curves import Curves, ScoreCurves, Waiting
from fastmetrics._accumulators.scored import Scored
from fastmetrics._accumulators.sorted_curves import EXACT, SortedCurves
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.caching import cached_property
from fastmetrics._kernels import grouped, left_out, tagged
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes, Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._kernels.threads import SERIAL_ROWS, get_num_threads, map_rows, map_tasks
from fastmetrics._results import Counts

_TASK_ENTRIES = 1 << 16


class Entries(NamedTuple):
    """As `entries.pxd` lays them out. Under `max_bins`, each has the lowest score of its bin."""

    scores: Array
    tags: Array
    weights: Floats
    offsets: Array
    dropped: Array | None = None  # as for `SortedCurves`

    @classmethod
    def of_rows(cls, rows: Scored, codes: Codes | None) -> "Entries":
        """Sort rows whose labels are tags."""
        tags, n_rows = rows.positive, len(rows.scores)
        scores, loads, offsets = grouped.order_by_group(rows.scores, codes)
        weights = None if rows.weights is None else np.require(rows.weights, np.float64, ["C", "A"])
        entries = cls(scores, np.empty(n_rows, np.uint8), loads, offsets)
        map_rows(tagged.gather, n_rows, tags, weights, entries.tags, loads, cost=4)
        return entries._collapsed()

    def _collapsed(self) -> "Entries":
        size = tagged.collapse(self)
        is_sparse = size < 0.9 * len(self.scores)
        scores, tags, weights = (a[:size].copy() if is_sparse else a[:size] for a in self[:3])
        return self._replace(scores=scores, tags=tags, weights=weights)

    def added_up(self) -> SortedCurves:
        """Return the curves of all buckets together."""
        curve, offsets = tagged.add_buckets(self)
        return SortedCurves.exact(Curve(*curve), offsets)

    def binned(self, max_bins: int, least: Array | None) -> "Entries":
        """Merge scores in place, as `SortedCurves.coarsen` does."""
        bins = self.added_up().coarsen(max_bins, least)
        if bins.dropped is None:
            return self
        tagged.snap(self.offsets, self.scores, bins.offsets, bins.curve.scores)
        return self._replace(dropped=bins.dropped)._collapsed()

    def groups(self, mapping: Array) -> Array:
        """Return what `mapping` gives for the group of each entry."""
        return np.repeat(mapping.astype(np.int32), np.diff(self.offsets))


@dataclass(frozen=True, eq=False)
class Tagged:
    """Entries that are sorted, or else rows that wait and the bits that they have lost."""

    n_groups: int
    max_bins: int | None
    sorted: Entries | None = None
    waiting: Waiting = ()
    dropped: Array | None = None

    @cached_property
    def entries(self) -> Entries:
        """All rows in order."""
        if self.sorted is not None:
            return self.sorted
        if not self.waiting:
            nothing = np.empty(0), np.empty(0, np.uint8), np.empty(0)
            return Entries(*nothing, np.zeros(self.n_groups + 1, np.int64))
        entries = Entries.of_rows(*curves.join_waiting(self.waiting, self.n_groups))
        return entries.binned(self.max_bins, self.dropped) if self.max_bins else entries

    @cached_property
    def bins(self) -> SortedCurves:
        """A curve for each bucket of each group, from which losses can be read."""
        scores, tags, weights, _, _ = self.entries
        if not len(scores):
            return SortedCurves.empty(self.n_groups * N_BUCKETS)
        cells = self.entries.groups(np.arange(self.n_groups) * N_BUCKETS) + (tags >> 1)
        codes = Codes(cells, self.n_groups * N_BUCKETS)
        return SortedCurves.of_rows(Scored(tags & 1, scores, weights), codes)

    def counts_at(self, threshold: float) -> Counts:
        """Return the counts of each bucket of each group."""
        cut = curves.least_reaching(threshold, self.entries.scores.dtype)
        below, above = tagged.counts_at(self.entries, cut).reshape(2, -1, 2)
        return Counts(tp=above[:, 1], fp=above[:, 0], fn=below[:, 1], tn=below[:, 0])


class LeftOutCurves(NamedTuple):
    """Stands in for `Curves` that have a group for each bucket that is left out of a group."""

    entries: Entries

    def pooled(self) -> None:
        """Decline that short cut of `Curves`."""

    def measure(
        self, name: str, setting: float = 0, rows: "LeftOutCurves | None" = None, swap: bool = False
    ) -> Floats:
        """Do as `Curves.measure`. Threads share the groups, or the buckets of a long one."""
        entries, offsets = self.entries, self.entries.offsets
        sizes = None if rows is None or rows.entries is entries else rows.entries.weights
        values = np.empty((len(offsets) - 1, N_BUCKETS))
        cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], _TASK_ENTRIES))
        groups = list(pairwise(np.unique([0, *cuts, len(values)]).tolist()))
        alone = len(groups) == 1 and offsets[-1] > SERIAL_ROWS and name not in ("area", "positives")
        n_pieces = min(get_num_threads(), 4) if alone else 1
        buckets = pairwise(grouped.equal_edges(N_BUCKETS, n_pieces))
        tasks = [(*these, *those) for these, those in product(groups, buckets)]
        job = name, setting, swap, entries, sizes, values
        map_tasks(lambda i: left_out.measure(*job, *tasks[i]), len(tasks))
        return values.ravel()


@dataclass(frozen=True)
class TaggedCurves(Accumulator[Tagged], saved_as="curves_by_bucket", parameters=("inner",)):
    """Keeps what `inner` does, by bucket."""

    inner: ScoreCurves

    @property
    def name(self) -> str:
        return f"blocks_of_{self.inner.name}"

    def summarise(self, rows: Rows) -> Tagged:
        return self.summarise_each([rows])[0]

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Tagged]:
        scored, buckets = self.inner.scored(breakdowns[0]), breakdowns[0].buckets
        assert buckets is not None
        tags = buckets + buckets
        tags += scored.positive
        rows = scored._replace(positive=tags)
        return [Tagged(own.n_groups, own.max_bins, None, [(rows, own.codes)]) for own in breakdowns]

    def combine(self, parts: Parts[Tagged], n_groups: int) -> Tagged:
        max_bins = next((value.max_bins for value, _ in parts if value.max_bins), None)
        waiting: list[tuple[Scored, Codes | None]] = []
        dropped = np.full(n_groups, EXACT, np.int8)
        for value, mapping in parts:
            entries = value.sorted
            if entries is None:
                waiting += curves.regroup_waiting(value.waiting, mapping, n_groups)
            elif len(entries.scores):
                codes = Codes(entries.groups(mapping), n_groups) if n_groups > 1 else None
                waiting.append((Scored(entries.tags, entries.scores, entries.weights), codes))
            if (own := value.dropped if entries is None else entries.dropped) is not None:
                np.maximum.at(dropped, mapping, own)
        is_binned = (dropped > EXACT).any()
        return Tagged(n_groups, max_bins, None, waiting, dropped if is_binned else None)

    @property
    def unbucketed(self) -> ScoreCurves:
        return self.inner

    def collapse(self, value: Tagged, n_groups: int) -> Curves:
        return Curves.holding(value.entries.added_up(), value.max_bins)

    def to_arrays(self, value: Tagged) -> tuple[Header, Arrays]:
        scores, tags, weights, offsets, dropped = value.entries
        arrays = {"scores": scores, "tags": tags, "weights": weights, "offsets": offsets}
        arrays |= {} if dropped is None else {"dropped": dropped}
        return {"max_bins": value.max_bins}, arrays

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Tagged:
        max_bins, offsets, scores = stored.read_scores(header, arrays, n_groups)
        tags = stored.read_array(arrays, "tags", "u1", len(scores))
        weights = stored.read_array(arrays, "weights", "f8", len(scores))
        require((tags < 2 * N_BUCKETS).all() and (weights > 0).all(), "weights")
        in_order = np.ones(len(scores) + 1, bool)
        tied = (scores[:-1] == scores[1:]) & (tags[:-1] < tags[1:])
        in_order[1:-1], in_order[offsets] = (scores[:-1] > scores[1:]) | tied, True
        require(in_order.all(), "order of scores")
        if (dropped := stored.read_optional(arrays, "dropped", "i1", n_groups)) is not None:
            require(max_bins and EXACT <= dropped.min() <= dropped.max() <= 64, "bins")
        return Tagged(n_groups, max_bins, Entries(scores, tags, weights, offsets, dropped))

    def check(self, value: Tagged, totals: Totals) -> None:
        assert totals.buckets is not None
        entries, n_tags = value.entries, 2 * N_BUCKETS
        require((np.diff(entries.offsets) <= totals.sizes).all(), "counts")
        require(not len(entries.tags) or value.max_bins == totals.max_bins, "bins")
        if self.inner.counts_rows:
            n_rows = stored.sums_between(entries.weights, entries.offsets)
            require((n_rows <= totals.sizes).all(), "counts")
            return
        cells = entries.groups(np.arange(value.n_groups) * n_tags) + entries.tags
        table = np.bincount(cells, entries.weights, value.n_groups * n_tags)
        buckets = totals.buckets
        if not self.inner.has_classes:
            require(not table[1::2].any() and entries.scores.dtype == "f8", "values")
            buckets = buckets.sum(axis=2, keepdims=True)
        found = table.reshape(*buckets.shape, 2 // buckets.shape[2]).sum(axis=3)
        require(stored.are_equal(found, buckets, totals.weighted), "buckets")

"""The accumulator of scores for resampling: one sorted run of tagged entries for each group.

A tag is twice the bucket, plus 1 for a positive. So the scores are sorted once for all buckets.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastmetrics._accumulators import curves, stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.curves import Curves, ScoreCurves, Waiting
from fastmetrics._accumulators.entries import Entries
from fastmetrics._accumulators.left_out import AllBuckets, Sweeps
from fastmetrics._accumulators.scored import Scored
from fastmetrics._accumulators.sorted_curves import EXACT, SortedCurves
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.caching import cached_property
from fastmetrics._kernels import tagged
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes
from fastmetrics._results import Counts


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
        entries = Entries.of_rows(self.waiting, self.n_groups)
        return entries.binned(self.max_bins, self.dropped) if self.max_bins else entries

    @cached_property
    def sweeps(self) -> Sweeps:
        """What measures its curves."""
        return Sweeps(self.entries)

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
        cut = curves.least_reaching(threshold, self.entries.curve_dtype)
        below, above = tagged.counts_at(self.entries, cut).reshape(2, -1, 2)
        return Counts(tp=above[:, 1], fp=above[:, 0], fn=below[:, 1], tn=below[:, 0])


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
        return AllBuckets(value.sweeps, value.max_bins)

    def to_arrays(self, value: Tagged) -> tuple[Header, Arrays]:
        scores, tags, weights, offsets, dropped = value.entries
        scores = scores.astype(value.entries.curve_dtype, copy=False)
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

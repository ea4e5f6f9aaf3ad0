"""The accumulator of scores: a curve for each group, sorted only when something needs it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.domains import find_bad_input
from fastmetrics._accumulators.scored import Scored, are_wide, join_rows
from fastmetrics._accumulators.sorted_curves import EXACT, SortedCurves
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.numbering import regrouped
from fastmetrics._kernels import checks, grouped, long_curves, measures
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.ranks import Curve
from fastmetrics._kernels.status import BadRows
from fastmetrics._results import Counts

_MOST_MERGED = 16  # parts; each merge visits every group, so more are sorted together instead

WaitingRows = tuple[Scored, Codes | None]
Waiting = Sequence[WaitingRows]
"""Batches of checked rows, which are not copied. All have codes, or there is one group."""


def join_waiting(waiting: Waiting, n_groups: int) -> WaitingRows:
    """Put batches end to end."""
    if len(waiting) == 1:
        return waiting[0]
    rows = join_rows([rows for rows, _ in waiting])
    if n_groups == 1:
        return rows, None
    array, start = np.empty(len(rows.scores), np.int32), 0
    for _, codes in waiting:
        assert codes is not None
        start += len(grouped.write_codes(codes, array[start : start + len(codes.array)]))
    return rows, Codes(array, n_groups)


def regroup_waiting(waiting: Waiting, mapping: Array, n_groups: int) -> Waiting:
    """Send the rows of each group to the one that `mapping` gives it."""
    return [(rows, codes and regrouped(codes, mapping, n_groups)) for rows, codes in waiting]


def checked_scores(accumulator: Accumulator[Any], rows: Rows) -> Scored:
    """Refuse scores that are not finite, and make floats of integers where that rounds none."""
    truth, scores = accumulator.read(rows)
    if scores.dtype.kind != "f":
        wide = are_wide(scores, rows.max_bins)
        return Scored(truth, scores if wide else scores.astype(float), rows.weights)
    try:
        map_rows(checks.check_scores, len(scores), scores)
    except BadRows:
        raise find_bad_input(truth, scores, rows.weights) from None
    return Scored(truth, scores, rows.weights)


@dataclass(frozen=True, eq=False)
class Curves:
    """Sorted parts with the places of their groups if those have moved, and rows that wait."""

    n_groups: int
    max_bins: int | None
    parts: Sequence[tuple[SortedCurves, Array | None]] = ()
    waiting: Waiting = ()

    @classmethod
    def holding(cls, bins: SortedCurves, max_bins: int | None = None) -> "Curves":
        """Wrap curves that are sorted already."""
        return cls(bins.n_groups, max_bins, [(bins, None)])

    @cached_property
    def bins(self) -> SortedCurves:
        """The sorted curves."""
        runs, waiting = [], list(self.waiting)
        for bins, mapping in self.parts:
            if batch := self._as_waiting(bins, mapping):
                waiting.append(batch)
            elif mapping is None:
                runs.append(bins)
            else:
                runs.append(bins.regroup(mapping, self.n_groups, self.max_bins))
        if waiting:
            rows, codes = join_waiting(waiting, self.n_groups)
            if not self.max_bins:
                runs.append(SortedCurves.of_rows(rows, codes, spent=len(waiting) > 1))
            elif codes and self.n_groups > 1:
                runs.append(SortedCurves.within_groups(rows, codes, self.max_bins))
            else:
                least = max((run.dropped for run in runs if run.dropped is not None), default=None)
                runs.append(SortedCurves.within(rows, self.max_bins, least))
        while len(runs) > 1:  # in pairs, so that no entry is merged often
            runs = [*runs[2:], runs[0].merge(runs[1], self.max_bins)]
        return runs[0] if runs else SortedCurves.empty(self.n_groups)

    def _as_waiting(self, bins: SortedCurves, mapping: Array | None) -> WaitingRows | None:
        """Sort a short curve again with the rows that wait, since a merge widens its counts."""
        n_waiting = sum(len(rows.scores) for rows, _ in self.waiting if rows.weights is None)
        if self.max_bins or not 0 < len(bins.bin_max) < 4 * n_waiting or not bins.has_few_ties:
            return None
        places = np.arange(self.n_groups) if mapping is None else mapping
        rows, codes = bins.as_rows(places, self.n_groups)
        return (rows, codes) if rows.weights is None else None

    def pooled(self) -> SortedCurves | None:
        """Return the exact curves of many groups, if this is all of them in one and unsorted."""
        if self.n_groups > 1 or self.max_bins or self.waiting or len(self.parts) != 1:
            return None
        ((bins, _),) = self.parts
        is_sorted = "bins" in vars(self)
        return bins if bins.n_groups > 1 and len(bins.bin_max) and not is_sorted else None

    def head(self, n_entries: int) -> SortedCurves:
        """Return a copy of the first entries of each curve."""
        return self.bins.head(n_entries)

    def measure(
        self, name: str, setting: float = 0, rows: "Curves | None" = None, swap: bool = False
    ) -> Floats:
        """Return one of `along_curve.pxd` for each group. `rows` counts those of each score."""
        if rows is None or rows is self:
            return self.bins.measure(name, setting, swap=swap)
        sizes = rows.bins.curve.pos + rows.bins.curve.neg
        values = self.bins.measure(name, setting, sizes, swap=swap)
        # A bin does not know which of its rows are the heavy ones.
        return np.where(self.bins.dropped is None or self.bins.dropped == EXACT, values, np.nan)

    def counts_at(self, threshold: float) -> Counts:
        """Return the counts of the rule ``score >= threshold``, which need no pooled curve."""
        pooled = self.pooled()
        bins = pooled or self.bins
        scores = bins.curve.scores
        kernel = partial(measures.counts_at, least_reaching(threshold, scores.dtype))
        is_long = bins.n_groups == 1 and len(scores) > long_curves.LONG
        offsets = long_curves.stretches(len(scores)) if is_long else bins.offsets
        table = grouped.map_curves(kernel, offsets, bins.curve, scores)
        cells = (table[field] for field in Counts._fields)
        return Counts(*(c.sum(keepdims=True) if pooled or is_long else c.copy() for c in cells))


def least_reaching(threshold: Any, dtype: np.dtype[Any]) -> float | None:
    """Return the lowest number of a type that is at or above a threshold, if there is one."""
    threshold = threshold.item() if isinstance(threshold, np.generic) else threshold
    if dtype.kind == "f":
        nearest = float(threshold)
        return nearest if nearest >= threshold else math.nextafter(nearest, math.inf)
    limits = np.iinfo(dtype)
    return None if threshold > limits.max else math.ceil(max(threshold, limits.min))


def decisions(scores: Array, threshold: float) -> tuple[Array, float]:
    """Return values and a cut that a kernel can compare as float64, with the exact result."""
    cut = least_reaching(threshold, scores.dtype if scores.dtype.kind in "iu" else np.dtype(float))
    if scores.dtype.kind not in "iu" and cut is not None:
        return scores, cut
    return np.zeros(len(scores), bool) if cut is None else scores >= cut, 0.5


@dataclass(frozen=True)
class ScoreCurves(Accumulator[Curves], saved_as="curves", parameters=("counts_rows",)):
    """What a `Ranking` holds. With `counts_rows`, every row that has weight counts once."""

    counts_rows: bool = False

    @property
    def name(self) -> str:
        return "row_curves" if self.counts_rows else "curves"

    @property
    def has_classes(self) -> bool:
        """Whether the positives of its curves are the rows whose truth is positive."""
        return True

    def scored(self, rows: Rows) -> Scored:
        """Return the rows that make the curves, or say which is bad."""
        if self.counts_rows and rows.weights is not None:
            rows = rows._replace(weights=rows.weights > 0)
        return checked_scores(self, rows)

    def summarise(self, rows: Rows) -> Curves:
        return self.summarise_each([rows])[0]

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Curves]:
        scored = self.scored(breakdowns[0])
        return [Curves(own.n_groups, own.max_bins, (), [(scored, own.codes)]) for own in breakdowns]

    def combine(self, parts: Parts[Curves], n_groups: int) -> Curves:
        max_bins = next((curves.max_bins for curves, _ in parts if curves.max_bins), None)
        runs = [(bins, at if own is None else at[own]) for v, at in parts for bins, own in v.parts]
        if len(runs) > _MOST_MERGED:
            curves, places = zip(*runs, strict=True)
            runs = [(SortedCurves.end_to_end(curves), np.concatenate(places))]
        waiting = [rows for v, at in parts for rows in regroup_waiting(v.waiting, at, n_groups)]
        return Curves(n_groups, max_bins, runs, waiting)

    def select(self, value: Curves, group: int) -> Curves:
        return Curves.holding(value.bins.select(group), value.max_bins)

    def source(self, weighted: bool) -> "ScoreCurves | None":
        return CURVES if self.counts_rows and not weighted else None

    def derive(self, kept: Mapping[Accumulator[Any], Any], weighted: bool) -> Curves | None:
        return kept.get(CURVES) if self.source(weighted) else None

    def to_arrays(self, value: Curves) -> tuple[Header, Arrays]:
        bins, (scores, pos, neg) = value.bins, value.bins.curve
        arrays = {"offsets": bins.offsets, "scores": scores, "pos": pos, "neg": neg}
        if bins.dropped is not None:
            arrays |= {"tops": bins.bin_max, "dropped_bits": bins.dropped}
        return {"max_bins": value.max_bins}, arrays

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Curves:
        max_bins, offsets, scores = stored.read_scores(header, arrays, n_groups)
        pos, neg = (stored.read_array(arrays, n, "f8 u1", len(scores)) for n in ("pos", "neg"))
        require(pos.dtype == neg.dtype and ((pos > 0) | (neg > 0)).all(), "weights")
        require(min(pos.min(initial=0), neg.min(initial=0)) >= 0, "weights")
        bins = SortedCurves.exact(Curve(scores, pos, neg), offsets)
        if "dropped_bits" in arrays:
            dropped = stored.read_array(arrays, "dropped_bits", "i1", n_groups)
            require(max_bins and ((dropped >= EXACT) & (dropped <= 64)).all(), "bins")
            bin_max = stored.read_array(arrays, "tops", "f8", len(scores))
            bins = SortedCurves(bins.curve, offsets, bin_max, dropped)
        falls = np.ones(len(scores) + 1, bool)
        falls[1:-1], falls[offsets] = scores[:-1] > bins.bin_max[1:], True
        require(falls.all() and (bins.bin_max >= scores).all(), "order of scores")
        return Curves.holding(bins, max_bins)

    def check(self, value: Curves, totals: Totals) -> None:
        (_, pos, neg), offsets = value.bins.curve, value.bins.offsets
        lengths = np.diff(offsets)
        require((lengths <= totals.sizes).all(), "counts")
        require(self.has_classes or not (pos.any() or value.bins.bin_max.dtype != "f8"), "values")
        require(not len(pos) or value.max_bins == totals.max_bins, "bins")
        require(not value.max_bins or lengths.max(initial=0) <= value.max_bins, "bins")
        weight = stored.sums_between(pos, offsets) + stored.sums_between(neg, offsets)
        if self.counts_rows:
            require((weight <= totals.sizes).all(), "counts")
        else:
            require(totals.weighted or stored.are_integers(pos, neg), "counts")
            totals.check_weights(weight)


CURVES, ROW_CURVES = ScoreCurves(), ScoreCurves(counts_rows=True)

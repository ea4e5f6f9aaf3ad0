"""The sorted curve of each group, exact or in bounded memory.

Under a limit, scores that share the leading bits of their key share a bin. The number of dropped
bits is the least that fits. That depends only on a group's set of scores, so curves add in any
order with the same result. A bin keeps its lowest and its highest score.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np

from fastmetrics._accumulators.scored import Scored, in_one_dtype
from fastmetrics._kernels import bins as kernels
from fastmetrics._kernels import curves, group_sums, grouped, long_curves, measures
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.ranks import Curve

EXACT = -1
GROWTH = 6
"""Rows wait unsorted until they outnumber a curve by this factor."""

_FEW_ROWS = 1 << 16  # that are sorted sooner than a table of bins is set up
_SORTED_AT_ONCE = 1 << 20  # rows, however few the bins


class SortedCurves(NamedTuple):
    """Curves end to end, over the lowest score of each bin. Small counts may be bytes."""

    curve: Curve
    offsets: Array
    bin_max: Array
    dropped: Array | None = None  # the bits of each group; None if no scores were merged

    @classmethod
    def exact(cls, curve: Curve, offsets: Array | None = None) -> Self:
        """Hold curves as they are. Without offsets there is one group."""
        edges = np.array([0, len(curve.scores)], np.int64) if offsets is None else offsets
        return cls(curve, edges, curve.scores)

    @classmethod
    def empty(cls, n_groups: int) -> Self:
        """Return the curves of no rows."""
        return cls.exact(Curve(*np.empty((3, 0))), np.zeros(n_groups + 1, np.int64))

    @classmethod
    def of_rows(cls, rows: Scored, codes: Codes | None, spent: bool = False) -> Self:
        """Sort some rows. If they are `spent`, their memory may be reused."""
        if codes is None or codes.n_groups == 1:
            return cls.exact(rows.curve(compact=True, spent=spent))
        return cls.exact(*grouped.sort_by_group(*rows, codes))

    @classmethod
    def within(cls, rows: Scored, max_bins: int, least: Array | None) -> Self:
        """Bin the rows of one group, with at least the bits of `least` dropped.

        Once it is known that some bits must go, rows need no sort. A small sample guesses how many,
        which the bins then confirm. Otherwise a larger sample proves that some must.
        """
        n_rows, n_sampled = len(rows.scores), max(max_bins, _FEW_ROWS) // 4
        if n_rows >= max(_FEW_ROWS, (8 if least is None else 1) * max_bins):
            if least is None:
                sample = cls._of_sample(rows, n_sampled)
                coarse = sample._bits_to_drop(5 * max_bins >> 8 or 2, None)
                if coarse is not None and len(sample.bin_max) > 0.9 * n_sampled:
                    guessed, n_finer = cls._filled(rows, max_bins, coarse - 6)
                    if guessed and n_finer > max_bins:
                        return guessed
                sample = cls._of_sample(rows, max(2 * max_bins, n_sampled))
                least = sample._bits_to_drop(max_bins, None)
            if least is not None and (filled := cls._filled(rows, max_bins, least)[0]):
                return filled
        return cls.exact_floats(rows).coarsen(max_bins, least)

    @classmethod
    def within_groups(cls, rows: Scored, codes: Codes, max_bins: int) -> "SortedCurves":
        """Bin the rows of several groups, sorting only a few at a time for each bin."""
        step = max(_SORTED_AT_ONCE, GROWTH * max_bins * codes.n_groups)
        total: SortedCurves = cls.empty(0)
        for start in range(0, len(rows.scores), step):
            part = slice(start, start + step)
            own = cls.of_rows(rows.select(part), codes._replace(array=codes.array[part]))
            own = own.coarsen(max_bins, total.dropped)
            total = total.merge(own, max_bins) if start else own
        return total

    @classmethod
    def _of_sample(cls, rows: Scored, size: int) -> Self:
        return cls.exact_floats(rows.select(slice(None, None, len(rows.scores) // size)))

    @classmethod
    def _filled(cls, rows: Scored, max_bins: int, least: Array) -> tuple[Self | None, int]:
        """Add rows straight into bins, if they fit. Count the bins that one more bit would give."""
        room, bits, n_rows = 8 * max_bins, int(least[0]), len(rows.scores)
        if not EXACT < bits < 64:
            return None, 0
        pieces = group_sums.fill_tables(kernels.fill_bins, n_rows, 16 * room, *rows, bits, room)
        if len(pages := [piece for piece in pieces if piece is not None]) < len(pieces):
            return None, 0
        cells, n_finer = kernels.add_pages(pages, bits)
        return cls._of_cells(cells, least).coarsen(max_bins), n_finer

    @classmethod
    def _of_cells(cls, cells: tuple[Floats, Floats, Floats, Floats], dropped: Array) -> Self:
        neg, pos, lowest, bin_max = cells
        bins = cls.exact(Curve(lowest, pos, neg))
        return bins._replace(bin_max=bin_max, dropped=dropped) if len(bin_max) else bins

    @classmethod
    def exact_floats(cls, rows: Scored) -> Self:
        """Sort the rows of one group, whose scores float64 holds."""
        curve = rows.curve()
        return cls.exact(curve._replace(scores=curve.scores.astype(np.float64, copy=False)))

    @classmethod
    def end_to_end(cls, parts: Sequence[Self]) -> Self:
        """Return the groups of all parts, one after the other."""
        scores, pos, neg = zip(*(part.curve for part in parts), strict=True)
        curve = Curve(*map(np.concatenate, (in_one_dtype(scores), pos, neg)))
        offsets = grouped.offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        if all(part.dropped is None for part in parts):
            return cls.exact(curve, offsets)
        exact = partial(np.full, fill_value=EXACT, dtype=np.int8)
        bits = [exact(part.n_groups) if part.dropped is None else part.dropped for part in parts]
        return cls(curve, offsets, np.concatenate([p.bin_max for p in parts]), np.concatenate(bits))

    @property
    def n_groups(self) -> int:
        """The number of curves."""
        return len(self.offsets) - 1

    @property
    def mixed(self) -> Array:
        """Marks the bins that hold several scores."""
        marks: Array = self.bin_max > self.curve.scores
        return marks

    @property
    def has_few_ties(self) -> bool:
        """Whether nearly every entry is one row, as a sample shows."""
        _, pos, neg = (array[:: len(array) // 4096 + 1] for array in self.curve)
        return pos.dtype == np.uint8 and bool(pos.sum() + neg.sum() < 1.1 * len(pos))

    def measure(self, name: str, setting: float = 0, *extra: Array, swap: bool = False) -> Floats:
        """Return one of `along_curve.pxd` by group. With `swap`, the classes change places."""
        scores, pos, neg = self.curve
        if self.n_groups == 1 and len(pos) > long_curves.LONG and name in long_curves.MEASURES:
            return np.array([long_curves.MEASURES[name](*((neg, pos) if swap else (pos, neg)))])
        if name == "area" and pos.dtype == np.uint8:
            return grouped.map_stretches(
                lambda offsets, part: measures.areas_of_counts(offsets, pos[part], neg[part]),
                self.offsets,
            )
        curve = Curve(scores, neg, pos) if swap else self.curve
        more = (array.astype(np.float64, copy=False) for array in extra)
        kernel = partial(measures.measure, name, setting)
        return grouped.map_curves(kernel, self.offsets, curve, *more)

    def select(self, group: int) -> Self:
        """Return a copy of one group's curve, with float64 weights."""
        own = slice(*self.offsets[group : group + 2])
        scores, pos, neg = (array[own] for array in self.curve)
        one = self.exact(Curve(scores.copy(), pos.astype(np.float64), neg.astype(np.float64)))
        if self.dropped is None or self.dropped[group] == EXACT:
            return one
        return one._replace(bin_max=self.bin_max[own].copy(), dropped=self.dropped[[group]])

    def head(self, n_entries: int) -> Self:
        """Return a copy of the first entries of each curve, with float64 weights."""
        lengths = np.minimum(np.diff(self.offsets), n_entries)
        offsets = grouped.offsets_of(lengths)
        rows = np.arange(offsets[-1]) + (self.offsets - offsets)[:-1].repeat(lengths)
        scores, pos, neg = (array.take(rows) for array in self.curve)
        return self.exact(Curve(scores, pos.astype(np.float64), neg.astype(np.float64)), offsets)

    def coarsen(self, max_bins: int | None, least: Array | None = None) -> Self:
        """Drop at least the bits of `least`, and as many more as the limit needs."""
        dropped = self._bits_to_drop(max_bins, _most_bits(least, self.dropped))
        if dropped is None or (self.dropped is not None and np.array_equal(dropped, self.dropped)):
            return self
        return self._binned(dropped)

    def _bits_to_drop(self, max_bins: int | None, least: Array | None) -> Array | None:
        if max_bins is None or len(self.bin_max) <= (max_bins if least is None else 0):
            return None
        least = np.full(self.n_groups, EXACT, np.int8) if least is None else least
        dropped = kernels.bits_to_drop(self.offsets, self.curve.scores, least, max_bins)
        return None if dropped.max() == EXACT else dropped

    def _binned(self, dropped: Array) -> Self:
        scores, pos, neg = self.curve
        starts, offsets = kernels.bin_starts(self.offsets, scores, dropped)
        with np.errstate(over="ignore"):
            weights = (np.add.reduceat(side, starts, dtype=np.float64) for side in (pos, neg))
            curve = Curve(scores[np.append(starts[1:], len(scores)) - 1], *weights)
        return type(self)(curve, offsets, np.maximum.reduceat(self.bin_max, starts), dropped)

    def middles(self) -> Array:
        """Return the score of each entry, letting a bin of merged scores stand at its middle."""
        lowest: Array = self.curve.scores
        return lowest if self.dropped is None else lowest / 2 + self.bin_max / 2

    def at_bin_max(self) -> Self:
        """Return the exact curves whose rows all have the highest score of their bin."""
        return self.exact(self.curve._replace(scores=self.bin_max), self.offsets)

    def merge(self, other: Self, max_bins: int | None) -> "SortedCurves":
        """Add the curves of the same groups."""
        if not len(self.bin_max) or not len(other.bin_max):
            return self if len(self.bin_max) else other
        least = _most_bits(self.dropped, other.dropped)
        if least is not None and self.n_groups == 1 and least[0] < 64:
            first, second = (side.coarsen(max_bins, least) for side in (self, other))
            if first.dropped == second.dropped == least:
                cells = kernels.merge_binned(first, second, int(least[0]))
                return self._of_cells(cells, least).coarsen(max_bins)
        return _rebinned(_merge, [self, other], least, max_bins)

    def regroup(self, mapping: Array, n_groups: int, max_bins: int | None) -> "SortedCurves":
        """Send each group to the one that `mapping` gives it."""
        if not len(self.bin_max):
            return self.empty(n_groups)
        least = None
        if self.dropped is not None:
            least = np.full(n_groups, EXACT, np.int8)
            np.maximum.at(least, mapping, self.dropped)
        if (mapping[:-1] < mapping[1:]).all():  # no entry moves
            if len(mapping) == n_groups:
                return self
            lengths = np.zeros(n_groups, np.int64)
            lengths[mapping] = np.diff(self.offsets)
            return self._replace(offsets=grouped.offsets_of(lengths), dropped=least)

        def sort_again(bins: SortedCurves) -> SortedCurves:
            return SortedCurves.of_rows(*bins.as_rows(mapping, n_groups))

        return _rebinned(sort_again, [self], least, max_bins)

    def as_rows(self, mapping: Array, n_groups: int) -> tuple[Scored, Codes | None]:
        """Return rows that would make these curves, in the groups that `mapping` gives."""
        rows, repeated = rows_of_curve(self.curve)
        if n_groups == 1:
            return rows, None
        groups = np.repeat(mapping.astype(np.int32), np.diff(self.offsets))
        return rows, Codes(np.append(groups, groups[repeated]), n_groups)

    def extremes(self) -> tuple["SortedCurves", "SortedCurves"]:
        """Return the worst and the best exact curves that the rows of these bins could make."""
        (lowest, pos, neg), mixed = self.curve, self.mixed
        scores = np.column_stack([self.bin_max, lowest]).ravel()

        def arranged(pos_on_top: Array) -> SortedCurves:
            neg_on_top = mixed & ~pos_on_top
            sides = [
                np.column_stack([weights * on_top, weights * ~on_top]).ravel()
                for weights, on_top in [(pos, pos_on_top), (neg, neg_on_top)]
            ]
            kept = (sides[0] > 0) | (sides[1] > 0)
            offsets = grouped.offsets_of(kept)[2 * self.offsets]
            return self.exact(Curve(scores[kept], sides[0][kept], sides[1][kept]), offsets)

        return arranged(np.zeros_like(mixed)), arranged(mixed)


def rows_of_curve(curve: Curve) -> tuple[Scored, Array]:
    """Return a row for each entry and then some more, with the entries that those repeat.

    Where ties are few the rows have no weights, which makes them faster to sort.
    """
    scores, pos, neg = cast(tuple[Array, Array, Array], curve)
    if pos.dtype == np.uint8 and _are_single_rows(pos, neg):
        return Scored(pos, scores, None), np.empty(0, np.int64)
    positive = pos > 0
    if pos.dtype == np.uint8:
        tied = np.flatnonzero(((pos | neg) > 1) | (pos == neg))
        more = np.concatenate([pos[tied] - positive[tied], neg[tied] - ~positive[tied]])
        if more.sum() <= len(scores):
            repeated = np.repeat(np.tile(tied, 2), more)
            labels = np.append(positive, np.repeat(np.arange(len(more)) < len(tied), more))
            return Scored(labels, np.append(scores, scores[repeated]), None), repeated
    both = np.flatnonzero(positive & (neg > 0))
    weights = np.append(np.where(positive, pos, neg), neg[both])
    labels = np.append(positive, np.zeros(len(both), bool))
    return Scored(labels, np.append(scores, scores[both]), weights), both


def _are_single_rows(pos: Array, neg: Array) -> bool:
    def all_single(start: int, stop: int) -> bool:
        own, other = pos[start:stop], neg[start:stop]
        one_class_each = np.count_nonzero(own) + np.count_nonzero(other) == len(own)
        return bool(one_class_each and max(own.max(initial=0), other.max(initial=0)) <= 1)

    return all(map_rows(all_single, len(pos)))


def _most_bits(first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first if second is None else np.maximum(first, second)


def _rebinned(
    arrange: Callable[..., SortedCurves],
    parts: list[SortedCurves],
    least: Array | None,
    max_bins: int | None,
) -> SortedCurves:
    """Arrange entries as if exact, and bin them. Each `bin_max` stays in its bin."""
    lowest = arrange(*parts).coarsen(max_bins, least)
    if least is None or lowest.dropped is None:
        return lowest
    highest = arrange(*(part.at_bin_max() for part in parts))._binned(lowest.dropped)
    return lowest._replace(bin_max=highest.bin_max)


def _merge(first: SortedCurves, second: SortedCurves) -> SortedCurves:
    a, b = in_one_dtype([first.curve.scores, second.curve.scores])
    room, offsets = len(a) + len(b), np.empty_like(first.offsets)
    merged = Curve(np.empty(room, a.dtype), np.empty(room), np.empty(room))
    a_pos, a_neg, b_pos, b_neg = (
        side.astype(np.float64, copy=False)
        for side in (first.curve.pos, first.curve.neg, second.curve.pos, second.curve.neg)
    )
    curves.merge(first.offsets, a, a_pos, a_neg, second.offsets, b, b_pos, b_neg, offsets, *merged)
    for array in merged:
        array.resize(offsets[-1], refcheck=False)
    return SortedCurves.exact(merged, offsets)

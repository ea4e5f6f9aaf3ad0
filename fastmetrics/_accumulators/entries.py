"""Sorted rows that know their bucket, so that scores are sorted once for all buckets."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import joined
from fastmetrics._accumulators.curves import Waiting
from fastmetrics._accumulators.scored import Scored, in_one_dtype
from fastmetrics._accumulators.sorted_curves import EXACT, SortedCurves
from fastmetrics._kernels import entry_sort, group_sums, grouped, tagged
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.pieces import parts_by_piece
from fastmetrics._kernels.pool import map_tasks, share
from fastmetrics._kernels.ranks import Curve, curve_dtype

_RANGE_ROWS = 1 << 14
_SAMPLE_STEP = 509  # a prime, which few periods of the data share


class Entries(NamedTuple):
    """As `entries.pxd` lays them out. Under `max_bins`, each has the lowest score of its bin."""

    scores: Array  # as in a curve, or else float32
    tags: Array
    weights: Floats
    offsets: Array
    dropped: Array | None = None  # as for `SortedCurves`

    @classmethod
    def of_rows(cls, waiting: Waiting, n_groups: int) -> "Entries":
        """Sort batches of rows whose labels are tags."""
        batches = _of_one_type(waiting)
        n_rows, first = sum(len(rows.scores) for rows, _ in batches), batches[0][0].scores
        dtype = "f4" if first.dtype.char == "f" else curve_dtype(first)
        columns = [np.empty(n_rows, own) for own in (dtype, np.uint8, np.float64)]
        runs, lengths = _sort(batches, n_groups, cls._of_columns(columns, np.array([n_rows])))
        if lengths.sum() < n_rows:
            columns = map_tasks(lambda i: _without_gaps(columns[i], runs), len(columns))
        return cls._of_columns(columns, lengths)

    @classmethod
    def _of_columns(cls, columns: Sequence[Array], lengths: Array) -> "Entries":
        scores, tags, weights = columns
        return cls(scores, tags, weights, grouped.offsets_of(lengths))

    @property
    def curve_dtype(self) -> np.dtype[Any]:
        """The type that its scores have in a curve, and in a file."""
        return np.dtype(curve_dtype(self.scores))

    @property
    def has_few_ties(self) -> bool:
        """Whether most scores differ from the next, as a sample shows."""
        step = len(self.scores) // 4096 + 1
        are_tied = self.scores[:-1:step] == self.scores[1::step]
        return 2 * int(np.count_nonzero(are_tied)) < len(are_tied)

    def added_up(self, most: int | None = None) -> SortedCurves:
        """Return the curves of all buckets together, or only the `most` first scores of each."""
        curve, offsets = tagged.add_buckets(self, len(self.scores) if most is None else most)
        return SortedCurves.exact(Curve(*curve), offsets)

    def binned(self, max_bins: int, least: Array | None) -> "Entries":
        """Merge scores as `SortedCurves.coarsen` does, for a few groups at a time."""
        if least is None and np.diff(self.offsets).max() <= max_bins:
            return self
        edges = list(pairwise(grouped.stretch_edges(self.offsets)))
        parts = map_tasks(lambda i: self._binned(*edges[i], max_bins, least), len(edges))
        *columns, offsets, dropped = zip(*parts, strict=True)
        whole = self._of_columns(list(map(_copied, columns)), joined(list(map(np.diff, offsets))))
        bits = np.concatenate(dropped)
        return whole._replace(dropped=bits if bits.max() > EXACT else None)

    def _binned(self, start: int, stop: int, max_bins: int, least: Array | None) -> "Entries":
        """Do that for some groups, whose memory it takes over."""
        part, offsets = slice(*self.offsets[[start, stop]]), self.offsets[start : stop + 1]
        own = self._of_columns([column[part] for column in self[:3]], np.diff(offsets))
        bins = own.added_up().coarsen(max_bins, None if least is None else least[start:stop])
        if bins.dropped is None:
            return own._replace(dropped=np.full(stop - start, EXACT, np.int8))
        scores = own.scores.astype(np.float64, copy=False)
        tagged.snap(own.offsets, scores, bins.offsets, bins.curve.scores)
        own.scores[:] = scores
        size = tagged.collapse_ties(own)
        return Entries(
            own.scores[:size], own.tags[:size], own.weights[:size], own.offsets, bins.dropped
        )

    def groups(self, mapping: Array) -> Array:
        """Return what `mapping` gives for the group of each entry."""
        return np.repeat(mapping.astype(np.int32), np.diff(self.offsets))


def _copied(runs: Sequence[Array]) -> Array:
    """Put runs end to end in new memory, so that the gaps between them are freed."""
    return joined(runs) if len(runs) > 1 else runs[0].copy()


def _without_gaps(column: Array, runs: list[slice]) -> Array:
    """Move some runs to the front, unless a copy of them would free much memory."""
    if sum(run.stop - run.start for run in runs) < 0.9 * len(column):
        return _copied([column[run] for run in runs])
    size = 0
    for run in runs:
        start, size = size, size + run.stop - run.start
        if start < run.start:
            column[start:size] = column[run]
    return column[:size]


def _of_one_type(waiting: Waiting) -> Waiting:
    runs = [rows.scores for rows, _ in waiting]
    if len({run.dtype for run in runs}) == 1:
        return waiting
    are_floats = all(run.dtype.kind == "f" for run in runs)
    runs = (
        [run.astype(np.float64, copy=False) for run in runs] if are_floats else in_one_dtype(runs)
    )
    pairs = zip(waiting, runs, strict=True)
    return [(rows._replace(scores=run), codes) for (rows, codes), run in pairs]


def _part(rows: Scored, codes: Codes | None, part: slice) -> tuple[Scored, Codes | None]:
    return rows.select(part), codes and codes._replace(array=codes.array[part])


def _sort(batches: Waiting, n_groups: int, out: Entries) -> tuple[list[slice], Array]:
    """Return the runs of `out` that have been filled, and the entries of each group."""
    pieces = parts_by_piece([len(rows.scores) for rows, _ in batches])
    sample = [_part(*batch, slice(None, None, _SAMPLE_STEP)) for batch in batches]
    sizes = np.zeros(n_groups, np.int64)
    for rows, codes in sample:
        sizes += group_sums.weigh(codes) if codes else len(rows.scores)
    scores = np.concatenate([rows.scores for rows, _ in sample])
    sorter = entry_sort.Sorter(out, scores, sizes, len(out.tags) // _RANGE_ROWS + 1, len(pieces))

    def for_each_piece(step: Callable[[int, int, Scored, Codes | None], None]) -> None:
        def run(piece: int) -> None:
            for batch, first, rows in pieces[piece]:
                step(piece, first, *_part(*batches[batch], rows))

        map_tasks(run, len(pieces))

    for_each_piece(sorter.count)
    sorter.plan()
    for_each_piece(sorter.fill)
    lengths = np.sum(share(sorter.sort, sorter.n_ranges), axis=0)
    return list(map(slice, sorter.starts[:-1], sorter.stops)), lengths

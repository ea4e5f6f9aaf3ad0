"""Measures tagged entries with all buckets and without each, in the same sweep."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators.curves import Curves
from fastmetrics._accumulators.entries import Entries
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._inputs.caching import cached_property
from fastmetrics._kernels import grouped, left_out
from fastmetrics._kernels.layout import N_BUCKETS, Array, Floats
from fastmetrics._kernels.pieces import map_pieces
from fastmetrics._kernels.pool import map_tasks

_PIECE_ENTRIES = 1 << 16
_MOST_PIECES = {"area": 64, "average_precision": 64, "positives": 1}  # of a long group's entries
_MOST_SHARES_OF_LANES = 8  # for any other measure; each looks for its own spans


class Sweeps:
    """Entries, with the weights of their stretches as `tag_weights.pxd` lays them out."""

    def __init__(self, entries: Entries) -> None:
        self.entries, length = entries, left_out.STRETCH_ENTRIES
        counts = np.diff(entries.offsets) // length
        self.first_stretches = places = grouped.offsets_of(counts)
        firsts = (entries.offsets - length * places)[:-1].repeat(counts)
        firsts += length * np.arange(len(firsts))
        self.stretches = np.empty((len(firsts) + 1, left_out.STRETCH_DOUBLES))
        weigh = left_out.weigh_stretches
        map_pieces(weigh, len(firsts), len(firsts) // 64 + 1, entries, firsts, self.stretches)
        self.unread: dict[tuple[str, float, bool], Floats] = {}  # left-out values, until asked for

    def measure(self, name: str, setting: float, rows: "Sweeps", swap: bool) -> Floats:
        """Return a row for each group: its value without each bucket, and then with all."""
        offsets = self.entries.offsets
        most = _MOST_PIECES.get(name, _MOST_SHARES_OF_LANES)
        n_pieces = (np.diff(offsets) // _PIECE_ENTRIES).clip(1, most)
        slots, long = grouped.offsets_of(n_pieces), np.flatnonzero(n_pieces > 1).tolist()
        edges = sorted(
            {
                *grouped.stretch_edges(offsets, 4 * _PIECE_ENTRIES),
                *long,
                *(group + 1 for group in long),
            }
        )
        tasks = [(*own, piece) for own in pairwise(edges) for piece in range(n_pieces[own[0]])]
        terms: Array = np.empty((slots[-1], 2, N_BUCKETS + 1))

        def run(task: int) -> None:
            start, stop, piece = tasks[task]
            part = start, stop, piece, n_pieces[start], terms[slots[start] + piece :]
            left_out.measure(name, setting, swap, self, rows, *part)

        map_tasks(run, len(tasks))
        above, below = (np.add.reduceat(terms, slots[:-1]) if long else terms).swapaxes(0, 1)
        values: Floats = np.divide(above, below, np.full(above.shape, np.nan), where=below > 0)
        return values


class AllBuckets(Curves):
    """The curves of all buckets together, which are written out only if something needs them."""

    def __init__(self, sweeps: Sweeps, max_bins: int | None) -> None:
        self.sweeps: Sweeps
        vars(self).update(
            n_groups=len(sweeps.first_stretches) - 1, max_bins=max_bins, sweeps=sweeps
        )

    @cached_property
    def parts(self) -> list[tuple[SortedCurves, None]]:
        """Its one part."""
        return [(self.sweeps.entries.added_up(), None)]

    def pooled(self) -> None:
        return None

    def head(self, n_entries: int) -> SortedCurves:
        return self.sweeps.entries.added_up(n_entries)

    def measure(
        self, name: str, setting: float = 0, rows: Curves | None = None, swap: bool = False
    ) -> Floats:
        guide = rows.sweeps if isinstance(rows, AllBuckets) else self.sweeps
        values = self.sweeps.measure(name, setting, guide, swap)
        self.sweeps.unread[name, setting, swap] = values
        return values[:, N_BUCKETS].copy()


class LeftOutCurves(NamedTuple):
    """Stands in for `Curves` that have a group for each bucket that is left out of a group."""

    sweeps: Sweeps

    def pooled(self) -> None:
        """Decline that short cut of `Curves`."""

    def measure(
        self, name: str, setting: float = 0, rows: "LeftOutCurves | None" = None, swap: bool = False
    ) -> Floats:
        """Do as `Curves.measure`."""
        if (values := self.sweeps.unread.pop((name, setting, swap), None)) is None:
            values = self.sweeps.measure(name, setting, (rows or self).sweeps, swap)
        return values[:, :N_BUCKETS].ravel()

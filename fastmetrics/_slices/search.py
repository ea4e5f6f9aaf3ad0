"""Finds slices on half of the buckets, and confirms them on the other half.

A round lists the best box of each column and pair of columns. Each box on that short list gets a
share of the rate of false alarms by its rank. It is then refined on the searched rows: its edges
move to fine bins, and it may gain a column. If one passes its test on the held-out rows, the round
has a finding, whose rows are removed before the next.

The held-out rows never move an edge or add a condition. They do say which boxes are not worth
refining, and they help to choose among those that pass.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastmetrics._estimates.jackknife import MIN_EFFECTIVE_SIZE, effective_buckets
from fastmetrics._kernels.layout import Array
from fastmetrics._slices.binned import BinnedBatch, Box, Span
from fastmetrics._slices.binning import MISSING, Binning
from fastmetrics._slices.evidence import Measurement, least_error, z_of_losses
from fastmetrics._slices.histograms import Marginals, Pairing, ScoredBox, best_of, excess_variance
from fastmetrics._slices.losses import Loss
from fastmetrics._slices.passes import Summation, Sums

LEVEL = 0.95  # of the intervals that are shown

_FALSE_ALARMS = 0.05  # of a round
_N_SINGLES, _N_PAIRS, _N_REFINED = 8, 32, 6
_PER_EDGE = 0.97  # the discount for each edge or category after the first
_PROMISING = 1.8  # a held-out z below which a box will not pass, however it is refined


class Evidence(NamedTuple):
    """What the losses of the rows say of a box."""

    searched: float  # the z of each half
    held_out: float
    penalty: float
    discount: float  # of its z², or under a huge one any trimming of a few rows would pay

    @property
    def score(self) -> float:
        """That of the searched half. It is rounded, so that the order of the rows breaks no tie."""
        return float(np.float32(self.searched**2 * self.discount - self.penalty))

    @property
    def joint_score(self) -> float:
        """That of both halves."""
        return float(
            np.float32((self.searched + self.held_out) ** 2 / 2 * self.discount - self.penalty)
        )


class Finding(NamedTuple):
    """A box that is confirmed, as measured on all held-out rows."""

    box: Box
    n_rows: int
    measurement: Measurement


class Search:
    """The rounds of one search."""

    def __init__(
        self, total: Summation, columns: Sequence[Binning], loss: Loss, depth: int
    ) -> None:
        self._total, self._columns, self._loss, self._depth = total, columns, loss, depth
        self._removed: tuple[Box, ...] = ()
        self._evidence: dict[Box, Evidence] = {}
        self._sums: dict[tuple[Box, tuple[Box, ...]], Sums] = {}  # of `_held_out`
        starts = [own.starts for own in columns]
        *halves, by_bucket = total(partial(_first_marginals, starts))
        each = np.split(by_bucket, np.cumsum(list(map(len, starts)))[:-1], axis=1)
        excesses = np.array(list(map(excess_variance, each)))
        self._searched, self._held_out = (Marginals(columns, own, excesses) for own in halves)
        self._all_held_out = self._held_out
        self._pairing = Pairing(self._searched) if min(depth, len(columns)) > 1 else None
        self._pairs = self._pairs_in(())
        self.n_tried = sum(self._searched.count(range(len(columns)), coarse=False))
        self.n_tried += self._pairing.n_boxes if self._pairing else 0

    @property
    def has_enough_units(self) -> bool:
        """Whether both a slice and the rest can have the held-out buckets that a test needs."""
        weights = self._total(partial(_buckets, [()], ()))[0][0, 1, :, 0]
        return bool(effective_buckets(weights, len(weights)).item() >= 2 * MIN_EFFECTIVE_SIZE)

    def findings(self) -> Iterator[Finding]:
        """Yield them, until a round confirms none."""
        while finding := self._round():
            yield finding
            self._remove(finding.box)

    def _round(self) -> Finding | None:
        pairs = self._pairing.best(self._searched, self._pairs) if self._pairing else []
        listed = best_of(self._searched.singles(), _N_SINGLES) + best_of(pairs, _N_PAIRS)
        ranked = self._ranked((own.box for own in listed), jointly=False)
        shares = 1 / np.arange(1, len(ranked) + 1)
        rates = dict(zip(ranked, _FALSE_ALARMS * shares / shares.sum(), strict=True))
        promising = (box for box in ranked if self._evidence[box].held_out > _PROMISING)
        refined = self._refined(self._ranked(promising, jointly=True)[:_N_REFINED])
        tested = defaultdict[Box, float](float)
        for box, better in refined.items():
            tested[better] += rates[box]
        return self._confirmed(tested) if tested else None

    def _pairs_in(self, box: Box) -> Array:
        if not (own := self._pairing):
            return np.zeros(())
        return self._total(partial(_pairs, box, self._removed, own.columns, own.lookups))[0]

    def _weigh(self, boxes: Iterable[Box]) -> None:
        """Find the evidence of any boxes that are new to this round."""
        if not (new := [box for box in dict.fromkeys(boxes) if box not in self._evidence]):
            return
        ((totals, *each),) = self._total(partial(_buckets, [(), *new], self._removed))
        for box, both in zip(new, each, strict=True):
            traits = self._searched.traits(box)
            n_edges = len(box) - 1 + sum(map(self._has_two_edges, box))
            halves = zip((self._searched, self._held_out), both, totals, strict=True)
            z = [
                z_of_losses(own, all_, half.error(own.sum(axis=0), half.traits(box)))
                for half, own, all_ in halves
            ]
            self._evidence[box] = Evidence(z[0], z[1], traits[0], _PER_EDGE**n_edges)

    def _ranked(self, boxes: Iterable[Box], jointly: bool) -> list[Box]:
        """Put the best first: by the searched half, or by both."""
        self._weigh(boxes := list(dict.fromkeys(boxes)))
        each = (self._evidence[box] for box in boxes)
        scores = (own.joint_score if jointly else own.score for own in each)
        return [own.box for own in best_of(map(ScoredBox, scores, boxes))]

    def _refined(self, boxes: list[Box]) -> dict[Box, Box]:
        """Improve each of some boxes on the searched rows, by a few steps.

        Edges go by the modelled z alone, since the jackknife's noise would hide a small gain.
        """
        best = {box: box for box in boxes}
        for _ in range(self._depth * (self._depth > 1)):
            steps = self._steps(boxes)
            self._weigh(box for own in steps.values() for box in own)
            moves = {box: self._ranked(own, jointly=False)[0] for box, own in steps.items()}
            best = {box: moves.get(own, own) for box, own in best.items()}
            boxes = [new for new in dict.fromkeys(moves.values()) if new not in moves]
        return best

    def _steps(self, boxes: Sequence[Box]) -> dict[Box, list[Box]]:
        """Fit each condition of a box to its others, and also add the best further one."""
        wanted = defaultdict[Box, set[int]](set)
        for box in boxes:
            wanted[box].update(self._unused(box))
            for span, others in zip(box, _parts(box), strict=False):
                wanted[others].add(span.column)
        jobs = [(box, sorted(columns)) for box, columns in wanted.items() if columns]
        found = self._total(partial(_columns, jobs, self._removed)) if jobs else []
        best = {
            (box, column): self._searched.best_within(box, [column], cells)
            for (box, columns), table in zip(jobs, found, strict=True)
            for column, cells in zip(columns, table, strict=True)
        }

        def from_one(box: Box) -> list[Box]:
            pairs = zip(box, _parts(box), strict=False)
            fitted = best_of(best[others, span.column] for span, others in pairs)
            moved = {span.column: span for own in fitted for span in own.box if span not in box}
            longer = best_of((best[box, column] for column in self._unused(box)), 1)
            return [tuple(moved.get(s.column, s) for s in box), *(own.box for own in longer)]

        return {box: from_one(box) for box in boxes}

    def _unused(self, box: Box) -> list[int]:
        """Return the columns that may be added to a box."""
        columns = range(len(self._columns) if len(box) < self._depth else 0)
        return [column for column in columns if all(column != span.column for span in box)]

    def _confirmed(self, rates: dict[Box, float]) -> Finding | None:
        """Test some boxes, each at its rate. If any passes, it or a simpler one is the finding."""
        each = ((self._measured(box, self._removed), rate) for box, rate in rates.items())
        if not any(own.measurement.is_worse(rate) for own, rate in each):
            return None
        simpler = (own for box in rates for own in (*_parts(box), *self._opened(box)))
        for box in self._ranked([*rates, *simpler], jointly=True):
            if (own := self._measured(box, self._removed)).measurement.is_worse((1 - LEVEL) / 2):
                whole = self._measured(box, ())
                if _is_new(own, whole) and whole.measurement.is_worse((1 - LEVEL) / 2):
                    return whole
        return None

    def _has_two_edges(self, span: Span) -> bool:
        column = self._columns[span.column]
        return column.edges is not None and 0 < span.first <= span.last < column.n_bins - 1

    def _opened(self, box: Box) -> Iterator[Box]:
        """Yield the box with each edge taken off each range that has two."""
        for place, span in enumerate(box):
            if self._has_two_edges(span):
                last = self._columns[span.column].n_bins - 1
                for wider in (span._replace(first=0), span._replace(last=last)):
                    yield (*box[:place], wider, *box[place + 1 :])

    def _measured(self, box: Box, removed: tuple[Box, ...]) -> Finding:
        half = self._held_out if removed else self._all_held_out
        for own in {box, ()}:
            if (own, removed) not in self._sums:
                self._sums[own, removed] = self._total(partial(_held_out, self._loss, own, removed))
        (inside, cell, n_rows), (total, *_) = self._sums[box, removed], self._sums[(), removed]
        least = least_error(cell, half.total, half.traits(box)[1])
        return Finding(box, int(n_rows), Measurement.of(self._loss, inside, total, least))

    def _remove(self, found: Box) -> None:
        """Take a bin more at each edge, or what is left of that bin would be the next finding."""
        box = tuple(
            span._replace(first=max(span.first - 1, 0), last=span.last + 1)
            if self._columns[span.column].is_continuous and span.first != MISSING
            else span
            for span in found
        )
        searched, held_out = self._total(partial(_marginals, box, self._removed))
        self._searched, self._held_out = (
            self._searched.less(searched),
            self._held_out.less(held_out),
        )
        self._pairs = self._pairs - self._pairs_in(box)
        self._removed, self._evidence, self._sums = (*self._removed, box), {}, {}


def _is_new(left: Finding, whole: Finding) -> bool:
    """Say whether earlier findings have left half of a box's rows, and half of its excess loss."""
    excess, whole_excess = (abs(own.measurement.gap) * own.n_rows for own in (left, whole))
    return 2 * left.n_rows >= whole.n_rows and 2 * excess >= whole_excess


def _parts(box: Box) -> list[Box]:
    """Return the box without each of its conditions, if it has several."""
    return [box[:i] + box[i + 1 :] for i in range(len(box)) if len(box) > 1]


def _marginals(box: Box, removed: Sequence[Box], binned: BinnedBatch) -> Sums:
    columns = range(len(binned.searched.codes))
    return [half.by_column(half.rows_in(box, removed), columns) for half in binned[:2]]


def _first_marginals(starts: Sequence[Array], binned: BinnedBatch) -> Sums:
    """Do as `_marginals` for all rows, and add the searched ones by bucket and coarse bin."""
    half, columns = binned.searched, range(len(starts))
    firsts = np.concatenate([(MISSING + 1) * i + own for i, own in enumerate(starts)])
    total, by_bucket = np.zeros((len(starts), MISSING + 1, 4)), []
    for start, stop in pairwise(half.offsets.tolist()):
        total += (cells := half.by_column(np.arange(start, stop, dtype=np.int32), columns))
        by_bucket.append(np.add.reduceat(cells.reshape(-1, 4), firsts))
    return [
        total,
        binned.held_out.by_column(binned.held_out.rows_in(()), columns),
        np.array(by_bucket),
    ]


def _pairs(
    box: Box, removed: Sequence[Box], columns: Array, lookups: Array, binned: BinnedBatch
) -> Sums:
    return [binned.searched.by_pair(binned.searched.rows_in(box, removed), columns, lookups)]


def _buckets(boxes: Sequence[Box], removed: Sequence[Box], binned: BinnedBatch) -> Sums:
    return [np.stack([half.by_bucket(boxes, removed) for half in binned[:2]], axis=1)]


def _columns(
    jobs: Sequence[tuple[Box, list[int]]], removed: Sequence[Box], binned: BinnedBatch
) -> Sums:
    half = binned.searched
    return [half.by_column(half.rows_in(box, removed), columns) for box, columns in jobs]


def _held_out(loss: Loss, box: Box, removed: Sequence[Box], binned: BinnedBatch) -> Sums:
    """Return the exact sums and the cell of a box's held-out rows, and count all its rows."""
    half, rows = binned.held_out, binned.held_out.rows_in(box, removed)
    n_rows = len(rows) + len(binned.searched.rows_in(box, removed))
    cell = half.by_column(rows, [0])[0].sum(axis=0)
    return [loss.sums(binned.exact, half.offsets, rows), cell, np.array(n_rows)]

"""Drives the sweep across threads. Labels must be 0 or 1, or `NotBinary` is raised."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from fastmetrics._kernels import rare, sweep
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.pool import map_tasks, share
from fastmetrics._kernels.runs import close_gaps
from fastmetrics._kernels.status import NotBinary
from fastmetrics._kernels.threads import get_num_threads

T = TypeVar("T")

_PARALLEL_ROWS = 1 << 16
_FEW_SCORES = 1 << 13
_MOST_RARE = 1 << 16  # rows of a class that is ranked alone


class Curve(NamedTuple):
    """Distinct scores, highest first, with the weight of each class at each."""

    scores: Array
    pos: Floats
    neg: Floats


def curve_dtype(scores: Array) -> str:
    """Return the type that these scores have in a curve."""
    dtype = scores.dtype
    return f"{dtype.kind}8" if dtype.kind in "iu" and dtype.itemsize == 8 else "f8"


def count_rare_pairs(labels: Array, scores: Array) -> tuple[int, int, int] | None:
    """Do as `Sweep.count_pairs` in almost no memory, if one class is rare enough."""
    if (n_rows := len(labels)) < _PARALLEL_ROWS:
        return None
    sample = labels[:: n_rows // 1024 | 1] == 1
    wanted = int(2 * np.count_nonzero(sample) < len(sample))
    if np.mean(sample == wanted) > min(0.02, _MOST_RARE / n_rows):
        return None
    found = map_rows(rare.keys_of_class, n_rows, labels, scores, wanted, _MOST_RARE)
    pieces = [keys for keys in found if keys is not None]
    if len(pieces) < len(found) or not 0 < (n_rare := sum(map(len, pieces))) <= _MOST_RARE:
        return None
    totals = map_rows(rare.twice_ranks, n_rows, np.concatenate(pieces), scores)
    if None in totals:
        return None
    ahead, n_common = sum(filter(None, totals)) - n_rare * n_rare, n_rows - n_rare
    behind = 2 * n_rare * n_common - ahead
    return (ahead, n_rare, n_common) if wanted else (behind, n_common, n_rare)


class Sweep:
    """Rows on their way to being ranked. Ask `count_ties` first, and else one other question.

    With `numbered`, each score carries its row number, as `add_ranks` needs.
    """

    def __init__(
        self, labels: Array, scores: Array, weights: Array | None, numbered: bool = False
    ) -> None:
        self._rows, self._n_rows = (labels, scores, weights), len(scores)
        self._dtype = curve_dtype(scores)
        self._threads = get_num_threads() if len(scores) >= _PARALLEL_ROWS else 1
        self._bands = sweep.Bands(labels, scores, weights, numbered, self._threads)

    def count_ties(self) -> Curve | None:
        """Build the curve by counting alone, if the distinct scores are few."""
        if not self._bands.few_scores:
            return None
        pieces = map_rows(sweep.count_scores, self._n_rows, *self._rows, _FEW_SCORES, cost=2)
        tables = [piece for piece in pieces if piece is not None]
        if len(tables) < len(pieces):
            return None
        scores = np.concatenate([bits for bits, _ in tables]).view(self._dtype)
        weights = np.concatenate([table for _, table in tables]).ravel()
        labels = np.tile(np.array([False, True]), len(scores))
        return Sweep(labels, np.repeat(scores, 2), weights).curve()

    def count_pairs(self) -> tuple[int, int, int]:
        """Return twice the Mann-Whitney U, and the positives and negatives. Unweighted only."""
        negatives, positives = self._fill()
        return sum(self._share(self._bands.count_pairs)), positives, negatives

    def areas(self) -> list[Floats]:
        """Return each band's positive weight, negative weight and own AUC, highest first."""
        self._fill()
        found = self._visit("area")
        return [found[field].copy() for field in ("positives", "negatives", "area")]

    def sum_precisions(self) -> tuple[float, int]:
        """Return the sum of precision over the positives, and their number. Unweighted only."""
        _, positives = self._fill()
        return math.fsum(self._visit("precision")["total"].tolist()), positives

    def add_ranks(self, ranks: Floats, sign: int) -> float:
        """Add to each row `sign` times twice the rows of the other class that outscore it.

        Returns twice the Mann-Whitney U.
        """
        self._fill()
        return math.fsum(self._visit("ranks", (ranks,), sign)["total"].tolist())

    def order(self) -> tuple[Array, Floats]:
        """Return the falling scores, and the number of each one's row. All must be of one class."""
        self._fill()
        outputs = np.empty(self._n_rows, self._dtype), np.empty(self._n_rows)
        self._visit("order", outputs)
        return outputs

    def curve(self, compact: bool = False, spent: bool = False) -> Curve:
        """Build the curve by sorting. Rows of weight zero leave no trace.

        With `compact`, small counts are bytes. If the scores are `spent`, it may overwrite them.
        """
        self._fill()
        n_rows, (_, scores, weights) = self._n_rows, self._rows
        if not spent or scores.dtype != self._dtype or not scores.flags.carray:
            scores = np.empty(n_rows, self._dtype)
        many = np.empty(n_rows), np.empty(n_rows)  # untouched pages cost nothing
        few = tuple(np.empty((2, n_rows), np.uint8)) if compact and weights is None else ()
        found = self._visit("curve", (scores, *many, *few))
        places = found[["start", "size", "in_bytes"]].tolist()
        runs = [(slice(start, start + size), bool(fits)) for start, size, fits in places]
        return Curve(*close_gaps(scores, few, many, runs))

    def _fill(self) -> tuple[int, int]:
        bands = self._bands
        filled = [bands.fill(0)] if bands.n_pieces == 1 else map_tasks(bands.fill, bands.n_pieces)
        if not all(filled):
            raise NotBinary
        return bands.close()

    def _visit(self, job: str, outputs: tuple[Array, ...] = (), sign: int = 1) -> Array:
        bands = self._bands
        found = np.zeros(bands.n_bands, sweep.FINDINGS)
        self._share(lambda batches: bands.visit(batches, job, found, outputs, sign))
        return found

    def _share(self, work: Callable[[Iterator[int]], T]) -> list[T]:
        n_batches = self._bands.n_batches
        return [work(iter(range(n_batches)))] if self._threads == 1 else share(work, n_batches)

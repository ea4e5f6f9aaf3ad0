"""Reads the most promising boxes from histograms.

A box scores its z², less a penalty: twice the logarithm of about how many others there are like it.
Without that, the many narrow ranges would win by chance. The z allows for the units by a design
effect, which is modelled from those of the columns and so needs no sums by bucket.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fastmetrics._kernels import slice_scores
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._slices.binned import Box, Span
from fastmetrics._slices.binning import MISSING, Binning

_ONE_EDGE, _TWO_EDGES = 1.5, 5.0  # the least penalties of such ranges, as simulations set them
_MIN_ROWS = 20  # effective ones, inside a box and outside it
_MOST_PLACES = 600  # coarse bins of all the columns that are paired


class ScoredBox(NamedTuple):
    """A box with its z² less its penalty."""

    score: float
    box: Box


def best_of(scored: Iterable[ScoredBox], n: int | None = None) -> list[ScoredBox]:
    """Sort the boxes that have a score, and keep the first few."""
    return sorted((own for own in scored if own.score > -np.inf), key=lambda own: -own.score)[:n]


class Ranges(NamedTuple):
    """The ranges of one column's bins that may be a condition.

    The traits of one are its penalty, the variance of its rows' losses, its share of the weight,
    and its persistence: the chance that it has a second row of a unit, given that it has the first.
    """

    bins: Array  # the first and the last of each, in their histogram
    fine_bins: Array
    traits: Floats


_ONE_BIN = np.zeros((1, 2), np.int32)
_ALL_ROWS = Ranges(_ONE_BIN, _ONE_BIN, np.array([[0.0, 0, 1, 1]]))


@lru_cache(maxsize=512)
def _all_ranges(n_bins: int, is_ordered: bool, missing: int) -> Array:
    first, last = np.triu_indices(n_bins) if is_ordered else (np.arange(n_bins),) * 2
    return np.column_stack([np.append(first, missing), np.append(last, missing)]).astype(np.int32)


def _variance_of(cells: Floats) -> Floats:
    """Return the variance of the loss within each of some cells, or 0 where there is no weight."""
    weights, residuals, squared_weights, squares = cells.T
    found = squares / squared_weights - (residuals / weights) ** 2
    return np.where(np.isfinite(found), found, 0)


def _cumulative(cells: Floats) -> Floats:
    """Return the sums of all cells above and to the left of each corner."""
    table = np.zeros((len(cells) + 1, cells.shape[1] + 1, 4))
    table[1:, 1:] = cells.cumsum(axis=0).cumsum(axis=1)
    return table


def _penalties(column: Binning, fine_bins: Array, shares: Floats) -> Floats:
    (first, last), rarity = fine_bins.T, -2 * np.log(shares)
    if column.edges is None:
        return rarity
    one_edge = _ONE_EDGE - np.log(4 * shares * (1 - shares))
    two_edges = np.minimum(_TWO_EDGES + rarity, 2 * math.log(math.comb(column.n_bins + 1, 2)))
    of_range = np.where((first > 0) & (last < column.n_bins - 1), two_edges, one_edge)
    is_value = (first == MISSING) | ((first == last) & (column.only_values is not None))
    return np.where(is_value, np.minimum(rarity, of_range), of_range)


def excess_variance(cells: Floats) -> float:
    """Return a column's design effect less 1, given its cells by bucket and coarse bin."""
    weights, residuals = cells.T[:2]
    shares = weights.sum(axis=1, keepdims=True) / weights.sum()
    means = np.nan_to_num(residuals.sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True))
    centred = residuals - means * weights
    between = np.square(centred - shares * centred.sum(axis=0)).sum() / (1 - 1 / len(cells))
    own = (cells.sum(axis=0)[:, 2] * _variance_of(cells.sum(axis=0)))[:, np.newaxis]
    within = ((1 - shares) ** 2 * own + shares**2 * (own.sum() - own)).sum()
    return max(float(between / within) - 1, 0) if within > 0 else 0


class Marginals:
    """The histogram of each column, over the rows of one half that no finding has removed."""

    def __init__(self, columns: Sequence[Binning], cells: Floats, excesses: Floats) -> None:
        self.columns, self.cells, self.total = columns, cells, cells[0].sum(axis=0)
        self._excesses, self._excess = excesses, excesses.max()
        self._prefixes = np.concatenate([0 * cells[:, :1], cells.cumsum(axis=1)], axis=1)
        self._per_column = 2 * math.log(max(len(columns) / 2, 3))
        self._of_all = np.array([-self._per_column, _variance_of(self.total), 1, 1])
        self._least = _MIN_ROWS * self.total[2] / self.total[0] ** 2
        self._ranges: dict[tuple[int, bool], Ranges] = {}

    def less(self, cells: Floats) -> "Marginals":
        """Take some rows out."""
        return Marginals(self.columns, self.cells - cells, self._excesses)

    def _traits(self, column: int, fine_bins: Array) -> Floats:
        sums, (first, last) = self._prefixes[column], fine_bins.T
        cells = sums.take(last + 1, axis=0) - sums.take(first, axis=0)
        with quietly():
            shares = (cells[:, 0] / self.total[0]).clip(1e-12, 1 - 1e-12)
            penalties = _penalties(self.columns[column], fine_bins, shares) + self._per_column
            fixed = self._excesses[column] / self._excess if self._excess else 0
            persistence = fixed + (1 - fixed) * shares
            return np.column_stack([penalties, _variance_of(cells), shares, persistence])

    def traits(self, box: Box) -> Floats:
        """Return those of a box. Its variance is the largest of all rows and of each condition.

        A slice can lack the rare large losses by chance, and would then seem far too certain.
        """
        each = [self._traits(span.column, np.array([span[1:]])) for span in box]
        penalties, variances, *chances = np.vstack([self._of_all, *each]).T
        return np.array([penalties.sum(), variances.max(), *np.prod(chances, axis=1)])

    def error(self, cell: Floats, traits: Floats) -> float:
        """Return the modelled standard error of the gap in the mean residual of a box."""
        return slice_scores.modelled_error(cell, self.total, traits, self._excess)

    def ranges(self, column: int, coarse: bool) -> Ranges:
        """Return the ranges of a column's fine or coarse bins."""
        if (column, coarse) not in self._ranges:
            own, is_ordered = self.columns[column], self.columns[column].edges is not None
            bins = fine_bins = _all_ranges(own.n_bins, is_ordered, MISSING)
            if coarse:  # where categories have one more bin, for all the others
                n_bins = len(own.starts) - 1
                bins = _all_ranges(n_bins - (not is_ordered), is_ordered, n_bins)
                lasts = np.append(np.minimum(own.starts[1:], own.n_bins) - 1, MISSING)
                fine_bins = np.column_stack([own.starts[bins[:, 0]], lasts[bins[:, 1]]])
            self._ranges[column, coarse] = Ranges(bins, fine_bins, self._traits(column, fine_bins))
        return self._ranges[column, coarse]

    def best_within(self, box: Box, columns: Sequence[int], cells: Floats) -> ScoredBox:
        """Add to a box the best range of one column, or of each of two, given their histogram."""
        each = [self.ranges(column, coarse=len(columns) > 1) for column in columns]
        first, second = [_ALL_ROWS, *each][-2:]
        table = _cumulative(cells.reshape(-1, *cells.shape[-2:]))
        facts = self.total, self.traits(box) if box else self._of_all, self._excess, self._least
        score, *places = slice_scores.best_box(table, first, second, *facts)
        chosen = zip(columns, each, places[-len(each) :], strict=True)
        spans = (Span(column, *own.fine_bins[place].tolist()) for column, own, place in chosen)
        return ScoredBox(score, tuple(sorted([*box, *spans])))

    def singles(self) -> list[ScoredBox]:
        """Return the best condition on each column."""
        return map_tasks(lambda i: self.best_within((), [i], self.cells[i]), len(self.cells))

    def count(self, columns: Iterable[int], coarse: bool) -> list[int]:
        """Count the ranges of some columns."""
        return [len(self.ranges(column, coarse).bins) for column in columns]


class Pairing:
    """The columns whose pairs are all searched: as many as fit, by their best single condition."""

    def __init__(self, marginals: Marginals) -> None:
        order = np.argsort([-own.score for own in marginals.singles()], kind="stable")
        widths = np.array([len(own.starts) for own in marginals.columns])
        self.columns = np.sort(order[widths[order].cumsum() <= _MOST_PLACES]).astype(np.int32)
        self._offsets = np.append(0, widths[self.columns].cumsum())
        starts = (marginals.columns[column].starts for column in self.columns)
        coarse = [own.searchsorted(np.arange(MISSING + 1), "right") - 1 for own in starts]
        self.lookups = (coarse + self._offsets[:-1, np.newaxis]).astype(np.uint16)
        counts = marginals.count(self.columns.tolist(), coarse=True)
        self.n_boxes = sum(a * b for a, b in combinations(counts, 2))

    def best(self, marginals: Marginals, table: Floats) -> list[ScoredBox]:
        """Return the best box of each pair of columns."""
        pairs = list(combinations(range(len(self.columns)), 2))

        def of_pair(task: int) -> ScoredBox:
            cells = table[tuple(slice(*self._offsets[i : i + 2]) for i in pairs[task])]
            return marginals.best_within((), self.columns[list(pairs[task])].tolist(), cells)

        return map_tasks(of_pair, len(pairs))

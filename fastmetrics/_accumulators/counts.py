"""The accumulator of predicted labels: a sparse confusion matrix for each group."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.cells import Cells, add_cells, check_room
from fastmetrics._accumulators.curves import decisions
from fastmetrics._accumulators.domains import find_bad_input
from fastmetrics._accumulators.label_pairs import count_cells
from fastmetrics._accumulators.scored import split_classes
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.labels import Labels, align, factorize
from fastmetrics._inputs.numbering import joint_codes, number_integers
from fastmetrics._inputs.targets import Targets, as_targets
from fastmetrics._kernels import counting, group_sums, tables
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.long_arrays import marked_cells
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows
from fastmetrics._results import Counts

_SAMPLE = 1024
_DECISIONS = np.array([False, True])


@dataclass(frozen=True)
class CellCounts(Accumulator[Cells], saved_as="cells"):
    """Counts straight into a dense table while that is small, and else by numbering the cells."""

    name = "cells"

    def summarise(self, rows: Rows) -> Cells:
        (truth, predicted), codes = self.read(rows), rows.codes
        targets = as_targets(truth, predicted, rows.weights)
        if codes is None:
            return count_cells(targets)
        try:
            cells = _count_densely(targets, codes, _likely_width(targets))
            if cells is None:
                named = _named(targets)
                width = _likely_width(named)
                cells = _count_densely(named, codes, width) or _count_sparsely(named, codes, width)
        except BadRows:
            raise targets.find_bad_row() from None
        return cells.without_unused_labels()

    def combine(self, parts: Parts[Cells], n_groups: int) -> Cells:
        return add_cells(parts, n_groups)

    def select(self, value: Cells, group: int) -> Cells:
        square = len(value.labels) ** 2
        own = slice(*np.searchsorted(value.keys, [group * square, (group + 1) * square]))
        keys, weights = value.keys[own] - group * square, value.weights[own].copy()
        return Cells(value.labels, keys, weights).without_unused_labels()

    def to_arrays(self, value: Cells) -> tuple[Header, Arrays]:
        return {"labels": value.labels.tolist()}, {"keys": value.keys, "weights": value.weights}

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Cells:
        labels = stored.read_labels(header["labels"])
        keys = stored.read_keys(arrays, n_groups * len(labels) ** 2)
        weights = stored.read_array(arrays, "weights", "f8", len(keys))
        require((weights >= 0).all(), "weights")
        return Cells(labels, keys, weights)

    def check(self, value: Cells, totals: Totals) -> None:
        firsts = np.arange(len(totals.weight) + 1) * len(value.labels) ** 2
        totals.check_weights(value.weights, value.keys.searchsorted(firsts))


CELLS = CellCounts()


@dataclass(frozen=True)
class CellsAt(CellCounts, saved_as="cells_at_threshold"):
    """The cells of scores at the model's own threshold, so that no curve is needed.

    Its kernels check that the truth is 0 or 1, so that needs no pass of its own.
    """

    name = "cells_at_threshold"

    def summarise(self, rows: Rows) -> Cells:
        (truth, given), codes = self.read(rows), rows.codes
        scores, cut = decisions(given, rows.threshold)
        columns = truth, scores, rows.weights
        with suppress(BadRows):
            if codes is None:
                pieces = map_rows(
                    partial(counting.count_binary, threshold=cut), len(truth), *columns
                )
                if None not in pieces:
                    cells = zip(*(own for own, _ in filter(None, pieces)), strict=True)
                    return Cells.of_two(Counts._make(map(sum, cells)), _DECISIONS)
            else:
                if (reached := _count_pairs(columns, codes, 2, cut)) is not None:
                    return Cells(_DECISIONS, *reached)
        split_classes(Labels(truth), 1, 0)  # which refuses any other label
        raise find_bad_input(truth, given, rows.weights)


CELLS_AT_THRESHOLD = CellsAt()


def _likely_width(targets: Targets) -> int:
    """Guess from a sample how many labels there are from 0 up, to save a pass."""
    if targets.names is not None:
        return len(targets.names)
    step = targets.n_rows // _SAMPLE + 1
    top = max(float(side[::step].max()) for side in targets.sides().values())
    return max(2, int(top) + 1) if 0 <= top < 2**31 else 2


def _named(targets: Targets) -> Targets:
    """Give the labels codes from 0 up."""
    if targets.names is not None:
        return targets
    sides = (factorize(Labels(side), name) for name, side in targets.sides().items())
    first, second = (Labels(codes, names) for names, codes in sides)
    true, pred, names = align(first, second, targets.arguments)
    return targets._replace(true=true, pred=pred, names=names)


def _count_densely(targets: Targets, codes: Codes, width: int) -> Cells | None:
    if width > 2 and codes.n_groups * width * width > 2 * targets.n_rows:
        return None
    reached = _count_pairs((targets.true, targets.pred, targets.weights), codes, width)
    return None if reached is None else Cells(targets.decode(np.arange(width)), *reached)


def _count_pairs(
    columns: tuple[Array, Array, Array | None], codes: Codes, width: int, cut: float | None = None
) -> tuple[Array, Floats] | None:
    """Return the keys and the weights of the cells that rows reach, unless a label is too large."""
    kernel, are_counts = partial(tables.count_pairs, threshold=cut), columns[2] is None
    arguments = len(columns[0]), [codes.n_groups * width * width], *columns, codes, width
    table = group_sums.sum_tables(
        kernel, *arguments, exact=are_counts, blank=0 if are_counts else -0.0
    )
    if table is None:
        return None
    return marked_cells(table, lambda own: own > 0 if are_counts else ~np.signbit(own))


def _count_sparsely(targets: Targets, codes: Codes, width: int) -> Cells:
    check_room(codes.n_groups, width)
    joint = joint_codes(codes, Codes(targets.true, width), Codes(targets.pred, width))
    keys, cells, sizes = number_integers(joint, len(joint))
    weights = sizes if targets.weights is None else group_sums.sum_weights(targets.weights, cells)
    return Cells(targets.decode(np.arange(width)), keys, weights.astype(np.float64))

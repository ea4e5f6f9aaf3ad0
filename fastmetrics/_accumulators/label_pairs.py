"""Runs the counting kernels over the true and predicted labels of one group."""

import operator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.cells import BINARY_LABELS, Cells, number_codes
from fastmetrics._accumulators.classes import ByClass, sum_by
from fastmetrics._inputs.errors import check_total_weight
from fastmetrics._inputs.targets import Targets
from fastmetrics._kernels import counting
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.long_curves import total_of
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows
from fastmetrics._results import Counts


def count(kernel: Any, targets: Targets, *options: Any) -> list[Any]:
    """Run a counting kernel over the pieces of the rows."""
    columns = targets.true, targets.pred, targets.weights
    try:
        return map_rows(kernel, targets.n_rows, *columns, *options)
    except BadRows:
        raise targets.find_bad_row() from None


class Binary(NamedTuple):
    """The counts of code 1 against code 0, and whether both occur."""

    counts: Counts
    has_both: bool


def count_binary(targets: Targets) -> Binary | None:
    """Count codes that are all 0 or 1, or else return None."""
    pieces = count(counting.count_binary, targets)
    if None in pieces:
        return None
    cells, ones = pieces[0]
    for more, more_ones in pieces[1:]:
        cells, ones = tuple(map(operator.add, cells, more)), ones + more_ones
    return Binary(Counts(*cells), 0 < ones < 2 * targets.n_rows)


def _count_sparse(targets: Targets, margins: bool) -> tuple[Array, Array, Floats]:
    pieces = count(counting.count_cells, targets, margins)
    columns = zip(*pieces, strict=True)
    first, second, weights = pieces[0] if len(pieces) == 1 else map(np.concatenate, columns)
    return first, second, weights


def count_cells(targets: Targets) -> Cells:
    """Count each pair of labels."""
    binary = count_binary(targets)
    if binary and binary.has_both:
        return Cells.of_two(binary.counts, targets.decode(BINARY_LABELS))
    true, pred, weights = _count_sparse(targets, margins=False)
    codes, index = number_codes(np.concatenate([true, pred]))
    keys = index[: len(true)] * len(codes) + index[len(true) :]
    return Cells.collect(targets.decode(codes), keys, weights)


def count_classes(targets: Targets) -> ByClass:
    """Count each class against the rest, in memory that follows the classes and not their pairs."""
    codes, kinds, weights = _count_sparse(targets, margins=True)
    codes, index = number_codes(codes)
    tp, fn, _, fp = sum_by(4 * index + kinds, weights, 4 * len(codes)).reshape(-1, 4).T
    check_total_weight(total_of(np.concatenate([tp, fn])))
    return ByClass.from_margins(targets.decode(codes), tp, fp, fn)

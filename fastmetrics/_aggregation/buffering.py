"""What a merge buffer must know of each type of value that accumulators make.

A type that is not named here is safe: it counts as small, and is merged at once.
"""

import sys
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.by_class import CLASS_LIST, ClassCurves, CurvesByClass
from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.curves import Curves
from fastmetrics._accumulators.forecasts import LEVELS
from fastmetrics._accumulators.losses import MAX_CELLS
from fastmetrics._accumulators.moments import LabelledMoments
from fastmetrics._accumulators.pairs import Pairs
from fastmetrics._accumulators.queries import QuerySums
from fastmetrics._accumulators.scored import Scored
from fastmetrics._accumulators.sorted_curves import GROWTH, SortedCurves
from fastmetrics._accumulators.squares import cannot_overflow
from fastmetrics._accumulators.tagged import Tagged
from fastmetrics._inputs.labels import is_text
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes


def size(value: Any) -> int:
    """Return how many entries a value has beyond one for each group."""
    match value:
        case np.ndarray():
            return value.size - len(value)
        case Cells() | LabelledMoments():
            return len(value.keys)
        case Curves():
            sizes = [_curve_size(curves, value.max_bins) for curves, _ in value.parts]
            return sum(sizes) + _n_waiting(value) // GROWTH
        case Tagged():
            return _tagged_size(value)
        case CurvesByClass():
            return int(value.curves.n_groups) + size(value.curves)
        case Pairs():
            return value.n_rows
        case list():
            return sum(len(rows.scores) for rows, _ in value)
    return 0


def _n_waiting(value: Curves | Tagged) -> int:
    return sum([len(rows.scores) for rows, _ in value.waiting])


def _tagged_size(value: Tagged) -> int:
    """Rows wait as long as sorting them would free little memory, and under `max_bins` briefly."""
    if value.sorted is None:
        return _n_waiting(value) // (1 if value.max_bins else GROWTH)
    is_worthwhile = value.max_bins or not value.sorted.has_few_ties
    return len(value.sorted.scores) * (1 if is_worthwhile else GROWTH**2)


def _curve_size(curves: SortedCurves, max_bins: int | None) -> int:
    """Count some curves for more than their entries, so that rows wait longer.

    Sorting rows with few ties frees no memory, and a table of bins is costly to set up.
    """
    if max_bins and curves.n_groups == 1 and curves.dropped is not None:
        return GROWTH * max_bins
    return len(curves.bin_max) * (GROWTH if not max_bins and curves.has_few_ties else 1)


def signature(accumulator: Accumulator[Any], value: Any) -> tuple[Hashable, int]:
    """Return a value's merge signature or None, and the most groups for which that holds."""
    found: Hashable = None
    match value:
        case np.ndarray() if accumulator in (CLASS_LIST, LEVELS):
            found = _classes(value)
        case np.ndarray():
            n_bins = value.shape[1] if value.ndim == 2 else 1
            most = MAX_CELLS // N_BUCKETS // n_bins if n_bins > 1 else sys.maxsize
            return cannot_overflow(value) or None, most
        case Cells():
            found = is_text(value.labels)
        case Curves() | Tagged():
            found = _type_of_scores(value)
        case CurvesByClass() if isinstance(accumulator, ClassCurves):
            scores = _type_of_scores(value.curves)
            most = accumulator.max_curves // max(len(value.classes), 1)
            return scores and (_classes(value.classes), scores), most
        case LabelledMoments() if cannot_overflow(value.moments):
            found = is_text(value.labels)
        case Pairs():
            found = True
        case QuerySums():
            found = cannot_overflow(value.within) or None
    return found, sys.maxsize


def _classes(labels: Array) -> Hashable:
    are_numbers = labels.dtype.kind in "iub"
    return (labels.dtype, labels.tobytes()) if are_numbers else tuple(labels.tolist())


def _type_of_scores(value: Curves | Tagged) -> str | None:
    """Floats of any width rank together, and so do integers of one type."""
    runs = [rows.scores for rows, _ in value.waiting]
    if isinstance(value, Curves):
        runs += [own.bin_max for own, _ in value.parts]
    elif value.sorted is not None:
        runs.append(value.sorted.scores)
    types = {"f" if run.dtype.kind == "f" else run.dtype.str for run in runs}
    return types.pop() if len(types) == 1 else None


def detached(value: Any) -> Any:
    """Copy any rows that a value still reads in place."""
    if type(value) is CurvesByClass:
        return value._replace(curves=detached(value.curves))
    if type(value) not in (Curves, Tagged) or not value.waiting:
        return value
    waiting = [_copied_rows(*batch) for batch in value.waiting]
    if type(value) is Curves:
        return Curves(value.n_groups, value.max_bins, value.parts, waiting)
    return replace(value, waiting=waiting)


def _copied_rows(rows: Scored, codes: Codes | None) -> tuple[Scored, Codes | None]:
    positive, scores, weights = rows
    if codes:
        codes = Codes(grouped.groups_of(codes, np.int32), codes.n_groups)
    return Scored(positive, scores.copy(), None if weights is None else weights.copy()), codes


def flushed(value: Any) -> Any:
    """Sort any rows that a value holds, and let go of them."""
    match value:
        case Curves():
            return Curves.holding(value.bins, value.max_bins)
        case Tagged():
            return Tagged(value.n_groups, value.max_bins, value.entries)
        case CurvesByClass():
            return value._replace(curves=flushed(value.curves))
    return value

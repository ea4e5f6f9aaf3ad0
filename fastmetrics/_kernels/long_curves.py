"""Measures one long curve on all threads, a stretch at a time, so that bytes widen in the cache."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from fastmetrics._kernels import curves, measures
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pool import map_tasks

LONG = 1 << 18  # entries


def stretches(n_entries: int) -> Array:
    """Return offsets that cut a curve as if into groups."""
    return np.append(np.arange(0, n_entries, LONG // 2), n_entries)


def _by_stretch(task: Callable[[int, Array, Array], object], pos: Array, neg: Array) -> Floats:
    edges = stretches(len(pos)).tolist()
    parts = list(map(slice, edges, edges[1:]))
    return np.array(map_tasks(lambda i: task(i, pos[parts[i]], neg[parts[i]]), len(parts)), float)


def total_of(weights: Array) -> float:
    """Return the sum of counts in bytes, or of weights, to infinity if need be."""
    if weights.dtype != np.uint8:
        return curves.total(np.ascontiguousarray(weights))
    return int(weights.sum(dtype=np.uint32 if len(weights) <= LONG else np.uint64))


def class_totals(pos: Array, neg: Array) -> tuple[Floats, Floats]:
    """Return the weight of each class in each stretch."""
    totals = _by_stretch(lambda _, p, q: (total_of(p), total_of(q)), pos, neg)
    positives, negatives = totals.T.copy()
    return positives, negatives


def _positives(pos: Array, neg: Array) -> float:
    return math.fsum(class_totals(pos, neg)[0])


def _area(pos: Array, neg: Array) -> float:
    def own_area(_: int, p: Array, q: Array) -> float:
        offsets = np.array([0, len(p)], np.int64)
        if p.dtype == np.uint8:
            return float(measures.areas_of_counts(offsets, p, q)[0])
        return float(measures.measure("area", 0, offsets, p, q)[0])

    sides, inner = class_totals(pos, neg), np.nan_to_num(_by_stretch(own_area, pos, neg))
    totals = list(map(curves.total, sides))
    return area_of_ranges(*sides, inner, *totals) if all(totals) else math.nan


def _average_precision(pos: Array, neg: Array) -> float:
    tps, fps = map(curves.running_totals, class_totals(pos, neg))

    def own_sum(i: int, *sides: Array) -> float:
        p, q = (side.astype(np.float64, copy=False) for side in sides)
        return curves.precision_sum(p, q, tps[i], fps[i])

    return min(1.0, math.fsum(_by_stretch(own_sum, pos, neg)) / tps[-1]) if tps[-1] else math.nan


def area_of_ranges(
    pos: Floats, neg: Floats, inner: Floats | None, positives: float, negatives: float
) -> float:
    """Return the area under the ROC curve. `inner` has the own area of each entry, if not 1/2."""
    ordered, tied, scaled = curves.pair_weights(pos, neg)
    pairs = Fraction(scaled[0]) * Fraction(scaled[1])
    if inner is None:
        within = sum(map(Fraction, tied)) / (2 * pairs)
    else:
        within = Fraction(math.fsum((pos / positives * (neg / negatives) * inner).tolist()))
    return min(1.0, float(sum(map(Fraction, ordered)) / pairs + within))


MEASURES = {"positives": _positives, "area": _area, "average_precision": _average_precision}

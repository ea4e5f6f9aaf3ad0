"""The population stability index: how far scores have moved over the deciles of earlier ones."""

from functools import partial

import numpy as np

from fastmetrics._accumulators.curves import CURVES, ScoreCurves
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._kernels import grouped, measures
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.metric import FROM_ZERO, Metric
from fastmetrics._metrics.recipes import drift
from fastmetrics._metrics.values import VALUE_CURVES

_DECILES = np.arange(1, 10) / 10
_FLOOR = 1e-4


def _shares(bins: SortedCurves, scores: Array, cuts: Floats) -> Floats:
    """Return each group's share of the weight between its cuts, with its entries at `scores`."""
    pos, neg, values = (a.astype(np.float64, copy=False) for a in (*bins.curve[1:], scores))
    weights = measures.weights_between(bins.offsets, pos, neg, values, np.ascontiguousarray(cuts))
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares


def _terms(now: Floats, before: Floats) -> Floats:
    now, before = np.maximum(now, _FLOOR), np.maximum(before, _FLOOR)
    terms: Floats = (now - before) * np.log(now / before)
    return terms


def _between(least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Bound each bin's share, given bounds on the shares up to each cut."""
    least, most = (np.pad(ends, [(0, 0), (1, 1)], constant_values=(0, 1)) for ends in (least, most))
    return least[:, 1:] - most[:, :-1], most[:, 1:] - least[:, :-1]


def _up_to(bins: SortedCurves, scores: Array, cuts: Floats) -> Floats:
    """Return each group's share of the weight up to each of its cuts."""
    return _shares(bins, scores, cuts).cumsum(axis=1)[:, :-1]


def _stability(
    now: SortedCurves, before: SortedCurves, places: Array
) -> tuple[Floats, Floats, Floats]:
    """Return the index of each group, and the least and most that merged scores leave open.

    `places` gives each group's among those `before`, or -1. Where several deciles fall on one
    score, the first is moved just below it, so that the score has a bin of its own.
    """
    find = partial(measures.quantile_entries, _DECILES)
    entries = grouped.map_curves(find, before.offsets, before.curve) + before.offsets[:-1, None]
    lowest, bin_max = (np.append(s, 0.0)[entries] for s in (before.curve.scores, before.bin_max))
    repeats = np.diff(entries, append=-2) == 0
    with np.errstate(over="ignore"):
        below = np.nextafter(lowest, -np.inf)
    cuts = np.where(repeats & (np.diff(entries, prepend=-2) != 0), below, bin_max)
    known = (places >= 0)[:, np.newaxis]
    earlier = np.where(known, _shares(before, before.curve.scores, cuts)[places], np.nan)
    index = _terms(_shares(now, now.curve.scores, cuts[places]), earlier).sum(axis=1)
    if now.dropped is None and before.dropped is None:
        return index, index, index
    merged = lowest < bin_max  # so the true cut lies anywhere in that bin, or just below it
    least_cuts = np.where(merged, np.where(repeats, below, lowest), cuts)
    most_cuts = np.where(merged, bin_max, cuts)
    at_least = _up_to(now, now.bin_max, least_cuts[places])
    low, high = _between(at_least, _up_to(now, now.curve.scores, most_cuts[places]))
    was_least, was_most = (_up_to(before, before.curve.scores, c) for c in (least_cuts, most_cuts))
    was_low, was_high = (
        np.where(known, ends[places], np.nan)
        for ends in _between(np.where(merged & ~repeats, _DECILES, was_least), was_most)
    )
    nearest = np.clip(was_low, low, high)
    least = _terms(nearest, np.clip(nearest, was_low, was_high))
    most = np.maximum(_terms(low, was_high), _terms(high, was_low))
    return index, np.minimum(least.sum(axis=1), index), np.maximum(most.sum(axis=1), index)


def _psi(source: ScoreCurves) -> Metric:
    recipe = drift(lambda now, before, places: _stability(now.bins, before.bins, places), source)
    return Metric("psi", "the population stability index", "lower", FROM_ZERO, recipe)


OF_SCORES, OF_VALUES = _psi(CURVES), _psi(VALUE_CURVES)

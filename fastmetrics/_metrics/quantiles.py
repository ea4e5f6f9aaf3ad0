"""Quantiles of weighted values, by the averaged inverted CDF."""

import math

import numpy as np

from fastmetrics._accumulators.curves import Curves
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._kernels import grouped, quantiles
from fastmetrics._kernels.layout import Array, Floats

_SAMPLE = 1 << 15  # entries, from which a quantile of all rows is bracketed


def of_groups(curves: Curves, share: float) -> Floats:
    """Return one quantile of each group."""
    if (pooled := curves.pooled()) and (found := _without_sorting(pooled, share)) is not None:
        return found
    bins = curves.bins
    values, weights = bins.middles(), bins.curve.neg

    def find(offsets: Array, part: slice) -> Floats:
        shares = np.broadcast_to(float(share), len(offsets) - 1)
        return quantiles.find(
            offsets, values[part], weights[part].astype(float, copy=False), shares
        )

    return grouped.map_stretches(find, bins.offsets)


def at_shares(bins: SortedCurves, shares: Floats) -> Floats:
    """Return each group's quantile at a share of its own."""
    weights = bins.curve.neg.astype(float, copy=False)
    return quantiles.find(bins.offsets, bins.middles(), weights, shares)


def _without_sorting(pooled: SortedCurves, share: float) -> Floats | None:
    """Sort only the values of all groups that lie near the quantile, as a sample places it.

    This is Floyd and Rivest's selection. It returns None if the sample has misled it.
    """
    values, _, weights = pooled.curve
    if len(values) < 4 * _SAMPLE:
        return None
    chosen = np.sort(np.random.default_rng(0).integers(0, len(values), _SAMPLE))
    margin = 4 * math.sqrt((share * (1 - share) + 1 / _SAMPLE) / _SAMPLE)
    sample = _sorted(np.array([values[chosen], weights[chosen]]))
    low, high = (_of_sorted(sample, own) for own in (share - margin, share + margin))
    inside, below, above = quantiles.gather_between(pooled.offsets, values, weights, low, high)
    outside = np.array([[-np.inf, np.inf], [below, above]])
    found = _of_sorted(_sorted(np.hstack([inside, outside[:, outside[1] > 0]])), share)
    return np.array([found]) if math.isfinite(found) else None


def _sorted(table: Floats) -> Floats:
    """Put a row of values and a row of weights in the order of a curve."""
    return table.take(np.argsort(-table[0]), axis=1)


def _of_sorted(table: Floats, share: float) -> float:
    """Return a quantile of such a table. A share beyond 0 or 1 gives infinity."""
    if not 0 <= share <= 1:
        return math.copysign(math.inf, share)
    values, weights = table
    return float(quantiles.find(np.array([0, len(values)]), values, weights, np.array([share]))[0])

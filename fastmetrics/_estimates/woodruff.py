"""Intervals of quantiles, by Woodruff's method.

The share of the weight that lies below the estimate has an interval like any other share. The
quantiles at its two ends are the ends of the estimate.
"""

import numpy as np

from fastmetrics._accumulators.buckets import others
from fastmetrics._accumulators.curves import Curves
from fastmetrics._accumulators.tagged import Tagged
from fastmetrics._estimates import jackknife
from fastmetrics._estimates.estimate import Ends, Estimate
from fastmetrics._estimates.jackknife import Replicates, effective_buckets
from fastmetrics._kernels import quantiles
from fastmetrics._kernels.layout import N_BUCKETS, Floats
from fastmetrics._metrics.quantiles import at_shares
from fastmetrics._metrics.recipes import ANY_SHARE
from fastmetrics._results import Interval

_LEVEL_OF_SLOPE = 0.95


def add_interval(estimate: Estimate, curves: Curves, by_bucket: Tagged, of_rows: bool) -> None:
    """Give the estimate of a quantile its interval, and replicates for contrasts and formulas.

    A quantile without one bucket moves in jumps. So the replicates are those of the share, times
    the slope of the quantile function.
    """
    value, share = estimate.value, np.full(len(estimate.value), estimate.recipe.quantile)
    below, tied, above = quantiles.weigh_around(by_bucket.entries, value)
    total = below + tied + above
    size = np.minimum(effective_buckets(below + tied), effective_buckets(above + tied))

    def shifts(part: Floats) -> Floats:
        """Return how far the share of some weights moves without each bucket."""
        left_out = (others(part.ravel()) / others(total.ravel())).reshape(-1, N_BUCKETS).T
        moves: Floats = left_out - part.sum(axis=1) / total.sum(axis=1)
        return moves

    sides = [
        Replicates(share + shifts(part), size, None, of_rows) for part in (below, below + tied)
    ]

    def shares_at(level: float) -> tuple[Floats, Floats]:
        lower, upper = (jackknife.interval(share, own, ANY_SHARE, level, False) for own in sides)
        return lower.low, upper.high

    def interval(level: float) -> Ends:
        ends = (at_shares(curves.bins, own) for own in shares_at(level))
        return Ends.around(Interval(value, *ends), estimate.bounds)

    least, most = shares_at(_LEVEL_OF_SLOPE)
    slope = (at_shares(curves.bins, most) - at_shares(curves.bins, least)) / (most - least)
    estimate.interval = interval
    estimate.replicates = Replicates(value - slope * shifts(below + tied / 2), size, None, of_rows)

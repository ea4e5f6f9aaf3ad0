"""Bounded memory for a ranking: scores that share the leading bits of their key share a bin.

The number of dropped bits is the least that fits the limit. That depends only on the set of
scores, so states add in any order with the same result. A bin keeps its lowest and highest score.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics._kernels import curves
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.ranks import Curve
from fastmetrics._states.curve import class_weights, merge

EXACT = -1


class Bins(NamedTuple):
    """A curve over the lowest score of each bin, the highest of each, and the bits dropped."""

    curve: Curve
    tops: Array
    dropped: int = EXACT

    def coarsen(self, max_bins: int | None, least: int) -> "Bins":
        """Drop at least `least` bits, and as many more as the limit needs."""
        scores, pos, neg = self.curve
        if max_bins is None or not len(scores) or (least == EXACT and len(scores) <= max_bins):
            return self
        levels = curves.bin_levels(scores)
        n_bins = len(scores) - np.bincount(levels, minlength=65).cumsum()
        dropped = max(least, int(np.argmax(n_bins <= max_bins)))
        starts = np.flatnonzero(np.concatenate([[True], levels > dropped]))
        lowest = scores[np.append(starts[1:], len(scores)) - 1]
        with np.errstate(over="ignore"):
            curve = Curve(lowest, np.add.reduceat(pos, starts), np.add.reduceat(neg, starts))
        return Bins(curve, np.maximum.reduceat(self.tops, starts), dropped)

    def merge(self, other: "Bins", max_bins: int | None) -> "Bins":
        """Add two sets of bins."""
        least = max(self.dropped, other.dropped)
        curve = merge(self.curve, other.curve)
        tops = curve.scores
        if least != EXACT:
            tops, ascending = tops.copy(), -curve.scores
            for side in (self, other):
                at = np.searchsorted(ascending, -side.curve.scores)
                tops[at] = np.maximum(tops[at], side.tops)
        return Bins(curve, tops, least).coarsen(max_bins, least)

    def uncertain_share(self) -> float:
        """Return the share of (positive, negative) pairs whose order a bin has lost."""
        if self.dropped == EXACT:
            return 0.0
        scores, pos, neg = self.curve
        positives, negatives = class_weights(pos, neg)
        mixed = self.tops > scores
        return float((pos[mixed] / (positives or 1) * (neg[mixed] / (negatives or 1))).sum())

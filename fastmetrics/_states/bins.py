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

    def extremes(self) -> tuple[Curve, Curve]:
        """Return the worst and the best curve that the rows of these bins could make."""
        (lowest, pos, neg), mixed = self.curve, self.tops > self.curve.scores
        scores = np.column_stack([self.tops, lowest]).ravel()

        def arranged(pos_on_top: Array) -> Curve:
            neg_on_top = mixed & ~pos_on_top
            sides = [
                np.column_stack([weights * on_top, weights * ~on_top]).ravel()
                for weights, on_top in [(pos, pos_on_top), (neg, neg_on_top)]
            ]
            kept = sides[0] + sides[1] > 0
            return Curve(scores[kept], sides[0][kept], sides[1][kept])

        return arranged(np.zeros_like(mixed)), arranged(mixed)

    def precision_from_ties(self) -> float:
        """Bound the average precision that the worst curve owes to tying a bin's positives.

        Untied, their precision climbs to that of the last along a concave path.
        """
        _, pos, neg = self.curve
        tp, fp = pos.cumsum(), neg.cumsum()
        first = tp - pos + 1
        climb = (tp / (tp + fp) - first / (first + fp))[self.tops > self.curve.scores]
        return float(climb @ pos[self.tops > self.curve.scores] / 2 / (tp[-1] or 1))

    def uncertain_share(self) -> float:
        """Return the share of (positive, negative) pairs whose order a bin has lost."""
        if self.dropped == EXACT:
            return 0.0
        scores, pos, neg = self.curve
        positives, negatives = class_weights(pos, neg)
        mixed = self.tops > scores
        return float((pos[mixed] / (positives or 1) * (neg[mixed] / (negatives or 1))).sum())

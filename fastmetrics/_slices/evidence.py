"""How surely a box is worse than the rest, where the rows of one bucket belong together."""

from typing import NamedTuple

import numpy as np

from fastmetrics._estimates.jackknife import Replicates, StandardError, effective_buckets
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics.intervals import z_score
from fastmetrics._slices.losses import HALF, Loss


def _with_left_out(sums: Floats) -> Floats:
    """Return the total of some sums by bucket, and then that without each bucket."""
    total = sums.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - sums])


def least_error(inside: Floats, total: Floats, variance: float) -> float:
    """Return the standard error of a gap in the mean loss of independent rows, given two cells."""
    spread = sum(cell[2] / cell[0] ** 2 for cell in (inside, total - inside))
    return float(np.sqrt(variance * spread))


def z_of_losses(inside: Floats, total: Floats, modelled_error: float) -> float:
    """Return the z of the gap in the mean loss, given cells by bucket. It is never below 0.

    The jackknife of 32 buckets is noisy, and would favour boxes whose buckets agree by chance. But
    only it sees that a few units make the gap. So it counts where it is the larger, and by half.
    """
    own, rest = (_with_left_out(cells) for cells in (inside, total - inside))
    gaps = own[:, 1] / own[:, 0] - rest[:, 1] / rest[:, 0]
    variance, modelled = gaps[1:].var() * (HALF - 1), modelled_error**2
    z = gaps[0] / np.sqrt(np.maximum(modelled, (variance + modelled) / 2))
    return float(z) if z > 0 else 0


class Measurement(NamedTuple):
    """The metric on the held-out rows of a box, and on the other held-out rows."""

    value: float
    rest: float
    sign: int  # as for `Loss`
    error: StandardError  # of the gap, by the jackknife
    least_error: float
    binning_error: float

    @classmethod
    def of(cls, loss: Loss, inside: Floats, total: Floats, least_error: float) -> "Measurement":
        """Estimate it from the results of `Loss.sums`."""
        sides = inside, total - inside
        each = np.array([loss.values(_with_left_out(own)) for own in sides])
        values, rests = (each * loss.signs).sum(axis=-1)
        sizes = [effective_buckets(loss.denominators(own).clip(0), HALF) for own in sides]
        gaps, size = (values - rests)[:, np.newaxis], np.abs(each[:, 0]).sum()
        error = StandardError.of(
            gaps[0], Replicates(gaps[1:], np.min(sizes, keepdims=True)[0]), size
        )
        binning_error = sum(loss.binning_error(own.sum(axis=0)) for own in sides)
        least_error = max(least_error * loss.unit, 1e-9 * size)
        return cls(float(values[0]), float(rests[0]), loss.sign, error, least_error, binning_error)

    @property
    def gap(self) -> float:
        """The value less the rest."""
        return self.value - self.rest

    def margin(self, level: float) -> float:
        """Return half the width of the gap's interval, which is NaN for too few buckets."""
        least = z_score(level) * self.least_error
        return (
            float(np.maximum(self.error.margins(level, False)[0].item(), least))
            + self.binning_error
        )

    def is_worse(self, false_alarms: float) -> bool:
        """Test it, with this chance of saying yes where it is no worse."""
        return self.sign * self.gap > self.margin(1 - 2 * false_alarms)

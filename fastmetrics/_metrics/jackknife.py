"""Intervals from the values that a metric takes without each bucket of the rows in turn.

This is Kott's delete-a-group jackknife, with Student's t. Arrays have a value for each line.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmetrics._kernels.layout import N_BUCKETS, Array, Floats
from fastmetrics._metrics.entry import Recipe
from fastmetrics._metrics.intervals import z_score
from fastmetrics._results import Interval

LEAST_BUCKETS = 5
"""The effective number below which an interval is undefined."""

_FEW_BUCKETS = 12
_ROUNDING = 1e-11  # replicates that differ by less, for their size, are equal


class Spread(NamedTuple):
    """The replicates, whose first axis is the bucket, and the effective buckets behind them."""

    replicates: Floats
    support: Floats
    slack: Floats  # a margin for what the replicates cannot show
    optimism: Floats  # how far the estimate may run high, which lowers the low end in proportion


def effective_buckets(weights: Floats) -> Floats:
    """Return Kish's number for each group: so many equal buckets would weigh as evenly."""
    table = weights.reshape(-1, N_BUCKETS)
    shares = table / table.sum(axis=1, keepdims=True)
    number: Floats = np.nan_to_num(1 / (shares * shares).sum(axis=1))
    return number


def _effective_units(support: Floats) -> Floats:
    """Estimate their number, on the low side: the more were hashed, the more even the buckets."""
    return np.maximum(support, 0.7 * (N_BUCKETS - 1) / np.maximum(N_BUCKETS / support - 1, 1e-9))


def unseen_share(support: Floats, level: float) -> Floats:
    """Return the share of all units that may be of a kind that the sample lacks."""
    share: Floats = -np.expm1(math.log((1 - level) / 2) / _effective_units(support))
    return share


class _Error(NamedTuple):
    """The standard error, which is 0 if no bucket matters; its degrees of freedom; and the bias."""

    standard: Floats
    df: Floats
    bias: Floats

    @classmethod
    def of(cls, estimates: Floats, spread: Spread, size: Floats) -> "_Error":
        """Where a few buckets make most of the variance, Satterthwaite's rule counts only those.

        Few buckets also leave an estimate skewed and biased. Simulations set the factor for that.
        """
        gaps = spread.replicates - estimates
        shift = gaps.mean(axis=0)
        gaps -= shift
        widest = np.abs(gaps).max(axis=0)
        squares = np.square(gaps / widest)
        total = squares.sum(axis=0)
        df = 2 / np.maximum(np.square(squares / total).sum(axis=0) - 1 / N_BUCKETS, 0)
        standard = widest * np.sqrt(total * (1 - 1 / N_BUCKETS)) * (1 + (3 / spread.support) ** 2)
        standard = np.where(widest <= _ROUNDING * size, 0, standard)
        standard = np.where(spread.support >= LEAST_BUCKETS - 1e-9, standard, np.nan)
        return cls(standard, np.fmin(df, spread.support - 1), (N_BUCKETS - 1) * shift)

    def margins(self, level: float, of_classes: bool) -> tuple[Floats, Floats]:
        """Return how far the ends lie below and above. A mean over classes may be biased."""
        from scipy.special import stdtrit

        margin = stdtrit(np.maximum(self.df, 1), (1 + level) / 2) * self.standard
        if not of_classes:
            return margin, margin
        bias = np.where(self.standard > 0, self.bias, 0)
        margin = np.where(np.abs(bias) <= 2 * self.standard, margin, np.nan)
        return margin + np.maximum(bias, 0), margin - np.minimum(bias, 0)


def _moved(estimates: Floats, step: Floats, least: float, most: float) -> Floats:
    """Take a step on a scale without bounds: the logit's, the logarithm's or the plain one."""
    above, below = estimates - least, most - estimates
    if math.isfinite(least) and math.isfinite(most):
        odds = below / above * np.exp(-step * (1 / above + 1 / below))
        return least + (most - least) / (1 + odds)
    if math.isfinite(least):
        return least + above * np.exp(step / above)
    return most - below * np.exp(-step / below) if math.isfinite(most) else estimates + step


def interval(
    estimates: Floats, spread: Spread, recipe: Recipe, level: float, of_classes: bool, of_rows: bool
) -> Interval:
    """Return the interval of a metric. `of_rows` says that each unit is a single row."""
    least, most = recipe.bounds
    error = _Error.of(estimates, spread, np.abs(estimates))
    down, up = error.margins(level, of_classes and not recipe.most_bias)
    if recipe.most_bias:
        down = down + recipe.most_bias(spread.support) * error.standard
    low, high = _moved(estimates, -down, least, most), _moved(estimates, up, least, most)
    if recipe.most_bias:  # the truth may be 0, which that scale never reaches
        low = np.minimum(low, estimates - down)
    varies = (error.standard != 0) & (estimates > least) & (estimates < most)
    is_share = bool(recipe.interval or recipe.trials)
    flat = np.where(is_share & (error.standard >= 0), estimates, np.nan)
    low, high = np.where(varies, low, flat), np.where(varies, high, flat)
    if math.isfinite(most - least):  # a few units, or single rows, may lack an extreme kind
        doubtful = ~varies | (spread.support < _FEW_BUCKETS) | (of_rows and is_share)
        unseen = doubtful * unseen_share(spread.support, level)
        low = np.minimum(low, estimates - unseen * (estimates - least))
        high = np.maximum(high, estimates + unseen * (most - estimates))
    if recipe.optimism:
        low = low * np.where(estimates > 0, 1 - spread.optimism / estimates, 1)
    low, high = low - spread.slack, high + spread.slack
    return Interval(estimates, np.clip(low, least, estimates), np.clip(high, estimates, most))


def paired(
    first: Interval,
    second: Interval,
    spreads: tuple[Spread, Spread],
    level: float,
    of_classes: bool,
) -> Interval:
    """Return the interval of one model less another, which share their buckets.

    It leans as the interval of the model that makes more of its variance does. That of a mean over
    classes also leans as the buckets' own differences do, since a rare class skews them.
    """
    change, (own, other) = first.estimate - second.estimate, spreads
    gaps, support = own.replicates - other.replicates, np.minimum(own.support, other.support)
    spread = Spread(gaps, support, *np.zeros((2, len(support))))
    error = _Error.of(change, spread, np.abs(first.estimate) + np.abs(second.estimate))
    gaps = (gaps - gaps.mean(axis=0)) / error.standard
    squares = (gaps * gaps).sum(axis=0)
    part = (gaps * (own.replicates - first.estimate) / error.standard).sum(axis=0)
    part = np.clip(part / squares, 0, 1)
    lean = np.nan_to_num(part * _lean(first) - (1 - part) * _lean(second))
    skewness = np.nan_to_num((gaps * gaps * gaps).sum(axis=0) / squares**1.5) if of_classes else 0
    unseen = _unseen_part(support, (error.df < support / 2) & (not of_classes))

    def widened(margin: Floats, side: int, if_independent: Floats) -> Floats:
        skew = np.maximum(side * skewness, 0) * z_score(level) / 2
        margin = margin * np.maximum(1 + side * lean, skew + np.hypot(1, skew))
        least = unseen * if_independent
        return np.where(error.standard == 0, least, np.maximum(margin, np.nan_to_num(least)))

    (down, up), (_, low, high) = error.margins(level, of_classes), independent(first, second)
    down, up = widened(down, 1, change - low), widened(up, -1, high - change)
    return Interval(change, change - down, change + up)


def _unseen_part(support: Floats, is_concentrated: Array) -> Floats:
    """Return the least margin of a change, as a share of that of two independent models.

    The sample may lack the few units that tell the models apart. So they are taken as independent
    in one bucket, or in 16 units where a bucket has more. If a few buckets make most of the
    variance, such units probably exist, and the margin is half as wide again. Simulations set both.
    """
    part: Floats = 1 / np.sqrt(np.maximum(support, _effective_units(support) / 16))
    return part * np.where(is_concentrated, 1.5, 1)


def _lean(interval: Interval) -> Floats:
    """Return 1 for an interval that lies wholly below its estimate, and -1 for one above."""
    estimates, low, high = interval
    lean: Floats = (2 * estimates - low - high) / (high - low)
    return lean


def independent(first: Interval, second: Interval) -> Interval:
    """Return the interval of a difference from those of its two sides, as Zou and Donner do."""
    change = first.estimate - second.estimate
    down = np.hypot(first.estimate - first.low, second.high - second.estimate)
    up = np.hypot(first.high - first.estimate, second.estimate - second.low)
    return Interval(change, change - down, change + up)

"""Intervals from the values that a metric takes without each bucket of the rows in turn.

This is Kott's delete-a-group jackknife, with Student's t. Arrays have a value for each group.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._kernels.layout import N_BUCKETS, Array, Floats
from fastmetrics._metrics.intervals import z_score
from fastmetrics._metrics.recipes import Recipe
from fastmetrics._results import Interval

MIN_EFFECTIVE_SIZE = 5
"""The effective number below which an interval is undefined."""

_FEW_BUCKETS = 12
_ROUNDING = 1e-11  # replicates that differ by less, for their size, are equal


class Replicates(NamedTuple):
    """A metric without each bucket in turn, and what else its interval rests on."""

    values: Floats  # whose first axis is the bucket
    effective_size: Floats  # the effective number of buckets in each group
    optimism: Floats | None = None  # how far the estimate may run high
    units_are_rows: bool = False
    extra_margin: Callable[[float], Floats] | None = None  # by level, for rare classes


def effective_buckets(weights: Floats, n_buckets: int = N_BUCKETS) -> Floats:
    """Return Kish's effective sample size for each group, counted in buckets."""
    table = weights.reshape(-1, n_buckets)
    shares = table / table.sum(axis=1, keepdims=True)
    number: Floats = np.nan_to_num(1 / (shares * shares).sum(axis=1))
    return number


def _effective_units(effective_size: Floats) -> Floats:
    """Estimate the number of units, cautiously: the more there are, the more even the buckets."""
    unevenness = np.maximum(N_BUCKETS / effective_size - 1, 1e-9)
    return np.maximum(effective_size, 0.7 * (N_BUCKETS - 1) / unevenness)


def rule_of_three(effective_size: Floats, level: float) -> Floats:
    """Return the share of units that may be of a kind that the sample lacks: 3.7 / n at 95%."""
    share: Floats = -np.expm1(math.log((1 - level) / 2) / _effective_units(effective_size))
    return share


class StandardError(NamedTuple):
    """The standard error, which is 0 if no bucket matters; its degrees of freedom; and the bias."""

    standard: Floats
    df: Floats
    bias: Floats
    skewness: Floats  # of what the buckets add to the estimate

    @classmethod
    def of(cls, estimates: Floats, replicates: Replicates, size: Floats) -> "StandardError":
        """Estimate it. `size` is that of the numbers whose rounding the replicates have.

        Where a few buckets make most of the variance, Satterthwaite's rule counts only those.
        Few buckets also leave an estimate skewed and biased. Simulations set the factor for that.
        """
        gaps = replicates.values - estimates
        shift = gaps.mean(axis=0)
        gaps -= shift
        widest = np.abs(gaps).max(axis=0)
        squares = np.square(gaps / widest)
        total = squares.sum(axis=0)
        df = 2 / np.maximum(np.square(squares / total).sum(axis=0) - 1 / len(gaps), 0)
        n_buckets = replicates.effective_size
        standard = widest * np.sqrt(total * (1 - 1 / len(gaps))) * (1 + (3 / n_buckets) ** 2)
        standard = np.where(widest <= _ROUNDING * size, 0, standard)
        standard = np.where(n_buckets >= MIN_EFFECTIVE_SIZE - 1e-9, standard, np.nan)
        skewness = np.nan_to_num(-(squares * (gaps / widest)).sum(axis=0) / total**1.5)
        return cls(standard, np.fmin(df, n_buckets - 1), (len(gaps) - 1) * shift, skewness)

    def for_skew(self, margin: Floats, side: int, level: float, effective_size: Floats) -> Floats:
        """Lengthen a margin on the long side, by the first term of Edgeworth's expansion.

        A sample that lacks the far tail shows too little skewness. That matters beyond the level
        0.95, where some is added for a small sample. Simulations set how much.
        """
        z = z_score(level)
        hidden = 1.8 * max(z - 2, 0) / np.sqrt(_effective_units(effective_size))
        extra = np.maximum(side * self.skewness + hidden, 0) * (2 * z * z + 1) / 6
        return margin + extra * self.standard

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
    estimates: Floats, replicates: Replicates, recipe: Recipe, level: float, of_classes: bool
) -> Interval:
    """Return the interval of a metric. `of_classes` says that it covers several classes."""
    least, most = recipe.range
    error = StandardError.of(estimates, replicates, np.abs(estimates))
    down, up = error.margins(level, of_classes and not recipe.jackknife.max_bias)
    if recipe.jackknife.max_bias:
        down = down + recipe.jackknife.max_bias(replicates.effective_size) * error.standard
    low, high = _moved(estimates, -down, least, most), _moved(estimates, up, least, most)
    if recipe.jackknife.is_skewed:
        longer = partial(error.for_skew, level=level, effective_size=replicates.effective_size)
        low = np.minimum(low, estimates - longer(down, -1) * (least == -math.inf))
        high = np.maximum(high, estimates + longer(up, 1) * (most == math.inf))
    if recipe.jackknife.max_bias:  # the truth may be 0, which that scale never reaches
        low = np.minimum(low, estimates - down)
    varies = (error.standard != 0) & (estimates > least) & (estimates < most)
    is_share = bool(recipe.interval or recipe.jackknife.denominators)
    is_share |= recipe.jackknife.is_skewed and math.isfinite(most - least)
    flat = np.where(is_share & (error.standard >= 0), estimates, np.nan)
    low, high = np.where(varies, low, flat), np.where(varies, high, flat)
    if math.isfinite(most - least):  # a few units, or single rows, may lack an extreme kind
        doubtful = ~varies | (replicates.effective_size < _FEW_BUCKETS)
        doubtful |= replicates.units_are_rows and is_share
        share = doubtful * rule_of_three(replicates.effective_size, level)
        low = np.minimum(low, estimates - share * (estimates - least))
        high = np.maximum(high, estimates + share * (most - estimates))
    if recipe.jackknife.may_be_share:  # the units that the sample lacks may have 0, or 1
        share = rule_of_three(replicates.effective_size, level)
        reach = np.where(error.standard == 0, share * np.maximum(np.abs(estimates), 1), np.nan)
        low = np.where(varies, low, estimates - reach * (estimates != 0))
        high = np.where(varies, high, estimates + reach * (np.abs(estimates - 1) > _ROUNDING))
    if replicates.optimism is not None:
        low = low * np.where(estimates > 0, 1 - replicates.optimism / estimates, 1)
    if replicates.extra_margin:
        margin = replicates.extra_margin(level)
        low, high = low - margin, high + margin
    return Interval(estimates, np.clip(low, least, estimates), np.clip(high, estimates, most))


def paired(
    first: Interval, second: Interval, both: Sequence[Replicates], level: float, of_classes: bool
) -> Interval:
    """Return the interval of one model less another, which share their buckets.

    It leans as the interval of the model that makes more of its variance does. That of a mean over
    classes also leans as the buckets' own differences do, since a rare class skews them.
    """
    change, (own, other) = first.estimate - second.estimate, both
    gaps = own.values - other.values
    effective_size = np.minimum(own.effective_size, other.effective_size)
    replicates = Replicates(gaps, effective_size)
    error = StandardError.of(change, replicates, np.abs(first.estimate) + np.abs(second.estimate))
    gaps = (gaps - gaps.mean(axis=0)) / error.standard
    squares = (gaps * gaps).sum(axis=0)
    part = (gaps * (own.values - first.estimate) / error.standard).sum(axis=0)
    part = np.clip(part / squares, 0, 1)
    lean = np.nan_to_num(part * _lean(first) - (1 - part) * _lean(second))
    skewness = np.nan_to_num((gaps * gaps * gaps).sum(axis=0) / squares**1.5) if of_classes else 0
    floor = _least_share(effective_size, (error.df < effective_size / 2) & (not of_classes))

    def widened(margin: Floats, side: int, if_independent: Floats) -> Floats:
        skew = np.maximum(side * skewness, 0) * z_score(level) / 2
        margin = margin * np.maximum(1 + side * lean, skew + np.hypot(1, skew))
        least = floor * if_independent
        return np.where(error.standard == 0, least, np.maximum(margin, np.nan_to_num(least)))

    (down, up), (_, low, high) = error.margins(level, of_classes), correlated(first, second)
    down, up = widened(down, 1, change - low), widened(up, -1, high - change)
    return Interval(change, change - down, change + up)


def _least_share(effective_size: Floats, is_concentrated: Array) -> Floats:
    """Return the least margin of a change, as a share of that of two independent models.

    The sample may lack the few units that tell the models apart. So they are taken as independent
    in one bucket, or in 16 units where a bucket has more. If a few buckets make most of the
    variance, such units probably exist, and the margin is half as wide again. Simulations set both.
    """
    part: Floats = 1 / np.sqrt(np.maximum(effective_size, _effective_units(effective_size) / 16))
    return part * np.where(is_concentrated, 1.5, 1)


def _lean(interval: Interval) -> Floats:
    """Return 1 for an interval that lies wholly below its estimate, and -1 for one above."""
    estimates, low, high = interval
    lean: Floats = (2 * estimates - low - high) / (high - low)
    return lean


def standardised(replicates: Replicates) -> Floats:
    """Return the replicates such that the sum of the products of two is their correlation.

    Different rows are independent if each is a unit, so then every correlation is 0. Otherwise it
    stays as far from 1 as `paired` would keep it.
    """
    gaps = replicates.values - replicates.values.mean(axis=0)
    gaps = gaps / np.abs(gaps).max(axis=0)
    most = 1 - _least_share(replicates.effective_size, np.array(True)) ** 2
    scale = np.sqrt(most / np.square(gaps).sum(axis=0)) * (not replicates.units_are_rows)
    found: Floats = np.nan_to_num(gaps * scale, posinf=0, neginf=0)
    return found


def correlated(first: Interval, second: Interval, correlation: Floats | float = 0) -> Interval:
    """Return the interval of a difference from those of its two sides, as Zou and Donner do."""

    def margin(a: Floats, b: Floats) -> Floats:
        found = np.hypot(a - correlation * b, np.sqrt(1 - np.square(correlation)) * b)
        return np.where(np.isinf(a + b), np.inf, found)

    change = first.estimate - second.estimate
    down = margin(first.estimate - first.low, second.high - second.estimate)
    up = margin(first.high - first.estimate, second.estimate - second.low)
    return Interval(change, change - down, change + up)

"""The two operations on estimates. Each gives another estimate, with its own interval."""

from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._accumulators.classes import sum_by
from fastmetrics._estimates import jackknife
from fastmetrics._estimates.estimate import Bounds, Ends, Estimate, Index
from fastmetrics._estimates.jackknife import Replicates
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.recipes import Recipe, Reduction
from fastmetrics._results import Interval

Dependence: TypeAlias = Literal["paired", "correlated", "independent"]
"""Whether two estimates share their rows, only their buckets, or nothing."""


class Coarser(NamedTuple):
    """The index that is left without one key, and the place there of each value."""

    target: Index
    places: Array


def reduce(
    estimate: Estimate, onto: Coarser | None = None, present: Array | None = None
) -> Estimate:
    """Combine the values over a key, or by default over the classes of each group.

    The recipe's `reduction` says how. Replicates are combined bucket by bucket, and `present` may
    mark those that still exist without their bucket.
    """
    own, how = estimate.index, estimate.recipe.reduction
    index, mapping = onto or Coarser(Index.of_groups(own.groups, covers_classes=True), own.group)

    def combined(values: Floats, how: Reduction = how, present: Array | None = None) -> Floats:
        marks = None if present is None else present.T
        return _combine(values.T, mapping, index.groups.size, how, marks).T

    result = Estimate(index, combined(estimate.value), estimate.recipe, estimate.is_integer)
    if estimate.bounds:
        result.bounds = combined(estimate.bounds[0]), combined(estimate.bounds[1])
    if each := estimate.replicates:
        size = combined(each.effective_size, "mean of defined")
        optimism = None if each.optimism is None else combined(each.optimism)
        values = combined(each.values, present=present)
        result.replicates = Replicates(values, size, optimism, each.units_are_rows)
    elif estimate.interval:
        result.interval = result.undefined_ends  # ends do not average
    return result


def _combine(values: Floats, at: Array, size: int, how: Reduction, marks: Array | None) -> Floats:
    if how == "max":
        largest = np.full((size, *values.shape[1:]), -np.inf)
        np.maximum.at(largest, at, values)
        return largest
    is_defined = values == values
    counted = is_defined if how == "mean of defined" else np.ones(values.shape, bool)
    counted = counted if marks is None else counted & marks
    added = counted if how == "mean" else counted & is_defined
    total = sum_by(at, np.where(added, values, 0), size)
    return total if how == "sum" else total / sum_by(at, counted.astype(np.float64), size)


def contrast(
    estimate: Estimate, base: Estimate, dependence: Dependence, as_ratio: bool = False
) -> Estimate:
    """Subtract an estimate of the same index, or divide by it where both are positive."""
    recipe, scale = estimate.recipe, ContrastScale(as_ratio)
    value, reach, bounds = scale.contrast(estimate.value, base.value), scale.range(recipe), None
    if recipe.is_count and not as_ratio:  # the same weights may have been added in another order
        value = np.where(np.abs(value) < 1e-13 * estimate.value, 0, value)
    if estimate.bounds or base.bounds:
        own, other = (side.bounds or (side.value,) * 2 for side in (estimate, base))
        bounds = scale.contrast(own[0], other[1]), scale.contrast(own[1], other[0])

    def interval(level: float) -> Ends:
        first, second = scale.interval(estimate, level), scale.interval(base, level)
        both = [own for side in (estimate, base) if (own := scale.replicates(side))]
        if len(both) < 2 or dependence == "independent":
            found = jackknife.correlated(first, second)
        elif dependence == "paired":
            is_mean = estimate.index.covers_classes and not recipe.jackknife.max_bias
            found = jackknife.paired(first, second, both, level, is_mean)
        else:
            products = jackknife.standardised(both[0]) * jackknife.standardised(both[1])
            found = jackknife.correlated(first, second, products.sum(axis=0))
        return scale.ends(value, found.low, found.high, bounds).clip(*reach)

    is_integer = estimate.is_integer and base.is_integer and not as_ratio
    result = Estimate(estimate.index, value.clip(*reach), replace(recipe, range=reach), is_integer)
    return replace(result, bounds=bounds, interval=interval if estimate.has_interval else None)


class ContrastScale(NamedTuple):
    """The scale on which a contrast is a difference: the plain one, or else the logarithm."""

    as_ratio: bool

    def contrast(self, values: Floats, base: Floats) -> Floats:
        """Return the differences or the ratios."""
        if self.as_ratio:
            return np.where((values > 0) & (base > 0), values / base, np.nan)
        return values - base

    def range(self, recipe: Recipe) -> tuple[float, float]:
        """Return the least and the most that those can be."""
        reach = recipe.range[1] - recipe.range[0]
        return (0, np.inf) if self.as_ratio else (-reach, reach)

    def of(self, values: Floats) -> Floats:
        """Return some values of one side on this scale."""
        return np.log(np.maximum(values, 0)) if self.as_ratio else values

    def interval(self, estimate: Estimate, level: float) -> Interval:
        """Return the sampling interval of one side on this scale."""
        return Interval(*map(self.of, estimate.sampling_interval(level)))

    def replicates(self, estimate: Estimate) -> Replicates | None:
        """Return its replicates on this scale."""
        own = estimate.replicates
        return own and own._replace(values=self.of(own.values))

    def ends(self, value: Floats, low: Floats, high: Floats, bounds: Bounds | None) -> Ends:
        """Bring the interval of a contrast back from this scale."""
        if self.as_ratio:
            low, high = (np.where(value == value, np.exp(end), np.nan) for end in (low, high))
        return Ends.around(Interval(value, low, high), bounds)

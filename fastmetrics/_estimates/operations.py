"""The two operations on estimates. Each gives another estimate, with its own interval."""

from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from fastmetrics._accumulators.classes import sum_by
from fastmetrics._estimates import jackknife
from fastmetrics._estimates.estimate import Ends, Estimate, Index
from fastmetrics._estimates.jackknife import Replicates
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.recipes import Reduction

Axis: TypeAlias = Literal["class"] | int


def reduce(estimate: Estimate, over: Axis, present: Array | None = None) -> Estimate:
    """Combine the values over the classes of each group, or over the key at one place of `by`.

    The recipe's `reduction` says how. Replicates are combined bucket by bucket, and `present` may
    mark those that still exist without their bucket.
    """
    index, how = estimate.index, estimate.recipe.reduction
    if over == "class":
        index, mapping = Index.of_groups(index.groups, covers_classes=True), index.group
    else:
        others = [place for place in range(len(index.groups.columns)) if place != over]
        groups, places = index.groups.coarser(others)
        index, mapping = Index.of_groups(groups), places.take(index.group)

    def combined(values: Floats, how: Reduction = how, present: Array | None = None) -> Floats:
        marks = None if present is None else present.T
        return _combine(values.T, mapping, index.groups.size, how, marks).T

    result = Estimate(index, combined(estimate.value), estimate.recipe, estimate.is_integer)
    if estimate.bounds:
        result.bounds = combined(estimate.bounds[0]), combined(estimate.bounds[1])
    if own := estimate.replicates:
        size = combined(own.effective_size, "mean of defined")
        optimism = None if own.optimism is None else combined(own.optimism)
        values = combined(own.values, present=present)
        result.replicates = Replicates(values, size, optimism, own.units_are_rows)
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


def contrast(estimate: Estimate, base: Estimate, paired: bool) -> Estimate:
    """Subtract an estimate of the same index. They are `paired` if they share their buckets."""
    recipe, change = estimate.recipe, estimate.value - base.value
    if recipe.is_count:  # the same weights may have been added in another order
        change = np.where(np.abs(change) < 1e-13 * estimate.value, 0, change)
    reach, bounds = recipe.range[1] - recipe.range[0], None
    if estimate.bounds or base.bounds:
        own, other = (side.bounds or (side.value,) * 2 for side in (estimate, base))
        bounds = own[0] - other[1], own[1] - other[0]

    def interval(level: float) -> Ends:
        sides = estimate.sampling_interval(level), base.sampling_interval(level)
        if paired and estimate.replicates and base.replicates:
            is_mean = estimate.index.covers_classes and not recipe.jackknife.max_bias
            found = jackknife.paired(*sides, (estimate.replicates, base.replicates), level, is_mean)
        else:
            found = jackknife.independent(*sides)
        return Ends.around(found, bounds).clip(-reach, reach)

    value, is_integer = change.clip(-reach, reach), estimate.is_integer and base.is_integer
    result = Estimate(estimate.index, value, replace(recipe, range=(-reach, reach)), is_integer)
    return replace(result, bounds=bounds, interval=interval if estimate.has_interval else None)

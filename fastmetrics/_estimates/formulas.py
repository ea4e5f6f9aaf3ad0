"""Estimates a user's formula from the estimates of the metrics that it is made of."""

from collections.abc import Sequence

import numpy as np

from fastmetrics._estimates.estimate import Bounds, Ends, Estimate
from fastmetrics._estimates.jackknife import Replicates
from fastmetrics._metrics.ranges import range_of
from fastmetrics._metrics.recipes import Recipe
from fastmetrics._results import Interval


def of_operands(recipe: Recipe, operands: Sequence[Estimate]) -> Estimate:
    """Apply the formula to values, binning bounds and replicates alike."""
    first, value = operands[0], recipe.formula(*(own.value for own in operands))
    estimate = Estimate(first.index, value, recipe)

    def between(pairs: Sequence[Bounds]) -> Bounds:
        least, most = range_of(recipe.steps, dict(zip(recipe.operands, pairs, strict=True)))
        return least + 0 * value, most + 0 * value  # undefined where the value is

    if any(own.bounds for own in operands):
        estimate.bounds = between([own.bounds or (own.value, own.value) for own in operands])
    replicates = [own.replicates for own in operands if own.replicates]
    if len(replicates) == len(operands):
        size = np.minimum.reduce([own.effective_size for own in replicates])
        values = recipe.formula(*(own.values for own in replicates))
        estimate.replicates = Replicates(values, size, None, replicates[0].units_are_rows)
    elif any(own.replicates for own in operands):
        estimate.interval = estimate.undefined_ends

    def transformed(level: float) -> Ends:
        """Let the one operand's own interval pass through the formula."""
        ends = between([first.sampling_interval(level)[1:]])
        return Ends.around(Interval(value, *ends), estimate.bounds)

    if recipe.has_one_operand and first.has_interval:
        estimate.interval = transformed
    return estimate

"""Runs a metric's recipe on the inputs of one model."""

from functools import partial

import numpy as np

from fastmetrics._accumulators.curves import CURVES, ScoreCurves
from fastmetrics._estimates import woodruff
from fastmetrics._estimates.estimate import Bounds, Ends, Estimate, Index
from fastmetrics._estimates.formulas import of_operands
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._estimates.jackknife import Replicates, effective_buckets
from fastmetrics._kernels.layout import N_BUCKETS, Floats
from fastmetrics._metrics.recipes import Need, Recipe, View


def compute(inputs: MetricInputs, index: Index, name: str, recipe: Recipe) -> Estimate:
    """Estimate a metric in each group, with replicates if the inputs have buckets."""
    if recipe.steps:
        operands = [compute(inputs, index, name, own) for own in recipe.operands.values()]
        return of_operands(recipe, operands)
    value = _value(inputs, name, recipe)
    is_integer = recipe.is_count and (recipe.is_descriptive or not inputs.weighted)
    estimate = Estimate(index, value, recipe, is_integer)
    reads_bins = inputs.is_binned and any(map(_is_binned, recipe.sources()))
    extremes = inputs.extremes if reads_bins else []
    if reads_bins and recipe.binning.hard_bounds:
        estimate.bounds = recipe.binning.hard_bounds(value, inputs.get(CURVES, name))
    elif extremes:
        values = [value, *(_value(other, name, recipe) for other in extremes)]
        estimate.bounds = _bounds(inputs, recipe, np.fmin.reduce(values), np.fmax.reduce(values))
    if not inputs.buckets:
        estimate.interval = recipe.interval and partial(_closed_form, [inputs, *extremes], recipe)
    elif not recipe.jackknife.is_valid:
        estimate.interval = estimate.undefined_ends
    elif recipe.quantile is not None:
        (source,), (by_bucket, _, of_rows, _) = recipe.needs, inputs.buckets
        woodruff.add_interval(estimate, inputs.get(source), by_bucket.get(source), of_rows)
    elif recipe.has_interval:
        estimate.replicates = _replicates(inputs, name, recipe)
    return estimate


def _is_binned(need: Need) -> bool:
    return need is View.COUNTS or isinstance(need, ScoreCurves)


def _value(inputs: MetricInputs, name: str, recipe: Recipe) -> Floats:
    return np.asarray(inputs.get(recipe, name), np.float64)


def _bounds(inputs: MetricInputs, recipe: Recipe, least: Floats, most: Floats) -> Bounds:
    if below_worst := recipe.binning.below_worst:
        least = np.maximum(least - below_worst(inputs.get(CURVES), inputs.weighted), 0)
    return least, most


def _closed_form(candidates: list[MetricInputs], recipe: Recipe, level: float) -> Ends:
    """Return the interval for independent rows, given the inputs and then any of their extremes."""
    assert recipe.interval is not None
    found = (recipe.interval(x.get(recipe), level, *map(x.get, recipe.needs)) for x in candidates)
    ends = [np.reshape(interval[1:], (2, -1)) for interval in found]
    if len(ends) == 1:
        return Ends(*ends[0])
    # Next to an extreme that is undefined lie the widest intervals, so no end is known there.
    least, most = np.min(ends, axis=0), np.max(ends, axis=0)
    low, high = (_bounds(candidates[0], recipe, *pair) for pair in zip(least, most, strict=True))
    return Ends(low[0], high[1], low, high)


def _replicates(inputs: MetricInputs, name: str, recipe: Recipe) -> Replicates:
    assert inputs.buckets is not None
    rules, (by_bucket, sizes, units_are_rows, _) = recipe.jackknife, inputs.buckets
    values = np.asarray(inputs.without_each_bucket(recipe, name), np.float64)
    values = values * (N_BUCKETS / (N_BUCKETS - 1)) if rules.is_total else values
    if rules.denominators:
        weights = rules.denominators(*(by_bucket.get(need, name) for need in recipe.needs))
    else:
        weights = (inputs.class_weights() if rules.by_class else ()) or [by_bucket.weight]
    size, optimism = np.min([effective_buckets(weight) for weight in weights], axis=0), None
    if rules.tail is not None or rules.optimism:
        neg, pos = (side.reshape(-1, N_BUCKETS).sum(axis=1) for side in inputs.class_weights())
        if rules.tail is not None:
            size = np.fmin(size, rules.tail * sizes * (neg / (neg + pos)))
        if rules.optimism:
            optimism = rules.optimism(inputs.get(CURVES, name), neg, pos, sizes)
    return Replicates(values.reshape(-1, N_BUCKETS).T, size, optimism, units_are_rows)

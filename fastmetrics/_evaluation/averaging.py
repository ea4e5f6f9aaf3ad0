"""What `Metrics.compute` makes of the estimates of its classes, labels or outputs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_CURVES
from fastmetrics._accumulators.classes import Classes
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._estimates.compute import compute
from fastmetrics._estimates.estimate import Estimate, Index
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._estimates.operations import Coarser, reduce
from fastmetrics._estimates.sections import Section
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.labels import positions
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.recipes import Recipe, Recipes, View
from fastmetrics._results import Counts


def typed(estimate: Estimate) -> Array:
    """Return the values, as integers if they are counts."""
    return estimate.value.astype(np.int64) if estimate.is_integer else estimate.value


def by_label(each: Section, names: Iterable[str], labels: Array) -> dict[str, Any]:
    """Put the classes in the order of `labels`. One that never occurred gets NaN."""
    assert each.index.labels is not None
    places, found = positions(labels, each.index.labels), each.estimates
    values = {name: np.append(own.value, np.nan).take(places) for name, own in found.items()}
    return {name: values.get(name, np.full(len(labels), np.nan)) for name in names}


def over_classes(each: Section, average: str, ignored: Any) -> dict[str, Estimate]:
    """Average the classes anew, where the plain mean over all of them is not what is wanted."""
    assert each.index.labels is not None
    kept, found = each.index.labels.astype(object) != ignored, each.estimates
    means = {name: own for name, own in found.items() if _is_mean_over_classes(own.recipe)}
    if average == "weighted":
        return {name: _weighted(own, found["support"].value) for name, own in means.items()}
    if kept.all():
        return {}
    return {
        name: reduce(_some(own, kept)) for name, own in means.items() if own.recipe.is_macro_average
    }


def _is_mean_over_classes(recipe: Recipe) -> bool:
    return recipe.is_macro_average or CURVES in recipe.needs


def pooled_classes(inputs: MetricInputs, recipes: Recipes, ignored: Any) -> dict[str, Estimate]:
    """Take the micro averages, which pool the counts or scores of each class against the rest."""
    classes: Classes = inputs.get(View.CLASSES)
    kept = classes.each.labels.astype(object) != ignored
    counts = Counts(*(cell[kept].sum(keepdims=True) for cell in classes.each.counts))
    pooled = MetricInputs.of_counts(counts, inputs.weighted)
    if CLASS_CURVES in inputs.values:
        labels, curves = inputs.values[CLASS_CURVES]
        places = (labels.astype(object) == ignored).astype(np.int64)
        pooled.values = {CURVES: CURVES.select(CURVES.combine([(curves, places)], 2), 0)}
        pooled.is_binned = inputs.is_binned
    index, found = Index.of_groups(Groups()), {}
    for name, recipe in recipes.items():
        if CLASS_CURVES in recipe.needs:
            found[name] = compute(pooled, index, name, replace(recipe, needs=(CURVES,)))
        elif recipe.is_macro_average:
            found[name] = compute(pooled, index, name, recipe)
    return found


def over_columns(section: Section, weight: Floats, average: str) -> dict[str, Estimate]:
    """Reduce over the columns of a matrix. A macro average skips a label that never occurs."""
    found, occurs = section.estimates, weight > 0
    if average == "weighted":
        support = found["n_positive"].value if "n_positive" in found else weight
        return {name: _weighted(own, support) for name, own in found.items()}
    if "n_positive" in found and "fp" in found:
        occurs = (found["n_positive"].value > 0) | (found["fp"].value > 0)
    kept = {"mean with zeros": occurs}
    some = {name: _some(e, kept.get(e.recipe.reduction, weight > 0)) for name, e in found.items()}
    return {name: _in_one(own) for name, own in some.items()}


def _in_one(estimate: Estimate) -> Estimate:
    return reduce(
        estimate, Coarser(Index.of_groups(Groups()), np.zeros(len(estimate.value), np.int64))
    )


def _weighted(estimate: Estimate, support: Floats) -> Estimate:
    """Weight a mean by the support of each value. Counts are still added up."""
    how = estimate.recipe.reduction
    if how in ("sum", "max"):
        return _in_one(_some(estimate, estimate.value == estimate.value))
    counted = (support > 0) & ((estimate.value == estimate.value) | (how != "mean of defined"))
    own = _some(estimate, counted)
    return (
        _in_one(replace(own, value=own.value * support[counted] / support[counted].mean()))
        if counted.any()
        else _in_one(own)
    )


def _some(estimate: Estimate, kept: Array) -> Estimate:
    return estimate.take(np.flatnonzero(kept), estimate.index.select(kept))


def is_approximate(sections: list[Section], name: str) -> bool:
    """Say whether merged scores leave a metric uncertain. One with hard bounds is their middle."""
    estimates = (section.estimates[name] for section in sections if name in section.estimates)
    bounds = (own.bounds for own in estimates if not own.recipe.binning.hard_bounds)
    return any(np.less(*pair).any() for pair in bounds if pair)

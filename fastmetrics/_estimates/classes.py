"""Metrics of classes: of the positive one, or of each against the rest and of all together."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_CURVES, CLASS_LIST
from fastmetrics._accumulators.classes import sum_by
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._estimates.compute import compute
from fastmetrics._estimates.estimate import Ends, Estimate, Index
from fastmetrics._estimates.formulas import of_operands
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._estimates.jackknife import MIN_EFFECTIVE_SIZE, effective_buckets, rule_of_three
from fastmetrics._estimates.operations import reduce
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.labels import positions
from fastmetrics._io.class_names import find_classes
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.recipes import Recipe, View


def labels_of(aggregate: PartialAggregate) -> set[Any]:
    """Return the classes that occur, or that the models have values for. Other kinds have none."""
    pairs = (
        (a, own) for own in aggregate.finest.models.values() for a in own if a.unbucketed == CELLS
    )
    return {label for a, own in pairs for label in own.get(CLASS_LIST, own[a].labels).tolist()}


def positive_label(aggregate: PartialAggregate, listed: Iterable[Any] = ()) -> Any:
    """Return the label that a two-class report is about, or None to report each class."""
    given, (values, *_) = aggregate.plan.pos_label, aggregate.finest.models.values()
    classes = values.get(CLASS_LIST, ())
    labels = labels_of(aggregate).union(listed)
    positive = str(given) if str(given) in labels else given
    if len(classes) and len(labels) == 2:
        (place,) = find_classes([given], classes)
        positive = given if place < 0 else classes.tolist()[place]
    if len(labels) == 2 and positive not in labels and positive != 1:
        raise ValueError(f"pos_label is {positive!r}, but the labels are {listing(sorted(labels))}")
    return positive if len(labels | {positive}) <= 2 else None


def of_positive_class(inputs: MetricInputs, index: Index, name: str, recipe: Recipe) -> Estimate:
    """Estimate a metric where there are two classes, or none."""
    if recipe.steps:
        operands = [of_positive_class(inputs, index, name, own) for own in recipe.operands.values()]
        return of_operands(recipe, operands)
    if CLASS_CURVES not in recipe.needs:
        return compute(inputs, index, name, recipe)
    labels = np.array([inputs.positive], object)
    return _some_classes(_of_class_curves(inputs, index, name, recipe), inputs, index, labels)


def of_all_classes(
    inputs: MetricInputs, index: Index, class_index: Index, name: str, recipe: Recipe
) -> tuple[Estimate, Estimate | None]:
    """Estimate a metric over all classes, and for each of `class_index` if that has a meaning."""
    if recipe.sums_outcomes:
        raise ValueError(
            f"the formula {name!r} has tp, fp, fn or tn inside an aggregate, which needs two "
            "classes of which one is pos_label; outside the aggregates they work for any classes"
        )
    if recipe.steps and recipe.multiclass is None:
        found = (
            of_all_classes(inputs, index, class_index, name, own)
            for own in recipe.operands.values()
        )
        return of_operands(recipe, [overall for overall, _ in found]), None
    if CLASS_CURVES in recipe.needs:
        assert class_index.labels is not None
        table = _of_class_curves(inputs, index, name, recipe)
        each = _some_classes(table, inputs, class_index, class_index.labels)
        return _with_rare_classes(reduce(table), each), each
    if recipe.multiclass is None:
        return compute(inputs, index, name, recipe), None
    each = compute(inputs.by_class, class_index, name, recipe)
    if pooled := recipe.multiclass.pooled:
        return replace(compute(inputs, index, name, pooled), recipe=recipe), each
    parts = each
    if averaged := recipe.multiclass.averaged:
        parts = compute(inputs.by_class, class_index, name, averaged)
    present = inputs.classes_without_each_bucket() if parts.replicates else None
    overall = replace(reduce(parts, present=present), recipe=recipe, interval=None)
    if recipe.steps and not inputs.buckets:  # the ends of the classes do not average
        overall.interval = each.interval and overall.undefined_ends
    elif inputs.buckets and overall.replicates:
        size = effective_buckets(inputs.buckets.inputs.weight)
        overall.replicates = overall.replicates._replace(effective_size=size)
    elif closed_form := recipe.multiclass.interval:
        value, classes = overall.value, inputs.get(View.CLASSES)
        overall.interval = lambda level: Ends(*closed_form(value, level, classes)[1:])
    is_share = not (recipe.steps or recipe.jackknife.is_total)
    return _with_rare_classes(overall, parts) if is_share else overall, each


def _of_class_curves(inputs: MetricInputs, index: Index, name: str, recipe: Recipe) -> Estimate:
    """Estimate a metric of curves for every class in every group, whether or not it occurs."""
    classes, groups = inputs.get(CLASS_CURVES, name).classes, index.groups
    table = Index(groups, index.group.repeat(len(classes)), np.tile(classes, groups.size))
    return compute(inputs.by_class_curve(name), table, name, replace(recipe, needs=(CURVES,)))


def _some_classes(table: Estimate, inputs: MetricInputs, index: Index, labels: Array) -> Estimate:
    classes = inputs.get(CLASS_CURVES).classes
    columns = positions(labels, classes)
    return table.take(np.where(columns < 0, -1, index.group * len(classes) + columns), index)


def _with_rare_classes(mean: Estimate, each: Estimate) -> Estimate:
    """Widen the interval of a mean for the classes too rare or too uniform to show a variance."""
    if mean.replicates and each.replicates:
        margin = partial(_rare_class_margin, each, each.replicates.effective_size)
        mean.replicates = mean.replicates._replace(extra_margin=margin)
    return mean


def _rare_class_margin(each: Estimate, effective_size: Floats, level: float) -> Floats:
    doubtful = (effective_size < MIN_EFFECTIVE_SIZE) | (each.value == 0) | (each.value == 1)
    squares = np.where(doubtful, rule_of_three(effective_size, level) ** 2, 0)
    group, n_groups = each.index.group, each.index.groups.size
    margin: Floats = np.sqrt(sum_by(group, squares, n_groups)) / np.bincount(group, None, n_groups)
    return margin

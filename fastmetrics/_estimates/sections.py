"""All the estimates of an aggregate, in the sections that become the rows of a report."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastmetrics._accumulators.tagged import Tagged
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._estimates.classes import of_all_classes, of_positive_class
from fastmetrics._estimates.estimate import Estimate, Index
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._estimates.unit_means import UnitMeans
from fastmetrics._inputs.groups import Groups
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.fields import Field
from fastmetrics._metrics.recipes import Recipes, View


class Question(NamedTuple):
    """What to estimate."""

    recipes: Recipes
    thresholds: Mapping[str, float]  # by model
    positive: Any  # the positive label, or None to estimate each class
    level: float | None = None  # of the intervals that will be shown


@dataclass
class Section:
    """The estimates of one model that share an index."""

    model: str
    index: Index
    estimates: dict[str, Estimate]
    contrasts: dict[Field, Estimate] = field(default_factory=dict)
    base: dict[str, Estimate] = field(default_factory=dict)  # the baseline's, for `Report.where`


def sections_of(aggregate: PartialAggregate, question: Question) -> list[Section]:
    """Return a section for each model, and with several classes a second that has each of them."""
    sections, source = [], aggregate.finest
    means = UnitMeans(aggregate, question.level is not None) if aggregate.units else None
    for model in aggregate.models:
        kept = {a: _uncached(value) for a, value in source.models[model].items()}
        alone = source._replace(models={model: kept})
        inputs = MetricInputs.of_model(alone, model, question.thresholds[model], question.positive)
        for own in sections_of_model(model, inputs, source.groups, question.recipes):
            sections.append(Section(model, *means.of(own.index, own.estimates)) if means else own)
    return sections


def _uncached(value: Any) -> Any:
    """Let what is sorted for one model be freed before the next."""
    return copy.copy(value) if isinstance(value, Tagged) else value


def sections_of_model(
    model: str, inputs: MetricInputs, groups: Groups, recipes: Recipes
) -> list[Section]:
    """Do the same for one model's inputs."""
    index = Index.of_groups(groups, covers_classes=inputs.positive is None)
    if index.covers_classes:
        return _by_class(model, inputs, index, recipes)
    estimates = {name: of_positive_class(inputs, index, name, own) for name, own in recipes.items()}
    return [Section(model, index, estimates)]


def _by_class(model: str, inputs: MetricInputs, index: Index, recipes: Recipes) -> list[Section]:
    classes, is_integer = inputs.get(View.CLASSES), not inputs.weighted
    class_index = Index(index.groups, classes.groups, classes.each.labels)
    support = only_if(inputs.weight > 0, inputs.weight)
    overall = {"support": Estimate(index, support, is_integer=is_integer)}
    each = {"support": Estimate(class_index, classes.each.support, is_integer=is_integer)}
    for name, recipe in recipes.items():
        overall[name], own = of_all_classes(inputs, index, class_index, name, recipe)
        each |= {name: own} if own else {}
    return [Section(model, index, overall), Section(model, class_index, each)]

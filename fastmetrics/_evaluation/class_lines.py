"""The lines of a report on several classes: one over them all, and each against the rest."""

from collections.abc import Iterable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_CURVES, CLASS_LIST
from fastmetrics._accumulators.classes import sum_by
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.stored import require
from fastmetrics._evaluation.kept import Buckets, Kept
from fastmetrics._evaluation.layout import Section
from fastmetrics._evaluation.measuring import Measured, measure
from fastmetrics._evaluation.tally import Tally
from fastmetrics._inputs.errors import listing, warn
from fastmetrics._inputs.labels import positions
from fastmetrics._io.class_names import find_classes
from fastmetrics._kernels.layout import N_BUCKETS, Array, Floats
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.entry import Recipe, View
from fastmetrics._metrics.jackknife import LEAST_BUCKETS, unseen_share
from fastmetrics._results import Counts


def labels_of(tally: Tally) -> set[Any]:
    """Return the classes that occur, or that the models have values for."""
    found = (values.get(CLASS_LIST, values[CELLS].labels) for values in tally.models)
    return {label for own in found for label in own.tolist()}


def positive_label(tally: Tally, listed: Iterable[Any] = ()) -> Any:
    """Return the label that a two-class report is about, or None to report each class."""
    given, has_columns = tally.task.pos_label, CLASS_LIST in tally.models[0]
    labels = labels_of(tally).union(listed)
    positive = str(given) if str(given) in labels else given
    if has_columns and len(labels) == 2:
        (place,) = find_classes([given], classes := tally.models[0][CLASS_LIST])
        positive = given if place < 0 else classes.tolist()[place]
    if len(labels) == 2 and positive not in labels and positive != 1:
        raise ValueError(f"pos_label is {positive!r}, but the labels are {listing(sorted(labels))}")
    return positive if len(labels | {positive}) <= 2 else None


def warn_of_strays(tally: Tally) -> None:
    """Doubt a pattern that took words beside numbers, if no row's class is one of the words."""
    for model, values in zip(tally.task.models, tally.models, strict=True):
        if CLASS_LIST in values and values[CLASS_LIST].dtype.kind in "OUT" and "*" in model:
            words = {name for name in values[CLASS_LIST].tolist() if not name.isdecimal()}
            true = values[CELLS].labels.take(np.unique(values[CELLS].split()[1])).tolist()
            if words and words.isdisjoint(true):
                warn(
                    f"{model!r} also gives the classes {listing(sorted(words))}, though every true "
                    "class is a number; if those columns are no classes, name the others by a dict",
                    UserWarning,
                )


def mean_of_defined(table: Floats) -> Floats:
    """Return the mean of each row, leaving out NaN."""
    mean: Floats = np.nansum(table, axis=-1) / np.count_nonzero(table == table, axis=-1)
    return mean


def _of_each_curve(kept: Kept, name: str, recipe: Recipe, ci: float | None) -> Measured:
    """Measure each class of each group. The fields are matrices, with a column for each class."""
    classes, curves = kept.get(CLASS_CURVES, name)
    own = Kept({CURVES: curves}, kept.weight.repeat(len(classes)), kept.weighted, 0, None)
    if kept.buckets:
        weight = kept.buckets.weight.reshape(-1, N_BUCKETS).repeat(len(classes), axis=0).ravel()
        tagged = kept.buckets.get(CLASS_CURVES, name).curves
        own.buckets = Buckets({CURVES: tagged}, weight, kept.weighted, 0, None)
        own.buckets.sizes = kept.buckets.sizes.repeat(len(classes))
    measured = measure(own, {name: recipe._replace(needs=(CURVES,))}, ci, bool(curves.max_bins))
    return measured.mapped(lambda values: values.reshape(*values.shape[:-1], -1, len(classes)))


def _columns_of(kept: Kept, labels: Array) -> Array:
    columns = positions(labels, kept.get(CLASS_CURVES, "").classes)
    require((columns >= 0).all(), "classes")
    return columns


def of_positive_class(
    kept: Kept, recipes: Mapping[str, Recipe], ci: float | None, bounded: bool, positive: Any
) -> Measured:
    """Measure one line for each group."""
    if not any(CLASS_CURVES in recipe.needs for recipe in recipes.values()):
        return measure(kept, recipes, ci, bounded)
    measured = Measured()
    for name, recipe in recipes.items():
        if CLASS_CURVES in recipe.needs:
            each = _of_each_curve(kept, name, recipe, ci)
            (column,) = _columns_of(kept, np.array([positive], object))
            measured.extend(each.mapped(partial(np.take, indices=column, axis=-1)))
        else:
            measured.extend(measure(kept, {name: recipe}, ci))
    return measured


def _slack(each: Measured, name: str, groups: Array, n_groups: int, level: float) -> Floats:
    """Return the doubt that a mean owes to classes too rare or too uniform to show a spread."""
    values, support = each.columns[name], each.spreads[name].support
    doubtful = (support < LEAST_BUCKETS) | (values == 0) | (values == 1)
    squares = np.where(doubtful, unseen_share(support, level) ** 2, 0)
    slack: Floats = np.sqrt(sum_by(groups, squares, n_groups)) / np.bincount(groups, None, n_groups)
    return slack


def by_class(
    model: int, kept: Kept, recipes: Mapping[str, Recipe], ci: float | None
) -> list[Section]:
    """Return the line over all classes, and then each class against the rest."""
    classes, has_weight = kept.get(View.CLASSES, ""), kept.weight > 0
    shown = has_weight[classes.groups]
    groups, labels = classes.groups[shown], classes.lines.labels[shown]
    counts = Counts(*(cell[shown] for cell in classes.lines.counts))
    start = {"label": np.full(len(has_weight), None), "support": only_if(has_weight, kept.weight)}
    overall = Measured(start)
    each = Measured({"label": labels.astype(object), "support": counts.tp + counts.fn})
    against_the_rest = kept.of_counts(counts)
    against_the_rest.buckets = kept.buckets and kept.buckets.of_classes(groups, labels)
    for name, recipe in recipes.items():
        if CLASS_CURVES in recipe.needs:
            table = _of_each_curve(kept, name, recipe, ci)
            each.extend(table.mapped(itemgetter((..., groups, _columns_of(kept, labels)))))
            overall.extend(table.mapped(mean_of_defined))
            for end in {f"{name}_low", f"{name}_high"} & table.columns.keys():
                overall.columns[end] = np.full(len(has_weight), np.nan)  # ends do not average
                overall.ranges.pop(end, None)
            continue
        if View.COUNTS in recipe.needs and not recipe.over_classes:
            raise ValueError(f"{name} needs two classes, since its recipe has no over_classes")
        total = measure(kept, {name: recipe.over_classes or recipe}, ci)
        overall.extend(total if recipe.is_count else total.mapped(partial(only_if, has_weight)))
        if View.COUNTS in recipe.needs:
            each.extend(measure(against_the_rest, {name: recipe}, ci))
    for name in each.spreads if ci else ():
        recipe, lines = recipes[name], each
        if recipe.mean_of:
            lines = measure(against_the_rest, {name: recipe.mean_of}, ci)
        if recipe.is_class_mean or recipe.mean_of or CLASS_CURVES in recipe.needs:
            slack = _slack(lines, name, groups, len(has_weight), ci or 0)
            overall.spreads[name] = overall.spreads[name]._replace(slack=slack)
    return [Section(model, overall), Section(model, each, groups)]

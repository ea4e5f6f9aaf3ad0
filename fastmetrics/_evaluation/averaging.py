"""What `Metrics.compute` makes of the lines of a report."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics._evaluation.class_lines import mean_of_defined
from fastmetrics._evaluation.layout import Section
from fastmetrics._inputs.labels import positions
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.entry import Recipe, View


def by_label(each: Section, names: Mapping[str, Recipe], labels: Array) -> dict[str, Any]:
    """Put the lines of the classes in the order of `labels`. One that never occurred gets NaN."""
    columns = each.measured.columns
    places = positions(labels, columns["label"])
    blank = np.full(len(columns["label"]), np.nan)
    return {name: np.append(columns.get(name, blank), np.nan).take(places) for name in names}


def without_class(each: Section, recipes: Mapping[str, Recipe], ignored: Any) -> dict[str, float]:
    """Take the means over classes again, if one is ignored as a truth but was predicted."""
    columns = each.measured.columns
    if (kept := columns["label"] != ignored).all():
        return {}
    means = [name for name, recipe in recipes.items() if recipe.is_class_mean]
    return {name: np.nan_to_num(columns[name][kept]).mean().item() for name in means}


def over_columns(
    columns: Mapping[str, Array], recipes: Mapping[str, Recipe], kind: str, has_weight: Array
) -> dict[str, Any]:
    """Give one value for all labels, by the rules for classes, or for all outputs."""

    def summary(values: Array, recipe: Recipe) -> Any:
        if kind == "estimate":
            return recipe.over_outputs(values[has_weight])
        if recipe.is_count:
            return values.sum()
        if View.COUNTS in recipe.needs:  # where 0 / 0 counts as 0
            return np.nan_to_num(values[occurs]).sum() / occurs.sum()
        return mean_of_defined(values)

    occurs = np.greater(columns.get("n_positive", 0), 0) | np.greater(columns.get("fp", 0), 0)
    return {name: summary(columns[name], recipe).item() for name, recipe in recipes.items()}

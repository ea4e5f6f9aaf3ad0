"""The argument `average_over`: which metrics suit it, and which need it."""

from typing import TYPE_CHECKING

from fastmetrics._accumulators.forecasts import RMSE_SCALE, UNSCALED_WEIGHT
from fastmetrics._accumulators.programs import variables
from fastmetrics._inputs.errors import caution, warn_of_unused
from fastmetrics._metrics.fields import UNIT_COUNTS
from fastmetrics._metrics.recipes import Recipes
from fastmetrics._plan.keys import Key

if TYPE_CHECKING:
    from fastmetrics._plan.plan import Plan

BY_UNIT = Key("segment"), Key("unit")
"""The breakdown in which metrics are computed. Its keys are places among segments and units."""


def checked_metrics(plan: "Plan", recipes: Recipes) -> Recipes:
    """Refuse a metric that needs units where there are none, or that has no mean over them."""
    for name, recipe in recipes.items():
        if recipe.needs_units and not plan.average_over:
            raise ValueError(
                f"{name} needs average_over: the column that names each row's question"
            )
        if recipe.needs_units and plan.weight:
            raise ValueError(f"{name} counts the rows of each unit, so it takes no weight")
        if plan.average_over and recipe.drift:
            raise ValueError(f"{name} compares two evaluations, so it has no mean over units")
        if plan.average_over and name in UNIT_COUNTS:
            raise ValueError(
                f"with average_over, reports have a field {name!r}; rename the formula"
            )
    return recipes


def warn_of_scale(plan: "Plan") -> None:
    """Warn of a scale that no metric uses, and of a root that is taken over several series."""
    if plan.scale is None:
        return
    inputs = {name for own in plan.expressions for name in variables(own.steps)}
    if UNSCALED_WEIGHT not in plan.unbucketed:
        warn_of_unused("scale", plan.scale, "on these metrics; it is for mase and rmsse")
    elif RMSE_SCALE in inputs and plan.scale.by and not plan.average_over:
        caution(
            "without average_over, rmsse takes one root over the rows of all series, and so is not "
            f"the mean of each series' RMSSE; for that, give average_over={list(plan.scale.by)}"
        )

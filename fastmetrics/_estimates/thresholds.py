"""The threshold of each model in a report: as it was fixed, as it is given, or by an alert rate."""

from collections.abc import Mapping

from fastmetrics._accumulators.base import DEFAULT_THRESHOLD
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._aggregation.passes import alert_thresholds
from fastmetrics._metrics.recipes import Recipes
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.thresholds import BY_MODEL, AlertRate, Threshold, by_model, parse_threshold


def thresholds_of(total: PartialAggregate, given: Threshold | None) -> dict[str, float]:
    """Return them for the aggregate of all rows. With none given, they are the plan's own."""
    plan = total.plan
    if isinstance(given, AlertRate) and plan.threshold_rule != str(given):
        return alert_thresholds(total, given)
    found = plan.thresholds
    if given is not None and not isinstance(given, AlertRate):
        found = by_model(given, plan.model_names)
    return {name: DEFAULT_THRESHOLD if own is None else own for name, own in found.items()}


def for_earlier(
    earlier: Plan, now: Plan, given: Threshold | None, thresholds: Mapping[str, float]
) -> Threshold | None:
    """Choose those of an earlier evaluation: any that it fixed, or else the report's own rule."""
    if given is None and earlier.models[0].threshold is not None:
        return None
    if given is None and now.threshold_rule not in (None, BY_MODEL):
        given = parse_threshold(now.threshold_rule, ())
    if isinstance(given, AlertRate):
        return given
    return {own.name: thresholds.get(own.name, own.threshold_or_default) for own in earlier.models}


def check_kept(plan: Plan, thresholds: Mapping[str, float], recipes: Recipes) -> None:
    """Refuse a threshold other than the one at which the rows were summed up."""
    in_formula = [name for name, recipe in recipes.items() if recipe.sums_outcomes]
    for model in plan.models:
        own = model.threshold_or_default
        if thresholds[model.name] == own:
            continue
        if in_formula:
            raise ValueError(
                f"the formula {in_formula[0]!r} was summed up at the threshold {own}, and only "
                "there; give the threshold to evaluate"
            )
        if model.threshold is not None and CURVES not in plan.unbucketed:
            raise ValueError(f"these scores were counted at the threshold {own}, and only there")

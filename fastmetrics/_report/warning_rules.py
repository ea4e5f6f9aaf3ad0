"""When a report warns: of arguments that play no part, and of results that may mislead."""

from collections.abc import Collection
from typing import Any

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_LIST
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES, Curves
from fastmetrics._accumulators.forecasts import LEVELS, PinballSum
from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate
from fastmetrics._estimates.baselines import Unmatched
from fastmetrics._estimates.classes import labels_of
from fastmetrics._inputs.errors import ApproximationWarning, caution, listing, warn, warn_of_unused
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import Field
from fastmetrics._metrics.recipes import Recipe
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.thresholds import BY_MODEL, doubts_of_default
from fastmetrics._report.building import ReportOptions, Scope
from fastmetrics._report.table import Table


def warn_of_report(
    scope: Scope, options: ReportOptions, table: Table, unmatched: list[Unmatched]
) -> None:
    """Give the warnings of a finished table."""
    plan, earlier, recipes = scope.sets.plan, options.earlier, options.recipes(scope.sets.plan)
    _warn_of_stray_classes(scope.sets.first.finest)
    _warn_of_other_levels(scope.sets, earlier)
    if "label" in table.columns and any(map(reads_order_of_classes, recipes.values())):
        warn_of_class_order(labels_of(scope.sets.first))
    if "label" in table.columns:
        warn_of_positive_label(plan.pos_label)
    shown = (Field.parse(name) for name in table.approximate)
    hidden = [field.name for field in shown if field.end or field.at("min") not in table.columns]
    warn_of_binning(plan.max_bins or (earlier and earlier.plan.max_bins), hidden)
    for own in unmatched:
        _warn_of_unmatched(own)
    if options.threshold is None and plan.kind.needs_threshold(recipes):
        if plan.models[0].threshold is None:
            warn_of_default_cuts(scope.sets.first.finest)  # whose curves are sorted already
        if earlier:
            _warn_of_other_thresholds(plan, earlier.plan)
    plan.kind.warn_of_threshold(options.threshold, recipes)
    if options.ci is not None and not any(recipe.has_interval for recipe in recipes.values()):
        warn_of_unused("ci", options.ci, "on counts and psi, which have no interval")


def warn_of_binning(max_bins: Any, fields: list[str]) -> None:
    """Name the fields that merged scores leave uncertain, and that do not show their bounds."""
    if fields:
        message = f"max_bins={max_bins} merged scores, so these are approximate: "
        warn(message + listing(fields), ApproximationWarning)


def _warn_of_stray_classes(aggregate: PartialAggregate) -> None:
    """Doubt a pattern that took words beside numbers, if no row's class is one of the words."""
    for model, values in aggregate.models.items():
        if CLASS_LIST in values and values[CLASS_LIST].dtype.kind in "OUT" and "*" in model:
            words = {name for name in values[CLASS_LIST].tolist() if not name.isdecimal()}
            cells = next(value for a, value in values.items() if a.unbucketed == CELLS)
            if words and words.isdisjoint(cells.labels.take(np.unique(cells.split()[1])).tolist()):
                caution(
                    f"{model!r} also gives the classes {listing(sorted(words))}, though every true "
                    "class is a number; if those columns are no classes, name the others by a dict"
                )


def _warn_of_unmatched(unmatched: Unmatched) -> None:
    if unmatched.weights:
        caution("only one of this evaluation and its baseline has weights")
    if names := unmatched.new_segments:
        caution(f"there are segments that the baseline lacks, whose changes are undefined: {names}")
    if names := unmatched.lost_segments:
        caution(f"there are segments that only the baseline has, which are not judged: {names}")
    if names := unmatched.lost_classes:
        caution(f"only the baseline has these classes, which are not judged: {names}")


def _warn_of_other_levels(sets: GroupingSets, earlier: GroupingSets | None) -> None:
    """Tell of quantile forecasts whose losses are means over different levels."""
    if PinballSum() not in sets.plan.unbucketed:
        return
    models = (own.first.finest.models.values() for own in filter(None, [sets, earlier]))
    levels = list({tuple(values[LEVELS].tolist()): 0 for own in models for values in own})
    if len(levels) > 1:
        caution(
            "pinball and wql cannot be compared between these models, since they have different "
            f"levels: {listing(levels[0], 20)} and {listing(levels[1], 20)}"
        )


def reads_order_of_classes(recipe: Recipe) -> bool:
    """Say whether a metric, or one in a formula, charges by the distance between classes."""
    rules = (own.multiclass for own in (recipe, *recipe.operands.values()))
    return any(own and own.pooled and CELLS in own.pooled.needs for own in rules)


def warn_of_class_order(labels: Collection[Any]) -> None:
    """Doubt the scale that sorting makes of some classes, unless they are evenly spaced numbers."""
    ordered = sorted(labels)
    if isinstance(ordered[0], str) or len(set(np.diff(ordered).tolist())) > 1:
        caution(
            f"quadratic_kappa takes these classes as evenly spaced, in this order: "
            f"{listing(ordered, 20)}; for another order, replace them by numbers"
        )


def warn_of_positive_label(pos_label: Any) -> None:
    """Check `pos_label` beside the mean over the classes."""
    if pos_label != 1:
        reason = "on the mean over the classes; each class also has a value of its own"
        warn_of_unused("pos_label", pos_label, reason)


def warn_of_default_cut(name: str, scores: Array) -> None:
    """Doubt the default threshold if some of these scores cannot be probabilities."""
    for message in doubts_of_default(name, scores):
        caution(message)


def _warn_of_other_thresholds(now: Plan, earlier: Plan) -> None:
    """Tell of an earlier evaluation that fixed other thresholds, unless by the same alert rate."""
    if now.threshold_rule == earlier.threshold_rule not in (None, BY_MODEL):
        return
    for model in now.models:
        name, own = model.name, model.threshold_or_default
        other = earlier.thresholds.get(name)
        if other not in (None, own):
            caution(
                f"{name!r} is cut at {own!r}, but the baseline fixed its threshold at {other!r}"
            )


def warn_of_default_cuts(aggregate: PartialAggregate) -> None:
    """Doubt the default threshold of each model, by the two ends of each curve."""
    for name, values in aggregate.models.items():
        for accumulator, value in values.items():
            if accumulator.unbucketed == CURVES:
                own = value.bins if isinstance(value, Curves) else value.entries
                scores = value.bins.bin_max if isinstance(value, Curves) else value.entries.scores
                ends = np.append(own.offsets, own.offsets - 1).clip(0, len(scores) - 1)
                warn_of_default_cut(f"column {name!r}", scores[ends] if len(scores) else scores)
                break

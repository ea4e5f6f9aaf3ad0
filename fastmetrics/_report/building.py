"""From a partial aggregate and the options of `Evaluation.report` to a table."""

import math
from typing import Any, NamedTuple

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate
from fastmetrics._estimates.baselines import Baseline, EarlierEvaluation, about_the_baseline
from fastmetrics._estimates.classes import labels_of, positive_label
from fastmetrics._estimates.sections import Question, Section, sections_of
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.options import check_count, check_level, check_range
from fastmetrics._metrics.intervals import refuse_weights
from fastmetrics._metrics.recipes import Recipes
from fastmetrics._metrics.registry import implied_recipes, standalone_recipe
from fastmetrics._plan.keys import Breakdown
from fastmetrics._plan.kinds import DEFAULT_THRESHOLD
from fastmetrics._plan.plan import Plan
from fastmetrics._report.layout import lay_out
from fastmetrics._report.table import Table

_RESAMPLE = (
    "evaluate with resample: the column whose rows belong together, such as a customer's, or True "
    "if all are independent (--resample-by or --resample)"
)


class ReportOptions(NamedTuple):
    """The arguments of `Evaluation.report`, but for its breakdown."""

    metrics: Any = None
    threshold: float | None = None
    ci: float | None = None
    n_predictors: int | None = None
    baseline: Baseline | None = None

    @property
    def cut(self) -> float:
        """The threshold, or its default."""
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold

    @property
    def earlier(self) -> GroupingSets | None:
        """The baseline's aggregates, if it is an earlier evaluation."""
        return self.baseline.sets if isinstance(self.baseline, EarlierEvaluation) else None

    def recipes(self, plan: Plan) -> Recipes:
        """Look up the metrics. Without an earlier evaluation, drift is left out or refused."""
        recipes = plan.look_up(self.metrics)
        if self.earlier or not any(recipe.drift for recipe in recipes.values()):
            return recipes
        others = [name for name, recipe in recipes.items() if not recipe.drift]
        names = others if others and self.metrics is None else recipes
        return {name: standalone_recipe(name, plan.kind.name) for name in names}

    def check(self, plan: Plan, by: Breakdown, recipes: Recipes, weighted: bool) -> None:
        """Refuse options that are invalid whatever the data."""
        is_moved = check_range("threshold", self.cut, -math.inf) != DEFAULT_THRESHOLD
        plan.kind.check(threshold=is_moved, ci=self.ci)
        plan.kind.check(n_predictors=self.n_predictors, baseline=self.baseline)
        for model in plan.models if CURVES not in plan.unbucketed else ():
            if model.threshold not in (None, self.cut):
                where = f"the threshold {model.threshold}, and only there"
                raise ValueError(f"these scores were counted at {where}")
        if self.ci is not None:
            check_level("ci", self.ci)
            if not plan.resample:
                _check_closed_forms(plan, recipes, weighted)
        if self.n_predictors is not None:
            check_count("n_predictors", self.n_predictors, 1)
            refuse_weights(weighted, "adjusted R²")
        if self.baseline:
            self.baseline.check(plan, by, self.ci)
        if earlier := self.earlier:
            with about_the_baseline():
                options = ReportOptions(threshold=self.threshold, ci=self.ci)
                options.check(earlier.plan, by, recipes, earlier.first.weights is not None)


def _check_closed_forms(plan: Plan, recipes: Recipes, weighted: bool) -> None:
    lacking = [name for name, own in recipes.items() if own.has_interval and not own.interval]
    if lacking and (len(lacking) == len(recipes) or set(recipes) != set(plan.kind.default_metrics)):
        raise ValueError(f"ci has no interval for {listing(lacking)} as it stands; {_RESAMPLE}")
    if weighted:
        raise ValueError(f"an interval needs unweighted rows as it stands; {_RESAMPLE}")


def build_table(aggregate: PartialAggregate, options: ReportOptions) -> Table:
    """Estimate each model in all rows together and in each segment. It gives no warning."""
    plan, baseline, earlier = aggregate.plan, options.baseline, options.earlier
    requested = options.recipes(plan)
    options.check(plan, aggregate.by, requested, aggregate.weights is not None)
    if options.ci is None:
        aggregate = aggregate.collapsed()
        if earlier:
            baseline = EarlierEvaluation(earlier.mapped(PartialAggregate.collapsed))
    positive = positive_label(aggregate, labels_of(earlier.first) if earlier else ())
    leading = implied_recipes("leading", plan.kind.name)
    question = Question({**leading, **requested}, options.cut, positive)
    tests = implied_recipes("trailing", plan.kind.name, options.n_predictors)

    def estimate(source: PartialAggregate) -> list[Section]:
        sections = sections_of(source, question._replace(recipes={**question.recipes, **tests}))
        if baseline:
            baseline.apply(source, sections, question)
        return sections

    directions = {name: recipe.direction for name, recipe in requested.items()}
    return lay_out(aggregate, estimate, options.ci)._replace(directions=directions)


def dry_run(plan: Plan, by: Breakdown, options: ReportOptions, weighted: bool) -> Table:
    """Build the table of no rows, so that a wrong option is refused before any are read."""
    if earlier := options.earlier:
        nothing = GroupingSets.empty(earlier.plan, earlier.first.weights is not None)
        options = options._replace(baseline=EarlierEvaluation(nothing))
    return build_table(GroupingSets.empty(plan, weighted).rolled_up(by), options)

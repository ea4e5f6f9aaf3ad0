"""From partial aggregates and the options of `Evaluation.report` to a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import DEFAULT_THRESHOLD
from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate
from fastmetrics._estimates import thresholds
from fastmetrics._estimates.baselines import (
    Baseline,
    EarlierEvaluation,
    Unmatched,
    about_the_baseline,
    baseline_of,
)
from fastmetrics._estimates.classes import labels_of, positive_label
from fastmetrics._estimates.decomposition import Decomposition, can_be_reweighted
from fastmetrics._estimates.estimate import Estimate
from fastmetrics._estimates.references import Reference, reference_of
from fastmetrics._estimates.sections import Question, Section, sections_of
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.options import check_count, check_flag, check_level
from fastmetrics._metrics.intervals import refuse_weights
from fastmetrics._metrics.recipes import Recipes
from fastmetrics._metrics.registry import implied_recipes, refuse_drift
from fastmetrics._plan.breakdowns import Breakdown, parse_breakdowns
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.thresholds import Threshold, rule_of
from fastmetrics._report.layout import lay_out
from fastmetrics._report.table import Table

_RESAMPLE = (
    "evaluate with resample: the column whose rows belong together, such as a customer's, or True "
    "if all are independent (--resample-by or --resample)"
)


class Scope(NamedTuple):
    """The aggregates that a report shows."""

    sets: GroupingSets  # that they were rolled up from
    breakdowns: Sequence[PartialAggregate]
    names_breakdowns: bool

    @classmethod
    def of(cls, sets: GroupingSets, by: Any = None, breakdowns: Any = None) -> "Scope":
        """Read the arguments `by` and `breakdowns`. With neither, all that was kept is shown."""
        if by is None and breakdowns is None:
            return cls(sets, sets.aggregates, sets.plan.names_breakdowns)
        wanted = parse_breakdowns(by, breakdowns, sets.plan.keys)
        return cls(sets, list(map(sets.rolled_up, wanted)), breakdowns is not None)

    def collapsed(self) -> "Scope":
        """Add up any buckets, for a caller that needs no interval."""
        return self._replace(breakdowns=[own.collapsed() for own in self.breakdowns])

    @property
    def total(self) -> PartialAggregate:
        """All rows together, added up from the fewest segments."""
        return min(self.breakdowns, key=lambda own: own.groups.size).rolled_up(())


class ReportOptions(NamedTuple):
    """The arguments of `Evaluation.report`, but for its breakdowns."""

    metrics: Any = None
    threshold: Threshold | None = None
    ci: float | None = None
    n_predictors: int | None = None
    baseline: Baseline | None = None
    reference: Reference | None = None
    decompose: bool = False

    def with_contrasts(
        self, baseline: str | GroupingSets | None, reference: Any, ratio: Any, decompose: Any
    ) -> "ReportOptions":
        """Read the arguments that say what the values are set against."""
        check_flag("ratio", ratio)
        check_flag("decompose", decompose)
        if ratio and (baseline is None) == (reference is None):
            both = ", but not both" if baseline is not None else ""
            raise ValueError(f"ratio needs a baseline or a reference{both}")
        if decompose and not isinstance(baseline, GroupingSets):
            raise ValueError(
                "decompose needs an earlier evaluation as baseline: load one, or use --since"
            )
        if decompose and ratio:
            raise ValueError("give decompose or ratio, but not both; the parts add up to a change")
        return self._replace(
            baseline=baseline_of(baseline, ratio),
            reference=reference_of(reference, ratio),
            decompose=decompose,
        )

    @property
    def earlier(self) -> GroupingSets | None:
        """The baseline's aggregates, if it is an earlier evaluation."""
        return self.baseline.sets if isinstance(self.baseline, EarlierEvaluation) else None

    def unmatched(self, scope: Scope) -> list[Unmatched]:
        """Compare each breakdown with that of any earlier evaluation."""
        if not isinstance(self.baseline, EarlierEvaluation):
            return []
        return list(map(self.baseline.unmatched, scope.breakdowns))

    def recipes(self, plan: Plan) -> Recipes:
        """Look up the metrics. Without an earlier evaluation, drift is left out or refused."""
        recipes = plan.look_up(self.metrics)
        if self.earlier or not any(recipe.drift for recipe in recipes.values()):
            return recipes
        others = {name: recipe for name, recipe in recipes.items() if not recipe.drift}
        return refuse_drift(others if others and self.metrics is None else recipes)

    def check(self, plan: Plan, by: Sequence[Breakdown], recipes: Recipes, weighted: bool) -> None:
        """Refuse options that are invalid whatever the data."""
        is_moved = self.threshold not in (None, DEFAULT_THRESHOLD)
        plan.kind.check(threshold=is_moved, own_thresholds=rule_of(self.threshold), ci=self.ci)
        plan.kind.check(n_predictors=self.n_predictors, baseline=self.baseline)
        if plan.average_over:
            _check_unit_means(plan, self)
        if self.ci is not None:
            check_level("ci", self.ci)
            if not plan.resample:
                _check_closed_forms(plan, recipes, weighted)
        if self.n_predictors is not None:
            check_count("n_predictors", self.n_predictors, 1)
            refuse_weights(weighted, "adjusted R²")
        plan.kind.check(reference=self.reference)
        for own in filter(None, [self.baseline, self.reference]):
            own.check(plan, by, self.ci)
        if self.decompose:
            _check_decomposition(by, recipes)
        if earlier := self.earlier:
            with about_the_baseline():
                options = ReportOptions(threshold=self.threshold, ci=self.ci)
                options.check(earlier.plan, by, recipes, earlier.first.weights is not None)


def _check_unit_means(plan: Plan, options: ReportOptions) -> None:
    if options.ci is not None and not plan.resample:
        raise ValueError(
            "ci has no interval for a mean over units as it stands; evaluate with resample=True "
            "(--resample), which resamples the units of average_over"
        )
    if options.decompose or options.n_predictors is not None:
        option = "decompose" if options.decompose else "n_predictors"
        raise ValueError(f"{option} is about all rows together, so it cannot go with average_over")


def _check_decomposition(by: Sequence[Breakdown], recipes: Recipes) -> None:
    if len(by) > 1 or not by[0]:
        raise ValueError("decompose needs the segments of one breakdown; name their keys as by")
    if not any(map(can_be_reweighted, recipes.values())):
        raise ValueError(
            f"decompose needs a metric that can be reweighted, unlike {listing(recipes)}"
        )


def _check_closed_forms(plan: Plan, recipes: Recipes, weighted: bool) -> None:
    lacking = [name for name, own in recipes.items() if own.has_interval and not own.interval]
    if lacking and (len(lacking) == len(recipes) or set(recipes) != set(plan.kind.default_metrics)):
        raise ValueError(f"ci has no interval for {listing(lacking)} as it stands; {_RESAMPLE}")
    if weighted:
        raise ValueError(f"an interval needs unweighted rows as it stands; {_RESAMPLE}")


def build_table(scope: Scope, options: ReportOptions) -> tuple[Table, Mapping[str, float]]:
    """Estimate each model in all rows together and in each segment. Return the thresholds too."""
    plan, baseline, first = scope.sets.plan, options.baseline, scope.breakdowns[0]
    requested = options.recipes(plan)
    options.check(plan, [own.by for own in scope.breakdowns], requested, first.weights is not None)
    scope = scope if options.ci else scope.collapsed()
    cuts = thresholds.thresholds_of(total := scope.total, options.threshold)
    thresholds.check_kept(plan, cuts, requested)
    earlier, parts = options.earlier, None
    if isinstance(baseline, EarlierEvaluation):
        earlier = baseline.sets if options.ci else baseline.sets.mapped(PartialAggregate.collapsed)
        with about_the_baseline():
            given = thresholds.for_earlier(earlier.plan, plan, options.threshold, cuts)
            own_cuts = thresholds.thresholds_of(earlier.rolled_up(()), given)
            thresholds.check_kept(earlier.plan, own_cuts, requested)
        baseline = replace(baseline, sets=earlier, thresholds=own_cuts)
        parts = Decomposition.of(scope.breakdowns[0], baseline) if options.decompose else None
    positive = positive_label(first, labels_of(earlier.first) if earlier else ())
    leading = implied_recipes("leading", plan.kind.inputs)
    question = Question({**leading, **requested}, cuts, positive, options.ci)
    tests = implied_recipes("trailing", plan.kind.inputs, options.n_predictors)
    rule = plan.threshold_rule if options.threshold is None else rule_of(options.threshold)

    def estimate(source: PartialAggregate) -> list[Section]:
        sections = sections_of(source, question._replace(recipes={**question.recipes, **tests}))
        for step in filter(None, [baseline, parts, options.reference]):
            step.apply(source, sections, question)
        for own in sections if rule else ():
            cut = cuts[own.model]
            column = np.full(len(own.index.group), cut, object if type(cut) is int else float)
            own.estimates = {"threshold": Estimate(own.index, column)} | own.estimates
        return sections

    table = lay_out(total, scope.breakdowns, estimate, options.ci, scope.names_breakdowns)
    directions = {name: recipe.direction for name, recipe in requested.items()}
    return table._replace(directions=directions), cuts


def dry_run(plan: Plan, by: Any, breakdowns: Any, options: ReportOptions, weighted: bool) -> Table:
    """Build the table of no rows, so that a wrong option is refused before any are read."""
    if plan.pending_alert_rate:
        plan = plan.with_threshold(DEFAULT_THRESHOLD).with_metrics(plan.metric_names)
    if isinstance(baseline := options.baseline, EarlierEvaluation):
        nothing = GroupingSets.empty(baseline.sets.plan, baseline.sets.first.weights is not None)
        options = options._replace(baseline=replace(baseline, sets=nothing))
    return build_table(Scope.of(GroupingSets.empty(plan, weighted), by, breakdowns), options)[0]

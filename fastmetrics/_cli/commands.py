"""What each command does. Bad input writes nothing, and an output that fails spares the others."""

from argparse import Namespace
from contextlib import ExitStack
from functools import partial

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._aggregation.states import state_of
from fastmetrics._cli import figures, inputs, output, targets
from fastmetrics._estimates.baselines import EarlierEvaluation, OtherModel
from fastmetrics._evaluation.comparison import NESTED_FITS, compare
from fastmetrics._evaluation.evaluation import Evaluation, breakdown
from fastmetrics._evaluation.thresholds import threshold_report
from fastmetrics._inputs.errors import warn_of_unused
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.options import check_count, check_level
from fastmetrics._io.sources import read
from fastmetrics._metrics.fields import Field
from fastmetrics._metrics.registry import list_metrics
from fastmetrics._plan.plan import Plan
from fastmetrics._report.building import DEFAULT_THRESHOLD, ReportOptions, dry_run
from fastmetrics._report.report import Report, table_of, verdicts, worst_and_failing, write_page
from fastmetrics._report.requirements import DROPPED_SHARE, Requirement, describe_failures
from fastmetrics._report.selection import direction_of, has_direction
from fastmetrics._report.table import Table
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.storage import save

_CONSTRAINTS = ("min_precision", "min_recall", "max_fpr", "confidence")


def run(options: Namespace) -> int:
    """Run the chosen command, and return its exit code."""
    if options.command == "metrics":
        output.write_metrics(list_metrics(), options.format)
        return 0
    requirements = [Requirement.parse(text) for text in options.require]
    conditions = [Requirement.parse(text) for text in options.where]
    _check_before_reading(options)
    aggregate, sample = None, figures.Sample()
    if options.command == "compare":
        report = _compare(options)
    else:
        earlier = inputs.earlier_aggregate(options)
        check = partial(_check_plan, options, requirements + conditions, earlier)
        aggregate, asked = inputs.aggregate_paths(options, sample, check)
        if options.command == "threshold":
            report = _thresholds(aggregate, options)
        else:
            report = _report(aggregate, earlier, options)
    checked = verdicts(report, requirements)
    full_report, worst = report, None
    if aggregate and options.worst:
        worst = _ranked_field(table_of(report)), options.worst
        report = worst_and_failing(report, *worst, requirements)
    failures = describe_failures(checked)
    with ExitStack() as outputs:  # each runs, last to first, even if another fails
        if aggregate and options.plot:
            cuts = _cuts(full_report, aggregate.plan, options)
            outputs.callback(figures.write, aggregate.collapsed(), sample, cuts, options.plot)
        if options.html:
            outputs.callback(write_page, full_report, options.html, worst)
        for failure in reversed(failures):
            outputs.callback(output.tell, failure)
        shown = _matrices(aggregate, options) if aggregate and options.format == "table" else {}
        outputs.callback(output.write_report, report, checked, shown, options.format)
        if aggregate and options.save:
            save(Evaluation(aggregate.keeping(asked)), options.save)
    return 1 if failures else 0


def _check_before_reading(options: Namespace) -> None:
    if options.ci is not None:
        check_level("--ci", options.ci)
    if options.worst is not None:
        check_count("--worst", options.worst, 1)
    if options.format == "table":
        need("rich", "the table format")
    targets.check(options)


def _check_plan(
    options: Namespace, conditions: list[Requirement], earlier: PartialAggregate | None, plan: Plan
) -> None:
    """Refuse wrong options before any row is read, by trying them on a table of no rows."""
    if options.by:
        plan = plan._replace(by=breakdown(plan, options.by))
    if options.plot and plan.query:
        raise ValueError("--plot has nothing to draw for queries")
    if options.command != "report":
        return
    other = None if options.baseline is None else OtherModel(options.baseline)
    baseline = EarlierEvaluation(earlier) if earlier else other
    asked = ReportOptions(
        options.metrics, options.threshold, options.ci, options.n_predictors, baseline
    )
    table = dry_run(plan, asked, options.weight is not None)
    if options.worst:
        direction_of(_ranked_field(table), dict(table.directions))
        if not plan.by:
            warn_of_unused("--worst", options.worst, "without segments; name some with --by")
    for condition in conditions:
        if condition.metric not in (DROPPED_SHARE, "support"):  # only rows can show several classes
            condition.check_name(table.columns)


def _threshold(options: Namespace) -> float:
    return DEFAULT_THRESHOLD if options.threshold is None else options.threshold


def _cuts(report: Report, plan: Plan, options: Namespace) -> dict[str, float]:
    """Return the threshold of each model over all rows, as it was given or chosen."""
    if options.command == "threshold":
        return dict(zip(plan.models, report.columns["threshold"].tolist(), strict=False))
    return dict.fromkeys(plan.models, _threshold(options))


def _ranked_field(table: Table) -> str:
    """Return the first metric, or its contrast if there is one and that has a direction."""
    metric = next(iter(table.directions), "statistic")
    fields = (name for name in table.columns if Field.parse(name).metric == metric)
    contrasts = (name for name in fields if Field.parse(name).operation)
    return next((name for name in contrasts if has_direction(table, name)), metric)


def _report(
    aggregate: PartialAggregate, earlier: PartialAggregate | None, options: Namespace
) -> Report:
    settings = inputs.given(options, ("threshold", "ci", "n_predictors", "metrics", "by"))
    baseline = Evaluation(earlier) if earlier else options.baseline
    report = Evaluation(aggregate).report(**settings, baseline=baseline)
    return report.where(*options.where) if options.where else report


def _compare(options: Namespace) -> Report:
    plan = inputs.plan_of(options)
    counts = [check_count("--n-predictors", n, 0) for n in options.n_predictors]
    consume = partial(compare, plan=plan, level=options.ci or 0.95, n_predictors=counts)
    if counts and options.ci is not None:
        warn_of_unused("--ci", options.ci, "on the F-test, which has no interval")
    if plan.state != CURVES and plan.pos_label != 1:
        warn_of_unused("--pos-label", plan.pos_label, f"on a comparison of --{plan.kind}")
    with output.progress_bar() as progress:
        report = read(options.paths, plan.request, consume, progress)
    if counts:
        output.tell(f"note: {NESTED_FITS}")
    return report


def _thresholds(aggregate: PartialAggregate, options: Namespace) -> Report:
    costs = inputs.given(options, ("cost_fp", "cost_fn"))
    constraints = inputs.given(options, _CONSTRAINTS)
    if costs and (constraints or options.maximize):
        raise ValueError("give costs, or a metric with constraints, but not both")

    def choose(state: Ranking) -> float:
        if costs:
            return state.cheapest_threshold(**costs)
        return state.best_threshold(options.maximize or "f1", **constraints)

    return threshold_report(
        aggregate.rolled_up(options.by or aggregate.plan.by), choose, options.ci
    )


def _matrices(aggregate: PartialAggregate, options: Namespace) -> dict[str, Confusion]:
    """Return the confusion state of each model over all rows, by its title."""
    if (
        options.command != "report"
        or options.metrics
        or aggregate.plan.metrics
        or aggregate.plan.query
    ):
        return {}
    total, matrices = aggregate.collapsed().rolled_up(()), {}
    for index, model in enumerate(aggregate.plan.models):
        state = state_of(total, index, 0)
        if isinstance(state, Ranking):
            matrices[f"{model} >= {_threshold(options)}"] = state.at(_threshold(options))
        elif isinstance(state, Confusion):
            matrices[model] = state
    return matrices

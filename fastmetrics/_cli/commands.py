"""What each command does. Bad input writes nothing, and an output that fails spares the others."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.states import keeps_state, refuse_units, state_of
from fastmetrics._cli import figures, inputs, output, slices, targets
from fastmetrics._cli.saved import earlier_sets
from fastmetrics._evaluation.comparison import NESTED_FITS, compare
from fastmetrics._evaluation.evaluation import Evaluation
from fastmetrics._evaluation.thresholds import threshold_table
from fastmetrics._inputs.errors import warn_of_unused
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.options import check_count, check_false_alarms, check_level
from fastmetrics._io.sources import describe_source, open_source
from fastmetrics._locations.writing import atomic_write
from fastmetrics._metrics.registry import list_metrics
from fastmetrics._plan.class_kinds import Scores
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.thresholds import parse_threshold
from fastmetrics._report.building import ReportOptions, Scope, dry_run
from fastmetrics._report.gates import Verdicts
from fastmetrics._report.junit import as_junit
from fastmetrics._report.page import PageOptions
from fastmetrics._report.report import (
    Report,
    at_level,
    judge,
    presentation_of,
    table_of,
    thresholds_of,
    worst_and_failing,
)
from fastmetrics._report.requirements import DROPPED_SHARE, Requirement, describe_failures
from fastmetrics._report.selection import direction_of, has_direction
from fastmetrics._report.table import Table
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.storage import save

_OF_REPORT = (
    "threshold",
    "ci",
    "n_predictors",
    "metrics",
    "by",
    "breakdowns",
    "reference",
    "ratio",
    "decompose",
)
_CONSTRAINTS = ("min_precision", "min_recall", "max_fpr", "confidence")


def run(options: Namespace) -> int:
    """Run the chosen command, and return its exit code."""
    if options.command == "metrics":
        output.write_metrics(list_metrics(), options.format)
        return 0
    has_heading = options.format == "markdown" and options.command != "slices"
    if options.title is not None and not (options.html or options.junit or has_heading):
        warn_of_unused("--title", options.title, "without --html, --junit or a report in Markdown")
    if options.command == "slices":
        targets.check(options)
        return slices.run(options)
    requirements = [Requirement.parse(text) for text in options.require]
    conditions = [Requirement.parse(text) for text in options.where]
    _check_before_reading(options)
    sets, sample = None, figures.Sample()
    if options.command == "compare":
        report = _compare(options)
    else:
        earlier = earlier_sets(options)
        check = partial(_check_plan, options, requirements + conditions, earlier)
        sets, asked = inputs.aggregate_paths(options, sample, check)
        if options.command == "threshold":
            report = _thresholds(sets, options)
        else:
            report = _report(sets, earlier, options)
    checked = judge(report, requirements, options.false_alarms)
    if options.false_alarms is not None and checked.level is not None:
        report = at_level(report, checked.level)
    full_report, worst = report, None
    if sets and options.worst:
        worst = _ranked_field(table_of(report)), options.worst
        report = worst_and_failing(report, *worst, checked.failing)
    failures = describe_failures(checked.each)
    with ExitStack() as outputs:  # each runs, last to first, even if another fails
        if sets and options.plot:
            cuts = _cuts(full_report, sets.plan, options)
            outputs.callback(figures.write, sets.first.collapsed(), sample, cuts, options.plot)
        if sets and options.html:
            outputs.callback(_write_page, full_report, sets.plan, worst, options)
        if options.junit:
            outputs.callback(_write_junit, full_report, checked, options)
        for failure in reversed(failures):
            outputs.callback(output.tell, failure)
        shown = _matrices(sets, full_report, options) if sets and options.format == "table" else {}
        outputs.callback(output.write_report, report, checked, shown, options)
        if sets and options.save:
            save(Evaluation(sets.keeping(asked)), options.save)
    return 1 if failures else 0


def _write_page(
    report: Report, plan: Plan, worst: tuple[str, int] | None, options: Namespace
) -> None:
    """Write the page, even if the search for slices fails."""
    page = PageOptions(options.title, worst)
    try:
        if options.slices:
            page = slices.added_to_page(page, plan, thresholds_of(report), options)
    finally:
        presentation_of(report).write_page(options.html, page)


def _write_junit(report: Report, verdicts: Verdicts, options: Namespace) -> None:
    cautions = presentation_of(report).cautions()
    content = as_junit(verdicts.each, verdicts.outcomes, cautions, options.title)
    with atomic_write(options.junit) as file:
        file.write(content)


def _check_before_reading(options: Namespace) -> None:
    slices.check_for_page(options)
    if options.ci is not None:
        check_level("--ci", options.ci)
    if options.false_alarms is not None:
        options.ci = 1 - 2 * check_false_alarms(options.false_alarms, "--false-alarms")
    if options.worst is not None:
        check_count("--worst", options.worst, 1)
    if options.format == "table":
        need("rich", "the table format")
    if options.junit and not options.require:
        raise ValueError("--junit writes a test case for each requirement, so it needs --require")
    targets.check(options)


def _check_plan(
    options: Namespace, conditions: list[Requirement], earlier: GroupingSets | None, plan: Plan
) -> None:
    """Refuse wrong options before any row is read, by trying them on a table of no rows."""
    plan.kind.check(plot=options.plot)
    if options.plot or options.command != "report":
        refuse_units(plan)
    if options.command != "report":
        return
    if options.false_alarms is not None and not plan.resample:
        raise ValueError("--false-alarms needs intervals by --resample-by or --resample")
    threshold = parse_threshold(options.threshold, plan.model_names)
    asked = ReportOptions(options.metrics, threshold, options.ci, options.n_predictors)
    contrasts = options.reference, options.ratio, options.decompose
    asked = asked.with_contrasts(earlier or options.baseline, *contrasts)
    table = dry_run(plan, options.by, options.breakdowns, asked, options.weight is not None)
    if options.slices:
        slices.tasks_for_page(plan, None, options)
    if options.worst:
        direction_of(_ranked_field(table), dict(table.directions))
        if not table.segments.by:
            warn_of_unused("--worst", options.worst, "without segments; name some with --by")
    for condition in conditions:
        if condition.metric not in (DROPPED_SHARE, "support"):  # only rows can show several classes
            condition.check_name(table.columns)


def _cuts(report: Report, plan: Plan, options: Namespace) -> Mapping[str, float]:
    """Return the threshold of each model over all rows, as it was given or chosen."""
    if options.command == "threshold":
        return dict(zip(plan.model_names, report.columns["threshold"].tolist(), strict=False))
    return thresholds_of(report)


def _ranked_field(table: Table) -> str:
    """Return the first metric, or its contrast if there is one and that has a direction."""
    metric = next(iter(table.directions), "statistic")
    fields = (name for name in table.columns if table.field(name).metric == metric)
    contrasts = (name for name in fields if table.field(name).operation)
    return next((name for name in contrasts if has_direction(table, name)), metric)


def _report(sets: GroupingSets, earlier: GroupingSets | None, options: Namespace) -> Report:
    settings = inputs.given(options, _OF_REPORT)
    baseline = Evaluation(earlier, describe_source(options.since)) if earlier else options.baseline
    report = Evaluation(sets, inputs.source_of(options)).report(**settings, baseline=baseline)
    return report.where(*options.where) if options.where else report


def _compare(options: Namespace) -> Report:
    plan = inputs.plan_of(options)
    counts = [check_count("--n-predictors", n, 0) for n in options.n_predictors]
    level = options.ci or 0.95
    consume = partial(compare, plan=plan, level=level, n_predictors=counts)
    if counts and options.ci is not None:
        warn_of_unused("--ci", options.ci, "on the F-test, which has no interval")
    if not isinstance(plan.kind, Scores) and plan.pos_label != 1:
        warn_of_unused("--pos-label", plan.pos_label, f"on a comparison of --{plan.kind.keyword}")
    with (
        output.progress_bar() as progress,
        inputs.data_of(options, options.paths) as data,
        open_source(data, progress) as read,
    ):
        report = read(plan.request, consume)
    if counts:
        output.tell(f"note: {NESTED_FITS}")
    elif any(
        row["pvalue"] < 1 - level and row["difference_low"] <= 0 <= row["difference_high"]
        for row in table_of(report).rows()
    ):
        output.tell(
            "note: an interval includes 0 although its p-value is small; with few errors the two "
            "can disagree, and the interval is the more cautious"
        )
    return report


def _thresholds(sets: GroupingSets, options: Namespace) -> Report:
    costs = inputs.given(options, ("cost_fp", "cost_fn"))
    constraints = inputs.given(options, _CONSTRAINTS)
    if costs and (constraints or options.maximize):
        raise ValueError("give costs, or a metric with constraints, but not both")

    def choose(state: Ranking) -> float:
        if costs:
            return state.cheapest_threshold(**costs)
        return state.best_threshold(options.maximize or "f1", **constraints)

    scope = Scope.of(sets, options.by, options.breakdowns)
    return Report(threshold_table(scope, choose, options.ci), sets.dropped)


def _matrices(sets: GroupingSets, report: Report, options: Namespace) -> dict[str, Confusion]:
    """Return the confusion state of each model over all rows, by its title."""
    named = options.metrics or sets.plan.metric_names
    if options.command != "report" or named or not keeps_state(sets.plan):
        return {}
    total, matrices = sets.first.collapsed().rolled_up(()), {}
    for model in total.models:
        state = state_of(total, model, 0)
        if isinstance(state, Ranking):
            cut = thresholds_of(report)[model]
            matrices[f"{model} >= {cut}"] = state.at(cut)
        elif isinstance(state, Confusion):
            matrices[model] = state
    return matrices

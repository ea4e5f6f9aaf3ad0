"""What each command does. Bad input writes nothing, and an output that fails spares the others."""

from argparse import Namespace
from contextlib import ExitStack
from functools import partial

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._cli import figures, inputs, output, targets
from fastmetrics._evaluation.arguments import DEFAULT_THRESHOLD
from fastmetrics._evaluation.changes import check_baseline
from fastmetrics._evaluation.choosing import threshold_report
from fastmetrics._evaluation.comparison import NESTED_FITS, compare
from fastmetrics._evaluation.evaluation import Evaluation, breakdown
from fastmetrics._evaluation.reporting import (
    OTHER_FIELDS,
    QUERY_FIELDS,
    check_earlier,
    check_options,
    check_weights,
    shown_recipes,
)
from fastmetrics._evaluation.states import state_of
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.errors import warn_of_unused
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.options import check_count, check_level
from fastmetrics._io.sources import read
from fastmetrics._metrics import drift
from fastmetrics._metrics.registry import list_metrics
from fastmetrics._report.report import Report, verdicts, worst_and_failing, write_page
from fastmetrics._report.requirements import DROPPED_SHARE, Requirement, describe_failures
from fastmetrics._report.selection import direction_of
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
    tally, sample = None, figures.Sample()
    if options.command == "compare":
        report = _compare(options)
    else:
        earlier = inputs.earlier_tally(options)
        check = partial(_check_task, options, requirements + conditions, earlier)
        tally, asked = inputs.tally_paths(options, sample, check)
        if options.command == "threshold":
            report = _thresholds(tally, options)
        else:
            report = _report(tally, earlier, options)
    checked = verdicts(report, requirements)
    full_report, worst = report, None
    if tally and options.worst:
        worst = _ranked_field(tally.task, options), options.worst
        report = worst_and_failing(report, *worst, requirements)
    failures = describe_failures(checked)
    with ExitStack() as outputs:  # each runs, last to first, even if another fails
        if tally and options.plot:
            cuts = _cuts(full_report, tally.task, options)
            outputs.callback(figures.write, tally.whole(), sample, cuts, options.plot)
        if options.html:
            outputs.callback(write_page, full_report, options.html, worst)
        for failure in reversed(failures):
            outputs.callback(output.tell, failure)
        shown = _matrices(tally, options) if tally and options.format == "table" else {}
        outputs.callback(output.write_report, report, checked, shown, options.format)
        if tally and options.save:
            save(Evaluation(tally.keeping(asked)), options.save)
    return 1 if failures else 0


def _check_before_reading(options: Namespace) -> None:
    if options.ci is not None:
        check_level("--ci", options.ci)
    if options.worst is not None:
        check_count("--worst", options.worst, 1)
    if options.format == "table":
        need("rich", "the table format")
    targets.check(options)


def _check_task(
    options: Namespace, conditions: list[Requirement], earlier: Tally | None, task: Task
) -> None:
    if options.by:
        task = task._replace(by=breakdown(task, options.by))
    if options.plot and task.query:
        raise ValueError("--plot has nothing to draw for queries")
    if options.command != "report":
        return
    recipes = shown_recipes(task, options.metrics, earlier is not None)
    check_options(task, recipes, _threshold(options), options.ci, options.n_predictors)
    check_weights(options.weight is not None, task, options.ci)
    if (baseline := earlier.task if earlier else options.baseline) is not None:
        check_baseline(task, baseline, options.ci)
    if earlier:
        check_earlier(earlier, recipes, _threshold(options), options.ci)
    if options.worst:
        directions = {name: recipe.direction for name, recipe in recipes.items()}
        direction_of(_ranked_field(task, options), directions)
        if not task.by:
            warn_of_unused("--worst", options.worst, "without segments; name some with --by")
    fields = [*recipes, *(f"{name}_change" for name in recipes if baseline is not None)]
    known = [*OTHER_FIELDS, DROPPED_SHARE, *fields]
    ends = ["min", "max", *["low", "high"] * (options.ci is not None)]
    for condition in conditions:
        stem, _, end = condition.metric.rpartition("_")
        if condition.metric not in known and not (stem in fields and end in ends):
            condition.check_name(["n_rows", *QUERY_FIELDS * bool(task.query), *fields])


def _threshold(options: Namespace) -> float:
    return DEFAULT_THRESHOLD if options.threshold is None else options.threshold


def _cuts(report: Report, task: Task, options: Namespace) -> dict[str, float]:
    """Return the threshold of each model over all rows, as it was given or chosen."""
    if options.command == "threshold":
        return dict(zip(task.models, report.columns["threshold"].tolist(), strict=False))
    return dict.fromkeys(task.models, _threshold(options))


def _ranked_field(task: Task, options: Namespace) -> str:
    """Return the first metric, or its change if there is a baseline and that has a direction."""
    for name, recipe in shown_recipes(task, options.metrics, bool(options.since)).items():
        has_change = (options.since or options.baseline is not None) and recipe is not drift.RECIPE
        return f"{name}_change" if has_change and recipe.direction in ("higher", "lower") else name
    return "statistic"


def _report(tally: Tally, earlier: Tally | None, options: Namespace) -> Report:
    settings = inputs.given(options, ("threshold", "ci", "n_predictors", "metrics", "by"))
    baseline = Evaluation(earlier) if earlier else options.baseline
    report = Evaluation(tally).report(**settings, baseline=baseline)
    return report.where(*options.where) if options.where else report


def _compare(options: Namespace) -> Report:
    task = inputs.task_of(options)
    counts = [check_count("--n-predictors", n, 0) for n in options.n_predictors]
    consume = partial(compare, task=task, level=options.ci or 0.95, n_predictors=counts)
    if counts and options.ci is not None:
        warn_of_unused("--ci", options.ci, "on the F-test, which has no interval")
    if task.state != CURVES and task.pos_label != 1:
        warn_of_unused("--pos-label", task.pos_label, f"on a comparison of --{task.kind}")
    with output.progress_bar() as progress:
        report = read(options.paths, task.request, consume, progress)
    if counts:
        output.tell(f"note: {NESTED_FITS}")
    return report


def _thresholds(tally: Tally, options: Namespace) -> Report:
    costs = inputs.given(options, ("cost_fp", "cost_fn"))
    constraints = inputs.given(options, _CONSTRAINTS)
    if costs and (constraints or options.maximize):
        raise ValueError("give costs, or a metric with constraints, but not both")

    def choose(state: Ranking) -> float:
        if costs:
            return state.cheapest_threshold(**costs)
        return state.best_threshold(options.maximize or "f1", **constraints)

    return threshold_report(tally.rolled_up(options.by or tally.task.by), choose, options.ci)


def _matrices(tally: Tally, options: Namespace) -> dict[str, Confusion]:
    """Return the confusion state of each model over all rows, by its title."""
    if options.command != "report" or options.metrics or tally.task.metrics or tally.task.query:
        return {}
    total, matrices = tally.whole().rolled_up(()), {}
    for index, model in enumerate(tally.task.models):
        state = state_of(total, index, 0)
        if isinstance(state, Ranking):
            matrices[f"{model} >= {_threshold(options)}"] = state.at(_threshold(options))
        elif isinstance(state, Confusion):
            matrices[model] = state
    return matrices

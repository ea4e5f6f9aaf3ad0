"""What each command does. Bad input writes nothing, and an output that fails spares the others."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np

from fastmetrics._cli import figures, inputs, output, targets
from fastmetrics._evaluation.changes import check_baseline
from fastmetrics._evaluation.choosing import threshold_report
from fastmetrics._evaluation.comparison import compare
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
from fastmetrics._inputs.errors import listing, warn
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.options import check_count, check_level
from fastmetrics._io.sources import read
from fastmetrics._metrics.registry import list_metrics
from fastmetrics._report.report import Report, has_segments, verdicts, write_page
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
        tally = inputs.tally_paths(options, sample, check)
        if options.command == "threshold":
            report = _thresholds(tally, options)
        else:
            report = _report(tally, earlier, options)
    checked = verdicts(report, requirements)
    whole_report, worst = report, None
    if tally and options.worst:
        worst = _first_metric(tally.task, options), options.worst
        report = report.worst(*worst)
    failures = describe_failures(checked)
    with ExitStack() as outputs:  # each runs, last to first, even if another fails
        if tally and options.plot:
            cuts = _cuts(whole_report, tally.task, options)
            outputs.callback(figures.write, tally.whole(), sample, cuts, options.plot)
        if options.html:
            outputs.callback(write_page, whole_report, options.html, worst)
        for failure in reversed(failures):
            outputs.callback(output.tell, failure)
        shown = _matrices(tally, options) if tally and options.format == "table" else {}
        outputs.callback(output.write_report, report, checked, shown, options.format)
        if tally and options.save:
            save(Evaluation(tally), options.save)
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
    check_options(task, recipes, options.threshold, options.ci, options.n_predictors)
    check_weights(options.weight is not None, task, options.ci)
    if (baseline := earlier.task if earlier else options.baseline) is not None:
        check_baseline(task, baseline, options.ci)
    if earlier:
        check_earlier(earlier, recipes, options.threshold, options.ci)
    if options.worst:
        directions = {name: recipe.direction for name, recipe in recipes.items()}
        direction_of(_first_metric(task, options), directions)
    fields = [*recipes, *(f"{name}_change" for name in recipes if baseline is not None)]
    known = [*OTHER_FIELDS, DROPPED_SHARE, *fields]
    ends = ["min", "max", *["low", "high"] * (options.ci is not None)]
    for condition in conditions:
        stem, _, end = condition.metric.rpartition("_")
        if condition.metric not in known and not (stem in fields and end in ends):
            condition.check_name(["n_rows", *QUERY_FIELDS * bool(task.query), *fields])


def _cuts(report: Report, task: Task, options: Namespace) -> dict[str, float]:
    """Return the threshold of each model over all rows, as it was given or chosen."""
    if options.command == "threshold":
        return dict(zip(task.models, report.columns["threshold"].tolist(), strict=False))
    return dict.fromkeys(task.models, options.threshold)


def _first_metric(task: Task, options: Namespace) -> str:
    return next(iter(shown_recipes(task, options.metrics, bool(options.since))), "statistic")


def _report(tally: Tally, earlier: Tally | None, options: Namespace) -> Report:
    settings = inputs.given(options, ("threshold", "ci", "n_predictors", "metrics", "by"))
    baseline = Evaluation(earlier) if earlier else options.baseline
    report = Evaluation(tally).report(**settings, baseline=baseline)
    if earlier and (by := options.by or tally.task.by):
        _warn_of_other_segments(tally, earlier, by)
    if not options.where:
        return report
    kept = report.where(*options.where)
    if kept.skipped_rows and not has_segments(kept) and has_segments(report):
        warn("--where skips every segment, so only all rows together are judged", UserWarning)
    return kept


def _warn_of_other_segments(tally: Tally, earlier: Tally, by: Sequence[str]) -> None:
    sides = [t.groups.coarser([t.task.by.index(name) for name in by])[0] for t in (tally, earlier)]
    union, (now, then) = Groups.union(sides)
    for only, what in [
        (np.setdiff1d(now, then), "the baseline lacks, whose changes are undefined"),
        (np.setdiff1d(then, now), "only the baseline has, which are not judged"),
    ]:
        if len(only):
            names = listing(union.names(only[:20]))
            warn(f"there are {len(only):,} segments that {what}: {names}", UserWarning)


def _compare(options: Namespace) -> Report:
    task = inputs.task_of(options)
    counts = [check_count("--n-predictors", n, 0) for n in options.n_predictors]
    consume = partial(compare, task=task, level=options.ci or 0.95, n_predictors=counts)
    with output.progress_bar() as progress:
        return read(options.paths, task.request, consume, progress)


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
            matrices[f"{model} >= {options.threshold}"] = state.at(options.threshold)
        elif isinstance(state, Confusion):
            matrices[model] = state
    return matrices

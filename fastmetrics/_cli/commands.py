"""What each command does. Bad input writes nothing, and an output that fails spares the others."""

from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from glob import glob
from pathlib import Path

from fastmetrics._cli import figures, inputs, output
from fastmetrics._evaluation.choosing import threshold_report
from fastmetrics._evaluation.comparison import compare
from fastmetrics._evaluation.evaluation import Evaluation, breakdown
from fastmetrics._evaluation.reporting import OTHER_FIELDS, QUERY_FIELDS, check_options
from fastmetrics._evaluation.states import state_of
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.options import check_count, check_level
from fastmetrics._io.sources import read
from fastmetrics._metrics.registry import list_metrics
from fastmetrics._report.report import Report, verdicts
from fastmetrics._report.requirements import Requirement, describe_failures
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
    _check_before_reading(options)
    tally, sample = None, figures.Sample()
    if options.command == "compare":
        report = _compare(options)
    else:
        tally = inputs.tally_paths(options, sample, partial(_check_task, options, requirements))
        report = (_thresholds if options.command == "threshold" else _report)(tally, options)
    checked = verdicts(report, requirements)
    failures = describe_failures(checked)
    with ExitStack() as outputs:  # each runs, last to first, even if another fails
        if tally and options.plot:
            outputs.callback(figures.write, tally, sample, options.plot)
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
    if options.format == "table":
        need("rich", "the table format")
    if options.plot:
        figures.check_target(options.plot)
        if options.save and Path(options.save).resolve() == Path(options.plot).resolve():
            raise ValueError(f"--save and --plot both name {options.plot}")
    for target in map(Path, filter(None, (options.save, options.plot))):
        if not target.parent.is_dir():
            raise ValueError(f"cannot write {target}: there is no folder {target.parent}")
        data = [path for path in options.paths if not inputs.is_saved(path)]
        sources = {
            Path(match).resolve() for path in data for match in [path, *glob(path, recursive=True)]
        }
        if sources & {target.resolve(), *target.resolve().parents}:
            raise ValueError(f"cannot write {target}: it is one of the inputs, or in their folder")


def _check_task(options: Namespace, requirements: list[Requirement], task: Task) -> None:
    if options.by:
        breakdown(task, options.by)
    if options.plot and task.query:
        raise ValueError("--plot has nothing to draw for queries")
    if options.command != "report":
        return
    recipes = task.recipes(options.metrics)
    check_options(task, recipes, options.threshold, options.ci, options.n_predictors)
    for requirement in requirements:
        name = requirement.metric
        if name not in (*OTHER_FIELDS, *recipes) and name.rpartition("_")[0] not in recipes:
            requirement.check_name(["n_rows", *QUERY_FIELDS * bool(task.query), *recipes])


def _report(tally: Tally, options: Namespace) -> Report:
    settings = inputs.given(options, ("threshold", "ci", "n_predictors", "metrics", "by"))
    return Evaluation(tally).report(**settings)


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
    total, matrices = tally.rolled_up(()), {}
    for index, model in enumerate(tally.task.models):
        state = state_of(total, index, 0)
        if isinstance(state, Ranking):
            matrices[f"{model} >= {options.threshold}"] = state.at(options.threshold)
        elif isinstance(state, Confusion):
            matrices[model] = state
    return matrices

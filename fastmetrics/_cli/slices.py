"""The command ``slices``, and the option ``--slices`` of ``report``."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace

from fastmetrics._cli import inputs, output
from fastmetrics._cli.saved import is_saved
from fastmetrics._inputs.errors import caution
from fastmetrics._plan.plan import Plan
from fastmetrics._report.page import PageOptions
from fastmetrics._slices.find import Task, default_metric
from fastmetrics._slices.losses import check_metric
from fastmetrics._slices.results import Slices, lead_of, section_of

_MOST_MODELS = 4  # that a page has slices for


def run(options: Namespace) -> int:
    """Search, and write the findings. They are no verdict, so the exit code is 0."""
    _refuse_saved(options)
    plan = inputs.plan_of(options)
    plan = plan.with_threshold(options.threshold)
    plan = plan.with_metrics(options.metrics or default_metric(plan.kind))
    plan.check_use(options.threshold)
    found = _search(
        Task.of(plan, options.baseline, options.over, options.depth, options.n), options
    )
    with ExitStack() as outputs:
        if options.html:
            outputs.callback(found.to_html, options.html, options.title)
        output.write_slices(found, options.format)
    return 0


def _refuse_saved(options: Namespace) -> None:
    if any(map(is_saved, options.paths)):
        raise ValueError("slices are found in the rows, which a saved evaluation no longer has")


def _search(task: Task, options: Namespace) -> Slices:
    with output.progress_bar() as progress, inputs.data_of(options, options.paths) as data:
        return task.run_locally(data, progress)


def check_for_page(options: Namespace) -> None:
    """Refuse what ``report --slices`` cannot do, before any row is read."""
    if options.over and not options.slices:
        raise ValueError("--over names the columns of --slices; to split a report, use --by")
    if options.slices:
        _refuse_saved(options)
        if not options.html:
            raise ValueError("--slices adds to the page of --html; or else run fastmetrics slices")
        if "-" in options.paths:
            raise ValueError("--slices reads the data again, so it needs files, not standard input")


def tasks_for_page(plan: Plan, cuts: Mapping[str, float] | None, options: Namespace) -> list[Task]:
    """Return a search for each model of a report, by its first metric that allows one."""
    plan.kind.check(slices=True)
    if plan.average_over:
        raise ValueError("--slices searches means over rows, so it cannot go with --average-over")
    metric = default_metric(plan.kind)
    for entry in reversed(options.metrics or ()):
        with suppress(ValueError):
            check_metric(*next(iter(plan.with_metrics(entry).metrics.items())))
            metric = entry
    plan = replace(plan, breakdowns=((),), names_breakdowns=False).with_metrics(metric)
    plan = plan.with_threshold(cuts) if cuts and plan.kind.needs_threshold(plan.metrics) else plan
    others = [own for own in plan.models if own.name == options.baseline]
    each = (replace(plan, models=(own, *others)) for own in plan.models if own not in others)
    tasks = [Task.of(own.with_metrics(metric), options.baseline, options.over) for own in each]
    return tasks[:_MOST_MODELS]


def added_to_page(
    page: PageOptions, plan: Plan, cuts: Mapping[str, float], options: Namespace
) -> PageOptions:
    """Search for each model, and add what was found."""
    tasks = tasks_for_page(plan, cuts, options)
    (metric,) = tasks[0].plan.metrics
    if options.metrics and metric not in plan.look_up(options.metrics):
        caution(f"--slices cannot search by any of these metrics, and takes {metric}")
    if options.since:
        caution("--slices searches these rows alone, since a saved evaluation has none")
    found = [_search(own, options) for own in tasks]
    findings = [(own.model, lead_of(own)) for own in found if own]
    return page._replace(slices="".join(map(section_of, found)), findings=findings)

"""The lines of `Evaluation.report`."""

import math
from collections.abc import Container, Mapping
from typing import Any

from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.moments import MOMENTS
from fastmetrics._accumulators.queries import QUERY_COUNTS
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._evaluation.class_lines import (
    by_class,
    of_positive_class,
    positive_label,
    warn_of_strays,
)
from fastmetrics._evaluation.layout import DEGREES, Section, build_report, f_test_fields
from fastmetrics._evaluation.measuring import Kept
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.errors import ApproximationWarning, listing, warn
from fastmetrics._inputs.options import check_count, check_level, check_range
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import fit
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.entry import Recipe
from fastmetrics._metrics.fisher import one_way_by_run
from fastmetrics._metrics.intervals import refuse_weights
from fastmetrics._report.report import Report

QUERY_FIELDS = "n_queries", "n_empty_queries"

OTHER_FIELDS = "n_rows", *QUERY_FIELDS, "support", "adjusted_r2", "statistic", *DEGREES, "pvalue"
"""The numbers that a report may have beside its metrics and their ends."""


def check_options(
    task: Task,
    recipes: Mapping[str, Recipe],
    threshold: float,
    ci: float | None,
    n_predictors: int | None,
) -> None:
    """Refuse what no rows could make right."""
    check_range("threshold", threshold, -math.inf)
    if threshold != 0.5 and task.traits.digest:
        raise ValueError(f"threshold applies to score alone, not to {task.family}")
    if task.cut not in (None, repr(float(threshold))) and CURVES not in task.accumulators():
        raise ValueError(f"these scores were counted at the threshold {task.cut}, and only there")
    if ci is not None:
        check_level("ci", ci)
        if task.state in (ERRORS, MOMENTS):
            raise ValueError(f"ci applies to score and predicted, not to {task.kind}")
        lacking = [name for name, r in recipes.items() if not (r.interval or r.is_count)]
        if lacking and (task.query or tuple(recipes) != task.traits.metrics):
            raise ValueError(f"ci has no interval for {listing(lacking)}; report these without it")
    if n_predictors is not None:
        if task.state != ERRORS:
            raise ValueError(f"n_predictors applies to estimate, not to {task.kind}")
        check_count("n_predictors", n_predictors, 1)


def report_of(
    tally: Tally, metrics: Any, threshold: float, ci: float | None, n_predictors: int | None
) -> Report:
    """Measure each model in all rows and in each segment."""
    task, weighted = tally.task, tally.weights is not None
    recipes = task.recipes(metrics)
    check_options(task, recipes, threshold, ci, n_predictors)
    refuse_weights(weighted and ci is not None, "an interval")
    refuse_weights(weighted and n_predictors is not None, "adjusted R²")
    positive = positive_label(tally) if task.state == CELLS else task.pos_label
    warn_of_strays(tally)
    shown: list[Section] = []

    def with_tests(level: Tally) -> list[Section]:
        sections = sections_of(level, recipes, threshold, ci, positive)
        for model, measured, _ in sections:
            measured.columns.update(_f_test(level, model, n_predictors))
        shown.extend(sections)
        return sections

    whole = [*DEGREES, *QUERY_FIELDS, *["support"] * (not weighted)]
    report = build_report(tally, task.models, with_tests, whole)
    warn_of_blur(task, shown)
    return report


def sections_of(
    tally: Tally, recipes: Mapping[str, Recipe], threshold: float, ci: float | None, positive: Any
) -> list[Section]:
    """Measure each model in each group, and each class too if none is `positive`."""
    sections, task = [], tally.task
    for model, values in enumerate(tally.models):
        kept = Kept(values, tally.weight, tally.weights is not None, threshold, positive)
        if positive is None:
            sections += by_class(model, kept, recipes, ci)
            continue
        measured = of_positive_class(kept, recipes, ci, bool(task.max_bins), positive)
        if task.query:
            counts = dict(zip(QUERY_FIELDS, values[QUERY_COUNTS].within.T, strict=True))
            measured = measured._replace(columns=counts | measured.columns)
        sections.append(Section(model, measured))
    return sections


def warn_of_blur(task: Task, sections: list[Section], only: Container[str] | None = None) -> None:
    """Name the fields that merged scores leave uncertain, but for those that show their bounds."""
    blurred = {
        name: None
        for _, (columns, ranges), _ in sections
        for name, (least, most) in ranges.items()
        if f"{name}_min" not in columns and (least < most).any() and (only is None or name in only)
    }
    if blurred:
        message = f"max_bins={task.max_bins} merged scores, so these are approximate: "
        warn(message + listing(blurred), ApproximationWarning)


def _f_test(tally: Tally, model: int, n_predictors: int | None) -> dict[str, Array]:
    """Return the test across groups, or that of a fit if its predictors are counted."""
    values, sizes = tally.models[model], tally.sizes
    if MOMENTS in values:
        table = values[MOMENTS]
        return f_test_fields(one_way_by_run(table.moments, table.offsets(len(sizes))), sizes > 0)
    if n_predictors is None:
        return {}
    sums = Kept(values, tally.weight, False, 0, None).get(ERRORS, "r2")
    test = fit.nested_test(sums["truth"]["squares"], sums["squared"], sizes, 0, n_predictors)
    adjusted = only_if(fit.varies(sums), fit.adjusted(fit.r2(sums), sizes, n_predictors))
    return {"adjusted_r2": adjusted} | f_test_fields(test, sizes > 0)

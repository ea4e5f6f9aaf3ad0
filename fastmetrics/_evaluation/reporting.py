"""The lines of `Evaluation.report`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.moments import MOMENTS
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._evaluation.layout import DEGREES, Section, build_report, f_test_fields
from fastmetrics._evaluation.measuring import Kept, Measured, measure
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.errors import ApproximationWarning, listing, warn
from fastmetrics._inputs.options import check_count, check_level, check_range
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import fit
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.entry import Recipe, View
from fastmetrics._metrics.fisher import one_way_by_run
from fastmetrics._metrics.intervals import refuse_weights
from fastmetrics._report.report import Report
from fastmetrics._results import Counts

OTHER_FIELDS = "n_rows", "support", "adjusted_r2", "statistic", *DEGREES, "pvalue"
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
    if ci is not None:
        check_level("ci", ci)
        if task.state in (ERRORS, MOMENTS):
            raise ValueError(f"ci applies to score and predicted, not to {task.kind}")
        if lacking := [name for name, r in recipes.items() if not (r.interval or r.is_count)]:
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
    positive = _positive_label(tally) if task.state == CELLS else task.pos_label
    blurred: dict[str, None] = {}

    def sections_of(level: Tally) -> list[Section]:
        sections = []
        for model, values in enumerate(level.models):
            kept = Kept(values, level.weight, weighted, threshold, positive)
            if positive is None:
                sections += _by_class(model, kept, recipes, ci)
                continue
            measured = measure(kept, recipes, ci, bounded=bool(task.max_bins))
            measured.columns.update(_f_test(kept, level.sizes, task, n_predictors))
            sections.append(Section(model, measured))
            for name, (least, most) in measured.ranges.items():
                if f"{name}_min" not in measured.columns and (least < most).any():
                    blurred[name] = None
        return sections

    report = build_report(
        tally, task.models, sections_of, [*DEGREES, *["support"] * (not weighted)]
    )
    if blurred:
        message = f"max_bins={task.max_bins} merged scores, so these are approximate: "
        warn(message + listing(blurred), ApproximationWarning)
    return report


def _positive_label(tally: Tally) -> Any:
    """Return the label that a two-class report is about, or None to report each class."""
    labels = {label for values in tally.models for label in values[CELLS].labels.tolist()}
    given = tally.task.pos_label
    positive = str(given) if str(given) in labels else given
    if len(labels) == 2 and positive not in labels and positive != 1:
        raise ValueError(f"pos_label is {positive!r}, but the labels are {listing(sorted(labels))}")
    return positive if len(labels | {positive}) <= 2 else None


def _by_class(
    model: int, kept: Kept, recipes: Mapping[str, Recipe], ci: float | None
) -> list[Section]:
    """Return the line over all classes, and then each class against the rest."""
    classes, has_weight = kept.get(View.CLASSES, ""), kept.weight > 0
    overall = {name: recipe.over_classes or recipe for name, recipe in recipes.items()}
    columns = measure(kept, overall, ci).columns
    for name, column in columns.items():
        if not (name in recipes and recipes[name].is_count):
            columns[name] = only_if(has_weight, column)
    start = {"label": np.full(len(has_weight), None), "support": only_if(has_weight, kept.weight)}
    shown = has_weight[classes.groups]
    counts = Counts(*(cell[shown] for cell in classes.lines.counts))
    each = {"label": classes.lines.labels[shown].astype(object), "support": counts.tp + counts.fn}
    each |= measure(kept.of_counts(counts), recipes, ci).columns
    return [
        Section(model, Measured(start | columns, {})),
        Section(model, Measured(each, {}), classes.groups[shown]),
    ]


def _f_test(kept: Kept, sizes: Array, task: Task, n_predictors: int | None) -> dict[str, Array]:
    """Return the test across groups, or that of a fit if its predictors are counted."""
    if task.state == MOMENTS:
        table = kept.get(MOMENTS, "the F-test")
        return f_test_fields(one_way_by_run(table.moments, table.offsets(len(sizes))), sizes > 0)
    if n_predictors is None:
        return {}
    sums = kept.get(ERRORS, "r2")
    test = fit.nested_test(sums["truth"]["squares"], sums["squared"], sizes, 0, n_predictors)
    adjusted = only_if(fit.varies(sums), fit.adjusted(fit.r2(sums), sizes, n_predictors))
    return {"adjusted_r2": adjusted} | f_test_fields(test, sizes > 0)

"""The lines of `Evaluation.report`."""

import math
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.moments import MOMENTS
from fastmetrics._accumulators.queries import QUERY_COUNTS
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._evaluation.arguments import DEFAULT_THRESHOLD, warn_of_positive_label
from fastmetrics._evaluation.changes import against_earlier, against_model, check_baseline
from fastmetrics._evaluation.class_lines import (
    by_class,
    labels_of,
    of_positive_class,
    positive_label,
    warn_of_strays,
)
from fastmetrics._evaluation.kept import Buckets, Kept
from fastmetrics._evaluation.layout import DEGREES, Section, build_report, f_test_fields
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.errors import ApproximationWarning, listing, warn
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.options import check_count, check_level, check_range
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import drift, fit
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.entry import Recipe
from fastmetrics._metrics.fisher import one_way_by_run
from fastmetrics._metrics.intervals import refuse_weights
from fastmetrics._report.report import Report

QUERY_FIELDS = "n_queries", "n_empty_queries"

OTHER_FIELDS = "n_rows", *QUERY_FIELDS, "support", "adjusted_r2", "statistic", *DEGREES, "pvalue"
"""The numbers that a report may have beside its metrics and their ends."""


_RESAMPLE = (
    "evaluate with resample: the column whose rows belong together, such as a customer's, or True "
    "if all are independent (--resample-by or --resample)"
)


def shown_recipes(task: Task, metrics: Any, has_earlier: bool) -> dict[str, Recipe]:
    """Look up the metrics. Without an earlier evaluation, drift is left out or refused."""
    recipes = task.recipes(metrics)
    if drift.NAME in recipes and not has_earlier:
        if metrics is not None or len(recipes) == 1:
            raise ValueError(f"{drift.NAME} needs an earlier evaluation as baseline, or --since")
        del recipes[drift.NAME]
    return recipes


def check_options(
    task: Task,
    recipes: Mapping[str, Recipe],
    threshold: float,
    ci: float | None,
    n_predictors: int | None,
) -> None:
    """Refuse what no rows could make right."""
    check_range("threshold", threshold, -math.inf)
    if threshold != DEFAULT_THRESHOLD and task.traits.digest:
        raise ValueError(f"threshold applies to score alone, not to {task.family}")
    if task.cut not in (None, repr(float(threshold))) and CURVES not in task.accumulators():
        raise ValueError(f"these scores were counted at the threshold {task.cut}, and only there")
    if ci is not None:
        check_level("ci", ci)
        if not task.resample:
            _check_closed_forms(task, recipes)
    if n_predictors is not None:
        if task.state != ERRORS:
            raise ValueError(f"n_predictors applies to estimate, not to {task.kind}")
        check_count("n_predictors", n_predictors, 1)


def _check_closed_forms(task: Task, recipes: Mapping[str, Recipe]) -> None:
    if task.state == MOMENTS:
        raise ValueError("ci applies to metrics, not to the F-test of groups")
    lacking = [n for n, r in recipes.items() if not (r.interval or r.is_count or r is drift.RECIPE)]
    if lacking and (len(lacking) == len(recipes) or set(recipes) != set(task.traits.metrics)):
        raise ValueError(f"ci has no interval for {listing(lacking)} as it stands; {_RESAMPLE}")


def check_weights(weighted: bool, task: Task, ci: float | None) -> None:
    """Refuse an interval of weighted rows that were not resampled."""
    if weighted and ci is not None and not task.resample:
        raise ValueError(f"an interval needs unweighted rows as it stands; {_RESAMPLE}")


@contextmanager
def of_the_baseline() -> Iterator[None]:
    """Say that an error is about the earlier evaluation."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in the baseline, {error}") from None


def check_earlier(
    earlier: Tally, recipes: Mapping[str, Recipe], threshold: float, ci: float | None
) -> None:
    """Refuse what the baseline cannot give, by asking it of none of its rows."""
    task = earlier.task._replace(by=(), resample=False)
    nothing = Tally.empty(task, task.accumulators(), Groups())
    kept = Kept(nothing.models[0], nothing.weight, earlier.weights is not None, threshold, 1)
    with of_the_baseline():
        check_options(earlier.task, recipes, threshold, ci, None)
        check_weights(kept.weighted, earlier.task, ci)
        for name, recipe in recipes.items():
            for need in recipe.needs:
                kept.get(need, name)


def report_of(
    tally: Tally,
    metrics: Any,
    threshold: float,
    ci: float | None,
    n_predictors: int | None,
    baseline: str | Tally | None = None,
) -> Report:
    """Measure each model in all rows and in each segment."""
    task, weighted = tally.task, tally.weights is not None
    earlier = baseline if isinstance(baseline, Tally) else None
    recipes = shown_recipes(task, metrics, earlier is not None)
    check_options(task, recipes, threshold, ci, n_predictors)
    check_weights(weighted, task, ci)
    refuse_weights(weighted and n_predictors is not None, "adjusted R²")
    if baseline is not None:
        check_baseline(task, baseline if isinstance(baseline, str) else baseline.task, ci)
    if earlier:
        check_earlier(earlier, recipes, threshold, ci)
        if (earlier.weights is not None) != weighted:
            warn("only one of this evaluation and its baseline has weights", UserWarning)
    report, shown = measured_report(tally, recipes, threshold, ci, n_predictors, baseline)
    if task.state == CELLS:
        warn_of_strays(tally.whole())
        if any(section.is_over_classes for section in shown):
            warn_of_positive_label(task.pos_label)
    warn_of_blur(task.max_bins or (earlier and earlier.task.max_bins), shown)
    return report


def measured_report(
    tally: Tally,
    recipes: Mapping[str, Recipe],
    threshold: float,
    ci: float | None,
    n_predictors: int | None,
    baseline: str | Tally | None,
) -> tuple[Report, list[Section]]:
    """Do as `report_of` for options that are checked, without a warning."""
    task, weighted = tally.task, tally.weights is not None
    earlier = baseline if isinstance(baseline, Tally) else None
    if ci is None:
        tally, earlier = tally.whole(), earlier and earlier.whole()
    positive = task.pos_label
    if task.state == CELLS:
        positive = positive_label(tally.whole(), labels_of(earlier.whole()) if earlier else ())
    shown: list[Section] = []

    def with_tests(level: Tally) -> list[Section]:
        sections = sections_of(level, recipes, threshold, ci, positive)
        if isinstance(baseline, str):
            against_model(sections, task.models.index(baseline), recipes, ci)
        elif earlier:
            with of_the_baseline():
                then = earlier.rolled_up(level.task.by)
                before = sections_of(then, recipes, threshold, ci, positive)
            against_earlier(level, sections, then, before, recipes, ci)
        for model, measured, _ in sections if n_predictors or task.state == MOMENTS else ():
            measured.columns.update(_f_test(level.whole(), model, n_predictors))
        shown.extend(sections)
        return sections

    whole = [*DEGREES, *QUERY_FIELDS, *["support"] * (not weighted)]
    if baseline is not None and not weighted and (not earlier or earlier.weights is None):
        whole += [f"{name}_change" for name, recipe in recipes.items() if recipe.is_count]
    directions = {name: recipe.direction for name, recipe in recipes.items()}
    return build_report(tally, task.models, with_tests, whole, directions), shown


def sections_of(
    tally: Tally, recipes: Mapping[str, Recipe], threshold: float, ci: float | None, positive: Any
) -> list[Section]:
    """Measure each model in each group, and each class too if none is `positive`."""
    sections, task = [], tally.task
    for model, values in enumerate(tally.whole().models):
        kept = Kept(values, tally.weight, tally.weights is not None, threshold, positive)
        if task.resample:
            kept.buckets = Buckets.of_tally(tally, model, threshold, positive)
        if positive is None:
            sections += by_class(model, kept, recipes, ci)
            continue
        measured = of_positive_class(kept, recipes, ci, bool(task.max_bins), positive)
        if task.query:
            counts = dict(zip(QUERY_FIELDS, values[QUERY_COUNTS].within.T, strict=True))
            measured.columns = counts | measured.columns
        sections.append(Section(model, measured))
    for section in sections if ci else ():
        section.measured.resolve(recipes, ci or 0, section.is_over_classes, not task.units)
    return sections


def warn_of_blur(
    max_bins: Any, sections: list[Section], only: Container[str] | None = None
) -> None:
    """Name the fields that merged scores leave uncertain, but for those that show their bounds."""
    blurred = {
        name: None
        for _, measured, _ in sections
        for name, (least, most) in measured.ranges.items()
        if f"{name}_min" not in measured.columns
        and (least < most).any()
        and (only is None or name in only)
    }
    if blurred:
        message = f"max_bins={max_bins} merged scores, so these are approximate: "
        warn(message + listing(blurred), ApproximationWarning)


def _f_test(tally: Tally, model: int, n_predictors: int | None) -> dict[str, Array]:
    """Return the test across groups, or that of a fit if its predictors are counted."""
    values, sizes = tally.models[model], tally.sizes
    if MOMENTS in values:
        table = values[MOMENTS]
        return f_test_fields(one_way_by_run(table.moments, table.offsets(len(sizes))), sizes > 0)
    assert n_predictors is not None
    sums = Kept(values, tally.weight, False, 0, None).get(ERRORS, "r2")
    test = fit.nested_test(sums["truth"]["squares"], sums["squared"], sizes, 0, n_predictors)
    adjusted = only_if(fit.varies(sums), fit.adjusted(fit.r2(sums), sizes, n_predictors))
    return {"adjusted_r2": adjusted} | f_test_fields(test, sizes > 0)

"""The plan that the options describe, and the aggregate of the paths: data, saved files or both."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.batches import accumulate
from fastmetrics._aggregation.merging import merge
from fastmetrics._aggregation.passes import aggregate_data
from fastmetrics._cli import figures, output, sql
from fastmetrics._cli.saved import is_saved, load_all, saved_files
from fastmetrics._evaluation.history import History, read_history
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.keys import BOOLS
from fastmetrics._io.batches import Batch
from fastmetrics._io.class_names import classes_named
from fastmetrics._io.sources import describe_source
from fastmetrics._locations.credentials import shown
from fastmetrics._plan.breakdowns import follows_from, not_kept, parse_breakdowns
from fastmetrics._plan.kinds import KEYWORDS
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.scales import Scale
from fastmetrics._states.naive_errors import NaiveErrors, join_series
from fastmetrics._states.storage import load_from

_OPTIONS = "query", "weight", "by", "breakdowns", "pos_label", "missing", "max_bins", "resample"
_KEYWORDS = "truth", *KEYWORDS, *_OPTIONS, "average_over", "scale", "empty_queries"
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


def given(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """Return those of some options that were set."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def plan_of(options: Namespace) -> Plan:
    """Return the plan of data that comes with no saved evaluation."""
    keywords = given(options, _KEYWORDS)
    if not keywords.keys() & {"truth", "value"} or len(keywords.keys() & set(KEYWORDS)) != 1:
        raise ValueError(
            "data needs --truth, and one of --score, --predicted, --estimate, --groups, "
            "--probabilities, --logits, --quantiles or --ranked; or else --value alone"
        )
    for kind in keywords.keys() & {"probabilities", "logits", "quantiles"}:
        keywords[kind] = _by_class(kind, keywords[kind])
    if options.history:
        keywords["scale"] = _naive_errors(options)
    return _with_fill(Plan.from_keywords(**keywords, metrics=options.metrics), options)


def _by_class(kind: str, values: list[str]) -> list[str] | dict[Any, str]:
    """Read CLASS=COLUMN or LEVEL=COLUMN for each, or leave the names of models as they are."""
    if (len(values) < 2 and kind != "quantiles") or not all("=" in value for value in values):
        return values
    names, _, columns = zip(*(value.partition("=") for value in values), strict=True)
    if len(set(names)) < len(names):
        raise ValueError(f"--{kind} names a class twice: {listing(names)}")
    if kind != "quantiles":
        return dict(zip(classes_named(names), columns, strict=True))
    try:
        return dict(zip(map(float, names), columns, strict=True))
    except ValueError:
        raise ValueError(
            f"--quantiles takes LEVEL=COLUMN, as in 0.9=p90, not {listing(values)}"
        ) from None


def _naive_errors(options: Namespace) -> NaiveErrors:
    """Read ``--history``: the past of some series, or saved naive errors."""
    if all(map(is_saved, options.history)):
        saved = [load_from(file) for file in saved_files(options.history)]
        if any(type(own) is not NaiveErrors for own in saved):
            raise ValueError("--history needs data, or saved naive errors, and not an evaluation")
        if given(options, ("history_by", "time", "season")):
            raise ValueError("--history-by, --time and --season cannot change saved naive errors")
        return join_series(saved)
    by = options.history_by or options.average_over
    if options.time is None or not by or not options.estimate:
        raise ValueError(
            "--history needs --estimate, --time, "
            "and --history-by or --average-over to name the series"
        )
    season = 1 if options.season is None else options.season
    history = History.of(options.truth, options.time, by, season)
    with output.progress_bar() as progress:
        return read_history(options.history, history, progress)


def _with_fill(plan: Plan, options: Namespace) -> Plan:
    """Read each value of ``--fill`` as a file's would be. A segment such as 007 stays text."""
    fill, roles = dict(plan.fill), dict(reversed(plan.request.columns))
    texts: dict[str, str] = {}
    for pair in options.fill or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"--fill takes COLUMN=VALUE, not {pair!r}")
        if texts.setdefault(name, text) != text:
            raise ValueError(f"--fill gives {name!r} two values: {texts[name]!r} and {text!r}")
        fill[name] = int(text) if _INTEGER.fullmatch(text) else BOOLS.get(text.lower(), text)
        if fill[name] is text and name in roles and roles[name].is_numeric:
            with suppress(ValueError):
                fill[name] = float(text)
    return plan.with_missing(options.missing or plan.missing, fill)


def _check_unchanged(plan: Plan, options: Namespace) -> None:
    """Only the breakdowns may differ from what was saved, if its segments add up to them."""
    for wanted in parse_breakdowns(options.by, options.breakdowns, plan.keys):
        if not any(follows_from(wanted, own) for own in plan.breakdowns):
            flag = "--by" if options.by else "--breakdown"
            problem = not_kept(wanted, plan.breakdowns)
            raise ValueError(f"{flag} cannot change a saved evaluation, which {problem}")
    for name, value in given(options, _KEYWORDS).items():
        if name in ("by", "breakdowns"):
            continue
        if isinstance(saved := plan.keywords.get(name), dict) and name != "missing":
            value = _by_class(name, value)
        if name == "scale":
            value = Scale(value)
        if saved != (tuple(value) if isinstance(value, list) else value):
            raise ValueError(f"--{name.replace('_', '-')} cannot change a saved evaluation")
    for name in given(options, ("fill", "history")):
        raise ValueError(f"--{name} cannot change a saved evaluation")


def aggregate_paths(
    options: Namespace, sample: figures.Sample, check: Callable[[Plan], None]
) -> tuple[GroupingSets, tuple[str, ...] | None]:
    """Add up the saved evaluations and the data. `check` sees the plan before any row is read.

    The metrics that were asked for are returned too, since a picture may need more to be kept.
    """
    saved = [path for path in options.paths if is_saved(path)]
    data, parts = [path for path in options.paths if path not in saved], load_all(saved)
    keywords = given(options, _KEYWORDS)
    if not data and options.sql is None:
        _check_unchanged(parts[0].plan, options)
        check(parts[0].plan)
        return (total := merge(parts)), total.plan.metric_names
    if parts and keywords.keys() <= {"missing", "by", "breakdowns"}:
        plan = _with_fill(parts[0].plan, options)
        if options.history:
            raise ValueError("beside --history, give the options that the saved evaluation had too")
    else:
        plan = plan_of(options)
        if parts:
            saved_plan = parts[0].plan
            if (
                plan.model_names == saved_plan.model_names
                and saved_plan.models[0].threshold is not None
            ):
                plan = plan.with_threshold(saved_plan.thresholds)
            plan = plan.with_metrics(saved_plan.metric_names)
            saved_plan.joined_with(plan)
        elif _fixes_threshold(plan, options):
            plan = plan.with_threshold(options.threshold).with_metrics(plan.metric_names)
    asked = plan.metric_names
    if not parts and (options.plot or options.html):
        plan = figures.drawable(plan)
    if not parts:
        plan.warn_of_unused()
    check(plan)
    is_sampled = options.plot and plan.kind.plots_rows

    def consume(batches: Iterator[Batch], own: Plan) -> GroupingSets:
        return accumulate(sample.watching(batches, own) if is_sampled else batches, own)

    with output.progress_bar() as progress, data_of(options, data) as source:
        total = merge([*parts, aggregate_data(source, plan, progress, None, consume)])
    return total, total.plan.metric_names if parts else asked


def _fixes_threshold(plan: Plan, options: Namespace) -> bool:
    """Fix it where a formula needs that, or where it saves a curve that nothing will ask for."""
    is_cheaper = not options.save and not isinstance(options.threshold, str)
    return options.threshold is not None and (plan.sums_outcomes or is_cheaper)


def data_of(options: Namespace, paths: list[str]) -> AbstractContextManager[Any]:
    """Open the result of any query, or else stand for the paths of the data."""
    if options.sql is None:
        return nullcontext(paths)
    if paths:
        raise ValueError(
            f"--sql takes the place of files of data; name {shown(paths[0])} in the query"
        )
    return sql.result_of(options.sql)


def source_of(options: Namespace) -> str:
    """Say for a reader where the rows come from. A query may hold secrets, so it is not shown."""
    paths = [describe_source(options.paths)] if options.paths else []
    return " and ".join(paths if options.sql is None else [*paths, "an SQL query"])

"""What each command does. Bad input writes nothing, and an output that fails spares the others."""

import math
import zipfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from glob import glob
from pathlib import Path
from typing import Any

from fastmetrics._cli import figures, output
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.options import check_count, check_level
from fastmetrics._io.batches import Batch
from fastmetrics._io.sources import read
from fastmetrics._states.base import State
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.storage import load, save
from fastmetrics._tables import paired, summaries
from fastmetrics._tables.evaluate import accumulate, with_rows
from fastmetrics._tables.evaluation import Evaluation
from fastmetrics._tables.report import Report
from fastmetrics._tables.requirements import Requirement, describe_failures
from fastmetrics._tables.task import KINDS, Task

_KEYWORDS = ("truth", *KINDS, "weight", "by", "pos_label", "missing", "max_bins")
_CONSTRAINTS = ("min_precision", "min_recall", "max_fpr", "confidence")


def run(options: Namespace) -> int:
    """Run the chosen command, and return its exit code."""
    requirements = [Requirement.parse(text) for text in options.require]
    _check_before_reading(options)
    evaluation, sample = None, figures.Sample()
    if options.command == "compare":
        task = _task(options)
        counts = [check_count("--n-predictors", n, 0) for n in options.n_predictors]
        compare = partial(paired.compare, task=task, level=options.ci or 0.95, n_predictors=counts)
        with output.progress_bar() as progress:
            report = read(options.paths, task.request, compare, progress)
    else:
        evaluation = _evaluation(options, sample)
        if options.command == "threshold":
            report = _thresholds(evaluation, options)
        else:
            report = evaluation.report(options.threshold, options.ci, options.n_predictors)
    verdicts = report._verdicts(requirements)
    failures = describe_failures(verdicts)
    with ExitStack() as outputs:  # each runs, last to first, even if another fails
        if evaluation and options.plot:
            outputs.callback(figures.write, evaluation, sample, options.plot)
        for failure in reversed(failures):
            outputs.callback(output.tell, failure)
        shown = _matrices(evaluation, options) if evaluation and options.format == "table" else {}
        outputs.callback(output.write_report, report, verdicts, shown, options.format)
        if evaluation and options.save:
            save(evaluation, options.save)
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
        data = [path for path in options.paths if not _is_saved(path)]
        inputs = {
            Path(match).resolve() for path in data for match in [path, *glob(path, recursive=True)]
        }
        if inputs & {target.resolve(), *target.resolve().parents}:
            raise ValueError(f"cannot write {target}: it is one of the inputs, or in their folder")


def _given(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _task(options: Namespace) -> Task:
    keywords = _given(options, _KEYWORDS)
    if "truth" not in keywords or len(keywords.keys() & KINDS.keys()) != 1:
        raise ValueError(
            "data needs --truth, and one of --score, --predicted, --estimate or --groups"
        )
    return Task.from_keywords(**keywords)


def _is_saved(path: str) -> bool:
    if path.endswith(".fm"):
        return True
    return (
        Path(path).is_file()
        and zipfile.is_zipfile(path)
        and zipfile.Path(path, "header.json").exists()
    )


def _evaluation(options: Namespace, sample: figures.Sample) -> Evaluation:
    """Add up the saved evaluations and the data among the paths."""
    saved = [path for path in options.paths if _is_saved(path)]
    files = [
        file
        for path in saved
        for file in ([path] if Path(path).exists() else sorted(glob(path)) or [path])
    ]
    if len({Path(file).resolve() for file in files}) < len(files):
        warn("a saved evaluation is named twice, so its rows count twice", UserWarning)
    parts = [_as_evaluation(load(file)) for file in files]
    if data := [path for path in options.paths if path not in saved]:
        given = _given(options, _KEYWORDS)
        inherit = parts and given.keys() <= {"missing"}
        task = parts[0]._task._replace(**given) if inherit else _task(options)

        def consume(batches: Iterator[Batch]) -> Evaluation:
            drawn = options.plot and task.kind == "estimate"
            return accumulate(sample.watching(batches, task) if drawn else batches, task)

        with output.progress_bar() as progress:
            parts.append(with_rows(read(data, task.request, consume, progress)))
    else:
        stored = parts[0]._task._asdict() | {parts[0]._task.kind: parts[0]._task.models}
        for name, value in _given(options, _KEYWORDS).items():
            if stored.get(name) != (tuple(value) if isinstance(value, list) else value):
                raise ValueError(f"--{name.replace('_', '-')} cannot change a saved evaluation")
    return sum(parts[1:], parts[0])


def _as_evaluation(state: State) -> Evaluation:
    """Let a single saved state stand as an evaluation of one model."""
    if isinstance(state, Evaluation):
        return state
    kind = next(name for name, kind in KINDS.items() if isinstance(state, kind.state))
    settings = (
        getattr(state, "_pos_label", 1),
        "raise",
        state._rows.max_bins if isinstance(state, Ranking) else None,
    )
    evaluation = Evaluation(Task(kind, "truth", ("model",), None, (), *settings))
    evaluation._states, evaluation._n_rows = {None: [state]}, state.n_rows
    return evaluation


def _thresholds(evaluation: Evaluation, options: Namespace) -> Report:
    costs, constraints = _given(options, ("cost_fp", "cost_fn")), _given(options, _CONSTRAINTS)
    if evaluation._task.kind != "score":
        raise ValueError("a threshold needs scores")
    if costs and (constraints or options.maximize):
        raise ValueError("give costs, or a metric with constraints, but not both")

    def measure(state: Ranking, segment: Any) -> list[summaries.Row]:
        try:
            threshold = (
                state.cheapest_threshold(**costs)
                if costs
                else state.best_threshold(options.maximize or "f1", **constraints)
            )
        except ValueError as error:
            if segment is None:
                raise
            warn(f"segment {segment!r}: {error}", UserWarning)
            return [
                dict.fromkeys(
                    ["threshold", *summaries.at_threshold(state, 0, options.ci)], math.nan
                )
            ]
        return [{"threshold": threshold} | summaries.at_threshold(state, threshold, options.ci)]

    rows = summaries.tabulate(evaluation._task, evaluation._in_order(), measure)
    return Report(rows, evaluation._dropped_rows)


def _matrices(evaluation: Evaluation, options: Namespace) -> dict[str, Any]:
    """Return the confusion state of each model over all rows, by its title."""
    task = evaluation._task
    if options.command != "report" or task.kind not in ("score", "predicted"):
        return {}
    if task.kind == "predicted":
        return {model: evaluation.state(model) for model in task.models}
    return {
        f"{model} >= {options.threshold}": evaluation.state(model).at(options.threshold)
        for model in task.models
    }

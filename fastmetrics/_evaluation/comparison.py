"""Compares two models, segment by segment: the first minus the second."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.held import HELD_ROWS, rank_gaps
from fastmetrics._accumulators.squares import ERRORS, SquaredLoss
from fastmetrics._evaluation.layout import DEGREES, Section, build_report, f_test_fields
from fastmetrics._evaluation.measuring import Measured
from fastmetrics._evaluation.tally import Tally, accumulate, with_rows
from fastmetrics._evaluation.task import Task
from fastmetrics._functions.comparison import right_rows
from fastmetrics._io.batches import Batch
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import fit, paired
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._report.report import Report
from fastmetrics._results import PairedTest

_SQUARED = SquaredLoss()
NESTED_FITS = (
    "The F-test holds only in sample, for nested least-squares fits: both models were fitted to "
    "these very rows, and one has all the predictors of the other. For held-out rows or any other "
    "models, use report --baseline with --resample and --ci"
)


def compare(batches: Iterable[Batch], task: Task, level: float, n_predictors: list[int]) -> Report:
    """Test the difference. Only DeLong's test, of scores, holds the rows in memory."""
    if len(task.models) != 2:
        raise ValueError(f"compare needs two models, not {len(task.models)}")
    if (task.state == ERRORS) != (len(n_predictors) == len(set(n_predictors)) == 2):
        raise ValueError(
            f"estimates, and only they, need n_predictors: a different one for each. {NESTED_FITS}"
        )
    if task.state == CELLS:
        tally = accumulate(_right_or_wrong(batches, task), task._replace(models=task.models[:1]))
    else:
        tally = accumulate(batches, task, [HELD_ROWS if task.state == CURVES else _SQUARED])

    def sections_of(part: Tally) -> list[Section]:
        if n_predictors:
            return [Section(0, Measured(_nested(part, n_predictors)))]
        test = _mcnemar(part, level) if task.state == CELLS else _delong(part, level)
        ends = zip(
            ("difference", "difference_low", "difference_high"), test.difference, strict=True
        )
        fields = dict(ends) | {"statistic": test.statistic, "pvalue": test.pvalue}
        return [Section(0, Measured({k: only_if(part.sizes > 0, v) for k, v in fields.items()}))]

    return build_report(with_rows(tally), [" - ".join(task.models)], sections_of, DEGREES)


def _right_or_wrong(batches: Iterable[Batch], task: Task) -> Iterator[Batch]:
    """Put whether each model is right in place of a truth and a prediction, to be counted."""
    for batch in batches:
        truth, *models = batch.values
        marks = []
        for name, model in zip(task.models, models, strict=True):
            with task.rewrite_errors(batch, name):
                marks.append(right_rows(truth, model, "y_pred") if batch.n_rows else truth)
        yield batch._replace(values=marks)


def _mcnemar(tally: Tally, level: float) -> PairedTest:
    counts = tally.models[0][CELLS].binary(True, tally.groups.size)
    return paired.mcnemar(counts.fn, counts.fp, tally.sizes, level)


def _delong(tally: Tally, level: float) -> PairedTest:
    first, second = (values[HELD_ROWS] for values in tally.models)
    return paired.delong(*rank_gaps(first, second, tally.groups.size), level)


def _nested(tally: Tally, n_predictors: list[int]) -> dict[str, Array]:
    """Test the model with more predictors against the other. The difference is in RMSE."""
    squares: list[Any] = [values[_SQUARED] for values in tally.models]
    first, second = (fit.root_mean_square(own, tally.weight) for own in squares)
    reduced, full = (squares[index] for index in np.argsort(n_predictors))
    test = fit.nested_test(reduced, full, tally.sizes, min(n_predictors), max(n_predictors))
    return {"difference": first - second} | f_test_fields(test, tally.sizes > 0)

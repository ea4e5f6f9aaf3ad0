"""Compares two models of a table, segment by segment."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmetrics._functions.comparison import delong_test, mcnemar_from_counts, right_rows
from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import Labels, from_distinct
from fastmetrics._states import fit
from fastmetrics._states.ranking import split_classes
from fastmetrics._states.results import PairedTest
from fastmetrics._tables.evaluate import accumulate, with_rows
from fastmetrics._tables.report import Report
from fastmetrics._tables.rows import Rows, check_segment_count
from fastmetrics._tables.summaries import Row, head, in_order, of_f_test
from fastmetrics._tables.task import Batch, Task


def compare(batches: Iterable[Batch], task: Task, level: float, n_predictors: list[int]) -> Report:
    """Report the first model minus the second. Only DeLong's test holds the rows in memory."""
    if len(task.models) != 2:
        raise ValueError(f"compare needs two models, not {len(task.models)}")
    if (task.kind == "estimate") != (len(n_predictors) == len(set(n_predictors)) == 2):
        raise ValueError("estimates, and only they, need n_predictors: a different one for each")
    with errors.showing_undefined():
        if task.kind == "estimate":
            evaluation = with_rows(accumulate(batches, task))
            results = {
                segment: _nested(states, n_predictors)
                for segment, states in evaluation._states.items()
            }
            n_dropped = evaluation._dropped_rows
        else:
            pieces, n_dropped = _collect(batches, task)
            test = _delong if task.kind == "score" else _mcnemar
            results = {segment: test(parts, level) for segment, parts in pieces.items()}
    name = " - ".join(task.models)
    return Report(
        [head(name, segment, 0) | results[segment] for segment in in_order(results)], n_dropped
    )


def _collect(batches: Iterable[Batch], task: Task) -> tuple[dict[Any, list[Any]], int]:
    pieces: dict[Any, list[Any]] = defaultdict(list)
    n_dropped, negative = 0, None
    for batch in batches:
        rows = Rows.read(batch, task)
        n_dropped += rows.n_dropped
        if not rows.n_rows:
            continue
        truth, *models = rows.values
        values = []
        for name, model in zip(task.models, models, strict=True):
            with rows.explaining(name):
                if task.kind == "predicted":
                    sides = [
                        _one_spelling(side) if batch.from_text else side for side in (truth, model)
                    ]
                    values.append(right_rows(sides[0], sides[1], "y_pred"))
                    continue
                if fault := errors.first_fault("y_score", model, errors.finite):
                    raise fault
                if not values:
                    positive, negative = split_classes(truth, task.pos_label, negative)
                    values.append(positive)
                values.append(model)
        for segment, part in [(None, values), *rows._replace(values=values).segments()]:
            if task.kind == "predicted":
                part = [np.bincount(2 * part[0] + part[1], minlength=4)]
            pieces[segment].append(part)
        check_segment_count(len(pieces) - 1)
    if not pieces:
        raise ValueError("the data has no rows to compare")
    return pieces, n_dropped


def _one_spelling(labels: Labels) -> Labels:
    """Let TRUE match 1, as it does in a report."""
    from fastmetrics._tables.spelling import as_integer

    assert labels.names is not None
    return from_distinct(
        labels.codes,
        [name if as_integer(name) is None else str(as_integer(name)) for name in labels.names],
        "",
    )


def _of_paired(test: PairedTest, n_rows: int) -> Row:
    estimate, low, high = test.difference
    interval = {"difference": estimate, "difference_low": low, "difference_high": high}
    return {"n_rows": n_rows, **interval, "statistic": test.statistic, "pvalue": test.pvalue}


def _delong(parts: list[Any], level: float) -> Row:
    positive, first, second = (np.concatenate(column) for column in zip(*parts, strict=True))
    return _of_paired(delong_test(positive, first, second, level=level), len(positive))


def _mcnemar(parts: list[Any], level: float) -> Row:
    neither, only_second, only_first, both = np.sum(parts, axis=(0, 1)).tolist()
    n_rows = neither + only_second + only_first + both
    return _of_paired(mcnemar_from_counts(only_first, only_second, n_rows, level), n_rows)


def _nested(states: list[Any], n_predictors: list[int]) -> Row:
    """Test the model with more predictors against the other. The difference is in RMSE."""
    reduced, full = (states[index]._record() for index in np.argsort(n_predictors))
    ratio = fit.ratio(reduced, fit.SQUARED_ERROR, full, fit.SQUARED_ERROR)
    test = fit.compare_fits(ratio, states[0].n_rows, min(n_predictors), max(n_predictors))
    return {
        "n_rows": states[0].n_rows,
        "difference": states[0].rmse() - states[1].rmse(),
    } | of_f_test(test)

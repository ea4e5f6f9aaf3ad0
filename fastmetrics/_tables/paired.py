"""Compares two models of a table, segment by segment."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmetrics._accumulators.scored import in_one_dtype, split_classes
from fastmetrics._functions.comparison import delong_test, right_rows
from fastmetrics._inputs import errors
from fastmetrics._io.batches import Batch
from fastmetrics._io.segments import check_segment_count
from fastmetrics._metrics import paired
from fastmetrics._results import PairedTest
from fastmetrics._states import conventions
from fastmetrics._tables import segments
from fastmetrics._tables.evaluate import accumulate, with_rows
from fastmetrics._tables.report import Report
from fastmetrics._tables.summaries import Row, head, of_f_test, undefined_like
from fastmetrics._tables.task import Task


def compare(batches: Iterable[Batch], task: Task, level: float, n_predictors: list[int]) -> Report:
    """Report the first model minus the second. Only DeLong's test holds the rows in memory."""
    if len(task.models) != 2:
        raise ValueError(f"compare needs two models, not {len(task.models)}")
    if (task.kind == "estimate") != (len(n_predictors) == len(set(n_predictors)) == 2):
        raise ValueError("estimates, and only they, need n_predictors: a different one for each")
    results: dict[Any, Any]
    with errors.holding_undefined():
        if task.kind == "estimate":
            evaluation = with_rows(accumulate(batches, task))
            results = {
                segment: states[0].n_rows and _nested(states, n_predictors)
                for segment, states in evaluation._in_order().items()
            }
            n_dropped = evaluation._dropped_rows
        else:
            pieces, n_dropped = _collect(batches, task)
            test = _delong if task.kind == "score" else _mcnemar
            results = {segment: parts and test(parts, level) for segment, parts in pieces.items()}
    name = " - ".join(task.models)
    blank = undefined_like(results[None]) | {"n_rows": 0}
    rows = [head(name, segment, 0) | (results[segment] or blank) for segment in results]
    return Report(rows, n_dropped)


def _collect(batches: Iterable[Batch], task: Task) -> tuple[dict[Any, list[Any]], int]:
    """Return the pieces of each segment, in the order of a report, and the rows dropped."""
    pieces: dict[Any, list[Any]] = defaultdict(list)
    orders: segments.Orders = [[] for _ in task.by]
    n_dropped, negative = 0, None
    for batch in batches:
        n_dropped += batch.n_dropped
        orders = segments.joint_orders(orders, segments.orders_of(batch.by))
        for segment in segments.occurring(batch.dropped_by):
            pieces.setdefault(segment, [])
        if not batch.n_rows:
            continue
        truth, *models = batch.values
        values = []
        for name, model in zip(task.models, models, strict=True):
            with task.explaining(batch, name):
                if task.kind == "predicted":
                    values.append(right_rows(truth, model, "y_pred"))
                    continue
                if fault := errors.first_fault("y_score", model, errors.finite):
                    raise fault
                if not values:
                    positive, negative = split_classes(truth, task.pos_label, negative)
                    values.append(positive)
                values.append(model)
        for segment, part in [(None, values), *segments.split(values, batch.by)]:
            is_counted = task.kind == "predicted"
            pieces[segment].append(
                np.bincount(2 * part[0] + part[1], None, 4) if is_counted else part
            )
        check_segment_count(len(pieces) - 1)
    if not pieces[None]:
        raise ValueError("the data has no rows to compare")
    return {segment: pieces[segment] for segment in segments.in_order(pieces, orders)}, n_dropped


def _of_paired(test: PairedTest, n_rows: int) -> Row:
    estimate, low, high = test.difference
    interval = {"difference": estimate, "difference_low": low, "difference_high": high}
    return {"n_rows": n_rows, **interval, "statistic": test.statistic, "pvalue": test.pvalue}


def _delong(parts: list[Any], level: float) -> Row:
    positive, first, second = (
        np.concatenate(in_one_dtype(column)) for column in zip(*parts, strict=True)
    )
    return _of_paired(delong_test(positive, first, second, level=level), len(positive))


def _mcnemar(parts: list[Any], level: float) -> Row:
    neither, only_second, only_first, both = np.sum(parts, axis=0).tolist()
    n_rows = neither + only_second + only_first + both
    return _of_paired(
        paired.in_floats(paired.mcnemar(only_first, only_second, n_rows, level)), n_rows
    )


def _nested(states: list[Any], n_predictors: list[int]) -> Row:
    """Test the model with more predictors against the other. The difference is in RMSE."""
    reduced, full = (states[index]._read()["squared"] for index in np.argsort(n_predictors))
    test = conventions.compare_fits(
        reduced, full, states[0].n_rows, min(n_predictors), max(n_predictors)
    )
    return {
        "n_rows": states[0].n_rows,
        "difference": states[0].rmse() - states[1].rmse(),
    } | of_f_test(test)

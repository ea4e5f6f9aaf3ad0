"""Compares two models, segment by segment: the first minus the second."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.held import HELD_ROWS, rank_gaps
from fastmetrics._accumulators.squares import ERRORS, SquaredLoss
from fastmetrics._aggregation.aggregate import PartialAggregate, accumulate, with_rows
from fastmetrics._estimates.estimate import Estimate, Index
from fastmetrics._estimates.sections import Section
from fastmetrics._functions.comparison import right_rows
from fastmetrics._io.batches import Batch
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import fit, ftests, paired
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.fields import interval_names
from fastmetrics._plan.plan import Plan
from fastmetrics._report.layout import lay_out
from fastmetrics._report.report import Report
from fastmetrics._results import PairedTest

_SQUARED = SquaredLoss()
NESTED_FITS = (
    "The F-test holds only in sample, for nested least-squares fits: both models were fitted to "
    "these very rows, and one has all the predictors of the other. For held-out rows or any other "
    "models, use report --baseline with --resample and --ci"
)


def compare(batches: Iterable[Batch], plan: Plan, level: float, n_predictors: list[int]) -> Report:
    """Test the difference. Only DeLong's test, of scores, holds the rows in memory."""
    if len(plan.models) != 2:
        raise ValueError(f"compare needs two models, not {len(plan.models)}")
    if (plan.state == ERRORS) != (len(n_predictors) == len(set(n_predictors)) == 2):
        raise ValueError(
            f"estimates, and only they, need n_predictors: a different one for each. {NESTED_FITS}"
        )
    if plan.state == CELLS:
        aggregate = accumulate(
            _right_or_wrong(batches, plan), plan._replace(models=plan.models[:1])
        )
    else:
        aggregate = accumulate(batches, plan, [HELD_ROWS if plan.state == CURVES else _SQUARED])

    def sections_of(part: PartialAggregate) -> list[Section]:
        index = Index.of_groups(part.groups)
        if n_predictors:
            fields = _nested(part, n_predictors)
        else:
            test = _mcnemar(part, level) if plan.state == CELLS else _delong(part, level)
            names = "difference", *interval_names("difference"), "statistic", "pvalue"
            values = (only_if(part.sizes > 0, v) for v in (*test.difference, *test[:2]))
            fields = dict(zip(names, values, strict=True))
        estimates = {
            name: Estimate(index, values, is_integer=name in ftests.DEGREES_OF_FREEDOM)
            for name, values in fields.items()
        }
        return [Section(" - ".join(plan.models), index, estimates)]

    return Report(lay_out(with_rows(aggregate), sections_of, None), aggregate.n_dropped)


def _right_or_wrong(batches: Iterable[Batch], plan: Plan) -> Iterator[Batch]:
    """Put whether each model is right in place of a truth and a prediction, to be counted."""
    for batch in batches:
        truth, *models = batch.values
        marks = []
        for name, model in zip(plan.models, models, strict=True):
            with plan.rewrite_errors(batch, name):
                marks.append(right_rows(truth, model, "y_pred") if batch.n_rows else truth)
        yield batch._replace(values=marks)


def _mcnemar(aggregate: PartialAggregate, level: float) -> PairedTest:
    counts = aggregate.models[0][CELLS].binary(True, aggregate.groups.size)
    return paired.mcnemar(counts.fn, counts.fp, aggregate.sizes, level)


def _delong(aggregate: PartialAggregate, level: float) -> PairedTest:
    first, second = (values[HELD_ROWS] for values in aggregate.models)
    return paired.delong(*rank_gaps(first, second, aggregate.groups.size), level)


def _nested(aggregate: PartialAggregate, n_predictors: list[int]) -> dict[str, Array]:
    """Test the model with more predictors against the other. The difference is in RMSE."""
    squares: list[Any] = [values[_SQUARED] for values in aggregate.models]
    first, second = (fit.root_mean_square(own, aggregate.weight) for own in squares)
    reduced, full = (squares[index] for index in np.argsort(n_predictors))
    test = fit.nested_test(reduced, full, aggregate.sizes, min(n_predictors), max(n_predictors))
    return {"difference": first - second} | {
        name: part(test, aggregate.sizes) for name, part in ftests.PARTS.items()
    }

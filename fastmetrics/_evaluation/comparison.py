"""Compares two models, segment by segment: the first minus the second."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.held import HELD_ROWS, rank_gaps
from fastmetrics._accumulators.squares import SquaredLoss
from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate
from fastmetrics._aggregation.batches import accumulate, with_rows
from fastmetrics._estimates.estimate import Estimate, Index
from fastmetrics._estimates.sections import Section
from fastmetrics._functions.comparison import right_rows
from fastmetrics._io.batches import Batch
from fastmetrics._metrics import fit, ftests, paired
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.fields import interval_names
from fastmetrics._plan.model import Model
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
    if plan.kind.allows("n_predictors") != (len(n_predictors) == len(set(n_predictors)) == 2):
        rule = "estimates, and only they, need n_predictors: a different one for each"
        raise ValueError(f"{rule}. {NESTED_FITS}")
    summarise, test = _TESTS[plan.kind.name]
    sets = with_rows(summarise(batches, plan))

    def sections_of(aggregate: PartialAggregate) -> list[Section]:
        index = Index.of_groups(aggregate.groups)
        estimates = {}
        for name, values in test(aggregate, n_predictors or level).items():
            estimates[name] = Estimate(index, only_if(aggregate.sizes > 0, values))
            estimates[name].is_integer = name in ftests.DEGREES_OF_FREEDOM
        return [Section(" - ".join(plan.model_names), index, estimates)]

    return Report(lay_out(sets.rolled_up(()), sets.aggregates, sections_of, None), sets.dropped)


def _keeping(accumulator: Accumulator[Any], batches: Iterable[Batch], plan: Plan) -> GroupingSets:
    return accumulate(batches, replace(plan, accumulators=(accumulator,)))


def _count_agreement(batches: Iterable[Batch], plan: Plan) -> GroupingSets:
    """Count whether the first model is right, as a truth, against whether the second is."""
    first, second = (model.columns["prediction"] for model in plan.models)

    def marked(batch: Batch) -> Batch:
        marks = {}
        for model in plan.models if batch.n_rows else ():
            with plan.rewrite_errors(batch.locate, model):
                own = model.columns["prediction"]
                marks[own] = right_rows(
                    batch.values[model.columns["truth"]], batch.values[own], "y_pred"
                )
        return batch._replace(values=marks)

    pair = Model("pair", {"truth": first, "prediction": second})
    return accumulate(map(marked, batches), replace(plan, models=(pair,)))


def _fields(test: PairedTest) -> dict[str, Any]:
    names = "difference", *interval_names("difference"), "statistic", "pvalue"
    return dict(zip(names, (*test.difference, test.statistic, test.pvalue), strict=True))


def _mcnemar(aggregate: PartialAggregate, level: float) -> dict[str, Any]:
    counts = aggregate.models["pair"][CELLS].binary(True, aggregate.groups.size)
    return _fields(paired.mcnemar(counts.fn, counts.fp, aggregate.sizes, level))


def _delong(aggregate: PartialAggregate, level: float) -> dict[str, Any]:
    first, second = (values[HELD_ROWS] for values in aggregate.models.values())
    return _fields(paired.delong(*rank_gaps(first, second, aggregate.groups.size), level))


def _nested(aggregate: PartialAggregate, n_predictors: list[int]) -> dict[str, Any]:
    """Test the model with more predictors against the other. The difference is in RMSE."""
    squares: list[Any] = [values[_SQUARED] for values in aggregate.models.values()]
    first, second = (fit.root_mean_square(own, aggregate.weight) for own in squares)
    reduced, full = (squares[index] for index in np.argsort(n_predictors))
    test = fit.nested_test(reduced, full, aggregate.sizes, min(n_predictors), max(n_predictors))
    parts = {name: part(test, aggregate.sizes) for name, part in ftests.PARTS.items()}
    return {"difference": first - second} | parts


_TESTS: dict[str, tuple[Callable[..., GroupingSets], Callable[..., dict[str, Any]]]] = {
    "score": (partial(_keeping, HELD_ROWS), _delong),
    "predicted": (_count_agreement, _mcnemar),
    "estimate": (partial(_keeping, _SQUARED), _nested),
}

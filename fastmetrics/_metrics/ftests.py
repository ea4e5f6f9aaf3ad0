"""The F-tests that a report adds after its metrics: across groups, and of a least-squares fit."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fastmetrics._accumulators.moments import MOMENTS, LabelledMoments
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._kernels.layout import Array, Fields, Floats
from fastmetrics._metrics import fit
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.fisher import one_way_by_run
from fastmetrics._metrics.metric import ANY, POSITIVE_INTEGER, Metric
from fastmetrics._metrics.recipes import Recipe, View, description
from fastmetrics._results import FTest

PARTS: dict[str, Callable[[FTest, Array], Any]] = {
    "statistic": lambda test, _: test.statistic,
    "df1": lambda test, n_rows: np.where(n_rows > 0, test.df[0], np.nan),
    "df2": lambda test, n_rows: np.where((n_rows > 0) & (test.df[1] >= 0), test.df[1], np.nan),
    "pvalue": lambda test, _: test.pvalue,
}
"""The fields of a test, given the test and the number of rows in each group."""

DEGREES_OF_FREEDOM = "df1", "df2"


def _part(name: str, test: Recipe) -> Recipe:
    return description(PARTS[name], test, View.WEIGHT, is_count=name in DEGREES_OF_FREEDOM)


def _one_way(table: LabelledMoments, n_rows: Floats) -> FTest:
    return one_way_by_run(table.moments, table.offsets(len(n_rows)))


@cache  # so that its parts share it
def _against_the_mean(n_predictors: int) -> Recipe:
    def test(sums: Fields, n_rows: Floats) -> FTest:
        return fit.nested_test(sums["truth"]["squares"], sums["squared"], n_rows, 0, n_predictors)

    return description(test, ERRORS, View.WEIGHT)


def _adjusted_r2(n_predictors: int) -> Recipe:
    def formula(sums: Fields, n_rows: Floats) -> Any:
        return only_if(fit.varies(sums), fit.adjusted(fit.r2(sums), n_rows, n_predictors))

    return description(formula, ERRORS, View.WEIGHT)


def _of_fit(name: str) -> Metric:
    def recipe(n_predictors: int) -> Recipe:
        return _part(name, _against_the_mean(n_predictors))

    return Metric(name, "of the F-test of a fit", "none", ANY, recipe, POSITIVE_INTEGER)


_ONE_WAY = description(_one_way, MOMENTS, View.WEIGHT)

ONE_WAY = [Metric(name, "of the F-test", "none", ANY, _part(name, _ONE_WAY)) for name in PARTS]
_ADJUSTED = Metric("adjusted_r2", "of a fit", "none", ANY, _adjusted_r2, POSITIVE_INTEGER)
OF_FIT = [_ADJUSTED, *map(_of_fit, PARTS)]
"""Their parameter is `n_predictors`."""

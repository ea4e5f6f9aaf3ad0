"""The F distribution, and the one-way F statistics over tables of moments by group."""

from typing import Any

import numpy as np

from fastmetrics._kernels import variance
from fastmetrics._kernels.layout import Array
from fastmetrics._results import FTest


def f_test(statistic: Any, df: tuple[Any, Any]) -> FTest:
    """Add the p-value to an F statistic, or to an array of them."""
    from scipy.special import fdtrc

    if isinstance(statistic, float):
        return FTest(statistic, float(fdtrc(*df, max(statistic, 0))), df)
    return FTest(statistic, fdtrc(*df, np.maximum(statistic, 0)), df)


def one_way(table: Array, equal_var: bool) -> FTest:
    """Test for equal means among the groups of the last axis of some `records.MOMENTS`.

    Empty groups are not allowed. F is NaN where it is undefined.
    """
    n_groups = table.shape[-1]
    tests = variance.one_way_tests(table, np.arange(0, table.size + 1, n_groups), equal_var)
    if table.ndim == 1:
        (statistic,), (df,) = tests.tolist()
        return f_test(statistic, (n_groups - 1, int(df) if equal_var else df))
    tests = tests.reshape(2, *table.shape[:-1])
    return f_test(tests[0], (n_groups - 1, tests[1].astype(np.int64) if equal_var else tests[1]))


def one_way_by_run(moments: Array, offsets: Array) -> FTest:
    """Do the same, with equal variances, for each run of a vector of moments."""
    statistic, df = variance.one_way_tests(moments, offsets, True)
    return f_test(statistic, (np.diff(offsets) - 1, df.astype(np.int64)))


def why_undefined(table: Array, equal_var: bool) -> str:
    """Say why `one_way` gave NaN."""
    if table.shape[-1] < 2:
        return "there is only one group"
    if (table["weight"] <= 1).all():
        return "no group has more than one row"
    return "all values are equal" if equal_var else "a group has no variance"

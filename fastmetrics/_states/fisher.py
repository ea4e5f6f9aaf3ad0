"""The F distribution, and the one-way F statistics over tables of moments by group."""

from typing import Any

import numpy as np

from fastmetrics._kernels import groups
from fastmetrics._kernels.layout import Floats, Moments
from fastmetrics._states.results import FTest


def f_test(statistic: Any, df: tuple[Any, Any]) -> FTest:
    """Add the p-value to an F statistic, or to an array of them."""
    from scipy.special import fdtrc

    if isinstance(statistic, float):
        return FTest(statistic, float(fdtrc(*df, max(statistic, 0))), df)
    return FTest(statistic, fdtrc(*df, np.maximum(statistic, 0)), df)


def one_way(table: Floats, equal_var: bool) -> FTest:
    """Test groups for equal means. The table's last two axes are groups and `layout.Moments`.

    Empty groups are not allowed. F is NaN where it is undefined.
    """
    *shape, n_groups, n_fields = table.shape
    tables = np.ascontiguousarray(table).reshape(-1, n_groups, n_fields)
    tests = groups.one_way_tests(tables, equal_var).reshape(2, *shape)
    if not shape:
        statistic, df = tests.tolist()
        return f_test(statistic, (n_groups - 1, int(df) if equal_var else df))
    return f_test(tests[0], (n_groups - 1, tests[1].astype(np.int64) if equal_var else tests[1]))


def why_undefined(table: Floats, equal_var: bool) -> str:
    """Say why `one_way` gave NaN."""
    if table.shape[-2] < 2:
        return "there is only one group"
    if (table[..., Moments.WEIGHT] <= 1).all():
        return "no group has more than one row"
    return "all values are equal" if equal_var else "a group has no variance"

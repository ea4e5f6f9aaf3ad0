"""The F distribution, and the one-way F statistics over tables of moments by group."""

from typing import Any

import numpy as np

from fastmetrics._kernels.layout import Floats, Moments
from fastmetrics._states.results import FTest


def f_test(statistic: Any, df: tuple[Any, Any]) -> FTest:
    """Add the p-value to an F statistic, or to an array of them."""
    from scipy.special import fdtrc

    pvalue = fdtrc(df[0], df[1], np.maximum(statistic, 0))
    if np.ndim(statistic):
        return FTest(statistic, pvalue, df)
    return FTest(
        float(statistic), float(pvalue), (np.asarray(df[0]).item(), np.asarray(df[1]).item())
    )


def power_of_two(size: Floats) -> Floats:
    """Return a power of two near each size, by which it can be divided without rounding."""
    result: Floats = np.ldexp(1.0, np.clip(np.frexp(size)[1], -1020, 1020))
    return result


def one_way(table: Floats, equal_var: bool) -> FTest:
    """Test groups for equal means. The table's last two axes are groups and `layout.Moments`.

    Empty groups are not allowed. F is NaN where it is undefined.
    """
    sizes, shift, rest, squares, unit = np.moveaxis(table, -1, 0)
    n_groups = table.shape[-2]
    with np.errstate(all="ignore"):
        spreads = np.sqrt(squares) * unit
        # Measure from the mean that carries most weight, so that its neighbours keep their digits.
        anchor = np.argmax(sizes if equal_var else -spreads / sizes, axis=-1, keepdims=True)
        means = (shift - np.take_along_axis(shift, anchor, -1)) + (
            rest - np.take_along_axis(rest, anchor, -1)
        )
        scale = power_of_two(spreads.max(axis=-1, keepdims=True))
        constant = ~squares.any(axis=-1)
        apart = means.any(axis=-1)
        squares = np.where(squares > 0, squares * (unit / scale) * (unit / scale), 0)
        means = means / scale
        if equal_var:
            df_within = (sizes.sum(axis=-1) - n_groups).astype(np.int64)
            statistic = _between(means, sizes) / (squares.sum(axis=-1) / df_within)
        else:
            precisions = sizes * (sizes - 1) / squares
            shares = precisions / precisions.sum(axis=-1, keepdims=True)
            imbalance = ((1 - shares) ** 2 / (sizes - 1)).sum(axis=-1) / (n_groups**2 - 1)
            statistic = _between(means, precisions) / (1 + 2 * (n_groups - 2) * imbalance)
            df_within = 1 / (3 * imbalance)
    statistic = np.where(
        constant, np.where(apart & (sizes > 1).any(axis=-1), np.inf, np.nan), statistic
    )
    return f_test(statistic, (n_groups - 1, df_within))


def _between(means: Floats, weights: Floats) -> Any:
    """Return the weighted mean square between groups."""
    centre = (weights * means).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
    return (weights * (means - centre) ** 2).sum(axis=-1) / (means.shape[-1] - 1)


def why_undefined(table: Floats, equal_var: bool) -> str:
    """Say why `one_way` gave NaN."""
    if table.shape[-2] < 2:
        return "there is only one group"
    if (table[..., Moments.WEIGHT] <= 1).all():
        return "no group has more than one row"
    return "all values are equal" if equal_var else "a group has no variance"

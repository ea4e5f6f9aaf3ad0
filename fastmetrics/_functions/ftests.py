"""F-tests: of groups against one mean, and of one least-squares fit against a smaller."""

import operator
from typing import Any, Literal

import numpy as np

from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._accumulators.moments import column_moments, moments_by_label
from fastmetrics._inputs import errors
from fastmetrics._inputs.containers import to_array
from fastmetrics._inputs.labels import as_labels
from fastmetrics._inputs.numbers import as_numbers, count_rows, in_input_precision
from fastmetrics._inputs.options import check_choice, check_count, check_flag
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels import records
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fisher import one_way, why_undefined
from fastmetrics._results import FTest
from fastmetrics._states import conventions
from fastmetrics._states.conventions import equal_means


def anova_f_test(values: Any, groups: Any, *, equal_var: bool = True) -> FTest:
    """Test whether groups share one mean, given the group of each row.

    Parameters
    ----------
    values : array-like
        Numbers.
    groups : array-like
        The label of each value's group.
    equal_var : bool
        If False, use Welch's test, which allows each group its own variance.

    Returns
    -------
    statistic, pvalue : float
        As a pair with these attributes, and `df`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> test = fm.anova_f_test([1, 2, 3, 4, 5, 6], ["a", "a", "a", "b", "b", "b"])
    >>> test.statistic, test.df
    (13.5, (1, 4))
    """
    numbers, labels = as_numbers(values, "values"), as_labels(groups, "groups")
    count_rows("values", numbers, "groups", labels.codes)
    check_pairing(("values", "groups"), values, groups)
    return equal_means(moments_by_label(numbers, labels, ("values", "groups"))[1][0], equal_var)


def f_oneway(
    *samples: Any,
    axis: int | None = 0,
    equal_var: bool = True,
    nan_policy: Literal["propagate", "omit", "raise"] = "propagate",
    keepdims: bool = False,
) -> FTest:
    """Test whether groups share one mean, given an array for each group.

    Parameters
    ----------
    *samples : array-like
        Two or more groups. Their other axes broadcast, and each position is a test of its own.
    axis : int or None
        The axis of the observations. None flattens each sample.
    equal_var : bool
        If False, use Welch's test.
    nan_policy : {"propagate", "omit", "raise"}
        A NaN makes its test NaN, is left out, or is an error. Infinity is always an error.
    keepdims : bool
        Keep `axis` in the result, with length 1.

    Returns
    -------
    statistic, pvalue : float or ndarray
        As a pair with these attributes, and `df`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.f_oneway([1, 2, 3], [4, 5, 6]).statistic
    13.5
    """
    if len(samples) < 2:
        raise TypeError(f"f_oneway needs at least two samples, not {len(samples)}")
    check_choice("nan_policy", nan_policy, ("propagate", "omit", "raise"))
    check_flag("equal_var", equal_var)
    check_flag("keepdims", keepdims)
    axis = None if axis is None else operator.index(axis)
    arrays = [_read_sample(sample, f"sample {i}") for i, sample in enumerate(samples)]
    ndim = max(array.ndim for array in arrays)
    tables = []
    for i, array in enumerate(arrays):
        padded = np.expand_dims(array, tuple(range(ndim - array.ndim)))
        rows = array.ravel() if axis is None else np.moveaxis(padded, axis, 0)
        tables.append(_sample_moments(rows, f"sample {i}", nan_policy))
    shapes = [table.shape for table in tables]
    if any(len(set(lengths) - {1}) > 1 for lengths in zip(*shapes, strict=True)):
        raise ValueError(f"apart from axis, the samples must broadcast, but have shapes {shapes}")
    table = np.stack(np.broadcast_arrays(*tables), axis=-1)
    sizes = table["weight"]
    propagated, emptied = (sizes < 0).any(axis=-1), (sizes == 0).any(axis=-1)
    test = one_way(table, equal_var)
    if propagated.any():
        test.df = test.df[0], np.where(propagated, np.nan, test.df[1])[()]
    statistic, pvalue = (np.where(propagated | emptied, np.nan, part) for part in test)
    if (np.isnan(statistic) & ~propagated).any():
        reason = "a sample has only NaN" if emptied.any() else why_undefined(table, equal_var)
        errors.undefined("F", reason)
    if keepdims:
        axes = tuple(range(ndim)) if axis is None else axis
        statistic, pvalue = np.expand_dims(statistic, axes), np.expand_dims(pvalue, axes)
    if not statistic.ndim:
        return FTest(float(statistic), float(pvalue), test.df)
    floats = [array if array.dtype.kind == "f" else statistic for array in arrays]
    statistic, pvalue = (in_input_precision(part, *floats) for part in (statistic, pvalue))
    return FTest(statistic, pvalue, test.df)


def _read_sample(sample: Any, name: str) -> Array:
    array = to_array(sample, name)
    if not array.size:
        raise ValueError(f"{name} is empty: it has no rows to test")
    is_real = array.dtype.kind in "biuf"
    return array if is_real else as_numbers(array.ravel(), name).reshape(array.shape)


def _sample_moments(rows: Array, name: str, nan_policy: str) -> Array:
    """Return moments over the first axis. A weight of -1 marks a NaN that propagates."""
    matrix = rows.reshape(len(rows), -1)
    try:
        table = column_moments(rows if rows.ndim == 1 else matrix, name)
    except errors.RowError:
        if nan_policy == "raise":
            raise
        if (infinite := np.isinf(rows if rows.ndim == 1 else matrix)).any():
            raise errors.row_error(name, "an infinite value", infinite) from None
        table = records.empty(records.MOMENTS, matrix.shape[1])
        for index, column in enumerate(matrix.T):
            known = column[~np.isnan(column)]
            if nan_policy == "propagate" and len(known) < len(column):
                table["weight"][index] = -1
            elif len(known):
                table[index] = column_moments(known, name)[0]
    return table.reshape(rows.shape[1:])


def regression_f_test(y_true: Any, y_pred: Any, *, n_predictors: int) -> FTest:
    """Test whether a least-squares fit beats the mean.

    Parameters
    ----------
    y_true, y_pred : array-like
        The target, and the values fitted to these same rows, with an intercept.
    n_predictors : int
        The number of fitted coefficients, leaving out the intercept.

    Returns
    -------
    statistic, pvalue : float
        As a pair with these attributes, and `df`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.regression_f_test([1, 3, 5, 7], [2, 2, 6, 6], n_predictors=1).statistic
    8.0
    """
    rows = Estimates.read(y_true, y_pred, None)
    sums = rows.outputs(("squared", "truth"))
    return conventions.against_mean(sums, len(rows.true), n_predictors)


def nested_f_test(
    y_true: Any, y_pred_reduced: Any, y_pred_full: Any, *, n_predictors: tuple[int, int]
) -> FTest:
    """Test whether the extra predictors of a least-squares fit help.

    Parameters
    ----------
    y_true : array-like
        The target.
    y_pred_reduced, y_pred_full : array-like
        The values that a model, and one that contains it, fitted to these same rows.
    n_predictors : (int, int)
        The number of coefficients of each, leaving out the intercept.

    Returns
    -------
    statistic, pvalue : float
        As a pair with these attributes, and `df`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.nested_f_test([1, 3, 5, 7], [4, 4, 4, 4], [2, 2, 6, 6], n_predictors=(0, 1)).statistic
    8.0
    """
    try:
        n_reduced, n_full = map(operator.index, n_predictors)
    except (TypeError, ValueError):
        raise ValueError(f"n_predictors must be a pair of integers, not {n_predictors!r}") from None
    check_count("n_predictors of the reduced model", n_reduced, 0)
    check_count("n_predictors of the full model", n_full, n_reduced + 1)
    check_pairing(("y_true", "y_pred_reduced", "y_pred_full"), y_true, y_pred_reduced, y_pred_full)
    true = as_numbers(y_true, "y_true")
    reduced = Estimates.read(true, y_pred_reduced, None, name="y_pred_reduced")
    full = Estimates.read(true, y_pred_full, None, name="y_pred_full")
    first, second = (rows.outputs(("squared",))["squared"] for rows in (reduced, full))
    return conventions.compare_fits(first, second, len(full.true), n_reduced, n_full)

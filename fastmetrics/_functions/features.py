"""F-tests of each feature against the target, for feature selection."""

from typing import Any

import numpy as np

from fastmetrics._accumulators.moments import column_moments, moments_by_code, moments_by_label
from fastmetrics._accumulators.plain_sums import plain_lines
from fastmetrics._inputs import errors
from fastmetrics._inputs.containers import is_sparse, to_array
from fastmetrics._inputs.labels import as_labels, class_columns
from fastmetrics._inputs.numbers import as_numbers, count_rows, in_input_precision
from fastmetrics._inputs.options import check_flag
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._inputs.targets import as_csr
from fastmetrics._kernels import records, variance
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows
from fastmetrics._metrics.fisher import f_test, one_way, why_undefined
from fastmetrics._results import FTest

_NEARLY_PERFECT = 0.9  # above this r², 1 - r² is summed directly and not found by subtraction


def _read_features(data: Any) -> Any:
    if is_sparse(data) and data.ndim == 2:
        return as_csr(data, "X", errors.finite)
    array = to_array(data, "X")
    if array.ndim != 2:
        raise ValueError(f"X must have a column for each feature, but has shape {array.shape}")
    values = as_numbers(array, "X", matrix=True)
    return values[:, np.newaxis] if values.ndim == 1 else values


def _sparse_moments(matrix: Any, codes: Array, sizes: Array) -> Array:
    """Return moments by column and group: those of the stored values, plus those of the zeros."""
    shape = matrix.shape[1], len(sizes)
    cells = matrix.indices.astype(np.int64) * len(sizes) + np.repeat(codes, np.diff(matrix.indptr))
    try:
        table = moments_by_code(matrix.data, cells, shape[0] * shape[1])
        assert table is not None
        stored, zeros = table.reshape(shape), records.empty(records.MOMENTS, shape)
        zeros["weight"] = sizes - stored["weight"]
        return records.added(stored, zeros)
    except BadRows:
        raise errors.too_large("X") from None


def f_classif(X: Any, y: Any) -> FTest:
    """Test each feature for a difference in mean between the classes.

    Parameters
    ----------
    X : array-like or sparse matrix
        A column for each feature.
    y : array-like
        Labels.

    Returns
    -------
    statistic, pvalue : ndarray
        As a pair with these attributes, and `df`. A constant feature gives NaN and a warning.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.f_classif([[1], [2], [3], [4], [5], [6]], [0, 0, 0, 1, 1, 1]).statistic
    array([13.5])
    """
    features, labels = _read_features(X), as_labels(y, "y")
    count_rows("X", features, "y", labels.codes)
    check_pairing(("X", "y"), X, y)
    if is_sparse(features):
        codes = class_columns(labels, "y", None)[1].astype(np.int64)
        table = _sparse_moments(features, codes, np.bincount(codes))
    else:
        _, table = moments_by_label(features, labels, ("X", "y"))
    test = one_way(table, equal_var=True)
    if (gaps := np.isnan(test.statistic)).any():
        where = errors.listing(np.flatnonzero(gaps))
        errors.undefined(f"F of feature {where}", why_undefined(table, True))
    df = test.df[0], int(test.df[1][0])
    statistic, pvalue = (in_input_precision(part, features) for part in test)
    return FTest(statistic, pvalue, df)


def _frames(table: Array, center: bool) -> tuple[Floats, Floats]:
    """Return the shift, rest and scale that bring each column near unit length, and its length²."""
    if not center:  # add the mirror image: then the mean is 0 and the squares are twice the raw
        mirrored = table.copy()
        mirrored["shift"], mirrored["rest"] = -table["shift"], -table["rest"]
        table = records.added(table, mirrored)
        table["shift"] = table["rest"] = 0
        table["squares"]["sum"] /= 2
    squares, unit = table["squares"]["sum"], table["squares"]["unit"]
    with np.errstate(over="ignore"):
        exponents = np.frexp(np.sqrt(squares) * unit)[1]
    scale = np.ldexp(1.0, -np.minimum(np.maximum(exponents, -1020), 1020))
    frames = np.empty((len(table), 3))
    frames[:, 0], frames[:, 1], frames[:, 2] = table["shift"], table["rest"], scale
    return frames, squares * (unit * scale) * (unit * scale)


def _line_sums(features: Array, target: Array, frames: Floats, slopes: Floats | None) -> Floats:
    arguments = features, target, frames, slopes
    pieces = map_rows(variance.line_sums, len(target), *arguments, cost=features.shape[1])
    total: Floats = np.sum(pieces, axis=0)
    return total


def f_regression(X: Any, y: Any, *, center: bool = True, force_finite: bool = True) -> FTest:
    """Test each feature for a linear relation with the target.

    Parameters
    ----------
    X : array-like or sparse matrix
        A column for each feature.
    y : array-like
        Numbers.
    center : bool
        Fit each line with an intercept.
    force_finite : bool
        Give a perfect feature the largest float in place of infinity, and a constant one F = 0
        and p = 1 in place of NaN.

    Returns
    -------
    statistic, pvalue : ndarray
        As a pair with these attributes, and `df`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.f_regression([[0], [0], [1], [1]], [1, 3, 5, 7]).statistic.round(9)
    array([8.])
    """
    check_flag("center", center)
    check_flag("force_finite", force_finite)
    features, target = _read_features(X), as_numbers(y, "y")
    n_rows = count_rows("X", features, "y", target)
    check_pairing(("X", "y"), X, y)
    of_target = column_moments(target, "y")
    (frame,), (total,) = _frames(of_target, center)
    plain = plain_lines(features, target, frame) if center and not is_sparse(features) else None
    if plain:
        table = plain[0]
    elif is_sparse(features):
        table = _sparse_moments(features, np.zeros(n_rows, np.int64), np.array([n_rows]))[:, 0]
    else:
        table = column_moments(features, "X")
    frames, squares = _frames(table, center)
    frames = np.concatenate([frames, [frame]])

    def sums_over(chosen: Array, slopes: Floats | None = None) -> Floats:
        """Run the kernel on some columns, making sparse ones dense a few at a time."""
        if len(chosen) == features.shape[1] and not is_sparse(features):
            return _line_sums(features, target, frames, slopes)
        result, step = np.empty(len(chosen)), max(1, (1 << 22) // n_rows)
        for start in range(0, len(chosen), step):
            part = chosen[start : start + step]
            dense = features[:, part].toarray() if is_sparse(features) else features[:, part]
            result[start : start + step] = _line_sums(
                dense, target, frames[np.append(part, -1)], None if slopes is None else slopes[part]
            )
        return result

    if plain:
        products = plain[1] * frames[:-1, 2]
    elif is_sparse(features):  # a mostly empty column has a small mean, and needs no centring
        precise = np.result_type(target, np.float64 if target.dtype.kind == "f" else np.longdouble)
        centred = (target.astype(precise) - frame[0] - frame[1]).astype(np.float64) * frame[2]
        products = features.T @ centred * frames[:-1, 2]
        full = np.flatnonzero(np.bincount(features.indices) > n_rows / 2)
        products[full] = sums_over(full)
    else:
        products = sums_over(np.arange(features.shape[1]))
    df = 1, n_rows - 1 - int(center)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        slopes = products / squares
        explained = slopes * products
        residual = total - explained
        if len(close := np.flatnonzero(explained > _NEARLY_PERFECT * total)):
            residual[close] = sums_over(close, slopes)
        test = f_test(explained / residual * (df[1] or np.nan), df)
    gaps = np.isnan(test.statistic)
    if force_finite and not np.isfinite(test.statistic).all():
        return FTest(np.nan_to_num(test.statistic), np.where(gaps, 1.0, test.pvalue), df)
    if gaps.any():
        where = errors.listing(np.flatnonzero(gaps))
        errors.undefined(f"F of feature {where}", "it or y is constant, or the rows are too few")
    return test

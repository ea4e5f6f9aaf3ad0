"""Numeric arguments: values, scores and weights. Kernels check the values themselves."""

from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import SIGNED_CODES, is_missing, to_array
from fastmetrics._inputs.errors import MISSING_VALUE, RowError, finite, first_fault, row_error
from fastmetrics._kernels.layout import Array


def as_numbers(data: Any, name: str, matrix: bool = False) -> Array:
    """Return a vector of real numbers, or where allowed a matrix of several columns."""
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype.char in SIGNED_CODES:
        return data
    array = shaped(to_array(data, name), name, matrix)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "O":
        return _from_objects(array, name)
    raise RowError(name, f"a value of dtype {array.dtype} in place of a real number", 0)


def shaped(array: Array, name: str, matrix: bool) -> Array:
    """Flatten a single column, and refuse a shape that the metric cannot take."""
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim > 1 + matrix or 0 in array.shape[1:]:
        wanted = "a vector or a matrix" if matrix else "one value for each row"
        raise ValueError(f"{name} must be {wanted}, but has shape {array.shape}")
    return array


def _from_objects(array: Array, name: str) -> Array:
    values = array.ravel().tolist()
    kinds = set(map(type, values))
    if others := {kind for kind in kinds if not issubclass(kind, Real | Decimal | np.bool_)}:
        mask = np.reshape([type(value) in others for value in values], array.shape)
        value = array[mask][0]
        cause = MISSING_VALUE if is_missing(value) else "{} in place of a number"
        raise row_error(name, cause.format(repr(value)), mask)
    integers = all(issubclass(kind, Integral) for kind in kinds)
    for dtype in (np.int64, np.uint64, np.float64) if integers else (np.float64,):
        try:
            return np.array(values, dtype).reshape(array.shape)
        except OverflowError:
            continue
    raise row_error(name, "an integer too large for float64", np.abs(array) >= 2**1023)


def as_scores(data: Any, name: str, matrix: bool = False) -> Array:
    """Do as `as_numbers`, and make sure that reading them as float64 adds no tie."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub" and data.itemsize <= 8:
        return as_numbers(data, name, matrix)
    given = shaped(to_array(data, name), name, matrix)
    scores = as_numbers(given, name, matrix)
    if (given.dtype.hasobject or given.itemsize > 8) and scores.dtype.kind == "f":
        with np.errstate(over="ignore"):
            scores = scores.astype(np.float64)
        # A true -inf is left to the kernels, since with a query it has a meaning.
        if fault := first_fault(name, np.where(given == -np.inf, 0, scores), finite):
            raise fault
        _, first, index = np.unique(scores.ravel(), return_index=True, return_inverse=True)
        if (merged := given != given.ravel()[first[index]].reshape(given.shape)).any():
            raise row_error(name, "a number that float64 cannot tell from another score", merged)
    return scores


def as_weights(data: Any, n_rows: int) -> Array | None:
    """Return the sample weights, or None."""
    if data is None:
        return None
    weights = as_numbers(data, "sample_weight")
    if len(weights) != n_rows:
        raise unequal_lengths("sample_weight", len(weights), "the data", n_rows)
    return weights


def count_rows(name: str, first: Any, other: str, second: Any, allow_empty: bool = False) -> int:
    """Return the common number of rows of two arrays."""
    n_rows: int = first.shape[0]
    if n_rows != second.shape[0]:
        raise unequal_lengths(name, n_rows, other, second.shape[0])
    if n_rows == 0 and not allow_empty:
        raise ValueError(f"{name} and {other} are empty: there are no rows to score")
    return n_rows


def unequal_lengths(name: str, n_rows: int, other: str, n_others: int) -> ValueError:
    """Word the error for arrays that do not pair up."""
    return ValueError(
        f"{name} and {other} differ in length ({n_rows} and {n_others} rows): "
        f"row {min(n_rows, n_others)} has no partner"
    )


def in_input_precision(result: Array, *inputs: Any) -> Array:
    """Round an array of results to float32 if no input was a wider float, as scikit-learn does."""
    sizes = [x.dtype.itemsize for x in inputs if x is not None and x.dtype.kind == "f"]
    if not sizes or max(sizes) > 4:
        return result
    with np.errstate(over="ignore"):
        narrow = result.astype(np.float32)
    fits = np.allclose(narrow, result, rtol=1e-6, atol=0, equal_nan=True)
    return narrow if fits else result

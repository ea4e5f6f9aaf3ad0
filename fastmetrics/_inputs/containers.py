"""Turns lists, frames, Arrow arrays and tensors into NumPy arrays, refusing missing values.

A library is recognised by the module of the object's class, so none is imported unless the caller
has already imported it.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._inputs.errors import row_error
from fastmetrics._kernels.layout import Array

_HOST_DEVICES = (1, 3, 11)  # DLPack's codes for plain, CUDA-pinned and ROCm-pinned host memory


def library_of(data: Any) -> str:
    """Name the package that defines the object's class, or a frame library that it extends."""
    packages = [kind.__module__.partition(".")[0] for kind in type(data).__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), packages[0])


def is_sparse(data: Any) -> bool:
    """Say whether this is a SciPy sparse matrix."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


def refuse_missing(name: str, mask: Any, what: str = "null") -> None:
    """Raise for the first true value of `mask`."""
    mask = np.asarray(mask)
    if mask.any():
        raise row_error(name, f"a missing value ({what})", np.atleast_1d(mask))


def to_array(data: Any, name: str) -> Array:
    """Return the data as an array of one or more dimensions, without a copy where it can."""
    if isinstance(data, np.ndarray):
        if np.ma.isMaskedArray(data):
            refuse_missing(name, np.ma.getmask(data), "masked")
        array = np.asarray(data)
    elif isinstance(data, Sequence) and not isinstance(data, str | bytes):
        array = _from_sequence(data, name)
    elif is_sparse(data):
        raise TypeError(f"{name} is sparse, which this metric does not take; call .toarray()")
    else:
        array = _READERS.get(library_of(data), _from_tensor)(data, name)
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array or a list, not {type(data).__name__}")
    return array


def _from_sequence(data: Sequence[Any], name: str) -> Array:
    if len(data) and isinstance(data[0], str):
        return np.array(data, dtype=object)
    if len(data) and isinstance(data[0], np.ndarray):
        refuse_missing(name, [np.ma.is_masked(row) for row in data], "masked")
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    # NumPy would make text of a NaN among strings, and round huge integers among floats.
    if array.dtype.kind == "U" or (
        array.dtype.kind == "f" and (np.abs(array) >= np.float64(2**53)).any()
    ):
        return np.array(data, dtype=object)
    return array


def _side_by_side(columns: list[Any], name: str) -> Array:
    if not columns:
        raise ValueError(f"{name} has no columns")
    arrays = [to_array(column, name) for column in columns]
    matrix = np.array(arrays).T
    wide = (array.dtype.kind in "iu" and not fits_float(array) for array in arrays)
    if matrix.dtype.kind == "f" and any(wide):
        if np.finfo(np.longdouble).nmant < 63:
            raise ValueError(f"{name} mixes floats with integers beyond 2**53, which would round")
        return np.array(arrays, np.longdouble).T
    return matrix


def fits_float(integers: Array) -> bool:
    """Say whether these are all small enough for float64 to hold exactly."""
    return not integers.size or max(-int(integers.min()), int(integers.max())) <= 2**53


def _from_pandas(data: Any, name: str) -> Array:
    if getattr(data, "ndim", 1) == 2:
        kinds = set(data.dtypes)
        if len(kinds) == 1 and isinstance(kinds.pop(), np.dtype):
            return np.asarray(data)
        return _side_by_side([column for _, column in data.items()], name)
    if not hasattr(data, "isna") or isinstance(data.dtype, np.dtype):
        return np.asarray(data)
    refuse_missing(name, data.isna())
    dtype = getattr(data.dtype, "numpy_dtype", None)
    return np.asarray(data, dtype=dtype if dtype is not None and dtype.kind in "biuf" else None)


def _from_polars(data: Any, name: str) -> Array:
    if hasattr(data, "get_columns"):
        return _side_by_side(data.get_columns(), name)
    if not hasattr(data, "null_count") or not hasattr(data, "to_numpy"):
        return np.empty(())
    if data.null_count():
        refuse_missing(name, data.is_null().to_numpy())
    return np.asarray(data.to_numpy())


def _from_arrow(data: Any, name: str) -> Array:
    if hasattr(data, "columns"):
        return _side_by_side(data.columns, name)
    if not hasattr(data, "null_count"):
        return np.empty(())
    if data.null_count:
        refuse_missing(name, data.is_null())
    if getattr(data, "num_chunks", None) == 1:
        data = data.chunk(0)
    return np.asarray(data.to_numpy(zero_copy_only=False))


def _from_tensor(data: Any, name: str) -> Array:
    on_device = (
        hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] not in _HOST_DEVICES
    )
    if on_device or hasattr(data, "__cuda_array_interface__"):
        raise TypeError(f"{name} is on a GPU or another device; move it to the CPU, as with .cpu()")
    if getattr(data, "requires_grad", False):
        data = data.detach()
    if str(getattr(data, "dtype", "")) == "torch.bfloat16":  # NumPy has no such dtype
        data = data.float()
    if hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        return np.from_dlpack(data)
    return np.asarray(data)


_READERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}


def is_missing(value: Any) -> bool:
    """Say whether an object stands for no value."""
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | np.floating) and bool(np.isnan(value))


def missing_rows(column: Any, name: str) -> Array:
    """Mark the rows of a column that are null, masked or NaN."""
    library = library_of(column)
    if library == "pandas":
        return np.asarray(column.isna())
    if library == "pyarrow":
        return np.asarray(column.is_null(nan_is_null=True))
    if library == "polars":
        return np.asarray((column.fill_nan(None) if column.dtype.is_float() else column).is_null())
    values = np.ma.getdata(column) if np.ma.isMaskedArray(column) else to_array(column, name)
    gaps = [is_missing(value) for value in values] if values.dtype.kind == "O" else values != values
    return np.asarray(gaps | np.ma.getmask(column), dtype=bool)


def filter_rows(column: Any, keep: Array) -> Any:
    """Return the marked rows of a column, in its own library."""
    return column.filter(keep) if library_of(column) in ("polars", "pyarrow") else column[keep]

"""Turns lists, frames, Arrow arrays and tensors into NumPy arrays, refusing missing values.

A library is recognised by the module of the object's class, so none is imported unless the caller
has already imported it.
"""

import sys
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from fastmetrics._inputs.errors import MISSING_VALUE, row_error
from fastmetrics._inputs.layouts import plain_arrow, plain_polars
from fastmetrics._kernels import lists
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.long_arrays import concatenate

SIGNED_CODES = "?bhilqefdg"  # NumPy's own dtypes: another library's may have the kind "f" too
_HOST_DEVICES = (1, 3, 11)  # DLPack's codes for plain, CUDA-pinned and ROCm-pinned host memory
_ARROW_NUMBERS = ("int", "uint", "float", "double")
_WITH_NAN = (float, np.floating, Decimal, np.datetime64, np.timedelta64)


def library_of(data: Any) -> str:
    """Name the package that defines the object's class, or a frame library that it extends."""
    kind: Any = type(data)
    return _library_of(kind)


@lru_cache(maxsize=256)
def _library_of(kind: type) -> str:
    packages = [base.__module__.partition(".")[0] for base in kind.__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), packages[0])


def plain_column(data: Any, name: str) -> Any:
    """Return a column of a rare type as one of a plain type, and anything else as it is."""
    library, dtype = library_of(data), getattr(data, "dtype", None)
    if library == "pandas" and hasattr(dtype, "pyarrow_dtype"):
        library, data = "pyarrow", getattr(data, "array", data).__arrow_array__()
    if library == "pyarrow":
        return plain_arrow(data, name) if hasattr(data, "null_count") else data
    if library == "polars":
        return data if dtype is None else plain_polars(data)
    return data.astype(object) if library == "numpy" and hasattr(dtype, "na_object") else data


def is_sparse(data: Any) -> bool:
    """Say whether this is a SciPy sparse matrix."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


def refuse_missing(name: str, mask: Any, what: str = "null") -> None:
    """Raise for the first true value of `mask`."""
    mask = np.asarray(mask)
    if mask.any():
        raise row_error(name, MISSING_VALUE.format(what), np.atleast_1d(mask))


def to_array(data: Any, name: str) -> Array:
    """Return the data as an array of one or more dimensions, without a copy where it can."""
    array = to_maskable_array(data, name)
    if type(array) is not np.ndarray and np.ma.isMaskedArray(array):
        refuse_missing(name, np.ma.getmask(array), "masked")
    return np.asarray(array)


def to_maskable_array(data: Any, name: str) -> Array:
    """Do as `to_array`, but keep a mask in place of refusing it."""
    if isinstance(data, np.ndarray):
        array = data
    elif type(data) is list or (isinstance(data, Sequence) and not isinstance(data, str | bytes)):
        array = _from_sequence(data, name)
    elif is_sparse(data):
        raise TypeError(f"{name} is sparse, which this metric does not take; call .toarray()")
    else:
        data = plain_column(data, name)
        array = _READERS.get(library_of(data), _from_tensor)(data, name)
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array or a list, not {type(data).__name__}")
    # Floats that a library adds to NumPy, such as JAX's bfloat16, are all narrower than float32.
    foreign = array.dtype.isbuiltin == 2 and np.can_cast(array.dtype, np.float32)
    return array.astype(np.float32) if foreign else array


def _from_sequence(data: Sequence[Any], name: str) -> Array:
    if len(data) and isinstance(data[0], str):
        return np.array(data, dtype=object)
    if (plain := lists.plain_array(data if type(data) is list else list(data))) is not None:
        return plain
    kinds = set(map(type, data))
    try:
        array = np.asarray(data) if kinds <= {int, float, bool} else _stacked(data, name)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    # NumPy would make text of a NaN among strings, and round huge integers among floats.
    if type(array) is np.ndarray and (
        array.dtype.kind == "U"
        or (array.dtype.kind == "f" and (np.abs(array) >= np.float64(2**53)).any())
    ):
        return np.array(_as_objects(data, name), dtype=object)
    return array


def _as_objects(item: Any, name: str) -> Any:
    """Replace the tensors in nested lists by the numbers that they hold."""
    if isinstance(item, list | tuple):
        return [_as_objects(inner, name) for inner in item]
    return _from_tensor(item, name).tolist() if _needs_reading(type(item)) else item


def _stacked(items: Sequence[Any], name: str) -> Array:
    """Stack nested lists. Arrays and tensors inside them are read as they would be alone."""
    inner, kinds = items, set(map(type, items))
    while kinds and kinds <= {list, tuple}:
        inner = list(chain.from_iterable(inner))
        kinds = set(map(type, inner))
    if not any(map(_needs_reading, kinds)):
        return np.asarray(items)

    def read(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return _stacked(item, name)
        return _from_tensor(item, name) if _needs_reading(type(item)) else item

    rows = list(map(read, items))
    stack: Array = np.ma.stack(rows) if any(map(np.ma.is_masked, rows)) else np.asarray(rows)
    return stack


def _needs_reading(kind: type) -> bool:
    plain = kind is np.ndarray or issubclass(kind, np.generic)
    return not plain and (hasattr(kind, "__array__") or hasattr(kind, "__dlpack__"))


def _side_by_side(columns: list[Any], name: str) -> Array:
    if not columns:
        raise ValueError(f"{name} has no columns")
    arrays = [to_array(column, name) for column in columns]
    alike = all(array.ndim == 1 and array.dtype.kind in "biuf" for array in arrays)
    matrix = (concatenate(arrays).reshape(len(arrays), -1) if alike else np.array(arrays)).T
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
    data = getattr(data, "array", data)  # a Series would build another for each step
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
    if (n_chunks := getattr(data, "num_chunks", 0)) == 1:
        data = data.chunk(0)
    elif 1 < n_chunks < len(data) >> 12 and str(data.type).startswith(_ARROW_NUMBERS):
        return concatenate([chunk.to_numpy() for chunk in data.chunks])
    return np.asarray(data.to_numpy(zero_copy_only=False))


def _from_tensor(data: Any, name: str) -> Array:
    find_device = getattr(data, "__dlpack_device__", None)
    on_device = find_device and find_device()[0] not in _HOST_DEVICES
    if on_device or hasattr(data, "__cuda_array_interface__"):
        raise TypeError(f"{name} is on a GPU or another device; move it to the CPU, as with .cpu()")
    if getattr(data, "requires_grad", False):
        data = data.detach()
    if str(getattr(data, "dtype", "")).startswith(("torch.bfloat", "torch.float8")):  # not NumPy's
        data = data.float()
    if hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        return np.from_dlpack(data)
    array: Array = np.asanyarray(data)
    return array


_READERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}


def is_missing(value: Any) -> bool:
    """Say whether an object stands for no value."""
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, _WITH_NAN) and bool(value != value)


def epsilon_of(data: Any, array: Array) -> float:
    """Return the relative rounding of the floats that `data` held before they became `array`."""
    while isinstance(data, list | tuple) and data:
        data = data[0]
    if array.dtype == np.float32 and str(getattr(data, "dtype", "")).endswith("bfloat16"):
        return 2.0**-7
    narrow = array.dtype.kind == "f" and array.itemsize < 8
    return float(np.finfo(array.dtype if narrow else np.float64).eps)


def frame_columns(data: Any) -> list[Any] | None:
    """Return the names of a frame's columns, or None if this is no frame."""
    if library_of(data) not in _READERS or not hasattr(data, "columns"):
        return None
    return list(data.column_names if library_of(data) == "pyarrow" else data.columns)


def is_eager_frame(data: Any) -> bool:
    """Say whether this is a frame whose rows are in memory. Asking a lazy one for names warns."""
    return not hasattr(type(data), "collect") and frame_columns(data) is not None

"""Turns the rarer column types of Arrow and Polars into plain ones that hold the same values."""

import sys
import uuid
from typing import Any

from fastmetrics._inputs.errors import RowError

_SPARE_ZEROS = r"(\.0{6})?000$"  # after the digits that Python prints for a time of day


def value_type(dtype: Any) -> Any:
    """Return an Arrow type, or for a dictionary that of its values."""
    return dtype.value_type if hasattr(dtype, "index_type") else dtype


def family_of(dtype: Any) -> str:
    """Name an Arrow type without the types within it. All strings and bytes are "text"."""
    family = str(dtype).partition("<")[0]
    return "text" if "string" in family or "binary" in family else family


def plain_arrow(column: Any, name: str) -> Any:
    """Return an array, or a chunked one, whose type the readers know."""
    arrow, dtype = sys.modules["pyarrow"], column.type
    if arrow.types.is_dictionary(dtype):
        chunks = getattr(column, "chunks", [column])
        if _extension(dtype.value_type).startswith("pandas."):
            return _as_pandas_names(column)
        if not _extension(dtype.value_type) and not any(c.dictionary.null_count for c in chunks):
            return column
        decoded = [chunk.dictionary_decode() for chunk in chunks]
        return plain_arrow(arrow.chunked_array(decoded, dtype.value_type), name)
    if extension := _extension(dtype):
        return _without_extension(column, extension, name)
    if arrow.types.is_run_end_encoded(dtype):
        from pyarrow.compute import run_end_decode

        return plain_arrow(run_end_decode(column), name)
    if arrow.types.is_time64(dtype) and dtype.unit == "ns":
        from pyarrow.compute import replace_substring_regex

        return replace_substring_regex(column.cast(arrow.string()), _SPARE_ZEROS, "")
    if arrow.types.is_union(dtype):
        raise RowError(name, f"values of several types ({dtype}); cast it to one,", 0)
    return column


def _extension(dtype: Any) -> str:
    return str(getattr(dtype, "extension_name", ""))


def _without_extension(column: Any, extension: str, name: str) -> Any:
    arrow = sys.modules["pyarrow"]
    if extension.startswith("pandas."):
        return _as_pandas_names(column)
    chunks = [chunk.storage for chunk in getattr(column, "chunks", [column])]
    storage = arrow.chunked_array(chunks, column.type.storage_type)
    if extension == "arrow.uuid":
        coded = storage.combine_chunks().dictionary_encode()
        texts = [str(uuid.UUID(bytes=value)) for value in coded.dictionary.to_pylist()]
        return arrow.DictionaryArray.from_arrays(coded.indices, arrow.array(texts, arrow.string()))
    return storage.cast(arrow.bool_()) if extension == "arrow.bool8" else plain_arrow(storage, name)


def _as_pandas_names(column: Any) -> Any:
    """Give periods and intervals the names that they have in a frame."""
    arrow = sys.modules["pyarrow"]
    if arrow.types.is_dictionary(column.type):
        coded = column.combine_chunks() if hasattr(column, "chunks") else column
        texts = _as_pandas_names(coded.dictionary).dictionary_decode()
        return arrow.DictionaryArray.from_arrays(coded.indices, texts, ordered=coded.type.ordered)
    codes, values = column.type.to_pandas_dtype().__from_arrow__(column).factorize()
    texts = arrow.array(list(map(str, values)), arrow.string())
    return arrow.DictionaryArray.from_arrays(codes, texts, mask=codes < 0)


def plain_polars(column: Any) -> Any:
    """Return a series whose type NumPy has, or else one of objects."""
    polars, dtype = sys.modules["polars"], column.dtype
    if dtype == polars.Time:
        return column.dt.to_string("%H:%M:%S%.9f").str.replace(_SPARE_ZEROS, "")
    if not dtype.is_integer() or not str(dtype).endswith("128"):
        return column
    narrow = column.cast(polars.Int64, strict=False)
    if narrow.null_count() == column.null_count():
        return narrow
    return polars.Series(column.to_list(), dtype=polars.Object)

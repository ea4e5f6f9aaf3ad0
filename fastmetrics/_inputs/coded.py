"""A column of any kind as a code for each row and a value for each code."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import is_missing, library_of, to_array
from fastmetrics._inputs.errors import row_error
from fastmetrics._inputs.layouts import family_of
from fastmetrics._inputs.numbers import shaped
from fastmetrics._inputs.texts import Texts, are_plain_strings, as_texts, in_arrow, number_strings
from fastmetrics._kernels import encoding
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.pieces import SERIAL_ROWS


@dataclass(frozen=True)
class Coded:
    """Values may be unused, repeated or missing. With `ordered`, their order has a meaning."""

    codes: Array
    values: Any  # a list, or `Texts`
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.codes[rows], self.values, self.ordered)

    def missing_codes(self) -> list[int]:
        """Return the codes that stand for no value."""
        if isinstance(self.values, Texts) or set(map(type, self.values)) <= {str, int}:
            return []
        return [code for code, value in enumerate(self.values) if is_missing(value)]

    def rows_with(self, codes: list[int]) -> Array:
        """Mark the rows that have one of these codes."""
        marked = np.zeros(len(self.values), bool)
        marked[codes] = True
        return marked.take(self.codes) if codes else np.zeros(len(self), bool)


def encode_values(data: Any, name: str) -> Coded:
    """Encode a column. Nulls get a code only where `encode_in_library` does the work."""
    if (coded := encode_in_library(data)) is not None:
        return coded
    if library_of(data) == "pandas" and not isinstance(data.dtype, np.dtype):
        with suppress(NotImplementedError):  # for Arrow's nested and extension types
            return _from_pandas_codes(*data.factorize())  # dates with a zone would become objects
    array = shaped(to_array(data, name), name, matrix=False)
    if array.dtype.kind in "ibfMm":
        values, codes = np.unique(array, return_inverse=True)
        return Coded(codes, list(values) if array.dtype.kind in "Mm" else values.tolist())
    return encode_array(array, name)


def encode_array(array: Array, name: str) -> Coded:
    """Encode unsigned integers, text or objects."""
    if array.dtype.kind == "u":
        codes, values = encoding.encode_integers(array)
        return Coded(codes, values.view(np.uint64).tolist())
    if array.dtype.kind == "U" and (encoded := encoding.encode_fixed_width(array, 1)):
        return Coded(encoded[0], encoded[1].tolist())
    try:
        return Coded(*encoding.encode_objects(array.astype(object, copy=False)))
    except TypeError:
        odd = [not isinstance(value, str | Real) for value in array]
        raise row_error(name, "a value that cannot be a class label", np.array(odd)) from None


def encode_in_library(data: Any) -> Coded | None:
    """Let a frame library encode its own text and categoricals, which it stores its own way."""
    if isinstance(data, Coded):
        return data
    library = library_of(data)
    if library == "pandas" and hasattr(data, "factorize") and data.ndim == 1:
        values = getattr(data, "array", data)
        if hasattr(values, "categories"):
            return _from_pandas_codes(values.codes, values.categories, values.ordered)
        if (array := in_arrow(data)) is not None:
            return encode_in_library(array)
    elif library == "pyarrow" and hasattr(data, "dictionary_encode"):
        if family_of(data.type) in ("dictionary", "text"):
            return encode_arrow(data)
    elif library == "polars" and hasattr(data, "dtype"):
        polars = sys.modules["polars"]
        if len(data) >= SERIAL_ROWS and are_plain_strings(strings := in_arrow(data)):
            return encode_arrow(strings)  # which is several times as fast
        if data.dtype in (polars.String, polars.Categorical, polars.Enum):
            ordered = data.dtype == polars.Enum
            distinct = data.dtype.categories if ordered else data.unique().drop_nulls()
            distinct = distinct.cast(polars.String)
            codes = data if ordered else data.cast(polars.String).cast(polars.Enum(distinct))
            return _from_nullable_codes(codes.to_physical(), distinct.to_list(), ordered)
    return None


def category_order(data: Any) -> list[Any]:
    """Return the categories of an ordered categorical, or nothing for any other column."""
    if library_of(data) not in ("pandas", "polars", "pyarrow"):
        return []
    coded = encode_in_library(getattr(data, "iloc", data)[:1])
    return coded.values if coded is not None and coded.ordered else []


def encode_arrow(data: Any) -> Coded:
    """Encode an Arrow array of any flat type."""
    arrow = sys.modules["pyarrow"]
    if len(data) >= SERIAL_ROWS and are_plain_strings(data):  # Arrow would use one thread
        codes, values = number_strings(data)
        is_text = "string" in str(data.type)
        values = values.cast(arrow.large_string()) if is_text else values
        return Coded(codes, values.to_numpy(zero_copy_only=False).tolist())
    data = data.dictionary_encode()
    ordered, data = data.type.ordered, _one_dictionary(data)
    is_text = data.type.value_type in (arrow.string(), arrow.large_string())
    values = data.dictionary.to_numpy(zero_copy_only=False) if is_text else data.dictionary
    return _from_nullable_codes(data.indices, values.tolist(), ordered)


def encode_texts(column: Any) -> Coded | None:
    """Encode text that Arrow holds, with `Texts` as its values. Other columns give None."""
    if (data := in_arrow(column)) is None or not len(data) or data.null_count:
        return None
    if are_plain_strings(data):
        codes, values = number_strings(data)
        found = as_texts(values, are_distinct=True)
    elif hasattr(data.type, "ordered") and not data.type.ordered:
        data = _one_dictionary(data)
        codes, found = to_array(data.indices, "codes"), as_texts(data.dictionary)
    else:
        return None
    return None if found is None else Coded(codes, found)


def _one_dictionary(data: Any) -> Any:
    arrow = sys.modules["pyarrow"]
    if not isinstance(data, arrow.ChunkedArray):
        return data
    if data.num_chunks == 1:
        return data.chunk(0)
    # Together, the chunks may outgrow a narrow index.
    return data.cast(arrow.dictionary(arrow.int32(), data.type.value_type)).combine_chunks()


def _from_nullable_codes(codes: Any, values: list[Any], ordered: bool) -> Coded:
    """Give nulls, in codes from Arrow or Polars, a code of their own."""
    if library_of(codes) == "polars" and codes.null_count():
        codes, values = codes.cast(int).fill_null(len(values)), [*values, None]
    elif library_of(codes) == "pyarrow" and codes.null_count:
        codes, values = codes.cast("int64").fill_null(len(values)), [*values, None]
    return Coded(to_array(codes, "codes"), values, ordered)


def _from_pandas_codes(codes: Array, distinct: Any, ordered: bool = False) -> Coded:
    values = distinct.tolist()
    if codes.min(initial=0) < 0:
        codes, values = np.where(codes < 0, np.int32(len(values)), codes), [*values, None]
    return Coded(codes, values, ordered)

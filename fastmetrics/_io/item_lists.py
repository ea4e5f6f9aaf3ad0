"""A column that holds a list of item ids in each row, in any container or spelt out as text."""

import ast
import json
import re
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.coded import Coded, encode_arrow, encode_in_library
from fastmetrics._inputs.containers import is_missing, library_of, plain_column, to_array
from fastmetrics._inputs.errors import MISSING_VALUE, Cause, RowError, row_error
from fastmetrics._inputs.groups import Keys
from fastmetrics._inputs.keys import INTEGRAL_FLOAT, bytes_as_text, join_keys, objects
from fastmetrics._inputs.layouts import family_of, value_type
from fastmetrics._inputs.optional import need
from fastmetrics._io.gaps import kept_rows, missing_rows
from fastmetrics._io.segments import read_identifiers
from fastmetrics._kernels import encoding, grouped
from fastmetrics._kernels.by_query import Lists
from fastmetrics._kernels.layout import Array, Codes

_LIST = r"(?s)^\s*(\[.*\]|\{.*\}|\(.*\)|set\(\))\s*$"
_BRACKETS = r"^\s*(set)?[\[{(]\s*|\s*[\]})]\s*$"
_ONLY_NUMBERS = r"^[0-9eE+.\s-]*$"  # which NumPy separates by spaces alone
_QUOTED = r""" "(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*' """.strip()
_ITEM = rf"(?s)\s*({_QUOTED}|np\.str_\((?:{_QUOTED})\)|[^,]+)\s*,?"
_END = "\x1f"  # of an item
_NUMPY_SCALAR = re.compile(r"np\.\w+\((.*)\)", re.DOTALL)
_NESTED = {tuple, list, dict, set, frozenset, np.ndarray}
_NO_ITEM = "None", "null", "NULL", "nan", "NaN"
_SEVERAL = re.compile(r"[,;|\s]|^[\[{]")
_IN_BRACKETS = "write each list in brackets, as in [3, 1, 2]"
_NOT_AN_ID = "an item that is no plain id, such as a number or a text,"


class ItemLists(NamedTuple):
    """The items of all rows end to end, and where those of each row start."""

    items: Keys
    offsets: Array
    doubt: RowError | None = None  # about a single id such as "a,b", which may be a list


def read_item_lists(column: Any, name: str, is_ranking: bool, is_filled: bool) -> ItemLists:
    """Read a column. One relevant id may stand for a list.

    A missing list is empty if it is a ranking, or if `fill` says so.
    """
    gaps = missing_rows(column) if getattr(column, "ndim", 1) == 1 else np.zeros(len(column), bool)
    if not (is_ranking or is_filled) and gaps.any():
        raise row_error(name, MISSING_VALUE.format("null"), gaps)
    found = ([], np.zeros(len(gaps), np.int64)) if gaps.all() else _flattened(column, gaps, name)
    if found is None and is_ranking:
        raise row_error(name, Cause.advising("a value that is no list", _IN_BRACKETS), ~gaps)
    items, lengths = found or (kept_rows(column, ~gaps), (~gaps).astype(np.int64))
    if is_ranking and getattr(column, "dtype", None) == np.dtype(object):
        _refuse_sets(column, name)
    lists = ItemLists(Keys(np.empty(0, np.int64), None, []), grouped.offsets_of(lengths))
    try:
        keys = _as_ids(items, name) if len(items) else lists.items
    except RowError as error:
        is_gap = isinstance(error.cause, Cause)
        cause = (
            Cause.advising("a missing item", "take it out of its list") if is_gap else _NOT_AN_ID
        )
        raise RowError(name, cause, _row_of(error.row, lists.offsets)) from None
    if found is None and (marks := _may_be_several(keys)).any():
        cause = Cause.advising("a text that may hold several ids", _IN_BRACKETS)
        doubt = RowError(name, cause, _row_of(int(np.argmax(marks)), lists.offsets))
        return ItemLists(keys, lists.offsets, doubt)
    return ItemLists(keys, lists.offsets)


def _row_of(item: int, offsets: Array) -> int:
    return int(offsets.searchsorted(item, "right")) - 1


def _refuse_sets(column: Any, name: str) -> None:
    if not {set, frozenset}.isdisjoint(map(type, column)):
        are_sets = np.array([isinstance(row, set | frozenset) for row in column])
        raise row_error(name, "a set, which has no order,", are_sets)


def _may_be_several(keys: Keys) -> Array:
    """Mark the items that have a separator or a bracket in them."""
    if keys.values.dtype != object or keys.codes is None:
        return np.zeros(0, bool)
    return np.array([bool(_SEVERAL.search(str(own))) for own in keys.values]).take(keys.codes)


def _as_ids(items: Any, name: str) -> Keys:
    """Let "7.0" be "7", since pandas makes floats of the integers in a column that has gaps."""
    if getattr(items, "dtype", None) is np.dtype(object) and _NESTED & set(map(type, items)):
        raise row_error(name, _NOT_AN_ID, np.array([type(own) in _NESTED for own in items]))
    if (coded := encode_in_library(items := plain_column(items, name))) is not None:
        if library_of(items) == "pyarrow" and "binary" in str(items.type):
            coded = Coded(coded.codes, list(map(bytes_as_text, coded.values)))
        items = coded
    keys = read_identifiers(items, name)
    if keys.values.dtype != object:
        return keys
    ids = [
        x[:-2] if type(x) is str and x.endswith(".0") and INTEGRAL_FLOAT.fullmatch(x) else x
        for x in keys.values.tolist()
    ]
    return keys._replace(values=objects(ids))


def _flattened(column: Any, gaps: Array, name: str) -> tuple[Any, Array] | None:
    """Return the items and the length of each list, or None if the column has single values."""
    library = library_of(column)
    if getattr(column, "ndim", 1) == 2:
        return column.ravel(), np.full(len(column), column.shape[1])
    if library == "polars" and column.dtype.is_nested() and not hasattr(column.dtype, "fields"):
        lists = column.arr.to_list() if hasattr(column.dtype, "size") else column
        lengths = lists.list.len().fill_null(0).to_numpy()
        return (lists if lengths.all() else lists.filter(lengths > 0)).explode(), lengths
    if library == "pyarrow":
        return _from_arrow(column, name)
    if library == "polars" and str(column.dtype) in ("String", "Categorical"):
        return _from_arrow(column.to_arrow(), name)
    if library == "polars" or getattr(column.dtype, "kind", "O") not in "OUT":
        return None
    rows = [row for row, is_gap in zip(column, gaps.tolist(), strict=True) if not is_gap]
    if isinstance(rows[0], str) and re.match(_LIST, rows[0]):
        texts = [None if is_missing(row) else str(row) for row in column]
        return _from_arrow(need("pyarrow", "reading lists from text").array(texts), name)
    return _from_objects(rows, gaps, name)


def _from_objects(rows: list[Any], gaps: Array, name: str) -> tuple[Any, Array] | None:
    kinds = set(map(type, rows))
    others = {
        kind
        for kind in kinds
        if issubclass(kind, str | bytes | dict) or not hasattr(kind, "__len__")
    }
    if others == kinds and dict not in kinds:
        return None
    if others:
        at = next(place for place, row in enumerate(rows) if type(row) in others)
        raise RowError(name, f"{rows[at]!r:.60} in place of a list", int(np.flatnonzero(~gaps)[at]))
    lengths = np.zeros(len(gaps), np.int64)
    lengths[~gaps] = list(map(len, rows))
    if kinds <= {list, tuple, set, frozenset}:
        items = list(chain.from_iterable(rows))
        are_integers = set(map(type, items)) == {int} and _fit(items)
        return np.array(items) if are_integers else objects(items), lengths
    arrays = [
        to_array(list(row) if isinstance(row, set) else row, name) for row in rows if len(row)
    ]
    if len({array.dtype for array in arrays}) == 1 and {a.ndim for a in arrays} == {1}:
        return np.concatenate(arrays), lengths
    return objects([x for a in arrays for x in a.tolist()]), lengths


def _fit(integers: list[int]) -> bool:
    return min(integers) >= -(2**63) and max(integers) < 2**63


def _from_arrow(column: Any, name: str) -> tuple[Any, Array] | None:
    compute = need("pyarrow.compute", "reading lists")
    dtype = value_type(column.type)
    if (family := family_of(dtype)) == "text":
        return _parsed(column.cast(dtype).cast("large_binary"), name, compute)
    if family in ("struct", "map"):
        raise RowError(name, "named fields in place of a list", 0)
    if "list" not in family:
        return None
    return compute.list_flatten(column), compute.list_value_length(column).fill_null(0).to_numpy()


def _parsed(text: Any, name: str, compute: Any) -> tuple[Any, Array] | None:
    """Read lists as JSON, Python, NumPy and SQL engines spell them."""
    are_lists = np.asarray(compute.match_substring_regex(text, _LIST).fill_null(True))
    if not are_lists[np.asarray(text.is_valid())].any():
        return None
    if not are_lists.all():
        raise row_error(name, Cause.advising("a value that is no list", _IN_BRACKETS), ~are_lists)
    replace = compute.replace_substring_regex
    inner = replace(text, _BRACKETS, "")
    are_numbers = compute.match_substring_regex(inner, _ONLY_NUMBERS)
    inner = compute.if_else(are_numbers, replace(inner, r"\s+", ","), inner)
    lists = compute.split_pattern(replace(inner, _ITEM, rf"\1{_END}"), _END)
    sizes = compute.list_value_length(lists).fill_null(0).to_numpy()
    is_item = np.ones(sizes.sum(), bool)
    is_item[sizes.cumsum()[sizes > 0] - 1] = False  # what follows the last end
    lengths, coded = (sizes - 1).clip(0), encode_arrow(compute.list_flatten(lists).filter(is_item))
    ids = list(map(_unquoted, coded.values))
    if ... in ids:
        item = int(np.argmax(coded.rows_with([i for i, own in enumerate(ids) if own is ...])))
        cause = "a list that is cut short, nested or has named fields"
        raise RowError(name, cause, _row_of(item, grouped.offsets_of(lengths)))
    return Coded(coded.codes, ids), lengths


def _unquoted(item: bytes) -> Any:
    """Return the id that some text spells, None for a null, and ``...`` if it spells none."""
    from fastmetrics._io.spelling import tidy

    text = tidy(item)
    text = scalar[1] if (scalar := _NUMPY_SCALAR.fullmatch(text)) else text
    if len(text) > 1 and text[0] == text[-1] in "'\"":
        with suppress(ValueError, SyntaxError):
            return (
                (json.loads if text[0] == '"' else ast.literal_eval)(text)
                if "\\" in text
                else text[1:-1]
            )
        return ...
    if text.startswith(("...", "[", "{", "(", ":", "'", '"')):
        return ...
    return None if text in _NO_ITEM else text


def with_shared_ids(relevant: ItemLists, ranked: ItemLists) -> list[Lists]:
    """Give the items int64 ids that agree between two columns. The text "7" is the number 7."""
    if relevant.doubt and len(ranked.items.values) and not _may_be_several(ranked.items).any():
        raise relevant.doubt
    keys = relevant.items, ranked.items
    if all(own.codes is None and np.can_cast(own.values, np.int64) for own in keys):
        ids = [np.require(own.values, np.int64, ["C", "A"]) for own in keys]
    else:
        both = join_keys([own.values for own in keys if len(own.values)] or [keys[0].values])
        places = np.split(_numbered(both), [len(keys[0].values)])
        ids = [
            at
            if own.codes is None
            else grouped.spread(at, Codes(own.codes, len(at)), len(own.codes))
            for own, at in zip(keys, places, strict=True)
        ]
    return [Lists(own, lists.offsets) for own, lists in zip(ids, (relevant, ranked), strict=True)]


def _numbered(keys: Array) -> Array:
    if keys.dtype == object:
        return encoding.encode_objects(keys)[0].astype(np.int64)
    if keys.dtype.kind == "f":
        return np.add(keys, 0.0, dtype=np.float64).view(np.int64)  # -0.0 is 0.0
    return keys.astype(np.int64)

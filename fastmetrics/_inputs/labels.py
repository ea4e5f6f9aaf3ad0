"""Class labels as integers that a kernel can count.

Numeric labels are their own codes and are not copied. Text, and integers beyond int64, become
codes into a sorted array of names, so that codes always order as their labels do.
"""

from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate, pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs import containers, errors
from fastmetrics._inputs.coded import encode_array, encode_in_library
from fastmetrics._inputs.containers import fits_float, to_array
from fastmetrics._inputs.errors import RowError, find_bad_row, listing, row_error
from fastmetrics._inputs.numbers import shaped
from fastmetrics._kernels import checks, counting, encoding
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows


class Labels(NamedTuple):
    """A column of labels, or a multilabel matrix. `names` is None where codes are the labels."""

    codes: Array
    names: Array | None = None

    def decode(self, codes: Array) -> Array:
        """Return the labels that these int64 codes stand for."""
        return decode(codes, self.names, self.codes)


def decode(codes: Array, names: Array | None, *columns: Array) -> Array:
    """Return labels for int64 codes: bools or floats where the columns held those."""
    if names is not None:
        return names.take(codes)
    kinds = {column.dtype.kind for column in columns}
    if kinds == {"b"}:
        return codes.astype(bool)
    if "f" in kinds and fits_float(codes):
        return codes.astype(np.float64)
    return codes


def as_labels(data: Any, name: str, matrix: bool = False) -> Labels:
    """Read one argument. With `matrix`, an indicator matrix of several columns passes through."""
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype.char in containers.SIGNED_CODES:
        return Labels(data)
    if isinstance(data, Labels):
        return data
    data = containers.plain_column(data, name)
    if (coded := encode_in_library(data)) is not None:
        return _from_distinct(coded.codes, coded.values, name)
    array = shaped(to_array(data, name), name, matrix)
    kind = array.dtype.kind
    if kind in "ibf" or (kind == "u" and (array.itemsize < 8 or array.max(initial=0) < 2**63)):
        return Labels(array)
    if kind not in "uUOT":
        raise RowError(name, f"a value of dtype {array.dtype} in place of a class label", 0)
    coded = encode_array(array.ravel(), name)
    labels = _from_distinct(coded.codes.reshape(array.shape), coded.values, name)
    if array.ndim == 2 and labels.names is not None:
        raise ValueError(f"{name} has several columns, so it must hold only 0 and 1")
    return labels


def _from_distinct(codes: Array, distinct: list[Any], name: str) -> Labels:
    """Check each distinct value once, and renumber the codes in sorted order."""
    text = bool(codes.size) and isinstance(distinct[codes.flat[0]], str)
    causes = {code: cause for code, value in enumerate(distinct) if (cause := _fault(value, text))}
    if causes:
        if (bad := np.isin(codes, list(causes))).any():
            raise row_error(name, causes[int(codes[bad][0])], bad)
        pairs = enumerate(distinct if codes.size else [])
        distinct = [distinct[codes.flat[0]] if i in causes else value for i, value in pairs]
    if text:
        values = np.array([str.__str__(value) for value in distinct], dtype=object)
    else:
        values = label_array(distinct)
        if values.dtype.kind != "O":
            return Labels(values.take(codes))
    names, order = np.unique(values, return_inverse=True)
    return Labels(recode(codes, order), names)


def _fault(value: Any, text: bool) -> str | None:
    if isinstance(value, str):
        return None if text else f"text ({value!r}) among numeric labels"
    if containers.is_missing(value):
        return errors.MISSING_VALUE.format("null" if value is None else repr(value))
    if not isinstance(value, Real | Decimal | np.bool_):
        return f"a {type(value).__name__} ({value!r}) in place of a class label"
    if text:
        return f"a number ({value!r}) among text labels"
    if not isinstance(value, Integral | np.bool_) and not float(value).is_integer():
        return f"a continuous value ({value!r}) in place of a class label"
    return None


def label_array(values: Sequence[Any]) -> Array:
    """Put valid labels in an array whose dtype holds each exactly."""
    if all(isinstance(value, bool | np.bool_) for value in values):
        return np.array(values, dtype=bool)
    if any(isinstance(value, str) for value in values):
        return np.array(values, dtype=object)
    integers = [int(value) for value in values]
    if not -(2**63) <= min(integers) <= max(integers) < 2**63:
        return np.array(integers, dtype=object)
    floats = any(isinstance(value, float | np.floating) for value in values)
    array = np.array(integers, dtype=np.int64)
    return array.astype(np.float64) if floats and fits_float(array) else array


def recode(codes: Array, table: Array) -> Array:
    """Look each code up in a table of new codes, in the narrowest dtype."""
    if np.array_equal(table, np.arange(len(table))):
        return codes
    return table.astype(np.min_scalar_type(table.max())).take(codes)


def is_text(labels: Array) -> bool:
    """Say whether an array of distinct labels holds strings."""
    return bool(len(labels)) and isinstance(labels[0], str)


def unite(first: Array, second: Array, what: str) -> tuple[Array, Array, Array]:
    """Return the sorted union of two sets of labels, and where each label of each stands in it."""
    union, (first_places, second_places) = unite_all([first, second], what)
    return union, first_places, second_places


def unite_all(lists: Sequence[Array], what: str) -> tuple[Array, list[Array]]:
    """Do as `unite` for any number of sets."""
    filled = [own for own in lists if len(own)] or list(lists[-1:]) or [np.empty(0, bool)]
    for own in filled:
        if is_text(own) != is_text(filled[0]):
            raise ValueError(
                f"{what} mix text and numeric labels, from row 0 on: "
                f"{listing(filled[0], 3)} against {listing(own, 3)}"
            )
    if len({own.dtype for own in filled}) == 1:
        joint = np.concatenate(filled)
    else:
        joint = label_array([label for own in filled for label in own.tolist()])
    union, places = np.unique(joint, return_inverse=True)
    edges = accumulate(map(len, lists), initial=0)
    return union, [places[start:stop] for start, stop in pairwise(edges)]


def align(
    first: Labels, second: Labels, names: tuple[str, str]
) -> tuple[Array, Array, Array | None]:
    """Give two columns the same codes. Returns both, and their names."""
    if first.names is second.names:
        return first.codes, second.codes, first.names
    first_classes, first_codes = factorize(first, names[0])
    second_classes, second_codes = factorize(second, names[1])
    union, first_places, second_places = unite(first_classes, second_classes, " and ".join(names))
    return recode(first_codes, first_places), recode(second_codes, second_places), union


def factorize(labels: Labels, name: str) -> tuple[Array, Array]:
    """Return sorted labels, some perhaps unused, and each row's index among them."""
    if labels.names is not None:
        return labels.names, labels.codes
    try:
        codes, values = encoding.encode_integers(labels.codes)
    except BadRows:
        raise find_bad_row(**{name: (labels.codes, errors.class_label)}) from None
    values, order = np.unique(values, return_inverse=True)
    return labels.decode(values), recode(codes, order)


def present_codes(labels: Labels, name: str) -> Array:
    """Return the sorted codes that occur."""
    codes = labels.codes
    try:
        halves = map_rows(counting.count_binary, len(codes), codes, codes, None)
        if None not in halves:
            twice_ones = sum(ones for _, ones in filter(None, halves))
            return np.arange(0 if twice_ones < 2 * len(codes) else 1, 2 if twice_ones else 1)
        pieces = map_rows(counting.count_cells, len(codes), codes, codes, None, False)
    except BadRows:
        raise find_bad_row(**{name: (codes, errors.class_label)}) from None
    return np.unique(np.concatenate([piece[0] for piece in pieces]))


def binary_codes(labels: Labels) -> tuple[Array, Array] | None:
    """Return the codes that occur and a mark on each 1, in one pass, if all are 0 or 1."""
    ones = np.empty(n_rows := len(labels.codes), bool)
    counts = map_rows(checks.mark_ones, n_rows, labels.codes, ones.view(np.uint8))
    if min(counts) < 0:
        return None
    return np.arange(0 if sum(counts) < n_rows else 1, 2 if sum(counts) else 1), ones


def as_label_list(data: Any, name: str = "labels", unique: bool = True) -> Array:
    """Read an argument that lists labels, keeping its order."""
    classes, codes = factorize(as_labels(data, name), name)
    if not len(codes):
        raise ValueError(f"{name} is empty; list at least one label")
    if unique and len(np.unique(codes)) < len(codes):
        raise ValueError(f"{name} lists a label twice: {listing(classes[codes])}")
    return classes.take(codes)


def as_label(value: Any, name: str) -> Any:
    """Return one label as a plain Python value."""
    return value if type(value) in (int, bool, str) else as_label_list([value], name).tolist()[0]


def positions(wanted: Array, among: Array, what: str = "labels and the data") -> Array:
    """Return the index of each wanted label among distinct others, or -1 where it is absent."""
    union, wanted_places, among_places = unite(wanted, among, what)
    index = np.full(len(union), -1)
    index[among_places] = np.arange(len(among))
    return index.take(wanted_places)


def mark_rows(labels: Labels, code: int | None) -> Array:
    """Mark the rows that have this code."""
    if code is None:
        return np.zeros(len(labels.codes), dtype=bool)
    mask = np.empty(len(labels.codes), bool)
    map_rows(lambda i, stop: np.equal(labels.codes[i:stop], code, mask[i:stop]), len(mask))
    return mask


def class_columns(labels: Labels, name: str, listed: Array | None) -> tuple[Array, Array]:
    """Return the sorted classes, or those listed, and each row's index among them."""
    present = present_codes(labels, name)
    classes = labels.decode(present)
    places = np.arange(len(classes)) if listed is None else positions(classes, listed)
    if (places < 0).any():
        mask = np.isin(labels.codes, present[places < 0])
        stray = labels.decode(labels.codes[mask][:1].astype(np.int64))
        raise row_error(name, f"a label ({listing(stray)}) that is not in labels", mask)
    if np.array_equal(places, present):
        index = labels.codes
    else:
        codes, values = encoding.encode_integers(labels.codes)
        index = recode(codes, places[np.searchsorted(present, values)])
    return classes if listed is None else listed, index

"""Columns in any containers, as arrays that a state can take, without their missing rows."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.coded import Coded, encode_in_library
from fastmetrics._inputs.containers import plain_column, to_array
from fastmetrics._inputs.groups import Groups, Queries
from fastmetrics._inputs.keys import bytes_as_text
from fastmetrics._inputs.labels import Labels, as_labels
from fastmetrics._inputs.numbers import as_numbers, as_scores
from fastmetrics._io import retrieval
from fastmetrics._io.class_names import Outputs
from fastmetrics._io.gaps import any_missing, filled, rows_of
from fastmetrics._io.key_limit import check_keys
from fastmetrics._io.lists import unpack_lists
from fastmetrics._io.request import NUMERIC, Locate, Request, Role, locating
from fastmetrics._io.segments import read_identifiers, read_keys
from fastmetrics._io.units import buckets_of_units, plain_strings
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import Array, Codes


class Batch(NamedTuple):
    """Some rows of the requested columns."""

    values: list[Any]  # arrays, `Labels` or `Outputs`: the truth, each model and any weight
    groups: Groups  # also those whose rows were all dropped
    codes: Codes | None  # None where no column names segments
    sizes: Array  # the rows that are left in each group
    n_dropped: int
    locate: Locate
    is_last: bool = False  # known to be, so that nothing will reuse its arrays
    queries: tuple[Groups, Codes, Array] | None = None  # with each row's, and the rows of each
    buckets: Array | None = None  # that of each row's unit, for resampling
    is_own: bool = False  # its arrays were made for it, so it may be held without a copy
    warnings: tuple[str, ...] = ()  # given once for all batches, so they name no row

    @property
    def n_rows(self) -> int:
        """The number of rows that are left."""
        first = self.values[0]
        return len(first.codes if isinstance(first, Labels) else first)


def make_batch(
    columns: list[Any], request: Request, locate: Locate, is_last: bool = False
) -> Batch:
    """Convert a column for each one of the request."""
    columns, n_given = list(columns), len(columns[0])
    names = [name for name, _ in request.columns]
    n_values = sum(role is not Role.SEGMENT for _, role in request.columns)
    n_others = n_values + request.n_queries + request.n_units  # than the keys of segments
    of_queries = slice(n_values, n_values + request.n_queries)
    of_units = slice(of_queries.stop, n_others)
    warnings: list[str] = []
    with locating(locate, advising=request):
        for index, (name, role) in enumerate(request.columns):
            column = plain_column(columns[index], name)
            column = unpack_lists(column, name) if role is Role.OUTPUTS else column
            if index >= n_others:
                check_keys(column)
            is_unit = of_units.start <= index < n_others and name not in request.fill
            as_it_is = is_unit and plain_strings(column) is not None
            columns[index] = column if as_it_is else _encoded_if_text(column)
            if name in request.fill:
                given, value = columns[index], request.fill[name]
                columns[index] = filled(given, value, name)
                if request.n_queries and role is Role.SCORE and columns[index] is not given:
                    warnings += retrieval.of_filled_scores(name, value)
    if request.drop_missing:
        if request.n_queries:
            warnings += retrieval.of_dropped_items(columns, request)
        columns, locate = _without(any_missing(columns[n_others:]), columns, locate)
    groups, codes, sizes, queries = Groups(), None, None, None
    if n_others < len(columns):
        with locating(locate, advising=request):
            keys = list(map(read_keys, columns[n_others:], names[n_others:]))
        groups, codes, sizes = Groups.encode(keys)
    columns = columns[:n_others]
    if request.drop_missing and (gaps := any_missing(columns)).any():
        columns, locate = _without(gaps, columns, locate)
        if codes:
            codes = codes._replace(array=codes.array[~gaps])
            sizes = grouped.count_rows(codes)
    with locating(locate, advising=request):
        values = [
            _converted(column, name, role, request.pos_label)
            for column, (name, role) in zip(columns[:n_values], request.columns, strict=False)
        ]
        if request.n_queries:
            queries = Queries.encode(
                list(map(read_identifiers, columns[of_queries], names[of_queries]))
            )
        buckets = buckets_of_units(columns[of_units], names[of_units]) if request.n_units else None
    for start, classes in reversed(list(request.classes.items())):
        run = slice(start, start + len(classes))
        values[run] = [Outputs.of_columns(values[run], classes, names[run])]
    sizes = np.array([len(columns[0])], np.int64) if sizes is None else sizes
    n_dropped = n_given - len(columns[0])
    batch = Batch(values, groups, codes, sizes, n_dropped, locate, is_last, queries, buckets)
    return batch._replace(warnings=tuple(warnings)) if warnings else batch


def _encoded_if_text(column: Any) -> Any:
    """Encode text and categoricals first, so that no library has to filter them."""
    coded = None if type(column) is np.ndarray else encode_in_library(column)
    if coded is None or bytes not in set(map(type, coded.values)):
        return column if coded is None else coded
    return Coded(coded.codes, list(map(bytes_as_text, coded.values)), coded.ordered)


def _converted(column: Any, name: str, role: Role, pos_label: Any) -> Any:
    if role not in NUMERIC:
        return as_labels(column, name)
    if isinstance(column, Coded):
        column = to_array(column.values, name)[column.codes]
    if role is Role.OUTPUTS:
        outputs = Outputs.numbered(as_numbers(column, name, matrix=True))
        outputs.check_positive(pos_label, f"column {name!r}")
        return outputs
    return (as_scores if role is Role.SCORE else as_numbers)(column, name)


def _without(gaps: Array, columns: list[Any], locate: Locate) -> tuple[list[Any], Locate]:
    if not gaps.any():
        return columns, locate
    keep = ~gaps
    kept = [rows_of(column, keep) for column in columns]
    return kept, lambda row: locate(int(np.flatnonzero(keep)[row]))

"""Columns in any containers, as arrays that a state can take, without their missing rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.coded import Coded, encode_in_library, encode_texts
from fastmetrics._inputs.containers import plain_column, to_array
from fastmetrics._inputs.errors import finite, first_fault
from fastmetrics._inputs.groups import Grouping, Groups, Queries, UnitKeys
from fastmetrics._inputs.keys import bytes_as_text, objects
from fastmetrics._inputs.labels import as_labels
from fastmetrics._inputs.numbers import as_numbers, as_scores
from fastmetrics._inputs.texts import Texts
from fastmetrics._io.class_names import Outputs
from fastmetrics._io.gaps import any_missing, filled, kept_rows, missing_rows
from fastmetrics._io.item_lists import read_item_lists
from fastmetrics._io.key_limit import check_keys
from fastmetrics._io.lists import unpack_lists
from fastmetrics._io.request import (
    Column,
    ColumnData,
    KeyReader,
    Locate,
    Request,
    Role,
    rewrite_errors,
)
from fastmetrics._io.segments import read_identifiers, read_keys
from fastmetrics._io.times import instants, local_times, zone_of
from fastmetrics._io.units import buckets_of_rows, buckets_of_units, plain_strings
from fastmetrics._kernels import group_sums
from fastmetrics._kernels.layout import Array


class Dropped(NamedTuple):
    """The rows that were left out, and how many of them lacked each column."""

    n_rows: int = 0
    by_column: Mapping[str, int] = {}

    @classmethod
    def total(cls, parts: Iterable["Dropped"]) -> "Dropped":
        """Add up the counts of several batches."""
        n_rows, by_column = 0, Counter[str]()
        for part in parts:
            n_rows += part.n_rows
            if part.by_column:
                by_column.update(part.by_column)
        return cls(n_rows, dict(sorted(by_column.items())))


NONE_DROPPED = Dropped()


class Batch(NamedTuple):
    """Some rows of the requested columns."""

    values: dict[Column, Any]  # arrays, or what their role makes of them, such as `Labels`
    n_rows: int  # that are left
    groupings: Sequence[Grouping]  # by each breakdown, with groups whose rows were all dropped
    locate: Locate = str
    dropped: Dropped = NONE_DROPPED
    queries: Grouping | None = None
    buckets: Array | None = None  # that of each row's unit, for resampling
    warnings: tuple[str, ...] = ()  # given once for all batches, so they name no row
    is_last: bool = False  # known to be, so that nothing will reuse its arrays
    is_own: bool = False  # its arrays were made for it, so it may be held without a copy
    breakdowns: Sequence[Sequence[KeyReader]] = ()  # as the data's own columns have decided them
    zones: Mapping[str, str] = {}  # of the keys that are times, which are now in UTC
    identified: Mapping[tuple[str, ...], Grouping] = {}  # by each of the request's `identifiers`


def make_batch(given: ColumnData, request: Request, locate: Locate, is_last: bool = False) -> Batch:
    """Convert the columns of a request."""
    by, advisor = request.by, request.advisor
    with rewrite_errors(locate, advisor):
        plain = {column: _unpacked(values, column, request) for column, values in given.items()}
        columns = dict(plain)
        for column, values in plain.items():
            if column.name in request.fill and not column.role.has_ids:
                columns[column] = filled(values, request.fill[column.name], column.name)
    warnings = tuple(advisor.doubts(plain, columns))
    zones = {c.name: z for c in by if c.role is Role.KEY and (z := zone_of(plain[c])) is not None}
    gaps, dropped = _rows_to_drop(columns, request)
    if gaps is not None and by:  # the others are grouped first, so that their segments stay
        in_no_segment = gaps & any_missing([columns[own] for own in by])
        (columns, locate), gaps = _without(in_no_segment, columns, locate), gaps[~in_no_segment]
    with rewrite_errors(locate, advisor):
        keys = {k: k.read(columns[k.source]) for k in dict.fromkeys(chain(*request.breakdowns))}
    encoded = ([keys[key] for key in breakdown] for breakdown in request.breakdowns)
    groupings = [Groups.encode(own) if own else None for own in encoded]
    if gaps is not None and gaps.any():
        columns, locate = _without(gaps, columns, locate)
        groupings = [own and _without_rows(own, gaps) for own in groupings]
    n_rows, queries, buckets = _count_rows(columns), None, None
    with rewrite_errors(locate, advisor):
        values = {column: _converted(columns, column, request) for column in request.values}
        if request.query:
            ids = [read_identifiers(columns[Column(n, Role.KEY)], n) for n in request.query]
            queries = Queries.encode(ids)
        if request.units:
            units = [columns[Column(name, Role.KEY)] for name in request.units]
            buckets = buckets_of_units(units, request.units)
        identified = {
            names: UnitKeys.encode([read_keys(columns[Column(n, Role.KEY)], n) for n in names])
            for names in request.identifiers
        }
    return Batch(
        values,
        n_rows,
        [own or Grouping.of_all(n_rows) for own in groupings],
        locate,
        dropped,
        queries,
        buckets,
        warnings,
        is_last=is_last,
        breakdowns=request.breakdowns,
        zones=zones,
        identified=identified,
    )


def with_buckets(batches: Iterable[Batch], first_row: int) -> Iterator[Batch]:
    """Where no column names the units, let each row be one. The rows count from `first_row`."""
    for batch in batches:
        if batch.buckets is None:
            yield batch._replace(buckets=buckets_of_rows(first_row, batch.n_rows))
        else:
            yield batch
        first_row += batch.n_rows


def _rows_to_drop(columns: ColumnData, request: Request) -> tuple[Array | None, Dropped]:
    """Mark the rows that lack a column whose missing values are dropped, if there are any."""
    marks: dict[str, Array] = {}
    for (name, role), values in columns.items():
        may_lack = not role.has_gaps and name not in request.fill
        if may_lack and request.drops(name) and (own := missing_rows(values)).any():
            marks[name] = own | marks[name] if name in marks else own
    if not marks:
        return None, NONE_DROPPED
    gaps = reduce(np.logical_or, marks.values())
    by_column = {name: int(np.count_nonzero(marks[name])) for name in sorted(marks)}
    return gaps, Dropped(int(np.count_nonzero(gaps)), by_column)


def _count_rows(columns: ColumnData) -> int:
    return len(next(iter(columns.values())))


def _unpacked(values: Any, column: Column, request: Request) -> Any:
    name, role = column
    if role is Role.FEATURE or role.has_ids:
        values = objects(values) if type(values) is list else values
        return plain_column(values, name) if role.has_ids else values
    values = plain_column(values, name)
    if role is Role.OUTPUTS:
        values = unpack_lists(values, name)
    elif role is Role.TIME:
        values = local_times(values, name)
    elif role is Role.KEY and column in request.keys:
        check_keys(values, Groups if column in request.by else UnitKeys)
    elif role is Role.KEY and name in request.units:
        is_only_hashed = name not in (*request.query, *request.fill)
        if is_only_hashed and plain_strings(values) is not None:
            return values
    if role is Role.KEY and (coded := encode_texts(values)) is not None:
        return coded
    return _encoded_if_text(values)


def _encoded_if_text(column: Any) -> Any:
    """Encode text and categoricals first, so that no library has to filter them."""
    coded = None if type(column) is np.ndarray else encode_in_library(column)
    if (
        coded is None
        or isinstance(coded.values, Texts)
        or bytes not in set(map(type, coded.values))
    ):
        return column if coded is None else coded
    return Coded(coded.codes, list(map(bytes_as_text, coded.values)), coded.ordered)


def _converted(columns: ColumnData, column: Column, request: Request) -> Any:
    name, role = column
    if role.has_parts and (classes := request.class_columns.get(name)):
        parts = [_converted(columns, Column(own, Role.NUMBER), request) for own in classes]
        if role is Role.OUTPUTS:
            return Outputs.of_columns(parts, list(classes.values()), list(classes))
        for own, part in zip(classes, parts, strict=True):
            if fault := first_fault(own, part, finite):
                raise fault
        return dict(zip(classes.values(), parts, strict=True))
    values = columns[column]
    if role is Role.FEATURE:
        return values
    if role.has_ids:
        return read_item_lists(values, name, role is Role.RANKING, name in request.fill)
    if role is Role.INSTANT:
        return instants(read_keys(values, name), name)
    if not role.is_numeric:
        return as_labels(values, name)
    if isinstance(values, Coded):
        values = to_array(values.values, name)[values.codes]
    if role is Role.OUTPUTS:
        outputs = Outputs.numbered(as_numbers(values, name, matrix=True))
        outputs.check_positive(request.pos_label, f"column {name!r}")
        return outputs
    return (as_scores if role is Role.SCORE else as_numbers)(values, name)


def _without(gaps: Array, columns: ColumnData, locate: Locate) -> tuple[ColumnData, Locate]:
    if not gaps.any():
        return columns, locate
    keep = ~gaps
    kept = {column: kept_rows(values, keep) for column, values in columns.items()}
    return kept, lambda row: locate(int(np.flatnonzero(keep)[row]))


def _without_rows(grouping: Grouping, gaps: Array) -> Grouping:
    assert grouping.codes is not None
    codes = grouping.codes._replace(array=grouping.codes.array[~gaps])
    return Grouping(grouping.groups, codes, group_sums.weigh(codes))

"""Reads data frames, Arrow tables and streams, and dicts of arrays."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import frame_columns, library_of, to_maskable_array
from fastmetrics._inputs.numbers import shaped, unequal_lengths
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._io.batches import Batch, make_batch
from fastmetrics._io.class_names import are_words
from fastmetrics._io.headers import find_copies, several_columns
from fastmetrics._io.request import Request, Role, counting_from
from fastmetrics._io.scans import scan, stream_tables

_BATCH_ROWS = 1 << 25  # more than there may be segments, so that an identifier fails at once
_WIDE_BATCH_ROWS = 1 << 20
_FEATURE_BATCH_ROWS = 1 << 19


def frame_batches(data: Any, request: Request) -> Iterator[Batch]:
    """Yield the rows of anything but paths."""
    library = library_of(data)
    if library in ("dask", "pyspark"):
        advice = "pass it to evaluate, find_slices or naive_errors in fastmetrics.distributed"
        raise TypeError(f"data is a distributed frame; {advice}")
    if (tables := scan(data, request)) is not None:
        return table_batches(tables, request, "the data")
    if isinstance(data, Mapping) or frame_columns(data) is not None:
        return table_batches([data], request, "the data")
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        stream = need("pyarrow", "reading an Arrow stream").RecordBatchReader.from_stream(data)
        return table_batches(stream_tables(stream), request, "the data")
    raise TypeError(
        "data must be a data frame, an Arrow table or stream, a dict of arrays, a path or a list "
        f"of paths, not {type(data).__name__}"
    )


def table_batches(tables: Iterable[Any], request: Request, where: str) -> Iterator[Batch]:
    """Yield the rows of some tables in memory."""
    done, step = 0, _WIDE_BATCH_ROWS if request.has_outputs else _BATCH_ROWS
    step = _FEATURE_BATCH_ROWS if request.has_features else step
    for table in tables:
        present = frame_columns(table) or list(table)
        own = request.matching(present, where, partial(_is_text, table))
        wanted = own.columns
        names, wide = (
            own.names,
            {name for name, role in wanted if role is Role.OUTPUTS or role.has_ids},
        )
        wide |= own.only_features
        named = {
            name: _sliceable(_column(table, present, places, name), name, name in wide)
            for name, places in find_copies(names, present, where).items()
        }
        titles, n_rows = [f"column {name!r}" for name in named], len(named[names[0]])
        for title, column in zip(titles, named.values(), strict=True):
            if len(column) != n_rows:
                raise unequal_lengths(title, len(column), titles[0], n_rows)
        if isinstance(table, Mapping):
            check_pairing(tuple(titles), *named.values())
        for start in range(0, n_rows, step):
            columns = {column: named[column.name] for column in wanted}
            if n_rows > step:
                part = slice(start, start + step)
                columns = {column: getattr(v, "iloc", v)[part] for column, v in columns.items()}
            is_last = type(tables) is list and table is tables[-1] and n_rows <= start + step
            yield make_batch(columns, own, counting_from(where, done + start), is_last)
        done += n_rows


def _is_text(table: Any, name: Any) -> bool:
    with suppress(TypeError, KeyError):  # such a column is refused when it is read
        first = getattr(table[name], "iloc", table[name])[:20]
        return are_words(first.to_pylist() if library_of(first) == "pyarrow" else list(first))
    return False


def _column(table: Any, present: list[Any], places: list[int], name: str) -> Any:
    """Return a column. pandas and Arrow may hold it twice, as after a join, if both are equal."""
    library = library_of(table)
    if len(places) == 1:
        return table[present[places[0]]]
    if library in ("pandas", "pyarrow"):
        first, *others = (
            table.iloc[:, i] if library == "pandas" else table.column(i) for i in places
        )
        if all(map(first.equals, others)):
            return first
    raise ValueError(several_columns(name, len(places), "the data"))


def _sliceable(column: Any, name: str, wide: bool) -> Any:
    if type(column) is np.ndarray and column.ndim == 1 and column.dtype.isbuiltin == 1:
        return column
    if library_of(column) in ("pandas", "polars", "pyarrow") or (wide and type(column) is list):
        return column
    title = f"column {name!r}"
    return shaped(to_maskable_array(column, title), title, wide)

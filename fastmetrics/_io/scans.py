"""Asks a table that is not yet in memory for the wanted columns alone, as a stream of batches."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import is_eager_frame, library_of
from fastmetrics._inputs.optional import need
from fastmetrics._io.headers import find_columns
from fastmetrics._io.request import Request
from fastmetrics._io.runs import has_long_dictionary, small_joined

_ROWS = 1 << 20
_WIDE_ROWS = 1 << 14  # where each may hold a value for a thousand classes


def scan(data: Any, request: Request) -> Iterable[Any] | None:
    """Return tables in memory, or None if `data` is not of a kind that is read on demand."""
    library, n_rows = library_of(data).lstrip("_"), _WIDE_ROWS if request.has_outputs else _ROWS

    def places(present: list[str]) -> list[int]:
        found = find_columns(request.matching(present, "the data").names, present, "the data")
        return list(dict.fromkeys(found.values()))

    def wanted(present: list[str]) -> list[str]:
        return [present[place] for place in places(present)]

    if library == "polars" and hasattr(data, "collect"):
        present = data.collect_schema().names()  # by place, since a name may be taken as a pattern
        frame = data.select(need("polars", "a LazyFrame").nth(places(present)))
        can_stream = hasattr(frame, "collect_batches")
        return frame.collect_batches(chunk_size=n_rows) if can_stream else [frame.collect()]
    if library == "duckdb" and hasattr(data, "project"):
        need("pyarrow", "reading a DuckDB relation")
        relation = data.project(", ".join(f"#{place + 1}" for place in places(data.columns)))
        reader = getattr(relation, "to_arrow_reader", None) or relation.fetch_arrow_reader
        return joined_tables(reader(n_rows))
    if library == "deltalake" and hasattr(data, "to_pyarrow_dataset"):
        arrow = need("pyarrow", "reading a Delta table")
        if hasattr(data, "scan"):  # which alone knows of deletion vectors
            columns = wanted([field.name for field in data.schema().fields])
            return joined_tables(arrow.RecordBatchReader.from_stream(data.scan(columns=columns)))
        return scan(data.to_pyarrow_dataset(), request)
    if library == "pyarrow" and hasattr(data, "scanner"):
        ahead = {"batch_readahead": 2, "fragment_readahead": 2}
        data = data.scanner(columns=wanted(data.schema.names), batch_size=n_rows, **ahead)
    if library == "pyarrow" and hasattr(data, "projected_schema"):
        names = wanted(data.projected_schema.names)
        return joined_tables(batch.select(names) for batch in data.to_batches())
    return None


def rereadable(data: Any, request: Request) -> Any:
    """Hold the wanted columns of a stream in memory. Other data can be read again as it is."""
    if library_of(data) == "pyarrow" and hasattr(data, "projected_schema"):
        data = data.to_reader()
    is_table = is_eager_frame(data) or hasattr(data, "project") or hasattr(data, "collect")
    if is_table or hasattr(data, "dtype") or not hasattr(data, "__arrow_c_stream__"):
        return data
    arrow = need("pyarrow", "reading an Arrow stream")
    stream = arrow.RecordBatchReader.from_stream(data)
    present = stream.schema.names
    found = find_columns(request.matching(present, "the data").names, present, "the data")
    places = sorted(set(found.values()))
    copies = (batch.select(places).take(np.arange(len(batch))) for batch in stream)
    return arrow.Table.from_batches(copies, arrow.schema(map(stream.schema.field, places)))


def stream_tables(stream: Any) -> Iterator[Any]:
    """Yield the batches of any Arrow stream, which may reuse its buffers from one to the next.

    Batches with a long dictionary are copied and joined, since converting that costs far more.
    """
    for is_costly, batches in groupby(stream, has_long_dictionary):
        yield from (_joined_copies if is_costly else iter)(batches)


def _joined_copies(batches: Iterable[Any]) -> Iterator[Any]:
    return joined_tables(batch.take(np.arange(len(batch))) for batch in batches)


def joined_tables(batches: Iterable[Any]) -> Iterator[Any]:
    """Join runs of small batches, whose buffers must stay as they are."""
    from pyarrow import Table

    return (Table.from_batches(run) if len(run) > 1 else run[0] for run in small_joined(batches))

"""Any table, stream or set of paths, as batches of the wanted columns."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import library_of, to_array
from fastmetrics._inputs.numbers import unequal_lengths
from fastmetrics._inputs.optional import need
from fastmetrics._kernels.threads import get_num_threads
from fastmetrics._tables.headers import actual_names
from fastmetrics._tables.task import Batch, Task, counting_from

_BATCH_ROWS = 1 << 24

Progress = Callable[[int, int, int], None]
"""Told the rows read, the files finished and the files in all."""


def read_batches(data: Any, task: Task, progress: Progress | None = None) -> Iterator[Batch]:
    """Yield the rows of whatever `evaluate` takes."""
    paths = list(data) if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        batches = _path_batches(paths, task, progress)
        return _read_ahead(batches) if get_num_threads() > 1 and "-" not in paths else batches
    library = library_of(data)
    if library in ("dask", "pyspark"):
        raise TypeError("data is a distributed frame; pass it to fastmetrics.distributed.evaluate")
    if library == "polars" and hasattr(data, "collect_schema") and hasattr(data, "collect"):
        present = data.collect_schema().names()
        data = data.select(
            list(set(actual_names(task.names, present, "the data").values()))
        ).collect()
    if isinstance(data, Mapping) or (
        library in ("pandas", "polars", "pyarrow") and hasattr(data, "columns")
    ):
        return table_batches([data], task, "the data")
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        stream = need("pyarrow", "reading an Arrow stream").RecordBatchReader.from_stream(data)
        return table_batches(stream, task, "the data")
    raise TypeError(
        "data must be a data frame, an Arrow table or stream, a dict of arrays, or paths, "
        f"not {type(data).__name__}"
    )


def table_batches(tables: Iterable[Any], task: Task, where: str) -> Iterator[Batch]:
    """Yield the rows of some tables in memory."""
    done = 0
    for table in tables:
        present = list(
            table
            if isinstance(table, Mapping)
            else getattr(table, "column_names", None) or table.columns
        )
        named = {
            name: _sliceable(table[actual], name)
            for name, actual in actual_names(task.names, present, where).items()
        }
        n_rows = len(named[task.truth])
        for name, column in named.items():
            if len(column) != n_rows:
                raise unequal_lengths(
                    f"column {name!r}", len(column), f"column {task.truth!r}", n_rows
                )
        for start in range(0, n_rows, _BATCH_ROWS):
            columns = [
                getattr(named[name], "iloc", named[name])[start : start + _BATCH_ROWS]
                for name, _ in task.columns
            ]
            yield Batch(columns, counting_from(where, done + start))
        done += n_rows


def _sliceable(column: Any, name: str) -> Any:
    native = isinstance(column, np.ndarray) or library_of(column) in ("pandas", "polars", "pyarrow")
    return column if native else to_array(column, f"column {name!r}")


def _path_batches(paths: list[Any], task: Task, progress: Progress | None) -> Iterator[Batch]:
    need("pyarrow", "reading files")
    from fastmetrics._tables.files import file_batches, find_files

    files, n_rows = find_files(paths), 0
    for done, file in enumerate(files):
        for batch in file_batches(file, task):
            n_rows += len(batch.columns[0])
            if progress:
                progress(n_rows, done, len(files))
            yield batch


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Decode the next batch while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(next, batches, None)
        while (batch := upcoming.result()) is not None:
            upcoming = reader.submit(next, batches, None)
            yield batch

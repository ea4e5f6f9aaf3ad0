"""Plans how a Parquet file is decoded. The plan depends on the file alone, never on the threads."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from fastmetrics._io.contents import FileBytes
from fastmetrics._io.runs import in_runs

_TEXT = pa.string(), pa.large_string(), pa.binary()
_ROWS = 1 << 20
_MOST_ROWS = 1 << 22  # worth it for many segments, since those of each batch are sorted
_MOST_VALUES = 1 << 24
_BUFFER_BYTES = 1 << 20  # so that a column is not held both packed and unpacked
_FEW_BITS = 13  # for each value on disk; plain strings take at least 32

# Spark's INT96 times overflow nanoseconds, which are PyArrow's default, from the year 2262 on.
parquet_file = partial(pa.parquet.ParquetFile, coerce_int96_timestamp_unit="us")


def decoders(
    contents: FileBytes, parquet: Any, types: Mapping[str, Any], keys: Collection[str]
) -> Iterator[Callable[[], Any]]:
    """Yield calls that each return some rows, and may run at the same time.

    Small row groups are joined. One that is too large to hold is decoded here, a part at a time.
    """
    metadata = parquet.metadata
    sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    if not any(sizes):
        return
    sample = metadata.row_group(sizes.index(max(sizes)))
    columns, wanted = list(types), set(types)
    chunks = {
        chunk.path_in_schema: chunk
        for chunk in map(sample.column, range(sample.num_columns))
        if not wanted.isdisjoint(accumulate(chunk.path_in_schema.split("."), "{}.{}".format))
    }
    width = sum(chunk.num_values for chunk in chunks.values()) // sample.num_rows
    most = min(_MOST_ROWS, _MOST_VALUES // max(width, 1) + 1)
    many_keys = sum(_bits(chunks[name]) for name in keys if name in chunks) > _FEW_BITS
    usual = most if many_keys else min(most, _ROWS)
    coded = [name for name in columns if types[name] in _TEXT and _is_coded(chunks[name])]

    def opened(file: Any) -> Any:
        return parquet_file(
            file,
            metadata=metadata,
            read_dictionary=coded,
            pre_buffer=contents.fetches_ahead,
            buffer_size=0 if contents.fetches_ahead else _BUFFER_BYTES,
            page_checksum_verification=True,
        )

    def decode(run: list[int]) -> Any:
        with contents.opened() as file:
            return opened(file).read_row_groups(run, columns, use_threads=False)

    for run in in_runs(range(len(sizes)), sizes.__getitem__, usual):
        if sizes[run[0]] <= most:
            yield partial(decode, run)
            continue
        with contents.opened() as file:
            for batch in opened(file).iter_batches(usual, run, columns):
                yield partial(lambda done: done, batch)


def _bits(chunk: Any) -> float:
    return float(8 * chunk.total_uncompressed_size / max(chunk.num_values, 1))


def _is_coded(chunk: Any) -> bool:
    """Say whether values are stored as codes, so that no string need be built for each row."""
    as_differences = any(encoding.startswith("DELTA") for encoding in chunk.encodings)
    return bool(chunk.has_dictionary_page and not as_differences and _bits(chunk) < 32)

"""Reads Parquet and Arrow IPC files, whose columns have types of their own."""

import mmap
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from fastmetrics._io.blocks import Block, Place
from fastmetrics._io.headers import actual_names
from fastmetrics._io.request import Request, Role, counting_from

_PARQUET, _IPC_FILE, _IPC_STREAM = MAGIC = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_BATCH_ROWS = 1 << 20
_SEGMENTED_BATCH_ROWS = 1 << 23  # each batch costs a call for each segment


def blocks(
    source: str, magic: bytes, where: str, request: Request, optional: Collection[str]
) -> Iterator[Block]:
    """Yield the wanted columns. Those that are `optional` may be absent."""
    opener = _parquet
    if magic.startswith((_IPC_FILE, _IPC_STREAM)):
        opener = _ipc_file if magic.startswith(_IPC_FILE) else _ipc_streams
    segmented = any(role is Role.SEGMENT for _, role in request.columns)
    done = 0

    def wanted(schema: Any) -> dict[str, str]:
        return actual_names(request.names, schema.names, where, optional)

    with pa.OSFile(source) as file:
        opened = _Opened(file, source, wanted, _SEGMENTED_BATCH_ROWS if segmented else _BATCH_ROWS)
        for names, batch in opener(opened):
            columns = {name: batch[actual] for name, actual in names.items()}
            yield Block(columns, len(batch), Place(where, counting_from(where, done)), False)
            done += len(batch)


class _Opened(NamedTuple):
    file: Any
    source: str
    wanted: Callable[[Any], dict[str, str]]  # what a schema calls the wanted columns
    batch_rows: int


_Batches = Iterator[tuple[dict[str, str], Any]]


def _parquet(opened: _Opened) -> _Batches:
    parquet = pa.parquet.ParquetFile(opened.file, pre_buffer=False, page_checksum_verification=True)
    metadata, names = parquet.metadata, opened.wanted(parquet.schema_arrow)
    described = metadata.serialized_size
    if metadata.num_row_groups:
        last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
        described += last.data_page_offset
    _refuse_joined(opened, _PARQUET, opened.file.size() - described)
    columns = list(dict.fromkeys(names.values()))
    for batch in parquet.iter_batches(opened.batch_rows, columns=columns):
        yield names, batch


def _ipc_file(opened: _Opened) -> _Batches:
    _refuse_joined(opened, _IPC_FILE, opened.file.size())
    names, reader = _ipc_reader(opened, pa.ipc.open_file)
    for batch in map(reader.get_batch, range(reader.num_record_batches)):
        batch.validate(full=True)
        yield names, batch


def _ipc_streams(opened: _Opened) -> _Batches:
    """Read on where one stream ends and another follows, as when files are joined by `cat`."""
    while opened.file.tell() < opened.file.size():
        names, reader = _ipc_reader(opened, pa.ipc.open_stream)
        for batch in reader:
            batch.validate(full=True)
            yield names, batch


def _ipc_reader(opened: _Opened, open_reader: Any) -> tuple[dict[str, str], Any]:
    start = opened.file.tell()
    schema = open_reader(opened.file).schema
    names = opened.wanted(schema)
    fields = sorted(set(map(schema.get_field_index, names.values())))
    opened.file.seek(start)
    return names, open_reader(opened.file, options=pa.ipc.IpcReadOptions(included_fields=fields))


def _refuse_joined(opened: _Opened, magic: bytes, longest: int) -> None:
    """Refuse files that were joined end to end: the last footer would describe the first's bytes.

    The magic that ends one file then meets that of the next, after at most `longest` bytes.
    """
    with (
        open(opened.source, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        if content.find(2 * magic, 0, max(longest, 0) + len(magic)) >= 0:
            raise pa.ArrowInvalid("it is several files joined end to end; pass each by itself")

"""Reads Parquet and Arrow IPC files, whose columns have types of their own."""

import mmap
import struct
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from fastmetrics._io.blocks import Block, Place
from fastmetrics._io.headers import actual_names
from fastmetrics._io.request import Request, Role, counting_from

_PARQUET, _IPC_FILE, _IPC_STREAM = MAGIC = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_BATCH_ROWS = 1 << 20
_SEGMENTED_BATCH_ROWS = 1 << 22  # the segments of each batch are sorted
_BATCH_VALUES = 1 << 23


def blocks(
    source: str, magic: bytes, where: str, request: Request, optional: Collection[str]
) -> Iterator[Block]:
    """Yield the wanted columns. Those that are `optional` may be absent."""
    opener = _parquet
    if magic.startswith((_IPC_FILE, _IPC_STREAM)):
        opener = _ipc_file if magic.startswith(_IPC_FILE) else _ipc_streams
    segmented = any(role is Role.SEGMENT for _, role in request.columns)
    done, own = 0, request

    def wanted(schema: Any) -> dict[str, str]:
        nonlocal own
        own = request.matching(schema.names, where)
        return actual_names(own.names, schema.names, where, optional)

    with pa.OSFile(source) as file:
        batch_rows = _SEGMENTED_BATCH_ROWS if segmented else _BATCH_ROWS
        for names, batch in opener(_Opened(file, source, wanted, batch_rows, request.has_outputs)):
            columns = {name: batch[actual] for name, actual in names.items()}
            yield Block(columns, len(batch), Place(where, counting_from(where, done)), own, False)
            done += len(batch)


class _Opened(NamedTuple):
    file: Any
    source: str
    wanted: Callable[[Any], dict[str, str]]  # what a schema calls the wanted columns
    batch_rows: int
    may_be_wide: bool


_Batches = Iterator[tuple[dict[str, str], Any]]


def _parquet(opened: _Opened) -> _Batches:
    parquet = pa.parquet.ParquetFile(opened.file, pre_buffer=False, page_checksum_verification=True)
    metadata, names = parquet.metadata, opened.wanted(parquet.schema_arrow)
    end = 0
    if metadata.num_row_groups:
        last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
        end = (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size
    _refuse_joined(opened, _PARQUET, end + metadata.serialized_size + 8)
    columns = list(dict.fromkeys(names.values()))
    batch_rows = opened.batch_rows
    if opened.may_be_wide:
        batch_rows = min(batch_rows, _BATCH_VALUES // _width(metadata, columns) + 1)
    for batch in parquet.iter_batches(batch_rows, columns=columns):
        yield names, batch


def _width(metadata: Any, columns: list[str]) -> int:
    """Return about how many values a row has in these columns, some of which may hold lists."""
    if not metadata.num_row_groups or not (first := metadata.row_group(0)).num_rows:
        return 1
    nested = tuple(f"{name}." for name in columns)
    chunks = map(first.column, range(first.num_columns))
    items = sum(chunk.num_values for chunk in chunks if chunk.path_in_schema.startswith(nested))
    return len(columns) + int(items // first.num_rows)


def _ipc_file(opened: _Opened) -> _Batches:
    names, reader = _ipc_reader(opened, pa.ipc.open_file)
    _refuse_joined(opened, _IPC_FILE, reader.num_record_batches and _end_of_batches(opened.file))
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


def _end_of_batches(file: Any) -> int:
    """Read where the last batch ends from an IPC file's footer, a FlatBuffer that PyArrow hides."""
    (size,) = struct.unpack("<i", file.read_at(4, file.size() - 10))
    footer = file.read_at(size, file.size() - 10 - size)

    def number(kind: str, at: int) -> int:
        return int(struct.unpack_from(kind, footer, at)[0])

    table = number("<I", 0)
    field = table + number("<H", table - number("<i", table) + 10)
    batches = field + number("<I", field)
    return sum(struct.unpack_from("<qi4xq", footer, batches + 24 * number("<I", batches) - 20))


def _refuse_joined(opened: _Opened, magic: bytes, described: int) -> None:
    """Refuse files that were joined end to end: the last footer would describe the first's bytes.

    The magic that ends one then meets that of the next, within as many bytes as are not described.
    """
    if (others := opened.file.size() - described) <= 0:
        return
    with (
        open(opened.source, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        if content.find(2 * magic, 0, others + len(magic)) >= 0:
            raise pa.ArrowInvalid("it is several files joined end to end; pass each by itself")

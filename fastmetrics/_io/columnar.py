"""Reads Parquet and Arrow IPC files, whose columns have types of their own."""

import struct
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from fastmetrics._inputs.layouts import family_of, value_type
from fastmetrics._inputs.optional import need
from fastmetrics._io import row_groups
from fastmetrics._io.chunks import Chunk, Place, RawChunk
from fastmetrics._io.contents import FileBytes
from fastmetrics._io.headers import find_columns
from fastmetrics._io.request import Request, counting_from
from fastmetrics._io.runs import small_joined
from fastmetrics._io.structs import Leaf, leaves_of
from fastmetrics._locations.remote import CHUNK_BYTES

_PARQUET, _IPC_FILE, _IPC_STREAM = MAGIC = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"


def raw_chunks(
    contents: FileBytes, magic: bytes, where: str, request: Request, optional: Collection[str]
) -> Iterator[RawChunk]:
    """Yield the wanted columns. Those that are `optional` may be absent."""
    opener = _parquet
    if magic.startswith((_IPC_FILE, _IPC_STREAM)):
        opener = _ipc_file if magic.startswith(_IPC_FILE) else _ipc_streams
    done = 0

    def wanted(schema: Any) -> _Wanted:
        leaves = leaves_of(schema, request.parents)
        present = [leaf.name for leaf in leaves]
        texts = {leaf.name for leaf in leaves if family_of(value_type(leaf.field.type)) == "text"}
        own = request.matching([*present, *optional], where, texts.__contains__)
        found = {n: leaves[i] for n, i in find_columns(own.names, present, where, optional).items()}
        for *_, field in found.values():
            if (field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas."):
                what = f"column {field.name!r} of {where}, which has a type of pandas,"
                need("pandas.core.arrays.arrow.extension_types", what, "pandas")  # registers them
        return _Wanted(own, found)

    def finish(found: _Wanted, table: Any) -> Chunk:
        nonlocal done
        columns = {name: leaf.column_of(table) for name, leaf in found.leaves.items()}
        place, done = Place(where, counting_from(where, done)), done + len(table)
        return Chunk(columns, len(table), place, found.request, from_text=False)

    with contents.opened() if opener is _parquet else contents.opened_for_full_reads() as file:
        file.seek(0)
        for found, decode in opener(_Opened(file, contents, wanted)):
            yield RawChunk(decode, partial(finish, found))


class _Wanted(NamedTuple):
    request: Request
    leaves: dict[str, Leaf]  # where the file has each column


class _Opened(NamedTuple):
    file: Any
    contents: FileBytes
    wanted: Callable[[Any], _Wanted]  # given a schema


_Tables = Iterator[tuple[_Wanted, Callable[[], Any]]]


def _parquet(opened: _Opened) -> _Tables:
    parquet = row_groups.parquet_file(opened.file)
    metadata, found = parquet.metadata, opened.wanted(parquet.schema_arrow)
    end = 0
    if metadata.num_row_groups:
        last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
        end = (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size
    _refuse_joined(opened, _PARQUET, end + metadata.serialized_size + 8)
    named = (found.leaves.get(name) for name, role in found.request.columns if role.is_key)
    keys = [own.name for own in named if own]
    columns = {own.name: own.field.type for own in found.leaves.values()}
    for decode in row_groups.decoders(opened.contents, parquet, columns, keys):
        yield found, decode


def _ipc_file(opened: _Opened) -> _Tables:
    if opened.file.read_at(len(_IPC_FILE), opened.file.size() - len(_IPC_FILE)) != _IPC_FILE:
        raise pa.ArrowInvalid("it lacks its footer, so it was cut short or is still being written")
    found, reader = _ipc_reader(opened, pa.ipc.open_file)
    _refuse_joined(opened, _IPC_FILE, reader.num_record_batches and _end_of_batches(opened.file))
    for run in small_joined(map(reader.get_batch, range(reader.num_record_batches))):
        yield found, partial(_validated, run)


def _ipc_streams(opened: _Opened) -> _Tables:
    """Read on where one stream ends and another follows, as when files are joined by `cat`."""
    while opened.file.tell() < opened.file.size():
        found, reader = _ipc_reader(opened, pa.ipc.open_stream)
        for run in small_joined(reader):
            yield found, partial(_validated, run)


def _validated(batches: list[Any]) -> Any:
    for batch in batches:
        batch.validate(full=True)
    return pa.Table.from_batches(batches) if len(batches) > 1 else batches[0]


def _ipc_reader(opened: _Opened, open_reader: Any) -> tuple[_Wanted, Any]:
    start = opened.file.tell()
    schema = open_reader(opened.file).schema
    found = opened.wanted(schema)
    fields = sorted({schema.get_field_index(leaf.path[0]) for leaf in found.leaves.values()})
    opened.file.seek(start)
    return found, open_reader(opened.file, options=pa.ipc.IpcReadOptions(included_fields=fields))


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
    others = opened.file.size() - described
    for start in range(0, others, CHUNK_BYTES):
        n_bytes = min(others - start + len(magic), CHUNK_BYTES + 2 * len(magic))
        if 2 * magic in opened.file.read_at(n_bytes, start):
            raise pa.ArrowInvalid("it is several files joined end to end; pass each by itself")

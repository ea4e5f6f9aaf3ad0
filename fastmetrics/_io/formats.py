"""Tells the format of a file by its content, and hands it to that format's reader."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import Any

from fastmetrics._io import columnar, delimited, json_lines, text_files, whole_files
from fastmetrics._io.chunks import RawChunk
from fastmetrics._io.contents import FileBytes
from fastmetrics._io.reading import Reading

_ZIP = b"PK\x03\x04"
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_JSON_ARRAY = re.compile(rb"\s*\[\s*[{\]]")  # unlike a header such as [id],[score]
_PARTITION = re.compile(r"part-.*\.[ct]sv(\.\w+)?|[0-9]+\.part")  # Spark and Dask write empty ones
_REFUSED = {
    b"\x93NUMPY": "holds one array, which has no name; save the columns by numpy.savez",
    b"\xd0\xcf\x11\xe0": "is an old or encrypted workbook; save it as a plain .xlsx file",
    **dict.fromkeys(
        (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
        "is a pickle, which is never opened, since it can run code; save the table as Parquet",
    ),
}


def raw_chunks(
    contents: FileBytes, name: str, where: str, reading: Reading, optional: Collection[str]
) -> Iterator[RawChunk]:
    """Cut up one file. The `optional` columns may come from its folders."""
    with contents.opened() as raw:
        magic = raw.read_at(min(10, raw.size()), 0)
    if magic.startswith(columnar.MAGIC) or name.endswith(".parquet"):
        yield from columnar.raw_chunks(contents, magic, where, reading.request, optional)
    elif magic.startswith(_ZIP) and name.endswith(".fm"):
        raise ValueError(f"{where} is a saved evaluation, not data; open it by fastmetrics.load")
    elif magic.startswith(_ZIP):
        yield from _of_archive(contents, where, reading, optional)
    elif problem := next((own for start, own in _REFUSED.items() if magic.startswith(start)), ""):
        raise ValueError(f"{where} {problem}")
    else:
        with text_files.open_text(contents, magic) as stream:
            yield from _of_text(stream, name, where, reading, optional)


def _of_archive(
    contents: FileBytes, where: str, reading: Reading, optional: Collection[str]
) -> Iterator[RawChunk]:
    request = reading.request
    try:
        with contents.opened_for_full_reads() as file, zipfile.ZipFile(file) as archive:
            if not whole_files.is_workbook(archive):
                yield from whole_files.arrays_as_chunks(archive, where, request, optional)
                return
            names = [name for name in request.names if name not in optional]
            stream = io.BytesIO(whole_files.workbook_as_csv(archive, where, names))
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise ValueError(f"cannot read {where}: {error}") from None
    yield from _of_text(stream, "sheet.csv", where, reading, optional)


def _of_text(
    stream: Any, name: str, where: str, reading: Reading, optional: Collection[str]
) -> Iterator[RawChunk]:
    head = stream.read(text_files.CHUNK_BYTES)
    if b"\0" in head[:1024]:
        raise ValueError(f"{where} is not Parquet, Arrow or text in a known encoding")
    is_json = head.lstrip().startswith(b"{") or _JSON_SUFFIXES & {*PurePath(name).suffixes[-2:]}
    if _JSON_ARRAY.match(head):
        stream, is_json = io.BytesIO(whole_files.json_array_as_lines(head, stream, where)), True
        head = stream.read(text_files.CHUNK_BYTES)
    if is_json:
        yield from json_lines.raw_chunks(head, stream, where, reading.request, optional)
    elif head:
        request, quoting = reading.request, reading.quoting
        yield from delimited.raw_chunks(head, stream, where, request, optional, quoting)
    elif not _PARTITION.fullmatch(name):
        raise ValueError(f"{where} is empty")

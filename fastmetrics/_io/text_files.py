"""Turns the bytes of text files into text.

Delimiters, quotes and digits are ASCII, so a file is parsed as bytes, and only its header and its
distinct labels are decoded. A file that mixes encodings thus reads alike wherever chunks are cut.
"""

import lzma
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fastmetrics._io.contents import FileBytes

CHUNK_BYTES = 1 << 22  # also the limit on a line
DAMAGE = (OSError, EOFError, lzma.LZMAError)

_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ\0": "xz",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
    **{b"BZh%d\x17rE8P\x90" % level: "bz2" for level in range(1, 10)},  # of no bytes
}


def open_text(contents: FileBytes, magic: bytes) -> Any:
    """Open a file as a stream in which ASCII is itself: unpacked, and past any byte order mark."""
    from bs4.dammit import EncodingDetector

    packing = next((name for start, name in _COMPRESSIONS.items() if magic.startswith(start)), None)

    def unpacked() -> Any:
        if packing == "xz":
            return pa.PythonFile(lzma.LZMAFile(contents.stream()), "r")
        return pa.input_stream(contents.stream(), packing)

    start = unpacked().read(4) if packing else magic[:4]
    rest, encoding = EncodingDetector.strip_byte_order_mark(start)
    stream = unpacked()
    stream.read(len(start) - len(rest))
    return pa.transcoding_input_stream(stream, encoding or "utf-8", "utf-8")


def end_of_lines(text: bytes | memoryview, final: bool) -> int:
    """Return where the last whole line ends. A carriage return may yet get its line feed."""
    if final:
        return len(text)
    for start in (max(len(text) - 4096, 0), 0):
        tail = bytes(text[start:])
        if end := max(tail.rfind(b"\n"), tail.rfind(b"\r", 0, -1)) + 1:
            return start + end
    return 0


def cut_at_lines(head: bytes, stream: Any) -> Iterator[tuple[memoryview, bool]]:
    """Yield the text of a stream that started with `head`, and whether each chunk is the last.

    A chunk ends with a line, unless it lies within one. Arrow's allocator keeps its pages.
    """
    text = memoryview(head)
    while True:
        end = end_of_lines(text, False) or len(text)
        n_left = len(text) - end
        following = memoryview(pa.allocate_buffer(n_left + CHUNK_BYTES)).cast("B")
        if not (n_read := stream.readinto(following[n_left:])):
            break
        following[:n_left] = text[end:]
        yield text[:end], False
        text = following[: n_left + n_read]
    yield text, True

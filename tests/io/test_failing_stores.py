"""Stores that deliver too little, take too little, or answer from memory."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pyarrow.fs
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import fastmetrics as fm
from tests.io.test_urls import FORMATS, FRAME, SMALL, TASK


class Short(MemoryFileSystem):
    """Announces the whole size of a file, and delivers it up to the last line before `share`."""

    cachable, share = False, 0.6

    def _open(self, path, mode="rb", **options):
        content = self.store[self._strip_protocol(path)].getvalue()
        end = content.rfind(b"\n", 0, int(self.share * len(content))) + 1

        class File(io.BytesIO):
            def read(self, size=-1):
                return super().read(max(0, min(size, end - self.tell())))

        return File(content)


@pytest.mark.parametrize("frame", [SMALL, FRAME], ids=["small", "large"])
@pytest.mark.parametrize("name", FORMATS)
def test_a_short_read(name, frame):
    store = Short()
    fsspec.filesystem("memory").pipe(f"short/{name}", FORMATS[name](frame))
    with pytest.raises(OSError, match=rf"short/{name}: only [\d,]+ of its [\d,]+ bytes came"):
        fm.evaluate(f"short/{name}", **TASK, filesystem=store)


@pytest.mark.parametrize(
    ("status", "kind", "message"),
    [
        (403, PermissionError, "HTTP 403"),
        (500, OSError, "HTTP 500"),
        (404, FileNotFoundError, "no (such file|file matches)"),
    ],
)
def test_the_status_of_a_server_is_told(status, kind, message):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            for call in (fm.load, lambda url: fm.evaluate(url, **TASK)):
                with pytest.raises(OSError, match=message) as caught:
                    call(f"http://127.0.0.1:{server.server_port}/a.csv")
                assert caught.type is kind
        finally:
            server.shutdown()


class Disk(io.RawIOBase):
    """Takes a hundred bytes at a time, as a file without a buffer may, until it is full."""

    def __init__(self, room):
        self.content, self.room = b"", room

    def writable(self):
        return True

    def write(self, data):
        taken = bytes(data[: min(100, self.room - len(self.content))])
        self.content += taken
        return len(taken)


def test_a_short_write():
    state = fm.evaluate(SMALL, **TASK)
    fm.save(state, disk := Disk(10**6))
    assert fm.load(io.BytesIO(disk.content)).n_rows == len(SMALL)
    with pytest.raises(OSError, match="cut short"):
        fm.save(state, Disk(len(disk.content) - 1))


class Remembering(MemoryFileSystem):
    """Keeps its listings, as the file systems of object stores do."""

    cachable = False

    def ls(self, path, detail=True, **options):
        if path not in self.dircache:
            self.dircache[path] = super().ls(path, True)
        return self.dircache[path] if detail else [own["name"] for own in self.dircache[path]]


@pytest.mark.parametrize(
    "wrap", [lambda fs: fs, lambda fs: pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(fs))]
)
def test_a_file_that_was_added_since_the_last_listing(wrap, tmp_path):
    store, folder = wrap(Remembering()), f"/{tmp_path.name}"
    for count in (1, 2):
        fsspec.filesystem("memory").pipe(f"{folder}/{count}.csv", SMALL.to_csv().encode())
        found = fm.evaluate(f"{folder}/*.csv", **TASK, filesystem=store)
        assert found.n_rows == count * len(SMALL)

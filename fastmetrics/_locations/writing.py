"""Replaces a file only once its successor is complete and on disk, and leaves no temporary file."""

import io
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from fastmetrics._locations.remote import RemotePath
from fastmetrics._locations.urls import locate


class _Terminated(BaseException):
    """SIGTERM came, and the stack unwinds before it takes effect."""


def _unwind(*_: Any) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a second one need not wait
    raise _Terminated


@contextmanager
def cleaning_up_on_sigterm() -> Iterator[None]:
    """Let ``finally`` blocks inside this one run before SIGTERM ends the process.

    Only the main thread can do so, and a handler of the program's own is left in place.
    """
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    try:
        signal.signal(signal.SIGTERM, _unwind)
        yield
    except _Terminated:
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM) from None  # process 1 ignores the signal
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def atomic_write(path: str | os.PathLike[str]) -> AbstractContextManager[IO[bytes]]:
    """Open a file that takes the place of a path or a URL only once it is completely written."""
    target = locate(path)
    return _uploading(target) if isinstance(target, RemotePath) else _renaming(target)


@contextmanager
def _uploading(target: RemotePath) -> Iterator[IO[bytes]]:
    with cleaning_up_on_sigterm(), spool() as file:
        yield file
        file.seek(0)
        target.upload(file)


def spool() -> IO[bytes]:
    """Open a file without a name, which stays in memory while it is small."""
    return tempfile.SpooledTemporaryFile(1 << 24)


@contextmanager
def _renaming(path: str) -> Iterator[IO[bytes]]:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    old = target.stat() if target.exists() else None
    temporary, mode = target.with_name(f".{secrets.token_hex(8)}.part"), 0o600 if old else 0o666
    with cleaning_up_on_sigterm():
        try:
            with open(temporary, "xb", opener=partial(os.open, mode=mode)) as file:
                yield file
                file.flush()
                if old:
                    _copy_access(old, temporary)
                os.fsync(file.fileno())
            temporary.replace(target)
            _sync_folder(target.parent)
        except OSError as error:
            error.filename = path
            raise
        finally:
            temporary.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, temporary: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # a group that this user is not in
            os.chown(temporary, -1, old.st_gid)
    temporary.chmod(old.st_mode)


def _sync_folder(folder: Path) -> None:
    """Make the rename last. Windows and some network file systems cannot, which does no harm."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_all(file: IO[bytes], content: bytes) -> None:
    """Write to an open file. One without a buffer may take only a part, as on a full disk."""
    while content:
        n_written = file.write(content)
        if n_written is None and not isinstance(file, io.RawIOBase):  # it does not count
            return
        if not n_written:
            raise OSError("the file takes no more bytes, so what was written is cut short")
        content = content[n_written:]

"""Saves states as an uncompressed NumPy ``.npz`` archive with a JSON header, and no pickle."""

import io
import json
import math
import os
import shutil
import zipfile
from typing import IO, Any

import numpy as np

from fastmetrics._accumulators.stored import Arrays, Header, require
from fastmetrics._kernels.layout import Array
from fastmetrics._locations.remote import CHUNK_BYTES, RemotePath
from fastmetrics._locations.urls import locate
from fastmetrics._locations.writing import atomic_write, spool, write_all
from fastmetrics._states.base import State, check_version, restore, take_apart

_FORMAT = "fastmetrics"
_HEADER = "header.json"
_DAMAGE = (
    zipfile.BadZipFile, EOFError, KeyError, IndexError, TypeError, AttributeError, OverflowError,
    RuntimeError, OSError, SyntaxError,
)  # fmt: skip


def save(state_or_evaluation: State, path: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write a state or an evaluation to a file that every later version can read.

    Parameters
    ----------
    state_or_evaluation : Confusion, Ranking, Residuals, Anova, Metrics, NaiveErrors or Evaluation
        What to save.
    path : path-like, URL or open binary file
        Used as given; ``.fm`` is the usual suffix. A failed write leaves an old file or object as
        it was. An open file is written from where it stands, and is left open.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fm.save(fm.Ranking().update([0, 1], [0.2, 0.9]), pathlib.Path(folder, "monday.fm"))
    """
    if not isinstance(state_or_evaluation, State):
        given = type(state_or_evaluation).__name__
        raise TypeError(f"can save a state or an evaluation, not {given}")
    header, arrays = take_apart(state_or_evaluation)
    if isinstance(path, str | os.PathLike):
        with atomic_write(path) as file:
            _write(header, arrays, file)
        return
    with spool() as file:  # an archive is written with seeks, which not every file allows
        _write(header, arrays, file)
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            write_all(_checked_open(path, "write"), chunk)
    if hasattr(path, "flush"):  # so that a full disk shows now
        path.flush()


def _checked_open(file: IO[bytes], method: str) -> IO[bytes]:
    if not hasattr(file, method) or isinstance(file, io.TextIOBase):
        wanted = "a path, a URL or a file that is open in binary mode"
        raise TypeError(f"path must be {wanted}, not {type(file).__name__}")
    return file


def _write(header: Header, arrays: Arrays, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps({"format": _FORMAT, **header}))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), (1, 0), False)


def load(path: str | os.PathLike[str] | IO[bytes]) -> Any:
    """Read what `save` wrote.

    Parameters
    ----------
    path : path-like, URL or open binary file
        One that is truncated, altered, foreign or of a newer format raises `ValueError`.

    Returns
    -------
    Confusion, Ranking, Residuals, Anova, Metrics, Evaluation or NaiveErrors

    Examples
    --------
    >>> import fastmetrics as fm
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fm.save(fm.Ranking().update([0, 1], [0.2, 0.9]), pathlib.Path(folder, "monday.fm"))
    ...     fm.load(pathlib.Path(folder, "monday.fm")).roc_auc()
    1.0
    """
    if isinstance(path, str | bytes | os.PathLike):
        is_content = isinstance(path, bytes) and 0 in path
        return load_from(locate(path if is_content else os.fsdecode(path)))
    with spool() as file:
        shutil.copyfileobj(_checked_open(path, "read"), file)
        return _load(file, "the open file")


def load_from(location: str | RemotePath) -> Any:
    """Do as `load` for a path that has been located."""
    with spool() if isinstance(location, RemotePath) else open(location, "rb") as file:
        if isinstance(location, RemotePath):
            location.download(file)
        return _load(file, str(location))


def _load(file: IO[bytes], name: str) -> Any:
    try:
        return _read(file)
    except ValueError as error:
        reason = str(error)
    except _DAMAGE as error:
        reason = f"it is truncated, damaged or not a fastmetrics file ({error})"
    raise ValueError(f"cannot load {name}: {reason}")


def _read(file: IO[bytes]) -> Any:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if _HEADER not in archive.namelist():
            raise ValueError("it is not a fastmetrics file")
        # Nothing is compressed, so no honest archive needs more memory than its own size.
        require(all(own.compress_type == zipfile.ZIP_STORED for own in members), "compression")
        require(sum(member.file_size for member in members) <= file.seek(0, os.SEEK_END), "sizes")
        header = json.loads(archive.read(_HEADER))
        if header.pop("format") != _FORMAT:
            raise ValueError("it is not a fastmetrics file")
        check_version(header)
        others = (member for member in members if member.filename != _HEADER)
        arrays = {own.filename.removesuffix(".npy"): _read_array(archive, own) for own in others}
    return restore(header, arrays)


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    content = archive.read(member)  # checks the CRC before anything is parsed
    stream = io.BytesIO(content)
    require(np.lib.format.read_magic(stream) == (1, 0), member.filename)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.kind in "iuf" and not fortran, member.filename)
    require(math.prod(shape) * dtype.itemsize == len(content) - stream.tell(), member.filename)
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)

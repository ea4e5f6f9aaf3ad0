"""A path in a file system of PyArrow's, with as much of `pathlib.Path` as the readers use."""

import io
import math
import mimetypes
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from glob import has_magic
from pathlib import PurePosixPath
from typing import IO, Any, Self

from fastmetrics._locations.credentials import is_url, scrubbed, shown

CHUNK_BYTES = 1 << 22

_DENIED = re.compile(r"(ACCESS|PERMISSION)_DENIED|\b40[13]\b")


def hidden_failure(error: Exception) -> OSError | None:
    """Return what lies behind a FileNotFoundError, which fsspec raises for any failure of HTTP."""
    cause = error.__cause__
    if not isinstance(error, FileNotFoundError) or isinstance(cause, FileNotFoundError | None):
        return None
    if isinstance(status := getattr(cause, "status", None), int):
        return None if status in (404, 410) else OSError(f"the server answered HTTP {status}")
    is_failure = isinstance(cause, OSError) or type(cause).__module__.startswith("aiohttp")
    return OSError(str(cause) or type(cause).__name__) if is_failure else None


@dataclass(frozen=True, order=True, repr=False)
class RemotePath:
    """The paths that come from one share its listings, since each request takes a round trip."""

    prefix: str  # what messages put before the key
    key: str  # as the file system names it
    filesystem: Any = field(compare=False)
    url: str = field(compare=False)  # as it was given, with any credentials
    listings: dict[str, dict[str, bool]] = field(compare=False, default_factory=dict)
    """For each folder that has been listed, whether each name in it is a folder too."""

    def __repr__(self) -> str:
        return self.prefix + shown(self.key)  # over HTTP, the key is the whole URL

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=f"{self.key.removesuffix('/')}/{name}" if self.key else name)

    @property
    def parts(self) -> tuple[str, ...]:
        """The names from the root on."""
        return PurePosixPath(shown(self.key)).parts

    @property
    def name(self) -> str:
        """The last of them."""
        return PurePosixPath(shown(self.key)).name

    @property
    def parent(self) -> Self:
        """The folder that holds it."""
        folder, slash, _ = self.key.rpartition("/")
        return replace(self, key=folder or slash)

    @property
    def parents(self) -> list[Self]:
        """The folders above it, without the root."""
        return [self.parent, *self.parent.parents] if self.parent.key.strip("/") else []

    def resolve(self) -> Self:
        """Return the path itself: links are the file system's own affair."""
        return self

    @contextmanager
    def rewrite_errors(self, verb: str) -> Iterator[None]:
        """Word any failure of the file system or its client, and leave credentials out."""
        try:
            yield
        except Exception as raised:
            error = hidden_failure(raised) or raised
            reason = scrubbed(str(error), self.url)
            is_ours = type(error) is ValueError or type(error).__module__.startswith("fastmetrics")
            if isinstance(error, MemoryError | ImportError) or (is_ours and reason == str(error)):
                raise
            kinds = (ValueError, FileNotFoundError, PermissionError)
            kind = next((kind for kind in kinds if isinstance(error, kind)), OSError)
            kind = PermissionError if kind is OSError and _DENIED.search(reason) else kind
            reason = "there is no such file" if kind is FileNotFoundError else reason
            raise kind(f"cannot {verb} {self}: {reason or type(error).__name__}") from None

    def _kind(self) -> bool | None:
        """Return True for a folder, False for a file, and None for nothing."""
        from pyarrow.fs import FileSelector

        if self.key in self.listings:
            return True
        if (names := self.listings.get(self.parent.key)) is not None:
            return names.get(self.name)
        with self.rewrite_errors("reach"):
            info = self.filesystem.get_file_info(self.key)
        if info.type.name == "File" and info.size == 0 and not is_url(self.key):
            with suppress(OSError):  # some writers leave an empty object beside its folder
                inside = self.filesystem.get_file_info(FileSelector(self.key))
                if any(own.path.strip("/") != info.path.strip("/") for own in inside):
                    return True
        kind: str = info.type.name
        return None if kind == "NotFound" else kind == "Directory"

    def modified(self) -> float:
        """Return when a file was written, in seconds, or NaN if the file system does not say."""
        with self.rewrite_errors("reach"):
            nanoseconds = self.filesystem.get_file_info(self.key).mtime_ns
        return math.nan if nanoseconds is None else float(nanoseconds / 1e9)

    def exists(self) -> bool:
        """Say whether anything has this name."""
        return self._kind() is not None

    def is_dir(self) -> bool:
        """Say whether it is a folder."""
        return bool(self._kind())

    def iterdir(self, ahead: bool = True) -> list[Self]:
        """Return what a folder holds. With `ahead`, one listing serves all folders below too."""
        from pyarrow.fs import FileSelector

        if self.key not in self.listings:
            with self.rewrite_errors("list"):
                found = self.filesystem.get_file_info(FileSelector(self.key, recursive=ahead))
            self.listings[self.key] = {}
            for info in found:
                self._check_name(info.path)
                *folders, name = info.path.removeprefix((self / "").key).strip("/").split("/")
                folder = self
                for inner in folders:  # an object store need not list these themselves
                    self.listings[folder.key][inner] = True
                    self.listings.setdefault((folder := folder / inner).key, {})
                names = self.listings[folder.key]
                names[name] = names.get(name) or info.type.name == "Directory"
        return [self / name for name in self.listings[self.key] if name]

    def _check_name(self, listed: str) -> None:
        """Refuse a key with two slashes in a row. S3 lists the folder between them as this one."""
        is_itself = listed == self.key and self.filesystem.type_name == "s3"
        if is_itself or "//" in shown(listed).removeprefix(shown(self.key).removesuffix("/")):
            name = shown(listed) + ("//..." if is_itself else "")
            raise ValueError(
                f"cannot read {self}: it holds {name!r}, and a name with two slashes in a row "
                "cannot be opened; rename that object"
            )

    def glob(self, pattern: str) -> Iterator[Self]:
        """Yield what fits a pattern below this folder."""
        first, _, rest = pattern.partition("/")
        if first == "**":
            yield from self.glob(rest) if rest else [self]
            found, rest = self.iterdir(), pattern
        elif has_magic(first):
            found = [path for path in self.iterdir(ahead=False) if fnmatchcase(path.name, first)]
        else:
            found = [self / first] if (self / first).exists() else []
        for path in found:
            if rest and path.is_dir():
                yield from path.glob(rest)
            elif rest in ("", "**"):
                yield path

    def matches(self) -> list[Self]:
        """Return what fits this path as a pattern, in order."""
        fixed = next((p for p in self.parents if not has_magic(p.key)), None)
        fixed = fixed or replace(self, key="/" if self.key.startswith("/") else "")
        if not has_magic(shown(self.key)) or (fixed.key and not fixed.is_dir()):
            return []
        return sorted(set(fixed.glob(self.key.removeprefix(fixed.key).lstrip("/"))))

    def download(self, file: IO[bytes]) -> None:
        """Copy its bytes to an open file."""
        with self.rewrite_errors("read"), self.filesystem.open_input_stream(self.key, None) as data:
            shutil.copyfileobj(data, file, CHUNK_BYTES)

    @contextmanager
    def _temporary_copy(self, file: IO[bytes]) -> Iterator[str]:
        """Upload beside this path, since a stream that breaks off still commits what it has."""
        if self.is_dir():
            raise ValueError(f"cannot write {self}: it is a folder")
        temporary = (self.parent / f".{secrets.token_hex(8)}.part").key
        metadata = {"Content-Type": mimetypes.guess_type(self.name)[0] or "application/zip"}
        with self.rewrite_errors("write"):
            try:
                with self.filesystem.open_output_stream(temporary, None, None, metadata) as stream:
                    shutil.copyfileobj(file, stream, CHUNK_BYTES)
                size = self.filesystem.get_file_info(temporary).size
                if size not in (None, file.tell()):
                    raise OSError(f"only {size:,} of its {file.tell():,} bytes were stored")
                yield temporary
            except BaseException:
                with suppress(Exception):
                    self.filesystem.delete_file(temporary)
                raise

    def upload(self, file: IO[bytes]) -> None:
        """Put the bytes of an open file here, or else leave what is here."""
        with self._temporary_copy(file) as temporary:
            self.filesystem.move(temporary, self.key)

    def check_writable(self) -> None:
        """Try all that `upload` does but the last step."""
        with self._temporary_copy(io.BytesIO()) as temporary:
            self.filesystem.delete_file(temporary)

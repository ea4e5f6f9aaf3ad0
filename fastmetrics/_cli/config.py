"""Turns the TOML file of ``--config`` into words of the command line."""

import tomllib
from collections.abc import Collection, Iterator
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from fastmetrics._cli.options import Option, options_of
from fastmetrics._inputs.decoding import decoded

_MOST_BYTES = 1 << 20


def words_of(path: str, command: str, replaced: Collection[str]) -> list[str]:
    """Return the options in a file, but for the flags that the command line has `replaced`."""
    with Path(path).open("rb") as file:
        if len(content := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
            raise ValueError("it is larger than 1 MiB, which is the limit")
    options, words = options_of(command), list[str]()
    del options["--config"]
    for key, value in tomllib.loads(decoded(content)).items():
        if (flag := f"--{key}") not in options:
            raise ValueError(f"{key!r} is no option of {command}{_hint(flag, options)}")
        own = list(_words(options[flag], value))
        words += [] if flag in replaced else own
    return words


def _hint(flag: str, flags: Collection[str]) -> str:
    if flag in ("--path", "--paths", "--data"):
        return "; name the data on the command line"
    close = get_close_matches(flag, flags, 1, 0.75)
    return f"; did you mean {close[0][2:]!r}?" if close else ""


def _words(option: Option, given: Any) -> Iterator[str]:
    key = option.flag[2:]
    if option.is_switch:
        if not isinstance(given, bool):
            raise ValueError(f"{key} takes true or false, not {given!r:.60}")
        yield from [option.flag] if given else []
        return
    for value in given if isinstance(given, list) else [given]:
        if not isinstance(value, str | int | float | date):
            raise ValueError(
                f"{key} takes text or a number as on the command line, or a list of those, as in "
                f"fill = ['country=unknown']; not {value!r:.60}"
            )
        yield f"{option.flag}={str(value).lower() if isinstance(value, bool) else value}"

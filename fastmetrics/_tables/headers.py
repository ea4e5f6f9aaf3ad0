"""Matches the names that a user gives to the columns that a table has."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from fastmetrics._inputs.errors import listing


def folded(name: Any) -> str:
    """Return a name without its case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find_column(name: str, present: Sequence[Any], where: str) -> int:
    """Return the index of a column: the one of that exact name, or else of that folded name."""
    matches = [i for i, other in enumerate(present) if other == name]
    matches = matches or [i for i, other in enumerate(present) if folded(other) == folded(name)]
    if len(matches) > 1:
        raise ValueError(f"{where} has {len(matches)} columns that could be {name!r}")
    if not matches:
        raise ValueError(f"{where} has no column {name!r}; its columns are {listing(present, 50)}")
    return matches[0]


def actual_names(names: list[str], present: Sequence[Any], where: str) -> dict[str, Any]:
    """Return what the table calls each of these columns."""
    return {name: present[find_column(name, present, where)] for name in names}


def absent_from(present: Sequence[Any], constants: dict[str, str]) -> dict[str, str]:
    """Return the values of folder names for which the file has no column of its own."""
    return {
        name: value for name, value in constants.items() if folded(name) not in map(folded, present)
    }

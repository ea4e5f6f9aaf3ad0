"""Matches the names that a user gives to the columns that a table has."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from fastmetrics._inputs.errors import listing


def folded(name: Any) -> str:
    """Return a name without its case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def _places(names: Iterable[Any]) -> dict[Any, list[int]]:
    places: dict[Any, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    return places


def find_copies(
    names: list[str], present: Sequence[Any], where: str, optional: Collection[str] = ()
) -> dict[str, list[int]]:
    """Return the indices of each column: those of its exact name, or else of its folded name."""
    indices, exact, loose = {}, _places(present), None
    for name in names:
        if not (matches := exact.get(name, [])):
            loose = loose or _places(map(folded, present))
            matches = loose.get(folded(name), [])
        if matches:
            indices[name] = matches
        elif name not in optional:
            raise no_column(name, present, where)
    return indices


def find_columns(
    names: list[str], present: Sequence[Any], where: str, optional: Collection[str] = ()
) -> dict[str, int]:
    """Do the same for a reader that cannot compare copies of a column, and so refuses them."""
    copies = find_copies(names, present, where, optional)
    for name, own in copies.items():
        if len(own) > 1:
            raise ValueError(several_columns(name, len(own), where))
    return {name: own[0] for name, own in copies.items()}


def several_columns(name: str, n_copies: int, where: str) -> str:
    """Start the message about a name that several columns have."""
    return f"{where} has {n_copies} columns that could be {name!r}"


def actual_names(
    names: list[str], present: Sequence[Any], where: str, optional: Collection[str] = ()
) -> dict[str, Any]:
    """Return what the table calls each of these columns."""
    return {name: present[i] for name, i in find_columns(names, present, where, optional).items()}


def no_column(name: str, present: Sequence[Any], where: str) -> ValueError:
    """Word the error for a column that a table lacks."""
    message = f"{where} has no column {name!r}; its columns are {listing(present, 50)}"
    if ":" in name and name.rpartition(":")[0] in present:
        message += (
            ". After a colon, a key takes hour, day, week, month, quarter or year, or else up to "
            "1,000 ascending edges of bins, as in 'amount:10,50,200'"
        )
    elif re.split("[+,:]", name)[0] in present:
        message += ". To cross keys, give a list of them, or repeat the option"
    return ValueError(message)

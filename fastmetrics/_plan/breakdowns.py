"""Breakdowns: how arguments name them, and how one is rolled up to another."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any, TypeAlias

from fastmetrics._accumulators.described import subclasses
from fastmetrics._inputs.errors import RowError, listing
from fastmetrics._inputs.groups import Groups, Keys
from fastmetrics._inputs.options import column_names
from fastmetrics._kernels.layout import Array
from fastmetrics._plan.keys import Key

MAX_BREAKDOWNS = 100

Breakdown: TypeAlias = tuple[Key, ...]
"""Keys that are crossed. With none, all rows are one group."""


def parse_key(text: str) -> Key:
    """Read one entry of `by`."""
    return next(filter(None, (kind.parse(text) for kind in subclasses(Key)[::-1])))


def parse_breakdown(by: Any, known: Iterable[Key] = (), keyword: str = "by") -> Breakdown:
    """Read the argument `by`. A name that one of the `known` keys has stands for that key."""
    if by is None or (isinstance(by, Sized) and not len(by)):
        return ()
    by_name = {key.name: key for key in known}
    return tuple(by_name.get(text) or parse_key(text) for text in column_names(keyword, by))


def parse_breakdowns(by: Any, several: Any, known: Iterable[Key] = ()) -> tuple[Breakdown, ...]:
    """Read the arguments `by` and `breakdowns`, of which at most one is given."""
    if several is None:
        return (parse_breakdown(by, known),)
    if by is not None:
        raise ValueError("give by or breakdowns, but not both; a list in breakdowns crosses keys")
    entries, known = [several] if isinstance(several, str) else several, list(known)
    if not isinstance(entries, list | tuple):
        raise TypeError(f"breakdowns must be a list, not {type(several).__name__}")
    if not 0 < len(entries) <= MAX_BREAKDOWNS:
        raise ValueError(f"breakdowns must list 1 to {MAX_BREAKDOWNS} of them, not {len(entries)}")
    found = tuple(parse_breakdown(entry, known, "breakdowns") for entry in entries)
    if () in found:
        raise ValueError("breakdowns has an entry with no key; all rows are reported anyway")
    if twice := [title_of(own) for place, own in enumerate(found) if own in found[:place]]:
        raise ValueError(f"breakdowns lists {twice[0]!r} twice")
    return found


def names_of(breakdown: Breakdown) -> tuple[str, ...]:
    """Undo `parse_breakdown`."""
    return tuple(key.name for key in breakdown)


def title_of(breakdown: Breakdown) -> str:
    """Return what the field `breakdown` of a report calls it."""
    return title_of_keys(names_of(breakdown))


def title_of_keys(names: Iterable[str]) -> str:
    """Do as `title_of`, given the names of its keys."""
    return "+".join(names)


def follows_from(wanted: Breakdown, own: Breakdown) -> bool:
    """Say whether segments by some keys can be added up to those by others."""
    return all(_derived(key, own, Groups.empty(len(own)), {}) for key in wanted)


def not_kept(wanted: Breakdown, kept: Iterable[Breakdown]) -> str:
    """Say that none of some breakdowns adds up to the one that is wanted."""
    titles = listing(title_of(own) for own in kept if own) or "no column"
    return f"has no segments that add up to {title_of(wanted)!r}, only segments by {titles}"


def coarser_groups(
    groups: Groups, own: Breakdown, wanted: Breakdown, zones: Mapping[str, str]
) -> tuple[Groups, Array]:
    """Return the groups of a breakdown that `follows_from` theirs, and the place of each there."""
    if not wanted:
        return groups.coarser(())
    try:
        found = [keys for key in wanted if (keys := _derived(key, own, groups, zones))]
    except RowError as error:  # its row is a segment, and means nothing to the user
        problem = f"{error.argument!r} has {error.cause.rstrip(',')}"
        raise ValueError(f"cannot add segments up to {title_of(wanted)!r}: {problem}") from None
    columns = (k.values if k.codes is None else k.values.take(k.codes) for k in found)
    return Groups(tuple(columns), tuple(keys.order for keys in found)).in_order()


def _derived(key: Key, own: Breakdown, groups: Groups, zones: Mapping[str, str]) -> Keys | None:
    candidates = sorted(zip(own, *groups, strict=True), key=lambda found: found[0] != key)
    found = (
        key.from_finer(k, Keys(x, None, order, zones.get(k.name))) for k, x, order in candidates
    )
    return next(filter(None, found), None)

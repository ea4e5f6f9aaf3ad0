"""The keys of breakdowns. A kind of key is a subclass of `Key`, and needs nothing elsewhere."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from fastmetrics._accumulators.described import Described, subclasses
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.groups import Groups, Keys
from fastmetrics._inputs.options import column_names
from fastmetrics._io.request import Column, Role
from fastmetrics._io.segments import read_keys
from fastmetrics._kernels.layout import Array


@dataclass(frozen=True)
class Key(Described, saved_as="column", parameters=("column",)):
    """Makes a segment of each value of a column. Subclasses make segments in other ways."""

    column: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Return the key that an entry of `by` stands for, or None if it is of another kind."""
        return cls(text)

    @property
    def name(self) -> str:
        """What reports and `by` call it."""
        return self.column

    @property
    def source(self) -> Column:
        """The column that it reads."""
        return Column(self.column, Role.KEY)

    def read(self, values: Any) -> Keys:
        """Return the key of each row, or raise `RowError`."""
        return read_keys(values, self.column)

    def from_finer(self, finer: "Key", keys: Keys) -> Keys | None:
        """Derive this key's values from those of `finer`, or return None if that cannot be done."""
        return keys if finer == self else None


Breakdown: TypeAlias = tuple[Key, ...]
"""Keys that are crossed. With none, all rows are one group."""


def parse_breakdown(by: Any) -> Breakdown:
    """Read the argument `by`."""
    if by is None or (isinstance(by, Sized) and not len(by)):
        return ()
    kinds, texts = subclasses(Key)[::-1], column_names("by", by)
    return tuple(next(filter(None, (kind.parse(text) for kind in kinds))) for text in texts)


def names_of(breakdown: Breakdown) -> tuple[str, ...]:
    """Undo `parse_breakdown`."""
    return tuple(key.name for key in breakdown)


def lacking(wanted: Breakdown, own: Breakdown) -> list[str]:
    """Name the keys that do not follow from those of another breakdown."""
    return [key.name for key in wanted if _derived(key, own, Groups.empty(len(own))) is None]


def coarser_groups(groups: Groups, own: Breakdown, wanted: Breakdown) -> tuple[Groups, Array]:
    """Return the groups of a coarser breakdown, and the place of each of these among them."""
    if not wanted:
        return groups.coarser(())
    found = [keys for key in wanted if (keys := _derived(key, own, groups))]
    if len(found) < len(wanted):
        raise ValueError(
            f"by names {listing(lacking(wanted, own))}, but the evaluation has segments by "
            f"{listing(names_of(own)) or 'no column'}; evaluate again to break it down further"
        )
    columns = (values if codes is None else values.take(codes) for values, codes, _ in found)
    return Groups(tuple(columns), tuple(keys.order for keys in found)).in_order()


def _derived(key: Key, own: Sequence[Key], groups: Groups) -> Keys | None:
    candidates = zip(own, groups.columns, groups.orders, strict=True)
    found = (key.from_finer(finer, Keys(keys, None, order)) for finer, keys, order in candidates)
    return next(filter(None, found), None)

"""The segments of a report: those of each breakdown, numbered one after the other."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.keys import join_keys, joint_order
from fastmetrics._kernels.grouped import offsets_of
from fastmetrics._kernels.layout import Array


class KeyColumn(NamedTuple):
    """The values of one key, and the place of each segment's among them, or -1 if it has none."""

    name: str
    keys: Array
    order: list[Any]
    places: Array


class Segments(NamedTuple):
    """The names of each breakdown's keys, and its groups. All rows together are no segment."""

    by: tuple[tuple[str, ...], ...] = ()
    groups: tuple[Groups, ...] = ()

    @property
    def offsets(self) -> Array:
        """The number of each breakdown's first segment, and then the number of segments."""
        return offsets_of(np.array([own.size for own in self.groups], np.int64))

    def breakdown_of(self, which: Array) -> Array:
        """Return the place of the breakdown of each of some segments."""
        places: Array = self.offsets.searchsorted(which, "right") - 1
        return places

    def names(self, which: Array) -> list[Any]:
        """Return what rows call some segments."""
        if len(self.groups) == 1:
            return self.groups[0].names(which)
        places, pairs = self.breakdown_of(which), zip(self.groups, self.offsets, strict=False)
        each = [iter(own.names(which[places == i] - first)) for i, (own, first) in enumerate(pairs)]
        return [next(each[place]) for place in places.tolist()]

    def key_columns(self) -> Iterator[KeyColumn]:
        """Yield each key once, though several breakdowns may have it."""
        offsets = self.offsets
        for name in dict.fromkeys(name for names in self.by for name in names):
            runs, order, places = list[Array](), list[Any](), np.full(offsets[-1], -1)
            for index, (names, (columns, orders)) in enumerate(zip(*self, strict=True)):
                if name in names:
                    keys, first = columns[names.index(name)], sum(map(len, runs))
                    places[offsets[index] : offsets[index + 1]] = first + np.arange(len(keys))
                    runs, order = [*runs, keys], joint_order(order, orders[names.index(name)])
            yield KeyColumn(name, runs[0] if len(runs) == 1 else join_keys(runs), order, places)


def values_of(segment: Any) -> list[Any]:
    """Return a segment's value of each key. A row has a list only if there are several keys."""
    return segment if isinstance(segment, list) else [segment]

"""Key columns as dense codes and back, with no Python object for a group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.keys import (
    in_standard_type,
    join_keys,
    joint_order,
    objects,
    segment_names,
)
from fastmetrics._inputs.numbering import Numbered, TooMany, joint_codes, number_integers, regrouped
from fastmetrics._inputs.texts import Texts, texts_of_objects
from fastmetrics._inputs.twin_keys import warn_of_twin_texts
from fastmetrics._kernels import encoding, grouped
from fastmetrics._kernels.layout import Array, Codes

MAX_SEGMENTS = MAX_UNITS = 20_000_000
MAX_QUERIES = 1_000_000_000


class Keys(NamedTuple):
    """A column of keys: `values` itself, or those that `codes` point to. Some may be unused."""

    values: Array
    codes: Array | None
    order: list[Any]  # the names of its categories, if they have an order
    zone: str | None = None  # of times that a roll-up finds in UTC; "" if they had none


class Groups(NamedTuple):
    """The keys of each group, sorted by the first column and then the next.

    Ordered categories come first, then numbers, then text. With no columns there is one group.
    """

    columns: tuple[Array, ...] = ()
    orders: tuple[list[Any], ...] = ()

    @property
    def size(self) -> int:
        """The number of groups."""
        return len(self.columns[0]) if self.columns else 1

    @classmethod
    def empty(cls, n_columns: int) -> "Groups":
        """Return the groups of no rows."""
        return cls((np.empty(0, np.int64),) * n_columns, tuple([] for _ in range(n_columns)))

    @staticmethod
    def limit() -> tuple[int, str]:
        """Return how many groups there may be, and what to say of more."""
        return MAX_SEGMENTS, (
            "by gives more than {:,} segments, which is the limit; "
            "is it an identifier or a continuous value?"
        )

    @classmethod
    def encode(cls, columns: Sequence[Keys]) -> "Grouping":
        """Group some rows by one or more columns."""
        orders = tuple(column.order for column in columns)
        if not len(columns[0].values if columns[0].codes is None else columns[0].codes):
            nothing = np.empty(0, np.int64)
            return Grouping(cls((nothing,) * len(columns), orders), Codes(nothing, 0), nothing)
        most, refusal = cls.limit()
        try:
            first, *others = (_number(column, most) for column in columns)
            keys, codes, sizes = [first.values], first.codes, first.sizes
            for other in others:
                joint = joint_codes(codes, other.codes)
                pairs, codes, sizes = number_integers(joint, most)
                earlier, own = np.divmod(pairs, len(other.values))
                keys = [*(column.take(earlier) for column in keys), other.values.take(own)]
        except TooMany:
            raise ValueError(refusal.format(most)) from None
        return Grouping(cls(tuple(keys), orders), codes, sizes)

    @classmethod
    def union(cls, parts: Sequence["Groups"]) -> tuple["Groups", list[Array]]:
        """Return all the groups, and for each part the places that its own have among them."""
        orders = parts[0].orders
        for part in parts[1:]:
            orders = tuple(map(joint_order, orders, part.orders))
        filled = [part for part in parts if part.size]
        if not orders or not filled:
            return cls(parts[0].columns, orders), [np.arange(part.size) for part in parts]
        columns = zip(*(part.columns for part in filled), strict=True)
        groups, places = cls(tuple(map(join_keys, columns)), orders).in_order()
        for keys in groups.columns if len(filled) > 1 else ():
            if isinstance(keys, Texts):
                warn_of_twin_texts(keys)
        return groups, np.split(places, np.cumsum([part.size for part in parts[:-1]], dtype=int))

    def in_order(self) -> tuple["Groups", Array]:
        """Sort keys that may repeat, and return the place of each too."""
        if not self.columns:
            return self, np.zeros(1, np.int64)
        groups, codes, _ = self.encode([Keys(c, None, o) for c, o in zip(*self, strict=True)])
        places = np.empty(self.size, np.int64)
        return groups, grouped.write_codes(codes, places) if codes and self.size else places

    def coarser(self, kept: Sequence[int]) -> tuple["Groups", Array]:
        """Return the groups of some of the columns, and the place of each of these among them."""
        if not kept:
            return Groups(), np.zeros(self.size, np.int64)
        columns = tuple(self.columns[i] for i in kept)
        return Groups(columns, tuple(self.orders[i] for i in kept)).in_order()

    def names(self, which: Array | slice = slice(None)) -> list[Any]:
        """Return what rows call some groups: a value, or for several columns a list."""
        names = [segment_names(column[which]) for column in self.columns]
        return names[0] if len(names) == 1 else list(map(list, zip(*names, strict=True)))


_ONE_GROUP = Groups()


class Grouping(NamedTuple):
    """How some rows fall into groups."""

    groups: Groups
    codes: Codes | None  # the group of each row; None if no column names groups
    sizes: Array  # the rows of each group

    @classmethod
    def of_all(cls, n_rows: int) -> "Grouping":
        """Put all rows in one group."""
        return cls(_ONE_GROUP, None, np.array([n_rows], np.int64))


class Queries(Groups):
    """The keys of queries, of which there may be many more."""

    @staticmethod
    def limit() -> tuple[int, str]:
        return MAX_QUERIES, "query gives more than {:,} queries, the limit of one call"


class UnitKeys(Groups):
    """The keys of the units that a metric is averaged over, or of series."""

    @staticmethod
    def limit() -> tuple[int, str]:
        return MAX_UNITS, "average_over or by gives more than {:,} units, which is the limit"


def crossed(first: Codes, second: Codes) -> Grouping:
    """Group some rows by two sets of codes, which then serve as the keys."""
    pairs, codes, sizes = number_integers(joint_codes(first, second), len(first.array))
    return Grouping(Groups(np.divmod(pairs, second.n_groups), ([], [])), codes, sizes)


def _number(column: Keys, most: int) -> Numbered:
    """Give the keys that occur codes, in their order."""
    values, codes = column.values, column.codes
    if codes is None and isinstance(values, Texts):
        codes, values = values.numbered()
    elif codes is None and values.dtype == object:
        codes, names = encoding.encode_objects(values)
        values = objects(names)
    if codes is None:
        numbered = _number_values(values, most)
        if values.dtype.kind == "i" and not column.order:
            return numbered
    else:
        numbered = number_integers(codes, most)
        are_all_used = len(numbered.values) == len(values)
        numbered = numbered._replace(
            values=values if are_all_used else values.take(numbered.values)
        )
    distinct, places = _sort(numbered.values, column.order)
    if places is None:
        return numbered
    sizes = np.bincount(places, numbered.sizes).astype(np.int64)
    return Numbered(distinct, regrouped(numbered.codes, places, len(distinct)), sizes)


def _number_values(values: Array, most: int) -> Numbered:
    """Tell floats and times apart by their bits."""
    kind = values.dtype.kind
    if kind in "fMm":
        values = np.add(values, 0.0, dtype=np.float64) if kind == "f" else values  # -0.0 is 0.0
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    numbered = number_integers(values.view(np.int64) if kind in "fMm" else values, most)
    found = numbered.values
    found = found.astype(bool) if kind == "b" else found
    found = found.view(values.dtype if kind in "fMm" else np.uint64) if kind in "fMmu" else found
    return numbered._replace(values=in_standard_type(found))


def _sort(keys: Any, order: list[Any]) -> tuple[Any, Array | None]:
    """Return the distinct keys in order, and the place of each given one; None if nothing moves."""
    if keys.dtype != object and not order:
        are_sorted = (keys[:-1] < keys[1:]).all()
        return (keys, None) if are_sorted else np.unique(keys, return_inverse=True)
    if keys.dtype == object and not order:
        texts = keys if isinstance(keys, Texts) else texts_of_objects(keys)
        if texts is not None:
            return texts.in_order()
    if keys.dtype == object:
        codes, names = encoding.encode_objects(np.asarray(keys))
        distinct = objects(names)
    else:
        distinct, codes = np.unique(keys, return_inverse=True)
        names = segment_names(distinct)
    if order or set(map(type, names)) != {str}:
        ranks = {str(name): rank for rank, name in enumerate(order)}
        names = [(ranks.get(str(name), len(ranks)), type(name) is str, name) for name in names]
    ranking = np.array(sorted(range(len(names)), key=names.__getitem__))
    places = np.empty_like(ranking)
    places[ranking] = np.arange(len(ranking))
    return distinct.take(ranking), places.take(codes)

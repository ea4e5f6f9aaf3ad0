"""One metric over some groups, with all that its interval will need."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._estimates import jackknife
from fastmetrics._estimates.jackknife import Replicates
from fastmetrics._inputs.errors import holding_undefined
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.labels import label_array, unite
from fastmetrics._kernels import long_arrays
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._metrics.recipes import Recipe, description
from fastmetrics._results import Interval

Bounds: TypeAlias = tuple[Floats, Floats]
"""Binning bounds: the least and the most that a number can be, once `max_bins` merged scores."""

RANKING_LEVEL = 0.95
"""The level of the intervals by which segments are ranked, whatever the report's own."""

_PLAIN = description(np.asarray)


class Index(NamedTuple):
    """What each value of an estimate is about: a group, or one class of a group."""

    groups: Groups
    group: Array  # the place of each value's group among `groups`; they ascend
    labels: Array | None = None  # each value's class; they ascend within a group
    covers_classes: bool = False  # whether each value sums up three or more classes

    @classmethod
    def of_groups(cls, groups: Groups, covers_classes: bool = False) -> "Index":
        """Describe one value for each group."""
        return cls(groups, long_arrays.arange(groups.size), None, covers_classes)

    def select(self, which: Array) -> "Index":
        """Describe some of the values."""
        labels = None if self.labels is None else self.labels[which]
        return self._replace(group=self.group[which], labels=labels)

    def places_in(self, other: "Index", group_places: Array | None = None) -> Array:
        """Find each value's counterpart in another index, or -1.

        `group_places` gives the place of each group among the other's, if they differ.
        """
        group = self.group if group_places is None else group_places.take(self.group)
        if self.labels is None or other.labels is None or not len(group):
            return group
        own, theirs = (label_array(labels.tolist()) for labels in (self.labels, other.labels))
        union = unite(np.unique(own), np.unique(theirs), "a model and its baseline")[0]
        wanted = group * len(union) + union.searchsorted(own)
        known = other.group * len(union) + union.searchsorted(theirs)
        places = known.searchsorted(wanted)
        return np.where(np.append(known, -1)[places] == wanted, places, -1)


class Ends(NamedTuple):
    """A confidence interval. Where its ends have binning bounds, they show the outer ones."""

    low: Floats
    high: Floats
    low_bounds: Bounds | None = None
    high_bounds: Bounds | None = None

    @classmethod
    def around(cls, interval: Interval, bounds: Bounds | None) -> "Ends":
        """Let the ends move as far as the estimate can within its bounds."""
        value, low, high = interval
        if bounds is None:
            return cls(low, high)
        down, up = (bound - value for bound in bounds)
        return cls(low + down, high + up, (low + down, low + up), (high + down, high + up))

    def clip(self, least: float, most: float) -> "Ends":
        """Keep the ends within the range of the metric."""
        return self._replace(low=self.low.clip(least, most), high=self.high.clip(least, most))


@dataclass(eq=False)
class Estimate:
    """The values of one metric. Intervals are computed last, when a level is asked for."""

    index: Index
    value: Array
    recipe: Recipe = _PLAIN
    is_integer: bool = False
    bounds: Bounds | None = None
    replicates: Replicates | None = None
    interval: Callable[[float], Ends] | None = None  # by level, in place of the jackknife's
    blank: Array | None = None  # marks the values that have no meaning, and so are NaN
    _ends: dict[float, Ends] = field(default_factory=dict, init=False)

    @property
    def has_interval(self) -> bool:
        """Whether `ends` has anything to say, if only that they are undefined."""
        return bool(self.interval or self.replicates)

    def ends(self, level: float) -> Ends:
        """Return the confidence interval."""
        if level not in self._ends:
            with quietly(), holding_undefined():
                self._ends[level] = (self.interval or self._from_replicates)(level)
        return self._ends[level]

    def _from_replicates(self, level: float) -> Ends:
        if self.replicates is None:
            return self.undefined_ends(level)
        facts = self.value, self.replicates, self.recipe, level, self.index.covers_classes
        return Ends.around(jackknife.interval(*facts), self.bounds).clip(*self.recipe.range)

    def undefined_ends(self, _level: float) -> Ends:
        """Serve as the `interval` of an estimate that has no valid one."""
        return Ends(*np.full((2, len(self.value)), np.nan))

    def sampling_interval(self, level: float) -> Interval:
        """Return the interval without the part that the binning bounds add."""
        (low, high, *_), (least, most) = self.ends(level), self.bounds or (self.value,) * 2
        return Interval(self.value, low + (self.value - least), high - (most - self.value))

    def take(self, places: Array, index: Index) -> "Estimate":
        """Return the values at some places as those of another index. The place -1 gives NaN."""
        has_gaps = places.min(initial=0) < 0

        def taken(x: Any) -> Any:
            if isinstance(x, tuple):
                return getattr(x, "_make", tuple)(map(taken, x))
            if callable(x):
                return lambda level: taken(x(level))
            if not isinstance(x, np.ndarray):
                return x
            if has_gaps:
                x = np.concatenate([x, np.full((*x.shape[:-1], 1), np.nan)], axis=-1)
            return x.take(places, axis=-1)

        parts = self.bounds, self.replicates, self.ends if self.has_interval else None
        return Estimate(index, taken(self.value), self.recipe, self.is_integer, *taken(parts))

    def detached(self, levels: Iterable[float]) -> "Estimate":
        """Let go of the curves that an interval reads. Without replicates, keep some `levels`."""
        if self.replicates or not self.interval:
            return replace(self, interval=None)
        return replace(self, interval={level: self.ends(level) for level in levels}.__getitem__)

    @classmethod
    def joined(cls, parts: Sequence["Estimate"], index: Index) -> "Estimate":
        """Put estimates of one metric end to end."""

        def interval(level: float) -> Ends:
            return Ends(*np.hstack([own.ends(level)[:2] for own in parts]))

        first = parts[0]
        result = cls(index, np.hstack([own.value for own in parts]), first.recipe, first.is_integer)
        result.interval = interval if first.has_interval else None
        if any(own.bounds for own in parts):
            least, most = np.hstack([own.bounds or (own.value, own.value) for own in parts])
            result.bounds = least, most
        if each := [own.replicates for own in parts if own.replicates]:
            values = np.hstack([own.values for own in each])
            size = np.hstack([own.effective_size for own in each])
            result.replicates = Replicates(values, size, None, each[0].units_are_rows)
        return result

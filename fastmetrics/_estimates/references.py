"""What each segment is contrasted with to give its gap: a named segment, the rest or the best."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._accumulators.base import Parts
from fastmetrics._accumulators.buckets import complements
from fastmetrics._accumulators.pairs import PAIRS
from fastmetrics._aggregation.aggregate import PartialAggregate, Units, combine
from fastmetrics._estimates.baselines import Baseline
from fastmetrics._estimates.best import gap_to_best
from fastmetrics._estimates.classes import labels_of
from fastmetrics._estimates.estimate import RANKING_LEVEL, Estimate
from fastmetrics._estimates.sections import Question, Section, sections_of
from fastmetrics._inputs.errors import caution, listing
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.keys import BOOLS, segment_name, spellings
from fastmetrics._kernels.layout import Array
from fastmetrics._plan.breakdowns import Breakdown, names_of, title_of
from fastmetrics._plan.plan import Plan

MAX_COMPARED = 1000
"""How many segments there may be where the work for each grows with all the others."""

_MOST_UNITS = 0.5  # two segments that share more are probably meant to share all
_MAX_CELLS = 1 << 26  # of confusion matrices, in the complements of all segments at once


class Reference(Baseline):
    """A baseline among the other rows of the same evaluation."""

    operation, dependence = "gap", "correlated"

    def suits(self, by: Breakdown) -> bool:
        """Say whether the segments of a breakdown have a gap."""
        return bool(by)

    def check(self, plan: Plan, by: Sequence[Breakdown], ci: float | None) -> None:
        if not any(by):
            raise ValueError("reference compares segments, so it needs by or breakdowns")

    def apply(self, source: PartialAggregate, sections: list[Section], question: Question) -> None:
        if self.suits(source.by):
            self.add_gaps(source, sections, question)
            return
        for section in sections:
            nowhere = np.full(len(section.index.group), -1)
            self.add_contrasts(section, section, nowhere, nowhere < 0)

    @abstractmethod
    def add_gaps(
        self, source: PartialAggregate, sections: list[Section], question: Question
    ) -> None:
        """Do as `apply` for a breakdown that suits."""


@dataclass
class NamedSegment(Reference):
    """The segment that has some values, and the same other keys."""

    values: Mapping[str, Any]  # by the name of a key

    def __str__(self) -> str:
        return " and ".join(f"{key} = {value}" for key, value in self.values.items())

    def suits(self, by: Breakdown) -> bool:
        return self.values.keys() <= set(names_of(by))

    def check(self, plan: Plan, by: Sequence[Breakdown], ci: float | None) -> None:
        super().check(plan, by, ci)
        if not any(map(self.suits, by)):
            raise ValueError(
                f"reference names {listing(self.values)}, but the segments are by "
                f"{listing(map(title_of, by))}"
            )

    def add_gaps(
        self, source: PartialAggregate, sections: list[Section], question: Question
    ) -> None:
        groups, keys = source.groups, names_of(source.by)
        is_named = np.all([self._marks(groups, keys.index(key), key) for key in self.values], 0)
        strata, stratum = groups.coarser([i for i, k in enumerate(keys) if k not in self.values])
        named = np.full(strata.size, -1)
        named[stratum[is_named]] = np.flatnonzero(is_named)
        others = np.where(is_named, -1, named.take(stratum))
        if source.units:
            _warn_of_lost_units(source, source.units, others)
        for section in sections:
            places = section.index.places_in(section.index, others)
            self.add_contrasts(section, section, places, is_named.take(section.index.group))

    def _marks(self, groups: Groups, column: int, key: str) -> Array:
        """Mark the groups that have a key's value. A command gives a number or a bool as text."""
        distinct, places = groups.coarser([column])
        names, wanted = distinct.names(), self.values[key]
        matches = (
            place
            for place, name in enumerate(names)
            if wanted in (*spellings(name), str(name))
            or name in spellings(BOOLS.get(wanted, wanted))
        )
        if (place := names.index(wanted) if wanted in names else next(matches, None)) is None:
            raise ValueError(f"reference gives {key!r} as {wanted!r}, but it has {listing(names)}")
        marks: Array = places == place
        return marks


def _warn_of_lost_units(source: PartialAggregate, units: Units, references: Array) -> None:
    """Warn where a segment and its reference share most of their units, but not all."""
    group, unit = units.aggregate.groups.columns
    pairs, wanted = group * units.keys.size + unit, references[group] * units.keys.size + unit
    is_shared = pairs.take(pairs.searchsorted(wanted), mode="clip") == wanted
    n_shared = np.bincount(group[is_shared], minlength=len(references))
    sizes = np.bincount(group, minlength=len(references))
    n_either = sizes + sizes[references] - n_shared
    if (is_odd := (n_shared < n_either) & (n_shared > _MOST_UNITS * n_either)).any():
        place = np.flatnonzero(is_odd)[:1]
        caution(
            f"the segment {source.groups.names(place)[0]!r:.60} and its reference share only "
            f"{n_shared[place[0]]:,} of their {n_either[place[0]]:,} units, so the gap may come "
            "from those that one of them lacks; give both the same units"
        )


@dataclass
class Rest(Reference):
    """All the rows that lie outside the segment."""

    def __str__(self) -> str:
        return "all other rows"

    def add_gaps(
        self, source: PartialAggregate, sections: list[Section], question: Question
    ) -> None:
        is_large = source.groups.size * len(labels_of(source)) ** 2 > _MAX_CELLS
        holds_rows = source.plan.keeps_curves or source.units or PAIRS in source.plan.unbucketed
        rests = _one_by_one if holds_rows or is_large else _all_at_once
        for section, other in zip(sections, rests(source, question), strict=True):
            self.add_contrasts(section, other, section.index.places_in(other.index))


def _regrouped(parts: Parts[PartialAggregate], size: int) -> PartialAggregate:
    first = parts[0][0]
    return combine(parts, first.plan, first.by, Groups((np.arange(size),), ([],)))


def _all_at_once(source: PartialAggregate, question: Question) -> list[Section]:
    width = 1 << max(1, (source.groups.size - 1).bit_length())
    padded = _regrouped([(source, np.arange(source.groups.size))], width)
    return sections_of(complements(_regrouped, padded, width, width), question)


def _one_by_one(source: PartialAggregate, question: Question) -> list[Section]:
    """Hold only one complement at a time, since each is about as large as the source."""
    _check_size(
        source, "reference='rest' with scores, quantiles, ranks, average_over or many classes"
    )
    groups, levels = np.arange(source.groups.size), {question.level, RANKING_LEVEL}

    def without(group: int) -> list[Section]:
        sections = sections_of(_regrouped([(source, 1 * (groups == group))], 2), question)
        for own in sections:
            places = np.flatnonzero(own.index.group == 0)
            own.index = own.index.select(places)._replace(group=np.full(len(places), group))
            for name, estimate in own.estimates.items():
                kept = estimate.detached(filter(None, levels) if question.level else ())
                own.estimates[name] = kept.take(places, own.index)
        return sections

    return [_joined(parts) for parts in zip(*map(without, groups.tolist()), strict=True)]


def _joined(parts: Sequence[Section]) -> Section:
    first, indices = parts[0], [own.index for own in parts]
    labels = [own.labels for own in indices if own.labels is not None]
    group = np.concatenate([own.group for own in indices])
    index = first.index._replace(group=group, labels=np.concatenate(labels) if labels else None)
    each = {name: [own.estimates[name] for own in parts] for name in first.estimates}
    return Section(first.model, index, {n: Estimate.joined(own, index) for n, own in each.items()})


@dataclass
class Best(Reference):
    """The segment that is best by each metric."""

    def __str__(self) -> str:
        return "the best segment"

    def add_gaps(
        self, source: PartialAggregate, sections: list[Section], question: Question
    ) -> None:
        _check_size(source, "reference='best'")
        for section in sections:
            for name, estimate in section.estimates.items():
                if not estimate.recipe.is_descriptive:
                    section.contrasts[self.field_of(name)] = gap_to_best(estimate, self.as_ratio)


def _check_size(source: PartialAggregate, subject: str) -> None:
    if source.groups.size > MAX_COMPARED:
        raise ValueError(
            f"{subject} takes at most {MAX_COMPARED:,} segments, but there are "
            f"{source.groups.size:,} by {title_of(source.by)!r}; name a segment as the reference"
        )


def reference_of(given: Any, as_ratio: bool = False) -> Reference | None:
    """Read the argument `reference`."""
    if given is None:
        return None
    if isinstance(given, Mapping) and given:
        values = {key: segment_name(value) for key, value in given.items()}
        return NamedSegment(values, as_ratio=as_ratio)
    if isinstance(given, str) and given in ("rest", "best"):
        return (Rest if given == "rest" else Best)(as_ratio=as_ratio)
    raise ValueError(
        "reference must be 'rest', 'best', or a key with its value, such as {'sex': 'Male'} or "
        f"--reference sex=Male; not {given!r:.80}"
    )

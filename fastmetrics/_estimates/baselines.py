"""What a report's estimates are contrasted with: another model, or an earlier evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate
from fastmetrics._estimates.classes import labels_of
from fastmetrics._estimates.estimate import Estimate
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._estimates.operations import Dependence, contrast
from fastmetrics._estimates.sections import Question, Section, sections_of
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.groups import Groups
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import Field, Operation
from fastmetrics._plan.breakdowns import Breakdown, coarser_groups
from fastmetrics._plan.plan import Plan


class Unmatched(NamedTuple):
    """What only one of two evaluations has. Each text is a listing, or is empty."""

    weights: bool
    new_segments: str
    lost_segments: str
    lost_classes: str


@dataclass(kw_only=True)
class Baseline(ABC):
    """A choice of the value that each value of a report is contrasted with. `str` names it."""

    operation: ClassVar[Operation] = "change"
    dependence: ClassVar[Dependence] = "paired"
    as_ratio: bool = False

    @abstractmethod
    def apply(self, source: PartialAggregate, sections: list[Section], question: Question) -> None:
        """Call `add_contrasts`. This runs once for all rows together, and once for the segments."""

    def check(self, plan: Plan, by: Sequence[Breakdown], ci: float | None) -> None:
        """Refuse options that are invalid whatever the data."""
        if self.dependence == "paired" and ci is not None and not plan.resample:
            raise ValueError(
                f"an interval for the {self.operation} from {self} needs resample: the column "
                "whose rows belong together, such as a customer's (--resample-by COLUMN), or True "
                "if all are independent (--resample)"
            )

    def add_contrasts(
        self, section: Section, other: Section, places: Array, blank: Array | None = None
    ) -> dict[str, Estimate]:
        """Subtract the values at some `places` of `other`, and return those.

        The place -1 gives NaN. That is undefined, unless `blank` marks it as having no meaning.
        """
        base = {name: own.take(places, section.index) for name, own in other.estimates.items()}
        for name, estimate in section.estimates.items():
            if not estimate.recipe.is_descriptive:
                found = contrast(estimate, base[name], self.dependence, self.as_ratio)
                section.contrasts[self.field_of(name)] = replace(found, blank=blank)
        return base

    def field_of(self, metric: str) -> Field:
        """Name the contrast of a metric."""
        return Field(metric, "ratio" if self.as_ratio else self.operation)


def counterpart(section: Section, model: str, others: list[Section]) -> Section | None:
    """Return a model's section among others that is by class if this one is."""
    by_class = section.index.labels is not None
    matches = (s for s in others if s.model == model and (s.index.labels is not None) == by_class)
    return next(matches, None)


@dataclass
class OtherModel(Baseline):
    """One of the report's own models."""

    model: str

    def __str__(self) -> str:
        return self.model

    def check(self, plan: Plan, by: Sequence[Breakdown], ci: float | None) -> None:
        if self.model not in plan.model_names or len(plan.model_names) < 2:
            hint = "; for a model in a column's values, use reference" if any(by) else ""
            if self.model.endswith(".fm"):
                hint = "; for a saved evaluation, load it or use --since"
            raise ValueError(
                f"baseline must name one of two or more models, but it is {self.model!r} and the "
                f"models are {listing(plan.model_names)}{hint}"
            )
        super().check(plan, by, ci)

    def apply(self, source: PartialAggregate, sections: list[Section], question: Question) -> None:
        for section in sections:
            if (other := counterpart(section, self.model, sections)) and other is not section:
                base = self.add_contrasts(section, other, section.index.places_in(other.index))
                section.base = {name: own for name, own in base.items() if own.recipe.is_count}


@dataclass
class EarlierEvaluation(Baseline):
    """An evaluation of other rows, matched by model, segment and class."""

    sets: GroupingSets
    thresholds: Mapping[str, float] = field(default_factory=dict)  # of its own models
    dependence = "independent"

    def __str__(self) -> str:
        return "an earlier evaluation"

    def check(self, plan: Plan, by: Sequence[Breakdown], ci: float | None) -> None:
        earlier = self.sets.plan
        for what, own, other in [
            ("kind of prediction", plan.kind.name, earlier.kind.name),
            ("pos_label", plan.pos_label, earlier.pos_label),
            ("average_over", plan.average_over, earlier.average_over),
            ("empty_queries", plan.empty_queries, earlier.empty_queries),
            ("scale", plan.scale, earlier.scale),
        ]:
            if own != other:
                raise ValueError(f"the baseline has another {what}: {other!r}, and not {own!r}")
        if not set(plan.model_names) & set(earlier.model_names):
            raise ValueError(
                f"the baseline has the models {listing(earlier.model_names)}, and none of "
                f"{listing(plan.model_names)}; models are matched by name"
            )
        for own in by:
            self.sets.source_for(own, "the baseline")

    def apply(self, source: PartialAggregate, sections: list[Section], question: Question) -> None:
        with about_the_baseline():
            earlier = self.sets.rolled_up(source.by)
            others = sections_of(earlier, question._replace(thresholds=self.thresholds))
        union, (own, theirs) = Groups.union([source.groups, earlier.groups])
        places = np.full(union.size, -1)
        places[theirs] = np.arange(len(theirs))
        places = places.take(own)
        for section in sections:
            index, other = section.index, counterpart(section, section.model, others)
            found = index.places_in(other.index, places) if other else np.full(len(index.group), -1)
            base = self.add_contrasts(section, other or section, found)
            n_rows = np.append(earlier.sizes, np.nan).take(places.take(index.group))
            section.base = base | {"n_rows": Estimate(index, n_rows)}
            for name, estimate in section.estimates.items():
                if other and (drift := estimate.recipe.drift):
                    curves = (
                        MetricInputs.of_model(side, section.model, 0, None).get(
                            estimate.recipe.needs[0], name
                        )
                        for side in (source, earlier)
                    )
                    estimate.value, least, most = drift(*curves, places)
                    estimate.bounds = least, most

    def unmatched(self, aggregate: PartialAggregate) -> Unmatched:
        """Find the segments that only one side has, and the classes that have vanished."""
        earlier, new, gone = self.sets.source_for(aggregate.by), "", ""
        if aggregate.by:
            theirs = coarser_groups(earlier.groups, earlier.by, aggregate.by, earlier.zones)[0]
            union, (now, then) = Groups.union([aggregate.groups, theirs])
            new, gone = (
                listing(union.names(only[:20]), n_all=len(only)) if len(only) else ""
                for only in (np.setdiff1d(now, then), np.setdiff1d(then, now))
            )
        own, others = labels_of(aggregate), labels_of(earlier)
        has_lost_classes = len(own | others) > 2 and others - own
        classes = listing(sorted(others - own)) if has_lost_classes else ""
        return Unmatched(
            (earlier.weights is None) != (aggregate.weights is None), new, gone, classes
        )


def baseline_of(given: str | GroupingSets | None, as_ratio: bool = False) -> Baseline | None:
    """Read the argument `baseline`."""
    if isinstance(given, GroupingSets):
        return EarlierEvaluation(given, as_ratio=as_ratio)
    return None if given is None else OtherModel(given, as_ratio=as_ratio)


@contextmanager
def about_the_baseline() -> Iterator[None]:
    """Say that an error is about the earlier evaluation."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in the baseline, {error}") from None

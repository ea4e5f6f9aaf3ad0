"""Splits a change since an earlier evaluation into the mix of segments and the change within them.

Let M(m, t) be the metric of period t's rows, reweighted to period m's segments. The mix is the mean
of M(1, 0) - M(0, 0) and M(1, 1) - M(0, 1), as in Kitagawa's decomposition of rates.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators.curves import ROW_CURVES
from fastmetrics._accumulators.pairs import PAIRS
from fastmetrics._aggregation.aggregate import PartialAggregate, combine
from fastmetrics._estimates.baselines import EarlierEvaluation, counterpart
from fastmetrics._estimates.estimate import Estimate
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._estimates.jackknife import Replicates
from fastmetrics._estimates.reweighting import Periods, Reweighting
from fastmetrics._estimates.sections import Question, Section, sections_of_model
from fastmetrics._inputs.groups import Groups
from fastmetrics._kernels.layout import N_BUCKETS, Array, Floats
from fastmetrics._metrics.fields import PARTS, WEIGHT_SHARE, Field
from fastmetrics._metrics.recipes import Recipe, Recipes


def can_be_reweighted(recipe: Recipe) -> bool:
    """Say no for an extreme, which weights do not move, a cut at a number of rows, and ranks."""
    are_smooth = all(own.jackknife.is_valid for own in (recipe, *recipe.operands.values()))
    has_weights = {ROW_CURVES, PAIRS}.isdisjoint(recipe.sources())
    return are_smooth and has_weights and not recipe.is_descriptive


class Decomposition(NamedTuple):
    """The earlier and the later aggregate, in the groups that either has."""

    periods: tuple[PartialAggregate, PartialAggregate]
    places: Array  # of the later period's own groups
    earlier_thresholds: Mapping[str, float]

    @classmethod
    def of(cls, later: PartialAggregate, baseline: EarlierEvaluation) -> "Decomposition":
        """Match the segments of one breakdown."""
        both = baseline.sets.rolled_up(later.by), later
        union, places = Groups.union([own.groups for own in both])
        first, second = (
            own
            if own.groups.size == union.size and (at[:-1] < at[1:]).all()
            else combine([(own, at)], own.plan, own.by, union)
            for own, at in zip(both, places, strict=True)
        )
        return cls((first, second), places[1], baseline.thresholds)

    def apply(self, source: PartialAggregate, sections: list[Section], question: Question) -> None:
        """Give segments their shares, and all rows the parts of the changes that they have."""
        before, now = ((own.weight / own.weight.sum()).take(self.places) for own in self.periods)
        for section in sections:
            index, blank = section.index, np.full(len(section.index.group), not source.by)
            share, change = (
                Estimate(index, own.take(index.group) if source.by else blank * np.nan, blank=blank)
                for own in (now, now - before)
            )
            section.estimates[WEIGHT_SHARE] = share
            section.contrasts[Field(WEIGHT_SHARE, "change")] = change
        recipes = {name: own for name, own in question.recipes.items() if can_be_reweighted(own)}
        for model in () if source.by else source.models:
            crossed = self._crossed(model, recipes, question)
            for section in (own for own in sections if own.model == model):
                for name in (name for name in section.estimates if name in recipes):
                    _add_parts(section, name, _differences(section, name, crossed))

    def _crossed(
        self, model: str, recipes: Recipes, question: Question
    ) -> list[list[list[Section]]]:
        """Return M(1, 0) and M(0, 1): of all rows, and then without each bucket, if any."""
        if model not in self.periods[0].models or not all(p.total_weight for p in self.periods):
            return []
        cuts = self.earlier_thresholds[model], question.thresholds[model]
        pairs = zip(self.periods, cuts, strict=True)
        periods = Periods(
            *(MetricInputs.of_model(p, model, c, question.positive) for p, c in pairs)
        )

        def of(how: Reweighting) -> list[Section]:
            sections = sections_of_model(model, periods.reweighted(how), Groups(), recipes)
            for own in sections:
                own.estimates = {n: Estimate(e.index, e.value) for n, e in own.estimates.items()}
            return sections

        buckets = [None, *range(N_BUCKETS if periods.is_resampled else 0)]
        return [[of(Reweighting(period, bucket)) for period in (0, 1)] for bucket in buckets]


def _differences(section: Section, name: str, crossed: list[list[list[Section]]]) -> Floats:
    """Return M(1, 0) - M(0, 1) for the values of a section, or NaN where it is not known."""

    def value(others: list[Section]) -> Floats:
        other = counterpart(section, section.model, others)
        assert other is not None
        return other.estimates[name].take(section.index.places_in(other.index), section.index).value

    table = np.full((1 + N_BUCKETS, len(section.index.group)), np.nan)
    for row, (earlier, later) in zip(table, crossed, strict=False):
        row[:] = value(earlier) - value(later)
    return table


def _add_parts(section: Section, name: str, differences: Floats) -> None:
    change, now, before = (
        section.contrasts[Field(name, "change")],
        section.estimates[name],
        section.base[name],
    )
    mix = (change.value + differences[0]) / 2
    parts = Estimate(section.index, mix), Estimate(section.index, change.value - mix)
    for part, sign in zip(parts, (1, -1), strict=True):
        if change.bounds:  # the reweighted curves are about as uncertain as the plain ones
            width = change.bounds[1] - change.bounds[0]
            part.bounds = part.value - width, part.value + width
        if now.replicates and before.replicates:
            values = (now.replicates.values - before.replicates.values + sign * differences[1:]) / 2
            size = np.minimum(now.replicates.effective_size, before.replicates.effective_size)
            part.replicates = Replicates(values, size)
    section.contrasts |= {Field(name, own): part for own, part in zip(PARTS, parts, strict=True)}

"""Chooses a threshold for each model and segment."""

from collections.abc import Callable

import numpy as np

from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._aggregation.states import state_of
from fastmetrics._estimates.compute import compute
from fastmetrics._estimates.estimate import Estimate, Index
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._estimates.sections import Section
from fastmetrics._inputs.errors import caution, check_total_weight
from fastmetrics._inputs.keys import objects
from fastmetrics._metrics.intervals import refuse_weights
from fastmetrics._plan.class_kinds import PredictedLabels
from fastmetrics._report.building import Scope
from fastmetrics._report.layout import lay_out
from fastmetrics._report.table import Table
from fastmetrics._results import Counts
from fastmetrics._states.ranking import Ranking


def threshold_table(scope: Scope, choose: Callable[[Ranking], float], ci: float | None) -> Table:
    """Show each threshold with its rates. Only a segment may lack one, and gets a warning."""
    plan, weighted = scope.sets.plan, scope.sets.first.weights is not None
    plan.kind.check(own_thresholds=True)
    refuse_weights(weighted and ci is not None, "an interval")
    if plan.resample and ci is not None:
        raise ValueError("the intervals of a threshold take rows as independent, unlike resample")
    check_total_weight(scope.sets.first.total_weight)
    recipes = plan.look_up(PredictedLabels.default_metrics)

    def section(source: PartialAggregate, model: str) -> Section:
        thresholds, cells = (
            objects([np.nan] * source.groups.size),
            np.zeros((4, source.groups.size)),
        )
        for group in np.flatnonzero(source.weight).tolist():
            state = state_of(source, model, group)
            try:
                thresholds[group] = choose(state)
            except ValueError as error:
                if not source.by:
                    raise
                (segment,) = source.groups.names(np.array([group]))
                caution(f"segment {segment!r}: {error}")
            else:
                cells[:, group] = np.concatenate(state.counts_at([thresholds[group]]))
        index = Index.of_groups(source.groups)
        inputs = MetricInputs.of_counts(Counts(*cells), weighted)
        rates = {name: compute(inputs, index, name, recipe) for name, recipe in recipes.items()}
        return Section(model, index, {"threshold": Estimate(index, thresholds)} | rates)

    def estimate(source: PartialAggregate) -> list[Section]:
        return [section(source, model) for model in source.models]

    scope = scope.collapsed()
    return lay_out(scope.total, scope.breakdowns, estimate, ci, scope.names_breakdowns)

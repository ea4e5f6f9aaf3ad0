"""Chooses a threshold for each model and segment."""

from collections.abc import Callable

import numpy as np

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._aggregation.states import state_of
from fastmetrics._estimates.compute import compute
from fastmetrics._estimates.estimate import Estimate, Index
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._estimates.sections import Section
from fastmetrics._inputs.errors import check_total_weight, warn
from fastmetrics._inputs.keys import objects
from fastmetrics._kernels.long_curves import total_of
from fastmetrics._metrics.intervals import refuse_weights
from fastmetrics._plan.kinds import KINDS
from fastmetrics._report.layout import lay_out
from fastmetrics._report.report import Report
from fastmetrics._results import Counts
from fastmetrics._states.ranking import Ranking


def threshold_report(
    aggregate: PartialAggregate, choose: Callable[[Ranking], float], ci: float | None
) -> Report:
    """Show each threshold with its rates. Only a segment may lack one, and gets a warning."""
    plan, weighted = aggregate.plan, aggregate.weights is not None
    if plan.state != CURVES:
        raise ValueError("a threshold needs one score for each row, and no query")
    refuse_weights(weighted and ci is not None, "an interval")
    if plan.resample and ci is not None:
        raise ValueError("the intervals of a threshold take rows as independent, unlike resample")
    aggregate = aggregate.collapsed()
    recipes = plan.recipes(KINDS["predicted"].metrics)

    def section(level: PartialAggregate, model: int) -> Section:
        thresholds, cells = objects([np.nan] * level.groups.size), np.zeros((4, level.groups.size))
        for group in np.flatnonzero(level.weight).tolist():
            state = state_of(level, model, group)
            try:
                thresholds[group] = choose(state)
            except ValueError as error:
                if not level.plan.by:
                    raise
                (segment,) = level.groups.names(np.array([group]))
                warn(f"segment {segment!r}: {error}", UserWarning)
            else:
                cells[:, group] = np.concatenate(state.counts_at([thresholds[group]]))
        inputs, index = (
            MetricInputs.of_counts(Counts(*cells), weighted),
            Index.of_groups(level.groups),
        )
        rates = {name: compute(inputs, index, name, recipe) for name, recipe in recipes.items()}
        return Section(
            plan.models[model], index, {"threshold": Estimate(index, thresholds)} | rates
        )

    check_total_weight(total_of(aggregate.weight))
    table = lay_out(
        aggregate, lambda level: [section(level, m) for m in range(len(plan.models))], ci
    )
    return Report(table, aggregate.n_dropped)

"""Between an aggregate and the public states, each of which is one model in one group."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._accumulators.curves import Curves
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._inputs.groups import Groups
from fastmetrics._plan.kinds import KINDS
from fastmetrics._plan.plan import Plan
from fastmetrics._states.base import Contents, ModelState, contents_of, holding


def keeps_state(aggregate: PartialAggregate) -> bool:
    """Say whether the metrics needed all that the public state holds."""
    return aggregate.plan.state in aggregate.models[0]


def state_of(aggregate: PartialAggregate, model: int, group: int) -> Any:
    """Return the state of one model in one group."""
    plan, kind = aggregate.plan, aggregate.plan.traits
    if kind.state is None:
        raise ValueError("an evaluation of queries keeps only sums, so it has no state")
    if not keeps_state(aggregate):
        raise ValueError(
            f"this evaluation kept less than a {kind.state.__name__} holds; evaluate again with "
            f"{kind.metrics[-1]!r} among its metrics, or with none"
        )
    value, n_rows = (
        plan.state.select(aggregate.models[model][plan.state], group),
        int(aggregate.sizes[group]),
    )
    contents = Contents(value, n_rows, aggregate.weights is not None and n_rows > 0)
    if isinstance(value, Curves):
        value = Curves.holding(value.bins, plan.max_bins)
        contents = contents._replace(
            value=value, pos_label=plan.pos_label, neg_label=aggregate.neg_label
        )
    return holding(kind.state, contents)


def aggregate_of_states(
    plan: Plan, groups: Groups, states: Sequence[Sequence[ModelState]], places: Sequence[int]
) -> PartialAggregate:
    """Gather the states of each model, given for each group with its place among `groups`."""
    table = [[contents_of(state) for state in of_group] for of_group in states]
    sizes, weights = np.zeros(groups.size, np.int64), np.zeros(groups.size)
    for (first, *_), place in zip(table, places, strict=True):
        sizes[place] += first.n_rows
        weights[place] += first.weight
    mappings = [np.array([place], np.int64) for place in places]
    models = [
        {
            plan.state: plan.state.combine(
                [(row[i].value, at) for row, at in zip(table, mappings, strict=True)], groups.size
            )
        }
        for i in range(len(plan.models))
    ]
    firsts = [first for first, *_ in table]
    neg_label = next((first.neg_label for first in firsts if first.neg_label is not None), None)
    weighted = any(first.weighted for first in firsts)
    return PartialAggregate(
        plan, groups, sizes, weights if weighted else None, models, neg_label
    ).settled()


def aggregate_of_state(state: ModelState) -> PartialAggregate:
    """Let a single state stand as an evaluation of one model."""
    kind = next(name for name, kind in KINDS.items() if isinstance(state, kind.state or ()))
    contents = contents_of(state)
    max_bins = contents.value.max_bins if isinstance(contents.value, Curves) else None
    plan = Plan(kind, "truth", ("model",), pos_label=contents.pos_label, max_bins=max_bins)
    return aggregate_of_states(plan, Groups(), [[state]], [0])

"""Between a partial aggregate and the public states, each of which is one model in one group."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._accumulators.curves import Curves
from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate
from fastmetrics._aggregation.merging import merge
from fastmetrics._inputs.groups import Groups
from fastmetrics._plan.kinds import KINDS
from fastmetrics._plan.plan import Plan
from fastmetrics._states.base import Contents, ModelState, contents_of, holding


def keeps_state(plan: Plan) -> bool:
    """Say whether the metrics needed all that the public state holds."""
    is_kept = plan.kind.accumulator in plan.unbucketed and not plan.average_over
    return plan.kind.allows("state") and is_kept


def refuse_units(plan: Plan) -> None:
    """Refuse what would pool the rows of all units, and so disagree with the report."""
    if plan.average_over:
        raise ValueError(
            "states, their plots, calibration, lift and the search for a threshold pool all rows; "
            "evaluate without average_over for those"
        )


def state_of(aggregate: PartialAggregate, model: str, group: int) -> Any:
    """Return the state of one model in one group of an aggregate that has no buckets."""
    plan, kind, n_rows = aggregate.plan, aggregate.plan.kind, int(aggregate.sizes[group])
    kind.check(state=True)
    refuse_units(plan)
    assert kind.state is not None
    if not keeps_state(plan):
        raise ValueError(
            f"this evaluation kept less than a {kind.state.__name__} holds; evaluate again with "
            f"{kind.default_metrics[-1]!r} among its metrics, or with none"
        )
    value = kind.accumulator.select(aggregate.models[model][kind.accumulator], group)
    contents = Contents(value, n_rows, aggregate.weights is not None and n_rows > 0)
    if isinstance(value, Curves):
        value = Curves.holding(value.bins, plan.max_bins)
        contents = Contents(value, n_rows, contents.weighted, plan.pos_label, aggregate.neg_label)
    return holding(kind.state, contents)


def sets_of_states(
    plan: Plan, groups: Groups, states: Sequence[Sequence[ModelState]], places: Sequence[int]
) -> GroupingSets:
    """Gather the states of each model, given for each group with its place among `groups`."""
    table = [[contents_of(state) for state in of_group] for of_group in states]
    firsts, accumulator = [first for first, *_ in table], plan.kind.accumulator
    sizes, weights = np.zeros(groups.size, np.int64), np.zeros(groups.size)
    for first, place in zip(firsts, places, strict=True):
        sizes[place] += first.n_rows
        weights[place] += first.weight
    parts = [(row, np.array([place], np.int64)) for row, place in zip(table, places, strict=True)]
    models = {}
    for i, name in enumerate(plan.model_names):
        values = [(row[i].value, at) for row, at in parts]
        models[name] = {accumulator: accumulator.combine(values, groups.size)}
    neg_label = next((first.neg_label for first in firsts if first.neg_label is not None), None)
    totals = weights if any(first.weighted for first in firsts) else None
    aggregate = PartialAggregate(plan, plan.breakdowns[0], groups, sizes, totals, models, neg_label)
    return merge([GroupingSets((aggregate,))])


def sets_of_state(state: ModelState) -> GroupingSets:
    """Let a single state stand as an evaluation of one model."""
    keyword = next(kind.keyword for kind in KINDS.values() if isinstance(state, kind.state or ()))
    contents = contents_of(state)
    max_bins = contents.value.max_bins if isinstance(contents.value, Curves) else None
    models: dict[str, Any] = {keyword: "model"}
    plan = Plan.from_keywords("truth", pos_label=contents.pos_label, max_bins=max_bins, **models)
    return sets_of_states(plan, Groups(), [[state]], [0])

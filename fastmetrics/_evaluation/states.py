"""Between a tally and the public states, each of which is one model in one group."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._accumulators.curves import Curves
from fastmetrics._evaluation.kinds import KINDS
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.groups import Groups
from fastmetrics._states.base import Contents, ModelState, contents_of, holding


def keeps_state(tally: Tally) -> bool:
    """Say whether the metrics needed all that the public state holds."""
    return tally.task.state in tally.models[0]


def state_of(tally: Tally, model: int, group: int) -> Any:
    """Return the state of one model in one group."""
    task, kind = tally.task, tally.task.traits
    if kind.state is None:
        raise ValueError("an evaluation of queries keeps only sums, so it has no state")
    if not keeps_state(tally):
        raise ValueError(
            f"this evaluation kept less than a {kind.state.__name__} holds; evaluate again with "
            f"{kind.metrics[-1]!r} among its metrics, or with none"
        )
    value, n_rows = (
        task.state.select(tally.models[model][task.state], group),
        int(tally.sizes[group]),
    )
    contents = Contents(value, n_rows, tally.weights is not None and n_rows > 0)
    if isinstance(value, Curves):
        value = Curves.holding(value.bins, task.max_bins)
        contents = contents._replace(
            value=value, pos_label=task.pos_label, neg_label=tally.neg_label
        )
    return holding(kind.state, contents)


def tally_of_states(
    task: Task, groups: Groups, states: Sequence[Sequence[ModelState]], places: Sequence[int]
) -> Tally:
    """Gather the states of each model, given for each group with its place among `groups`."""
    table = [[contents_of(state) for state in of_group] for of_group in states]
    sizes, weights = np.zeros(groups.size, np.int64), np.zeros(groups.size)
    for (first, *_), place in zip(table, places, strict=True):
        sizes[place] += first.n_rows
        weights[place] += first.weight
    mappings = [np.array([place], np.int64) for place in places]
    models = [
        {
            task.state: task.state.combine(
                [(row[i].value, at) for row, at in zip(table, mappings, strict=True)], groups.size
            )
        }
        for i in range(len(task.models))
    ]
    firsts = [first for first, *_ in table]
    neg_label = next((first.neg_label for first in firsts if first.neg_label is not None), None)
    weighted = any(first.weighted for first in firsts)
    return Tally(task, groups, sizes, weights if weighted else None, models, neg_label).settled()


def tally_of_state(state: ModelState) -> Tally:
    """Let a single state stand as an evaluation of one model."""
    kind = next(name for name, kind in KINDS.items() if isinstance(state, kind.state or ()))
    contents = contents_of(state)
    max_bins = contents.value.max_bins if isinstance(contents.value, Curves) else None
    task = Task(kind, "truth", ("model",), pos_label=contents.pos_label, max_bins=max_bins)
    return tally_of_states(task, Groups(), [[state]], [0])

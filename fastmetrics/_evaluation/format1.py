"""Reads evaluations of format 1, which held a state for each segment and model.

The format is frozen, so this names its fields itself.
"""

from fastmetrics._accumulators.stored import Arrays, Header, by_prefix, require
from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.states import sets_of_states
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.keys import as_keys
from fastmetrics._io.batches import Dropped
from fastmetrics._plan.plan import Plan
from fastmetrics._states.base import restore

_KEYWORDS = "truth", "weight", "by", "pos_label", "missing", "max_bins"
_STATES = {"score": "Ranking", "predicted": "Confusion", "estimate": "Residuals", "groups": "Anova"}


def read(header: Header, arrays: Arrays) -> GroupingSets:
    """Gather the states of the segments. That of all rows is their sum, and is left behind."""
    stored, segments = header["task"], header["segments"]
    keywords = {name: stored[name] for name in _KEYWORDS} | {stored["kind"]: stored["models"]}
    plan, step = Plan.from_keywords(**keywords), len(stored["models"])
    by_state, (by,) = by_prefix(arrays), plan.breakdowns
    require(all(state["kind"] == _STATES[plan.kind.name] for state in header["states"]), "kind")
    require(segments[0] is None and len(segments) * step == len(header["states"]), "segments")
    require(by or len(segments) == 1, "segments")
    states = [restore(state, by_state[str(index)]) for index, state in enumerate(header["states"])]
    table = [states[start : start + step] for start in range(0, len(states), step)]

    keys = [name if len(by) > 1 else [name] for name in segments[1:]]
    require(all(type(key) in (list, tuple) and len(key) == len(by) for key in keys), "segments")
    require(all(type(part) in (str, int, float, bool) for key in keys for part in key), "segments")
    orders = header.get("orders", [[] for _ in by])
    require([type(order) for order in orders] == [list] * len(by), "orders")
    columns = tuple(as_keys([key[i] for key in keys], one_type=False) for i in range(len(by)))
    groups, places = Groups(columns, tuple(orders)).in_order()
    require(groups.size == len(places), "segments")
    sets = sets_of_states(plan, groups, table[1:] if by else table, places.tolist())
    return sets._replace(dropped=Dropped(header["dropped_rows"]))

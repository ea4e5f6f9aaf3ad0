"""Evaluations in format 3: the plan, which lists its accumulators, and then each breakdown.

A reader refuses whatever it does not know, so a new header entry needs no new version.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from fastmetrics._accumulators import described
from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.buckets import in_buckets
from fastmetrics._accumulators.described import refuse_unknown, refuse_unknown_keys
from fastmetrics._accumulators.expressions import Expression
from fastmetrics._accumulators.stored import Arrays, Header, by_prefix, require
from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._evaluation import stored_aggregates
from fastmetrics._io.batches import Dropped
from fastmetrics._plan.keys import Key
from fastmetrics._plan.kinds import KINDS
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.scales import Scale
from fastmetrics._plan.thresholds import BY_MODEL, parse_threshold

_AS_GIVEN = "weight", "resample", "metrics", "pos_label", "max_bins"


def write(sets: GroupingSets) -> tuple[Header, Arrays]:
    """Describe the aggregates of an evaluation."""
    headers, arrays = zip(*map(stored_aggregates.write, sets.aggregates), strict=True)
    header: Header = {"plan": _describe(sets.plan), "breakdowns": list(headers)}
    header |= {"dropped_rows": sets.dropped.n_rows, "neg_label": sets.first.neg_label}
    header |= _in_use({"dropped_by_column": dict(sets.dropped.by_column)})
    return header, {f"{i}.{name}": x for i, own in enumerate(arrays) for name, x in own.items()}


def read(header: Header, arrays: Arrays) -> GroupingSets:
    """Undo `write`, trusting nothing."""
    plan, own_arrays = _read_plan(header["plan"]), by_prefix(arrays)
    require(len(header["breakdowns"]) == len(plan.breakdowns) > 0, "breakdowns")
    aggregates = (
        stored_aggregates.read(plan, by, header["neg_label"], own, own_arrays[str(index)])
        for index, (by, own) in enumerate(zip(plan.breakdowns, header["breakdowns"], strict=True))
    )
    dropped = Dropped(header["dropped_rows"], header.get("dropped_by_column", {}))
    return GroupingSets(tuple(aggregates), dropped)


def _in_use(entries: Header) -> Header:
    """Leave out the optional entries that say nothing, which an older reader would refuse."""
    return {name: value for name, value in entries.items() if value}


def _describe(plan: Plan) -> Header:
    models = [
        {
            "name": model.name,
            "columns": {name: column.name for name, column in model.columns.items()},
            "classes": [[label, column] for label, column in model.classes],
            "threshold": _spelt_out(model.threshold),
        }
        for model in plan.models
    ]
    return {
        "input": plan.kind.name,
        "models": models,
        "aggregates": [accumulator.describe() for accumulator in plan.accumulators],
        "breakdowns": [[key.describe() for key in keys] for keys in plan.breakdowns],
        "metrics": plan.metric_names and list(plan.metric_names),
        "weight": plan.weight and plan.weight.name,
        "query": list(plan.query),
        "resample": plan.resample if isinstance(plan.resample, bool) else list(plan.resample),
        "pos_label": plan.pos_label,
        "missing": plan.missing,
        "fill": {name: _spelt_out(value) for name, value in plan.fill.items()},
        "max_bins": plan.max_bins,
    } | _in_use(
        {
            "names_breakdowns": plan.names_breakdowns,
            "threshold_rule": plan.threshold_rule,
            "average_over": list(plan.average_over),
            "scale": plan.scale and plan.scale.describe(),
            "empty_queries": plan.empty_queries != "skip" and plan.empty_queries,
        }
    )


def _spelt_out(value: Any) -> Any:
    return str(value) if value in (math.inf, -math.inf) else value  # JSON has no infinity


def _read_plan(stored: Header) -> Plan:
    """Check it as if a user had typed it, but take the accumulators from its own list."""
    if (kind := KINDS.get(stored["input"])) is None:
        refuse_unknown("kind of input", stored["input"])
    base: Any = Accumulator
    accumulators = [described.from_description(a, base, "aggregate") for a in stored["aggregates"]]
    key_of = partial(described.from_description, base=Key, what="kind of key")
    breakdowns = tuple(tuple(map(key_of, keys)) for keys in stored["breakdowns"])
    for key in (key for keys in breakdowns for key in keys):
        require(type(key.column) is str and type(key).parse(key.name) == key, "breakdowns")
    first, keywords = stored["models"][0], {name: stored[name] for name in _AS_GIVEN}
    keywords[kind.keyword] = dict(first["classes"]) or [model["name"] for model in stored["models"]]
    cuts = {model["name"]: model["threshold"] for model in stored["models"]}
    if first["threshold"] is not None:
        keywords["threshold"] = {n: float(x) if type(x) is str else x for n, x in cuts.items()}
    keywords |= {"truth": first["columns"].get("truth"), "query": stored["query"] or None}
    keywords |= {name: stored[name] for name in ("average_over", "empty_queries") if name in stored}
    keywords |= {
        "scale": Scale.from_description(stored.get("scale")),
        "multilabel": kind.is_multilabel,
    }
    plan, rule = Plan.from_keywords(**keywords), stored.get("threshold_rule")
    if rule is not None:
        require(
            plan.threshold_rule and (rule == BY_MODEL or parse_threshold(rule, ())), "threshold"
        )
    require(rule or len(set(cuts.values())) == 1, "threshold")
    today = {own: own for own in plan.accumulators}  # these also know which rows to refuse
    of_formulas = (own for own in accumulators if isinstance(own.unbucketed, Expression))
    require(all(own in today for own in of_formulas), "aggregates")  # so all were parsed
    kept = tuple(today.get(own, own) for own in accumulators)
    plan = replace(plan, accumulators=kept, breakdowns=breakdowns, threshold_rule=rule)
    plan = replace(
        plan, names_breakdowns=stored.get("names_breakdowns", len(breakdowns) > 1) is True
    )
    plan = plan.with_missing(stored["missing"], stored["fill"])
    refuse_unknown_keys(stored, _describe(plan), compare=True)
    needed = {*kind.always, *plan.unbucketed}
    if plan.keeps_buckets:
        needed = {kept for own in needed for kept in in_buckets(own, bool(plan.max_bins))}
    names = {own.name for own in accumulators}
    require(set(accumulators) == needed and len(names) == len(accumulators) > 0, "aggregates")
    return plan

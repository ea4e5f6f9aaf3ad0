"""One partial aggregate in a file: an array for each field, whose first axis is the segment."""

from typing import Any

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.by_class import CLASS_LIST, CurvesByClass
from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._accumulators.stored_keys import read_groups, write_groups
from fastmetrics._aggregation.aggregate import (
    PartialAggregate,
    Units,
    Values,
    first_split_unit,
    with_units,
)
from fastmetrics._inputs.groups import Groups, Queries, UnitKeys
from fastmetrics._plan.breakdowns import Breakdown
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.units import BY_UNIT


def write(aggregate: PartialAggregate) -> tuple[Header, Arrays]:
    """Describe the groups and the values."""
    optional = {"weights": aggregate.weights, "blocks": aggregate.bucket_weights}
    arrays = {"sizes": aggregate.sizes} | {k: v for k, v in optional.items() if v is not None}
    (keys, of_keys), models = write_groups(aggregate.groups), []
    arrays |= of_keys
    for key, description in zip(aggregate.by, keys, strict=True):
        description |= {"zone": aggregate.zones[key.name]} if key.name in aggregate.zones else {}
    for index, values in enumerate(aggregate.models.values()):
        headers = {}
        for accumulator, value in values.items():
            headers[accumulator.name], own = accumulator.to_arrays(value)
            arrays |= {f"{index}.{accumulator.name}.{name}": array for name, array in own.items()}
        models.append(headers)
    header: Header = {"keys": keys, "models": models}
    if units := aggregate.units:
        for name, (header[name], own) in [
            ("units", write_groups(units.keys)),
            ("by_unit", write(units.aggregate)),
        ]:
            arrays |= {f"{name}.{rest}": array for rest, array in own.items()}
    return header, arrays


def read(
    plan: Plan, by: Breakdown, neg_label: Any, header: Header, arrays: Arrays
) -> PartialAggregate:
    """Undo `write`, trusting nothing."""
    require(len(header["keys"]) == len(by) and len(header["models"]) == len(plan.models), "plan")
    sizes = stored.read_array(arrays, "sizes", "i8", None if by else 1)
    weights = stored.read_optional(arrays, "weights", "f8", len(sizes))
    require((sizes >= 0).all() and (weights is None or (weights >= 0).all()), "counts")
    groups = read_groups(Queries if by is BY_UNIT else Groups, header["keys"], arrays, len(sizes))
    if neg_label is not None:
        stored.read_labels([neg_label, plan.pos_label], ordered=False)
    nested, models, by_bucket = stored.by_prefix(arrays), {}, None
    for index, (name, headers) in enumerate(zip(plan.model_names, header["models"], strict=True)):
        own, kept = stored.by_prefix(nested[str(index)]), plan.accumulators_by_segment
        models[name] = {a: a.from_arrays(headers[a.name], own[a.name], len(sizes)) for a in kept}
    if plan.keeps_buckets:
        by_bucket = stored.read_array(arrays, "blocks", "f8", *plan.bucket_shape(groups.size))
        require((by_bucket >= 0).all(), "buckets")
    zones = {
        k.name: own["zone"] for k, own in zip(by, header["keys"], strict=True) if "zone" in own
    }
    require(all(type(zone) is str for zone in zones.values()), "time zone")
    found = PartialAggregate(plan, by, groups, sizes, weights, models, neg_label, by_bucket, zones)
    if not plan.average_over:
        return found
    require(len(header["units"]) == len(plan.unit_columns), "units")
    keys = read_groups(UnitKeys, header["units"], nested["units"], len(nested["units"]["by.0"]))
    inner = read(plan.within_units, BY_UNIT, neg_label, header["by_unit"], nested["by_unit"])
    require(first_split_unit(keys, plan) is None, "units")
    return with_units(found, Units(keys, inner))


def _check_units(aggregate: PartialAggregate, units: Units, totals: Totals) -> None:
    inner, sizes = units.aggregate, (aggregate.groups.size, units.keys.size)
    for places, size in zip(inner.groups.columns, sizes, strict=True):
        require(places.dtype == np.int64 and ((places >= 0) & (places < size)).all(), "units")
    offsets = inner.groups.columns[0].searchsorted(np.arange(aggregate.groups.size + 1))
    require(np.array_equal(stored.sums_between(inner.sizes, offsets), totals.sizes), "units")
    require(inner.sizes.all() and (inner.weights is not None) == totals.weighted, "units")
    totals.check_weights(inner.weight, offsets)
    check(inner)


def check(aggregate: PartialAggregate) -> None:
    """Hold each accumulator against the rows, the weight and the buckets of each group."""
    weighted, sizes = aggregate.weights is not None, aggregate.sizes
    by_bucket = aggregate.bucket_weights
    totals = Totals(sizes, aggregate.weight, weighted, by_bucket, aggregate.plan.max_bins)
    with np.errstate(over="ignore"):
        require(sizes.sum(dtype=float) < 2**63 and np.isfinite(totals.weight.sum()), "counts")
        require(not totals.weight[sizes == 0].any(), "counts")
        if by_bucket is not None:
            require(weighted or stored.are_integers(by_bucket), "buckets")
            totals.check_weights(by_bucket.sum(axis=(1, 2)))
        if aggregate.units:
            _check_units(aggregate, aggregate.units, totals)
        for values in aggregate.models.values():
            for accumulator, value in values.items():
                accumulator.check(value, totals)
            _check_classes(values)


def _check_classes(values: Values) -> None:
    if CLASS_LIST not in values:
        return
    classes = values[CLASS_LIST].tolist()
    for value in values.values():
        if isinstance(value, Cells):
            require(set(value.labels.tolist()) <= set(classes), "classes")
        elif isinstance(value, CurvesByClass):
            require(value.classes.tolist() == classes, "classes")

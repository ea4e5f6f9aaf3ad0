"""One partial aggregate in a file: an array for each field, whose first axis is the segment."""

from typing import Any

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.by_class import CLASS_LIST, CurvesByClass
from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._aggregation.aggregate import PartialAggregate, Values
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.keys import objects
from fastmetrics._kernels import encoding
from fastmetrics._kernels.layout import Array
from fastmetrics._plan.breakdowns import Breakdown
from fastmetrics._plan.plan import Plan

_TIMES = "datetime64[D]", "datetime64[us]", "timedelta64[us]"
_KEY_TYPES = "int64", "uint64", "float64", "bool", *_TIMES


def write(aggregate: PartialAggregate) -> tuple[Header, Arrays]:
    """Describe the groups and the values."""
    optional = {"weights": aggregate.weights, "blocks": aggregate.bucket_weights}
    arrays = {"sizes": aggregate.sizes} | {k: v for k, v in optional.items() if v is not None}
    keys, models = [], []
    for index, (column, order) in enumerate(zip(*aggregate.groups, strict=True)):
        description, arrays[f"by.{index}"] = _write_keys(column)
        zone = aggregate.zones.get(aggregate.by[index].name)
        keys.append(description | {"order": order} | ({} if zone is None else {"zone": zone}))
    for index, values in enumerate(aggregate.models.values()):
        headers = {}
        for accumulator, value in values.items():
            headers[accumulator.name], own = accumulator.to_arrays(value)
            arrays |= {f"{index}.{accumulator.name}.{name}": array for name, array in own.items()}
        models.append(headers)
    return {"keys": keys, "models": models}, arrays


def read(
    plan: Plan, by: Breakdown, neg_label: Any, header: Header, arrays: Arrays
) -> PartialAggregate:
    """Undo `write`, trusting nothing."""
    require(len(header["keys"]) == len(by) and len(header["models"]) == len(plan.models), "plan")
    sizes = stored.read_array(arrays, "sizes", "i8", None if by else 1)
    weights = stored.read_optional(arrays, "weights", "f8", len(sizes))
    require((sizes >= 0).all() and (weights is None or (weights >= 0).all()), "counts")
    columns = tuple(_read_keys(own, arrays, i, len(sizes)) for i, own in enumerate(header["keys"]))
    orders = tuple(keys["order"] for keys in header["keys"])
    require(all(type(order) is list for order in orders), "orders")
    groups, places = Groups(columns, orders).in_order()
    require(np.array_equal(places, np.arange(len(sizes))), "segments")
    if neg_label is not None:
        stored.read_labels([neg_label, plan.pos_label], ordered=False)
    of_models, models, by_bucket = stored.by_prefix(arrays), {}, None
    for index, (name, headers) in enumerate(zip(plan.model_names, header["models"], strict=True)):
        own = stored.by_prefix(of_models[str(index)])
        found = (a.from_arrays(headers[a.name], own[a.name], len(sizes)) for a in plan.accumulators)
        models[name] = dict(zip(plan.accumulators, found, strict=True))
    if plan.resample:
        by_bucket = stored.read_array(arrays, "blocks", "f8", *plan.bucket_shape(groups.size))
        require((by_bucket >= 0).all(), "buckets")
    zones = {
        k.name: own["zone"] for k, own in zip(by, header["keys"], strict=True) if "zone" in own
    }
    require(all(type(zone) is str for zone in zones.values()), "time zone")
    return PartialAggregate(plan, by, groups, sizes, weights, models, neg_label, by_bucket, zones)


def _write_keys(column: Array) -> tuple[Header, Array]:
    if column.dtype == object:
        codes, names = encoding.encode_objects(column)
        return {"names": names}, codes
    bits = column.astype(np.int64) if column.dtype == bool else column.view(np.int64)
    return {"dtype": column.dtype.name}, bits


def _read_keys(description: Header, arrays: Arrays, index: int, n_groups: int) -> Array:
    codes = stored.read_array(arrays, f"by.{index}", "i4 i8", n_groups)
    if "names" in description:
        names: list[Any] = description["names"]
        require(type(names) is list and {*map(type, names)} <= {str, int, float, bool}, "segments")
        require(((codes >= 0) & (codes < len(names))).all(), "segments")
        return objects(names).take(codes)
    require(description["dtype"] in _KEY_TYPES and codes.itemsize == 8, "segments")
    dtype = description["dtype"]
    keys: Array = codes != 0 if dtype == "bool" else codes.view(dtype)
    require((keys == keys).all(), "segments")
    return keys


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

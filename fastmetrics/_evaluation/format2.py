"""Evaluations in format 2: one array for each field, whose first axis is the segment."""

from typing import Any

import numpy as np

from fastmetrics._accumulators.stored import (
    Arrays,
    Header,
    by_prefix,
    require,
    stored_array,
    stored_labels,
)
from fastmetrics._aggregation.aggregate import PartialAggregate, shape_of_buckets
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.keys import objects
from fastmetrics._kernels import encoding
from fastmetrics._kernels.layout import Array
from fastmetrics._plan.plan import Plan

_KEY_TYPES = (
    "int64",
    "uint64",
    "float64",
    "bool",
    "datetime64[D]",
    "datetime64[us]",
    "timedelta64[us]",
)


def write(aggregate: PartialAggregate) -> tuple[Header, Arrays]:
    """Describe an aggregate."""
    arrays: Arrays = {"sizes": aggregate.sizes} | (
        {} if aggregate.weights is None else {"weights": aggregate.weights}
    )
    if aggregate.buckets is not None:
        arrays["blocks"] = aggregate.buckets
    keys, models = [], []
    for index, (column, order) in enumerate(zip(*aggregate.groups, strict=True)):
        description, arrays[f"by.{index}"] = _write_keys(column)
        keys.append(description | {"order": order})
    for index, values in enumerate(aggregate.models):
        headers = {}
        for accumulator, value in values.items():
            headers[accumulator.name], own = accumulator.to_arrays(value)
            arrays |= {f"{index}.{accumulator.name}.{name}": array for name, array in own.items()}
        models.append(headers)
    keywords = aggregate.plan.keywords
    if aggregate.plan.fill:  # JSON has no infinity
        keywords["fill"] = {
            k: "-inf" if v == -np.inf else v for k, v in aggregate.plan.fill.items()
        }
    header = {
        "keywords": keywords,
        "dropped_rows": aggregate.n_dropped,
        "neg_label": aggregate.neg_label,
        "keys": keys,
        "models": models,
    }
    return header, arrays


def _write_keys(column: Array) -> tuple[Header, Array]:
    if column.dtype == object:
        codes, names = encoding.encode_objects(column)
        return {"names": names}, codes
    bits = column.astype(np.int64) if column.dtype == bool else column.view(np.int64)
    return {"dtype": column.dtype.name}, bits


def read(header: Header, arrays: Arrays) -> PartialAggregate:
    """Undo `write`, trusting nothing."""
    plan = Plan.from_keywords(**header["keywords"])
    require(
        len(header["keys"]) == len(plan.by) and len(header["models"]) == len(plan.models), "task"
    )
    sizes = stored_array(arrays, "sizes", "i8", None if plan.by else 1)
    weights = stored_array(arrays, "weights", "f8", len(sizes)) if "weights" in arrays else None
    require((sizes >= 0).all() and (weights is None or (weights >= 0).all()), "counts")
    columns = tuple(
        _read_keys(keys, arrays, i, len(sizes)) for i, keys in enumerate(header["keys"])
    )
    orders = tuple(keys["order"] for keys in header["keys"])
    require(all(type(order) is list for order in orders), "orders")
    groups, places = Groups(columns, orders).in_order()
    require(np.array_equal(places, np.arange(len(sizes))), "segments")
    if header["neg_label"] is not None:
        stored_labels([header["neg_label"], plan.pos_label], ordered=False)
    of_models, accumulators = by_prefix(arrays), plan.accumulators()
    models = [
        {
            a: a.from_arrays(headers[a.name], own[a.name], len(sizes))
            for own in [by_prefix(of_models[str(index)])]
            for a in accumulators
        }
        for index, headers in enumerate(header["models"])
    ]
    aggregate = PartialAggregate(
        plan, groups, sizes, weights, models, header["neg_label"], header["dropped_rows"]
    )
    if not plan.resample:
        return aggregate
    buckets = stored_array(arrays, "blocks", "f8", *shape_of_buckets(plan, groups))
    require((buckets >= 0).all(), "buckets")
    return aggregate._replace(buckets=buckets)


def _read_keys(description: Header, arrays: Arrays, index: int, n_groups: int) -> Array:
    stored = stored_array(arrays, f"by.{index}", "i4 i8", n_groups)
    if "names" in description:
        names: list[Any] = description["names"]
        require(
            type(names) is list and set(map(type, names)) <= {str, int, float, bool}, "segments"
        )
        require(((stored >= 0) & (stored < len(names))).all(), "segments")
        return objects(names).take(stored)
    require(description["dtype"] in _KEY_TYPES and stored.itemsize == 8, "segments")
    keys: Array = (
        stored != 0 if description["dtype"] == "bool" else stored.view(description["dtype"])
    )
    require((keys == keys).all(), "segments")
    return keys

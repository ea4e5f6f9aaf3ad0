"""Refuses a loaded aggregate whose parts contradict each other."""

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_LIST, CurvesByClass
from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.stored import Totals, are_integers, require
from fastmetrics._aggregation.aggregate import PartialAggregate, Values


def checked(aggregate: PartialAggregate) -> PartialAggregate:
    """Hold each accumulator against the rows, the weight and the buckets of each group."""
    weighted, sizes = aggregate.weights is not None, aggregate.sizes
    totals = Totals(sizes, aggregate.weight, weighted, aggregate.buckets, aggregate.plan.max_bins)
    require(type(aggregate.n_dropped) is int and aggregate.n_dropped >= 0, "counts")
    with np.errstate(over="ignore"):
        require(sizes.sum(dtype=float) < 2**63 and np.isfinite(totals.weight.sum()), "counts")
        require(not totals.weight[sizes == 0].any(), "counts")
        if aggregate.buckets is not None:
            require(weighted or are_integers(aggregate.buckets), "buckets")
            totals.check_weights(aggregate.buckets.sum(axis=(1, 2)))
        for values in aggregate.models:
            for accumulator, value in values.items():
                accumulator.check(value, totals)
            _check_classes(values)
    return aggregate


def _check_classes(values: Values) -> None:
    if CLASS_LIST not in values:
        return
    classes = values[CLASS_LIST].tolist()
    for value in values.values():
        if isinstance(value, Cells):
            require(set(value.labels.tolist()) <= set(classes), "classes")
        elif isinstance(value, CurvesByClass):
            require(value.classes.tolist() == classes, "classes")

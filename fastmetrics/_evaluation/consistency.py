"""Refuses a loaded tally whose parts contradict each other."""

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_LIST, CurvesByClass
from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.stored import Totals, are_integers, require
from fastmetrics._evaluation.tally import Tally, Values


def checked(tally: Tally) -> Tally:
    """Hold each accumulator against the rows, the weight and the buckets of each group."""
    weighted, sizes = tally.weights is not None, tally.sizes
    totals = Totals(sizes, tally.weight, weighted, tally.buckets, tally.task.max_bins)
    require(type(tally.n_dropped) is int and tally.n_dropped >= 0, "counts")
    with np.errstate(over="ignore"):
        require(sizes.sum(dtype=float) < 2**63 and np.isfinite(totals.weight.sum()), "counts")
        require(not totals.weight[sizes == 0].any(), "counts")
        if tally.buckets is not None:
            require(weighted or are_integers(tally.buckets), "buckets")
            totals.check_weights(tally.buckets.sum(axis=(1, 2)))
        for values in tally.models:
            for accumulator, value in values.items():
                accumulator.check(value, totals)
            _check_classes(values)
    return tally


def _check_classes(values: Values) -> None:
    if CLASS_LIST not in values:
        return
    classes = values[CLASS_LIST].tolist()
    for value in values.values():
        if isinstance(value, Cells):
            require(set(value.labels.tolist()) <= set(classes), "classes")
        elif isinstance(value, CurvesByClass):
            require(value.classes.tolist() == classes, "classes")

"""Runs a plan's accumulators over batches of rows."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np

from fastmetrics._accumulators.base import Rows
from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate, checked_weights
from fastmetrics._aggregation.merging import StreamBuffer, detached, merge
from fastmetrics._inputs import errors
from fastmetrics._inputs.groups import Grouping
from fastmetrics._io.batches import Batch
from fastmetrics._io.units import buckets_of_rows
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes, Floats
from fastmetrics._kernels.status import BadRows
from fastmetrics._plan.plan import Plan

_AS_RAISED = nullcontext()


def accumulate(batches: Iterable[Batch], plan: Plan, first_row: int = 0) -> GroupingSets:
    """Sum up all batches. Where rows are the units of resampling, they count from `first_row`."""
    buffer, neg_label = None, None
    for batch in plan.kind.regroup(batches):
        if plan.resample and not plan.units:
            batch = batch._replace(buckets=buckets_of_rows(first_row, batch.n_rows))
            first_row += batch.n_rows
        new = summarise(batch, plan, neg_label)
        if batch.is_last:
            return merge([*buffer.parts(), new] if buffer else [new])
        copy, neg_label = None if batch.is_own else detached, new.first.neg_label
        buffer = buffer.plus(new, copy) if buffer else StreamBuffer(merge([new]))
        del new  # before the next is made
    return buffer.flushed().total if buffer else merge([GroupingSets.empty(plan)])


def with_rows(sets: GroupingSets) -> GroupingSets:
    """Refuse the aggregates of no rows, and give the warnings that their batches have left."""
    if not sets.first.n_rows:
        dropped = f" but {sets.n_dropped} with missing values" if sets.n_dropped else ""
        raise ValueError(f"the data has no rows{dropped}")
    for message in sets.warnings:
        errors.caution(message)
    return sets._replace(warnings=()) if sets.warnings else sets


def summarise(batch: Batch, plan: Plan, neg_label: Any, names_columns: bool = True) -> GroupingSets:
    """Run the kernels on one batch. Each model's inputs are prepared once for all breakdowns.

    With `names_columns`, an error names a file, row and column in place of an argument.
    """
    levels = list(zip(plan.breakdowns, batch.groupings, strict=True))
    if not batch.n_rows:
        empty = (PartialAggregate.empty(plan, by, own.groups) for by, own in levels)
        found = tuple(own._replace(neg_label=neg_label) for own in empty)
        return GroupingSets(found, batch.n_dropped, batch.warnings)
    weights = batch.values.get(plan.weight) if plan.weight else None
    aggregates: list[tuple[PartialAggregate, Codes | None, Codes | None]] = []
    truths: dict[Any, Any] = {}
    for model in plan.models:
        with plan.rewrite_errors(batch.locate, model) if names_columns else _AS_RAISED:
            columns = {name: batch.values[column] for name, column in model.columns.items()}
            if (source := model.columns["truth"]) not in truths:
                prepared = plan.kind.prepare_truth(columns["truth"], plan.pos_label, neg_label)
                truths[source], neg_label = prepared
            truth = columns["truth"] = truths[source]
            for by, grouping in levels[len(aggregates) :]:
                totals, codes, by_bucket = _weigh(batch, plan, grouping, truth, weights)
                groups, _, sizes = grouping
                own = PartialAggregate(plan, by, groups, sizes, totals, {}, neg_label, by_bucket)
                aggregates.append((own, grouping.codes, codes))
            inputs = plan.kind.preprocess(columns, weights, batch, plan)
            settings = plan.max_bins, model.threshold, batch.buckets
            for own, codes, bucket_codes in aggregates:
                rows = Rows(inputs, weights, codes, *settings, bucket_codes)
                own.models[model.name] = {a: a.summarise(rows) for a in plan.accumulators}
    return GroupingSets(tuple([own for own, _, _ in aggregates]), batch.n_dropped, batch.warnings)


def _weigh(
    batch: Batch, plan: Plan, grouping: Grouping, truth: Any, weights: Array | None
) -> tuple[Floats | None, Codes | None, Floats | None]:
    """Return the weight of each group; and with buckets, `Rows.bucket_codes` and their weights."""
    try:
        sums = None if weights is None else grouped.sum_weights(weights, grouping.codes)
    except BadRows:
        raise errors.find_bad_row(sample_weight=(weights, errors.weight)) from None
    totals = None if sums is None else checked_weights(sums)
    if batch.buckets is None:
        return totals, None, None
    shape, cells = plan.bucket_shape(grouping.groups.size), Codes(batch.buckets, N_BUCKETS)
    if grouping.codes:
        joint = grouped.write_codes(grouping.codes, np.empty(batch.n_rows, np.int32))
        cells = Codes(grouped.write_codes(cells, joint, N_BUCKETS), shape[0] * N_BUCKETS)
    codes = cells if shape[2] == 1 else Codes(2 * cells.array + truth, 2 * cells.n_groups)
    return totals, cells, grouped.weigh(codes, weights).astype(np.float64).reshape(shape)

"""Runs a plan's accumulators over batches of rows."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fastmetrics._accumulators.base import Rows
from fastmetrics._accumulators.classes import sum_by
from fastmetrics._aggregation.aggregate import (
    GroupingSets,
    PartialAggregate,
    Units,
    Values,
    checked_weights,
    with_units,
)
from fastmetrics._aggregation.merging import StreamBuffer, detached, merge
from fastmetrics._inputs import errors
from fastmetrics._inputs.groups import Grouping, Groups, crossed
from fastmetrics._inputs.numbering import joint_codes
from fastmetrics._io.batches import Batch, with_buckets
from fastmetrics._kernels import group_sums
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes, Floats
from fastmetrics._kernels.status import BadRows
from fastmetrics._plan.plan import Plan

_AS_RAISED = nullcontext()


def accumulate(batches: Iterable[Batch], plan: Plan, first_row: int = 0) -> GroupingSets:
    """Sum up all batches. Where rows are the units of resampling, they count from `first_row`."""
    buffer, neg_label = None, None
    if plan.resample and not plan.units:
        batches = with_buckets(batches, first_row)
    for batch in plan.kind.regroup(batches):
        if batch.breakdowns and batch.breakdowns != plan.breakdowns:  # a column has a key's name
            plan = replace(plan, breakdowns=cast(Any, batch.breakdowns))
        if doubts := tuple(plan.kind.batch_warnings(batch, plan)):
            batch = batch._replace(warnings=(*batch.warnings, *doubts))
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
        dropped = f" but {sets.dropped.n_rows} with missing values" if sets.dropped.n_rows else ""
        raise ValueError(f"the data has no rows{dropped}")
    for message in sets.warnings:
        errors.caution(message)
    return sets._replace(warnings=()) if sets.warnings else sets


def summarise(batch: Batch, plan: Plan, neg_label: Any, names_columns: bool = True) -> GroupingSets:
    """Run the kernels on one batch. Each model's inputs are prepared once for all breakdowns.

    With `names_columns`, an error names a file, row and column in place of an argument.
    """
    breakdowns = list(zip(plan.breakdowns, batch.groupings, strict=True))
    if not batch.n_rows:
        empty = (PartialAggregate.empty(plan, by, own.groups) for by, own in breakdowns)
        found = tuple(own._replace(neg_label=neg_label) for own in empty)
        return GroupingSets(found, batch.dropped, batch.warnings)
    if plan.average_over:
        return _summarise_units(batch, plan, neg_label)
    weights = batch.values.get(plan.weight) if plan.weight else None
    shared = {name: batch.values[column] for name, column in plan.formula_columns.items()}
    if plan.scale:
        with plan.rewrite_errors(batch.locate, plan.models[0]):
            shared |= plan.scale.of_rows(batch)
    aggregates: list[PartialAggregate] = []
    codes: list[tuple[Codes | None, Codes | None]] = []
    truths: dict[Any, Any] = {None: None}
    for model in plan.models:
        with plan.rewrite_errors(batch.locate, model) if names_columns else _AS_RAISED:
            columns = {name: batch.values[column] for name, column in model.columns.items()}
            if (source := model.columns.get("truth")) not in truths:
                truths[source], neg_label = plan.kind.prepare_truth(
                    columns["truth"], plan, neg_label
                )
            truth = columns["truth"] = truths[source]
            for by, grouping in breakdowns[len(aggregates) :]:
                totals, bucket_codes, by_bucket = _weigh(batch, plan, grouping, truth, weights)
                facts: Any = grouping.sizes, totals, {}, neg_label, by_bucket, batch.zones
                aggregates.append(PartialAggregate(plan, by, grouping.groups, *facts))
                codes.append((grouping.codes, bucket_codes))
            inputs = plan.kind.preprocess(columns, weights, batch, plan)
            inputs = {**inputs, **shared} if shared else inputs
            ungrouped = Rows(
                inputs,
                batch.n_rows,
                weights,
                max_bins=plan.max_bins,
                threshold=model.threshold_or_default,
                buckets=batch.buckets,
            )
            rows = [ungrouped._replace(codes=own, bucket_codes=finer) for own, finer in codes]
            each = {a: a.summarise_each(rows) for a in plan.accumulators}
        for place, own in enumerate(aggregates):
            own.models[model.name] = {a: values[place] for a, values in each.items()}
    return GroupingSets(tuple(aggregates), batch.dropped, batch.warnings)


def _summarise_units(batch: Batch, plan: Plan, neg_label: Any) -> GroupingSets:
    """Let each unit of each segment be a group, and give the segments only their totals."""
    keys, codes, sizes = batch.identified[plan.unit_columns]
    assert codes is not None
    places = np.zeros(keys.size, np.int64), np.arange(keys.size)
    whole = Grouping(Groups(places, ([], [])), codes, sizes)
    by_unit = [crossed(own.codes, codes) if own.codes else whole for own in batch.groupings]
    inner = summarise(batch._replace(groupings=by_unit, zones={}), plan.within_units, neg_label)
    aggregates = []
    for by, (groups, _, sizes), own in zip(
        plan.breakdowns, batch.groupings, inner.aggregates, strict=True
    ):
        weights = (
            None if own.weights is None else sum_by(own.groups.columns[0], own.weights, groups.size)
        )
        models: dict[str, Values] = {name: {} for name in plan.model_names}
        totals = PartialAggregate(
            plan, by, groups, sizes, weights, models, own.neg_label, zones=batch.zones
        )
        aggregates.append(with_units(totals, Units(keys, own)))
    return inner._replace(aggregates=tuple(aggregates))


def _weigh(
    batch: Batch, plan: Plan, grouping: Grouping, truth: Any, weights: Array | None
) -> tuple[Floats | None, Codes | None, Floats | None]:
    """Return the weight of each group; and with buckets, `Rows.bucket_codes` and their weights."""
    try:
        sums = None if weights is None else group_sums.sum_weights(weights, grouping.codes)
    except BadRows:
        raise errors.find_bad_row(sample_weight=(weights, errors.weight)) from None
    totals = None if sums is None else checked_weights(sums)
    if batch.buckets is None:
        return totals, None, None
    shape, cells = plan.bucket_shape(grouping.groups.size), Codes(batch.buckets, N_BUCKETS)
    if grouping.codes:
        cells = Codes(joint_codes(grouping.codes, cells), shape[0] * N_BUCKETS)
    codes = cells
    if shape[2] == 2:
        codes = Codes(joint_codes(cells, Codes(truth, 2)), 2 * cells.n_groups)
    return totals, cells, group_sums.weigh(codes, weights).astype(np.float64).reshape(shape)

"""Means over the units of `average_over`, with the replicates that leave out a bucket of units."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fastmetrics._accumulators.buckets import check_buckets, others
from fastmetrics._accumulators.classes import sum_by
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._estimates.estimate import Estimate, Index
from fastmetrics._estimates.jackknife import Replicates, effective_buckets
from fastmetrics._estimates.operations import Coarser, reduce
from fastmetrics._inputs.groups import Groups
from fastmetrics._io.units import buckets_of_units
from fastmetrics._kernels.layout import N_BUCKETS, Array
from fastmetrics._metrics.fields import UNIT_COUNTS
from fastmetrics._metrics.recipes import description, mean_over_units

_COUNT = description(np.asarray, is_count=True)


class UnitMeans:
    """Turns the estimates of each unit in each segment into those of the segments."""

    def __init__(self, aggregate: PartialAggregate, has_intervals: bool) -> None:
        assert aggregate.units is not None
        plan, keys = aggregate.plan, aggregate.units.keys
        self._groups: Groups = aggregate.groups
        self._segments, units = aggregate.finest.groups.columns
        self._buckets: Array | None = None
        if has_intervals and plan.resample:
            columns = [keys.columns[plan.unit_columns.index(name)] for name in plan.units]
            self._buckets = buckets_of_units(columns, plan.units).take(units)

    def of(self, index: Index, each: Mapping[str, Estimate]) -> tuple[Index, dict[str, Estimate]]:
        """Average the metrics, add up what only describes the rows, and count the units."""
        coarser, means = self._without_units(index), {}
        lacks_any = np.zeros(len(index.group), bool)
        for name, estimate in each.items():
            if estimate.recipe.is_descriptive:
                total = replace(estimate, recipe=replace(estimate.recipe, reduction="sum"))
                means[name] = reduce(total, coarser)
            else:
                means[name] = self._mean(estimate, coarser)
                lacks_any |= np.isnan(estimate.value)
        target, places = coarser
        counts = (np.bincount(own, None, len(target.group)) for own in (places, places[lacks_any]))
        found = (Estimate(target, own.astype(np.float64), _COUNT, True) for own in counts)
        return target, dict(zip(UNIT_COUNTS, found, strict=True)) | means

    def _without_units(self, index: Index) -> Coarser:
        segments = self._segments.take(index.group)
        if index.labels is None:
            return Coarser(Index.of_groups(self._groups, index.covers_classes), segments)
        labels, codes = np.unique(index.labels, return_inverse=True)
        pairs, places = np.unique(segments * len(labels) + codes, return_inverse=True)
        group, code = np.divmod(pairs, max(len(labels), 1))
        return Coarser(Index(self._groups, group, labels.take(code)), places)

    def _mean(self, each: Estimate, coarser: Coarser) -> Estimate:
        recipe = mean_over_units(each.recipe)
        mean = reduce(Estimate(each.index, each.value, recipe, bounds=each.bounds), coarser)
        if self._buckets is not None:
            check_buckets(size := len(mean.value))
            is_defined = each.value == each.value
            cells = (coarser.places * N_BUCKETS + self._buckets.take(each.index.group))[is_defined]
            counts = np.bincount(cells, None, size * N_BUCKETS).astype(np.float64)
            sums = sum_by(cells, each.value[is_defined], size * N_BUCKETS)
            values = (others(sums) / others(counts)).reshape(-1, N_BUCKETS).T
            mean.replicates = Replicates(values, effective_buckets(counts))
        return mean

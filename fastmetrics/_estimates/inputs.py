"""The arguments of formulas, read from one model's accumulators: of all rows, and by bucket."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastmetrics._accumulators.buckets import left_out, others
from fastmetrics._accumulators.by_class import CLASS_CURVES
from fastmetrics._accumulators.classes import ByClass, Classes
from fastmetrics._accumulators.counts import CELLS, CELLS_AT_THRESHOLD
from fastmetrics._accumulators.curves import CURVES, Curves
from fastmetrics._aggregation.aggregate import PartialAggregate, Values
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.labels import positions
from fastmetrics._kernels.layout import N_BUCKETS, Array, Floats
from fastmetrics._kernels.long_arrays import tabulate
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._metrics.recipes import Need, Recipe, View
from fastmetrics._results import Counts

_MANY_GROUPS = 1 << 16
_MAX_CELLS = 1 << 18  # of confusion matrices, each of which is copied for each bucket


class Buckets(NamedTuple):
    """What resampling adds to `MetricInputs`."""

    inputs: "MetricInputs"  # whose group ``g * N_BUCKETS + b`` is bucket b of group g
    sizes: Array  # the rows of each group
    units_are_rows: bool
    class_weights: Sequence[Floats] = ()  # of negatives and positives, if they were kept apart


@dataclass(eq=False)
class MetricInputs:
    """Reads each need once. `positive` is the positive label, or None with several classes."""

    values: Values
    weight: Floats
    weighted: bool
    threshold: float = 0
    positive: Any = None
    is_binned: bool = False
    is_own_threshold: bool = False  # whether the model fixed this one in advance
    buckets: Buckets | None = None
    _found: dict[Need, Any] = field(default_factory=dict, init=False)
    _left_out: dict[Need, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of_model(cls, aggregate: PartialAggregate, model: str, cut: float, positive: Any) -> Self:
        """Read one model of an aggregate."""
        plan, by_bucket = aggregate.plan, aggregate.bucket_weights
        values, weighted = aggregate.collapsed_values(model), aggregate.weights is not None
        inputs = cls(values, aggregate.weight, weighted, cut, positive, bool(plan.max_bins))
        inputs.is_own_threshold = plan.model(model).threshold == cut
        if by_bucket is not None:
            kept = aggregate.models[model].items()
            values = {a.unbucketed: a.by_bucket(value) for a, value in kept if a.unbucketed != a}
            table = by_bucket.reshape(-1, by_bucket.shape[2])
            inner = replace(inputs, values=values, weight=table.sum(axis=1))
            class_weights = list(table.T) if table.shape[1] == 2 else ()
            inputs.buckets = Buckets(inner, aggregate.sizes, not plan.units, class_weights)
        return inputs

    @classmethod
    def of_counts(cls, counts: Counts, weighted: bool) -> "MetricInputs":
        """Serve only the metrics of counts, with a group for each entry of these."""
        inputs = cls({}, counts.tp + counts.fp + counts.fn + counts.tn, weighted)
        inputs._found[View.COUNTS] = counts
        return inputs

    def get(self, need: Need, metric: str = "") -> Any:
        """Return what a metric needs, or say how to keep it."""
        if (value := self._found.get(need)) is None:
            value = self._found[need] = self._find(need, metric)
        if value is None:
            raise ValueError(
                f"{metric} cannot be read from what this evaluation kept; "
                f"evaluate again with {metric!r} among its metrics"
            )
        return value

    def _find(self, need: Need, metric: str) -> Any:
        values, n_groups = self.values, len(self.weight)
        if isinstance(need, Recipe):
            return _apply(need, [self.get(own, metric) for own in need.needs], n_groups)
        if not isinstance(need, View):
            return values[need] if need in values else need.derive(values, self.weighted)
        if need is View.WEIGHT:
            return self.weight
        if need is View.CLASSES:
            return values[CELLS].by_group_and_class(n_groups).in_groups(self.weight > 0)
        if CELLS in values:
            return values[CELLS].binary(self.positive, n_groups)
        if CELLS_AT_THRESHOLD in values and self.is_own_threshold:
            return values[CELLS_AT_THRESHOLD].binary(True, n_groups)
        return values[CURVES].counts_at(self.threshold) if CURVES in values else None

    def without_each_bucket(self, need: Need, metric: str) -> Any:
        """Return what a metric needs, with a group for each bucket that is left out of a group."""
        assert self.buckets is not None
        if need in self._left_out:
            return self._left_out[need]
        inner = self.buckets.inputs
        if isinstance(need, Recipe):
            value = need.formula(*(self.without_each_bucket(own, metric) for own in need.needs))
        elif need is View.WEIGHT:
            value = others(inner.weight)
        elif need is View.COUNTS:
            value = Counts(*map(others, inner.get(need, metric)))
        elif need is View.CLASSES:
            classes, counts = self.get(need), self.by_class.without_each_bucket(View.COUNTS, metric)
            groups = (classes.groups[:, np.newaxis] * N_BUCKETS + np.arange(N_BUCKETS)).ravel()
            labels = classes.each.labels.repeat(N_BUCKETS)
            value = Classes(ByClass(labels, counts), groups, len(inner.weight))
        else:
            value = left_out(need, inner.get(need, metric), len(inner.weight))
        return self._left_out.setdefault(need, value)

    def class_weights(self) -> Sequence[Floats]:
        """Return the weight of the negatives and of the positives by bucket, if there are such."""
        assert self.buckets is not None
        if self.buckets.class_weights:
            return self.buckets.class_weights
        inner = self.buckets.inputs
        has_labels = CELLS in inner.values and self.positive is not None
        if not (has_labels or CURVES in inner.values or View.COUNTS in inner._found):
            return ()
        counts = inner.get(View.COUNTS)
        return counts.fp + counts.tn, counts.tp + counts.fn

    @cached_property
    def by_class(self) -> "MetricInputs":
        """What serves the metrics of counts, with a group for each class of `View.CLASSES`."""
        classes: Classes = self.get(View.CLASSES)
        inputs = MetricInputs.of_counts(classes.each.counts, self.weighted)
        if self.buckets:
            weight = self.buckets.inputs.weight.reshape(-1, N_BUCKETS)[classes.groups].ravel()
            counts = Counts(*np.zeros((4, len(weight))))._replace(tn=weight)
            for cell, own in zip(counts, self._classes_by_bucket[0].each.counts, strict=True):
                cell[self._classes_by_bucket[1]] = own
            inner = MetricInputs.of_counts(counts, self.weighted)
            sizes = self.buckets.sizes[classes.groups]
            inputs.buckets = self.buckets._replace(inputs=inner, sizes=sizes)
        return inputs

    def classes_without_each_bucket(self) -> Array:
        """Mark, by bucket and class of `View.CLASSES`, whether another bucket has that class."""
        occurs = np.zeros((len(self.by_class.weight), N_BUCKETS), np.uint8)
        occurs.flat[self._classes_by_bucket[1]] = 1
        marks: Array = occurs.sum(axis=1) > occurs.T
        return marks

    @cached_property
    def _classes_by_bucket(self) -> tuple[Classes, Array]:
        """The classes of each bucket, and their places in a table of classes by buckets."""
        assert self.buckets is not None
        cells, classes, inner = self.values[CELLS], self.get(View.CLASSES), self.buckets.inputs
        if len(cells.keys) > _MAX_CELLS:
            limit = f"{_MAX_CELLS:,} cells of confusion matrices"
            raise ValueError(f"intervals are limited to {limit}; report fewer segments")
        found = inner.values[CELLS].by_group_and_class(len(inner.weight))
        found = found.in_groups((self.weight > 0).repeat(N_BUCKETS))
        group, bucket = np.divmod(found.groups, N_BUCKETS)
        known = classes.groups * len(cells.labels) + positions(classes.each.labels, cells.labels)
        wanted = group * len(cells.labels) + positions(found.each.labels, cells.labels)
        return found, known.searchsorted(wanted) * N_BUCKETS + bucket

    def by_class_curve(self, metric: str) -> "MetricInputs":
        """Return what serves the metrics of curves, with a group for each class of each group."""
        classes, curves = self.get(CLASS_CURVES, metric)
        weight = self.weight.repeat(len(classes))
        inputs = MetricInputs({CURVES: curves}, weight, self.weighted, is_binned=self.is_binned)
        if self.buckets:
            inner, sizes = self.buckets.inputs, self.buckets.sizes.repeat(len(classes))
            weight = inner.weight.reshape(-1, N_BUCKETS).repeat(len(classes), axis=0).ravel()
            inner = replace(inputs, values={CURVES: inner.get(CLASS_CURVES).curves}, weight=weight)
            inputs.buckets = self.buckets._replace(inputs=inner, sizes=sizes)
        return inputs

    @cached_property
    def extremes(self) -> list["MetricInputs"]:
        """What the rows might have been, where `max_bins` merged scores.

        These are the worst order, the best, and all at the top of their bins. The bins themselves
        have all at the bottom, so the four give each end of the counts at any threshold.
        """
        curves = {a: v.bins for a, v in self.values.items() if isinstance(v, Curves) and v.max_bins}
        if all(bins.dropped is None for bins in curves.values()):
            return []
        sides = {a: [*bins.extremes(), bins.at_bin_max()] for a, bins in curves.items()}
        changes = ({a: Curves.holding(own[i]) for a, own in sides.items()} for i in range(3))
        return [replace(self, values=self.values | change) for change in changes]


def _apply(recipe: Recipe, arguments: list[Any], n_groups: int) -> Any:
    """Run a formula. If it takes only the sums of each of many groups, threads share the groups."""
    columns = (own for given in arguments for own in (given if type(given) is Counts else [given]))
    if n_groups < _MANY_GROUPS or any(
        type(c) is not np.ndarray or len(c) != n_groups for c in columns
    ):
        return recipe.formula(*arguments)

    def values_of(part: slice) -> Any:
        own = (Counts(*(c[part] for c in a)) if type(a) is Counts else a[part] for a in arguments)
        with quietly():
            return recipe.formula(*own)

    return tabulate(values_of, n_groups)

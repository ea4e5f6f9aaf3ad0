"""The arguments of formulas for the rows of one period, reweighted to the segments of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.by_class import CLASS_CURVES, CurvesByClass, same_classes
from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES, Curves, ScoreCurves
from fastmetrics._accumulators.queries import QueryMean, QuerySums
from fastmetrics._accumulators.scored import in_one_dtype
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._accumulators.tagged import Tagged
from fastmetrics._estimates.inputs import MetricInputs
from fastmetrics._kernels import group_sums, grouped, tagged
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes, Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._metrics.recipes import Need, Recipe, View
from fastmetrics._results import Counts

_PROPORTIONAL = "weight", "absolute", "sum"  # the fields of records that grow with the weights


class Reweighting(NamedTuple):
    """Gives the rows of one period the weights that the other has in each stratum."""

    period: int  # of the rows: 0 is the earlier
    left_out: int | None = None  # a bucket, of both periods

    def factors(self, weights: Floats) -> Floats:
        """Return what multiplies each weight of a table by period, group, bucket and class.

        A stratum that only the other period has keeps that period's rows, so it is all mix.
        """
        kept = np.ones((weights.shape[2], 1))
        if self.left_out is not None:
            kept *= N_BUCKETS / (N_BUCKETS - 1)  # for the sake of totals
            kept[self.left_out] = 0
        totals = (weights * kept).sum(axis=2, keepdims=True)
        own, other = totals[self.period], totals[1 - self.period]
        both = [np.where(own > 0, other / own, 0), own == 0]
        factors: Floats = np.array(both[::-1] if self.period else both) * kept
        return factors


class _Pool(NamedTuple):
    """The entries of the curves of both periods, sorted once: by class, and by falling score."""

    offsets: Array
    scores: Array
    cells: Array  # the place of each in `table`
    weights: Floats
    table: Floats  # their weights by period, group, bucket and true class

    @classmethod
    def of(
        cls, curves: Sequence[Curves | Tagged], n_classes: int, bins: SortedCurves | None
    ) -> "_Pool":
        """Pool curves whose last key is the class. `bins` are what `max_bins` makes of them all."""
        n_groups, n_tags = curves[0].n_groups, 2 * N_BUCKETS if type(curves[0]) is Tagged else 2
        scores, tags, weights, groups = zip(*map(_entries, curves), strict=True)
        group = np.concatenate([groups[0], groups[1] + n_groups]).astype(np.int32)
        cells = group * n_tags + np.concatenate(tags).astype(np.int32)
        codes = Codes(group % n_classes, n_classes)
        ordered, rows, offsets = grouped.order_by_group(np.concatenate(in_one_dtype(scores)), codes)
        if bins is not None:
            tagged.snap(offsets, ordered, bins.offsets, bins.curve.scores)
        order = rows.astype(np.intp)
        cells, weight = cells.take(order), np.concatenate(weights).take(order)
        table = group_sums.sum_weights(weight, Codes(cells, 2 * n_groups * n_tags))
        return cls(offsets, ordered, cells, weight, table.reshape(2, n_groups, -1, 2))

    def reweighted(self, how: Reweighting) -> Curves:
        """Return a curve for each class. Each group's negatives and positives are strata."""
        curve, offsets = tagged.reweigh(*self[:4], how.factors(self.table).ravel())
        return Curves.holding(SortedCurves.exact(Curve(*curve), offsets))


def _entries(curves: Curves | Tagged) -> tuple[Array, Array, Floats, Array]:
    """Return scores, tags, weights and groups."""
    groups = np.arange(curves.n_groups)
    if isinstance(curves, Tagged):
        own = curves.entries
        return own.scores.astype(own.curve_dtype), own.tags, own.weights, own.groups(groups)
    (positive, scores, weights), codes = curves.bins.as_rows(groups, len(groups))
    weights = np.ones(len(scores)) if weights is None else weights.astype(np.float64)
    return scores, positive, weights, codes.array if codes else np.zeros(len(scores), np.int32)


class Periods:
    """One model's inputs in an earlier and a later period, which have the same groups."""

    def __init__(self, earlier: MetricInputs, later: MetricInputs) -> None:
        self._whole = earlier, later
        self.is_resampled = bool(earlier.buckets and later.buckets)
        self.parts = [
            p.buckets.inputs if p.buckets and self.is_resampled else p for p in self._whole
        ]
        self._shape = 2, len(later.weight), -1, 1
        self._pools: dict[Need, _Pool] = {}

    def reweighted(self, how: Reweighting) -> MetricInputs:
        """Return inputs that have one group."""
        factors = self.factors(how, [own.weight for own in self.parts])
        weight = _weighted_sum(factors, [own.weight for own in self.parts])
        positive = self._whole[1].positive
        return _Reweighted(
            {}, weight, True, positive=positive, periods=self, how=how, factors=factors
        )

    def factors(self, how: Reweighting, weights: Sequence[Floats]) -> Floats:
        """Return the factor of each period's cells, given what they weigh."""
        return how.factors(np.reshape(weights, self._shape)).reshape(2, -1)

    def curves(self, need: Accumulator[Any], metric: str, how: Reweighting) -> Any:
        """Return the value of an accumulator of curves."""
        parts, whole = ([own.get(need, metric) for own in x] for x in (self.parts, self._whole))
        classes = same_classes([own.classes for own in whole]) if need == CLASS_CURVES else None
        if need not in self._pools:
            if classes is not None:
                parts, whole = ([own.curves for own in x] for x in (parts, whole))
            width, bins = 1 if classes is None else len(classes), None
            if any(own.bins.dropped is not None for own in whole):
                places = np.arange(whole[0].n_groups) % width
                bins = CURVES.combine([(own, places) for own in whole], width).bins
            self._pools[need] = _Pool.of(parts, width, bins)
        curves = self._pools[need].reweighted(how)
        return curves if classes is None else CurvesByClass(classes, curves)

    def query_sums(self, need: QueryMean, metric: str, how: Reweighting) -> QuerySums:
        """Return the value of an accumulator of queries, whose strata weigh as their queries do."""
        if any(own.get(need, metric).unsplit is not None for own in self._whole):
            raise ValueError("decompose needs each query to lie in one segment, but some do not")
        tables = [own.get(need, metric).within for own in self.parts]
        return QuerySums(_weighted_sum(self.factors(how, [own[:, 1] for own in tables]), tables))


def _weighted_sum(factors: Floats, tables: Sequence[Floats]) -> Floats:
    total: Floats = np.einsum("tg,tg...->...", factors, np.array(tables))[np.newaxis]
    return total


@dataclass(eq=False, kw_only=True)
class _Reweighted(MetricInputs):
    periods: Periods
    how: Reweighting
    factors: Floats  # of each period's cells

    def _find(self, need: Need, metric: str) -> Any:
        if isinstance(need, Recipe) or need is View.WEIGHT:
            return super()._find(need, metric)
        if need is View.CLASSES:
            return self.get(CELLS, metric).by_group_and_class(1)
        if isinstance(need, QueryMean):
            return self.periods.query_sums(need, metric, self.how)
        if isinstance(need, ScoreCurves) or need == CLASS_CURVES:
            return self.periods.curves(need, metric, self.how)
        values = [own.get(need, metric) for own in self.periods.parts]
        if isinstance(need, View):
            return Counts(
                *(_weighted_sum(self.factors, cell) for cell in zip(*values, strict=True))
            )
        only_group = np.zeros(self.factors.shape[1], np.int64)
        scaled = map(_scaled, values, self.factors)
        return need.combine([(own, only_group) for own in scaled], 1)


def _scaled(value: Cells | Array, factors: Floats) -> Cells | Array:
    """Multiply the weights of each group's rows."""
    if isinstance(value, Cells):
        own = factors.take(value.split()[0])
        return Cells(value.labels, value.keys[own > 0], (value.weights * own)[own > 0])
    if not value.dtype.names:
        return (value.T * factors).T
    table = value.copy()
    for name in value.dtype.names:
        if name in _PROPORTIONAL or value.dtype[name].names:
            table[name] = _scaled(value[name], factors)
    return table

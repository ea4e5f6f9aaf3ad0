"""What can be read from one model's accumulators: of all rows, and without each bucket."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics._accumulators.buckets import left_out, others
from fastmetrics._accumulators.counts import CELLS, CellsAt
from fastmetrics._accumulators.curves import CURVES, Curves
from fastmetrics._evaluation.tally import Tally, Values
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.labels import positions
from fastmetrics._kernels.layout import N_BUCKETS, Array, Floats
from fastmetrics._metrics.entry import Need, Recipe, View
from fastmetrics._metrics.jackknife import Spread, effective_buckets
from fastmetrics._results import Counts


class Kept:
    """One model's accumulators, and what can be read from them."""

    buckets: "Buckets | None" = None

    def __init__(
        self, values: Values, weight: Floats, weighted: bool, threshold: float, positive: Any
    ) -> None:
        self.weight, self.weighted = weight, weighted
        self._values, self._threshold, self._positive = values, threshold, positive
        self._read: dict[Need, Any] = dict([(View.WEIGHT, weight), *values.items()])

    def get(self, need: Need, metric: str) -> Any:
        """Return what a metric needs, or say how to keep it."""
        if (value := self._read.get(need)) is None:
            value = self._read[need] = self._find(need)
        if value is None:
            raise ValueError(
                f"{metric} cannot be read from what this evaluation kept; "
                f"evaluate again with {metric!r} among its metrics"
            )
        return value

    def _find(self, need: Need) -> Any:
        values, n_groups = self._values, len(self.weight)
        if not isinstance(need, View):
            return need.derive(values, self.weighted)
        if need is View.CLASSES:
            return values[CELLS].by_group_and_class(n_groups)
        if CELLS in values:
            return values[CELLS].binary(self._positive, n_groups)
        if (at_threshold := CellsAt(self._threshold)) in values:
            return values[at_threshold].binary(True, n_groups)
        return values[CURVES].counts_at(self._threshold) if CURVES in values else None

    def of_counts(self, counts: Counts) -> "Kept":
        """Return what serves the metrics of counts alone, for lines that have these."""
        weight = counts.tp + counts.fp + counts.fn + counts.tn
        kept = Kept({}, weight, self.weighted, self._threshold, self._positive)
        kept._read[View.COUNTS] = counts
        return kept

    @cached_property
    def unbinned(self) -> list["Kept"]:
        """What the rows might have been, where `max_bins` merged scores.

        These are the worst order, the best, and all at the top of their bins. The bins themselves
        have all at the bottom, so the four give each end of the counts at any threshold.
        """
        curves = {
            a: v.bins for a, v in self._values.items() if isinstance(v, Curves) and v.max_bins
        }
        if all(bins.dropped is None for bins in curves.values()):
            return []
        sides = {a: [*bins.extremes(), bins.at_bin_max()] for a, bins in curves.items()}
        options = self.weight, self.weighted, self._threshold, self._positive
        return [
            Kept(self._values | {a: Curves.holding(s[i]) for a, s in sides.items()}, *options)
            for i in range(3)
        ]


class Buckets(Kept):
    """The same with a group for each bucket of each group."""

    sides: Sequence[Floats] = ()  # the weight of each of two classes, where the tally has that
    sizes: Array  # beside curves, the rows of each group

    @classmethod
    def of_tally(cls, tally: Tally, model: int, threshold: float, positive: Any) -> "Buckets":
        """Read one model of a tally that has buckets."""
        assert tally.buckets is not None
        given = tally.models[model]
        values = {a.unbucketed: a.by_bucket(v) for a, v in given.items() if a.unbucketed != a}
        table = tally.buckets.reshape(-1, tally.buckets.shape[2])
        buckets = cls(values, table.sum(axis=1), tally.weights is not None, threshold, positive)
        buckets.sides = list(table.T) if table.shape[1] == 2 else ()
        buckets.sizes = tally.sizes
        return buckets

    def of_classes(self, groups: Array, labels: Array) -> "Buckets":
        """Return what serves the metrics of counts, for some classes of some groups in order."""
        classes, known = self.get(View.CLASSES, ""), self.get(CELLS, "").labels
        group, bucket = np.divmod(classes.groups, N_BUCKETS)
        wanted = groups * len(known) + positions(labels, known)
        found = group * len(known) + positions(classes.lines.labels, known)
        shown = np.isin(found, wanted)
        weight = self.weight.reshape(-1, N_BUCKETS)[groups].ravel()
        counts = Counts(*np.zeros((4, len(weight))))._replace(tn=weight.copy())
        cells = np.searchsorted(wanted, found[shown]) * N_BUCKETS + bucket[shown]
        for cell, own in zip(counts, classes.lines.counts, strict=True):
            cell[cells] = own[shown]
        buckets = Buckets({}, weight, self.weighted, self._threshold, self._positive)
        buckets._read[View.COUNTS] = counts
        return buckets

    def spread(self, name: str, recipe: Recipe) -> Spread:
        """Return a metric without each bucket in turn."""
        values = recipe.formula(*(self._without_each(need, name) for need in recipe.needs))
        if recipe.trials:
            weights = recipe.trials(*(self.get(need, name) for need in recipe.needs))
        else:
            weights = self._two_classes() or [self.weight]
        support = np.min([effective_buckets(weight) for weight in weights], axis=0)
        if recipe.tail is not None:
            neg, pos = self.class_weights()
            support = np.fmin(support, recipe.tail * self.sizes * (neg / (neg + pos)))
        replicates = np.asarray(values, np.float64).reshape(-1, N_BUCKETS).T
        return Spread(replicates, support, *np.zeros((2, len(support))))

    def class_weights(self) -> list[Floats]:
        """Return the weight of the negatives and of the positives in each group."""
        return [side.reshape(-1, N_BUCKETS).sum(axis=1) for side in self._two_classes()]

    def _two_classes(self) -> list[Floats]:
        if self.sides:
            return list(self.sides)
        has_labels = CELLS in self._values and self._positive is not None
        if not (has_labels or CURVES in self._values or View.COUNTS in self._read):
            return []
        counts = self.get(View.COUNTS, "")
        return [counts.fp + counts.tn, counts.tp + counts.fn]

    @cached_property
    def _left_out(self) -> dict[Need, Any]:
        return {View.WEIGHT: others(self.weight)}

    def _without_each(self, need: Need, metric: str) -> Any:
        if need in self._left_out:
            return self._left_out[need]
        if need is View.CLASSES:
            value = self._without_each(CELLS, metric).by_group_and_class(len(self.weight))
        elif isinstance(need, View):
            value = Counts(*map(others, self.get(need, metric)))
        else:
            value = left_out(need, self.get(need, metric), len(self.weight))
        return self._left_out.setdefault(need, value)

"""Runs the recipes of some metrics on what was kept of one model."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.counts import CELLS, CellsAt
from fastmetrics._accumulators.curves import CURVES, Curves
from fastmetrics._evaluation.tally import Values
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.entry import Need, Recipe, View
from fastmetrics._results import Counts


class Kept:
    """One model's accumulators, and what can be read from them."""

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
        sides = {a: [*bins.extremes(), bins.at_tops()] for a, bins in curves.items()}
        options = self.weight, self.weighted, self._threshold, self._positive
        return [
            Kept(self._values | {a: Curves.holding(s[i]) for a, s in sides.items()}, *options)
            for i in range(3)
        ]


class Measured(NamedTuple):
    """Some fields, and the ranges of those that `max_bins` has blurred."""

    columns: dict[str, Array]
    ranges: dict[str, tuple[Floats, Floats]]

    def mapped(self, change: Callable[[Array], Array]) -> "Measured":
        """Change each array alike."""
        return Measured(
            {name: change(values) for name, values in self.columns.items()},
            {name: (change(least), change(most)) for name, (least, most) in self.ranges.items()},
        )

    def extend(self, other: "Measured") -> None:
        """Take in more fields of the same lines."""
        self.columns.update(other.columns)
        self.ranges.update(other.ranges)


def measure(
    kept: Kept, recipes: Mapping[str, Recipe], ci: float | None, bounded: bool = False
) -> Measured:
    """Compute each metric with its interval. With `bounded`, hard bounds are fields too."""
    measured = Measured({}, {})
    for name, recipe in recipes.items():
        columns = _fields(kept, name, recipe, ci)
        if bounded and {CURVES, View.COUNTS} & set(recipe.needs):
            _add_ranges(kept, name, recipe, ci, Measured(columns, measured.ranges))
        measured.columns.update(columns)
    return measured


def _fields(kept: Kept, name: str, recipe: Recipe, ci: float | None) -> dict[str, Array]:
    values = [kept.get(need, name) for need in recipe.needs]
    estimates = np.asarray(recipe.formula(*values), np.float64)
    if recipe.is_count:
        return {name: estimates if kept.weighted else estimates.astype(np.int64)}
    if ci is None or recipe.interval is None:
        return {name: estimates}
    _, low, high = recipe.interval(estimates, ci, *values)
    return {name: estimates, f"{name}_low": np.atleast_1d(low), f"{name}_high": np.atleast_1d(high)}


def _add_ranges(
    kept: Kept, name: str, recipe: Recipe, ci: float | None, measured: Measured
) -> None:
    """Give each field the range that merged scores leave open. An interval shows its outer ends."""
    columns, ranges = measured
    others = [_fields(other, name, recipe, ci) for other in kept.unbinned]
    for field, values in columns.items() if others else ():
        candidates = [values, *(other[field] for other in others)]
        # Next to a corner that is undefined lie the widest intervals, so no end is known there.
        lower, upper = (np.fmin, np.fmax) if field == name else (np.minimum, np.maximum)
        least, most = lower.reduce(candidates), upper.reduce(candidates)
        if recipe.below_worst:
            least = np.maximum(least - recipe.below_worst(kept.get(CURVES, name), kept.weighted), 0)
        ranges[field] = least, most
        if field != name:
            columns[field] = least if field == f"{name}_low" else most
    if recipe.hard_bounds:
        ranges[name] = recipe.hard_bounds(columns[name], kept.get(CURVES, name))
        columns[f"{name}_min"], columns[f"{name}_max"] = ranges[name]

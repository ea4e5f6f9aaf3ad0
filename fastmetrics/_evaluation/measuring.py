"""Runs the recipes of some metrics on what was kept of one model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._evaluation.kept import Kept
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics import drift, jackknife
from fastmetrics._metrics.entry import Recipe, View
from fastmetrics._metrics.jackknife import Spread
from fastmetrics._results import Interval


@dataclass
class Measured:
    """Some fields, the ranges of those that `max_bins` has blurred, and any replicates."""

    columns: dict[str, Array] = field(default_factory=dict)
    ranges: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    spreads: dict[str, Spread] = field(default_factory=dict)
    baseline: dict[str, Array] = field(default_factory=dict)  # see `Lines.baseline`

    def mapped(self, change: Callable[[Array], Array]) -> "Measured":
        """Change each array alike. The lines are along the last axis."""
        return Measured(
            {name: change(values) for name, values in self.columns.items()},
            {name: (change(least), change(most)) for name, (least, most) in self.ranges.items()},
            {name: Spread(*map(change, spread)) for name, spread in self.spreads.items()},
        )

    def extend(self, other: "Measured") -> None:
        """Take in more fields of the same lines."""
        self.columns.update(other.columns)
        self.ranges.update(other.ranges)
        self.spreads.update(other.spreads)

    def set_interval(self, name: str, interval: Interval) -> None:
        """Give a field its ends. Where it is blurred, they show the outer ends of their ranges."""
        estimates, low, high = interval
        if name in self.ranges:
            down, up = (end - estimates for end in self.ranges[name])
            self.ranges[f"{name}_low"] = low + down, low + up
            self.ranges[f"{name}_high"] = high + down, high + up
            low, high = low + down, high + up
        self.columns[f"{name}_low"], self.columns[f"{name}_high"] = low, high

    def interval(self, name: str) -> Interval:
        """Undo `set_interval`. Without ends, they are undefined."""
        estimates = self.columns[name]
        least, most = self.ranges.get(name, (estimates, estimates))
        low, high = (self.columns.get(f"{name}_{end}", np.nan) for end in ("low", "high"))
        return Interval(estimates, low + (estimates - least), high - (most - estimates))

    def resolve(self, recipes: Mapping[str, Recipe], ci: float, *traits: bool) -> None:
        """Turn replicates into intervals. The `traits` are those of `jackknife.interval`."""
        for name, spread in self.spreads.items():
            recipe = recipes[name]
            found = jackknife.interval(self.columns[name], spread, recipe, ci, *traits)
            self.set_interval(name, found)
            for end in (f"{name}_low", f"{name}_high") if name in self.ranges else ():
                self.columns[end] = self.columns[end].clip(*recipe.bounds)


def measure(
    kept: Kept, recipes: Mapping[str, Recipe], ci: float | None, bounded: bool = False
) -> Measured:
    """Compute each metric, with its interval or else with replicates for `Measured.resolve`.

    With `bounded`, hard bounds are fields too.
    """
    measured, analytic = Measured(), None if kept.buckets else ci
    for name, recipe in recipes.items():
        columns = _fields(kept, name, recipe, analytic)
        if kept.buckets and not (recipe.is_count or recipe is drift.RECIPE):
            blank = np.full(len(kept.weight), np.nan)
            columns |= {f"{name}_low": blank, f"{name}_high": blank}
            if not recipe.is_extreme:
                measured.spreads[name] = kept.buckets.spread(name, recipe)
            if recipe.optimism:
                facts = kept.get(CURVES, name), *kept.buckets.class_weights(), kept.buckets.sizes
                optimism = recipe.optimism(*facts)
                measured.spreads[name] = measured.spreads[name]._replace(optimism=optimism)
        if bounded and {CURVES, View.COUNTS} & set(recipe.needs):
            _add_ranges(kept, name, recipe, analytic, Measured(columns, measured.ranges))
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
    columns, ranges = measured.columns, measured.ranges
    others = [_fields(other, name, recipe, ci) for other in kept.unbinned]
    for key in others[0] if others else ():
        candidates = [columns[key], *(other[key] for other in others)]
        # Next to a corner that is undefined lie the widest intervals, so no end is known there.
        lower, upper = (np.fmin, np.fmax) if key == name else (np.minimum, np.maximum)
        least, most = lower.reduce(candidates), upper.reduce(candidates)
        if recipe.below_worst:
            least = np.maximum(least - recipe.below_worst(kept.get(CURVES, name), kept.weighted), 0)
        ranges[key] = least, most
        if key != name:
            columns[key] = least if key == f"{name}_low" else most
    if recipe.hard_bounds:
        ranges[name] = recipe.hard_bounds(columns[name], kept.get(CURVES, name))
        columns[f"{name}_min"], columns[f"{name}_max"] = ranges[name]

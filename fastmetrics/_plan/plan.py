"""What to compute, from which columns, and what must be kept for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.buckets import check_buckets, in_buckets
from fastmetrics._accumulators.by_class import CLASS_CURVES
from fastmetrics._accumulators.counts import CELLS_AT_THRESHOLD
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.errors import listing, warn_of_unused
from fastmetrics._inputs.keys import segment_name
from fastmetrics._inputs.labels import as_label
from fastmetrics._inputs.options import check_choice, check_max_bins, column_names
from fastmetrics._io.request import Column, ColumnData, Locate, Request, Role, rewrite_errors
from fastmetrics._kernels.layout import N_BUCKETS
from fastmetrics._metrics.recipes import Recipes, View
from fastmetrics._metrics.registry import find_recipe
from fastmetrics._plan.keys import Breakdown, names_of, parse_breakdown
from fastmetrics._plan.kinds import KEYWORDS, Kind, kind_of
from fastmetrics._plan.model import Model

_SOURCE = "data", "frame", "filesystem"


@dataclass(frozen=True)
class Plan:
    """The checked arguments of `evaluate`. It is plain data, and a saved file stores all of it."""

    kind: Kind
    models: tuple[Model, ...]
    accumulators: tuple[Accumulator[Any], ...] = ()  # each model keeps each, for each breakdown
    breakdowns: tuple[Breakdown, ...] = ((),)
    metric_names: tuple[str, ...] | None = None  # None for the kind's own
    weight: Column | None = None
    query: tuple[str, ...] = ()
    resample: tuple[str, ...] | bool = False  # the columns that name units, or True for rows
    pos_label: Any = 1
    missing: str = "raise"
    fill: Mapping[str, Any] = field(default_factory=dict)
    max_bins: int | None = None

    @classmethod
    def from_keywords(
        cls,
        truth: Any,
        weight: Any = None,
        by: Any = None,
        pos_label: Any = 1,
        missing: str = "raise",
        max_bins: int | None = None,
        metrics: Any = None,
        fill: Any = None,
        query: Any = None,
        resample: Any = None,
        threshold: float | None = None,
        **models: Any,
    ) -> "Plan":
        """Check the keywords. Exactly one of `models` picks the kind."""
        given = [keyword for keyword, columns in models.items() if columns is not None]
        if len(given) != 1:
            raise ValueError(f"name exactly one of {', '.join(KEYWORDS)}, not {len(given)}")
        kind = kind_of(given[0], query)
        is_flag = resample is None or isinstance(resample, bool | np.bool_)
        resample = bool(resample) if is_flag else column_names("resample", resample)
        check_choice("missing", missing, ("raise", "drop"))
        kind.check(max_bins=max_bins, weight=weight, resample=resample)
        (truth,) = column_names("truth", truth, most=1)
        (weight,) = [None] if weight is None else column_names("weight", weight, most=1)
        plan = cls(
            kind,
            kind.models(truth, models[kind.keyword], threshold),
            breakdowns=(parse_breakdown(by),),
            weight=None if weight is None else Column(weight, Role.NUMBER),
            query=() if query is None else column_names("query", query),
            resample=resample,
            pos_label=as_label(pos_label, "pos_label"),
            missing=missing,
            max_bins=check_max_bins(max_bins),
        ).with_metrics(metrics)
        return plan if fill is None else plan.with_fill(fill)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "Plan":
        """Make the plan from all the arguments of a call, and warn of those that play no part."""
        plan = cls.from_keywords(**{k: v for k, v in arguments.items() if k not in _SOURCE})
        plan.warn_of_unused()
        return plan

    @property
    def keywords(self) -> dict[str, Any]:
        """The plan in the words of `evaluate`, for comparing it with other arguments."""
        first = self.models[0]
        return {
            "kind": self.kind.name,
            "truth": self.truth.name,
            self.kind.keyword: dict(first.classes) or self.model_names,
            "weight": self.weight and self.weight.name,
            "by": names_of(*self.breakdowns) if len(self.breakdowns) == 1 else self.breakdowns,
            "pos_label": self.pos_label,
            "missing": self.missing,
            "max_bins": self.max_bins,
            "query": self.query,
            "threshold": [model.threshold for model in self.models],
            "resample": self.resample,
        }

    @property
    def model_names(self) -> tuple[str, ...]:
        """What reports call the models."""
        return tuple(model.name for model in self.models)

    def model(self, name: str) -> Model:
        """Return one of the models."""
        return next(model for model in self.models if model.name == name)

    @property
    def truth(self) -> Column:
        """The first model's truth, which `evaluate` gives them all."""
        return self.models[0].columns["truth"]

    @property
    def units(self) -> tuple[str, ...]:
        """The columns that name the units of resampling. Beside queries, a row cannot be one."""
        return self.resample if isinstance(self.resample, tuple) else self.query * self.resample

    @cached_property
    def metrics(self) -> Recipes:
        """The metrics of a report that names none."""
        names = self.metric_names or self.kind.default_metrics
        return {name: find_recipe(name, self.kind.name) for name in names}

    @cached_property
    def unbucketed(self) -> frozenset[Accumulator[Any]]:
        """The accumulators as they would be without `resample`."""
        return frozenset(accumulator.unbucketed for accumulator in self.accumulators)

    def bucket_shape(self, n_groups: int) -> tuple[int, int, int]:
        """Return the shape of `PartialAggregate.bucket_weights`, or refuse too many groups."""
        check_buckets(n_groups)
        return n_groups, N_BUCKETS, self.kind.n_bucket_weights

    def look_up(self, metrics: Any) -> Recipes:
        """Return the metrics that an argument names, or for None this plan's own."""
        if metrics is None:
            return self.metrics
        names = [metrics] if isinstance(metrics, str) else metrics
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise TypeError("metrics must be a name or a list of names, such as ['f1', 'roc_auc']")
        if not names:
            raise ValueError("metrics is empty; name at least one, or pass None")
        return {name: find_recipe(name, self.kind.name) for name in names}

    def with_metrics(self, metrics: Any) -> "Plan":
        """Return the plan that keeps the fewest accumulators that serve some metrics."""
        kind, default = self.kind, self.kind.default_metrics or None
        recipes = self.look_up(default if metrics is None else metrics)
        is_cut = any(model.threshold is not None for model in self.models)
        wanted = [kind.accumulator]
        if metrics is not None or kind.always or is_cut:
            counts, weighted = CELLS_AT_THRESHOLD if is_cut else kind.accumulator, bool(self.weight)
            needs = [*kind.always, *(need for own in recipes.values() for need in own.sources())]
            found = {counts if isinstance(n, View) else n for n in needs if n is not View.WEIGHT}
            needed = (own for own in found if own.source(weighted) not in found)
            wanted = sorted(needed, key=lambda own: own.name)
        if self.resample:
            wanted = [kept for a in wanted for kept in in_buckets(a, bool(self.max_bins))]
        names = None if metrics is None else tuple(recipes)
        return replace(self, metric_names=names, accumulators=tuple(wanted))

    def with_fill(self, fill: Any) -> "Plan":
        """Check the argument `fill`, and put it in place of the plan's own."""
        if not isinstance(fill, Mapping):
            raise TypeError(f"fill must be a dict from column to value, not {type(fill).__name__}")
        return replace(self, fill={name: self._checked_fill(name, x) for name, x in fill.items()})

    def _checked_fill(self, name: str, value: Any) -> Any:
        request = self.request
        if not (columns := [column for column in request.columns if column.name == name]):
            in_use = listing(request.names)
            raise ValueError(f"fill names {name!r}, but the columns in use are {in_use}")
        if isinstance(value, np.generic | date) and value == value:
            value = segment_name(value)
        special = {str(x): x for column in columns for x in self.kind.special_fills(column)}
        if str(value) in special:  # a saved file spells it out
            return special[str(value)]
        roles = {column.role for column in columns}
        takes_text = not any(role.is_numeric for role in roles)
        if name in self.query or Role.OUTPUTS in roles:
            what = "queries" if name in self.query else "a value for each class"
            raise ValueError(f"fill cannot apply to {name!r}, which gives {what}")
        is_number = type(value) in (int, bool) or (type(value) is float and math.isfinite(value))
        if is_number or (isinstance(value, str) and takes_text):
            return value
        wanted = "a finite number" + ", text or a date" * takes_text
        wanted, needs_query = " or ".join([wanted, *special]), value == -math.inf and not self.query
        hint = "; -inf means not retrieved, and needs query" * needs_query
        raise ValueError(f"fill must give column {name!r} {wanted}, not {value!r}{hint}")

    def warn_of_unused(self) -> None:
        """Warn of `pos_label` and `max_bins` if they play no part."""
        self.kind.warn_of_pos_label(self.pos_label)
        if self.max_bins and self.unbucketed.isdisjoint((CURVES, CLASS_CURVES)):
            warn_of_unused("max_bins", self.max_bins, "on these metrics, which keep no curve")

    def joined_with(self, other: "Plan") -> "Plan":
        """Return the plan of a sum. How missing values were met does not matter to it."""
        if other is self or other == self:
            return self
        own, others = self.keywords, other.keywords
        if set(self.accumulators) != set(other.accumulators):
            own["metrics"], others["metrics"] = self.metric_names, other.metric_names
        for keyword, value in own.items():
            if keyword == "metrics" or (keyword != "missing" and value != others.get(keyword)):
                both = f"{value!r} and {others.get(keyword)!r}"
                raise ValueError(f"cannot add evaluations that differ in {keyword}: {both}")
        if self.metric_names == other.metric_names:
            return self
        return replace(self, metric_names=tuple({**self.metrics, **other.metrics}))

    @property
    def request(self) -> Request:
        """What to ask of a source."""
        values = [column for model in self.models for column in model.columns.values()]
        columns = tuple(dict.fromkeys([*values, self.weight] if self.weight else values))
        classes = {m.name: {name: c for c, name in m.classes} for m in self.models if m.classes}
        keys, drops = (self.breakdowns, self.query, self.units), self.missing == "drop"
        return Request(columns, *keys, classes, self.pos_label, drops, self.fill, self)

    def remedy(self, column: str) -> str:
        """Serve as the request's `Advisor`."""
        return self.kind.remedy(self, column)

    def doubts(self, given: ColumnData, filled: ColumnData) -> list[str]:
        """Serve as the request's `Advisor`."""
        return self.kind.doubts(self, given, filled)

    def rewrite_errors(self, locate: Locate, model: Model) -> rewrite_errors:
        """Turn an error about an argument of a kernel into one about a file, row and column."""
        return rewrite_errors(locate, self, partial(self._columns_by_argument, model))

    def _columns_by_argument(self, model: Model) -> dict[str, Any]:
        return {
            **dict.fromkeys(["y_true", "values"], model.columns["truth"].name),
            **dict.fromkeys(["y_pred", "y_score", "groups"], model.columns["prediction"].name),
            "sample_weight": self.weight and self.weight.name,
            "resample": ", ".join(self.units),
        }

    def __getstate__(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}  # recipes do not pickle

"""What to compute, from which columns, and what must be kept for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, cast

import numpy as np

from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.buckets import check_buckets, in_buckets
from fastmetrics._accumulators.by_class import ClassCurves
from fastmetrics._accumulators.counts import CELLS_AT_THRESHOLD, CellsAt
from fastmetrics._accumulators.curves import CURVES, ScoreCurves
from fastmetrics._accumulators.expressions import COLUMN, Expression
from fastmetrics._accumulators.losses import Sums
from fastmetrics._accumulators.programs import variables
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.errors import warn_of_unused
from fastmetrics._inputs.labels import as_label
from fastmetrics._inputs.options import check_choice, check_max_bins, column_names
from fastmetrics._io.request import Column, ColumnData, Locate, Request, Role, rewrite_errors
from fastmetrics._kernels.layout import N_BUCKETS
from fastmetrics._metrics.recipes import Recipes, View
from fastmetrics._plan import formulas, units
from fastmetrics._plan.breakdowns import Breakdown, names_of, parse_breakdowns
from fastmetrics._plan.keys import Key
from fastmetrics._plan.kind import Kind
from fastmetrics._plan.kinds import KEYWORDS, kind_of
from fastmetrics._plan.missing import checked_fill, checked_missing, droppable
from fastmetrics._plan.model import Model
from fastmetrics._plan.scales import Scale
from fastmetrics._plan.thresholds import AlertRate, by_model, parse_threshold, rule_of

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
    missing: str | Mapping[str, str] = "raise"
    fill: Mapping[str, Any] = field(default_factory=dict)
    max_bins: int | None = None
    names_breakdowns: bool = False  # whether they came as `breakdowns`, so that rows name theirs
    threshold_rule: str | None = None  # how the models got thresholds of their own, if they did
    screened: tuple[Column, ...] = ()  # of `Request`; only a plan that is never saved has any
    average_over: tuple[str, ...] = ()  # the columns that name the units which metrics are taken in
    scale: Scale | None = None
    empty_queries: str = "skip"

    @classmethod
    def from_keywords(
        cls,
        truth: Any = None,
        weight: Any = None,
        by: Any = None,
        pos_label: Any = 1,
        missing: Any = "raise",
        max_bins: int | None = None,
        metrics: Any = None,
        fill: Any = None,
        query: Any = None,
        resample: Any = None,
        threshold: Any = None,
        breakdowns: Any = None,
        average_over: Any = None,
        scale: Any = None,
        empty_queries: Any = "skip",
        multilabel: bool = False,
        **models: Any,
    ) -> "Plan":
        """Check the keywords. Exactly one of `models` picks the kind."""
        given = [keyword for keyword, columns in models.items() if columns is not None]
        if len(given) != 1:
            raise ValueError(f"name exactly one of {', '.join(KEYWORDS)}, not {len(given)}")
        kind = kind_of(given[0], query, scale, multilabel)
        is_flag = resample is None or isinstance(resample, bool | np.bool_)
        resample = bool(resample) if is_flag else column_names("resample", resample)
        check_choice("empty_queries", empty_queries, ("skip", "zero"))
        kind.check(weight=weight, resample=resample, average_over=average_over)
        kind.check(empty_queries=empty_queries == "zero")
        (weight,) = [None] if weight is None else column_names("weight", weight, most=1)
        plan = cls(
            kind,
            kind.models(truth, models[kind.keyword]),
            breakdowns=parse_breakdowns(by, breakdowns),
            names_breakdowns=breakdowns is not None,
            weight=None if weight is None else Column(weight, Role.NUMBER),
            query=() if query is None else column_names("query", query),
            resample=resample,
            pos_label=as_label(pos_label, "pos_label"),
            max_bins=check_max_bins(max_bins),
            average_over=() if average_over is None else column_names("average_over", average_over),
            scale=Scale.of(scale),
            empty_queries=empty_queries,
        )
        plan = plan.with_threshold(threshold).with_metrics(metrics).with_missing(missing, fill)
        kind.check(max_bins=None if plan.keeps_curves else max_bins)
        return plan

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "Plan":
        """Make the plan from all the arguments of a call, and warn of those that play no part."""
        plan = cls.from_keywords(**{k: v for k, v in arguments.items() if k not in _SOURCE})
        plan.check_use(arguments["threshold"])
        return plan

    def check_use(self, threshold: Any) -> None:
        """Refuse a given threshold that cannot apply, and warn of all that plays no part."""
        self.kind.check(threshold=threshold is not None)
        self.kind.warn_of_threshold(threshold, self.metrics)
        self.warn_of_unused()

    @property
    def keywords(self) -> dict[str, Any]:
        """The plan in the words of `evaluate`, for comparing it with other arguments."""
        first, names = self.models[0], tuple(map(names_of, self.breakdowns))
        return {
            "kind": self.kind.name,
            "truth": self.truth_name,
            self.kind.keyword: dict(first.classes) or self.model_names,
            "weight": self.weight and self.weight.name,
            "by": names[0] if len(names) == 1 else names,
            "pos_label": self.pos_label,
            "missing": self.missing,
            "max_bins": self.max_bins,
            "query": self.query,
            "threshold": [model.threshold for model in self.models],
            "resample": self.resample,
            "average_over": self.average_over,
            "scale": self.scale,
            "empty_queries": self.empty_queries,
        }

    @property
    def model_names(self) -> tuple[str, ...]:
        """What reports call the models."""
        return tuple(model.name for model in self.models)

    def model(self, name: str) -> Model:
        """Return one of the models."""
        return next(model for model in self.models if model.name == name)

    @property
    def truth_name(self) -> str | None:
        """The first model's truth, which `evaluate` gives them all. Plain values have none."""
        truth = self.models[0].columns.get("truth")
        return truth.name if truth else None

    @property
    def keys(self) -> list[Key]:
        """The keys of all breakdowns."""
        return [key for keys in self.breakdowns for key in keys]

    @property
    def thresholds(self) -> dict[str, float | None]:
        """Each model's threshold, if that is fixed in advance."""
        return {model.name: model.threshold for model in self.models}

    @property
    def pending_alert_rate(self) -> AlertRate | None:
        """The alert rate, if the rows have yet to show the thresholds that give it."""
        if self.threshold_rule is None or self.models[0].threshold is not None:
            return None
        return cast(AlertRate, parse_threshold(self.threshold_rule, ()))

    @property
    def units(self) -> tuple[str, ...]:
        """The columns that name the units of resampling, unless each row can be one."""
        if isinstance(self.resample, tuple):
            return self.resample
        return (self.average_over or self.query) if self.resample else ()

    @property
    def unit_columns(self) -> tuple[str, ...]:
        """With `average_over`, its columns and then any others that name units of resampling."""
        return tuple(dict.fromkeys([*self.average_over, *self.units])) if self.average_over else ()

    @property
    def keeps_buckets(self) -> bool:
        """Whether each accumulator is kept by bucket. An averaged unit lies in just one."""
        return bool(self.resample) and not self.average_over

    @property
    def accumulators_by_segment(self) -> tuple[Accumulator[Any], ...]:
        """The accumulators, unless they are kept for each unit."""
        return () if self.average_over else self.accumulators

    @cached_property
    def within_units(self) -> "Plan":
        """With `average_over`, the plan whose groups are the units of each segment."""
        by_unit = (units.BY_UNIT,) * len(self.breakdowns)
        return replace(
            self, breakdowns=by_unit, average_over=(), resample=False, missing="raise", fill={}
        )

    @cached_property
    def metrics(self) -> Recipes:
        """The metrics of a report that names none."""
        return formulas.look_up(self.entries, self.kind)

    @cached_property
    def expressions(self) -> list[Expression]:
        """The accumulators of what formulas have inside their aggregates."""
        kept = (accumulator.unbucketed for accumulator in self.accumulators)
        return [own for own in kept if isinstance(own, Expression)]

    @cached_property
    def formula_columns(self) -> dict[str, Column]:
        """The further columns that those read, by the names of their inputs."""
        names = (name for own in self.expressions for name in variables(own.steps))
        return {n: Column(n[len(COLUMN) :], Role.VALUE) for n in names if n.startswith(COLUMN)}

    @cached_property
    def sums_outcomes(self) -> bool:
        """Whether one of them has tp, fp, fn or tn, so that a report cannot move the threshold."""
        return any(own.has_outcomes for own in self.expressions)

    @cached_property
    def keeps_curves(self) -> bool:
        """Whether `max_bins` has anything to bound."""
        return any(isinstance(own, ScoreCurves | ClassCurves) for own in self.unbucketed)

    @cached_property
    def keeps_only_sums(self) -> bool:
        """Whether every row is let go as soon as it has been added to a table."""
        return all(isinstance(own, Sums | CellsAt) for own in self.accumulators)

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
        recipes = formulas.look_up(_entries(metrics), self.kind, self.metric_names or ())
        return units.checked_metrics(self, recipes)

    def with_metrics(self, metrics: Any) -> "Plan":
        """Return the plan that keeps the fewest accumulators that serve some metrics."""
        kind, entries = self.kind, None if metrics is None else _entries(metrics)
        kind.check(formulas=any(map(formulas.is_formula, entries or ())))
        recipes = formulas.look_up(entries or kind.default_metrics, kind)
        units.checked_metrics(self, recipes)
        is_cut = any(model.threshold is not None for model in self.models)
        wanted = [kind.accumulator]
        if metrics is not None or kind.always or is_cut or self.scale:
            counts, weighted = CELLS_AT_THRESHOLD if is_cut else kind.accumulator, bool(self.weight)
            needs = [*kind.always, *(need for own in recipes.values() for need in own.sources())]
            found = {counts if isinstance(n, View) else n for n in needs if n is not View.WEIGHT}
            needed = (own for own in found if own.source(weighted) not in found)
            wanted = sorted(needed, key=lambda own: own.name)
        if self.keeps_buckets:
            wanted = [kept for a in wanted for kept in in_buckets(a, bool(self.max_bins))]
        return replace(self, metric_names=entries, accumulators=tuple(wanted))

    def with_threshold(self, given: Any) -> "Plan":
        """Fix each model's threshold. `with_metrics` must follow, since less may now be kept."""
        threshold = parse_threshold(given, self.model_names)
        self.kind.check(own_thresholds=rule_of(threshold))
        if threshold is None or not self.kind.allows("own_thresholds"):
            return self
        cuts = by_model(threshold, self.model_names)
        models = tuple(model._replace(threshold=cuts[model.name]) for model in self.models)
        return replace(
            self, models=models, threshold_rule=self.threshold_rule or rule_of(threshold)
        )

    def with_missing(self, missing: Any, fill: Any) -> "Plan":
        """Check the arguments `missing` and `fill`, and put them in place of the plan's own."""
        if not isinstance(missing, Mapping):
            check_choice("missing", missing, ("raise", "drop"))
        if not isinstance(fill, Mapping | None):
            raise TypeError(f"fill must be a dict from column to value, not {type(fill).__name__}")
        if isinstance(missing, str) and not fill:
            return replace(self, missing=missing, fill={})
        named = [*(fill or ()), *(() if isinstance(missing, str) else missing)]
        plan = self.matching([name for name in named if name in self.request.derived_keys])
        fill = {name: checked_fill(plan, name, value) for name, value in (fill or {}).items()}
        return replace(plan, missing=checked_missing(plan, missing), fill=fill)

    def matching(self, present: Sequence[Any]) -> "Plan":
        """Let any of some columns win over a key such as "day:week" that has its name."""
        request = self.request._replace(values=())
        return replace(self, breakdowns=cast(Any, request.matching(present, "").breakdowns))

    def for_thresholds(self) -> "Plan":
        """Return the plan of a first pass, which keeps only the curves of the same rows."""
        request = self.request
        screened = tuple(column for column in request.columns if request.drops(column.name))
        simpler = replace(self, breakdowns=((),), resample=False, average_over=())
        simpler = replace(simpler, screened=screened)
        return replace(simpler, metric_names=("roc_auc",), accumulators=(CURVES,))

    def warn_of_unused(self) -> None:
        """Warn of `pos_label`, `max_bins` and the models themselves if they play no part."""
        self.kind.warn_of_pos_label(self.pos_label)
        formulas.warn_of_named_models(self.metrics, self.model_names)
        units.warn_of_scale(self)
        if self.max_bins and not (self.keeps_curves or self.pending_alert_rate):
            warn_of_unused("max_bins", self.max_bins, "on these metrics, which keep no curve")

    def joined_with(self, other: "Plan") -> "Plan":
        """Return the plan of a sum. How missing values were met does not matter to it."""
        if other is self or other == self:
            return self
        own, others = self.keywords, other.keywords
        if self.breakdowns == other.breakdowns:
            own["by"] = others["by"]  # bins may be spelt in two ways
        shared = self.metrics.keys() & other.metrics.keys()
        agree = all(formulas.same_definition(self.metrics[n], other.metrics[n]) for n in shared)
        if set(self.accumulators) != set(other.accumulators) or not agree:
            own["metrics"], others["metrics"] = self.metric_names, other.metric_names
        for keyword, value in own.items():
            if keyword == "metrics" or (keyword != "missing" and value != others.get(keyword)):
                both = f"{value!r} and {others.get(keyword)!r}"
                hint = "; give each model the same number in both" if keyword == "threshold" else ""
                raise ValueError(f"cannot add evaluations that differ in {keyword}: {both}{hint}")
        if self.metric_names == other.metric_names:
            return self
        more = (e for e in other.entries if formulas.name_of(e) not in self.metrics)
        return replace(self, metric_names=(*self.entries, *more))

    @property
    def entries(self) -> tuple[str, ...]:
        """The names and formulas of `metrics`."""
        return self.metric_names or self.kind.default_metrics

    @property
    def request(self) -> Request:
        """What to ask of a source."""
        values = [column for model in self.models for column in model.columns.values()]
        others = (
            self.weight,
            self.scale.source if self.scale else None,
            *self.formula_columns.values(),
        )
        columns = tuple(dict.fromkeys(filter(None, [*values, *others])))
        classes = {m.name: {name: c for c, name in m.classes} for m in self.models if m.classes}
        identifiers = self.unit_columns, self.scale.by if self.scale else ()
        return Request(
            columns,
            self.breakdowns,
            self.query,
            self.units if self.keeps_buckets else (),
            classes,
            self.pos_label,
            droppable(self),
            self.fill,
            self,
            self.screened,
            identifiers=tuple(dict.fromkeys(filter(None, identifiers))),
        )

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
            **dict.fromkeys(["y_true", "values"], self.truth_name or model.name),
            **{name: column.name for name, column in self.formula_columns.items()},
            **dict.fromkeys(["y_pred", "y_score", "groups"], model.columns["prediction"].name),
            "sample_weight": self.weight and self.weight.name,
            "resample": ", ".join(self.units),
        }

    def __getstate__(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}  # recipes do not pickle


def _entries(metrics: Any) -> tuple[str, ...]:
    names = [metrics] if isinstance(metrics, str) else metrics
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError("metrics must be a name or a list of names, such as ['f1', 'roc_auc']")
    if not names:
        raise ValueError("metrics is empty; name at least one, or pass None")
    return tuple(dict.fromkeys(names))

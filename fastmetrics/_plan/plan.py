"""What to compute, from which columns, and what must be kept for it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sized
from contextlib import AbstractContextManager
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.buckets import in_buckets
from fastmetrics._accumulators.counts import CellsAt
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.moments import MOMENTS
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.keys import segment_name
from fastmetrics._inputs.labels import as_label_list
from fastmetrics._inputs.options import check_choice, check_count
from fastmetrics._io.batches import Batch
from fastmetrics._io.request import NUMERIC, Request, Role, locating
from fastmetrics._metrics.recipes import Recipe, View
from fastmetrics._metrics.registry import find_recipe, implied_recipes
from fastmetrics._plan.kinds import KINDS, QUERIES, Kind

_ONLY_IF_GIVEN = "query", "classes", "cut", "resample"


class Plan(NamedTuple):
    """The checked keywords of `evaluate`. Files store `keywords`, and never these fields."""

    kind: str
    truth: str
    models: tuple[str, ...]
    weight: str | None = None
    by: tuple[str, ...] = ()
    pos_label: Any = 1
    missing: str = "raise"
    max_bins: int | None = None
    metrics: tuple[str, ...] | None = None
    fill: Mapping[str, Any] | None = None
    query: tuple[str, ...] = ()
    classes: tuple[tuple[Any, str], ...] = ()  # each with its column, where a dict gave them
    cut: str | None = None  # the threshold of a `Metrics`, as its repr
    resample: tuple[str, ...] | bool = False  # the columns that name units, or True for rows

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
        classes: Any = (),
        cut: str | None = None,
        resample: Any = None,
        **models: Any,
    ) -> "Plan":
        """Check the keywords. Exactly one of `models` picks the kind."""
        given = [kind for kind, columns in models.items() if columns is not None]
        if len(given) != 1:
            raise ValueError(f"name exactly one of {', '.join(KINDS)}, not {len(given)}")
        (kind,) = given
        accumulator, columns = KINDS[kind].accumulator, models[kind]
        if query is not None and accumulator != CURVES:
            raise ValueError(f"query goes with score, not with {kind}")
        if isinstance(columns, Mapping) and KINDS[kind].roles[1] is Role.OUTPUTS:
            classes, columns = list(columns.items()), kind
            if len(classes) < 2:
                raise ValueError(f"{kind} must name a column for each of two or more classes")
        check_choice("missing", missing, ("raise", "drop"))
        if max_bins is not None and query is not None:
            raise ValueError("max_bins does not apply with query, which keeps no curves")
        if max_bins is not None and accumulator != CURVES and not KINDS[kind].digest:
            raise ValueError("max_bins applies only to score, probabilities and logits")
        if weight is not None and accumulator == MOMENTS:
            raise ValueError("the F-test of groups takes no weight")
        if accumulator == MOMENTS and _checked_resample(resample):
            raise ValueError("the F-test of groups has no interval, so it takes no resample")
        plan = cls(
            kind,
            column_names("truth", truth, most=1)[0],
            column_names(kind, columns, most=1 if accumulator == MOMENTS else None),
            None if weight is None else column_names("weight", weight, most=1)[0],
            by_columns(by),
            pos_label
            if type(pos_label) in (int, bool, str)
            else as_label_list([pos_label], "pos_label").tolist()[0],
            missing,
            None if max_bins is None else check_count("max_bins", max_bins, 2),
            query=() if query is None else column_names("query", query),
            classes=_checked_classes(kind, classes) if classes else (),
            cut=cut,
            resample=_checked_resample(resample),
        )
        if metrics is None and fill is None:
            return plan
        names = None if metrics is None else tuple(plan.recipes(metrics))
        return plan._replace(metrics=names, fill=_checked_fill(fill, plan))

    @property
    def keywords(self) -> dict[str, Any]:
        """What `from_keywords` takes to make this plan."""
        keywords = {k: v for k, v in self._asdict().items() if v or k not in _ONLY_IF_GIVEN}
        return {keywords.pop("kind"): keywords.pop("models")} | keywords

    @property
    def family(self) -> str:
        """The keyword that says which metrics suit the plan."""
        return "query" if self.query else self.kind

    @property
    def traits(self) -> Kind:
        """What that keyword stands for."""
        return QUERIES if self.query else KINDS[self.kind]

    @property
    def state(self) -> Accumulator[Any]:
        """The accumulator of this kind's public state."""
        return self.traits.accumulator

    @property
    def units(self) -> tuple[str, ...]:
        """The columns that name the units of resampling. Beside queries, a row cannot be one."""
        return self.resample if isinstance(self.resample, tuple) else self.query * self.resample

    @property
    def request(self) -> Request:
        """The columns to read: the truth, the models, any weight, the queries and the segments."""
        truth, model = self.traits.roles
        by_class = [(name, Role.NUMBER) for _, name in self.classes]
        columns = [(self.truth, truth), *(by_class or ((name, model) for name in self.models))]
        columns += [] if self.weight is None else [(self.weight, Role.NUMBER)]
        columns += [(name, Role.SEGMENT) for name in (*self.query, *self.units, *self.by)]
        classes = {1: tuple(label for label, _ in self.classes)} if by_class else {}
        drop = self.missing == "drop"
        request = Request(columns, self.pos_label, drop, self.fill or {}, len(self.query), classes)
        return request._replace(n_units=len(self.units)) if self.resample else request

    def recipes(self, metrics: Any = None) -> dict[str, Recipe]:
        """Look up some names, or else this plan's own."""
        if metrics is None:
            metrics = self.metrics or self.traits.metrics
        elif isinstance(metrics, str):
            metrics = [metrics]
        elif not isinstance(metrics, list | tuple) or not all(isinstance(m, str) for m in metrics):
            raise TypeError("metrics must be a name or a list of names, such as ['f1', 'roc_auc']")
        elif not metrics:
            raise ValueError("metrics is empty; name at least one, or pass None")
        return {name: find_recipe(name, self.family) for name in metrics}

    def accumulators(self) -> list[Accumulator[Any]]:
        """Return the fewest accumulators that serve the metrics."""
        if self.resample:
            plain = self._replace(resample=False).accumulators()
            return [kept for a in plain for kept in in_buckets(a, bool(self.max_bins))]
        always = self.traits.always
        if self.metrics is None and not always and not self.cut:
            return [self.state]
        recipes = *self.recipes().values(), *implied_recipes("trailing", self.family).values()
        needs = [*always, *(need for recipe in recipes for need in recipe.sources())]
        counts = CellsAt(float(self.cut)) if self.cut else self.state
        wanted = {counts if isinstance(n, View) else n: None for n in needs if n is not View.WEIGHT}
        weighted = self.weight is not None
        return sorted((a for a in wanted if a.source(weighted) not in wanted), key=lambda a: a.name)

    def joined_with(self, other: "Plan") -> "Plan":
        """Return the plan of a sum. How missing values were met does not matter to it."""
        for keyword, own, others in zip(self._fields, self, other, strict=True):
            if own == others or keyword in ("missing", "fill"):
                continue
            if keyword != "metrics" or self.accumulators() != other.accumulators():
                raise ValueError(
                    f"cannot add evaluations that differ in {keyword}: {own!r} and {others!r}"
                )
        if self.metrics == other.metrics:
            return self
        return self._replace(metrics=tuple(self.recipes() | other.recipes()))

    def remedy(self, column: str) -> str:
        """Say what to do about a missing value."""
        return self.request.remedy(column)

    def rewrite_errors(self, batch: Batch, model: str) -> AbstractContextManager[None]:
        """Turn an error about an argument into one about a file, row and column."""
        truth = {"y_true": self.truth, "values": self.truth, "sample_weight": self.weight}
        truth["resample"] = ", ".join(self.units)
        columns = {**truth, "y_pred": model, "y_score": model, "groups": model}
        return locating(batch.locate, columns, self)


def column_names(keyword: str, given: Any, most: int | None = None) -> tuple[str, ...]:
    """Return the distinct names that a keyword gives."""
    if isinstance(given, str):
        return (given,)
    names = tuple(given) if isinstance(given, list | tuple) else (given,)
    if others := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"{keyword} must name columns by strings, not {type(others[0]).__name__}")
    if not names or len(set(names)) < len(names) or len(names) > (most or len(names)):
        wanted = "one column" if most else "one or more different columns"
        raise ValueError(f"{keyword} must name {wanted}, not {list(names)}")
    return names


def by_columns(by: Any) -> tuple[str, ...]:
    """Return the columns that name segments, of which there may be none."""
    return () if by is None or (isinstance(by, Sized) and not len(by)) else column_names("by", by)


def _checked_resample(given: Any) -> tuple[str, ...] | bool:
    is_flag = given is None or isinstance(given, bool | np.bool_)
    return bool(given) if is_flag else column_names("resample", given)


def _checked_classes(kind: str, pairs: Any) -> tuple[tuple[Any, str], ...]:
    labels, columns = zip(*pairs, strict=True)
    classes = as_label_list(list(labels), kind).tolist()
    return tuple(sorted(zip(classes, column_names(kind, columns), strict=True)))


def _checked_fill(fill: Any, plan: Plan) -> dict[str, Any] | None:
    if fill is None:
        return None
    request = plan.request
    if not isinstance(fill, Mapping):
        raise TypeError(f"fill must be a dict from column to value, not {type(fill).__name__}")
    values = {
        name: segment_name(x) if isinstance(x, np.generic | date) and x == x else x
        for name, x in fill.items()
    }
    scores, roles_of = set(plan.models if plan.query else ()), defaultdict(set)
    for name, role in request.columns:
        roles_of[name].add(role)
    for name, value in list(values.items()):
        if name in scores and value in (-math.inf, "-inf"):
            values[name] = -math.inf  # not retrieved; a saved file spells it out
            continue
        if not (roles := roles_of[name]):
            raise ValueError(
                f"fill names {name!r}, but the columns in use are {listing(request.names)}"
            )
        if name in plan.query or Role.OUTPUTS in roles:
            what = "queries" if name in plan.query else "a value for each class"
            raise ValueError(f"fill cannot apply to {name!r}, which gives {what}")
        is_number = type(value) in (int, bool) or (type(value) is float and math.isfinite(value))
        if not is_number and (not isinstance(value, str) or roles & set(NUMERIC)):
            wanted = "a finite number" + ", text or a date" * roles.isdisjoint(NUMERIC)
            wanted += " or -inf" * (name in scores)
            hint = "; -inf means not retrieved, and needs query" * (
                value == -math.inf and not scores
            )
            raise ValueError(f"fill must give column {name!r} {wanted}, not {value!r}{hint}")
    return values or None

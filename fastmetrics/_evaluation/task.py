"""What to compute, from which columns, and what must be kept for it."""

import math
from collections.abc import Mapping, Sized
from contextlib import AbstractContextManager
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.moments import MOMENTS
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.keys import segment_name
from fastmetrics._inputs.labels import as_label_list
from fastmetrics._inputs.options import check_choice, check_count
from fastmetrics._io.batches import Batch
from fastmetrics._io.request import NUMERIC, Request, Role, locating
from fastmetrics._metrics.entry import Recipe, View
from fastmetrics._metrics.registry import find_recipe
from fastmetrics._states.anova import Anova
from fastmetrics._states.base import ModelState
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.residuals import Residuals


class Kind(NamedTuple):
    """What a keyword of `evaluate` stands for."""

    state: type[ModelState]
    accumulator: Accumulator[Any]  # what that state holds
    roles: tuple[Role, Role]  # of the truth and of a model
    metrics: tuple[str, ...]  # those of a report that names none


_RATES = "accuracy", "precision", "recall", "f1"

KINDS = {
    "score": Kind(Ranking, CURVES, (Role.OUTCOME, Role.SCORE), (*_RATES, "roc_auc")),
    "predicted": Kind(Confusion, CELLS, (Role.CLASS, Role.CLASS), _RATES),
    "estimate": Kind(Residuals, ERRORS, (Role.NUMBER, Role.NUMBER), ("rmse", "mae", "bias", "r2")),
    "groups": Kind(Anova, MOMENTS, (Role.NUMBER, Role.GROUP), ()),
}


class Task(NamedTuple):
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
        **models: Any,
    ) -> "Task":
        """Check the keywords. Exactly one of `models` picks the kind."""
        given = [kind for kind, columns in models.items() if columns is not None]
        if len(given) != 1:
            raise ValueError(f"name exactly one of {', '.join(KINDS)}, not {len(given)}")
        (kind,) = given
        accumulator = KINDS[kind].accumulator
        check_choice("missing", missing, ("raise", "drop"))
        if max_bins is not None and accumulator != CURVES:
            raise ValueError("max_bins applies only to score")
        if weight is not None and accumulator == MOMENTS:
            raise ValueError("the F-test of groups takes no weight")
        task = cls(
            kind,
            column_names("truth", truth, most=1)[0],
            column_names(kind, models[kind], most=1 if accumulator == MOMENTS else None),
            None if weight is None else column_names("weight", weight, most=1)[0],
            by_columns(by),
            pos_label
            if type(pos_label) in (int, bool, str)
            else as_label_list([pos_label], "pos_label").tolist()[0],
            missing,
            None if max_bins is None else check_count("max_bins", max_bins, 2),
        )
        if metrics is None and fill is None:
            return task
        names = None if metrics is None else tuple(task.recipes(metrics))
        return task._replace(metrics=names, fill=_checked_fill(fill, task.request))

    @property
    def keywords(self) -> dict[str, Any]:
        """What `from_keywords` takes to make this task."""
        keywords = self._asdict()
        return {keywords.pop("kind"): keywords.pop("models")} | keywords

    @property
    def state(self) -> Accumulator[Any]:
        """The accumulator of this kind's public state."""
        return KINDS[self.kind].accumulator

    @property
    def request(self) -> Request:
        """The columns to read: the truth, the models, any weight, and then the segments."""
        truth, model = KINDS[self.kind].roles
        columns = [(self.truth, truth), *((name, model) for name in self.models)]
        columns += [] if self.weight is None else [(self.weight, Role.NUMBER)]
        columns += [(name, Role.SEGMENT) for name in self.by]
        return Request(columns, self.pos_label, self.missing == "drop", self.fill or {})

    def recipes(self, metrics: Any = None) -> dict[str, Recipe]:
        """Look up some names, or else this task's own."""
        if metrics is None:
            metrics = self.metrics or KINDS[self.kind].metrics
        elif isinstance(metrics, str):
            metrics = [metrics]
        elif not isinstance(metrics, list | tuple) or not all(isinstance(m, str) for m in metrics):
            raise TypeError("metrics must be a name or a list of names, such as ['f1', 'roc_auc']")
        elif not metrics:
            raise ValueError("metrics is empty; name at least one, or pass None")
        return {name: find_recipe(name, self.kind) for name in metrics}

    def accumulators(self) -> list[Accumulator[Any]]:
        """Return the fewest accumulators that serve the metrics."""
        if self.metrics is None:
            return [self.state]
        needs = [need for recipe in self.recipes().values() for need in recipe.needs]
        wanted = {
            self.state if isinstance(n, View) else n: None for n in needs if n is not View.WEIGHT
        }
        weighted = self.weight is not None
        return sorted((a for a in wanted if a.source(weighted) not in wanted), key=lambda a: a.name)

    def joined_with(self, other: "Task") -> "Task":
        """Return the task of a sum. How missing values were met does not matter to it."""
        for keyword, own, others in zip(self._fields, self, other, strict=True):
            if own == others or keyword in ("missing", "fill"):
                continue
            if keyword != "metrics" or self.accumulators() != other.accumulators():
                raise ValueError(
                    f"cannot add evaluations that differ in {keyword}: {own!r} and {others!r}"
                )
            return self._replace(metrics=tuple(self.recipes() | other.recipes()))
        return self

    def explaining(self, batch: Batch, model: str) -> AbstractContextManager[None]:
        """Turn an error about an argument into one about a file, row and column."""
        truth = {"y_true": self.truth, "values": self.truth, "sample_weight": self.weight}
        return locating(batch.locate, {**truth, "y_pred": model, "y_score": model, "groups": model})


def column_names(keyword: str, given: Any, most: int | None = None) -> tuple[str, ...]:
    """Return the distinct names that a keyword gives."""
    if isinstance(given, str):
        return (given,)
    names = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{keyword} must name columns by strings, not {type(given).__name__}")
    if not names or len(set(names)) < len(names) or len(names) > (most or len(names)):
        wanted = "one column" if most else "one or more different columns"
        raise ValueError(f"{keyword} must name {wanted}, not {list(names)}")
    return names


def by_columns(by: Any) -> tuple[str, ...]:
    """Return the columns that name segments, of which there may be none."""
    return () if by is None or (isinstance(by, Sized) and not len(by)) else column_names("by", by)


def _checked_fill(fill: Any, request: Request) -> dict[str, Any] | None:
    if fill is None:
        return None
    if not isinstance(fill, Mapping):
        raise TypeError(f"fill must be a dict from column to value, not {type(fill).__name__}")
    values = {
        name: segment_name(x) if isinstance(x, np.generic | date) and x == x else x
        for name, x in fill.items()
    }
    for name, value in values.items():
        roles = {role for column, role in request.columns if column == name}
        if not roles:
            raise ValueError(
                f"fill names {name!r}, but the columns in use are {listing(request.names)}"
            )
        is_number = type(value) in (int, bool) or (type(value) is float and math.isfinite(value))
        if not is_number and (not isinstance(value, str) or roles & set(NUMERIC)):
            wanted = "a finite number" + ", text or a date" * roles.isdisjoint(NUMERIC)
            raise ValueError(f"fill must give column {name!r} {wanted}, not {value!r}")
    return values or None

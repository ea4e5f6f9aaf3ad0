"""One metric as something to optimise, whichever library does that."""

import math
from typing import Any

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.expressions import Expression
from fastmetrics._evaluation.evaluate import evaluate
from fastmetrics._evaluation.metrics import Metrics
from fastmetrics._inputs.errors import warn
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import probability
from fastmetrics._metrics.recipes import Recipe
from fastmetrics._plan.formulas import name_of, suitable_kinds

_INPUTS = "predicted", "score", "probabilities", "logits", "estimate", "query"
_OF_PROBABILITIES = {metric.name.partition("@")[0] for metric in probability.METRICS}


class Goal:
    """A metric that is better either higher or lower. It holds only what pickles."""

    def __init__(self, metric: str) -> None:
        if not isinstance(metric, str):
            raise TypeError(f"metric must be one name, such as 'f1', not {type(metric).__name__}")
        found = suitable_kinds((metric,), _INPUTS)
        ((name, recipe),) = next(iter(found.values())).items()
        if recipe.direction == "none":
            hint = f"; write '{name}:lower = ...' or '{name}:higher = ...'" if recipe.steps else ""
            raise ValueError(f"no value of {name!r} is the best, so it cannot be a goal{hint}")
        self.metric, self.maximise, self.inputs = metric, recipe.direction == "higher", set(found)
        self._best = None
        if recipe.direction.startswith("nearest"):
            self._best = float(recipe.direction.removeprefix("nearest "))
        self.name = name if self._best is None else f"{name}_gap"
        self.worst = recipe.range[0] if self.maximise else math.inf
        self.of_labels = "predicted" in self.inputs
        self.of_probabilities = metric.partition("@")[0] in _OF_PROBABILITIES
        if recipe.steps:
            self._suit_formula(recipe)

    def _suit_formula(self, recipe: Recipe) -> None:
        """Give a formula probabilities, unless it needs only labels, or only a ranking."""
        expressions = [need for need in recipe.sources() if isinstance(need, Expression)]
        reads_scores = any("$prediction" in own.steps for own in expressions)
        self.of_labels &= not reads_scores
        self.of_probabilities = not self.of_labels and set(recipe.sources()) != {CURVES}
        self.inputs -= {"query"} if len(self.inputs) > 1 else set()

    @property
    def of_estimates(self) -> bool:
        """Whether it suits only a regression. A formula may suit a classifier too."""
        return self.inputs == {"estimate"}

    def of_rows(self, truth: Any, weight: Any, keyword: str, model: Any, **options: Any) -> float:
        """Measure some predictions of one kind. `options` are those of `Metrics`."""
        state = Metrics(self.metric, **options).update(truth, weight=weight, **{keyword: model})
        (value,) = map(float, state.compute().values())
        return value if self._best is None else abs(value - self._best)

    def of_queries(self, truth: Any, weight: Any, scores: Array, queries: Any) -> float:
        """Measure ranked queries."""
        data = {"truth": truth, "score": scores, "query": queries}
        data |= {} if weight is None else {"weight": weight}
        roles: dict[str, Any] = {name: name for name in data}
        report = evaluate(data, **roles, metrics=self.metric).report()
        return float(report.columns[name_of(self.metric)][0])

    def defined(self, value: float, stand_in: float) -> float:
        """Warn of a value that is undefined, and return another in its place."""
        if not math.isnan(value):
            return value
        warn(
            f"{name_of(self.metric)} is undefined for these predictions, so it counts as {stand_in}"
        )
        return stand_in

"""One metric as something to optimise, whichever library does that."""

import math
from typing import Any

from fastmetrics._evaluation.evaluate import evaluate
from fastmetrics._evaluation.metrics import Metrics
from fastmetrics._inputs.errors import warn
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import probability
from fastmetrics._metrics.registry import ENTRIES, find_recipe, standalone_recipe

_INPUTS = tuple(dict.fromkeys(name for e in ENTRIES if e.usage == "listed" for name in e.inputs))
_OF_PROBABILITIES = {metric.name.partition("@")[0] for metric in probability.METRICS}


def _suits(metric: str, keyword: str) -> bool:
    try:
        return bool(find_recipe(metric, keyword))
    except ValueError:
        return False


class Goal:
    """A metric that is better either higher or lower. It holds only what pickles."""

    def __init__(self, metric: str) -> None:
        if not isinstance(metric, str):
            raise TypeError(f"metric must be one name, such as 'f1', not {type(metric).__name__}")
        recipe = standalone_recipe(metric, *_INPUTS)
        if recipe.direction == "none":
            raise ValueError(f"no value of {metric!r} is the best, so it cannot be a goal")
        self.metric, self.maximise = metric, recipe.direction == "higher"
        self.inputs = {keyword for keyword in _INPUTS if _suits(metric, keyword)}
        self._best = None
        if recipe.direction.startswith("nearest"):
            self._best = float(recipe.direction.removeprefix("nearest "))
        self.name = metric if self._best is None else f"{metric}_gap"
        self.worst = recipe.range[0] if self.maximise else math.inf
        self.of_labels = "predicted" in self.inputs
        self.of_probabilities = metric.partition("@")[0] in _OF_PROBABILITIES

    def of_rows(self, truth: Any, weight: Any, keyword: str, model: Any, **options: Any) -> float:
        """Measure some predictions of one kind. `options` are those of `Metrics`."""
        state = Metrics(self.metric, **options).update(truth, weight=weight, **{keyword: model})
        value = float(state.compute()[self.metric])
        return value if self._best is None else abs(value - self._best)

    def of_queries(self, truth: Any, weight: Any, scores: Array, queries: Any) -> float:
        """Measure ranked queries."""
        data = {"truth": truth, "score": scores, "query": queries}
        data |= {} if weight is None else {"weight": weight}
        roles: dict[str, Any] = {name: name for name in data}
        report = evaluate(data, **roles, metrics=self.metric).report()
        return float(report.columns[self.metric][0])

    def defined(self, value: float, stand_in: float) -> float:
        """Warn of a value that is undefined, and return another in its place."""
        if not math.isnan(value):
            return value
        warn(f"{self.metric} is undefined for these predictions, so it counts as {stand_in}")
        return stand_in

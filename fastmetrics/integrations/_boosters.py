"""The callables of LightGBM and XGBoost. Each serves the native and the scikit-learn interface."""

import sys
from typing import Any

import numpy as np

from fastmetrics._inputs import errors
from fastmetrics._inputs.options import check_flag
from fastmetrics._kernels.layout import Array
from fastmetrics.integrations._goal import Goal


def _are_labels(predictions: Array) -> bool:
    return bool(((predictions == 0) | (predictions == 1)).all())


class _BoosterMetric:
    """Works out from the metric and the shapes what a booster has predicted."""

    def __init__(self, metric: str, logits: bool) -> None:
        check_flag("logits", logits)
        self._goal, self._logits = Goal(metric), logits
        if logits and self._goal.of_estimates:
            raise ValueError(f"logits applies to classifiers, but {metric!r} judges estimates")

    def _measure(self, truth: Any, model: Any, weight: Any, sizes: Any) -> float:
        """Let what is undefined be the worst, since no later round could improve on a NaN."""
        goal, truth, model = self._goal, np.asarray(truth), np.asarray(model)
        is_plain = not self._logits and model.size == truth.size  # so a formula takes it as it is
        if sizes is not None and "query" in goal.inputs:
            sizes = np.asarray(sizes, np.int64)
            queries = np.arange(len(sizes)).repeat(sizes)
            if weight is not None:  # LightGBM's rule, which changes none that agree
                weight = (np.bincount(queries, weight) / sizes[: queries[-1] + 1].clip(1))[queries]
            value = goal.of_queries(truth, weight, model, queries)
        elif goal.inputs == {"query"}:
            raise ValueError(f"{goal.metric!r} needs data with query groups")
        elif goal.of_estimates or ("estimate" in goal.inputs and is_plain):
            if model.size > truth.size:
                raise ValueError(f"{goal.metric!r} judges estimates, not a value for each class")
            value = goal.of_rows(truth.reshape(model.shape), weight, "estimate", model)
        elif model.size > truth.size:
            value = self._of_classes(truth, model, weight)
        else:
            value = self._of_scores(truth.reshape(model.shape), model, weight)
        return goal.defined(value, goal.worst)

    def _of_classes(self, truth: Array, model: Array, weight: Any) -> float:
        keyword = "logits" if self._logits else "probabilities"
        if model.shape[1] == 2 and "score" in self._goal.inputs:
            second = model[:, 1] - model[:, 0] if self._logits else model[:, 1]
            return self._of_scores(truth, second, weight)
        self._check_probabilities(model)
        if not self._logits and np.abs((sums := model.sum(axis=1, keepdims=True)) - 1).max() > 1e-3:
            return self._of_one_vs_all(truth, model, sums, weight)
        return self._goal.of_rows(truth, weight, keyword, model)

    def _of_one_vs_all(self, truth: Array, model: Array, sums: Array, weight: Any) -> float:
        """Take probabilities that each stand alone, as LightGBM's ``multiclassova`` gives them."""
        goal = self._goal
        if goal.of_probabilities:
            errors.caution(
                f"the classes' probabilities do not sum to 1, so {goal.metric!r} divides each row "
                "by its sum"
            )
        elif "score" in goal.inputs and not goal.of_labels:
            return goal.of_rows(truth[:, None] == np.arange(model.shape[1]), weight, "score", model)
        return goal.of_rows(truth, weight, "probabilities", model / sums)

    def _of_scores(self, truth: Array, model: Array, weight: Any) -> float:
        """Rank margins as they are, since the largest would all become a probability of 1."""
        goal = self._goal
        if model.ndim == 1 and truth.max() > 1:
            if goal.of_labels:  # as of XGBoost's multi:softmax
                return goal.of_rows(truth, weight, "predicted", model)
            raise ValueError(
                f"the truth has a label above 1, so {goal.metric!r} needs a value for each class, "
                "as of the objective multi:softprob; for graded queries, use a metric such as ndcg"
            )
        if not goal.of_labels and all(map(_are_labels, (model[:64], model))):
            errors.caution(
                f"the predictions are all 0 or 1, so {goal.metric!r} judges hard labels; use an "
                "objective that gives probabilities, such as multi:softprob for multi:softmax"
            )
        if goal.of_labels or goal.of_probabilities:
            self._check_probabilities(model)
        if self._logits and goal.metric == "log_loss":  # exact, with no clipping
            cells = None if weight is None else np.repeat(weight, model.size // len(model))
            return goal.of_rows(truth.ravel(), cells, "logits", model.ravel())
        if self._logits and goal.of_probabilities:
            from scipy.special import expit

            model = expit(model, dtype=np.float64)
        threshold = 0 if self._logits and goal.of_labels else 0.5
        return goal.of_rows(truth, weight, "score", model, threshold=threshold)

    def _check_probabilities(self, model: Array) -> None:
        if not self._logits and not 0 <= model.min() <= model.max() <= 1:
            fault = errors.first_fault("the prediction", model, errors.probability)
            raise ValueError(f"{fault}; for raw margins, as of a custom objective, set logits=True")

    def __repr__(self) -> str:
        library = type(self).__name__.removesuffix("Metric").lower()
        return f"{library}({self._goal.metric!r}{', logits=True' if self._logits else ''})"


class LightGBMMetric(_BoosterMetric):
    """Takes ``(predictions, dataset)``, or the truth first. LightGBM counts these parameters."""

    def __call__(
        self, first: Any, second: Any, weight: Any = None, group: Any = None
    ) -> tuple[str, float, bool]:
        if hasattr(second, "get_label"):
            self._warn_of_namesake((second.params or {}).get("metric"))
            weight, group = second.get_weight(), second.get_field("group")
            group = None if group is None else np.diff(group)
            first, second = second.get_field("label"), first
        return self._goal.name, self._measure(first, second, weight, group), self._goal.maximise

    def _warn_of_namesake(self, own: Any) -> None:
        if self._goal.name.startswith(("ndcg@", "map@")) and own not in ("None", ["None"]):
            errors.caution(
                f"LightGBM mixes the values of {self._goal.name} with those of any metric of its "
                "own by that name; set metric='None'"
            )


class XGBoostMetric(_BoosterMetric):
    """Takes ``(predictions, matrix)``, or the truth first. XGBoost reads ``__name__``."""

    def __init__(self, metric: str, logits: bool) -> None:
        super().__init__(metric, logits)
        self.__name__ = ("neg_" if self._goal.maximise else "") + self._goal.name

    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> Any:
        goal, sign = self._goal, -1 if self._goal.maximise else 1
        if hasattr(second, "get_label"):
            weight, sizes = second.get_weight(), np.diff(second.get_uint_info("group_ptr"))
            if weight.size and sizes.size:  # one for each query
                weight = weight.repeat(sizes)
            weight, groups = (given if given.size else None for given in (weight, sizes))
            return self.__name__, sign * self._measure(second.get_label(), first, weight, groups)
        # XGBRanker asks query by query, and only the name of the caller shows that it is asking.
        of_ranker = sys._getframe(1).f_code.co_qualname.startswith("ltr_metric_decorator")
        of_queries = "query" in goal.inputs and (of_ranker or len(goal.inputs) == 1)
        if of_queries and sample_weight is None:
            value = goal.of_queries(first, None, second, np.zeros(len(first), np.int8))
            if of_ranker and np.isnan(value):
                return float(sign)  # as XGBoost counts a query with nothing relevant
            return sign * goal.defined(value, goal.worst)
        return sign * self._measure(first, second, sample_weight, None)

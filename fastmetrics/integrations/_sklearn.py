"""The scorer that scikit-learn's model selection calls."""

import math
from typing import Any, Self

import numpy as np

from fastmetrics._inputs.containers import to_array
from fastmetrics._inputs.errors import listing, warn_of_unused
from fastmetrics._inputs.optional import need
from fastmetrics._kernels.layout import Array
from fastmetrics.integrations._goal import Goal

_WRAPPED = "best_estimator_", "final_estimator_", "estimator_"


class Scorer:
    """Asks a fitted estimator for what the metric needs. Higher is always better."""

    def __init__(self, metric: str, pos_label: Any) -> None:
        self._goal, self._pos_label = Goal(metric), pos_label
        self._requests: dict[str, bool | str | None] = {"sample_weight": True}
        self._requests |= {"query": True} if "query" in self._goal.inputs else {}

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, query: Any = None
    ) -> float:
        """Score the estimator on these rows."""
        goal = self._goal
        if query is not None:
            scores = self._scores(estimator, X) if _classes(estimator) else estimator.predict(X)
            value = goal.of_queries(y, sample_weight, scores, query)
        elif goal.inputs == {"query"}:
            raise ValueError(
                f"{goal.metric!r} needs the query of each row: turn on scikit-learn's metadata "
                "routing, and pass params={'query': ...}"
            )
        elif goal.of_estimates or ("estimate" in goal.inputs and not _classes(estimator)):
            self._warn_of_pos_label(f"on {goal.metric}, which judges estimates")
            value = goal.of_rows(y, sample_weight, "estimate", estimator.predict(X))
        else:
            value = self._of_classifier(estimator, X, y, sample_weight)
        return goal.defined(value, math.nan) * (1 if goal.maximise else -1)

    def _of_classifier(self, estimator: Any, X: Any, y: Any, weight: Any) -> float:
        goal = self._goal
        if np.shape(y)[1:] not in ((), (1,)):
            return self._of_outputs(estimator, X, y, weight)
        if not (classes := _classes(estimator)):
            raise ValueError(f"{goal.metric!r} needs a fitted classifier, which has classes_")
        known = _with_unseen(classes, y) if len(classes) == 1 else classes
        positive = {"pos_label": self._positive(known)} if len(known) <= 2 else {}
        if not positive:
            self._warn_of_pos_label("with more than two classes")
        if goal.of_labels:
            labels = np.union1d(classes, y) if len(classes) > 2 else None
            found = estimator.predict(X)
            return goal.of_rows(y, weight, "predicted", found, labels=labels, **positive)
        if positive and "score" in goal.inputs:
            scores = self._about(positive["pos_label"], classes, self._outputs(estimator, X))
            return goal.of_rows(y, weight, "score", scores, **positive)
        ranks = not goal.of_probabilities and "score" in goal.inputs
        if ranks and not hasattr(estimator, "predict_proba"):
            _refuse_pairwise(estimator)
            marks = np.ravel(y)[:, None] == classes  # each class against the rest
            return goal.of_rows(marks, weight, "score", estimator.decision_function(X))
        found = estimator.predict_proba(X)
        return goal.of_rows(y, weight, "probabilities", found, labels=classes, **positive)

    def _of_outputs(self, estimator: Any, X: Any, y: Any, weight: Any) -> float:
        """Take the mean over several outputs, each of which has two classes of its own."""
        goal, truth = self._goal, to_array(y, "y")
        found = estimator.predict(X) if goal.of_labels else self._outputs(estimator, X)
        found = found if isinstance(found, list) else to_array(found, "the prediction").T
        fitted, marks, scores = getattr(estimator, "classes_", None), [], []
        for index, (true, output) in enumerate(zip(truth.T, found, strict=True)):
            classes = np.asarray(fitted[index]).tolist() if isinstance(fitted, list) else [0, 1]
            if len(known := _with_unseen(classes, true)) > 2:
                raise ValueError(
                    f"output {index} has the classes {listing(known)}, but of several outputs each "
                    "may have only two; score each output by itself"
                )
            marks.append(true == (positive := self._positive(known)))
            scores.append(
                output == positive if goal.of_labels else self._about(positive, classes, output)
            )
        return goal.of_rows(np.column_stack(marks), weight, "score", np.column_stack(scores))

    def _positive(self, classes: list[Any]) -> Any:
        if self._pos_label is None:
            return 1 if 1 in classes or classes == [0] else classes[-1]
        if self._pos_label not in classes and len(classes) > 1:
            known = listing(classes)
            raise ValueError(f"pos_label is {self._pos_label!r}, but classes_ has {known}")
        return self._pos_label

    def _warn_of_pos_label(self, reason: str) -> None:
        if self._pos_label is not None:
            warn_of_unused("pos_label", self._pos_label, reason)

    def _outputs(self, estimator: Any, X: Any) -> Any:
        """Prefer margins for ranking, since probabilities tie at 0 and 1."""
        if self._goal.of_probabilities or not hasattr(estimator, "decision_function"):
            return estimator.predict_proba(X)
        return estimator.decision_function(X)

    def _scores(self, estimator: Any, X: Any) -> Array:
        """Return one score for each row, which rises with the positive class."""
        classes = _classes(estimator)
        if len(classes) != 2:
            raise ValueError(f"queries need one score for each row, not {len(classes)} classes")
        return self._about(self._positive(classes), classes, self._outputs(estimator, X))

    def _about(self, positive: Any, classes: list[Any], output: Any) -> Array:
        """Read one class's scores from a column for each class, or from a vector for the last."""
        found: Array = np.asarray(output)
        if positive not in classes:  # it never occurred in training
            return np.zeros(len(found))
        if found.ndim == 2:
            return found[:, classes.index(positive)]
        if positive == classes[-1]:
            return found
        return 1 - found if self._goal.of_probabilities else -found

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Turn ``sample_weight`` or ``query`` off, or give it an alias, as for any other scorer."""
        if others := requests.keys() - {"sample_weight", "query"}:
            unknown = listing(sorted(others))
            raise TypeError(f"a scorer takes sample_weight and query, not {unknown}")
        self._requests = self._requests | requests
        return self

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn what to pass."""
        routing = need("sklearn.utils.metadata_routing", "metadata routing", "scikit-learn")
        request = routing.MetadataRequest(owner=repr(self))
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        """scikit-learn asks this of each scorer in a dict, when routing is off."""
        return True

    def __repr__(self) -> str:
        return f"sklearn({self._goal.metric!r})"


def _classes(estimator: Any) -> list[Any]:
    """Return those of a classifier, or -1 and 1 for a detector of outliers."""
    if hasattr(estimator, "classes_"):
        return list(np.asarray(estimator.classes_).tolist())
    tags = estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None
    return [-1, 1] if tags and tags.estimator_type == "outlier_detector" else []


def _with_unseen(classes: list[Any], y: Any) -> list[Any]:
    """Add the classes that only the held-out rows have."""
    return sorted({*classes, *np.unique(y).tolist()})


def _refuse_pairwise(estimator: Any) -> None:
    """Refuse margins for each pair of classes, also from inside a pipeline or a search."""
    if getattr(estimator, "decision_function_shape", None) == "ovo":
        raise ValueError(
            "with decision_function_shape='ovo' the estimator scores pairs of classes, and not "
            "each class; set it to 'ovr', which changes no prediction"
        )
    inner = [getattr(estimator, name, None) for name in _WRAPPED]
    for other in [*inner, *(step for _, step in getattr(estimator, "steps", ())[-1:])]:
        if other is not None:
            _refuse_pairwise(other)

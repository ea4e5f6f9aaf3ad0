"""The scorer that scikit-learn's model selection calls."""

import math
from typing import Any, Self

import numpy as np

from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.optional import need
from fastmetrics._kernels.layout import Array
from fastmetrics.integrations._goal import Goal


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
        elif "estimate" in goal.inputs:
            value = goal.of_rows(y, sample_weight, "estimate", estimator.predict(X))
        else:
            value = self._of_classifier(estimator, X, y, sample_weight)
        return goal.defined(value, math.nan) * (1 if goal.maximise else -1)

    def _of_classifier(self, estimator: Any, X: Any, y: Any, weight: Any) -> float:
        goal = self._goal
        if np.shape(y)[1:] not in ((), (1,)):  # a column for each label
            found = estimator.predict(X) if goal.of_labels else self._outputs(estimator, X)
            if isinstance(found, list):
                found = np.column_stack([own[:, -1] for own in found])
            return goal.of_rows(y, weight, "score", found)
        if not (classes := _classes(estimator)):
            raise ValueError(f"{goal.metric!r} needs a fitted classifier, which has classes_")
        positive = {"pos_label": self._positive(classes)} if len(classes) == 2 else {}
        if goal.of_labels:
            labels = np.union1d(classes, y) if len(classes) > 2 else None
            return goal.of_rows(
                y, weight, "predicted", estimator.predict(X), labels=labels, **positive
            )
        if len(classes) == 2 and "score" in goal.inputs:
            return goal.of_rows(y, weight, "score", self._scores(estimator, X), **positive)
        if (
            not goal.of_probabilities
            and "score" in goal.inputs
            and not hasattr(estimator, "predict_proba")
        ):
            marks = np.ravel(y)[:, None] == classes  # each class against the rest
            return goal.of_rows(marks, weight, "score", estimator.decision_function(X))
        found = estimator.predict_proba(X)
        return goal.of_rows(y, weight, "probabilities", found, labels=classes, **positive)

    def _positive(self, classes: list[Any]) -> Any:
        if self._pos_label is None:
            return 1 if 1 in classes else classes[-1]
        if self._pos_label not in classes:
            raise ValueError(
                f"pos_label is {self._pos_label!r}, but classes_ has {listing(classes)}"
            )
        return self._pos_label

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
        found, column = (
            np.asarray(self._outputs(estimator, X)),
            classes.index(self._positive(classes)),
        )
        return found[:, column] if found.ndim == 2 else found if column else -found

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Turn ``sample_weight`` or ``query`` off, or give it an alias, as for any other scorer."""
        if others := requests.keys() - {"sample_weight", "query"}:
            raise TypeError(
                f"a scorer takes sample_weight and query, not {listing(sorted(others))}"
            )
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
    return list(np.asarray(getattr(estimator, "classes_", ())).tolist())

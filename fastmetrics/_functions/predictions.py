"""True classes beside a value for each class, and the sum of a loss over them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from fastmetrics._accumulators.scored import on_positive_rows
from fastmetrics._functions.curves import named_positive
from fastmetrics._functions.ranking import score_columns
from fastmetrics._inputs import errors
from fastmetrics._inputs.containers import epsilon_of
from fastmetrics._inputs.labels import Labels, as_label_list, as_labels
from fastmetrics._inputs.numbers import as_numbers, as_weights, count_rows
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels import group_sums, losses
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows, NotBinary

T = TypeVar("T")

_ASTRAY = "y_proba does not sum to 1 in {}"
_TIED = (
    "y_score is tied at the cut in {}, where the later column wins, so the result depends on the "
    "order of the classes; break the ties, or choose another k"
)


class Predictions(NamedTuple):
    """The arguments of a loss. A vector of values is about the second of two classes."""

    truth: Labels
    values: Array
    weights: Array | None
    given: Any  # the values as they came, with their names and their precision
    name: str = "y_proba"

    @classmethod
    def read(cls, y_true: Any, given: Any, sample_weight: Any, name: str = "y_proba") -> Self:
        """Read the arguments. Beside probabilities, the truth may be one-hot."""
        truth = as_labels(y_true, "y_true", name == "y_proba")
        values = as_numbers(given, name, True)
        n_rows = count_rows("y_true", truth.codes, name, values)
        check_pairing(("y_true", name, "sample_weight"), y_true, given, sample_weight)
        return cls(truth, values, as_weights(sample_weight, n_rows), given, name)

    @property
    def n_classes(self) -> int:
        """How many classes the values are about."""
        return self.values.shape[1] if self.values.ndim == 2 else 2

    def columns(self, labels: Any) -> Array:
        """Return the column of each row's true class."""
        marks, n_columns = self.truth.codes, self.n_classes
        if marks.ndim == 2:
            if fault := errors.first_fault("y_true", marks, errors.indicator):
                raise fault
            if (several := np.count_nonzero(marks, axis=1) != 1).any():
                raise errors.row_error("y_true", "not exactly one class marked", several)
            if marks.shape[1] != n_columns:
                raise ValueError(f"y_true has {marks.shape[1]} columns for {n_columns} classes")
            index: Array = marks.argmax(axis=1)
            return index
        if labels is not None:
            listed = as_label_list(labels, unique=False)
            labels = np.unique(listed)
            if not np.array_equal(labels, listed):
                order = errors.listing(labels)
                message = f"labels is not sorted, but {self.name} is read as for {order}"
                errors.caution(message)
        return score_columns(self.truth, self.given, n_columns, labels, self.name)[1]

    def total(
        self, columns: Array, loss: str, setting: float = 0, both: bool = False
    ) -> tuple[float, float]:
        """Return the loss and the weight. With `both`, labels 0 and 1 must both occur."""
        n_rows = len(columns)
        has_sums = self.values.ndim == 2
        tolerance = math.sqrt(epsilon_of(self.given, self.values)) + 1e-8 if has_sums else 0
        arguments = columns, self.values, self.weights, loss, setting, tolerance
        try:
            cost = 4 * self.values.size // n_rows
            pieces = map_rows(losses.sum_losses, n_rows, *arguments, cost=cost)
        except BadRows:
            rule = errors.probability if self.name == "y_proba" else errors.finite
            suspects = {"y_true": (self.truth.codes, errors.class_label)}
            suspects[self.name] = self.values, rule
            weights = self.weights, errors.weight
            raise errors.find_bad_row(**suspects, sample_weight=weights) from None
        if None in pieces:
            raise NotBinary
        total, weight, doubtful, ones = map(sum, zip(*filter(None, pieces), strict=True))
        if both and not 0 < ones < n_rows:
            raise NotBinary
        errors.check_total_weight(weight)
        if doubtful:
            doubt = _TIED if loss == "top_k" else _ASTRAY
            errors.caution(doubt.format(f"{doubtful} of {n_rows} rows"))
        return total, weight

    def on_columns(self, labels: Any, pos_label: Any, run: Callable[[Array], T]) -> T:
        """Call `run` with each row's column. A vector of values is about the positive label."""

        def choose(classes: list[Any]) -> Any:
            plain = pos_label is not None or isinstance(classes[0], str) or classes in ([-1], [0])
            return named_positive(pos_label if plain else classes[-1], classes, binary=True)

        if self.truth.codes.ndim == self.values.ndim == 1:
            return on_positive_rows(self.truth, choose, pos_label in (None, 1), run)
        return run(self.columns(labels))

    def shares(self, columns: Array) -> tuple[Floats, Floats]:
        """Return the share of the weight that each class has, and that which all others have."""
        codes, weights = Codes(columns, self.n_classes), self.weights
        sizes = group_sums.weigh(codes, weights)
        others = sizes.sum() - sizes
        others[sizes.argmax()] = np.delete(sizes, sizes.argmax()).sum()  # without cancellation
        return sizes / sizes.sum(), others / sizes.sum()

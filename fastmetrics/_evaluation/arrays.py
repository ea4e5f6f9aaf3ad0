"""Arrays and tensors of any shape, as a batch with a row for each of their cells."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.scored import are_wide
from fastmetrics._inputs.containers import to_array
from fastmetrics._inputs.errors import RowError, caution, listing
from fastmetrics._inputs.groups import Grouping, Groups
from fastmetrics._inputs.labels import as_labels
from fastmetrics._inputs.numbers import as_numbers, as_scores, count_rows
from fastmetrics._inputs.pairing import check_class_order, check_pairing
from fastmetrics._io.batches import Batch
from fastmetrics._io.class_names import Outputs
from fastmetrics._io.request import Role
from fastmetrics._kernels.layout import Array, Codes
from fastmetrics._plan.kind import Kind
from fastmetrics._plan.plan import Plan

_TELLING_ROWS = 16  # so many seldom have one label each by chance


def _as_exact_scores(values: Array, name: str) -> Array:
    if (scores := as_scores(values, name)).dtype.kind != "f" and are_wide(scores, None):
        raise ValueError("score holds integers beyond 2**53; fastmetrics.Ranking takes those")
    return scores


_READERS: dict[Role, Any] = {Role.NUMBER: as_numbers, Role.SCORE: _as_exact_scores}


class Flat(NamedTuple):
    """One batch, cell by cell. A model's classes stay as a second axis."""

    kind: Kind
    name: str  # of the argument that the model's values came as
    truth: Array
    model: Array
    weights: Array | None
    shape: tuple[int, ...]  # of the cells, as they came
    class_axis: int | None = None  # where only one could be it
    kept: Array | None = None  # marks the cells that are not ignored, if some are

    @classmethod
    def read(
        cls, kind: Kind, truth: Any, model: Any, weight: Any, axis: int | None, name: str
    ) -> "Flat":
        """Pair up the cells. `axis` is where earlier batches had their classes."""
        role = kind.roles[1]
        true, values = to_array(_unsqueezed(truth), "truth"), to_array(_unsqueezed(model), name)
        count_rows("truth", true, name, values, allow_empty=True)
        check_pairing(("truth", name, "weight"), truth, model, weight)
        if role is Role.OUTPUTS:
            true, values, axis = _classes_last(true, values, name, axis)
        elif (true := _squeezed(true)).shape != (values := _squeezed(values)).shape:
            by_class = role is not Role.NUMBER and values.ndim == true.ndim + 1
            hint = "; pass a value for each class as probabilities= or logits=" if by_class else ""
            shapes = f"truth has shape {true.shape}, but {name} has shape {values.shape}"
            raise ValueError(shapes + hint)
        weights = None if weight is None else _cell_weights(to_array(weight, "weight"), true)
        flat = values.reshape(true.size, *values.shape[true.ndim :])
        return cls(kind, name, true.reshape(-1), flat, weights, true.shape, axis)

    @property
    def n_columns(self) -> int:
        """The number of labels or outputs, where a matrix has a column for each, and else 0."""
        return self.shape[1] if len(self.shape) == 2 and self.kind.takes_matrix else 0

    @property
    def n_rows(self) -> int:
        """The cells that are left, or the rows of a matrix of columns that have any."""
        if not self.n_columns:
            return len(self.truth)
        kept = self.kept
        return self.shape[0] if kept is None else int(kept.reshape(self.shape).any(1).sum())

    def without(self, ignored: Any) -> "Flat":
        """Leave out the cells that have this truth, which may be NaN."""
        if isinstance(ignored, str) and self.truth.dtype.kind in "biuf" and len(self.truth):
            raise ValueError(f"ignore is the text {ignored!r}, but truth holds numbers")
        kept = self.truth != ignored if ignored == ignored else self.truth == self.truth
        if kept.all():
            return self
        weights = None if self.weights is None else self.weights[kept]
        truth, model = self.truth[kept], self.model[kept]
        return self._replace(truth=truth, model=model, weights=weights, kept=kept)

    def batch(self, plan: Plan, labels: Array | None, given: Any) -> Batch:
        """Convert the values. `labels` names the columns of a matrix, which came as `given`."""
        name, n_rows, columns = self.name, len(self.truth), plan.models[0].columns
        truth, prediction = columns["truth"], columns["prediction"]
        values = {truth: _READERS.get(truth.role, as_labels)(self.truth, "truth")}
        if prediction.role is Role.OUTPUTS:
            values[prediction] = _outputs(as_numbers(self.model, name, True), name, labels, given)
            values[prediction].check_positive(plan.pos_label, name)
        else:
            values[prediction] = _READERS.get(prediction.role, as_labels)(self.model, name)
        if self.weights is not None and plan.weight:
            values[plan.weight] = as_numbers(self.weights, "weight")
        if not (width := self.n_columns):
            return Batch(values, n_rows, [Grouping.of_all(n_rows)])
        _check_width(name, width, labels)
        codes = np.tile(np.arange(width, dtype=np.min_scalar_type(width)), self.shape[0])
        sizes = np.full(width, self.shape[0], np.int64)
        if self.kept is not None:
            codes, sizes = codes[self.kept], self.kept.reshape(self.shape).sum(axis=0)
        groups = Groups((np.arange(width),), ([],))
        return Batch(values, n_rows, [Grouping(groups, Codes(codes, width), sizes)])

    @contextmanager
    def rewrite_errors(self, labels: Array | None) -> Iterator[None]:
        """Let an error name the argument and the place that the caller knows."""
        try:
            yield
        except RowError as error:
            names = {"y_true": "truth", "sample_weight": "weight"}
            name = names.get(error.argument, error.argument)
            name = self.name if name.startswith("y_") else name
            cell = error.row if self.kept is None else np.flatnonzero(self.kept)[error.row]
            row, *inner = map(int, np.unravel_index(cell, self.shape))
            column, cause = error.column, error.cause
            if column is not None and labels is not None and error.argument == "y_score":
                column = int(labels.argsort()[column])
            if len(inner) == 1 and column is None:
                column = inner[0]
            elif inner:
                cause = f"{cause.rstrip(',')} in cell {(row, *inner)},"
            raise RowError(name, cause, row, column) from None


def _shape(data: Any, name: str) -> tuple[int, ...]:
    return tuple(data.shape if hasattr(data, "shape") else to_array(data, name).shape)


def have_one_shape(truth: Any, logits: Any) -> bool:
    """Say whether both are matrices of the same two or more columns."""
    shape = _shape(truth, "truth")
    return len(shape) == 2 and shape[1] > 1 and shape == _shape(logits, "logits")


def check_multilabel(name: str, truth: Any, is_told: bool) -> None:
    """Require a column for each label. Unless the user has said so, doubt a one-hot truth."""
    if name == "estimate":
        raise ValueError("multilabel=True needs predicted, score, probabilities or logits")
    if len(shape := _shape(truth, "truth")) != 2:
        raise ValueError(
            f"multilabel=True needs a column for each label, but truth has shape {shape}; move the "
            "labels to the last axis, and reshape both to a matrix"
        )
    if not is_told and shape[0] >= _TELLING_ROWS:
        true = to_array(truth, "truth")
        if true.dtype.kind in "biuf" and ((true == 1).sum(axis=1) == 1).all():
            caution(
                "logits in the shape of the truth are read as multilabel, but each row has exactly "
                "one label. For a one-hot truth, pass its argmax; or else set multilabel=True"
            )


def _unsqueezed(data: Any) -> Any:
    """Undo what ``squeeze()`` does to a last batch of one row."""
    return data.reshape(1) if getattr(data, "ndim", 1) == 0 else data


def _squeezed(array: Array) -> Array:
    """Drop a second axis of length 1, such as the channel of a mask."""
    return array[:, 0] if array.shape[1:2] == (1,) else array


def _classes_last(
    true: Array, values: Array, name: str, usual: int | None
) -> tuple[Array, Array, int | None]:
    """Find the axis of the classes, which is the second or the last."""
    has_last_channel = true.ndim > 2 and true.shape[-1] == 1
    for cells in (true, _squeezed(true), true[..., 0] if has_last_channel else true):
        if values.ndim <= 2 and cells.ndim == 1:
            return cells, values, usual
        others = {1: values.shape[:1] + values.shape[2:], -1: values.shape[:-1]}
        axes = [axis for axis, shape in others.items() if shape == cells.shape]
        if len(axes) == 1 or usual in axes:
            axis = axes[0] if len(axes) == 1 else usual or 1
            return cells, np.moveaxis(values, axis, -1), axis
        if axes:
            raise ValueError(
                f"{name} has shape {values.shape}, so either its second axis or its last could be "
                "the classes; move them last, and pass it as a matrix beside a vector of labels"
            )
    hint = "it needs one more axis, the second or the last, for the classes"
    if true.shape == values.shape:
        hint = (
            "for a one-hot truth, pass its argmax; for several labels in a row, set "
            "multilabel=True; for a mask of two classes, pass probabilities as score="
        )
    raise ValueError(f"truth has shape {true.shape}, and {name} has shape {values.shape}; {hint}")


def _cell_weights(weights: Array, true: Array) -> Array:
    """Give each cell its own weight, or that of its row."""
    if (weights := _squeezed(weights)).shape == _squeezed(true).shape:
        return weights.reshape(-1)
    if weights.shape != true.shape[:1]:
        raise ValueError(
            f"weight has shape {weights.shape}, but truth has shape {true.shape}; "
            "it needs a value for each row, or for each cell"
        )
    return weights.repeat(math.prod(true.shape[1:]))


def _check_width(name: str, width: int, labels: Array | None) -> None:
    if labels is not None and len(labels) != width:
        raise ValueError(f"{name} has {width} columns, but labels lists {listing(labels)}")


def _outputs(values: Array, name: str, labels: Array | None, given: Any) -> Outputs:
    outputs = Outputs.numbered(values)
    _check_width(name, len(outputs.classes), labels)
    check_class_order(name, given, outputs.classes if labels is None else labels)
    if labels is None:
        return outputs
    order = labels.argsort()
    if (order == outputs.classes).all():
        return Outputs(values, labels)
    if values.ndim == 1:
        raise ValueError(f"labels must be sorted, since a vector of {name} is about the greater")
    return Outputs(values.take(order, axis=1), labels.take(order))

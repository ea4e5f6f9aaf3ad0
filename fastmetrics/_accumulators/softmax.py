"""Sums up each row of class probabilities or logits in a few numbers, which serve all metrics."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.losses import clip_for
from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import Labels
from fastmetrics._kernels import softmax
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pieces import SERIAL_ROWS
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._kernels.status import BadRows

_TOLERANCE = 0.05  # of a row's sum, which leaves room for probabilities that a file has rounded
_PIECE = 1 << 16  # values that are converted at a time, where they must be
_RULED_OUT = 1e150  # a loss that only a mask gives
_FOR_A_VECTOR = (
    "a column of single numbers needs the classes 0 and 1. For others, name a column for each by "
    "a pattern such as 'p_*' or by a dict, or pass probabilities as score="
)


class SoftmaxStatistics(NamedTuple):
    """A value for each row. Classes are given by their index among the sorted `classes`."""

    true: Array
    likeliest: Array  # the first of the likeliest
    higher: Array  # how many classes outscore the true one
    tied: Array  # and how many equal it, itself included
    confidence: Floats  # the probability of the likeliest
    loss: Floats
    brier: Floats
    classes: Array
    scores: Array | None  # a matrix that ranks the rows for each class, if that was asked for

    @classmethod
    def joined(cls, parts: Sequence["SoftmaxStatistics"]) -> "SoftmaxStatistics":
        """Put batches of the same classes end to end, without their scores."""
        *columns, classes, _ = zip(*parts, strict=True)
        return cls._make([*map(np.concatenate, columns), classes[0], None])

    def as_inputs(self) -> dict[str, Any]:
        """Name the columns for accumulators. The likeliest class stands as the predicted label."""
        truth, prediction = Labels(self.true, self.classes), Labels(self.likeliest, self.classes)
        inputs = {"truth": truth, "prediction": prediction, "is_right": self.likeliest == self.true}
        inputs |= {"higher": self.higher, "tied": self.tied, "confidence": self.confidence}
        return inputs | {"loss": self.loss, "brier": self.brier, "class_scores": self.scores}

    def check_losses(self) -> None:
        """Refuse a row whose true class has no chance at all."""
        if self.loss.max() > _RULED_OUT:
            cause = "a logit that rules out the true class, so that the log loss is infinite,"
            row = int(np.argmax(self.loss > _RULED_OUT))
            raise errors.RowError("y_score", cause, row, int(self.true[row]))


def softmax_statistics(
    true: Array, values: Array, classes: Array, logits: bool, ranks: bool, squares: bool
) -> SoftmaxStatistics:
    """Sum up a matrix, or for two classes a vector that is about the second.

    Only `ranks` gives the statistics their `scores`, and only `squares` their `brier`.
    """
    matrix, n_rows = values, len(values)
    if values.ndim == 1:
        matrix = np.column_stack([np.zeros(n_rows), values])
        if not logits:
            matrix[:, 0] = 1 - matrix[:, 1]
    scores = None if not ranks else np.empty(matrix.shape) if logits else matrix
    columns = [*np.empty((3, n_rows), np.int32), *np.empty((3, n_rows))]
    statistics = SoftmaxStatistics._make([true, *columns, classes, scores])
    dtype = np.float32 if matrix.dtype.kind == "f" and matrix.itemsize <= 4 else np.float64
    step = n_rows if matrix.size <= SERIAL_ROWS else -(-_PIECE // len(classes))
    options = statistics, logits, clip_for(values), _TOLERANCE, squares

    def on_piece(piece: int) -> None:
        rows = np.ascontiguousarray(matrix[piece * step : (piece + 1) * step], dtype)
        softmax.summarise(rows if rows.flags.aligned else rows.copy(), *options, piece * step)

    try:
        map_tasks(on_piece, -(-n_rows // step))
    except BadRows:
        raise errors.find_bad_row(
            y_true=(true, partial(_among, values)),
            y_score=(values, _logits if logits else partial(_probabilities, classes)),
        ) from None
    return statistics


def _among(values: Array, true: Array) -> Iterator[tuple[Array, str]]:
    yield from errors.class_label(true)
    n_classes = 2 if values.ndim == 1 else values.shape[1]
    yield (true < 0) | (true >= n_classes), stray_label("{}", f"0 to {n_classes - 1}", values)


def stray_label(label: str, classes: str, values: Array) -> str:
    """Word the cause for a true label that the model has no value for."""
    cause = f"a label ({label}) that is not among the classes {classes}"
    return cause if values.ndim == 2 else errors.Cause.advising(cause, _FOR_A_VECTOR)


def _logits(values: Array) -> Iterator[tuple[Array, str]]:
    if values.ndim == 1:
        yield values == -np.inf, "an infinite value ({})"
    else:
        masked = (values == -np.inf).all(axis=1, keepdims=True)
        yield np.broadcast_to(masked, values.shape), "-inf for every class"
    yield np.isnan(values), errors.MISSING_VALUE.format("NaN")
    yield values == np.inf, "an infinite value ({})"


def _probabilities(classes: Array, values: Array) -> Iterator[tuple[Array, str]]:
    if values.ndim == 2 and not errors.first_fault("", values, errors.probability):
        totals = values.sum(axis=1, dtype=np.float64)
        astray = np.abs(totals - 1) > _TOLERANCE * (1 - 1e-9)
        total, over = totals[astray.argmax()], errors.listing(classes)
        cause = f"probabilities that sum to {total:.4g}, and not to 1, over the classes {over},"
        raise errors.row_error("y_score", cause, astray)
    return errors.probability(values)

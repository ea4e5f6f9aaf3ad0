"""Errors and warnings, and the search for the row that made a kernel refuse its input."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._kernels.layout import Array

_PACKAGE = str(Path(__file__).parent.parent / "_")[:-1]
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)

NO_LOGARITHM = "a value of -1 or less ({}), which has no logarithmic error,"

Rule: TypeAlias = Callable[[Array], Iterator[tuple[Array, str]]]
"""Yields a mask of bad values with what is wrong about them, for each way to be bad."""


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on this input, so a conventional one stands in for it."""


class ApproximationWarning(UserWarning):
    """A result is approximate, because ``max_bins`` has merged scores."""


class NoWeightError(ValueError):
    """There are rows, but none has weight."""


class Cause(str):
    """What is wrong with a value, with advice that suits only a caller who named columns."""

    advice: str | None = None  # None means that the value is missing

    @classmethod
    def advising(cls, text: str, advice: str | None) -> "Cause":
        """Attach the advice."""
        cause = cls(text)
        cause.advice = advice
        return cause

    def format(self, *values: Any, **_: Any) -> "Cause":
        """Fill in the value, and keep the advice."""
        return Cause.advising(super().format(*values), self.advice)


MISSING_VALUE = Cause("a missing value ({})")


class RowError(ValueError):
    """A bad value, in parts, so that a caller who knows its file can say where it is."""

    def __init__(self, argument: str, cause: str, row: int, column: int | None = None) -> None:
        super().__init__(argument, cause, row, column)
        self.argument, self.cause, self.row, self.column = argument, cause, row, column

    def __str__(self) -> str:
        column = "" if self.column is None else f", column {self.column}"
        return f"{self.argument} has {self.cause} at row {self.row}{column}"


class FormulaError(RowError):
    """A row on which a formula has no value. Its `argument` names the formula, and no column."""


def warn(message: str, category: type[Warning] = UndefinedMetricWarning) -> None:
    """Warn at the line that called into the package."""
    if category is UndefinedMetricWarning and (held := _held.get()) is not None:
        held.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def caution(message: str) -> None:
    """Warn of input that is valid, but is probably not what was meant."""
    warn(message, UserWarning)


def warn_of_unused(argument: str, value: Any, reason: str) -> None:
    """Warn of an argument that plays no part in the result."""
    caution(f"{argument}={value!r} has no effect {reason}")


@contextmanager
def holding_undefined() -> Iterator[list[str]]:
    """Collect this thread's warnings of undefined metrics, for a caller that tells its own way."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def undefined(metric: str, reason: str, value: float = float("nan")) -> float:
    """Warn that a metric is undefined, and return the value that stands in for it."""
    warn(f"{metric} is undefined because {reason}; returning {value}")
    return value


def listing(values: Iterable[Any], most: int = 8, n_all: int = 0) -> str:
    """Show a few values in a message. They may be only the first of `n_all`."""
    items = values.tolist() if isinstance(values, np.ndarray) else list(values)
    n_all = max(n_all, len(items))
    more = f", ... ({n_all} in all)" if n_all > most else ""
    return ", ".join(repr(item)[:60] for item in items[:most]) + more


def row_error(name: str, cause: str, mask: Array) -> RowError:
    """Word the error for the first true value of `mask`."""
    row, *column = np.unravel_index(np.argmax(mask), mask.shape)
    return RowError(name, cause, int(row), int(column[0]) if column else None)


def finite(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse NaN and infinity."""
    yield np.isnan(values), MISSING_VALUE.format("NaN")
    yield np.isinf(values), "an infinite value ({})"


def class_label(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse what cannot be a class label."""
    yield from finite(values)
    if values.dtype.kind == "f":
        yield values != np.floor(values), "a continuous value ({}) in place of a class label"
        yield np.abs(values) >= np.float64(2**63), "a float too large to be a class label ({})"


def weight(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse what cannot be a weight."""
    yield from finite(values)
    yield values < 0, "a negative weight ({})"


def probability(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse what is outside 0 to 1."""
    yield from finite(values)
    yield (values < 0) | (values > 1), "a probability outside 0 to 1 ({})"


def indicator(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse what is neither 0 nor 1."""
    yield from finite(values)
    yield (values != 0) & (values != 1), "a multilabel indicator that is neither 0 nor 1 ({})"


def above_minus_one(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse what has no log(1 + x)."""
    yield from finite(values)
    yield values <= -1, NO_LOGARITHM


def first_fault(name: str, values: Array, rule: Rule) -> RowError | None:
    """Find the first value that breaks a rule."""
    faults = [(np.argmax(mask), mask, cause) for mask, cause in rule(values) if mask.any()]
    if not faults:
        return None
    at, mask, cause = min(faults, key=lambda fault: fault[0])
    return row_error(name, cause.format(values.flat[at]), mask)


def find_bad_row(**suspects: tuple[Array | None, Rule]) -> ValueError:
    """Explain why a kernel refused these arguments."""
    given = {name: (x, rule) for name, (x, rule) in suspects.items() if x is not None}
    for name, (values, rule) in given.items():
        if fault := first_fault(name, values, rule):
            return fault
    return too_large(" or ".join(given))


def too_large(name: str) -> ValueError:
    """Word the error for finite values whose sum or difference is not."""
    return ValueError(f"{name} has values so large that their sums overflow float64; rescale them")


def check_total_weight(total: float) -> None:
    """Refuse weights that add up to nothing, or to the very ends of what float64 holds."""
    if total == 0:
        raise NoWeightError("sample_weight is zero in every row, so there is nothing to score")
    if total < 1e-300:
        raise ValueError("sample_weight is so small that its sums lose digits; rescale it")
    if not total <= 1e300:  # leaves room for sums over classes
        raise too_large("sample_weight")

"""The accumulators of a user's expression of each row: its weighted sum, or all its values."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmetrics._accumulators import programs
from fastmetrics._accumulators.base import Rows
from fastmetrics._accumulators.curves import ScoreCurves, decisions
from fastmetrics._accumulators.losses import Sums
from fastmetrics._accumulators.programs import OUTCOMES, Program, Steps
from fastmetrics._accumulators.scored import Scored
from fastmetrics._accumulators.stored import Totals, are_integers, require
from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import Labels
from fastmetrics._kernels import by_query, checks, expressions, group_sums
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows

COLUMN = "column "
"""What comes before the name of a column of the data, to make it the name of an input."""

PREDICTION: Steps = ("$prediction",)

_ARGUMENTS = {"truth": "y_true", "prediction": "y_pred", "score": "y_pred"}


@dataclass(frozen=True)
class Expression:
    """What both accumulators share. `title` says which formula an error is about."""

    steps: Steps = PREDICTION
    title: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", programs.variables(self.steps))

    @property
    def has_outcomes(self) -> bool:
        """Whether it depends on a threshold, or on which class is the positive one."""
        return any(f"${name}" in self.steps for name in OUTCOMES)

    @property
    def digest(self) -> str:
        """Tells its arrays from others in a saved file."""
        return hashlib.sha256(ascii(self.steps).encode()).hexdigest()[:16]

    def bind(self, rows: Rows) -> tuple[Program, dict[str, Array]]:
        """Return the program, and its columns by name. There is at least one."""
        given, cut = dict(rows.columns), None
        if self.has_outcomes and "is_positive" in given:  # labels, whose "score" is 0 or 1
            cut = 0.5
        elif self.has_outcomes:
            given["is_positive"] = given["truth"]
            given["score"], cut = decisions(given["prediction"], rows.threshold)
        program, names = programs.compiled(self.steps, cut)
        columns = {name: _as_numbers(given[name], name) for name in names}
        return program, columns or {"": np.broadcast_to(False, rows.n_rows)}

    def values(self, rows: Rows) -> Floats:
        """Return the value of each row, or say which is bad."""
        program, columns = self.bind(rows)
        values, are_finite = programs.run(program, list(columns.values()), rows.n_rows)
        for name, column in () if are_finite else columns.items():
            if fault := errors.first_fault(_ARGUMENTS.get(name, name), column, errors.finite):
                raise fault
        if not are_finite:
            row = int(np.argmin(np.isfinite(values)))
            raise errors.FormulaError(
                self.title, f"a value that is not finite ({values[row]})", row
            )
        return values


def _as_numbers(column: Any, name: str) -> Array:
    if not isinstance(column, Labels):
        return np.asarray(column)
    if column.names is None:
        return column.codes
    if column.names.dtype.kind not in "biuf":
        advice = "a formula can use tp, fp, fn and tn in its place"
        cause = errors.Cause.advising(f"text, but a formula uses {name} as a number", advice)
        raise errors.RowError(_ARGUMENTS[name], cause, 0)
    return column.names.take(column.codes)


@dataclass(frozen=True)
class ExpressionSum(Expression, Sums, saved_as="expression_sum", parameters=("steps",)):
    """The weighted sum in each group."""

    @property
    def name(self) -> str:
        return f"sum_of_expression_{self.digest}"

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Floats]:
        rows = breakdowns[0]
        program, columns = self.bind(rows)
        arguments = program, list(columns.values()), rows.weights, [own.codes for own in breakdowns]
        sizes = [own.n_groups for own in breakdowns]
        try:
            total = group_sums.sum_tables(expressions.sum_values, rows.n_rows, sizes, *arguments)
        except BadRows:
            self.values(rows)
            raise errors.find_bad_row(sample_weight=(rows.weights, errors.weight)) from None
        if total is None or not np.isfinite(total).all():
            raise errors.too_large(self.title or "the value")
        return self.split(total, breakdowns)

    def check(self, value: Floats, totals: Totals) -> None:
        require(not value[totals.weight == 0].any(), "sums")


@dataclass(frozen=True)
class PassCount(ExpressionSum, saved_as="passes"):
    """The rows whose value is 1, where all others must have 0."""

    @property
    def name(self) -> str:
        return "passes"

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Floats]:
        (values,) = self.read(breakdowns[0])
        try:
            if by_query.are_indicators(values):
                return super().summarise_each(breakdowns)
        except BadRows:
            pass
        raise errors.find_bad_row(y_pred=(values, _pass_or_fail))

    def check(self, value: Floats, totals: Totals) -> None:
        require(are_integers(value) and ((value >= 0) & (value <= totals.sizes)).all(), "counts")


def _pass_or_fail(values: Array) -> Iterator[tuple[Array, str]]:
    yield from errors.finite(values)
    yield (values != 0) & (values != 1), "a value ({}) that is neither 0 nor 1, as pass@k needs,"


@dataclass(frozen=True)
class ValueCurves(Expression, ScoreCurves, saved_as="expression_values", parameters=("steps",)):
    """The distinct values of each group with their weights, as a curve that has no positives."""

    @property
    def name(self) -> str:
        return f"values_of_expression_{self.digest}"

    @property
    def has_classes(self) -> bool:
        return False

    def scored(self, rows: Rows) -> Scored:
        column = rows.columns.get(self.steps[0][1:]) if len(self.steps) == 1 else None
        values = column if _are_finite_floats(column) else self.values(rows)
        return Scored(np.zeros(rows.n_rows, bool), np.asarray(values), rows.weights)


def _are_finite_floats(column: Any) -> bool:
    if type(column) is not np.ndarray or column.dtype not in ("f4", "f8"):
        return False
    try:
        map_rows(checks.check_scores, len(column), column)
    except BadRows:
        return False
    return True

"""The argument `scale`: a column, or the naive errors of each series."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from fastmetrics._accumulators.base import Inputs
from fastmetrics._accumulators.forecasts import LACKS_SCALE, MAE_SCALE, RMSE_SCALE
from fastmetrics._accumulators.stored import Header, require
from fastmetrics._inputs import errors
from fastmetrics._inputs.groups import Grouping
from fastmetrics._inputs.options import column_names
from fastmetrics._io.batches import Batch
from fastmetrics._io.request import Column, Role
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import Array
from fastmetrics._states.naive_errors import NaiveErrors, scales_of


@dataclass(frozen=True)
class Scale:
    """Evaluations add whose naive errors have one `by` and `season`, whatever their histories."""

    column: str | None = None
    by: tuple[str, ...] = ()
    season: int | None = None
    naive: NaiveErrors | None = field(default=None, compare=False)  # a saved file lacks them

    def __repr__(self) -> str:
        return repr(self.column or f"naive errors by {list(self.by)} with the season {self.season}")

    @classmethod
    def of(cls, given: Any) -> "Scale | None":
        """Read the argument."""
        if given is None or isinstance(given, Scale):
            return given
        if isinstance(given, NaiveErrors):
            return cls(None, given.by, given.season, copy.copy(given))
        if not isinstance(given, str):
            raise TypeError(
                f"scale must be a column or what naive_errors returns, not {type(given).__name__}"
            )
        return cls(given)

    def describe(self) -> str | Header:
        """Return what a saved file holds."""
        return {"by": list(self.by), "season": self.season} if self.column is None else self.column

    @classmethod
    def from_description(cls, stored: Any) -> "Scale | None":
        """Undo `describe`, trusting nothing."""
        if not isinstance(stored, dict):
            return cls.of(stored)
        require(type(stored["season"]) is int and stored["season"] > 0, "season")
        return cls(None, column_names("by", stored["by"]) if stored["by"] else (), stored["season"])

    @property
    def source(self) -> Column | None:
        """The column that it reads, if it is one."""
        return None if self.column is None else Column(self.column, Role.NUMBER)

    def of_rows(self, batch: Batch) -> Inputs:
        """Return the inputs of the scaled errors, or raise `RowError`."""
        if source := self.source:
            if fault := errors.first_fault(source.name, scale := batch.values[source], _scale):
                raise fault
            marks = None if scale.all() else scale == 0
            scale = scale if marks is None else np.where(marks, 1, scale)
            return {MAE_SCALE: scale, RMSE_SCALE: scale, LACKS_SCALE: marks}
        if self.naive is None:
            raise ValueError("a saved evaluation does not hold its history; name that again")
        series, codes, _ = batch.identified.get(self.by) or Grouping.of_all(batch.n_rows)
        table, lacking = scales_of(self.naive, series)
        if lacking.any() and codes:
            places = grouped.groups_of(codes, np.int32)
            row = int(np.argmax(lacking.take(places)))
            cause = f"the series {series.names(places[[row]])[0]!r:.60}, which the history lacks"
            advice = "leave out the series that have no history, or add theirs"
            raise errors.RowError(self.by[0], errors.Cause.advising(cause, advice), row)
        spread, is_zero = partial(grouped.spread, codes=codes, n_rows=batch.n_rows), table[0] == 0
        mae, rmse = (spread(np.where(is_zero, 1, own)) for own in table)
        marks = spread(is_zero) if is_zero.any() else None
        return {MAE_SCALE: mae, RMSE_SCALE: rmse, LACKS_SCALE: marks}


def _scale(values: Array) -> Iterator[tuple[Array, str]]:
    yield from errors.finite(values)
    yield values < 0, "a negative scale ({})"

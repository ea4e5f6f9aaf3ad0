"""The accumulators of forecasts: of series that lack a scale, and of quantiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.expressions import ExpressionSum
from fastmetrics._accumulators.losses import LossSum, Sums
from fastmetrics._accumulators.programs import Steps
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.errors import listing
from fastmetrics._kernels.layout import Array, Floats

MAE_SCALE, RMSE_SCALE, LACKS_SCALE = "mae_scale", "rmse_scale", "lacks_scale"
"""The inputs that divide the errors, and marks for the rows in which 1 stands for a scale of 0."""


@dataclass(frozen=True)
class UnscaledWeight(Sums, saved_as="unscaled_weight"):
    """The weight of the rows that lack a scale. Their marks are None if there is no such row."""

    name = "unscaled_weight"
    inputs = (LACKS_SCALE,)

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Floats]:
        if self.read(breakdowns[0])[0] is None:
            return [np.zeros(own.n_groups) for own in breakdowns]
        return ExpressionSum((f"${LACKS_SCALE}",)).summarise_each(breakdowns)

    def check(self, value: Floats, totals: Totals) -> None:
        require((value >= 0).all() and stored.at_most(value, totals.weight), "sums")


UNSCALED_WEIGHT = UnscaledWeight()


def as_level(share: float) -> float:
    """Round a level, so that (1 - 0.8) / 2 is 0.1."""
    return round(float(share), 12)


Quantiles: TypeAlias = Mapping[float, Array]
"""A model's finite forecasts, by ascending level."""


def _at(forecasts: Quantiles, level: float, metric: str) -> Array:
    if level not in forecasts:
        levels = listing(forecasts, 20)
        raise ValueError(f"{metric} needs the quantile {level}, but a model has only {levels}")
    return forecasts[level]


@dataclass(frozen=True)
class LevelList(Accumulator[Floats], saved_as="levels"):
    """The levels that a model has forecasts for. Where there were no rows, there are none."""

    name = "levels"
    inputs = ("quantiles",)

    def summarise(self, rows: Rows) -> Floats:
        return np.array(list(self.read(rows)[0]))

    def combine(self, parts: Parts[Floats], n_groups: int) -> Floats:
        first, *others = [levels for levels, _ in parts if len(levels)] or [np.empty(0)]
        for other in (own for own in others if not np.array_equal(own, first)):
            raise ValueError(
                f"some rows have the quantiles {listing(first)}, and others {listing(other)}; "
                "a model must have the same levels throughout"
            )
        return first

    def to_arrays(self, value: Floats) -> tuple[Header, Arrays]:
        return {"n_levels": len(value)}, {"levels": value}

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Floats:
        return stored.read_array(arrays, "levels", "f8", header["n_levels"])

    def check(self, value: Floats, totals: Totals) -> None:
        require((np.diff([0, *value, 1]) > 0).all(), "levels")
        require(len(value) or not totals.sizes.any(), "levels")


LEVELS = LevelList()


def _with_columns(breakdowns: Sequence[Rows], **columns: Array) -> list[Rows]:
    return [own._replace(columns={**own.columns, **columns}) for own in breakdowns]


@dataclass(frozen=True)
class PinballSum(Sums, saved_as="pinball_of_levels", parameters=("level",)):
    """The weighted sum of each row's pinball loss at one level, or else its mean over them all."""

    level: float | None = None
    inputs = "truth", "quantiles"

    @property
    def name(self) -> str:
        return f"sum_of_pinball_of_{self.level or 'levels'}".replace(".", "_")

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Floats]:
        forecasts: Quantiles = self.read(breakdowns[0])[1]
        levels = [self.level] if self.level else list(forecasts)
        totals = [np.zeros(own.n_groups) for own in breakdowns]
        for level in levels:
            rows = _with_columns(breakdowns, prediction=_at(forecasts, level, f"pinball@{level}"))
            for total, sums in zip(
                totals, LossSum("pinball", level).summarise_each(rows), strict=True
            ):
                total += sums / len(levels)
        return totals

    def check(self, value: Floats, totals: Totals) -> None:
        require((value >= 0).all() and not value[totals.weight == 0].any(), "sums")


_WIDTH: Steps = "$high", "$low", "-"
_COVERS: Steps = "$low", "$truth", "<=", "$truth", "$high", "<=", "and"
_BELOW: Steps = "$low", "$truth", "-", "0.0", "maximum"
_ABOVE: Steps = "$truth", "$high", "-", "0.0", "maximum"


@dataclass(frozen=True)
class IntervalSum(Sums, saved_as="interval_sum", parameters=("measure", "coverage")):
    """The weighted sum of the "coverage", "interval_width" or "interval_score" of each row."""

    measure: str
    coverage: float  # that the central interval aims at
    inputs = "truth", "quantiles"

    @property
    def name(self) -> str:
        return f"sum_of_{self.measure}@{self.coverage!r}".replace(".", "_")

    @property
    def _steps(self) -> Steps:
        penalty = *_BELOW, *_ABOVE, "+", repr(2 / as_level(1 - self.coverage)), "*"
        score = *_WIDTH, *penalty, "+"
        return {"coverage": _COVERS, "interval_width": _WIDTH, "interval_score": score}[
            self.measure
        ]

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Floats]:
        forecasts, name = self.read(breakdowns[0])[1], f"{self.measure}@{self.coverage}"
        levels = (as_level((1 + side * self.coverage) / 2) for side in (-1, 1))
        low, high = (_at(forecasts, level, name) for level in levels)
        rows = _with_columns(breakdowns, low=low, high=high)
        return ExpressionSum(self._steps, name).summarise_each(rows)

    def check(self, value: Floats, totals: Totals) -> None:
        require(not value[totals.weight == 0].any(), "sums")
        require(self.measure == "interval_width" or (value >= -1e-9 * totals.weight).all(), "sums")
        if self.measure == "coverage":
            require(stored.at_most(value, totals.weight), "sums")

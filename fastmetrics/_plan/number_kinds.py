"""The kinds of input that are plain numbers: estimates, quantiles, groups to test, and values."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

from fastmetrics._accumulators.base import Inputs
from fastmetrics._accumulators.forecasts import LEVELS, as_level
from fastmetrics._accumulators.moments import MOMENTS
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._inputs import errors
from fastmetrics._inputs.options import column_names
from fastmetrics._io.batches import Batch
from fastmetrics._io.levels import checked_levels
from fastmetrics._io.request import Column, Role
from fastmetrics._metrics.values import VALUE_SUM
from fastmetrics._plan.kind import NO_THRESHOLD, Kind
from fastmetrics._plan.model import Model
from fastmetrics._states.anova import Anova
from fastmetrics._states.base import ModelState
from fastmetrics._states.residuals import Residuals

if TYPE_CHECKING:
    from fastmetrics._plan.plan import Plan


class Regression(Kind):
    """A regression's value for each row."""

    name = keyword = "estimate"
    roles = Role.NUMBER, Role.NUMBER
    state: ClassVar[type[ModelState] | None] = Residuals
    accumulator = ERRORS
    default_metrics: ClassVar[tuple[str, ...]] = "rmse", "mae", "bias", "r2"
    slice_metric = "mae"
    accepts = "n_predictors", "scale"
    takes_matrix = plots_rows = True


class ScaledRegression(Regression):
    """Estimates with `scale`, which divides their errors."""

    name = "scale"
    default_metrics = "mase", "rmsse"
    state = None
    refusals: ClassVar = {
        "state": "an evaluation with scale has no state",
        "slices": "slices are not searched with scale; use a formula of a column of scales",
    }

    @property
    def inputs(self) -> tuple[str, ...]:
        return "estimate", "scale"


class QuantileForecasts(Kind):
    """A forecast of each of some quantiles for each row."""

    name = keyword = "quantiles"
    roles = Role.NUMBER, Role.QUANTILES
    accumulator, always = LEVELS, (LEVELS,)
    default_metrics, variables = ("pinball", "wql"), ("truth",)
    refusals: ClassVar = NO_THRESHOLD | {
        "state": "an evaluation of quantiles has no state",
        "plot": "--plot has nothing to draw for quantiles; use --html",
        "slices": "slices are not searched for quantiles; pass one as an estimate, with pinball@",
    }

    def models(self, truth: Any, given: Any) -> tuple[Model, ...]:
        if not isinstance(given, Mapping):
            return super().models(truth, given)
        if others := [level for level in given if not isinstance(level, Real)]:
            raise TypeError(
                f"quantiles must be a dict from level to column, but has {others[0]!r:.60}"
            )
        names = column_names(self.name, list(given.values()))
        levels = checked_levels(dict(zip(names, map(as_level, given), strict=True)))
        pairs = tuple((level, name) for name, level in levels.items())
        return (super().models(truth, self.name)[0]._replace(classes=pairs),)

    def batch_warnings(self, batch: Batch, plan: "Plan") -> Iterable[str]:
        for model in plan.models:
            forecasts = batch.values[model.columns["prediction"]].values()
            if any((lower > upper).any() for lower, upper in pairwise(forecasts)):
                yield (
                    f"some quantiles of {model.name!r} are crossed: a lower level has a higher "
                    "forecast. They are scored as they are; sort each row's to mend that"
                )

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        if fault := errors.first_fault("y_true", columns["truth"], errors.finite):
            raise fault
        return {"truth": columns["truth"], "quantiles": columns["prediction"]}


class AnovaGroups(Kind):
    """A group for each row, across which the truth is tested."""

    name = keyword = "groups"
    roles = Role.NUMBER, Role.GROUP
    state, accumulator, always = Anova, MOMENTS, (MOMENTS,)
    refusals: ClassVar = {
        "weight": "the F-test of groups takes no weight",
        "resample": "the F-test of groups has no interval, so it takes no resample",
        "ci": "ci applies to metrics, not to the F-test of groups",
        "baseline": "the F-test of groups takes no baseline",
        "reference": "the F-test of groups takes no reference",
        "slices": "the F-test of groups has no slices",
        "formulas": "the F-test of groups takes no formula",
        "average_over": "the F-test of groups cannot be averaged over units",
    }

    def models(self, truth: Any, given: Any) -> tuple[Model, ...]:
        return super().models(truth, column_names(self.keyword, given, most=1))


class PlainValues(Kind):
    """A number for each row that needs no truth, such as a judge's score or a latency."""

    name = keyword = "value"
    roles = Role.NUMBER, Role.VALUE
    accumulator, default_metrics, variables = VALUE_SUM, ("mean",), ("prediction",)
    accepts = ("max_bins",)
    refusals: ClassVar = NO_THRESHOLD | {
        "state": "an evaluation of plain values has no state",
        "plot": "--plot has nothing to draw for plain values; use --html",
    }

    @property
    def inputs(self) -> tuple[str, ...]:
        return "value", "average_over"

    def models(self, truth: Any, given: Any) -> tuple[Model, ...]:
        if truth is not None:
            raise ValueError("value takes no truth; to compare numbers with one, use estimate")
        names = column_names(self.keyword, given)
        return tuple(Model(name, {"prediction": Column(name, Role.VALUE)}) for name in names)

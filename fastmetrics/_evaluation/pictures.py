"""The plots that suit a task."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._drawing import bins, rankings, summaries
from fastmetrics._drawing.axes import STEPS
from fastmetrics._drawing.figures import Panel
from fastmetrics._evaluation.binned import calibration_of, calibration_of_rare, lift_of
from fastmetrics._evaluation.reporting import measured_report, report_of
from fastmetrics._evaluation.states import keeps_state, state_of
from fastmetrics._evaluation.tally import Tally
from fastmetrics._inputs.errors import listing, warn
from fastmetrics._kernels.layout import Array
from fastmetrics._report.charts import MOST_MODELS, as_dates
from fastmetrics._report.lines import Lines, Ranges
from fastmetrics._report.report import lines_of
from fastmetrics._states.anova import Anova
from fastmetrics._states.confusion import Confusion

_MOST_SINGLE = 4  # models that get a plot of their own on a page
_BINS = 10
_RANKING_LEVEL = 0.95

_VIEWS: dict[type, Callable[..., Any]] = {Confusion: summaries.confusion, Anova: summaries.groups}


def of_states(total: Tally, thresholds: Mapping[str, float]) -> list[Panel]:
    """Return any plots of all the models that have a threshold here, and then one for each."""
    models = total.task.models
    states = {model: state_of(total, models.index(model), 0) for model in thresholds}
    if total.task.state != CURVES:
        return [
            Panel(partial(_VIEWS[type(s)], s), m) for m, s in states.items() if type(s) in _VIEWS
        ]
    overlays = rankings.roc, rankings.precision_recall
    return [
        *(Panel(partial(overlay, states, threshold=thresholds)) for overlay in overlays),
        *(
            Panel(partial(rankings.thresholds, state, threshold=thresholds[model]), model)
            for model, state in states.items()
        ),
    ]


def _rare_share(tally: Tally, group: int) -> float | None:
    has_curve = CURVES in tally.models[0] and tally.weight[group]
    return rankings.rare_share(state_of(tally, 0, group)) if has_curve else None


def of_calibration(tally: Tally, models: Sequence[int], group: int, n_bins: int | None) -> Panel:
    """Return the calibration of some models in one group."""
    rare, names = _rare_share(tally, group), tally.task.models
    table = calibration_of_rare if rare and n_bins is None else calibration_of
    tables = {names[m]: table(tally, m, group, _BINS if n_bins is None else n_bins) for m in models}
    return Panel(partial(bins.calibration, tables, rare, tally.task.kind != "score"))


def of_lift(tally: Tally, models: Sequence[int], group: int, n_bins: int | None) -> Panel:
    """Return the lift of some models in one group."""
    rare, names = _rare_share(tally, group), tally.task.models
    n_bins = (STEPS if rare else _BINS) if n_bins is None else n_bins
    tables = {names[m]: lift_of(tally, m, group, n_bins) for m in models}
    return Panel(partial(bins.lift, tables, rare))


class Origin(NamedTuple):
    """The arguments of `report_of`, from which the page of its report draws."""

    tally: Tally
    metrics: Any
    threshold: float
    ci: float | None
    n_predictors: int | None
    baseline: str | Tally | None

    @property
    def remarks(self) -> list[str]:
        """The settings that a reader needs."""
        task, baseline = self.tally.task, self.baseline
        units = f", resampled by {', '.join(task.units) or 'row'}" * bool(task.resample)
        other = baseline if isinstance(baseline, str) else "an earlier evaluation"
        remarks = {
            f"The truth is {task.truth}.": True,
            f"Rows are weighted by {task.weight}.": self.tally.weights is not None,
            f"Scores are cut at {self.threshold!r}.": task.state == CURVES,
            f"Brackets hold {100 * (self.ci or 0):g}% intervals{units}.": self.ci,
            f"Changes are from {other}.": baseline is not None,
        }
        return [remark for remark, applies in remarks.items() if applies]

    def ranking_ends(self, fields: Sequence[str]) -> Ranges:
        """Return the 95% interval of some fields, unless that is the report's own."""
        if self.ci == _RANKING_LEVEL:
            return {}
        recipes = self.tally.task.recipes([name.removesuffix("_change") for name in fields])
        options = self.threshold, _RANKING_LEVEL, None, self.baseline
        columns = measured_report(self.tally, recipes, *options)[0].columns
        return {name: (columns[f"{name}_low"], columns[f"{name}_high"]) for name in fields}

    def curves(self) -> list[Panel]:
        """Return those plots of all rows that can be read from what was kept."""
        total = self.tally.whole().rolled_up(())
        names, panels = total.task.models[:MOST_MODELS], []
        if total.task.traits.state and keeps_state(total):
            panels = of_states(total, dict.fromkeys(names, self.threshold))
        together = [panel for panel in panels if panel.model is None]
        for view in (of_calibration, of_lift):
            if models := [m for m in range(len(names)) if _suits(view, total, m)]:
                together.append(view(total, models, 0, None))
                if others := [name for m, name in enumerate(names) if m not in models]:
                    warn(
                        f"Calibration leaves out scores beyond 0 to 1: {listing(others)}",
                        UserWarning,
                    )
        if len(single := [panel for panel in panels if panel.model is not None]) > _MOST_SINGLE:
            warn(f"Only the first {_MOST_SINGLE} models have plots of their own", UserWarning)
        return together + single[:_MOST_SINGLE]

    def over_time(self) -> tuple[Lines, Array] | None:
        """Add the segments up by their first key of dates."""
        for name, keys in zip(self.tally.task.by, self.tally.groups.columns, strict=True):
            if all(as_dates(keys[[place]]) is None for place in (0, len(keys) // 2, -1)):
                continue
            with suppress(ValueError):  # the parts of queries do not add up
                level = self.tally.rolled_up([name])
                dates = as_dates(level.groups.columns[0])
                if dates is not None and np.count_nonzero(~np.isnat(dates)) > 1:
                    return lines_of(report_of(level, *self[1:])), dates
        return None


def _suits(view: Callable[..., Panel], total: Tally, model: int) -> bool:
    """Say whether a model's table was kept, and whether its scores lie within 0 to 1 if need be."""
    try:
        return bool(view(total, [model], 0, None))
    except ValueError:
        return False

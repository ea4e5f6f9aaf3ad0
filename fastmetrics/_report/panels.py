"""The plots that are drawn from a partial aggregate, and not from the table of its report."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_LIST
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._aggregation.states import keeps_state, state_of
from fastmetrics._drawing import bins, rankings, summaries
from fastmetrics._drawing.axes import STEPS
from fastmetrics._drawing.figures import Panel
from fastmetrics._estimates.calibration import calibration_of, calibration_of_rare, lift_of
from fastmetrics._inputs.errors import caution, listing
from fastmetrics._inputs.keys import names_of, printable
from fastmetrics._kernels.layout import Array
from fastmetrics._plan.keys import Window
from fastmetrics._report.building import ReportOptions, Scope, build_table
from fastmetrics._report.charts import MOST_MODELS, as_dates
from fastmetrics._report.table import Table
from fastmetrics._states.anova import Anova
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking

_MOST_SINGLE = 4  # models that get a plot of their own on a page
_BINS = 10

_VIEWS: dict[type, Callable[..., Any]] = {Confusion: summaries.confusion, Anova: summaries.groups}


def of_states(total: PartialAggregate, thresholds: Mapping[str, float | None]) -> list[Panel]:
    """Return any plots of some models together, and then those of each. None marks no threshold."""
    states = {model: state_of(total, model, 0) for model in thresholds}
    if total.plan.kind.state is not Ranking:
        views = {model: state for model, state in states.items() if type(state) in _VIEWS}
        return [Panel(partial(_VIEWS[type(s)], s), model) for model, s in views.items()]
    cuts = {model: cut for model, cut in thresholds.items() if cut is not None}
    overlays = rankings.roc, rankings.precision_recall
    draw = {m: partial(rankings.thresholds, states[m], threshold=cut) for m, cut in cuts.items()}
    together = [Panel(partial(overlay, states, threshold=cuts)) for overlay in overlays]
    return together + [Panel(own, model) for model, own in draw.items()]


def _rare_share(aggregate: PartialAggregate, group: int) -> float | None:
    has_curve = CURVES in aggregate.plan.unbucketed and aggregate.weight[group]
    first = aggregate.plan.models[0].name
    return rankings.rare_share(state_of(aggregate, first, group)) if has_curve else None


def of_calibration(
    aggregate: PartialAggregate, models: Sequence[str], group: int, n_bins: int | None
) -> Panel:
    """Return the calibration of some models in one group."""
    lines = {model: (model, group) for model in models}
    return Panel(_calibration(aggregate, lines, _rare_share(aggregate, group), n_bins))


def of_calibration_by_segment(aggregate: PartialAggregate, model: str, n_bins: int | None) -> Panel:
    """Return the calibration of one model, with a line for each segment."""
    if aggregate.groups.size > MOST_MODELS:
        count = f"{MOST_MODELS} segments, but there are {aggregate.groups.size:,}"
        raise ValueError(f"calibration can overlay {count}")
    names = enumerate(map(printable, aggregate.groups.names()))
    lines = {name: (model, group) for group, name in names if aggregate.weight[group]}
    rare = _rare_share(aggregate.rolled_up(()), 0)
    return Panel(_calibration(aggregate, lines, rare, n_bins), model)


def _calibration(
    aggregate: PartialAggregate,
    lines: Mapping[str, tuple[str, int]],
    rare: float | None,
    n_bins: int | None,
) -> Callable[..., Any]:
    """Return what draws a line for each of some pairs of a model and a group."""
    table = calibration_of_rare if rare and n_bins is None else calibration_of
    n_bins = _BINS if n_bins is None else n_bins
    tables = {name: table(aggregate, *own, n_bins) for name, own in lines.items()}
    return partial(bins.calibration, tables, rare, CLASS_LIST in aggregate.plan.unbucketed)


def of_lift(
    aggregate: PartialAggregate, models: Sequence[str], group: int, n_bins: int | None
) -> Panel:
    """Return the lift of some models in one group."""
    rare = _rare_share(aggregate, group)
    n_bins = (STEPS if rare else _BINS) if n_bins is None else n_bins
    tables = {m: lift_of(aggregate, m, group, n_bins) for m in models}
    return Panel(partial(bins.lift, tables, rare))


class Origin(NamedTuple):
    """What a report was computed from, which its page draws on."""

    scope: Scope
    options: ReportOptions
    thresholds: Mapping[str, float]
    source: str | None = None  # where the rows came from, in words

    @property
    def uses_thresholds(self) -> bool:
        """Whether any metric of the report depends on where scores are cut."""
        plan = self.scope.sets.plan
        return plan.kind.needs_threshold(self.options.recipes(plan))

    def at_level(self, level: float) -> "Origin":
        """Return that of a report with another `ci`."""
        return self._replace(options=self.options._replace(ci=level))

    @property
    def remarks(self) -> list[str]:
        """The settings that a reader needs."""
        plan, weights, options = self.scope.sets.plan, self.scope.sets.first.weights, self.options
        cuts = ", ".join(f"{cut!r} for {name}" for name, cut in self.thresholds.items())
        cuts = cuts if len(shared := set(self.thresholds.values())) > 1 else repr(*shared)
        are_ratios = options.baseline and options.baseline.as_ratio
        contrasts = "Ratios are to" if are_ratios else "Changes are from"
        remarks = {
            f"The truth is {plan.truth_name}.": plan.truth_name,
            f"Rows are weighted by {plan.weight and plan.weight.name}.": weights is not None,
            f"Each metric is a mean over {', '.join(plan.average_over)}.": plan.average_over,
            f"Scores are cut at {cuts}.": self.uses_thresholds,
            f"{contrasts} {options.baseline}.": options.baseline,
        }
        return [remark for remark, applies in remarks.items() if applies]

    def curves(self) -> list[Panel]:
        """Return those plots of all rows that can be read from what was kept."""
        total = self.scope.collapsed().total
        names, panels = total.plan.model_names[:MOST_MODELS], []
        if keeps_state(total.plan):
            cuts = self.thresholds if self.uses_thresholds else {}
            panels = of_states(total, {name: cuts.get(name) for name in names})
        together = [panel for panel in panels if panel.model is None]
        for view in (of_calibration, of_lift):
            if models := [name for name in names if _suits(view, total, name)]:
                together.append(view(total, models, 0, None))
                if others := [name for name in names if name not in models]:
                    caution(f"Calibration leaves out scores beyond 0 to 1: {listing(others)}")
        if len(single := [panel for panel in panels if panel.model is not None]) > _MOST_SINGLE:
            caution(f"Only the first {_MOST_SINGLE} models have plots of their own")
        return together + single[:_MOST_SINGLE]

    def calibration_by_segment(self) -> list[Panel]:
        """Return it for the first models and the first breakdown with gaps, where possible."""
        reference, found = self.options.reference, list[Panel]()
        suitable = (own for own in self.scope.breakdowns if reference and reference.suits(own.by))
        for aggregate in (own.collapsed() for own in islice(suitable, 1)):
            for model in aggregate.plan.model_names[:_MOST_SINGLE]:
                with suppress(ValueError):
                    found.append(of_calibration_by_segment(aggregate, model, None))
        return found

    def by_date(self) -> "Dated | None":
        """Add the segments up by their first time window, or else their first key of dates."""
        found = (
            pair for a in self.scope.breakdowns for pair in zip(a.by, a.groups.columns, strict=True)
        )
        for key, keys in sorted(found, key=lambda pair: not isinstance(pair[0], Window)):
            if not len(keys) or all(
                as_dates(keys[[place]]) is None for place in (0, len(keys) // 2, -1)
            ):
                continue
            with suppress(ValueError):  # the parts of queries do not add up
                source = self.scope.sets.rolled_up((key,))
                dates = as_dates(source.groups.columns[0])
                if dates is not None and not np.isnat(dates).all():
                    return Dated(source, dates)
        return None

    def table_of(self, source: PartialAggregate) -> Table:
        """Report on another breakdown."""
        options = self.options._replace(reference=None, decompose=False)
        return build_table(Scope(self.scope.sets, [source], False), options)[0]


class Dated(NamedTuple):
    """An aggregate by one key, and the date of each of its groups or else NaT."""

    source: PartialAggregate
    dates: Array

    @property
    def has_trend(self) -> bool:
        """Whether there are several dates."""
        return bool(np.count_nonzero(~np.isnat(self.dates)) > 1)

    @property
    def period(self) -> str:
        """The first and the last date in words."""
        dates, (key,) = self.dates[~np.isnat(self.dates)], self.source.by
        first, last = names_of(np.array([dates.min(), dates.max()], "M8[us]"))
        span = f"{first} to {last}" if self.has_trend else first
        if not isinstance(key, Window) or key.window == "day":
            return str(span)
        return (
            f"the {key.window}s that start {span}"
            if self.has_trend
            else f"the {key.window} from {span}"
        )


def _suits(view: Callable[..., Panel], total: PartialAggregate, model: str) -> bool:
    """Say whether a model's table was kept, and whether its scores lie within 0 to 1 if need be."""
    try:
        return bool(view(total, [model], 0, None))
    except ValueError:
        return False

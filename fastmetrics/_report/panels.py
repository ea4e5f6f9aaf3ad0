"""The plots that are drawn from a partial aggregate, and not from the table of its report."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from fastmetrics._accumulators.by_class import CLASS_LIST
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._aggregation.states import state_of
from fastmetrics._drawing import bins, rankings, summaries
from fastmetrics._drawing.axes import STEPS
from fastmetrics._drawing.figures import Panel
from fastmetrics._estimates.calibration import calibration_of, calibration_of_rare, lift_of
from fastmetrics._inputs.keys import printable
from fastmetrics._report.charts import MOST_MODELS
from fastmetrics._states.anova import Anova
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking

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

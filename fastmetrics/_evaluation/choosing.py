"""Chooses a threshold for each model and segment."""

from collections.abc import Callable

import numpy as np

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._evaluation.kept import Kept
from fastmetrics._evaluation.kinds import KINDS
from fastmetrics._evaluation.layout import Section, build_report
from fastmetrics._evaluation.measuring import Measured, measure
from fastmetrics._evaluation.states import state_of
from fastmetrics._evaluation.tally import Tally
from fastmetrics._inputs.errors import warn
from fastmetrics._inputs.keys import objects
from fastmetrics._metrics.intervals import refuse_weights
from fastmetrics._report.report import Report
from fastmetrics._results import Counts
from fastmetrics._states.ranking import Ranking


def threshold_report(tally: Tally, choose: Callable[[Ranking], float], ci: float | None) -> Report:
    """Show each threshold with its rates. Only a segment may lack one, and gets a warning."""
    task, weighted = tally.task, tally.weights is not None
    if task.state != CURVES:
        raise ValueError("a threshold needs one score for each row, and no query")
    refuse_weights(weighted and ci is not None, "an interval")
    if task.resample and ci is not None:
        raise ValueError("the intervals of a threshold take rows as independent, unlike resample")
    tally = tally.whole()
    recipes = task.recipes(KINDS["predicted"].metrics)

    def section(level: Tally, model: int) -> Section:
        thresholds, cells = objects([np.nan] * level.groups.size), np.zeros((4, level.groups.size))
        for group in np.flatnonzero(level.weight).tolist():
            state = state_of(level, model, group)
            try:
                thresholds[group] = choose(state)
            except ValueError as error:
                if not level.task.by:
                    raise
                (segment,) = level.groups.names(np.array([group]))
                warn(f"segment {segment!r}: {error}", UserWarning)
            else:
                cells[:, group] = np.concatenate(state.counts_at([thresholds[group]]))
        kept = Kept({}, level.weight, weighted, 0, task.pos_label).of_counts(Counts(*cells))
        columns = {"threshold": thresholds} | measure(kept, recipes, ci).columns
        return Section(model, Measured(columns))

    models = range(len(task.models))
    return build_report(tally, task.models, lambda level: [section(level, m) for m in models])

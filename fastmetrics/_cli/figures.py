"""The picture that ``--plot`` draws for each kind of plan."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._drawing.figures import Panel, as_bytes, figure_of
from fastmetrics._drawing.summaries import MAX_DOTS, residuals
from fastmetrics._inputs.optional import need
from fastmetrics._io.batches import Batch
from fastmetrics._locations.credentials import shown
from fastmetrics._locations.writing import atomic_write
from fastmetrics._plan.plan import Plan
from fastmetrics._report.panels import of_states

_FORMATS = ("png", "svg", "pdf")


class Sample:
    """A uniform sample of the truth and the estimates, since states keep no rows to draw."""

    table: Any = None  # a random key, the truth, and then each model

    def watching(self, batches: Iterator[Batch], plan: Plan) -> Iterator[Batch]:
        """Pass batches on, and start afresh to keep their rows with the smallest keys."""
        self.table, random = np.empty((2 + len(plan.models), 0)), np.random.default_rng(0)
        columns = [plan.models[0].columns["truth"], *(m.columns["prediction"] for m in plan.models)]
        for batch in batches:
            yield batch
            new = np.array([random.random(batch.n_rows), *(batch.values[own] for own in columns)])
            self.table = np.hstack([self.table, new])
            if self.table.shape[1] > MAX_DOTS:
                kept = np.argpartition(self.table[0], MAX_DOTS)[:MAX_DOTS]
                self.table = self.table[:, kept]


def check_target(path: str) -> str:
    """Return the format that a file name asks for."""
    need("matplotlib", "--plot")
    if (suffix := Path(shown(path)).suffix[1:].lower()) not in _FORMATS:
        raise ValueError(f"--plot must end in .png, .svg or .pdf, but is {shown(path)}")
    return suffix


def drawable(plan: Plan) -> Plan:
    """Return a plan that also keeps the state which the plots show."""
    has_none = plan.kind.plots_rows or plan.average_over or not plan.kind.state
    if has_none or plan.kind.accumulator in plan.unbucketed:
        return plan
    return plan.with_metrics([*plan.entries, plan.kind.default_metrics[-1]])


def _panels(aggregate: PartialAggregate, sample: Sample, cuts: Mapping[str, float]) -> list[Panel]:
    if not aggregate.plan.kind.plots_rows:
        return of_states(aggregate.rolled_up(()), cuts)
    if sample.table is None:
        raise ValueError("--plot needs the rows for residuals, and a saved evaluation has none")
    _, truth, *estimates = sample.table
    pairs = zip(aggregate.models, estimates, strict=True)
    return [Panel(partial(residuals, truth, row), model) for model, row in pairs]


def write(aggregate: PartialAggregate, sample: Sample, cuts: Mapping[str, float], to: str) -> None:
    """Draw the picture with each model's threshold, and then replace its file."""
    figure = figure_of(_panels(aggregate, sample, cuts))
    picture = as_bytes(figure, check_target(to), dpi=110)
    with atomic_write(to) as file:
        file.write(picture)

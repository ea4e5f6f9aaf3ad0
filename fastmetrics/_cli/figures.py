"""The picture that ``--plot`` draws for each kind of task."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._drawing.figures import Panel, as_bytes, figure_of
from fastmetrics._drawing.summaries import MAX_DOTS, residuals
from fastmetrics._evaluation.pictures import of_states
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.optional import need
from fastmetrics._io.batches import Batch
from fastmetrics._locations.credentials import shown
from fastmetrics._locations.writing import atomic_write

_FORMATS = ("png", "svg", "pdf")


class Sample:
    """A uniform sample of the truth and the estimates, since states keep no rows to draw."""

    table: Any = None  # a random key, the truth, and then each model

    def watching(self, batches: Iterator[Batch], task: Task) -> Iterator[Batch]:
        """Pass batches on, and start afresh to keep their rows with the smallest keys."""
        if task.state != ERRORS:
            yield from batches
            return
        self.table, random = np.empty((2 + len(task.models), 0)), np.random.default_rng(0)
        for batch in batches:
            yield batch
            new = np.array([random.random(batch.n_rows), *batch.values[: 1 + len(task.models)]])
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


def drawable(task: Task) -> Task:
    """Return a task that also keeps the state which the plots show."""
    if task.state == ERRORS or task.state in [a.unbucketed for a in task.accumulators()]:
        return task
    return task._replace(metrics=(*task.recipes(), task.traits.metrics[-1]))


def _panels(tally: Tally, sample: Sample, thresholds: Mapping[str, float]) -> list[Panel]:
    if tally.task.state != ERRORS:
        return of_states(tally.rolled_up(()), thresholds)
    if sample.table is None:
        raise ValueError("--plot needs the rows for residuals, and a saved evaluation has none")
    _, truth, *estimates = sample.table
    return [
        Panel(partial(residuals, truth, row), model)
        for model, row in zip(tally.task.models, estimates, strict=True)
    ]


def write(tally: Tally, sample: Sample, thresholds: Mapping[str, float], path: str) -> None:
    """Draw the picture with each model's threshold, and then replace its file."""
    picture = as_bytes(figure_of(_panels(tally, sample, thresholds)), check_target(path), dpi=110)
    with atomic_write(path) as file:
        file.write(picture)

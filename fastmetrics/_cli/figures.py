"""The picture that ``--plot`` draws for each kind of task."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics import plot
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._evaluation.states import state_of
from fastmetrics._evaluation.tally import Tally
from fastmetrics._evaluation.task import Task
from fastmetrics._inputs.optional import need
from fastmetrics._io.batches import Batch
from fastmetrics._report.formats import as_plain_text
from fastmetrics._states.drafts import replacing

_FORMATS = ("png", "svg", "pdf")
_SAMPLE_ROWS = 5000
_PANELS_ACROSS = 3
_VIEWS: dict[str, list[Callable[..., Any]]] = {  # one for each model, and any for all together
    "score": [plot.thresholds, plot.roc, plot.precision_recall],
    "predicted": [plot.confusion],
    "probabilities": [plot.confusion],
    "logits": [plot.confusion],
    "groups": [plot.groups],
}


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
            if self.table.shape[1] > _SAMPLE_ROWS:
                kept = np.argpartition(self.table[0], _SAMPLE_ROWS)[:_SAMPLE_ROWS]
                self.table = self.table[:, kept]


def check_target(path: str) -> str:
    """Return the format that a file name asks for."""
    need("matplotlib", "--plot")
    if (suffix := Path(path).suffix[1:].lower()) not in _FORMATS:
        raise ValueError(f"--plot must end in .png, .svg or .pdf, but is {path}")
    return suffix


def drawable(task: Task) -> Task:
    """Return a task that also keeps the state which the plots show."""
    if task.state == ERRORS or task.state in [a.unblocked for a in task.accumulators()]:
        return task
    return task._replace(metrics=(*task.recipes(), task.traits.metrics[-1]))


def _panels(tally: Tally, sample: Sample) -> list[tuple[Callable[..., Any], str | None]]:
    """Return how to draw each panel, and the model that it shows if it shows only one."""
    task = tally.task
    if task.state == ERRORS:
        if sample.table is None:
            raise ValueError("--plot needs the rows for residuals, and a saved evaluation has none")
        _, truth, *estimates = sample.table
        return [
            (partial(plot.residuals, truth, row), model)
            for model, row in zip(task.models, estimates, strict=True)
        ]
    total = tally.rolled_up(())
    states = {model: state_of(total, index, 0) for index, model in enumerate(task.models)}
    view, *overlays = _VIEWS[task.kind]
    return [
        *((partial(overlay, states), None) for overlay in overlays),
        *((partial(view, state), model) for model, state in states.items()),
    ]


def write(tally: Tally, sample: Sample, path: str) -> None:
    """Draw the picture, and then replace its file."""
    panels = _panels(tally, sample)
    across = 2 if len(panels) == 4 else min(len(panels), _PANELS_ACROSS)
    down = -(-len(panels) // across)
    figure = need("matplotlib.figure", "--plot").Figure(
        (4.8 * across, 4 * down), layout="constrained"
    )
    for index, (view, model) in enumerate(panels, 1):
        ax = view(ax=figure.add_subplot(down, across, index))
        if model is not None:
            ax.set_title(f"{as_plain_text(model)}: {ax.get_title().lower()}")
    out = io.BytesIO()
    figure.savefig(out, format=check_target(path), dpi=110)
    with replacing(path) as file:
        file.write(out.getvalue())

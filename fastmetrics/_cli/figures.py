"""The picture that ``--plot`` draws for each kind of task."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics import plot
from fastmetrics._inputs.optional import need
from fastmetrics._io.batches import Batch
from fastmetrics._states.drafts import replacing
from fastmetrics._tables.evaluation import Evaluation
from fastmetrics._tables.task import Task

_FORMATS = ("png", "svg", "pdf")
_SAMPLE_ROWS = 5000
_PANELS_ACROSS = 3


class Sample:
    """A uniform sample of the truth and the estimates, since states keep no rows to draw."""

    table: Any = None  # a random key, the truth, and then each model

    def watching(self, batches: Iterator[Batch], task: Task) -> Iterator[Batch]:
        """Pass batches on, and start afresh to keep their rows with the smallest keys."""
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


def _panels(evaluation: Evaluation, sample: Sample) -> list[tuple[Callable[..., Any], str | None]]:
    """Return how to draw each panel, and the model that it shows if it shows only one."""
    kind = evaluation._task.kind
    states = {model: evaluation.state(model) for model in evaluation._task.models}
    if kind == "estimate":
        if sample.table is None:
            raise ValueError("--plot needs the rows for residuals, and a saved evaluation has none")
        return [
            (partial(plot.residuals, sample.table[1], row), model)
            for model, row in zip(states, sample.table[2:], strict=True)
        ]
    views: dict[str, Callable[..., Any]] = {
        "score": plot.thresholds,
        "predicted": plot.confusion,
        "groups": plot.groups,
    }
    overlays = [plot.roc, plot.precision_recall] if kind == "score" else []
    return [
        *((partial(view, states), None) for view in overlays),
        *((partial(views[kind], state), model) for model, state in states.items()),
    ]


def write(evaluation: Evaluation, sample: Sample, path: str) -> None:
    """Draw the picture, and then replace its file."""
    panels = _panels(evaluation, sample)
    across = 2 if len(panels) == 4 else min(len(panels), _PANELS_ACROSS)
    down = -(-len(panels) // across)
    figure = need("matplotlib.figure", "--plot").Figure(
        (4.8 * across, 4 * down), layout="constrained"
    )
    for index, (view, model) in enumerate(panels, 1):
        ax = view(ax=figure.add_subplot(down, across, index))
        if model is not None:
            ax.set_title(f"{plot._text(model)}: {ax.get_title().lower()}")
    out = io.BytesIO()
    figure.savefig(out, format=check_target(path), dpi=110)
    with replacing(path) as file:
        file.write(out.getvalue())

"""Lays plots out as a picture, without pyplot and its global state."""

import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fastmetrics._drawing.axes import as_plain_text
from fastmetrics._inputs.optional import need

_ACROSS = 3


class Panel(NamedTuple):
    """One plot that is yet to be drawn."""

    draw: Callable[..., Any]  # takes `ax`
    model: str | None = None  # if it shows only one
    inches: tuple[float, float] = 4.8, 4.3


def figure_of(panels: Sequence[Panel]) -> Any:
    """Draw the panels in a grid."""
    across = 2 if len(panels) == 4 else min(len(panels), _ACROSS)
    down, (width, height) = -(-len(panels) // across), panels[0].inches
    inches = width * across, height * down
    figure = need("matplotlib.figure", "plotting").Figure(inches, layout="constrained")
    for index, (draw, model, _) in enumerate(panels, 1):
        ax = draw(ax=figure.add_subplot(down, across, index))
        if model is not None:
            ax.set_title(f"{as_plain_text(model)}: {ax.get_title().lower()}")
    return figure


def as_bytes(figure: Any, kind: str, **options: Any) -> bytes:
    """Return the file of a figure, such as a "png"."""
    out = io.BytesIO()
    figure.savefig(out, format=kind, **options)
    return out.getvalue()

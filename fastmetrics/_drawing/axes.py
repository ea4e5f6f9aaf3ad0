"""What all plots share: their axes, names, legends and scales."""

import math
import textwrap
from typing import Any

import numpy as np

from fastmetrics._inputs.keys import printable
from fastmetrics._inputs.optional import need
from fastmetrics._kernels.layout import Array

STEPS = 1000  # finer than a figure's pixels
RARE = 0.02  # with a smaller share of positives, plain scales crowd everything into a corner
GUIDE = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 0}
RED = "#c22f2f"
LIMIT = {"color": RED, "linewidth": 1.2, "linestyle": ":", "zorder": 1}

_LEGEND_WIDTH = 48  # characters


def prepared(ax: Any, **texts: str) -> Any:
    """Return these axes, or those of a new figure, with a title and labels."""
    if ax is None:
        _, ax = need("matplotlib.pyplot", "plotting").subplots(layout="constrained")
    ax.set(**texts)
    return ax


def expect(state: Any, kind: type) -> None:
    """Refuse what a plot cannot show."""
    if not isinstance(state, kind):
        article = "an" if kind.__name__[0] in "AE" else "a"
        raise TypeError(f"this plot needs {article} {kind.__name__}, not {type(state).__name__}")


def as_plain_text(name: Any) -> str:
    """Return a short label that Matplotlib will not read as mathematics."""
    text = printable(name)
    return (text if len(text) <= 30 else text[:29] + "…").replace("$", r"\$")


def wrapped(name: Any) -> str:
    """Do the same for a label that may take a few lines."""
    lines = textwrap.wrap(printable(name), 26, max_lines=4, placeholder="…", break_on_hyphens=False)
    return "\n".join(lines).replace("$", r"\$")


def legend_name(name: Any) -> str:
    """Put a space first, since a leading underscore would hide the entry."""
    return f" {as_plain_text(name)}"


def add_legend(ax: Any) -> None:
    """Put the legend beneath the axes, where no curve can run."""
    labels, is_first = ax.get_legend_handles_labels()[1], ax.get_legend() is None
    across = min(len(labels), max(1, _LEGEND_WIDTH // (max(map(len, labels), default=0) + 5)))
    if not across:
        return
    legend = ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4, ncols=across, frameon=False,
        fontsize="small", columnspacing=1.2, handletextpad=0.4,
    )  # fmt: skip
    if is_first and ax.figure.get_layout_engine() is None:  # then nothing else makes room for it
        box = ax.get_position()
        taken = legend.get_window_extent().height / ax.figure.bbox.height + 0.01
        taken = min(taken, box.height / 2)
        ax.set_position([box.x0, box.y0 + taken, box.width, box.height - taken])


def show_shares(ax: Any, side: str, least: float | None = None) -> None:
    """Let the "x" or "y" axis run from 0 to 1, in logarithms from about `least` on."""
    if least is None:
        ax.set(**{f"{side}lim": (-0.02, 1.02)})
        return
    linear = 10.0 ** math.floor(math.log10(max(least, 1e-6)))
    getattr(ax, f"set_{side}scale")("symlog", linthresh=linear, linscale=0.5)
    axis = getattr(ax, f"{side}axis")
    axis.set_major_formatter("{x:g}")
    axis.set_label_text(axis.get_label_text().removesuffix(" (log)") + " (log)")
    ax.set(**{f"{side}lim": (-linear / 10, 1.15)})


def add_diagonal(ax: Any) -> None:
    """Draw y = x, which bends where only one scale is logarithmic."""
    points = np.append(0, np.geomspace(1e-6, 1, 200))
    ax.plot(points, points, **GUIDE)


def _cells(axis: Any, values: Array) -> Array:
    scale = axis.get_transform()
    low, high = scale.transform(np.array([0.0, 1.0]))
    cells: Array = np.floor((scale.transform(values) - low) * (STEPS / (high - low)))
    return cells


def thinned(ax: Any, x: Array, y: Array) -> tuple[Array, Array]:
    """Keep both ends of each stretch of a curve of shares that stays within one cell of a grid."""
    new_column = np.diff(_cells(ax.xaxis, x)) != 0
    moves = new_column | (np.diff(_cells(ax.yaxis, y)) != 0)
    keep = np.append(True, moves) | np.append(moves, True)
    if keep.sum() > 10 * STEPS:  # it dithers between cells
        return envelope(x, y, np.flatnonzero(np.append(True, new_column)))
    return x[keep], y[keep]


def envelope(x: Array, y: Array, starts: Array) -> tuple[Array, Array]:
    """Keep the highest and the lowest point of each run."""
    extremes = np.column_stack([np.fmax.reduceat(y, starts), np.fmin.reduceat(y, starts)])
    return np.repeat(x[starts], 2), extremes.ravel()

"""The plots of labels, groups and estimates."""

from typing import Any

import numpy as np

from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._drawing.axes import GUIDE, as_plain_text, expect, prepared
from fastmetrics._kernels.layout import Array
from fastmetrics._states.anova import Anova
from fastmetrics._states.base import contents_of, require_rows
from fastmetrics._states.confusion import Confusion, pooled_matrix

MAX_DOTS = 5000

_MAX_NAMES = 40
_MAX_CELLS = 500  # along each side of a matrix


def _name_ticks(axis: Any, labels: Array) -> None:
    places = range(0, len(labels), -(-len(labels) // _MAX_NAMES))
    names = [as_plain_text(labels[place]) for place in places]
    slanted = axis.axis_name == "x" and sum(map(len, names)) > 40
    axis.set_ticks(places, names, **({"rotation": 45, "ha": "right"} if slanted else {}))


def confusion(state: Confusion, ax: Any = None) -> Any:
    """Draw a confusion matrix, shaded by each cell's share of its true class.

    Past 500 classes, neighbours in the order of the labels share a cell.

    Parameters
    ----------
    state : Confusion
        The counts.
    ax : matplotlib Axes, optional
        Where to draw.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.plot.confusion(fm.Confusion().update([0, 1], [0, 1])).get_ylabel()
    'True'
    """
    expect(state, Confusion)
    require_rows(state)
    size = len(state.labels)
    pooled = -(-size // _MAX_CELLS)
    matrix = pooled_matrix(state, pooled)
    totals = matrix.sum(axis=1, keepdims=True)
    shares = matrix / np.where(totals, totals, 1)
    edge = len(matrix) * pooled - 0.5
    ax = prepared(ax, title="Confusion matrix", xlabel="Predicted", ylabel="True")
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, extent=(-0.5, edge, edge, -0.5))
    for axis in (ax.xaxis, ax.yaxis):
        _name_ticks(axis, state.labels)
    for (row, column), count in np.ndenumerate(matrix) if len(matrix) <= 15 else ():
        text = f"{count:,}" if matrix.dtype.kind == "i" else f"{count:.4g}"
        colour = "white" if shares[row, column] > 0.5 else "black"
        ax.text(column, row, text, ha="center", va="center", color=colour, size="small")
    return ax


def groups(state: Anova, ax: Any = None) -> Any:
    """Draw the mean of each group, with its 95% t interval.

    Parameters
    ----------
    state : Anova
        The groups.
    ax : matplotlib Axes, optional
        Where to draw.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.plot.groups(fm.Anova().update([1, 2, 4, 5], list("aabb"))).get_xlabel()
    'Group'
    """
    from scipy.special import stdtrit

    expect(state, Anova)
    require_rows(state)
    sizes, squares = state.sizes(), contents_of(state).value.moments["squares"]
    df = np.where(sizes > 1, sizes - 1, np.nan)
    errors = np.sqrt(squares["sum"] / df / sizes) * squares["unit"]
    ax = prepared(ax, title="Group means, with 95% intervals", xlabel="Group", ylabel="Mean")
    ax.errorbar(range(len(sizes)), state.means(), stdtrit(df, 0.975) * errors, fmt="o", capsize=3)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set_xlim(-0.5, len(sizes) - 0.5)
    _name_ticks(ax.xaxis, state.groups)
    return ax


def residuals(y_true: Any, y_pred: Any, ax: Any = None) -> Any:
    """Draw each error against its prediction. Of many rows, draw a sample and the worst.

    Parameters
    ----------
    y_true, y_pred : array-like
        Vectors of numbers.
    ax : matplotlib Axes, optional
        Where to draw.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.plot.residuals([1, 2, 3], [1, 2, 4]).get_ylabel()
    'Predicted - true'
    """
    rows = Estimates.read(y_true, y_pred, None)
    rows.table(("squared",))  # refuses bad values
    errors = np.subtract(rows.pred, rows.true, dtype=np.float64)
    shown = np.arange(len(errors))
    if len(errors) > MAX_DOTS:
        sample = np.random.default_rng(0).choice(len(errors), MAX_DOTS, replace=False)
        shown = np.append(sample, [errors.argmin(), errors.argmax()])
    ax = prepared(ax, title="Residuals", xlabel="Predicted", ylabel="Predicted - true")
    ax.plot(rows.pred[shown], errors[shown], ".", markersize=4, alpha=0.5)
    ax.axhline(0, **GUIDE)
    return ax

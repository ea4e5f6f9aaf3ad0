"""The plots of one metric over segments, given its values for each model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._drawing import axes
from fastmetrics._inputs.optional import need
from fastmetrics._kernels.layout import Array, Floats


class Series(NamedTuple):
    """One model's values. What is undefined is NaN."""

    places: Array  # of their segments
    values: Floats
    low: Floats
    high: Floats
    overall: float  # of all rows
    colour: str
    failed: Array | None = None  # marks those that fail a requirement


def inches_for(names: Sequence[Any], n_models: int) -> tuple[float, float]:
    """Return the size of `side_by_side`."""
    n_lines = max((axes.wrapped(name).count("\n") + 1 for name in names), default=1)
    return 7, 1.8 + len(names) * max(0.16 + 0.06 * min(n_models, 4), 0.04 + 0.15 * n_lines)


def _add_limits(draw_line: Any, limits: Sequence[float]) -> None:
    for index, limit in enumerate(limits):
        draw_line(limit, **axes.LIMIT, label=None if index else "limit")


def side_by_side(
    title: str,
    field: str,
    names: Sequence[Any],
    models: Mapping[str, Series],
    parity: float | None,
    limits: Sequence[float] = (),
    ax: Any = None,
) -> Any:
    """Give each name a line, with a dot and an interval for each model. `parity` is marked."""
    ax = axes.prepared(ax, title=title, xlabel=field)
    failures: list[tuple[float, float]] = []
    for index, (model, own) in enumerate(models.items()):
        y = own.places + 0.6 * ((index + 0.5) / len(models) - 0.5)
        ax.plot(own.values, y, "o", color=own.colour, markersize=4, label=axes.legend_name(model))
        ax.hlines(y, own.low, own.high, own.colour, linewidth=1.2)
        ax.axvline(own.overall, **axes.GUIDE | {"color": own.colour})
        if own.failed is not None:
            marked = own.failed & np.isfinite(own.values)
            failures += zip(own.values[marked], y[marked], strict=True)
    if failures:
        ax.plot(*zip(*failures, strict=True), "X", color=axes.RED, markersize=8, label="fails")
    _add_limits(ax.axvline, limits)
    if any(np.isfinite(own.overall) for own in models.values()):
        ax.plot([], [], **axes.GUIDE, label="all rows")
    if parity is not None:
        ax.axvline(parity, color="black", linewidth=0.8, zorder=0)
    ax.set_yticks(range(len(names)), list(map(axes.wrapped, names)), size="small")
    ax.locator_params("x", nbins=5)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.add_legend(ax)
    return ax


def trend(
    field: str,
    key: str,
    dates: Array,
    models: Mapping[str, Series],
    limits: Sequence[float],
    ax: Any = None,
) -> Any:
    """Draw a line over time for each model, in the band of its intervals."""
    ax = axes.prepared(ax, title=f"{field} by {axes.as_plain_text(key)}")
    for model, own in models.items():
        order = dates[own.places].argsort()
        when, values, low, high = (a[order] for a in (dates[own.places], *own[1:4]))
        starts = np.arange(0, len(when), len(when) // axes.STEPS + 1)
        points = (when, values) if len(starts) == len(when) else axes.envelope(when, values, starts)
        style = {"marker": "." if len(when) <= 100 else "", "linewidth": 1.2}
        ax.plot(*points, color=own.colour, label=axes.legend_name(model), **style)
        ends = np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
        ax.fill_between(when[starts], *ends, color=own.colour, alpha=0.18, linewidth=0)
    _add_limits(ax.axhline, limits)
    ax.margins(x=0.02)  # or a tick beyond the last date may give the axis its caption
    calendar = need("matplotlib.dates", "plotting")
    ax.xaxis.set_major_locator(ticks := calendar.AutoDateLocator(minticks=2, maxticks=8))
    ax.xaxis.set_major_formatter(calendar.ConciseDateFormatter(ticks))
    axes.add_legend(ax)
    return ax

"""The plots of tables with a row for each bin, given one table for each model."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from fastmetrics._drawing import axes
from fastmetrics._kernels.layout import Floats

Tables: TypeAlias = Mapping[str, Mapping[str, Floats]]


def calibration(tables: Tables, rare: float | None, of_classes: bool, ax: Any = None) -> Any:
    """Draw outcomes against probabilities. `rare` is the share of positives, if that is rare."""
    names = "Mean score", "Share of positives"
    if of_classes:
        names = "Mean probability of the likeliest class", "Accuracy"
    ax = axes.prepared(ax, title="Calibration", xlabel=names[0], ylabel=names[1])
    for name, table in tables.items():
        filled = table["weight"] > 0
        x, y, weight = (table[field][filled] for field in ("mean_score", "positive_rate", "weight"))
        (line,) = ax.plot(x, y, label=axes.legend_name(name))
        ax.scatter(x, y, 6 + 120 * weight / weight.sum(), color=line.get_color())
    for side in "xy":
        axes.show_shares(ax, side, rare and rare / 10)
    axes.add_diagonal(ax)
    axes.add_legend(ax)
    return ax


def lift(tables: Tables, rare: float | None, ax: Any = None) -> Any:
    """Draw the lift of each top share."""
    ax = axes.prepared(ax, title="Lift", xlabel="Top share of the rows", ylabel="Lift")
    for name, table in tables.items():
        dots = {"marker": "o" if len(table["share"]) <= 50 else "", "markersize": 4}
        ax.plot(table["share"], table["lift"], label=axes.legend_name(name), **dots)
    ax.axhline(1, **axes.GUIDE)
    axes.show_shares(ax, "x", rare and 1 / axes.STEPS)
    ax.set(xlim=(0.8 / axes.STEPS if rare else 0, None), ylim=(0, None))
    axes.add_legend(ax)
    return ax

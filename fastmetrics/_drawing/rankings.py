"""The curves of scores. Rare positives get logarithmic scales."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._drawing import axes
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.options import check_range
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import rates
from fastmetrics._states.ranking import Ranking, curve_of

Rankings: TypeAlias = Ranking | Mapping[str, Ranking]
Thresholds: TypeAlias = float | Mapping[str, float] | None

_RATES = {"precision": rates.PRECISION, "recall": rates.RECALL, "F1": rates.F1}


def rare_share(*rankings: Ranking) -> float | None:
    """Return the least share of positives, if that is rare."""
    weights = ([side.sum(dtype=float) for side in curve_of(state)[1:]] for state in rankings)
    least = min((pos / (pos + neg) for pos, neg in weights if pos), default=1)
    return float(least) if least < axes.RARE else None


def _named(ranking: Rankings) -> dict[Any, Ranking]:
    named: dict[Any, Ranking] = dict(ranking) if isinstance(ranking, Mapping) else {None: ranking}
    for state in named.values():
        axes.expect(state, Ranking)
    return named


def _add_curve(ax: Any, name: Any, x: Array, y: Array, summary: str, **style: Any) -> None:
    label = summary if name is None else f"{axes.legend_name(name)}: {summary}"
    ax.plot(*axes.thinned(ax, x, y), label=label, **style)


def _threshold_name(threshold: float) -> str:
    check_range("threshold", threshold, -math.inf)
    short = f"{threshold:.4g}"
    return f"threshold {short}" if float(short) == threshold else f"threshold ≈ {short}"


def _mark(
    ax: Any, named: dict[Any, Ranking], threshold: Thresholds, x: rates.Rate, y: rates.Rate
) -> None:
    """Put a dot on each of the last curves, at the rates of its threshold."""
    cuts = dict(threshold) if isinstance(threshold, Mapping) else dict.fromkeys(named, threshold)
    if others := [name for name in cuts if name not in named]:
        raise ValueError(f"threshold names {listing(others)}, but no ranking has that name")
    marked = {name: cut for name in named if (cut := cuts.get(name)) is not None}
    titles = set(map(_threshold_name, marked.values()))
    for line, (name, state) in zip(ax.lines[-len(named) :], named.items(), strict=False):
        if name in marked:
            counts = state.counts_at([marked[name]])
            point = rates.divide(x, counts), rates.divide(y, counts)
            ax.scatter(*point, color=line.get_color(), edgecolor="black", zorder=3)
    if titles:
        title = titles.pop() if len(titles) == 1 else "chosen thresholds"
        ax.scatter([], [], color="white", edgecolor="black", label=title)


def roc(ranking: Rankings, ax: Any = None, *, threshold: Thresholds = None) -> Any:
    """Draw ROC curves.

    Parameters
    ----------
    ranking : Ranking, or a dict of them by name
        The models to overlay.
    ax : matplotlib Axes, optional
        Where to draw.
    threshold : float, or a dict of them by name, optional
        The cut to mark on each curve.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.plot.roc(fm.Ranking().update([0, 1], [0.2, 0.9]), threshold=0.5).get_title()
    'ROC'
    """
    named = _named(ranking)
    ax = axes.prepared(ax, title="ROC", xlabel="False positive rate", ylabel="True positive rate")
    rare = rare_share(*named.values())
    axes.show_shares(ax, "x", rare and rare / 10)
    axes.show_shares(ax, "y")
    for name, state in named.items():
        _add_curve(ax, name, *state.roc_curve()[:2], f"AUC {state.roc_auc():.3f}")
    _mark(ax, named, threshold, rates.FALL_OUT, rates.RECALL)
    axes.add_diagonal(ax)
    axes.add_legend(ax)
    return ax


def precision_recall(ranking: Rankings, ax: Any = None, *, threshold: Thresholds = None) -> Any:
    """Draw precision against recall.

    Parameters
    ----------
    ranking, ax, threshold
        As for `roc`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.plot.precision_recall(fm.Ranking().update([0, 1], [0.2, 0.9])).get_xlabel()
    'Recall'
    """
    named = _named(ranking)
    ax = axes.prepared(ax, title="Precision and recall", xlabel="Recall", ylabel="Precision")
    axes.show_shares(ax, "x")
    axes.show_shares(ax, "y", rare := rare_share(*named.values()))
    for name, state in named.items():
        precision, recall, _ = state.precision_recall_curve(drop_intermediate=True)
        summary = f"AP {state.average_precision():.3f}"
        _add_curve(ax, name, recall, precision, summary, drawstyle="steps-post")
    _mark(ax, named, threshold, rates.RECALL, rates.PRECISION)
    if rare:
        ax.axhline(rare, **axes.GUIDE, label=f"chance: {100 * rare:.2g}%")
    axes.add_legend(ax)
    return ax


def thresholds(ranking: Ranking, ax: Any = None, *, threshold: float | None = None) -> Any:
    """Draw precision, recall and F1 against the threshold.

    Parameters
    ----------
    ranking : Ranking
        The model.
    ax : matplotlib Axes, optional
        Where to draw.
    threshold : float, optional
        The cut to mark.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> len(fm.plot.thresholds(fm.Ranking().update([0, 1], [0.2, 0.9])).lines)
    3
    """
    axes.expect(ranking, Ranking)
    rising, last = curve_of(ranking).scores[::-1], len(curve_of(ranking).scores) - 1
    by_rank = np.r_[np.linspace(0, last, axes.STEPS), last + 1 - np.geomspace(1, last + 1, 200)]
    steps = np.linspace(rising[0], rising[-1], axes.STEPS, dtype=rising.dtype)
    by_value = rising.searchsorted(steps)
    cuts = rising[np.union1d(by_rank.astype(np.intp), by_value).clip(0, last)]
    counts = ranking.counts_at(cuts)
    ax = axes.prepared(ax, title="Metrics by threshold", xlabel="Threshold", ylabel="Rate")
    are_small = 0 <= rising[0] <= rising[-1] <= 1 and rising[last // 2] < axes.RARE
    if (rare := rare_share(ranking)) and are_small:
        axes.show_shares(ax, "x", rare / 10)
    axes.show_shares(ax, "y", rare)
    for name, rate in _RATES.items():
        ax.plot(cuts, rates.divide(rate, counts), label=name, drawstyle="steps-pre")
    if threshold is not None:
        ax.axvline(threshold, color="black", linewidth=0.8, label=_threshold_name(threshold))
    axes.add_legend(ax)
    return ax

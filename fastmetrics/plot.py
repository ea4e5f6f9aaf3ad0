"""Matplotlib views of results. Each function draws on `ax`, or on a new figure, and returns it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._evaluation.evaluation import Evaluation, tally_of
from fastmetrics._inputs.optional import need
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import rates
from fastmetrics._report.formats import as_plain_text
from fastmetrics._states.anova import Anova
from fastmetrics._states.base import contents_of, require_rows
from fastmetrics._states.confusion import Confusion, pooled_matrix
from fastmetrics._states.ranking import Ranking, curve_of

__all__ = [
    "calibration",
    "confusion",
    "groups",
    "lift",
    "precision_recall",
    "residuals",
    "roc",
    "thresholds",
]

_STEPS = 1000  # finer than a figure's pixels
_MAX_NAMES = 40
_MAX_DOTS = 5000
_MAX_CELLS = 500  # along each side of a matrix
_GUIDE = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 0}


def _axes(ax: Any, **texts: str) -> Any:
    if ax is None:
        _, ax = need("matplotlib.pyplot", "plotting").subplots(layout="constrained")
    ax.set(**texts)
    return ax


def _expect(state: Any, kind: type) -> None:
    if not isinstance(state, kind):
        article = "an" if kind.__name__[0] in "AE" else "a"
        raise TypeError(f"this plot needs {article} {kind.__name__}, not {type(state).__name__}")


def _thin(x: Array, y: Array) -> tuple[Array, Array]:
    """Keep both ends of each stretch of a curve that stays within one cell of a fine grid."""
    moves = (np.diff(np.floor(x * _STEPS)) != 0) | (np.diff(np.floor(y * _STEPS)) != 0)
    keep = np.append(True, moves) | np.append(moves, True)
    if keep.sum() > 10 * _STEPS:  # it dithers between cells: keep the extremes of each column
        starts = np.flatnonzero(np.append(True, np.diff(np.floor(x * _STEPS)) != 0))
        extremes = np.column_stack([np.maximum.reduceat(y, starts), np.minimum.reduceat(y, starts)])
        return np.repeat(x[starts], 2), extremes.ravel()
    return x[keep], y[keep]


def _models(ranking: Ranking | Mapping[str, Ranking]) -> list[tuple[str, Ranking]]:
    named = (
        [(f"{as_plain_text(name)}: ", state) for name, state in ranking.items()]
        if isinstance(ranking, Mapping)
        else [("", ranking)]
    )
    for _, state in named:
        _expect(state, Ranking)
    return named


def _add_curve(ax: Any, x: Array, y: Array, label: str, corner: str, **style: Any) -> None:
    ax.plot(*_thin(x, y), label=f" {label}", **style)  # a leading _ would hide the label
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.legend(loc=corner)


def roc(ranking: Ranking | Mapping[str, Ranking], ax: Any = None) -> Any:
    """Draw ROC curves.

    Parameters
    ----------
    ranking : Ranking, or a dict of them by name
        The models to overlay.
    ax : matplotlib Axes, optional
        Where to draw.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.plot.roc(fm.Ranking().update([0, 1], [0.2, 0.9])).get_title()
    'ROC'
    """
    ax = _axes(ax, title="ROC", xlabel="False positive rate", ylabel="True positive rate")
    for name, state in _models(ranking):
        fpr, tpr, _ = state.roc_curve()
        _add_curve(ax, fpr, tpr, f"{name}AUC {state.roc_auc():.3f}", "lower right")
    ax.plot([0, 1], [0, 1], **_GUIDE)
    return ax


def precision_recall(ranking: Ranking | Mapping[str, Ranking], ax: Any = None) -> Any:
    """Draw precision against recall.

    Parameters
    ----------
    ranking, ax
        As for `roc`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.plot.precision_recall(fm.Ranking().update([0, 1], [0.2, 0.9])).get_xlabel()
    'Recall'
    """
    ax = _axes(ax, title="Precision and recall", xlabel="Recall", ylabel="Precision")
    for name, state in _models(ranking):
        precision, recall, _ = state.precision_recall_curve(drop_intermediate=True)
        label = f"{name}AP {state.average_precision():.3f}"
        _add_curve(ax, recall, precision, label, "lower left", drawstyle="steps-post")
    return ax


def thresholds(ranking: Ranking, ax: Any = None) -> Any:
    """Draw precision, recall and F1 against the threshold.

    Parameters
    ----------
    ranking : Ranking
        The model.
    ax : matplotlib Axes, optional
        Where to draw.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> len(fm.plot.thresholds(fm.Ranking().update([0, 1], [0.2, 0.9])).lines)
    3
    """
    _expect(ranking, Ranking)
    scores = curve_of(ranking).scores
    by_rank = np.linspace(0, len(scores) - 1, _STEPS).astype(np.intp)
    by_value = np.searchsorted(
        scores[::-1], np.linspace(scores[-1], scores[0], _STEPS, dtype=scores.dtype)
    )
    cuts = scores[::-1][np.union1d(by_rank, by_value.clip(max=len(scores) - 1))]
    counts = ranking.counts_at(cuts)
    ax = _axes(ax, title="Metrics by threshold", xlabel="Threshold")
    for name, rate in {
        "precision": rates.PRECISION,
        "recall": rates.RECALL,
        "F1": rates.F1,
    }.items():
        ax.plot(cuts, rates.divide(rate, counts), label=name, drawstyle="steps-pre")
    ax.set_ylim(-0.02, 1.02)
    ax.legend(loc="lower center")
    return ax


def _tables(
    evaluation: Evaluation, table: Any, model: str | None, *options: Any
) -> list[tuple[str, dict[str, Array]]]:
    """Return the table of one model, or of each, with its name in a legend."""
    _expect(evaluation, Evaluation)
    models = tally_of(evaluation).task.models if model is None else [model]
    return [(f" {as_plain_text(name)}", table(evaluation, name, *options)) for name in models]


def calibration(
    evaluation: Evaluation,
    ax: Any = None,
    *,
    model: str | None = None,
    segment: Any = None,
    bins: int = 10,
) -> Any:
    """Draw how often the outcome came about against its mean probability, bin by bin.

    A marker's area follows the weight of its bin.

    Parameters
    ----------
    evaluation : Evaluation
        Of scores that are probabilities, or of class probabilities or logits.
    ax : matplotlib Axes, optional
        Where to draw.
    model, segment, bins
        As for `Evaluation.calibration`, but by default all models are overlaid.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> evaluation = fm.evaluate({"y": [0, 1], "p": [0.2, 0.9]}, truth="y", score="p")
    >>> fm.plot.calibration(evaluation).get_title()
    'Calibration'
    """
    tables = _tables(evaluation, Evaluation.calibration, model, segment, bins)
    names = "Mean score", "Share of positives"
    if tally_of(evaluation).task.kind != "score":
        names = "Mean probability of the likeliest class", "Accuracy"
    ax = _axes(ax, title="Calibration", xlabel=names[0], ylabel=names[1])
    for name, table in tables:
        filled = table["weight"] > 0
        x, y, weight = (table[field][filled] for field in ("mean_score", "positive_rate", "weight"))
        (line,) = ax.plot(x, y, label=name)
        ax.scatter(x, y, 6 + 120 * weight / weight.sum(), color=line.get_color())
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.legend(loc="upper left")
    return ax


def lift(
    evaluation: Evaluation,
    ax: Any = None,
    *,
    model: str | None = None,
    segment: Any = None,
    bins: int = 10,
) -> Any:
    """Draw the lift of the highest scores against their share of the weight.

    Parameters
    ----------
    evaluation : Evaluation
        Of scores.
    ax, model, segment, bins
        As for `calibration`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> evaluation = fm.evaluate({"y": [0, 1], "p": [0.2, 0.9]}, truth="y", score="p")
    >>> fm.plot.lift(evaluation).get_ylabel()
    'Lift'
    """
    tables = _tables(evaluation, Evaluation.lift, model, segment, bins)
    ax = _axes(ax, title="Lift", xlabel="Top share of the rows", ylabel="Lift")
    for name, table in tables:
        ax.plot(table["share"], table["lift"], marker="o" * (bins <= 50), markersize=4, label=name)
    ax.axhline(1, **_GUIDE)
    ax.set(xlim=(0, 1.02), ylim=(0, None))
    ax.legend(loc="upper right")
    return ax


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
    _expect(state, Confusion)
    require_rows(state)
    size = len(state.labels)
    pooled = -(-size // _MAX_CELLS)
    matrix = pooled_matrix(state, pooled)
    totals = matrix.sum(axis=1, keepdims=True)
    shares = matrix / np.where(totals, totals, 1)
    edge = len(matrix) * pooled - 0.5
    ax = _axes(ax, title="Confusion matrix", xlabel="Predicted", ylabel="True")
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

    _expect(state, Anova)
    require_rows(state)
    sizes, squares = state.sizes(), contents_of(state).value.moments["squares"]
    df = np.where(sizes > 1, sizes - 1, np.nan)
    errors = np.sqrt(squares["sum"] / df / sizes) * squares["unit"]
    ax = _axes(ax, title="Group means, with 95% intervals", xlabel="Group", ylabel="Mean")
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
    if len(errors) > _MAX_DOTS:
        sample = np.random.default_rng(0).choice(len(errors), _MAX_DOTS, replace=False)
        shown = np.append(sample, [errors.argmin(), errors.argmax()])
    ax = _axes(ax, title="Residuals", xlabel="Predicted", ylabel="Predicted - true")
    ax.plot(rows.pred[shown], errors[shown], ".", markersize=4, alpha=0.5)
    ax.axhline(0, **_GUIDE)
    return ax

"""Matplotlib views of results. Each function draws on `ax`, or on a new figure, and returns it."""

from typing import Any

from fastmetrics._drawing.axes import expect
from fastmetrics._drawing.rankings import precision_recall, roc, thresholds
from fastmetrics._drawing.summaries import confusion, groups, residuals
from fastmetrics._evaluation.evaluation import Evaluation, models_at, segments_by
from fastmetrics._inputs.choices import Columns
from fastmetrics._inputs.options import check_count
from fastmetrics._report import charts, panels, selection
from fastmetrics._report.report import Report, has_segments, table_of
from fastmetrics._report.requirements import check_field

__all__ = ["calibration", "confusion", "groups", "lift", "precision_recall", "residuals", "roc"]
__all__ += ["segments", "thresholds"]


def calibration(
    evaluation: Evaluation,
    ax: Any = None,
    *,
    model: str | None = None,
    segment: Any = None,
    bins: int | None = None,
    by: Columns | None = None,
) -> Any:
    """Draw how often the outcome came about against its mean probability, bin by bin.

    A marker's area follows the weight of its bin.

    Parameters
    ----------
    evaluation : Evaluation
        Of scores that are probabilities, or of class probabilities or logits.
    ax : matplotlib Axes, optional
        Where to draw.
    model, segment
        As for `Evaluation.calibration`, but by default all models are overlaid.
    bins : int, optional
        How many equal bins. By default there are ten, or finer ones where positives are rare.
    by : str or list of str, optional
        Overlay one model's segments by these keys, of which there may be ten.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> evaluation = fm.evaluate({"y": [0, 1], "p": [0.2, 0.9]}, truth="y", score="p")
    >>> fm.plot.calibration(evaluation).get_title()
    'Calibration'
    """
    expect(evaluation, Evaluation)
    if by is not None:
        if segment is not None:
            raise ValueError("give by or segment, but not both")
        aggregate, model = segments_by(evaluation, model, by)
        return panels.of_calibration_by_segment(aggregate, model, bins).draw(ax=ax)
    return panels.of_calibration(*models_at(evaluation, model, segment), bins).draw(ax=ax)


def lift(
    evaluation: Evaluation,
    ax: Any = None,
    *,
    model: str | None = None,
    segment: Any = None,
    bins: int | None = None,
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
    expect(evaluation, Evaluation)
    return panels.of_lift(*models_at(evaluation, model, segment), bins).draw(ax=ax)


def segments(report: Report, metric: str, ax: Any = None, *, n: int = 20) -> Any:
    """Draw a metric in the worst segments, with any intervals, beside its value in all rows.

    Parameters
    ----------
    report : Report
        With segments. Its first ten models are drawn side by side.
    metric : str
        A field of the report, such as "roc_auc" or "roc_auc_change".
    ax : matplotlib Axes, optional
        Where to draw.
    n : int
        How many segments, in the order of `Report.worst`. Of a metric with no direction, the first.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> data = {"y": [1, 2, 3], "e": [2, 5, 3], "shop": list("abc")}
    >>> report = fm.evaluate(data, truth="y", estimate="e", by="shop").report()
    >>> fm.plot.segments(report, "mae", n=2).get_title()
    'The worst 2 of 3 segments'
    """
    expect(report, Report)
    check_field(metric, (table := table_of(report)).columns)
    if not has_segments(report):
        raise ValueError("this report has no segments; give evaluate some columns as by=")
    chosen = selection.groups_to_show(table, metric, check_count("n", n, 1))
    return charts.of_segments(table, metric, chosen).draw(ax=ax)

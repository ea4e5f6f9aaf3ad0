"""The sections of a page that say why a metric moved, and which segments are behind."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fastmetrics._drawing import segments
from fastmetrics._drawing.figures import Panel
from fastmetrics._estimates.references import Best
from fastmetrics._inputs.keys import printable
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import PARTS, Field, interval_names
from fastmetrics._report import charts, markup, render, selection
from fastmetrics._report.origin import Origin
from fastmetrics._report.rounding import number
from fastmetrics._report.table import ALL_ROWS, Table
from fastmetrics._report.titles import capitalised, field_title, segment_of

_MOST_METRICS, _MOST_SEGMENTS = 3, 15


def _metrics_with(table: Table, fields: Sequence[str], operation: Field) -> list[str]:
    """Return the leading metrics that have a contrast, or else the first that has."""
    leading, all_ = (
        [name for name in names if operation._replace(metric=name).name in table.columns]
        for names in (dict.fromkeys(table.field(own).metric for own in fields), table.directions)
    )
    return leading[:_MOST_METRICS] or all_[:1]


def _subject(table: Table, metric: str, row: int) -> str:
    models, title = table.columns["model"], field_title(Field(metric))
    return f"the {title} of {models[row]}" if (models != models[0]).any() else f"the {title}"


def of_decomposition(table: Table, fields: Sequence[str]) -> str:
    """Say how much of each change is the mix of the segments."""
    rows = np.flatnonzero((table.group == ALL_ROWS) & selection.with_meaning(table, "model"))
    rows, keys, parts = rows[: charts.MOST_MODELS], table.segments.by[:1], list[str]()
    for metric in _metrics_with(table, fields, Field("", "mix")) if len(rows) else ():
        names = [Field(metric, operation).name for operation in ("change", *PARTS)]
        models = {}
        for index, row in enumerate(rows.tolist()):
            numbers = [
                [table.columns[own][row] if own in table.columns else np.nan for own in each]
                for each in ((name, *interval_names(name)) for name in names)
            ]
            values, low, high = np.array(numbers, float).T
            series = segments.Series(np.arange(3), values, low, high, np.nan, f"C{index}")
            models[table.columns["model"][row]] = series
            sentence = _decomposed(
                _subject(table, metric, row), " and ".join(*keys), *values.tolist()
            )
            parts.append(markup.paragraph(printable(capitalised(sentence))))
        labels = ["whole change", "mix of segments", "within segments"]
        title = capitalised(field_title(Field(metric, "change")))
        limits = sorted({limit for name in names for limit in charts.limits_of(table, name)})
        draw = partial(segments.side_by_side, "Mix and within", title, labels, models, 0, limits)
        parts.append(markup.pictures([Panel(draw, inches=(7, 2.8))]))
    return markup.section("Why it moved", *parts)


def _decomposed(subject: str, keys: str, change: float, mix: float, within: float) -> str:
    if np.isnan(mix):
        return f"The change in {subject} cannot be split, since it is undefined on one side."
    moved = f"{subject} {'fell' if change < 0 else 'rose'} by {number(abs(change))}"
    if mix * change >= 0 and within * change >= 0:
        rest = f"and {number(abs(within))} is change within the segments"
        return f"{moved}; {number(abs(mix))} of that is the mix of {keys}, {rest}."
    how = [
        f"{'lowered' if own < 0 else 'raised'} it by {number(abs(own))}" for own in (mix, within)
    ]
    return f"{moved}. The mix of {keys} {how[0]}, and changes within the segments {how[1]}."


def of_gaps(table: Table, fields: Sequence[str], origin: Origin | None) -> str:
    """Name the segment that is farthest from the reference."""
    reference = origin.options.reference if origin else None
    operation, parts = reference.field_of("") if reference else Field("", "gap"), list[str]()
    for metric in _metrics_with(table, fields, operation):
        name = operation._replace(metric=metric).name
        values = table.columns[name].astype(float)
        distances = np.abs(np.log(values) if operation.operation == "ratio" else values)
        rows = np.flatnonzero(selection.with_meaning(table, name) & np.isfinite(distances))
        if not len(rows := rows[np.argsort(-distances[rows], kind="stable")]):
            continue
        (row,) = table.rows(rows[:1])
        other = f"{reference or 'the reference'}"
        if isinstance(reference, Best):
            other += f", {_best_beside(table, rows, distances)}"
        sentence = (
            f"In {_subject(table, metric, rows[0])}, {segment_of(table, row)} is farthest from "
            f"{other}: its {operation.operation} is {render.for_reading([row])[name][0]}."
        )
        groups = selection.first_of_each(table.group[rows])[:_MOST_SEGMENTS]
        label = capitalised(field_title(table.field(name)))
        plot = charts.of_segments(table, name, groups, "farthest", label)
        parts += [markup.paragraph(printable(sentence)), markup.pictures([plot])]
    if parts and origin:
        parts.append(markup.pictures(origin.calibration_by_segment()))
    return markup.section("Gaps between segments", *parts)


def _best_beside(table: Table, rows: Array, distances: Array) -> str:
    """Name the segment that has no gap, in the model and the breakdown of the first row."""
    models, breakdowns = (
        table.columns["model"][rows],
        table.segments.breakdown_of(table.group[rows]),
    )
    peers = rows[(models == models[0]) & (breakdowns == breakdowns[0])]
    return segment_of(table, table.rows(peers[[distances[peers].argmin()]])[0])

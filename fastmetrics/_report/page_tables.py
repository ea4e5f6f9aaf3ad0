"""The tables of a page, in which the models stand side by side and failures are marked."""

from collections.abc import Collection
from typing import TypeAlias

import numpy as np

from fastmetrics._inputs.keys import printable
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import Field
from fastmetrics._report import markup, render, selection
from fastmetrics._report.markup import Cell
from fastmetrics._report.table import NAMES, Row, Table
from fastmetrics._report.titles import capitalised, field_title, segment_of

MAX_ROWS = 100  # in any one table

_Column: TypeAlias = tuple[str | None, str]  # any operation, and a model

_MOST_CONTRASTS = 3
_BLANK = Cell("")
_HEADINGS = {"change": "Change", "gap": "Gap", "ratio": "Ratio", "mix": "From the mix"}
_HEADINGS["within"] = "Within segments"


def _cells(table: Table, which: Array) -> dict[str, list[Cell]]:
    """Return the numbers of some rows, for each field that has a meaning on any of them."""
    part = table.select(which)
    columns = render.for_reading(part.with_blanks(part.rows(), np.arange(len(which))), part.counts)
    found = {}
    for name, texts in columns.items():
        if name not in NAMES and set(texts) != {"-"}:
            cells = map(Cell, texts, selection.failing(part, name).tolist())
            found[name] = [_BLANK if own.content == "-" else own for own in cells]
    return found


def _heading(operation: str | None, model: str, n_models: int) -> str:
    if operation is None:
        return printable(model)
    return _HEADINGS[operation] if n_models == 1 else f"{_HEADINGS[operation]}: {printable(model)}"


def _headings(columns: list[_Column]) -> list[str]:
    """Name some pairs of an operation and a model."""
    operations = [operation for operation, _ in columns]
    return [_heading(operation, model, operations.count(operation)) for operation, model in columns]


def _in_order(columns: Collection[_Column]) -> list[_Column]:
    """Put the models side by side; or, if each has a contrast of its own, that beside it."""
    models = list(dict.fromkeys(model for _, model in columns))
    ordered = sorted(columns, key=lambda column: column[0] is not None)
    if {model for operation, model in columns if operation} == set(models):
        ordered.sort(key=lambda column: models.index(column[1]))
    return ordered


def of_metrics(table: Table, which: Array) -> str:
    """Give each metric a row, with a column for each of these rows and each of its contrasts."""
    models, lines = table.columns["model"][which].tolist(), dict[str, dict[_Column, Cell]]()
    found = _cells(table, which)
    operations = {table.field(name).operation for name in found} - {None}
    is_crowded = len(operations) * len(models) > _MOST_CONTRASTS  # so each contrast gets a row
    for name, cells in found.items():
        field = table.field(name)
        title = capitalised(field_title(field if is_crowded else Field(field.metric)))
        operation = None if is_crowded else field.operation
        own = {(operation, m): cell for m, cell in zip(models, cells, strict=True) if cell.content}
        if name != "n_rows" or any(cell.has_failed for cell in cells):
            lines.setdefault(f"{title} ({field.end})" if field.end else title, {}).update(
                own.items()
            )
    columns = _in_order(dict.fromkeys(column for line in lines.values() for column in line))
    rows: list[list[str | Cell]] = [
        [title, *(line.get(own, _BLANK) for own in columns)] for title, line in lines.items()
    ]
    return markup.table(["", *_headings(columns)], rows) if rows else ""


def of_segments(table: Table, field: str, groups: Array) -> str:
    """Give each of some segments a row, with each model's metric and any contrast of it."""
    which = np.flatnonzero(np.isin(table.group, groups) & selection.with_meaning(table, "model"))
    cells, rows = _cells(table, which), table.rows(which)
    names = dict.fromkeys(name for name in (table.field(field).metric, field) if name != "n_rows")
    starts, numbers = dict[int, list[str | Cell]](), dict[_Column, dict[int, Cell]]()
    for index, (group, row) in enumerate(zip(table.group[which].tolist(), rows, strict=True)):
        starts[group] = [_name(table, row), cells["n_rows"][index]]
        for name in filter(cells.__contains__, names):
            if (cell := cells[name][index]).content:
                numbers.setdefault((table.field(name).operation, row["model"]), {})[group] = cell
    columns = _in_order(numbers)
    lines = [
        [*starts[group], *(numbers[own].get(group, _BLANK) for own in columns)]
        for group in groups.tolist()
        if group in starts
    ]
    return markup.table(["Segment", "Rows", *_headings(columns)], lines) if lines else ""


def _name(table: Table, row: Row) -> str:
    return segment_of(table, row).removeprefix("the ")


def of_classes(table: Table, which: Array) -> str:
    """Give each of the first of some rows of single classes a row."""
    shown, cells = which[:MAX_ROWS], _cells(table, which[:MAX_ROWS])
    cells.pop("n_rows", None)
    rows = table.rows(shown)
    models = [printable(row["model"]) for row in rows]
    labels = [
        ", ".join(filter(None, [printable(row["label"]), segment_of(table, row)])) for row in rows
    ]
    lines = list(zip(models, labels, *cells.values(), strict=True))
    headings = [capitalised(field_title(table.field(name))) for name in cells]
    n_more = len(which) - MAX_ROWS
    ending = markup.paragraph(f"{n_more:,} more rows are not shown.") if n_more > 0 else ""
    return markup.table(["Model", "Class", *headings], lines) + ending

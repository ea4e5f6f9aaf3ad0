"""What the page of a report shows, and in which order. It does not grow with the segments."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.keys import printable
from fastmetrics._inputs.optional import need
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import PARTS, Field, interval_names
from fastmetrics._report import charts, explanations, markup, render, selection
from fastmetrics._report.panels import Origin
from fastmetrics._report.requirements import Outcome, Requirement
from fastmetrics._report.table import ALL_ROWS, NAMES, Table
from fastmetrics._version import __version__

_N_WORST = 15
_MOST_FIELDS = 3
_MAX_ROWS = 100  # in any one table


def page_of(
    table: Table,
    outcomes: Mapping[str, Outcome],
    notes: Sequence[str],
    origin: Origin | None,
    worst: tuple[str, int] | None,
    slices: str = "",
) -> str:
    """Return the file's text. What would be a warning becomes a note on it.

    `worst` may name a metric and a number of segments, which come before any that were gated.
    """
    need("matplotlib", "a page")
    asked, n_worst = ([worst[0]], worst[1]) if worst else ([], _N_WORST)
    gated = (Requirement.parse(text).metric for text in outcomes)
    fields = _leading_fields(table, [*asked, *gated])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", "Glyph|Matplotlib|constrained_layout|AutoDateLocator")
        sections = [
            _models(table),
            explanations.of_decomposition(table, fields),
            explanations.of_gaps(table, fields, origin),
            slices,
            *(_segments(table, field, n_worst) for field in fields),
            markup.section("Over time", _trends(origin, fields)),
            markup.section("Curves", markup.pictures(origin.curves() if origin else [])),
            _classes(table),
        ]
    remarks = [*notes, *_caveats(table, origin), *dict.fromkeys(str(w.message) for w in caught)]
    verdict, header = _verdict(outcomes)
    summary = markup.paragraph(" ".join([_extent(table), *(origin.remarks if origin else [])]))
    ending = markup.section("Notes", *(markup.paragraph(printable(r)) for r in remarks))
    body = f"{header}{summary}{''.join(sections)}{ending}"
    return markup.document(verdict, body + markup.paragraph(f"Made by fastmetrics {__version__}."))


def _verdict(outcomes: Mapping[str, Outcome]) -> tuple[str, str]:
    """Return the title, and the box at the top."""
    n_failed = sum(bool(outcome.n_failures) for outcome in outcomes.values())
    title, style = "No requirement was checked", "none"
    if outcomes:
        style, end = "failed" if n_failed else "passed", "s" * (len(outcomes) > 1)
        title = f"{style.title()} {n_failed or len(outcomes)} of {len(outcomes)} requirement{end}"
    items = ""
    for name, (n_failures, examples) in sorted(outcomes.items(), key=lambda o: not o[1].n_failures):
        mark = '<b class="failed">Fails</b>' if n_failures else '<b class="passed">Holds</b>'
        more = n_failures - len(examples)
        reasons = [*map(printable, examples), *[f"and {more:,} more rows"] * bool(more)]
        inner = "".join(f"<li>{markup.text(reason)}</li>" for reason in reasons)
        items += f"<li>{mark} <code>{markup.text(name)}</code><ul>{inner}</ul></li>\n"
    return title, f'<header class="{style}"><h1>{title}</h1><ul>{items}</ul></header>\n'


def _extent(table: Table) -> str:
    totals = table.columns["n_rows"][table.group == ALL_ROWS]
    extent = f"{totals[0]:,} rows" if len(totals) else "Some rows"
    if n_segments := selection.count_segments(table):
        by = " and by ".join(printable(list(names)) for names in table.segments.by)
        extent += f". The report has {n_segments:,} segments by {by}"
    return f"{extent}."


def _leading_fields(table: Table, named: list[str]) -> list[str]:
    """Choose the fields that were named, or else the first metric that has a direction."""
    stems = dict.fromkeys(Field.parse(name).at(None) for name in named)
    parts = (table.field(name) for name in stems)  # which segments lack, unlike their sum
    stems = dict.fromkeys(
        own._replace(operation="change").name if own.operation in PARTS else own.name
        for own in parts
    )
    gated = [n for n in stems if n in table.columns and selection.has_direction(table, n)]
    ranked = [name for name in table.directions if selection.has_direction(table, name)]
    if {"accuracy", "precision", "recall", "f1"} <= set(ranked):  # the defaults: lead with AUC
        ranked = ["roc_auc" if _is_defined(table, "roc_auc") else "f1"]
    others = (name for name in table.columns if name not in (*NAMES, "n_rows", "threshold"))
    return gated[:_MOST_FIELDS] or ranked[:1] or [next(others, "n_rows")]


def _cells(table: Table, which: Array) -> tuple[list[str], list[list[str]]]:
    return render.for_reading(table.with_blanks(table.rows(which), which))


def _html_table(table: Table, which: Array, first: str = "") -> str:
    keys, cells = _cells(table, which[:_MAX_ROWS])
    used = (i for i, key in enumerate(keys) if key in NAMES or any(own[i] != "-" for own in cells))
    names = sorted(used, key=lambda i: (keys[i] not in NAMES, keys[i] != first))
    keys, *cells = ([line[i] for i in names] for line in [keys, *cells])
    more = len(which) - _MAX_ROWS
    ending = markup.paragraph(f"{more:,} more rows are not shown.") if more > 0 else ""
    return markup.table(keys, cells, sum(key in NAMES for key in keys)) + ending


def _models(table: Table) -> str:
    """Give each model a column."""
    which = np.flatnonzero((table.group == ALL_ROWS) & selection.with_meaning(table, "model"))
    if not len(which):
        return ""
    keys, cells = _cells(table, which)
    (_, *models), *metrics = zip(keys, *cells, strict=True)
    shown = [line for line in metrics if line[0] not in (*NAMES, "n_rows") and {*line[1:]} != {"-"}]
    return markup.section("All rows", markup.table(["", *models], shown, 1))


def _segments(table: Table, field: str, n: int) -> str:
    if not len(groups := selection.groups_to_show(table, field, min(n, _MAX_ROWS))):
        return ""
    found = np.flatnonzero(np.isin(table.group, groups) & selection.with_meaning(table, "model"))
    ranks = (table.group[found, None] == groups).argmax(axis=1)
    is_ranked = selection.has_direction(table, field)
    rule = "Segments that are worse than all rows together come first, in the order of the better"
    rule += " end of their 95% interval."
    return markup.section(
        f"Worst segments by {field}" if is_ranked else "Segments",
        markup.paragraph(rule) * (is_ranked and interval_names(field)[0] in table.columns),
        markup.pictures([charts.of_segments(table, field, groups)] * _is_defined(table, field)),
        _html_table(table, found[ranks.argsort(kind="stable")], field),
    )


def _trends(origin: Origin | None, fields: list[str]) -> str:
    if not origin or not (found := origin.over_time()):
        return ""
    table, dates = found
    levels = [table.field(field).metric for field in fields]
    shown = [name for name in dict.fromkeys([*levels, *fields]) if _is_defined(table, name)]
    plots = [charts.of_trend(table, name, dates) for name in shown[:_MOST_FIELDS]]
    scope = markup.paragraph("Each date has all its rows, also those of skipped segments.")
    return scope + markup.pictures(plots) if plots else ""


def _is_defined(table: Table, field: str) -> bool:
    """Say whether any segment has a value to draw."""
    values = table.columns.get(field)
    return values is not None and bool(np.isfinite(values[table.group != ALL_ROWS]).any())


def _classes(table: Table) -> str:
    which = np.flatnonzero((table.group == ALL_ROWS) & ~selection.with_meaning(table, "model"))
    return markup.section("Classes", _html_table(table, which)) if len(which) else ""


def _caveats(table: Table, origin: Origin | None) -> list[str]:
    approximate = sorted(table.approximate)
    n_models = len(set(table.columns["model"][table.group == ALL_ROWS].tolist()))
    caveats = {
        f"max_bins merged scores, so these are approximate: {listing(approximate)}": approximate,
        f"Plots show the first {charts.MOST_MODELS} models": n_models > charts.MOST_MODELS,
        "This report was copied without its evaluation, so it has no curves": not origin,
    }
    return [caveat for caveat, applies in caveats.items() if applies]

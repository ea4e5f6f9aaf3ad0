"""What the page of a report shows, and in which order. Its size does not follow the segments."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from fastmetrics._drawing.figures import Panel
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.keys import printable
from fastmetrics._inputs.optional import need
from fastmetrics._kernels.layout import Array
from fastmetrics._report import charts, formats, markup, selection
from fastmetrics._report.lines import ALL_ROWS, NAMES, Lines, Ranges
from fastmetrics._report.requirements import Outcome, Requirement
from fastmetrics._version import __version__

_N_WORST = 15
_MOST_FIELDS = 3
_MOST_LINES = 100  # in any one table


class Origin(Protocol):
    """What the lines were computed from, which has more to draw."""

    @property
    def remarks(self) -> list[str]:
        """The settings that a reader needs."""

    def ranking_ends(self, fields: Sequence[str]) -> Ranges:
        """Return the 95% interval of some fields, unless that is the report's own."""

    def curves(self) -> list[Panel]:
        """Return the plots of all rows."""

    def over_time(self) -> tuple[Lines, Array] | None:
        """Return the lines by a key of dates alone, and those dates."""


def page_of(
    lines_for_ranking: Callable[..., Lines],
    outcomes: Mapping[str, Outcome],
    notes: Sequence[str],
    origin: Origin | None,
    worst: tuple[str, int] | None,
) -> str:
    """Return the whole file. What would be a warning becomes a note on it.

    `lines_for_ranking` gives the lines, ready to be ranked by any fields that it is given.
    `worst` may ask for so many segments by one metric, before any that were gated.
    """
    need("matplotlib", "a page")
    asked, n_worst = ([worst[0]], worst[1]) if worst else ([], _N_WORST)
    named = [*asked, *(Requirement.parse(text).metric for text in outcomes)]
    fields = _leading_fields(lines_for_ranking(), named)
    lines = lines_for_ranking(*fields)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", "Glyph|Matplotlib|constrained_layout|AutoDateLocator")
        sections = [
            _models(lines),
            *(_segments(lines, field, n_worst) for field in fields),
            markup.section("Over time", _trends(origin, fields)),
            markup.section("Curves", markup.pictures(origin.curves() if origin else [])),
            _classes(lines),
        ]
    remarks = [*notes, *_caveats(lines, origin), *dict.fromkeys(str(w.message) for w in caught)]
    verdict, header = _verdict(outcomes)
    summary = markup.paragraph(" ".join([_extent(lines), *(origin.remarks if origin else [])]))
    ending = markup.section("Notes", *(markup.paragraph(printable(r)) for r in remarks))
    body = f"{header}{summary}{''.join(sections)}{ending}"
    return markup.document(verdict, body + markup.paragraph(f"Made by fastmetrics {__version__}."))


def _verdict(outcomes: Mapping[str, Outcome]) -> tuple[str, str]:
    """Return the title, and the box at the top."""
    n_failed = sum(bool(outcome.n_failures) for outcome in outcomes.values())
    title, style = "No requirement was checked", "none"
    if outcomes:
        style, plural = "failed" if n_failed else "passed", "s" * (len(outcomes) > 1)
        title = (
            f"{style.title()} {n_failed or len(outcomes)} of {len(outcomes)} requirement{plural}"
        )
    items = ""
    for name, (n_failures, examples) in sorted(outcomes.items(), key=lambda o: not o[1].n_failures):
        mark = '<b class="failed">Fails</b>' if n_failures else '<b class="passed">Holds</b>'
        more = n_failures - len(examples)
        reasons = [*map(printable, examples), *[f"and {more:,} more lines"] * bool(more)]
        inner = "".join(f"<li>{markup.text(reason)}</li>" for reason in reasons)
        items += f"<li>{mark} <code>{markup.text(name)}</code><ul>{inner}</ul></li>\n"
    return title, f'<header class="{style}"><h1>{title}</h1><ul>{items}</ul></header>\n'


def _extent(lines: Lines) -> str:
    totals = lines.columns["n_rows"][lines.group == ALL_ROWS]
    extent = f"{totals[0]:,} rows" if len(totals) else "Some rows"
    if n_segments := selection.count_segments(lines):
        extent += f". The report has {n_segments:,} segments by {printable(list(lines.by))}"
    return f"{extent}."


def _leading_fields(lines: Lines, named: list[str]) -> list[str]:
    """Choose the fields that were named, or else the first metric that has a direction."""
    stems = dict.fromkeys(name.removesuffix("_low").removesuffix("_high") for name in named)
    gated = [
        name for name in stems if name in lines.columns and selection.has_direction(lines, name)
    ]
    ranked = [name for name in lines.directions if selection.has_direction(lines, name)]
    if {"accuracy", "precision", "recall", "f1"} <= set(ranked):  # as by default: pick the telling
        ranked = ["roc_auc" if _is_defined(lines, "roc_auc") else "f1"]
    others = (name for name in lines.columns if name not in (*NAMES, "n_rows"))
    return gated[:_MOST_FIELDS] or ranked[:1] or [next(others, "n_rows")]


def _cells(lines: Lines, which: Array) -> tuple[list[str], list[list[str]]]:
    return formats.for_reading(lines.with_blanks(lines.rows(which), which))


def _table(lines: Lines, which: Array, first: str = "") -> str:
    keys, cells = _cells(lines, which[:_MOST_LINES])
    names = sorted(range(len(keys)), key=lambda i: (keys[i] not in NAMES, keys[i] != first))
    keys, *cells = ([line[i] for i in names] for line in [keys, *cells])
    more = len(which) - _MOST_LINES
    ending = markup.paragraph(f"{more:,} more lines are not shown.") if more > 0 else ""
    return markup.table(keys, cells, sum(key in NAMES for key in keys)) + ending


def _models(lines: Lines) -> str:
    """Give each model a column."""
    which = np.flatnonzero((lines.group == ALL_ROWS) & selection.with_meaning(lines, "model"))
    if not len(which):
        return ""
    keys, cells = _cells(lines, which)
    (_, *models), *metrics = zip(keys, *cells, strict=True)
    shown = [line for line in metrics if line[0] not in ("label", "n_rows")]
    return markup.section("All rows", markup.table(["", *models], shown, 1))


def _segments(lines: Lines, field: str, n: int) -> str:
    if not len(groups := selection.groups_to_show(lines, field, min(n, _MOST_LINES))):
        return ""
    found = np.flatnonzero(np.isin(lines.group, groups) & selection.with_meaning(lines, "model"))
    ranks = (lines.group[found, None] == groups).argmax(axis=1)
    is_ranked = selection.has_direction(lines, field)
    rule = (
        "Segments that are worse than all rows together come first, in the order of the better end "
        "of their 95% interval."
    )
    return markup.section(
        f"Worst segments by {field}" if is_ranked else "Segments",
        markup.paragraph(rule) * (is_ranked and f"{field}_low" in lines.columns),
        markup.pictures([charts.of_segments(lines, field, groups)] * _is_defined(lines, field)),
        _table(lines, found[ranks.argsort(kind="stable")], field),
    )


def _trends(origin: Origin | None, fields: list[str]) -> str:
    if not origin or not (found := origin.over_time()):
        return ""
    lines, dates = found
    levels = [field.removesuffix("_change") for field in fields]
    shown = [name for name in dict.fromkeys([*levels, *fields]) if _is_defined(lines, name)]
    plots = [charts.of_trend(lines, name, dates) for name in shown[:_MOST_FIELDS]]
    scope = markup.paragraph("Each date has all its rows, also those of skipped segments.")
    return scope + markup.pictures(plots) if plots else ""


def _is_defined(lines: Lines, field: str) -> bool:
    """Say whether any segment has a value to draw."""
    values = lines.columns.get(field)
    return values is not None and bool(np.isfinite(values[lines.group != ALL_ROWS]).any())


def _classes(lines: Lines) -> str:
    which = np.flatnonzero((lines.group == ALL_ROWS) & ~selection.with_meaning(lines, "model"))
    return markup.section("Classes", _table(lines, which)) if len(which) else ""


def _caveats(lines: Lines, origin: Origin | None) -> list[str]:
    approximate = [
        name for name, (least, most) in sorted(lines.ranges.items()) if (least < most).any()
    ]
    n_models = len(set(lines.columns["model"][lines.group == ALL_ROWS].tolist()))
    return [
        *[f"max_bins merged scores, so these are approximate: {listing(approximate)}"]
        * bool(approximate),
        *[f"Plots show the first {charts.MOST_MODELS} models"] * (n_models > charts.MOST_MODELS),
        *["This report was copied without its evaluation, so it has no curves"] * (not origin),
    ]

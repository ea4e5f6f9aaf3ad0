"""Writes the rows of a report for people. Names come from data, so each format keeps them inert."""

import html
import math
import operator
import re
from collections.abc import Container, Iterable
from itertools import groupby
from typing import TypeAlias

from fastmetrics._inputs.keys import printable
from fastmetrics._metrics.fields import Field, interval_names
from fastmetrics._report.rounding import format_of, number
from fastmetrics._report.table import NAMES, Row

Columns: TypeAlias = dict[str, list[str]]
"""The cells under each heading."""

TEXT = (*NAMES, "slice")
"""The headings of names. All others are of numbers."""

WIDTH = 120  # characters

_NO_NAME = {"segment": "(all)", "label": "(macro)"}
_MARKDOWN = re.compile(r"([\\`*_\[\]|~$!#@:])")
_GUTTER = "  "
_LEAST_FIXED_P = 1e-4


def unmistakable(name: str) -> str:
    """Quote a name that would pass for the row of all input rows, or of the macro average."""
    return f'"{name}"' if not name.strip() or name in _NO_NAME.values() else name


def _numbers(rows: list[Row], key: str, are_counts: bool) -> list[str]:
    """Return the cells of one field, with each interval beside its estimate."""
    values, (low, high) = [row[key] for row in rows], interval_names(key)
    if key == "threshold":  # a rounded one would cut elsewhere
        return ["-" if x is None else number(x) if math.isnan(x) else repr(x) for x in values]
    style = format_of(values, are_counts)
    if key == "pvalue" and any(x is not None and 0 < x < _LEAST_FIXED_P for x in values):
        style = ".3e"
    elif style.endswith("e") and low in rows[0]:  # a tiny change may have ordinary ends
        style = format_of(row[name] for row in rows for name in (key, low, high))

    def cell(row: Row) -> str:
        if row[key] is None:
            return "-"
        if low not in row or math.isnan(row[key]):
            return number(row[key], style)
        ends = [row[low]] if math.isnan(row[low]) else [row[low], row[high]]
        return f"{number(row[key], style)} [{', '.join(number(end, style) for end in ends)}]"

    return list(map(cell, rows))


def _names(rows: list[Row], key: str) -> list[str]:
    if key == "breakdown":
        return [printable(row[key] or "-") for row in rows]
    names = (row[key] for row in rows)
    return [_NO_NAME[key] if name is None else unmistakable(printable(name)) for name in names]


def for_reading(rows: list[Row], counts: Container[str] = (), gap: int | None = None) -> Columns:
    """Round some rows, of which some fields are `counts`.

    A line of dots comes before the row at `gap`, for those that are left out.
    """
    keys = [key for key in rows[0] if not Field.parse(key).is_interval_end]
    if all(row.get("segment", "") is None for row in rows):
        keys.remove("segment")
    columns = {
        key: _names(rows, key) if key in TEXT else _numbers(rows, key, key in counts)
        for key in keys
    }
    if gap is not None:
        for cells in columns.values():
            cells.insert(gap, "...")
    return columns


def _lines(columns: Columns) -> list[tuple[str, ...]]:
    return list(zip(*columns.values(), strict=True))


def _widths(columns: Columns) -> dict[str, int]:
    return {key: max(map(len, [key, *cells])) for key, cells in columns.items()}


def in_blocks(columns: Columns, width: int = WIDTH) -> list[Columns]:
    """Cut a table that is too wide into several, each with the names of the rows.

    A metric stays with its contrasts where they fit.
    """
    widths = {key: own + len(_GUTTER) for key, own in _widths(columns).items()}
    names = [key for key in columns if key in TEXT]
    room = max(width + len(_GUTTER) - sum(map(widths.__getitem__, names)), width // 4)
    if sum(widths[key] for key in columns if key not in TEXT) <= room:
        return [columns]
    blocks, used = [list[str]()], 0
    for _, group in groupby((k for k in columns if k not in TEXT), lambda k: Field.parse(k).metric):
        keys = list(group)
        fits = sum(map(widths.__getitem__, keys)) <= room
        for part in [keys] if fits else [[key] for key in keys]:
            needed = sum(map(widths.__getitem__, part))
            if used and used + needed > room:
                blocks, used = [*blocks, []], 0
            blocks[-1] += part
            used += needed
    return [{key: columns[key] for key in (*names, *block)} for block in blocks]


def as_text(columns: Columns) -> str:
    """Return aligned columns."""

    def aligned(block: Columns) -> str:
        widths = _widths(block).values()
        aligners = [str.ljust if key in TEXT else str.rjust for key in block]
        lines = (map(operator.call, aligners, line, widths) for line in [block, *_lines(block)])
        return "\n".join(map(_GUTTER.join, lines))

    return "\n\n".join(map(aligned, in_blocks(columns)))


def as_html(columns: Columns) -> str:
    """Return a table for a notebook, whose MathJax must leave dollar signs alone."""

    def line(tag: str, texts: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"

    body = "".join(line("td", texts) for texts in _lines(columns))
    content = f"<thead>{line('th', columns)}</thead><tbody>{body}</tbody>"
    return f'<table class="tex2jax_ignore mathjax_ignore">{content}</table>'


def as_markdown_text(note: str) -> str:
    """Escape a note, which may name columns. A colon before a space starts nothing."""
    return _escaped(note).replace("\\: ", ": ")


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", html.escape(text, quote=False))


def as_markdown(columns: Columns) -> str:
    """Return a pipe table."""
    safe = {k: list(map(_escaped, cells)) if k in TEXT else cells for k, cells in columns.items()}
    rule = ["---" if key in TEXT else "--:" for key in columns]
    return "\n".join(f"| {' | '.join(line)} |" for line in [columns, rule, *_lines(safe)])

"""Writes the rows of a report. Names come from data, so each format keeps them inert."""

import csv
import html
import io
import json
import math
import operator
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from fastmetrics._inputs.keys import printable
from fastmetrics._metrics.fields import Field, interval_names
from fastmetrics._report.table import NAMES, Row

_TEXT = (*NAMES, "slice")
_NO_NAME = {"segment": "(all)", "label": "(macro)"}
_MARKDOWN = re.compile(r"([\\`*_\[\]|~$!#@:])")
_FORMULA = re.compile(r"'*\s*[=+@-]")  # an apostrophe of its own gets another, so that none is lost
# Controls, line and paragraph breaks, marks of direction, and halves of a surrogate pair:
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SPECIAL = re.compile(rf'^"|{_UNSEEN.pattern}')


def _unmistakable(name: str) -> str:
    """Quote a name that would pass for the row of all input rows, or of the macro average."""
    return f'"{name}"' if not name.strip() or name in _NO_NAME.values() else name


def number(value: float) -> str:
    """Round a number for reading."""
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "undefined"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e7 else f"{value:.3e}"


def for_reading(rows: list[Row], gap: int | None = None) -> tuple[list[str], list[list[str]]]:
    """Return headings and rounded cells, with each interval beside its estimate.

    A line of dots comes before the row at `gap`, for those that are left out.
    """
    keys = [key for key in rows[0] if not Field.parse(key).is_interval_end]
    if all(row.get("segment", "") is None for row in rows):
        keys.remove("segment")

    def cell(row: Row, key: str) -> str:
        if key == "breakdown":
            return printable(row[key] or "-")
        if key in _TEXT:
            return _NO_NAME[key] if row[key] is None else _unmistakable(printable(row[key]))
        if row[key] is None:
            return "-"
        if key == "threshold" and not math.isnan(row[key]):
            return repr(row[key])  # a rounded one would cut elsewhere
        low, high = interval_names(key)
        if low not in row or math.isnan(row[key]):
            return number(row[key])
        ends = "undefined" if math.isnan(row[low]) else f"{number(row[low])}, {number(row[high])}"
        return f"{number(row[key])} [{ends}]"

    cells = [[cell(row, key) for key in keys] for row in rows]
    return keys, cells if gap is None else [*cells[:gap], ["..."] * len(keys), *cells[gap:]]


def as_text(rows: list[Row], gap: int | None = None) -> str:
    """Return aligned columns."""
    keys, cells = for_reading(rows, gap)
    widths = [max(map(len, column)) for column in zip(keys, *cells, strict=True)]
    aligners = [str.ljust if key in _TEXT else str.rjust for key in keys]
    lines = (map(operator.call, aligners, line, widths) for line in [keys, *cells])
    return "\n".join(map("  ".join, lines))


def as_html(rows: list[Row], gap: int | None = None) -> str:
    """Return a table for a notebook, whose MathJax must leave dollar signs alone."""
    keys, cells = for_reading(rows, gap)

    def line(tag: str, texts: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"

    body = "".join(line("td", texts) for texts in cells)
    content = f"<thead>{line('th', keys)}</thead><tbody>{body}</tbody>"
    return f'<table class="tex2jax_ignore mathjax_ignore">{content}</table>'


def as_markdown_text(note: str) -> str:
    """Escape a note, which may name columns. A colon before a space starts nothing."""
    return _escaped(note).replace("\\: ", ": ")


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", html.escape(text, quote=False))


def as_markdown(rows: list[Row]) -> str:
    """Return a pipe table."""
    keys, cells = for_reading(rows)
    for line, index in product(cells, (i for i, key in enumerate(keys) if key in _TEXT)):
        line[index] = _escaped(line[index])
    rule = ["---" if key in _TEXT else "--:" for key in keys]
    return "\n".join(f"| {' | '.join(line)} |" for line in [keys, rule, *cells])


def _csv_name(text: str, is_part: bool) -> str:
    """Leave ordinary text as it is. Any that could pass for other text becomes a JSON string."""
    if text and not _SPECIAL.search(text) and not (is_part and ", " in text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1], quoted)


def as_csv(rows: list[Row], with_header: bool = True) -> str:
    """Return CSV at full precision. An apostrophe keeps a name from becoming a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, str | list):
            parts = value if isinstance(value, list) else [value]
            text = ", ".join(_csv_name(str(part), len(parts) > 1) for part in parts)
            return f"'{text}" if _FORMULA.match(text) else text
        return "" if value is None or value != value else value

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    if with_header:
        writer.writerow(rows[0])
    writer.writerows(map(cell, row.values()) for row in rows)
    return out.getvalue().removesuffix("\n")


def csv_in_pieces(parts: Iterable[list[Row]]) -> Iterator[str]:
    """Yield the `as_csv` of some lists of rows together."""
    for index, rows in enumerate(parts):
        yield "\n" + as_csv(rows, with_header=False) if index else as_csv(rows)


def json_in_pieces(parts: Iterable[list[Row]], others: dict[str, Any]) -> Iterator[str]:
    """Yield the `as_json` of a document that has some lists together as "rows", and more."""
    opening, closing = '{\n  "rows": [', "\n  ]"
    yield opening
    for index, rows in enumerate(parts):
        items = as_json({"rows": rows}).removeprefix(opening).removesuffix(closing + "\n}")
        yield "," + items if index else items
    yield closing + "," + as_json(others).removeprefix("{")


def as_json(document: dict[str, Any]) -> str:
    """Return strict JSON: null for an undefined value, and the largest float for infinity."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list):
            return [strict(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else math.copysign(sys.float_info.max, value)
        return value

    return json.dumps(strict(document), indent=2, allow_nan=False)

"""The pieces of an HTML page that fetches nothing. All text is escaped here."""

import base64
import html
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from fastmetrics._drawing.figures import Panel, as_bytes, figure_of
from fastmetrics._inputs.optional import need

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LONGEST_CELL, _LONGEST_TEXT = 120, 600
_LARGEST_SVG = 70_000  # bytes; a busier plot is smaller in pixels
_WIDEST_ON_A_PHONE, _INCHES_ON_A_PHONE = 5, 4.2
_NARROW_COLUMNS = 5
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "0", "text.usetex": False}


def text(content: str, most: int = _LONGEST_TEXT) -> str:
    """Escape text, and cut it short."""
    return html.escape(content if len(content) <= most else content[: most - 1] + "…")


def paragraph(content: str) -> str:
    """Return a remark."""
    return f"<p>{text(content)}</p>"


def section(title: str, *parts: str) -> str:
    """Return nothing if no part has anything."""
    return f"<section><h2>{text(title)}</h2>{''.join(parts)}</section>\n" if any(parts) else ""


class Cell(NamedTuple):
    """A number, perhaps with its interval in brackets."""

    content: str
    has_failed: bool = False


def table(headings: Sequence[str], lines: Sequence[Sequence[str | Cell]]) -> str:
    """Set plain text as names, and the intervals of the numbers in small type."""

    def cell(own: str | Cell) -> str:
        if isinstance(own, str):
            return f'<td class="name">{text(own, _LONGEST_CELL)}</td>'
        value, bracket, rest = own.content.partition("[")
        content = text(value) + (f"<small>[{text(rest)}</small>" if bracket else "")
        return f'<td class="failed">✗ {content}</td>' if own.has_failed else f"<td>{content}</td>"

    def row(line: Sequence[str | Cell]) -> str:
        has_failed = any(isinstance(own, Cell) and own.has_failed for own in line)
        start = '<tr class="failed">' if has_failed else "<tr>"
        return f"{start}{''.join(map(cell, line))}</tr>\n"

    starts = ('<th class="name">' if isinstance(own, str) else "<th>" for own in lines[0])
    head = "".join(
        f"{a}{text(b, _LONGEST_CELL)}</th>" for a, b in zip(starts, headings, strict=True)
    )
    body = f"<thead><tr>{head}</tr></thead><tbody>{''.join(map(row, lines))}</tbody>"
    style = "table wide" if len(headings) > _NARROW_COLUMNS else "table"
    return f'<div class="{style}"><table>{body}</table></div>'


def _drawn(panel: Panel) -> tuple[str, str]:
    """Return a panel's title, and its URL as an image, which can run and fetch nothing."""
    with need("matplotlib", "a page").rc_context(_STYLE):
        figure = figure_of([panel])
        kind, content = "svg+xml", as_bytes(figure, "svg", metadata={"Date": None})
        if len(content) > _LARGEST_SVG:
            kind, content = "png", as_bytes(figure, "png", dpi=144)
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return text(figure.axes[0].get_title().replace("\\$", "$")), source


def _image(panel: Panel) -> str:
    """Draw a wide panel once more for a phone, on which its text would shrink too far."""
    (title, source), (width, height) = _drawn(panel), panel.inches
    image = f'<img alt="{title}" width="{round(104 * width)}" src="{source}">'
    if width <= _WIDEST_ON_A_PHONE:
        return image + "\n"
    narrow = _drawn(panel._replace(inches=(_INCHES_ON_A_PHONE, height + 0.2)))[1]
    return f'<picture><source media="(max-width: 560px)" srcset="{narrow}">{image}</picture>\n'


def pictures(panels: Sequence[Panel]) -> str:
    """Return plots that flow across the page."""
    return f'<div class="pictures">{"".join(map(_image, panels))}</div>' if panels else ""


def document(title: str, body: str) -> str:
    """Wrap a body up as a file."""
    style = files("fastmetrics._report").joinpath("page.css").read_text("utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<link rel="icon" href="data:,"><title>{text(title)}</title>\n'
        f"<style>\n{style}</style></head>\n<body>\n{body}</body></html>\n"
    )

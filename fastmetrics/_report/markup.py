"""The pieces of an HTML page that fetches nothing. All text is escaped here."""

import base64
import html
from collections.abc import Sequence
from importlib.resources import files

from fastmetrics._drawing.figures import Panel, as_bytes, figure_of
from fastmetrics._inputs.optional import need

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LONGEST_CELL, _LONGEST_TEXT = 120, 400
_LARGEST_SVG = 70_000  # bytes; a busier plot is smaller in pixels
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


def table(headings: Sequence[str], lines: Sequence[Sequence[str]], n_names: int) -> str:
    """Set the first columns as names, and the intervals of the others in small type."""

    def cell(tag: str, index: int, content: str) -> str:
        if index < n_names or tag == "th":
            style = ' class="name"' * (index < n_names)
            return f"<{tag}{style}>{text(content, _LONGEST_CELL)}</{tag}>"
        value, bracket, rest = content.partition("[")
        return f"<td>{text(value)}{f'<small>[{text(rest)}</small>' * bool(bracket)}</td>"

    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(cell(tag, *pair) for pair in enumerate(cells))}</tr>\n"

    head, body = row("th", headings), "".join(row("td", line) for line in lines)
    return f'<div class="table"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'


def _image(panel: Panel) -> str:
    """Draw a panel as an image, which can neither run a script nor fetch anything."""
    with need("matplotlib", "a page").rc_context(_STYLE):
        figure = figure_of([panel])
        kind, content = "svg+xml", as_bytes(figure, "svg", metadata={"Date": None})
        if len(content) > _LARGEST_SVG:
            kind, content = "png", as_bytes(figure, "png", dpi=144)
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    title = text(figure.axes[0].get_title().replace("\\$", "$"))
    return f'<img alt="{title}" width="{round(104 * panel.inches[0])}" src="{source}">\n'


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

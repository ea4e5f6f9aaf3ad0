"""The format ``table``: a report and its verdict as a terminal shows them."""

import io
import textwrap
from collections.abc import Iterable, Mapping

from fastmetrics._inputs.keys import printable
from fastmetrics._report import render
from fastmetrics._report.outcomes import Outcome, failures_first, headline
from fastmetrics._report.rounding import format_of, number
from fastmetrics._states.confusion import Confusion

_MATRIX_LABELS = 20
_EXAMPLES = 3  # of each requirement; standard error lists more


def draw(columns: render.Columns, matrices: Mapping[str, Confusion]) -> str:
    """Lay tables out at their natural width, so that no number is ever cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    terminal, out = Console(), io.StringIO()
    colours = terminal.is_terminal
    console = Console(file=out, width=1 << 16, force_terminal=colours, no_color=terminal.no_color)

    def show(headings: Iterable[str], cells: Iterable[list[str]], n_names: int) -> None:
        rule = box.SIMPLE_HEAD if terminal.encoding.startswith("utf") else box.MARKDOWN
        table = Table(box=rule, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, heading in enumerate(headings):
            table.add_column(Text(heading), justify="left" if index < n_names else "right")
        for line in zip(*cells, strict=True):
            table.add_row(*(Text(cell, "dim" if cell == "undefined" else "") for cell in line))
        console.print(table)

    width = terminal.width if terminal.is_terminal else render.WIDTH
    for index, block in enumerate(render.in_blocks(columns, width)):
        console.line(min(index, 1))
        order = sorted(block, key=lambda key: key not in render.TEXT)
        show(order, map(block.__getitem__, order), sum(key in render.TEXT for key in order))
    for title, state in matrices.items():
        if len(state.labels) <= _MATRIX_LABELS:
            names, matrix = [printable(label) for label in state.labels.tolist()], state.matrix()
            style = format_of(matrix.ravel().tolist(), are_counts=True)
            counts = [[number(count, style) for count in own] for own in matrix.T.tolist()]
            console.print(Text(f"\n{printable(title)}", "bold"))
            show(["true \\ predicted", *names], [names, *counts], 1)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


def wrapped(sentences: Iterable[str], indent: str = "") -> str:
    """Start each sentence on a line of its own."""
    wrapper = textwrap.TextWrapper(render.WIDTH, indent, indent + "  ", break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, sentences))


def verdict(outcomes: Mapping[str, Outcome], not_judged: Iterable[str]) -> str:
    """Say how the gate went and what it left out, or nothing if there was none."""
    if not outcomes:
        return ""
    lines = [headline(outcomes) + "."]
    for requirement, outcome in failures_first(outcomes):
        lines.append(f"  {printable(outcome.summary(requirement))}.")
        if outcome.n_failures:
            lines.append(wrapped(outcome.sentences(_EXAMPLES), "    "))
    return "\n".join(filter(None, [*lines, wrapped(map(printable, not_judged), "  ")]))

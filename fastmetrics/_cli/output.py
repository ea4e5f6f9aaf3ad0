"""Results go to standard output; progress and messages go to standard error."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from fastmetrics._io.request import Progress
from fastmetrics._states.confusion import Confusion
from fastmetrics._tables import formats
from fastmetrics._tables.report import Report
from fastmetrics._tables.requirements import NAMES

_MATRIX_LABELS = 20
_RICH_ROWS = 2000  # beyond this, laying out a table takes longer than scoring it


def _write(stream: Any, text: str) -> None:
    """Write at once. A reader that has gone away, such as ``head``, is no error."""
    try:
        stream.write(
            text.encode(stream.encoding or "utf-8", "backslashreplace").decode(
                stream.encoding or "utf-8"
            )
        )
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or the exit would flush again
        if not isinstance(error, BrokenPipeError):
            raise


def tell(message: str) -> None:
    """Write one line to standard error."""
    _write(sys.stderr, f"fastmetrics: {formats.printable(message)}\n")


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """Show a bar while files are read, if standard error is a terminal."""
    if not sys.stderr.isatty() or not find_spec("rich"):
        yield None
        return
    from rich import console, progress

    columns = (
        progress.BarColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=None)
        yield lambda rows, done, files: bar.update(
            task, description=f"{rows:,} rows", completed=done, total=files if files > 1 else None
        )


def write_report(
    report: Report, verdicts: list[dict[str, Any]], matrices: dict[str, Confusion], style: str
) -> None:
    """Write a report in one of the formats."""
    notes = report._notes()
    if style != "table" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # these are files, whatever the locale
    if style == "json":
        text = formats.as_json(
            {"rows": report.rows, "dropped_rows": report.dropped_rows, "requirements": verdicts}
        )
    elif style == "csv":
        text = formats.as_csv(report.rows)
        for note in notes:
            tell(note)
    else:
        table = formats.as_markdown(report.rows) if style == "markdown" else _draw(report, matrices)
        text = "\n\n".join([table, *notes])
    _write(sys.stdout, text + "\n")


def _draw(report: Report, matrices: dict[str, Confusion]) -> str:
    """Lay tables out at their natural width, so that no number is ever cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if len(report.rows) > _RICH_ROWS:
        return formats.as_text(report.rows)
    terminal, out = Console(), io.StringIO()
    console = Console(
        file=out, width=1 << 16, force_terminal=terminal.is_terminal, no_color=terminal.no_color
    )

    def show(headings: list[str], lines: list[list[str]], n_names: int) -> None:
        rule = box.SIMPLE_HEAD if terminal.encoding.startswith("utf") else box.MARKDOWN
        table = Table(box=rule, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, heading in enumerate(headings):
            table.add_column(Text(heading), justify="left" if index < n_names else "right")
        for line in lines:
            table.add_row(*(Text(cell, "dim" if cell == "undefined" else "") for cell in line))
        console.print(table)

    keys, cells = formats.for_reading(report.rows)
    if (
        terminal.is_terminal
        and len(formats.as_text(report.rows).partition("\n")[0]) > terminal.width
    ):
        cells = [
            [
                c if k in NAMES else c.replace(" [", "\n[").replace(", ", ",\n")
                for k, c in zip(keys, line, strict=True)
            ]
            for line in cells
        ]
    show(keys, cells, keys.index("n_rows"))
    for title, state in matrices.items():
        if len(state.labels) <= _MATRIX_LABELS:
            names = [formats.printable(label) for label in state.labels.tolist()]
            counts = [[formats.number(count) for count in row] for row in state.matrix().tolist()]
            console.print(Text(f"\n{formats.printable(title)}", "bold"))
            show(
                ["true \\ predicted", *names],
                [[name, *row] for name, row in zip(names, counts, strict=True)],
                1,
            )
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())

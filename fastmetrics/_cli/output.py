"""Results go to standard output; progress and messages go to standard error."""

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import chain, product
from typing import Any

from fastmetrics._inputs.keys import printable, segment_name
from fastmetrics._io.request import Progress
from fastmetrics._locations.writing import write_all
from fastmetrics._report import render
from fastmetrics._report.gates import Verdicts
from fastmetrics._report.report import Excerpt, Report, excerpt, notes_of, rows_in_parts
from fastmetrics._report.table import NAMES
from fastmetrics._slices.results import FIELDS, Slices, rows_of, sentences_of
from fastmetrics._states.confusion import Confusion

_MATRIX_LABELS = 20
_TABLE_ROWS = 2000  # beyond this, a table shows only its first and last rows


def _write(stream: Any, text: str) -> None:
    """Write at once. A reader that has gone away, such as ``head``, is no error."""
    try:
        content = text.encode(stream.encoding or "utf-8", "backslashreplace")
        if isinstance(getattr(stream, "buffer", None), io.RawIOBase):  # as under python -u
            write_all(stream.buffer, content)
        else:
            stream.write(content.decode(stream.encoding or "utf-8"))
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or the exit would flush again
        if not isinstance(error, BrokenPipeError):
            raise


def tell(message: str) -> None:
    """Write one line to standard error."""
    _write(sys.stderr, f"fastmetrics: {printable(message)}\n")


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """Show a bar while files are read, if standard error is a terminal."""
    if not sys.stderr.isatty() or not find_spec("rich"):
        yield None
        return
    from rich import console, progress

    text = progress.TextColumn("{task.description}")
    columns = progress.BarColumn(), text, progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=None)
        yield lambda rows, done, files: bar.update(
            task, description=f"{rows:,} rows", completed=done, total=files if files > 1 else None
        )


def write_report(
    report: Report, verdicts: Verdicts, matrices: dict[str, Confusion], options: Namespace
) -> None:
    """Write a report in one of the formats."""
    _prepare_for(style := options.format)
    pieces: Iterable[str]
    if style == "json":
        others = {
            "dropped_rows": report.dropped_rows,
            "requirements": verdicts.each,
            "skipped_rows": report.skipped_rows,
            "dropped_by_column": report.dropped_by_column,
        }
        if options.false_alarms is not None:
            others |= {"level": verdicts.level, "unjudged": verdicts.unjudged}
        pieces = render.json_in_pieces(rows_in_parts(report), others)
    elif style == "csv":
        pieces = render.csv_in_pieces(rows_in_parts(report))
        for note in notes_of(report):
            tell(note)
    elif style == "markdown":
        rows, _, notes = excerpt(report, None)
        pieces = ["\n\n".join([render.as_markdown(rows), *map(render.as_markdown_text, notes)])]
    else:
        shown = excerpt(report, _TABLE_ROWS)
        more = ["Any other --format has them all"] if shown.gap else []
        pieces = ["\n\n".join([_draw(shown, matrices), *shown.notes, *more])]
    for piece in chain(pieces, ["\n"]):
        _write(sys.stdout, piece)


def write_slices(found: Slices, style: str) -> None:
    """Write the findings of a search in one of the formats."""
    rows, (headline, *notes) = rows_of(found), sentences_of(found)
    _prepare_for(style)
    if style == "json":
        conditions = ([[*c[:2], c[2] and segment_name(c[2])] for c in s.conditions] for s in found)
        slices = [row | {"conditions": own} for row, own in zip(rows, conditions, strict=True)]
        about = {name: value for name, value in vars(found).items() if not name.startswith("_")}
        text = render.as_json({"slices": slices} | about)
    elif style == "csv":
        text = render.as_csv(rows) if rows else ",".join(["slice", *FIELDS])
        for note in (headline, *notes):
            tell(note)
    elif style == "markdown":
        headline, *notes = map(render.as_markdown_text, [headline, *notes])
        text = "\n\n".join([headline, *([render.as_markdown(rows)] if rows else []), *notes])
    else:
        text = repr(found)
    _write(sys.stdout, text + "\n")


def _prepare_for(style: str) -> None:
    if style != "table" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # these are files, whatever the locale


def write_metrics(metrics: list[dict[str, Any]], style: str) -> None:
    """Write the list of metrics, as JSON or as a table."""
    lines = [["name", "inputs", "better", "summary"]] + [
        [m["name"], ", ".join(m["inputs"]), m["direction"], m["summary"]] for m in metrics
    ]
    if style == "json":
        text = json.dumps(metrics, indent=2)
    elif style == "markdown":
        lines[1:] = [["---"] * 4, *([f"`{name}`", *rest] for name, *rest in lines[1:])]
        text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    else:
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    _write(sys.stdout, text + "\n")


def _draw(shown: Excerpt, matrices: dict[str, Confusion]) -> str:
    """Lay tables out at their natural width, so that no number is ever cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    terminal, out = Console(), io.StringIO()
    style: dict[str, Any] = {"force_terminal": terminal.is_terminal, "no_color": terminal.no_color}
    console = Console(file=out, width=1 << 16, **style)

    def show(headings: list[str], lines: list[list[str]], n_names: int) -> None:
        rule = box.SIMPLE_HEAD if terminal.encoding.startswith("utf") else box.MARKDOWN
        table = Table(box=rule, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, heading in enumerate(headings):
            table.add_column(Text(heading), justify="left" if index < n_names else "right")
        for line in lines:
            table.add_row(*(Text(cell, "dim" if cell == "undefined" else "") for cell in line))
        console.print(table)

    keys, cells = render.for_reading(shown.rows, shown.gap)
    width = len(render.as_text(shown.rows).partition("\n")[0]) if terminal.is_terminal else 0
    if width > terminal.width:
        for line, index in product(cells, (i for i, key in enumerate(keys) if key not in NAMES)):
            line[index] = line[index].replace(" [", "\n[").replace(", ", ",\n")
    show(keys, cells, keys.index("n_rows"))
    for title, state in matrices.items():
        if len(state.labels) <= _MATRIX_LABELS:
            names = [printable(label) for label in state.labels.tolist()]
            counts = [[render.number(count) for count in row] for row in state.matrix().tolist()]
            console.print(Text(f"\n{printable(title)}", "bold"))
            lines = [[name, *row] for name, row in zip(names, counts, strict=True)]
            show(["true \\ predicted", *names], lines, 1)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())

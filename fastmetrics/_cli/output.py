"""Results go to standard output; progress and messages go to standard error."""

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import chain
from typing import Any

from fastmetrics._cli import terminal
from fastmetrics._inputs.keys import printable, segment_name
from fastmetrics._io.request import Progress
from fastmetrics._locations.writing import write_all
from fastmetrics._report import exports, render
from fastmetrics._report.gates import Verdicts
from fastmetrics._report.outcomes import Outcome, failures_first, headline
from fastmetrics._report.presentation import Presentation
from fastmetrics._report.report import Report, presentation_of
from fastmetrics._slices.results import FIELDS, Slices, columns_of, rows_of, sentences_of
from fastmetrics._states.confusion import Confusion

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
    shown = presentation_of(report)
    pieces: Iterable[str]
    if style == "json":
        others = {
            "dropped_rows": report.dropped_rows,
            "requirements": verdicts.each,
            "skipped_rows": report.skipped_rows,
            "dropped_by_column": report.dropped_by_column,
        }
        if options.false_alarms is not None:
            others |= {"level": verdicts.level, "unjudged": len(verdicts.unjudged)}
        pieces = exports.json_in_pieces(shown.rows_in_parts(), others)
    elif style in ("csv", "long"):
        pieces = exports.csv_in_pieces(
            shown.rows_in_parts() if style == "csv" else shown.long_rows_in_parts()
        )
        for note in shown.notes() + ([headline(verdicts.outcomes)] if verdicts.each else []):
            tell(note)
    elif style == "markdown":
        pieces = [_as_markdown(shown, verdicts.outcomes, options.title)]
    else:
        columns, notes = shown.excerpt(_TABLE_ROWS, "; any other --format has them all")
        parts = (
            terminal.draw(columns, matrices),
            terminal.wrapped(notes),
            terminal.verdict(verdicts.outcomes, shown.not_judged()),
        )
        pieces = ["\n\n".join(filter(None, parts))]
    for piece in chain(pieces, ["\n"]):
        _write(sys.stdout, piece)


def _as_markdown(shown: Presentation, outcomes: Mapping[str, Outcome], title: str | None) -> str:
    """Put any verdict first, since the summary of a CI job may be cut short."""
    columns, notes = shown.excerpt(None)
    heading = [f"## {render.as_markdown_text(printable(title))}"] if title else []
    if not outcomes:
        return "\n\n".join(
            [*heading, render.as_markdown(columns), *map(render.as_markdown_text, notes)]
        )
    lines = []
    for requirement, outcome in failures_first(outcomes):
        mark = "❌" if outcome.n_failures else "✅"
        lines.append(f"- {mark} {outcome.summary(f'`{printable(requirement)}`')}")
        lines += [f"  - {render.as_markdown_text(own)}" for own in outcome.sentences()]
    cautions = (render.as_markdown_text(printable(own)) for own in shown.cautions())
    verdict = f"**{headline(outcomes)}**", "\n".join(lines), *cautions
    return "\n\n".join([*heading, *verdict, render.as_markdown(columns)])


def write_slices(found: Slices, style: str) -> None:
    """Write the findings of a search in one of the formats."""
    rows, (summary, *notes) = rows_of(found), sentences_of(found)
    _prepare_for(style)
    if style == "json":
        conditions = ([[*c[:2], c[2] and segment_name(c[2])] for c in s.conditions] for s in found)
        slices = [row | {"conditions": own} for row, own in zip(rows, conditions, strict=True)]
        about = {name: value for name, value in vars(found).items() if not name.startswith("_")}
        text = exports.as_json({"slices": slices} | about)
    elif style == "csv":
        text = exports.as_csv(rows) if rows else ",".join(["slice", *FIELDS])
        for note in (summary, *notes):
            tell(note)
    elif style == "markdown":
        summary, *notes = map(render.as_markdown_text, [summary, *notes])
        text = "\n\n".join(
            [summary, *([render.as_markdown(columns_of(found))] if rows else []), *notes]
        )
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

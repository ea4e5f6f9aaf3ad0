"""What the outputs show of a report: its rows, and the sentences around them."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.keys import printable
from fastmetrics._io.batches import Dropped
from fastmetrics._kernels.layout import Array
from fastmetrics._locations.writing import atomic_write
from fastmetrics._report import page, render
from fastmetrics._report.long_form import LongForm
from fastmetrics._report.origin import Origin
from fastmetrics._report.outcomes import GateRecord
from fastmetrics._report.requirements import Requirement
from fastmetrics._report.rounding import level_percent, rounded_percent
from fastmetrics._report.rows import ReportRows
from fastmetrics._report.table import Row
from fastmetrics._report.titles import with_hours_in_full
from fastmetrics._report.wording import of_interval_rules

_FIRST_ROWS, _LAST_ROWS = 20, 10
_ROWS_AT_ONCE = 2048
_NO_INTERVALS = "This report has no confidence intervals, so the verdict does not allow for chance."


class Presentation(NamedTuple):
    """A report as it stands at one moment."""

    rows: ReportRows
    gate: GateRecord
    origin: Origin | None
    dropped: Dropped
    dropped_share: float
    skipped_rows: int

    def rows_in_parts(self) -> Iterator[list[Row]]:
        """Yield all rows to print, so few at a time that they take little memory."""
        return map(self.rows.shown, _parts(self.rows.size))

    def long_rows_in_parts(self) -> Iterator[list[Row]]:
        """Do the same for `Report.to_long`."""
        table = self.rows.table
        return (LongForm.of(table.select(which)).rows() for which in _parts(len(table.group)))

    def excerpt(self, most: int | None, advice: str = "") -> tuple[render.Columns, list[str]]:
        """Round the rows, or the first and last of more than `most`; and add the notes."""
        n_total, notes, counts = self.rows.size, self.notes(), self.rows.table.counts
        if not n_total:
            return {}, ["This report has no rows", *notes]
        if most is None or n_total <= most:
            return render.for_reading(self._to_print(np.arange(n_total)), counts), notes
        shown = np.r_[:_FIRST_ROWS, n_total - _LAST_ROWS : n_total]
        notes.insert(0, f"{n_total - len(shown):,} of {n_total:,} rows are not shown{advice}")
        return render.for_reading(self._to_print(shown), counts, _FIRST_ROWS), notes

    def notes(self) -> list[str]:
        """Return what to say beneath the rows."""
        notes = []
        if n_dropped := self.dropped.n_rows:
            causes = f" ({self._lacking()})" if self.dropped.by_column else ""
            notes.append(f"Input rows dropped for missing values: {n_dropped:,}{causes}")
        if self.skipped_rows:
            notes.append(f"Rows skipped by where: {self.skipped_rows:,}")
        return [*notes, *self.gate.notes]

    def cautions(self) -> list[str]:
        """Return what the reader of a verdict must know: how sure it is, and what it leaves out."""
        cautions = self._on_intervals()
        if n_dropped := self.dropped.n_rows:
            dropped = f"{rounded_percent(self.dropped_share)} of the input rows ({n_dropped:,})"
            causes = f": {self._lacking()}" if self.dropped.by_column else ""
            cautions.append(f"{dropped} were dropped for missing values{causes}.")
        return [*cautions, *self.not_judged()]

    def not_judged(self) -> list[str]:
        """Return a sentence on each set of segments that no requirement has seen."""
        return [*(self.origin.vanished() if self.origin else []), *self.gate.not_judged.values()]

    def write_page(self, path: str | os.PathLike[str], options: page.PageOptions) -> None:
        """Do as `Report.to_html`."""
        cautions, table = self.cautions(), self.rows.table
        if (n_rows := self.rows.size) != (n_total := len(table.group)):
            cautions.append(
                f"rows was edited: requirements saw {n_rows:,} rows, of the {n_total:,} here"
            )
        content = page.page_of(table, self.gate.outcomes, cautions, self.origin, options)
        with atomic_write(path) as file:
            file.write(content.encode())

    def _to_print(self, which: Array) -> list[Row]:
        return with_hours_in_full(self.rows.table, self.rows.shown(which))

    def _on_intervals(self) -> list[str]:
        if not (level := self.rows.table.level):
            has_judged = any(own.n_judged for own in self.gate.outcomes.values())
            return [_NO_INTERVALS] if has_judged else []
        plan = self.origin.scope.sets.plan if self.origin else None
        units = " and ".join(plan.units) if plan else ""
        sentences = [f"Ranges in brackets are {level_percent(level)} confidence intervals."]
        rate, tested = self.gate.false_alarms or (None, level)
        if tested != level:
            sentences.append(f"Those in the verdict are {level_percent(tested)} intervals.")
        sentences += of_interval_rules(list(map(Requirement.parse, self.gate.outcomes)), rate)
        if units:
            sentences.append(
                f"The intervals take into account that rows with the same {units} are alike."
            )
        return [" ".join(sentences)]

    def _lacking(self) -> str:
        return ", ".join(f"{n:,} lack {printable(c)}" for c, n in self.dropped.by_column.items())


def _parts(n_rows: int) -> Iterator[Array]:
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        yield np.arange(start, min(start + _ROWS_AT_ONCE, n_rows))

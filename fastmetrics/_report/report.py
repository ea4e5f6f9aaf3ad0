"""A table of metrics."""

import html
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.errors import caution
from fastmetrics._inputs.keys import printable
from fastmetrics._inputs.options import check_count, check_title
from fastmetrics._io.batches import Dropped
from fastmetrics._kernels.layout import Array
from fastmetrics._locations.writing import atomic_write
from fastmetrics._report import flat_names, frames, gates, page, render, selection
from fastmetrics._report.gates import CheckResult
from fastmetrics._report.long_form import LongForm
from fastmetrics._report.outcomes import Outcome
from fastmetrics._report.panels import Origin
from fastmetrics._report.requirements import (
    Requirement,
    RequirementError,
    describe_failures,
)
from fastmetrics._report.rounding import counted, level_percent, percent, rounded_percent
from fastmetrics._report.table import ALL_ROWS, Row, Table
from fastmetrics._report.wording import Narrator

_PRINTED_ROWS, _FIRST_ROWS, _LAST_ROWS = 100, 20, 10
_ROWS_AT_ONCE = 2048


class Report:
    """Metrics by model and segment, as `Evaluation.report` returns them.

    The rows that are about all the data come first, and then the segments in order. An undefined
    value is NaN. A long report prints its first and last rows.

    Attributes
    ----------
    dropped_rows : int
        How many input rows `missing` left out.
    dropped_by_column : dict
        How many of those lacked each column. A row may lack several.
    dropped_share : float
        Their share of all input rows that were read. A requirement may name it.
    skipped_rows : int
        How many rows of the report `where` left out.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> data = {"y": [1, 2, 3], "e": [1, 2, 5], "shop": ["a", "a", "b"]}
    >>> report = fm.evaluate(data, truth="y", estimate="e", by="shop", metrics=["mae"]).report()
    >>> report.columns["mae"].round(2)
    array([0.67, 0.  , 2.  ])
    >>> report.rows[-1]
    {'model': 'e', 'segment': 'b', 'n_rows': 1, 'mae': 2.0}
    """

    __module__ = "fastmetrics"  # pickles name it there

    _origin: Origin | None = None
    _outcomes: Mapping[str, Outcome] = {}  # of each requirement that has been checked
    _gate_notes: Sequence[str] = ()  # of the last check that had `false_alarms`
    _false_alarms: tuple[float, float] | None = None  # its rate, and the level that it tested
    _not_judged: Mapping[str, str] = {}  # a sentence on the rows that each step has left out

    def __init__(self, table: Table, dropped: Dropped, origin: Origin | None = None) -> None:
        self._table, self.dropped_rows, self.skipped_rows = table, dropped.n_rows, 0
        self.dropped_share, self._origin = _share(dropped.n_rows, table), origin
        self.dropped_by_column = dict(dropped.by_column)

    @cached_property
    def rows(self) -> list[Row]:
        """A flat dict for each row, built when first read."""
        return self._table.rows()

    @property
    def columns(self) -> dict[str, Array]:
        """A read-only NumPy array for each field of `rows` but `segment`."""
        views = {name: column.view() for name, column in self._table.columns.items()}
        for view in views.values():
            view.flags.writeable = False
        return views

    def to_pandas(self) -> Any:
        """Return a pandas frame, with a column for each `by` key that is null for all rows."""
        return frames.to_pandas(self._table)

    def to_polars(self) -> Any:
        """Do as `to_pandas` for Polars. A value that is undefined, or has no meaning, is null."""
        return frames.to_polars(self._table)

    def to_arrow(self) -> Any:
        """Do as `to_pandas` for Arrow. A value that is undefined, or has no meaning, is null."""
        return frames.to_arrow(self._table)

    def to_long(self) -> Any:
        """Return an Arrow table with one number in each row, so that the tables of all runs append.

        Its columns are always `model`, `breakdown`, `segment`, `label` and `field`, which are text,
        and `value`, `low` and `high`. What is undefined, or does not apply, is null.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> data = {"y": [1, 2], "e": [1, 5], "shop": ["a", "b"]}
        >>> report = fm.evaluate(data, truth="y", estimate="e", by="shop", metrics="mae").report()
        >>> report.to_long().select(["breakdown", "segment", "field", "value"]).to_pylist()[-1]
        {'breakdown': 'shop', 'segment': 'b', 'field': 'mae', 'value': 3.0}
        """
        return LongForm.of(self._table).to_arrow()

    def to_flat(self) -> dict[str, float]:
        """Return a dict from name to number, as MLflow and other trackers take it.

        The names are distinct, and hold only ASCII letters, digits and ``_-./``. Undefined values
        are left out.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> data = {"y": [1, 2], "e": [1, 5], "shop": ["a", "b"]}
        >>> report = fm.evaluate(data, truth="y", estimate="e", by="shop", metrics="mae").report()
        >>> flat = report.to_flat()
        >>> flat["e/mae"], flat["e/shop.b/mae"]
        (1.5, 3.0)
        """
        return flat_names.to_flat(self._table)

    def to_html(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write one page that holds all it needs, to send or to keep. It needs Matplotlib.

        The page opens with the outcome of each requirement that `require` has checked, met or not.
        The models, any trend, the worst segments and the curves follow.

        Parameters
        ----------
        path : path-like or URL
            A failed write leaves an old file as it was.
        title : str, optional
            The page's heading. By default it names the models.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> import pathlib, tempfile
        >>> report = fm.evaluate({"y": [0, 1], "p": [0.2, 0.9]}, truth="y", score="p").report()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     report.require("roc_auc>=0.9").to_html(pathlib.Path(folder, "report.html"))
        """
        write_page(self, path, page.PageOptions(check_title(title)))

    def where(self, *conditions: str) -> "Report":
        """Return the rows that meet every condition, and those that are about all the data.

        A condition is written as for `require`. The rows left out count in `skipped_rows`.
        A row stays if its baseline meets the condition, so that a segment whose positives have
        vanished is still judged.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> data = {"y": [0, 1, 1], "p": [0.2, 0.9, 0.4], "shop": list("aab")}
        >>> evaluation = fm.evaluate(data, truth="y", score="p", by="shop", metrics="roc_auc")
        >>> evaluation.report().where("n_rows>=2").require("roc_auc>0.9")
        model  segment  n_rows  roc_auc
        p      (all)         3   1.0000
        p      a             2   1.0000
        Rows skipped by where: 1
        """
        kept = selection.meeting(self._table, list(map(Requirement.parse, conditions)))
        report = self._some(kept, len(self._table.group) - len(kept))
        if len(skipped := np.delete(np.arange(len(self._table.group)), kept)):
            rule = " and ".join(conditions)
            count, names = counted(len(skipped), "case"), _narrator(self).listing(skipped)
            sentence = f"Skipped by the condition {rule}, and so not judged ({count}): {names}."
            report._not_judged = {**self._not_judged, rule: sentence}
        if has_segments(self) and not has_segments(report) and len(kept):
            caution("where skips every segment, so only all rows together are judged")
        return report

    def worst(self, metric: str, n: int = 10) -> "Report":
        """Return the worst segments of each model, the very worst first.

        Segments that are worse than all rows together come first. With `ci`, they are in the order
        of the better end of their 95% interval, whatever the report's level, so that small ones do
        not lead by chance. What is undefined comes last. Without segments, the rows that are about
        all the data remain.

        Parameters
        ----------
        metric : str
            A metric of this report, or its change.
        n : int
            How many for each model.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> data = {"y": [1, 2, 3], "e": [2, 5, 3], "shop": list("abc")}
        >>> evaluation = fm.evaluate(data, truth="y", estimate="e", by="shop", metrics="mae")
        >>> [row["segment"] for row in evaluation.report().worst("mae", n=2).rows]
        ['b', 'a']
        """
        n = check_count("n", n, 1)
        return self._some(selection.worst(self._table, metric, n), 0)

    def _some(self, which: Array, n_skipped: int) -> "Report":
        dropped = Dropped(self.dropped_rows, self.dropped_by_column)
        report = Report(self._table.select(which), dropped, self._origin)
        report._gate_notes, report._not_judged = self._gate_notes, self._not_judged
        report._false_alarms = self._false_alarms
        report.dropped_share, report._outcomes = self.dropped_share, self._outcomes
        report.skipped_rows = self.skipped_rows + n_skipped
        return report

    def check(self, *requirements: str, false_alarms: float | None = None) -> CheckResult:
        """Say whether every row meets every requirement, and which rows do not.

        A value that `max_bins` has left uncertain must meet it throughout its bounds. A row is
        spared where the field has no meaning, as a change has none for the baseline itself. A
        requirement that no row is left to meet raises `ValueError`.

        Parameters
        ----------
        *requirements : str
            Each is a field, a comparison and a number, such as ``"roc_auc_change_high>-0.005"``.
        false_alarms : float, optional
            The share of healthy runs that may fail. The ends of the intervals are then computed
            again, at the level that allows for the number of rows. It needs `resample` and `ci`.

        Returns
        -------
        CheckResult
            It has `passed`, a dict for each of the `failures`, the `level` that was tested, and the
            number of rows that were `unjudged` for lack of an interval.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> report = fm.evaluate({"y": [0, 1], "p": [0.9, 0.2]}, truth="y", score="p").report()
        >>> report.check("roc_auc >= 0.9").failures
        [{'requirement': 'roc_auc >= 0.9', 'model': 'p', 'segment': None, 'value': 0.0}]
        """
        return judge(self, list(map(Requirement.parse, requirements)), false_alarms).result

    def require(self, *requirements: str, false_alarms: float | None = None) -> Self:
        """Do as `check`, but raise `RequirementError` for a failure, and else return this report.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> report = fm.evaluate({"y": [0, 1], "p": [0.2, 0.9]}, truth="y", score="p").report()
        >>> report.require("roc_auc >= 0.9").rows[0]["roc_auc"]
        1.0
        """
        verdicts = judge(self, list(map(Requirement.parse, requirements)), false_alarms)
        if failures := describe_failures(verdicts.each):
            notes = self._gate_notes if false_alarms is not None else []
            error = RequirementError("\n".join([*failures, *notes]))
            error.result = verdicts.result
            raise error
        return self

    def __repr__(self) -> str:
        columns, notes = excerpt(self, _PRINTED_ROWS)
        return "\n".join([render.as_text(columns), *notes] if columns else notes)

    def _repr_html_(self) -> str:
        columns, notes = excerpt(self, _PRINTED_ROWS)
        table = render.as_html(columns) if columns else ""
        return table + "".join(f"<p>{html.escape(note)}</p>" for note in notes)

    def __getstate__(self) -> dict[str, Any]:
        others = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        outcomes = {text: tuple(own) for text, own in self._outcomes.items()}
        return others | {
            "lines": self._table.to_pickle(),
            "outcomes": outcomes,
            "notes": self._gate_notes,
            "not_judged": self._not_judged,
            "false_alarms": self._false_alarms,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = state.pop("lines", None)  # the oldest pickles hold `rows` instead
        self._outcomes = {text: Outcome(*own) for text, own in state.pop("outcomes", {}).items()}
        self._gate_notes = state.pop("notes", ())
        self._not_judged = state.pop("not_judged", {})
        self._false_alarms = state.pop("false_alarms", None)
        vars(self).update({"dropped_by_column": {}} | state)
        self._table = Table.from_pickle(saved) if saved else Table.of_rows(self.rows)
        vars(self).setdefault("skipped_rows", 0)
        vars(self).setdefault("dropped_share", _share(self.dropped_rows, self._table))


def _share(n_dropped: int, table: Table) -> float:
    return n_dropped / (n_dropped + int(table.columns["n_rows"][:1].sum())) if n_dropped else 0.0


def table_of(report: Report) -> Table:
    """Return what a report holds."""
    return report._table


def thresholds_of(report: Report) -> Mapping[str, float]:
    """Return where each model's scores were cut."""
    return report._origin.thresholds if report._origin else {}


def write_page(report: Report, path: str | os.PathLike[str], options: page.PageOptions) -> None:
    """Do as `Report.to_html`."""
    cautions, n_rows, n_total = cautions_of(report), _rows_of(report).size, len(report._table.group)
    if n_rows != n_total:
        cautions.append(
            f"rows was edited: requirements saw {n_rows:,} rows, of the {n_total:,} here"
        )
    content = page.page_of(report._table, report._outcomes, cautions, report._origin, options)
    with atomic_write(path) as file:
        file.write(content.encode())


def cautions_of(report: Report) -> list[str]:
    """Return what the reader of a verdict must know: how sure it is, and what it leaves out."""
    cautions = _on_intervals(report)
    if report.dropped_rows:
        dropped = (
            f"{rounded_percent(report.dropped_share)} of the input rows ({report.dropped_rows:,})"
        )
        causes = f": {_lacking(report)}" if report.dropped_by_column else ""
        cautions.append(f"{dropped} were dropped for missing values{causes}.")
    return [*cautions, *report._not_judged.values()]


def _on_intervals(report: Report) -> list[str]:
    if not (level := report._table.level):
        return []
    plan = report._origin.scope.sets.plan if report._origin else None
    units = " and ".join(plan.units or plan.average_over) if plan and plan.resample else ""
    sentences = [f"Ranges in brackets are {level_percent(level)} confidence intervals."]
    if report._false_alarms:
        rate, tested = report._false_alarms
        if tested != level:
            sentences.append(f"Those in the verdict are {level_percent(tested)} intervals.")
        sentences.append(f"If nothing is worse, they show harm in at most {percent(rate)} of runs.")
    if units:
        sentences.append(f"The intervals allow for the rows of one {units} being alike.")
    return [" ".join(sentences)]


def _lacking(report: Report) -> str:
    return ", ".join(f"{n:,} lack {printable(c)}" for c, n in report.dropped_by_column.items())


def _narrator(report: Report) -> Narrator:
    if not (origin := report._origin):
        return Narrator(report._table)
    baseline, reference = (
        printable(own) if own else None
        for own in (origin.options.baseline, origin.options.reference)
    )
    recipes = origin.options.recipes(origin.scope.sets.plan)
    return Narrator(
        report._table, baseline, reference, {n for n, own in recipes.items() if own.steps}
    )


def has_segments(report: Report) -> bool:
    """Say whether any row is of a segment."""
    return bool((report._table.group != ALL_ROWS).any())


def _built_rows(report: Report) -> list[Row] | None:
    """Return `rows` if they were read. The user may have changed them, so they then count."""
    rows: list[Row] | None = vars(report).get("rows")
    return rows


def _rows_of(report: Report) -> gates.ReportRows:
    return gates.ReportRows(report._table, _built_rows(report))


def judge(
    report: Report, requirements: Sequence[Requirement], false_alarms: float | None
) -> gates.Verdicts:
    """Check each requirement on every row. The report remembers how that went."""
    rows, narrator = _rows_of(report), _narrator(report)
    verdicts = gates.judge(rows, requirements, report.dropped_share, false_alarms, narrator)
    report._outcomes = {**report._outcomes, **verdicts.outcomes}
    report._table = report._table._replace(failed={**report._table.failed, **verdicts.failed})
    if false_alarms is not None and verdicts.level is not None:
        report._false_alarms = false_alarms, verdicts.level
        report._gate_notes = [
            f"Requirements allow false alarms in {100 * false_alarms:g}% of runs, and were tested "
            f"at the level {verdicts.level:.6g}",
            f"Rows not judged, for too little data to give an interval: {len(verdicts.unjudged):,}",
        ]
    if n_unjudged := len(verdicts.unjudged):
        names = narrator.listing(rows.places[verdicts.unjudged])
        sentence = f"Not judged, for too little data ({counted(n_unjudged, 'case')}): {names}."
        report._not_judged = {**report._not_judged, "false_alarms": sentence}
    return verdicts


def at_level(report: Report, level: float) -> Report:
    """Return a report that shows the intervals of another level."""
    twin, table = report._some(np.arange(len(report._table.group)), 0), report._table
    twin._table = twin._table.at_level(level, table.ends)
    twin._origin = report._origin and report._origin.at_level(level)
    return twin


def worst_and_failing(report: Report, field: str, n: int, failing: Array) -> Report:
    """Do as `Report.worst` for a report whose rows were not read, and add some that fail."""
    which = np.concatenate([selection.worst(report._table, field, n), failing])
    return report._some(selection.first_of_each(which), 0)


def _shown_rows(report: Report, which: Array) -> list[Row]:
    rows, table = _rows_of(report).some(which), report._table
    if not table.blank:
        return rows
    return table.with_blanks(rows, which if _built_rows(report) is None else table.places_of(rows))


def _parts(n_rows: int) -> Iterator[Array]:
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        yield np.arange(start, min(start + _ROWS_AT_ONCE, n_rows))


def rows_in_parts(report: Report) -> Iterator[list[Row]]:
    """Yield all rows to print, so few at a time that they take little memory."""
    for which in _parts(_rows_of(report).size):
        yield _shown_rows(report, which)


def long_rows_in_parts(report: Report) -> Iterator[list[Row]]:
    """Do the same for `Report.to_long`."""
    table = report._table
    for which in _parts(len(table.group)):
        yield LongForm.of(table.select(which)).rows()


def notes_of(report: Report) -> list[str]:
    """Return what to say beneath the rows."""
    notes = []
    if report.dropped_rows:
        causes = f" ({_lacking(report)})" if report.dropped_by_column else ""
        notes.append(f"Input rows dropped for missing values: {report.dropped_rows:,}{causes}")
    if report.skipped_rows:
        notes.append(f"Rows skipped by where: {report.skipped_rows:,}")
    return [*notes, *report._gate_notes]


def excerpt(report: Report, most: int | None, advice: str = "") -> tuple[render.Columns, list[str]]:
    """Round the rows, or the first and last if there are more than `most`; and add the notes."""
    n_total, notes, counts = _rows_of(report).size, notes_of(report), report._table.counts
    if not n_total:
        return {}, ["This report has no rows", *notes]
    if most is None or n_total <= most:
        return render.for_reading(_shown_rows(report, np.arange(n_total)), counts), notes
    shown = np.r_[:_FIRST_ROWS, n_total - _LAST_ROWS : n_total]
    notes.insert(0, f"{n_total - len(shown):,} of {n_total:,} rows are not shown{advice}")
    return render.for_reading(_shown_rows(report, shown), counts, _FIRST_ROWS), notes

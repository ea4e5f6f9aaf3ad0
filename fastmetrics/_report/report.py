"""The public `Report`, and the functions by which the command and the plots reach into it."""

import html
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.errors import caution
from fastmetrics._inputs.options import check_count, check_title
from fastmetrics._io.batches import Dropped
from fastmetrics._kernels.layout import Array
from fastmetrics._report import flat_names, frames, gates, page, render, selection
from fastmetrics._report.gates import CheckResult
from fastmetrics._report.long_form import LongForm
from fastmetrics._report.origin import Origin
from fastmetrics._report.outcomes import GateRecord
from fastmetrics._report.presentation import Presentation
from fastmetrics._report.requirements import (
    Requirement,
    RequirementError,
    describe_failures,
)
from fastmetrics._report.rows import ReportRows
from fastmetrics._report.table import ALL_ROWS, Row, Table
from fastmetrics._report.wording import Narrator

_PRINTED_ROWS = 100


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
    _gate = GateRecord()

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
        presentation_of(self).write_page(path, page.PageOptions(check_title(title)))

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
            names = _narrator(self).listing(skipped)
            report._gate = self._gate.with_skipped(conditions, len(skipped), names)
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
        report.dropped_share, report._gate = self.dropped_share, self._gate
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
            notes = self._gate.notes if false_alarms is not None else []
            error = RequirementError("\n".join([*failures, *notes]))
            error.result = verdicts.result
            raise error
        return self

    def __repr__(self) -> str:
        columns, notes = presentation_of(self).excerpt(_PRINTED_ROWS)
        return "\n".join([render.as_text(columns), *notes] if columns else notes)

    def _repr_html_(self) -> str:
        columns, notes = presentation_of(self).excerpt(_PRINTED_ROWS)
        table = render.as_html(columns) if columns else ""
        return table + "".join(f"<p>{html.escape(note)}</p>" for note in notes)

    def __getstate__(self) -> dict[str, Any]:
        others = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        return others | {"lines": self._table.to_pickle()} | self._gate.to_pickle()

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = state.pop("lines", None)  # the oldest pickles hold `rows` instead
        self._gate = GateRecord.taken_from(state)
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


def has_segments(report: Report) -> bool:
    """Say whether any row is of a segment."""
    return bool((report._table.group != ALL_ROWS).any())


def presentation_of(report: Report) -> Presentation:
    """Return what the outputs show."""
    dropped = Dropped(report.dropped_rows, report.dropped_by_column)
    return Presentation(
        _rows_of(report),
        report._gate,
        report._origin,
        dropped,
        report.dropped_share,
        report.skipped_rows,
    )


def _rows_of(report: Report) -> ReportRows:
    return ReportRows(report._table, vars(report).get("rows"))


def _narrator(report: Report) -> Narrator:
    return report._origin.narrator(report._table) if report._origin else Narrator(report._table)


def judge(
    report: Report, requirements: Sequence[Requirement], false_alarms: float | None
) -> gates.Verdicts:
    """Check each requirement on every row. The report remembers how that went."""
    rows, narrator = _rows_of(report), _narrator(report)
    verdicts = gates.judge(rows, requirements, report.dropped_share, false_alarms, narrator)
    gate = report._gate._replace(outcomes={**report._gate.outcomes, **verdicts.outcomes})
    if false_alarms is not None and verdicts.level is not None:
        unjudged = verdicts.unjudged
        names = narrator.listing(rows.places[unjudged]) if len(unjudged) else ""
        gate = gate.with_false_alarms(false_alarms, verdicts.level, len(unjudged), names)
    report._gate = gate
    report._table = report._table._replace(failed={**report._table.failed, **verdicts.failed})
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

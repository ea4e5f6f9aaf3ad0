"""Judges the rows of a report by some requirements, perhaps at a given rate of false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.errors import caution, warn_of_unused
from fastmetrics._inputs.options import check_false_alarms
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import Field
from fastmetrics._report.requirements import DROPPED_SHARE, Requirement
from fastmetrics._report.table import Row, Table


@dataclass(frozen=True)
class CheckResult:
    """What `Report.check` returns. It is true if every requirement was met.

    Attributes
    ----------
    passed : bool
    failures : list of dict
        One for each requirement and row that fails, with the `requirement`, the fields that name
        the row, and the `value` that was judged.
    level : float or None
        The confidence level that was tested. It is None if the report has no intervals.
    unjudged : int
        Under `false_alarms`, the rows that passed only because they have no interval.
    """

    passed: bool
    failures: list[Row]
    level: float | None
    unjudged: int = 0

    def __bool__(self) -> bool:
        return self.passed


class Verdicts(NamedTuple):
    """The outcome of each requirement as JSON shows it, and the places of the rows that fail."""

    each: list[Row]
    failing: Array
    level: float | None
    unjudged: int

    @property
    def result(self) -> CheckResult:
        """What a user is shown of it."""
        pairs = ((own["requirement"], failure) for own in self.each for failure in own["failures"])
        failures = [{"requirement": text} | failure for text, failure in pairs]
        return CheckResult(not failures, failures, self.level, self.unjudged)


class ReportRows:
    """A report's table, or its `rows` once those are read, since a user may have edited them."""

    def __init__(self, table: Table, edited: list[Row] | None) -> None:
        self.table, self.edited = table, edited
        self.size = len(table.group if edited is None else edited)
        self.fields = edited[0] if edited else table.columns

    @cached_property
    def places(self) -> Array:
        """The place of each row in the table, or -1 if the user has added or renamed it."""
        return np.arange(self.size) if self.edited is None else self.table.places_of(self.edited)

    def column(self, name: str) -> Array:
        """Return one field."""
        rows = self.edited
        return self.table.columns[name] if rows is None else np.array([row[name] for row in rows])

    def some(self, which: Array) -> list[Row]:
        """Return the rows at some places."""
        rows = self.edited
        return self.table.rows(which) if rows is None else [rows[i] for i in which.tolist()]

    def take(self, name: str, array: Array) -> Array:
        """Return what the table has for each row, beside a field."""
        if (self.places < 0).any():
            raise ValueError(
                f"rows were added or renamed, so the ranges of {name} no longer fit them"
            )
        return array.take(self.places)

    def judged(self, requirement: Requirement) -> Array:
        """Mark the rows on which a requirement's field has a meaning."""
        requirement.check_name([*self.fields, DROPPED_SHARE])
        name, marks = requirement.metric, np.ones(self.size, bool)
        if name in self.table.blank:
            values, places = self.column(name), self.places
            marks = ~(self.table.blank[name][places] & (places >= 0) & (values != values))
        if not marks.any():
            raise ValueError(
                f"{requirement.text!r} has no row to judge, since {name} has a meaning on none of "
                f"the {self.size:,} that are left; check it before where or worst leaves them out"
            )
        return marks


def judge(
    rows: ReportRows,
    requirements: Sequence[Requirement],
    dropped_share: float,
    false_alarms: float | None,
) -> Verdicts:
    """Check each requirement on every row.

    Under `false_alarms`, the requirements that look for harm share that rate by Bonferroni's rule.
    One that asks for proof gets the whole rate, since all its rows must pass at once by chance.
    """
    judged = {own: rows.judged(own) for own in requirements if own.metric != DROPPED_SHARE}
    level, levels = rows.table.level, dict[Requirement, float]()
    if false_alarms is not None:
        level, levels = _levels(rows.table, judged, check_false_alarms(false_alarms))
    each, failing, unjudged = [], [np.empty(0, np.int64)], np.zeros(rows.size, bool)
    for requirement in requirements:
        if (name := requirement.metric) == DROPPED_SHARE:
            fails = requirement.failing(np.array(dropped_share), None)
            each.append(requirement.verdict([({name: dropped_share}, None)] * int(fails)))
            continue
        values, table, marks = rows.column(name), rows.table, judged[requirement]
        if requirement in levels:
            table = table.at_level(levels[requirement], [estimate := Field.parse(name).at(None)])
            values = rows.take(name, table.columns[name])
            if requirement.looks_for_harm:
                spared = marks & np.isnan(values) & ~np.isnan(rows.column(estimate).astype(float))
                spared &= rows.column("n_rows") > 0
                marks, unjudged = marks & ~spared, unjudged | spared
                if not marks.any():
                    caution(f"{requirement.text!r} has judged no row, since none has an interval")
        bounds = table.bounds.get(name)
        bounds = bounds and (rows.take(name, bounds[0]), rows.take(name, bounds[1]))
        scale = requirement.scale(rows.fields, rows.column)
        failing.append(which := np.flatnonzero(requirement.failing(values, bounds, scale) & marks))
        ends = np.column_stack(bounds)[which].tolist() if bounds else [[0, 0]] * len(which)
        found = zip(rows.some(which), values[which].tolist(), strict=True)
        shown = (row | {name: value} if requirement in levels else row for row, value in found)
        ranges = ([least, most] if least < most else None for least, most in ends)
        each.append(requirement.verdict(zip(shown, ranges, strict=True)))
    return Verdicts(each, np.concatenate(failing), level, int(np.count_nonzero(unjudged)))


def _levels(
    table: Table, judged: dict[Requirement, Array], rate: float
) -> tuple[float, dict[Requirement, float]]:
    """Return the highest level, and that of each requirement on an end of an interval."""
    if not table.is_resampled or table.level is None:
        raise ValueError(
            "false_alarms needs a report with resampled intervals: give evaluate resample and "
            "report ci, and check the report before it is pickled"
        )
    on_ends = [own for own in judged if Field.parse(own.metric).is_interval_end]
    if not on_ends:
        warn_of_unused("false_alarms", rate, "unless a requirement names a _low or a _high end")
    n_tests = sum(int(np.count_nonzero(judged[own])) for own in on_ends if own.looks_for_harm)
    shared = 1 - 2 * rate / max(n_tests, 1)
    return shared, {own: shared if own.looks_for_harm else 1 - 2 * rate for own in on_ends}

"""Judges the rows of a report by some requirements, perhaps at a given rate of false alarms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics._estimates.estimate import Bounds
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.errors import caution, warn_of_unused
from fastmetrics._inputs.options import check_false_alarms
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import Field, interval_names
from fastmetrics._report.outcomes import N_EXAMPLES, Outcome
from fastmetrics._report.requirements import DROPPED_SHARE, Requirement
from fastmetrics._report.selection import with_meaning
from fastmetrics._report.table import ALL_ROWS, Row, Table
from fastmetrics._report.wording import Narrator, of_dropped_share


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
    unjudged: Array  # the places of the rows that passed only because they have no interval
    outcomes: dict[str, Outcome]
    failed: dict[str, Array]  # as for `Table`

    @property
    def result(self) -> CheckResult:
        """What a user is shown of it."""
        pairs = ((own["requirement"], failure) for own in self.each for failure in own["failures"])
        failures = [{"requirement": text} | failure for text, failure in pairs]
        return CheckResult(not failures, failures, self.level, len(self.unjudged))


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

    def marks_in_table(self, which: Array) -> Array:
        """Mark the table's places of some rows."""
        marks, places = np.zeros(len(self.table.group), bool), self.places[which]
        marks[places[places >= 0]] = True
        return marks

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
    narrator: Narrator,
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
    outcomes, failed = dict[str, Outcome](), dict[str, Array]()
    for requirement in requirements:
        if (name := requirement.metric) == DROPPED_SHARE:
            fails = requirement.failing(np.array(dropped_share), None)
            each.append(requirement.verdict([({name: dropped_share}, None)] * int(fails)))
            sentence = of_dropped_share(dropped_share, requirement)
            outcomes[requirement.text] = Outcome(int(fails), [sentence])
            continue
        values, table, marks = rows.column(name), rows.table, judged[requirement]
        estimate, own_level = Field.parse(name).at(None), levels.get(requirement, level)
        tested = {}
        if false_alarms is not None and own_level and estimate in table.ends:
            table = table.at_level(own_level, [estimate])
            tested = {end: rows.take(end, table.columns[end]) for end in interval_names(estimate)}
        if requirement in levels:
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
        each.append(requirement.verdict(_as_tested(rows, which, tested, bounds)))
        examples = _examples(rows, which, marks, np.abs(values.astype(float) - requirement.limit))
        found = _as_tested(rows, examples, tested, bounds)
        odd_level = None if own_level == level else own_level
        sentences = [narrator.sentence(row, requirement, own, odd_level) for row, own in found]
        outcomes[requirement.text] = Outcome(len(which), sentences, int(np.count_nonzero(marks)))
        failed[requirement.text] = rows.marks_in_table(which)
    places = np.flatnonzero(unjudged)
    return Verdicts(each, np.concatenate(failing), level, places, outcomes, failed)


def _as_tested(
    rows: ReportRows, which: Array, tested: dict[str, Array], bounds: Bounds | None
) -> Iterator[tuple[Row, list[float] | None]]:
    """Yield some rows with the ends that were tested, and any range that `max_bins` leaves."""
    fields = {name: own[which].tolist() for name, own in tested.items()}
    ranges = np.column_stack([end[which] for end in bounds]).tolist() if bounds else []
    for index, row in enumerate(rows.some(which)):
        is_open = ranges and ranges[index][0] < ranges[index][1]
        ends = {name: values[index] for name, values in fields.items()}
        yield row | ends if ends else row, ranges[index] if is_open else None


def _examples(rows: ReportRows, failing: Array, judged: Array, distances: Array) -> Array:
    """Choose the rows to put in words: all input rows if they fail, and then the worst others."""
    if not len(failing):
        return np.flatnonzero(judged)[:1]
    is_segment = rows.table.group[rows.places[failing]] != ALL_ROWS
    is_class = ~with_meaning(rows.table, "model")[rows.places[failing]]
    return failing[np.lexsort([-distances[failing], is_segment | is_class])[:N_EXAMPLES]]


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

"""Judges the rows of a report by some requirements, perhaps at a given rate of false alarms."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fastmetrics._estimates.estimate import Bounds
from fastmetrics._inputs.errors import caution, warn_of_unused
from fastmetrics._inputs.options import check_false_alarms
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import Field, interval_names
from fastmetrics._report.outcomes import N_EXAMPLES, Outcome
from fastmetrics._report.requirements import DROPPED_SHARE, Requirement
from fastmetrics._report.rows import ReportRows
from fastmetrics._report.selection import with_meaning
from fastmetrics._report.table import ALL_ROWS, Row, Table
from fastmetrics._report.wording import Narrator, of_dropped_share

# By direction: the comparison that limits harm, the other one, and the end that shows harm.
_SIDES: dict[str, tuple[str, str, Literal["high", "low"]]] = {
    "higher": (">", "<", "high"),
    "lower": ("<", ">", "low"),
}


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
    """How each of some requirements went."""

    each: list[Row]  # as JSON shows them
    level: float | None
    unjudged: Array  # the places of the rows that passed only because they have no interval
    outcomes: dict[str, Outcome]
    failed: dict[str, Array]  # as for `Table`

    @property
    def failing(self) -> Array:
        """The places in the table of the rows that fail, for one requirement after another."""
        return np.concatenate([np.empty(0, np.int64), *map(np.flatnonzero, self.failed.values())])

    @property
    def result(self) -> CheckResult:
        """What a user is shown of it."""
        pairs = ((own["requirement"], failure) for own in self.each for failure in own["failures"])
        failures = [{"requirement": text} | failure for text, failure in pairs]
        return CheckResult(not failures, failures, self.level, len(self.unjudged))


class _Tested(NamedTuple):
    """What one requirement is tested on, for each row."""

    values: Array
    bounds: Bounds | None
    ends: dict[str, Array]  # of the interval, where the gate has chosen its level

    @classmethod
    def of(cls, rows: ReportRows, name: str, level: float | None) -> "_Tested":
        """Take a field as it stands, or with its interval at another `level`."""
        field, table, ends = Field.parse(name), rows.table, {}
        if level and (estimate := field.at(None)) in table.ends:
            table = table.at_level(level, [estimate])
            ends = {end: rows.take(end, table.columns[end]) for end in interval_names(estimate)}
        is_recomputed = level and field.is_interval_end
        values = rows.take(name, table.columns[name]) if is_recomputed else rows.column(name)
        bounds = table.bounds.get(name)
        return cls(
            values, bounds and (rows.take(name, bounds[0]), rows.take(name, bounds[1])), ends
        )

    def some(self, rows: ReportRows, which: Array) -> Iterator[tuple[Row, list[float] | None]]:
        """Yield some rows with the ends that were tested, and any range that `max_bins` leaves."""
        fields = {name: own[which].tolist() for name, own in self.ends.items()}
        ranges = (
            np.column_stack([end[which] for end in self.bounds]).tolist() if self.bounds else []
        )
        for index, row in enumerate(rows.some(which)):
            is_open = ranges and ranges[index][0] < ranges[index][1]
            ends = {name: values[index] for name, values in fields.items()}
            yield row | ends if ends else row, ranges[index] if is_open else None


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
    judged = {own: _judged(rows, own) for own in requirements if own.metric != DROPPED_SHARE}
    _warn_of_reversed(judged, rows.table)
    level, levels = rows.table.level, dict[Requirement, float]()
    if false_alarms is not None:
        level, levels = _levels(rows.table, judged, check_false_alarms(false_alarms))
    each, unjudged = [], np.zeros(rows.size, bool)
    outcomes, failed = dict[str, Outcome](), dict[str, Array]()
    for requirement in requirements:
        text, own_level = requirement.text, levels.get(requirement, level)
        if requirement.metric == DROPPED_SHARE:
            verdict, outcomes[text] = _judge_dropped_share(requirement, dropped_share)
            each.append(verdict)
            continue
        tested = _Tested.of(rows, requirement.metric, None if false_alarms is None else own_level)
        marks = judged[requirement]
        if requirement in levels and requirement.looks_for_harm:
            spared = marks & _lack_only_an_interval(rows, requirement, tested.values)
            marks, unjudged = marks & ~spared, unjudged | spared
            if not marks.any():
                caution(f"{text!r} has judged no row, since none has an interval")
        scale = requirement.scale(rows.fields, rows.column)
        which = np.flatnonzero(requirement.failing(tested.values, tested.bounds, scale) & marks)
        each.append(requirement.verdict(tested.some(rows, which)))
        distances = np.abs(tested.values.astype(float) - requirement.limit)
        examples = tested.some(rows, _examples(rows, which, marks, distances))
        odd_level = None if own_level == level else own_level
        sentences = [narrator.sentence(row, requirement, own, odd_level) for row, own in examples]
        outcomes[text] = Outcome(len(which), sentences, int(np.count_nonzero(marks)))
        failed[text] = rows.marks_in_table(which)
    return Verdicts(each, level, np.flatnonzero(unjudged), outcomes, failed)


def _judged(rows: ReportRows, requirement: Requirement) -> Array:
    """Mark the rows on which a requirement's field has a meaning."""
    requirement.check_name([*rows.fields, DROPPED_SHARE])
    name, marks = requirement.metric, np.ones(rows.size, bool)
    if name in rows.table.blank:
        values, places = rows.column(name), rows.places
        marks = ~(rows.table.blank[name][places] & (places >= 0) & (values != values))
    if not marks.any():
        raise ValueError(
            f"{requirement.text!r} has no row to judge, since {name} has a meaning on none of "
            f"the {rows.size:,} that are left; check it before where or worst leaves them out"
        )
    return marks


def _warn_of_reversed(requirements: Collection[Requirement], table: Table) -> None:
    """Name each limit on a change that only a better model can break, unless it has a partner."""
    sides = {(table.field(own.metric).at(None), own.comparison[0]) for own in requirements}
    for own in requirements:
        field = table.field(own.metric)
        direction = table.directions.get(field.metric, "")
        right, wrong, end = _SIDES.get(direction, ("", "", None))
        is_alone = (field.at(None), right) not in sides
        if field.operation == "change" and own.comparison[0] == wrong and is_alone:
            meant = f"{field.at(end if field.is_interval_end else None)}{right}{-own.limit:zg}"
            caution(
                f"{own.text!r} passes however much worse a model gets, since a {direction} "
                f"{field.metric} is better; did you mean {meant!r}?"
            )


def _judge_dropped_share(requirement: Requirement, share: float) -> tuple[Row, Outcome]:
    failures = (
        [({DROPPED_SHARE: share}, None)] if requirement.failing(np.array(share), None) else []
    )
    sentence = of_dropped_share(share, requirement)
    return requirement.verdict(failures), Outcome(len(failures), [sentence])


def _lack_only_an_interval(rows: ReportRows, requirement: Requirement, ends: Array) -> Array:
    estimates = rows.column(Field.parse(requirement.metric).at(None)).astype(float)
    marks: Array = np.isnan(ends) & ~np.isnan(estimates) & (rows.column("n_rows") > 0)
    return marks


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

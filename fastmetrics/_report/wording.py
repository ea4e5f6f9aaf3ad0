"""Says in plain words what a row of a report shows, and what a requirement asks of it."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs.keys import printable
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import PARTS, Field, interval_names
from fastmetrics._metrics.recipes import Recipes
from fastmetrics._report.requirements import Requirement
from fastmetrics._report.rounding import (
    as_given,
    counted,
    format_apart,
    format_of,
    level_percent,
    number,
    percent,
    rounded_percent,
)
from fastmetrics._report.table import Row, Table
from fastmetrics._report.titles import OF_OPERATION, capitalised, field_title, segment_of

_LISTED = 5
_FEW_ROWS = 30
_LIMITS = {
    ">=": "at least {} is required",
    ">": "more than {} is required",
    "<=": "at most {} is allowed",
    "<": "less than {} is required",
    "==": "exactly {} is required",
    "!=": "anything but {} is required",
}
_INTERVAL_RULES = {  # by whether a requirement looks for harm
    True: ("fails only if all of it is beyond the limit", "a healthy model fails by chance"),
    False: ("passes only if all of it is within the limit", "a bad model passes by chance"),
}


class Narrator(NamedTuple):
    """Words the rows of one table."""

    table: Table
    baseline: str | None = None  # what changes are from, such as a model's name
    reference: str | None = None  # what gaps are to
    recipes: Recipes = MappingProxyType({})
    is_since: bool = False  # the baseline is an earlier evaluation

    def names(self, row: Row) -> list[str]:
        """Return the parts of the name of a row, other than its model."""
        label = "" if row.get("label") is None else f"class {printable(row['label'])}"
        return list(filter(None, [segment_of(self.table, row), label]))

    def listing(self, which: Array) -> str:
        """Name the segments of the first of some rows of the table."""
        names = dict.fromkeys(
            " and ".join(self.names(row)) or "all rows" for row in self.table.rows(which[:50])
        )
        is_complete = len(which) <= 50 and len(names) <= _LISTED
        return "; ".join([*names] if is_complete else [*[*names][:_LISTED], "and more"])

    def sentence(
        self, row: Row, requirement: Requirement, bounds: list[float] | None, level: float | None
    ) -> str:
        """Say what a row has in a requirement's field, and what is asked of it.

        `level` is that of its interval, if that is not the verdict's own.
        """
        field = self.table.field(requirement.metric)
        name = field.at(None) if field.is_interval_end else field.name
        value, judged = row[name], row[requirement.metric]
        ends = [row[end] for end in interval_names(name) if end in row]
        style = format_of([value, *ends], name in self.table.counts)
        style = format_apart(judged, requirement.limit, style)
        subject, other = self._subject(row, field), self._other(field)
        if math.isnan(value):
            fact = f"cannot be compared with that of {other}" if other else "is undefined"
            return capitalised(
                f"{subject} {fact}, and that counts as a failure."
            ) + self._why_undefined(row, field)
        if other and field.operation != "ratio":
            fact, limit = _difference(value, ends, other, style), _allowance(requirement, value)
        else:
            times = f" times that of {other}" if other else ""
            fact = f"is {number(value, style)}{times}{_interval(ends, style)}"
            limit = _LIMITS[requirement.comparison].format(as_given(requirement.limit))
        if level and ends and not math.isnan(ends[0]):
            fact = f"{fact.removesuffix(')')}, as a {level_percent(level)} interval)"
        if bounds:
            fact += f", but max_bins leaves the judged value anywhere from {_span(bounds, style)}"
        misses = requirement.failing(np.array([value, judged], float), None).tolist()
        if field.is_interval_end and misses == [True, False]:
            limit += ", and the data does not prove that this limit is broken"
        elif field.is_interval_end and misses == [False, True]:
            limit += ", but the data does not prove that this limit is kept"
        remarks = self._both_sides(row, field) + _of_bias(field, value) + _of_few_rows(row)
        return capitalised(f"{subject} {fact}; {limit}.") + remarks

    def _subject(self, row: Row, field: Field) -> str:
        """Start a sentence, as in "for country DE, the AUC of new"."""
        title = field_title(Field(field.metric))
        title = {"min": f"least possible {title}", "max": f"greatest possible {title}"}.get(
            field.end or "", title
        )
        if (recipe := self.recipes.get(field.metric)) and recipe.steps:  # its name may be any word
            title = f"metric {field.metric!r}"
        subject = f"the {title} of {printable(row['model'])}"
        if field.operation in PARTS:
            subject = f"the {OF_OPERATION[field.operation].format(subject)}"
        is_of_all_classes = "label" in row and row["label"] is None
        if names := self.names(row) + (["all classes together"] if is_of_all_classes else []):
            return f"for {' and '.join(names)}, {subject}"
        return f"over all rows, {subject}" if any(self.table.segments.by) else subject

    def _why_undefined(self, row: Row, field: Field) -> str:
        """Return a further sentence, if a reason is known."""
        if row.get("n_rows") == 0:
            return " All its input rows were dropped."
        if not math.isnan(row.get(field.metric, math.nan)):
            if field.operation == "ratio":
                return " A ratio needs two values above 0."
            return (
                "" if field.operation in (None, *PARTS) else " The other side has no value there."
            )
        if row.get("n_units", math.nan) == row.get("n_undefined_units"):
            return " It has no unit for which every metric is defined."
        if row.get("n_positive") == 0:
            return " It has no positives."
        recipe = self.recipes.get(field.metric)
        condition = recipe and row.get("n_rows") != 1 and recipe.undefined_if
        return (f" The likely reason is that {condition}." if condition else "") + _of_few_rows(row)

    def _both_sides(self, row: Row, field: Field) -> str:
        """Give the values behind a difference, unless its sign and the tables tell all."""
        if field.operation not in ("change", "gap") or field.metric not in row:
            return ""
        direction = self.table.directions.get(field.metric, "")
        best = direction.removeprefix("nearest ")
        ending = f", and {best} is best" if best != direction else ""
        if not ending and not (self.is_since and field.operation == "change"):
            return ""
        own = row[field.metric]
        other = own - row[field.at(None)]
        style = format_of([own, other], field.metric in self.table.counts)
        return f" It is {number(own, style)} against {number(other, style)}{ending}."

    def _other(self, field: Field) -> str | None:
        """Name what a field's metric is set against."""
        if not field.operation or field.operation in PARTS:
            return None
        if field.operation == "change":
            return self.baseline or "the baseline"
        if field.operation == "gap":
            return self.reference or "the reference"
        return self.baseline or self.reference or "the reference"


def _of_bias(field: Field, value: float) -> str:
    if field.metric != "bias" or field.operation or not value:
        return ""
    return f" So its estimates are too {'low' if value < 0 else 'high'} on average."


def _of_few_rows(row: Row) -> str:
    """Say so if a segment is very small."""
    is_small = row.get("segment") is not None and row.get("n_rows", _FEW_ROWS) < _FEW_ROWS
    return f" The segment has only {counted(row['n_rows'], 'row')}." if is_small else ""


def _span(ends: list[float], style: str) -> str:
    return " to ".join(number(end, style) for end in ends)


def _interval(ends: list[float], style: str, side: str = "") -> str:
    if any(map(math.isnan, ends)):
        return " (with too little data for an interval)"
    return f" ({_span(ends, style)}{side})" if ends else ""


def _side(difference: float) -> str:
    return "below" if difference < 0 else "above"


def _difference(value: float, ends: list[float], other: str, style: str) -> str:
    """Give sizes and sides, since a sign is easily misread."""
    fact = f"is {number(abs(value), style)} {_side(value)} that of {other}"
    fact = fact if value else f"equals that of {other}"
    if ends and (ends[0] < 0 < ends[1] or not value) and not math.isnan(ends[0]):
        low, high = (f"{number(abs(end), style)} {_side(end)}" for end in ends)
        return f"{fact} ({low} to {high})"
    return fact + _interval(sorted(map(abs, ends)), style, f" {_side(value)}")


def _allowance(requirement: Requirement, value: float) -> str:
    """Word the limit on a difference."""
    comparison, limit = requirement.comparison, requirement.limit
    if comparison in ("==", "!="):
        return _LIMITS[comparison].format(f"a difference of {as_given(limit)}")
    wanted = 1 if comparison[0] == ">" else -1
    if limit * wanted < 0:
        side = "" if limit * value > 0 else f" {_side(limit)}"
        return f"{as_given(abs(limit))}{side} is allowed"
    if limit:
        return f"it must be at least {as_given(abs(limit))} {_side(wanted)}"
    if requirement.looks_for_harm or "=" in comparison:
        return f"it may not be {_side(-wanted)}"
    return f"it must be {_side(wanted)}"


def of_dropped_share(share: float, requirement: Requirement) -> str:
    """Do as `Narrator.sentence` for the one value that belongs to no row."""
    rule = _LIMITS[requirement.comparison].format(percent(requirement.limit))
    dropped = rounded_percent(share, requirement.limit)
    return f"{dropped} of the input rows were dropped for missing values; {rule}."


def of_directions(directions: Mapping[str, str]) -> str:
    """Say which values of some metrics are better; or nothing if none has a direction."""
    better = {name: own.replace("nearest", "nearer to") for name, own in directions.items()}
    return " ".join(
        f"For the {field_title(Field(name))}, {own} is better."
        for name, own in better.items()
        if own != "none"
    )


def of_interval_rules(requirements: Sequence[Requirement], rate: float | None) -> list[str]:
    """Say how an interval is judged, and with `false_alarms` how often chance misleads."""
    on_ends = [own for own in requirements if Field.parse(own.metric).is_interval_end]
    sentences = []
    for looks_for_harm, (rule, mistake) in _INTERVAL_RULES.items():
        if texts := [own.text for own in on_ends if own.looks_for_harm == looks_for_harm]:
            start = "An" if len(texts) == len(on_ends) else f"For {' and '.join(texts)}, an"
            ending = f", so {mistake} in at most {percent(rate)} of runs" if rate else ""
            sentences.append(f"{start} interval {rule}{ending}.")
    return sentences

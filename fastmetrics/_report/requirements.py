"""Conditions on the rows of a report. They are parsed, and never evaluated as code."""

import math
import re
from collections.abc import Callable, Container, Iterable
from operator import eq, ge, gt, le, lt, ne
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._estimates.estimate import Bounds
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.options import NUMBER
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics import spelling
from fastmetrics._metrics.fields import PARTS, Field
from fastmetrics._report.rounding import format_apart, format_of, number
from fastmetrics._report.table import NAMES, Row

_COMPARISONS = {">=": ge, "<=": le, "==": eq, "!=": ne, ">": gt, "<": lt}
_FORM = re.compile(
    rf"\s*(\w+(?:@[\w.%+-]+)?)\s*({'|'.join(_COMPARISONS)})\s*([+-]?{NUMBER})\s*",
    re.ASCII,
)
_NEEDS = {
    "change": "a baseline",
    "gap": "a reference",
    "ratio": "ratio, with a baseline or reference",
}
_NEEDS |= dict.fromkeys(PARTS, "decompose, and a metric that can be reweighted")
_LISTED_FAILURES = 100
_ROUNDING = 2.0**-49  # eight units in the last place
_DIFFERENCES_FROM_ONE = "r2", "adjusted_r2", "explained_variance", "gini", "kappa", "mcc"

DROPPED_SHARE = "dropped_share"
"""What a requirement may name beside the fields. It has one value for the report."""


class RequirementError(AssertionError):
    """A report does not meet a requirement. The message lists the failures.

    Attributes
    ----------
    result
        What `Report.check` returns for the same requirements.
    """

    result: Any = None


class Requirement(NamedTuple):
    """A comparison of one metric with a number."""

    text: str
    metric: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Read a condition such as ``roc_auc >= 0.9``."""
        if not isinstance(text, str):
            raise TypeError(f"give each condition as a string by itself, not as {text!r:.60}")
        if not (match := _FORM.fullmatch(text)):
            form = "a metric, a comparison and a number, such as 'roc_auc>=0.9'"
            raise ValueError(f"a requirement is {form}, not {text!r}")
        return cls(text.strip(), match[1], match[2], float(match[3]))

    @property
    def looks_for_harm(self) -> bool:
        """Whether it fails only if all of an interval lies on the wrong side of the limit."""
        return (Field.parse(self.metric).end, self.comparison[0]) in (("high", ">"), ("low", "<"))

    def check_name(self, fields: Iterable[str]) -> None:
        """Refuse a requirement that names none of these fields."""
        metrics = [name for name in fields if name not in NAMES]
        if self.metric not in metrics:
            hint = "if it is a metric, add it to the metrics"
            field = Field.parse(self.metric)
            if field.end and field.at(None) in metrics:
                hint = "it needs ci (--ci 0.95), and a metric that has an interval"
            elif field.operation and (
                field.metric in metrics
                or not any(Field.parse(name).operation == field.operation for name in metrics)
            ):
                hint = f"it needs {_NEEDS[field.operation]}"
            elif intended := spelling.intended(self.metric, metrics):
                hint = f"did you mean {intended!r}?"
            problem = f"names no metric of this report, which has {listing(metrics, 30)}"
            raise ValueError(f"{self.text!r} {problem}; {hint}")

    def scale(self, fields: Container[str], column: Callable[[str], Array]) -> Array | float:
        """Return the size of what was subtracted to give the field, whose rounding it has kept."""
        metric, operation, _ = Field.parse(self.metric)
        scale = float(metric in _DIFFERENCES_FROM_ONE or metric == "difference")
        is_difference = operation not in (None, "ratio") and metric in fields
        return scale + 2 * np.abs(column(metric)) if is_difference else scale

    def failing(self, values: Array, bounds: Bounds | None, scale: Array | float = 0) -> Array:
        """Mark the rows that fail. A value with binning bounds must pass throughout them.

        A float that only rounding sets apart from the limit counts as equal to it.
        """
        tolerance = _ROUNDING * (abs(self.limit) + scale)

        def holds(x: Array) -> Any:
            if x.dtype.kind == "f" and math.isfinite(self.limit):
                is_limit = (np.abs(x - self.limit) <= tolerance) & np.isfinite(tolerance)
                x = np.where(is_limit, self.limit, x)
            return _COMPARISONS[self.comparison](x, self.limit)

        passing = holds(values) & (values == values)
        for point in self.points(*bounds) if bounds is not None else ():
            passing &= holds(point)
        return ~np.asarray(passing, bool)

    def points(self, least: Array, most: Array) -> tuple[Array, ...]:
        """Return the values that decide whether it holds throughout a range, or anywhere in it."""
        return least, np.clip(self.limit, least, most), most

    def verdict(self, failures: Iterable[tuple[Row, list[float] | None]]) -> dict[str, Any]:
        """Return what JSON shows, given each row that fails with its range if it has one."""
        listed = []
        for row, bounds in failures:
            found = {key: row[key] for key in NAMES if key in row} | {"value": row[self.metric]}
            listed.append(found | {"range": bounds} if bounds else found)
        return {"requirement": self.text, "passed": not listed, "failures": listed}


def check_field(name: str, fields: Iterable[str]) -> None:
    """Refuse a name that is none of these fields of numbers."""
    if not isinstance(name, str):
        raise TypeError(f"metric must be the name of a field, such as 'roc_auc', not {name!r:.60}")
    Requirement(name, name, "", 0).check_name(fields)


def describe_failures(verdicts: list[dict[str, Any]]) -> list[str]:
    """Return a short line for each of the first failures of each requirement."""
    lines = []
    for verdict in verdicts:
        requirement = Requirement.parse(verdict["requirement"])
        field, limit = Field.parse(requirement.metric), requirement.limit
        subject = f"the {field.end} end of its interval" if field.is_interval_end else "it"
        for failure in verdict["failures"][:_LISTED_FAILURES]:
            where = ", ".join(f"{k} {failure[k]!r}" for k in NAMES if failure.get(k) is not None)
            style = format_apart(failure["value"], limit, format_of([failure["value"]]))
            value = number(failure["value"], style)
            if "range" in failure:
                least, most = (number(end, style) for end in failure["range"])
                value = f"anywhere from {least} to {most}, as max_bins merged scores"
            where = where and f" for {where}"
            lines.append(f"{verdict['requirement']} fails{where}: {subject} is {value}")
        if (more := len(verdict["failures"]) - _LISTED_FAILURES) > 0:
            lines.append(f"{verdict['requirement']} fails for {more:,} more rows")
    return lines

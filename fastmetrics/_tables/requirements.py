"""Conditions on the rows of a report. They are parsed, and never evaluated as code."""

import math
import operator
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastmetrics._inputs.errors import listing

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_FORM = re.compile(
    rf"\s*(\w+)\s*({'|'.join(_COMPARISONS)})\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*",
    re.ASCII,
)
NAMES = ("model", "segment", "label")
"""The fields that name a row. All others are numbers."""


class RequirementError(AssertionError):
    """A report does not meet a requirement. The message lists each failure."""


class Blurred(NamedTuple):
    """A value that `max_bins` has left uncertain, with the least and the most that it can be."""

    value: float
    least: float
    most: float


class Requirement(NamedTuple):
    """A comparison of one metric with a number."""

    text: str
    metric: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Read a condition such as ``roc_auc >= 0.9``."""
        if not (match := _FORM.fullmatch(text)):
            raise ValueError(
                f"a requirement is a metric, a comparison and a number, "
                f"such as 'roc_auc>=0.9', not {text!r}"
            )
        return cls(text.strip(), match[1], match[2], float(match[3]))

    def check(
        self, rows: list[dict[str, Any]], blurred: Mapping[tuple[int, str], Blurred]
    ) -> dict[str, Any]:
        """Return the verdict, with each row that fails. `blurred` goes by row and field.

        An undefined value always fails, and a blurred one unless its whole range passes.
        """
        metrics = [key for key in rows[0] if key not in NAMES]
        if self.metric not in metrics:
            raise ValueError(
                f"{self.text!r} names no metric of this report, which has {listing(metrics, 30)}"
            )
        failures = []
        for index, row in enumerate(rows):
            value, blur = row[self.metric], blurred.get((index, self.metric))
            least, most = blur[1:] if blur else (value, value)
            if math.isnan(value) or not self._holds_over(least, most):
                names = {key: row[key] for key in NAMES if key in row}
                failures.append(
                    names | {"value": value} | ({"range": [least, most]} if blur else {})
                )
        return {"requirement": self.text, "passed": not failures, "failures": failures}

    def _holds_over(self, least: float, most: float) -> bool:
        nearest = min(max(self.limit, least), most)
        return all(_COMPARISONS[self.comparison](x, self.limit) for x in (least, nearest, most))


def describe_failures(verdicts: list[dict[str, Any]]) -> list[str]:
    """Return a line for each failure."""
    lines = []
    for verdict in verdicts:
        for failure in verdict["failures"]:
            where = ", ".join(
                f"{key} {failure[key]!r}" for key in NAMES if failure.get(key) is not None
            )
            value = "undefined" if math.isnan(failure["value"]) else repr(failure["value"])
            if "range" in failure:
                value = "anywhere from {!r} to {!r}, as max_bins merged scores".format(
                    *failure["range"]
                )
            lines.append(f"{verdict['requirement']} fails for {where}: it is {value}")
    return lines

"""A table of metrics."""

from collections.abc import Mapping
from typing import Self

from fastmetrics._tables import formats
from fastmetrics._tables.requirements import (
    Blurred,
    Requirement,
    RequirementError,
    describe_failures,
)
from fastmetrics._tables.summaries import Row


class Report:
    """Metrics by model and segment.

    Attributes
    ----------
    rows : list of dict
        Flat rows, ready for a data frame. An undefined value is NaN.
    dropped_rows : int
        How many rows ``missing="drop"`` left out.
    """

    _blurred: Mapping[tuple[int, str], Blurred] = {}  # by row and field; older pickles have none

    def __init__(self, rows: list[Row], dropped_rows: int) -> None:
        self.rows, self.dropped_rows = rows, dropped_rows
        self._blurred = {
            (index, key): value
            for index, row in enumerate(rows)
            for key, value in row.items()
            if type(value) is Blurred
        }
        for (index, key), blurred in self._blurred.items():
            rows[index][key] = blurred.value

    def require(self, *requirements: str) -> Self:
        """Raise `RequirementError` unless every row meets every condition.

        A value that `max_bins` has left uncertain must meet it over its whole range.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> report = fm.evaluate({"y": [0, 1], "p": [0.2, 0.9]}, truth="y", score="p").report()
        >>> report.require("roc_auc >= 0.9").rows[0]["roc_auc"]
        1.0
        """
        verdicts = self._verdicts(list(map(Requirement.parse, requirements)))
        if failures := describe_failures(verdicts):
            raise RequirementError("\n".join(failures))
        return self

    def _verdicts(self, requirements: list[Requirement]) -> list[Row]:
        return [requirement.check(self.rows, self._blurred) for requirement in requirements]

    def __repr__(self) -> str:
        return formats.as_text(self.rows) + "".join(f"\n{note}" for note in self._notes())

    def _repr_html_(self) -> str:
        return formats.as_html(self.rows) + "".join(f"<p>{note}</p>" for note in self._notes())

    def _notes(self) -> list[str]:
        return [f"Rows dropped for missing values: {self.dropped_rows:,}"] * bool(self.dropped_rows)

"""A report with one number in each row, under columns that never change."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.optional import need
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.fields import interval_names
from fastmetrics._plan.breakdowns import title_of_keys
from fastmetrics._report.exports import joined_name
from fastmetrics._report.table import ALL_ROWS, NAMES, Row, Table

NUMBERS = "value", "low", "high"


class LongForm(NamedTuple):
    """Each field of each row of a table on which it has a meaning, in the order of the rows."""

    names: dict[str, list[Any]]  # of the table's rows, for each of `NAMES`
    fields: list[str]
    row: Array  # the place of each number's row
    field: Array  # and that of its field
    numbers: dict[str, Floats]

    @classmethod
    def of(cls, table: Table) -> "LongForm":
        """Unpivot a table."""
        columns, size = table.columns, len(table.group)
        fields = [n for n in columns if n not in NAMES and not table.field(n).is_interval_end]
        has_meaning = [~table.blank[n] if n in table.blank else np.ones(size, bool) for n in fields]
        row, field = np.column_stack(has_meaning).nonzero()
        absent, numbers = np.full(size, np.nan), {}
        sources = zip(*((name, *interval_names(name)) for name in fields), strict=True)
        for heading, own in zip(NUMBERS, sources, strict=True):
            numbers[heading] = np.array([columns.get(n, absent) for n in own], float)[field, row]
        return cls(_names(table), fields, row, field, numbers)

    def rows(self) -> list[Row]:
        """Return a flat dict for each number."""
        columns = {
            name: map(own.__getitem__, self.row.tolist()) for name, own in self.names.items()
        }
        columns["field"] = map(self.fields.__getitem__, self.field.tolist())
        lines = zip(
            *columns.values(), *(own.tolist() for own in self.numbers.values()), strict=True
        )
        return [dict(zip((*columns, *NUMBERS), line, strict=True)) for line in lines]

    def to_arrow(self) -> Any:
        """Return an Arrow table, in which all names are text and NaN is null."""
        arrow = need("pyarrow", "to_long")
        columns = {
            name: arrow.array(map(_as_text, own), arrow.string()).take(self.row)
            for name, own in self.names.items()
        }
        columns["field"] = arrow.array(self.fields, arrow.string()).take(self.field)
        numbers = {name: arrow.array(own, from_pandas=True) for name, own in self.numbers.items()}
        return arrow.table(columns | numbers)


def _names(table: Table) -> dict[str, list[Any]]:
    """Name the breakdown even if there is only one, since other runs may have others."""
    titles = np.array([*map(title_of_keys, table.segments.by), None], object)
    is_total, labels = table.group == ALL_ROWS, table.columns.get("label")
    return {
        "model": table.columns["model"].tolist(),
        "breakdown": titles[
            np.where(is_total, -1, table.segments.breakdown_of(table.group))
        ].tolist(),
        "segment": table.segment_names(),
        "label": [None] * len(table.group) if labels is None else labels.tolist(),
    }


def _as_text(name: Any) -> str | None:
    if name is None:
        return None
    return joined_name(name) if isinstance(name, list) else str(name)

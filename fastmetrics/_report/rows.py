"""The rows that a gate judges and an output prints."""

import numpy as np

from fastmetrics._inputs.caching import cached_property
from fastmetrics._kernels.layout import Array
from fastmetrics._report.table import Row, Table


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

    def shown(self, which: Array) -> list[Row]:
        """Do as `some`, with None where a field has no meaning."""
        rows, table = self.some(which), self.table
        if not table.blank:
            return rows
        return table.with_blanks(rows, which if self.edited is None else table.places_of(rows))

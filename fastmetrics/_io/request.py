"""What is asked of a source, and how its errors say where they are."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from fastmetrics._inputs.errors import RowError

Role = Enum("Role", "NUMBER SCORE CLASS OUTCOME GROUP SEGMENT")
"""How a column is read. Scores must keep their order. An outcome is one of two labels."""

NUMERIC = (Role.NUMBER, Role.SCORE)

Locate: TypeAlias = Callable[[int], str]
"""Says in words where a row of a batch is."""

Progress: TypeAlias = Callable[[int, int, int], None]
"""Told the rows read, the files finished and the files in all."""


class Request(NamedTuple):
    """Each wanted column with its role, those that name segments last."""

    columns: list[tuple[str, Role]]
    pos_label: Any
    drop_missing: bool
    fill: Mapping[str, Any]  # by column, what stands for a missing value

    @property
    def names(self) -> list[str]:
        """The distinct columns to read."""
        return list(dict.fromkeys(name for name, _ in self.columns))


def counting_from(where: str, first: int) -> Locate:
    """Locate the rows of a batch that starts at row `first`."""
    return lambda row: f"{where}, row {first + row}"


def located(error: RowError, column: str, locate: Locate) -> ValueError:
    """Reword the error of one batch for the table that the batch came from."""
    hint = "; set missing to 'drop' to leave such rows out" if "missing" in error.cause[:12] else ""
    return ValueError(f"{locate(error.row)}: column {column!r} has {error.cause.rstrip(',')}{hint}")


class locating(NamedTuple):
    """Rewords errors about rows. `columns` gives the column that each argument stands for."""

    locate: Locate
    columns: Mapping[str, Any] = {}

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        if isinstance(error, RowError):
            column = self.columns.get(error.argument) or error.argument
            raise located(error, column, self.locate) from None

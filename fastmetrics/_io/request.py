"""What is asked of a source, and how its errors say where they are."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple, Protocol, TypeAlias

from fastmetrics._inputs.errors import RowError
from fastmetrics._io.class_names import fits, match_pattern
from fastmetrics._io.headers import folded

Role = Enum("Role", "NUMBER SCORE OUTPUTS CLASS OUTCOME GROUP SEGMENT")
"""How a column is read. Scores must keep their order. An outcome is one of two labels.

Outputs are a value for each class: a column of lists, or a pattern that stands for several.
"""

NUMERIC = (Role.NUMBER, Role.SCORE, Role.OUTPUTS)
_DROP = "set missing to 'drop' to leave such rows out"

Locate: TypeAlias = Callable[[int], str]
"""Says in words where a row of a batch is."""

Progress: TypeAlias = Callable[[int, int, int], None]
"""Told the rows read, the files finished and the files in all."""


class Request(NamedTuple):
    """Each wanted column with its role: the truth first, and keys, such as of segments, last."""

    columns: list[tuple[str, Role]]
    pos_label: Any
    drop_missing: bool
    fill: Mapping[str, Any]  # by column, what stands for a missing value
    n_queries: int = 0  # the first so many keys name queries
    classes: Mapping[int, tuple[Any, ...]] = {}  # those of each run of columns, by where it starts
    n_units: int = 0  # the keys after those of queries that name units of resampling

    @property
    def names(self) -> list[str]:
        """The distinct columns to read."""
        return list(dict.fromkeys(name for name, _ in self.columns))

    @property
    def keys(self) -> list[str]:
        """The columns that name queries, then units of resampling, and then segments."""
        return [name for name, role in self.columns if role is Role.SEGMENT]

    @property
    def by(self) -> list[str]:
        """The columns that name segments."""
        return self.keys[self.n_queries + self.n_units :]

    @property
    def has_outputs(self) -> bool:
        """Whether rows may be wide."""
        return bool(self.classes) or self.columns[1][1] is Role.OUTPUTS

    def remedy(self, column: str) -> str:
        """Say what to do about a missing value in a column, without harm to the result."""
        if self.n_queries and (column, Role.SCORE) in self.columns:
            return f"if such items were not retrieved, use fill to give {column!r} the score -inf"
        if self.n_queries and column == self.columns[0][0]:
            return f"if such items are not relevant, use fill to give {column!r} the value 0"
        if column in self.by and self.n_queries:
            return (
                "if it describes the query, join it on last, so that every item of the query has "
                "it; a filler would put the items that were not retrieved in a segment of their own"
            )
        if column in self.by:
            return f"use fill to give {column!r} a value for such rows, such as 'unknown'"
        return _DROP

    def matching(self, present: Sequence[Any], where: str) -> "Request":
        """Put the columns that a table has in place of each pattern."""
        if self.classes or not self.has_outputs:
            return self
        taken = {folded(name) for name, _ in self.columns}
        free = [name for name in present if folded(name) not in taken]
        outputs = [name for name, role in self.columns if role is Role.OUTPUTS]
        patterns = dict.fromkeys(name for name in outputs if "*" in name and name not in present)
        columns: list[tuple[str, Role]] = []
        classes = {}
        for name, role in self.columns:
            if name in patterns:
                narrower = [other for other in patterns if other != name and fits(name, other)]
                own = [c for c in free if not any(fits(other, c) for other in narrower)]
                found = match_pattern(name, own, where)
                classes[len(columns)] = tuple(found.values())
                columns += [(column, Role.NUMBER) for column in found]
            else:
                columns.append((name, role))
        return self._replace(columns=columns, classes=classes)


def counting_from(where: str, first: int) -> Locate:
    """Locate the rows of a batch that starts at row `first`."""
    return lambda row: f"{where}, row {first + row}"


class Advising(Protocol):
    """Knows the part that each column plays."""

    def remedy(self, column: str) -> str:
        """Say what to do about a missing value."""


def located(
    error: RowError, column: str, locate: Locate, advising: Advising | None = None
) -> ValueError:
    """Reword the error of one batch for the table that the batch came from."""
    hint = ""
    if "missing" in error.cause[:12]:
        hint = f"; {advising.remedy(column) if advising else _DROP}"
    if "pos_label (" in error.cause:
        hint = "; for a score of each of several classes, name their columns as probabilities="
    if error.cause.endswith(("the classes 0, 1", "the classes 0 to 1")):
        hint = (
            "; a column of single numbers needs the classes 0 and 1. For others, name a column "
            "for each by a pattern such as 'p_*' or by a dict, or pass probabilities as score="
        )
    return ValueError(f"{locate(error.row)}: column {column!r} has {error.cause.rstrip(',')}{hint}")


class locating(NamedTuple):
    """Rewords errors about rows. `columns` gives the column that each argument stands for."""

    locate: Locate
    columns: Mapping[str, Any] = {}
    advising: Advising | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        if isinstance(error, RowError):
            column = self.columns.get(error.argument) or error.argument
            raise located(error, column, self.locate, self.advising) from None

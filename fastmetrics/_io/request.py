"""What is asked of a source, and how its errors say where they are."""

from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum, auto
from typing import Any, NamedTuple, Protocol, TypeAlias

from fastmetrics._inputs.errors import Cause, RowError
from fastmetrics._inputs.groups import Keys
from fastmetrics._io.class_names import fits, match_pattern
from fastmetrics._io.headers import folded


class Role(StrEnum):
    """How a column is read."""

    NUMBER = auto()
    SCORE = auto()  # a number that must keep its order among the others
    OUTPUTS = auto()  # a number for each class: a column of lists, or several columns
    CLASS = auto()  # a label, of one type with all other classes
    OUTCOME = auto()  # one of two labels
    GROUP = auto()  # a label of the F-test
    KEY = auto()  # what names a segment, a query or a unit of resampling

    @property
    def is_numeric(self) -> bool:
        """Whether its values are numbers, and never text."""
        return self in (Role.NUMBER, Role.SCORE, Role.OUTPUTS)


DROP_ADVICE = "set missing to 'drop' to leave such rows out"

Locate: TypeAlias = Callable[[int], str]
"""Says in words where a row of a batch is."""

Progress: TypeAlias = Callable[[int, int, int], None]
"""Told the rows read, the files finished and the files in all."""


class Column(NamedTuple):
    """A column of the data. The same one may be read in two roles."""

    name: str
    role: Role


ColumnData: TypeAlias = dict[Column, Any]
"""The values of some columns, in any containers."""


class KeyReader(Protocol):
    """Turns a column into the keys of segments."""

    @property
    def source(self) -> Column:
        """The column that it reads."""

    def read(self, values: Any) -> Keys:
        """Return the key of each row, or raise `RowError`."""


class Advisor(Protocol):
    """Knows the part that each column plays."""

    def remedy(self, column: str) -> str:
        """Say what to do about a missing value, without harm to the result."""

    def doubts(self, given: ColumnData, filled: ColumnData) -> list[str]:
        """Return any warnings about a batch, given its columns before and after `fill`."""


class Request(NamedTuple):
    """The columns to read, and what to do with their missing values."""

    values: tuple[Column, ...]  # those that accumulators read
    breakdowns: Sequence[Sequence[KeyReader]]
    query: tuple[str, ...]
    units: tuple[str, ...]  # of resampling
    class_columns: Mapping[str, Mapping[str, Any]]  # for outputs in several: the class of each
    pos_label: Any
    drop_missing: bool
    fill: Mapping[str, Any]  # by column, what stands for a missing value
    advisor: Advisor

    @property
    def columns(self) -> list[Column]:
        """The distinct columns that the data must have."""
        found = []
        for column in self.values:
            parts = self.class_columns.get(column.name) if column.role is Role.OUTPUTS else None
            found += [Column(name, Role.NUMBER) for name in parts] if parts else [column]
        found += [Column(name, Role.KEY) for name in (*self.query, *self.units)]
        return list(dict.fromkeys(found + self.by))

    @property
    def by(self) -> list[Column]:
        """Those that segments are made from."""
        return list(dict.fromkeys(key.source for keys in self.breakdowns for key in keys))

    @property
    def names(self) -> list[str]:
        """Their distinct names."""
        return list(dict.fromkeys(name for name, _ in self.columns))

    @property
    def has_outputs(self) -> bool:
        """Whether rows may be wide."""
        return any(role is Role.OUTPUTS for _, role in self.values)

    def matching(self, present: Sequence[Any], where: str) -> "Request":
        """Find the columns that a table has for each pattern."""
        if self.class_columns or not self.has_outputs:
            return self
        taken = set(map(folded, self.names))
        free = [name for name in present if folded(name) not in taken]
        outputs = [name for name, role in self.values if role is Role.OUTPUTS]
        patterns, found = [name for name in outputs if "*" in name and name not in present], {}
        for pattern in patterns:
            narrower = [other for other in patterns if other != pattern and fits(pattern, other)]
            own = [name for name in free if not any(fits(other, name) for other in narrower)]
            found[pattern] = match_pattern(pattern, own, where)
        return self._replace(class_columns=found)


def counting_from(where: str, first: int) -> Locate:
    """Locate the rows of a batch that starts at row `first`."""
    return lambda row: f"{where}, row {first + row}"


def located(
    error: RowError, column: str, locate: Locate, advisor: Advisor | None = None
) -> ValueError:
    """Reword the error of one batch for the table that the batch came from."""
    message = f"{locate(error.row)}: column {column!r} has {error.cause.rstrip(',')}"
    if isinstance(error.cause, Cause):
        message += f"; {error.cause.advice or (advisor.remedy(column) if advisor else DROP_ADVICE)}"
    return ValueError(message)


class rewrite_errors(NamedTuple):
    """Lets an error name its file, row and column. `columns` has the one behind each argument."""

    locate: Locate
    advisor: Advisor | None = None
    columns: Callable[[], Mapping[str, Any]] = dict

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        if isinstance(error, RowError):
            column = self.columns().get(error.argument) or error.argument
            raise located(error, column, self.locate, self.advisor) from None

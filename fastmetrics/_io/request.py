"""What is asked of a source, and how its errors say where they are."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum, auto
from typing import Any, NamedTuple, Protocol, TypeAlias

from fastmetrics._inputs.errors import Cause, FormulaError, RowError
from fastmetrics._inputs.groups import Keys
from fastmetrics._io.class_names import fits, match_pattern
from fastmetrics._io.headers import folded
from fastmetrics._io.levels import match_levels


class Role(StrEnum):
    """How a column is read."""

    NUMBER = auto()
    VALUE = auto()  # a number, for which true and false may stand
    SCORE = auto()  # a number that must keep its order among the others
    OUTPUTS = auto()  # a number for each class: a column of lists, or several columns
    QUANTILES = auto()  # a number for each level, in several columns
    ITEMS = auto()  # a list of the ids that are relevant
    RANKING = auto()  # a list of ids in their order. A missing one is empty
    CLASS = auto()  # a label, of one type with all other classes
    OUTCOME = auto()  # one of two labels
    GROUP = auto()  # a label of the F-test
    KEY = auto()  # what names a segment, a query or a unit of resampling
    TIME = auto()  # what a time window is cut from
    INSTANT = auto()  # a time or a number, by which the rows of a series are put in order
    FEATURE = auto()  # what slices are cut from. It is handed over as it is, with its gaps

    @property
    def is_numeric(self) -> bool:
        """Whether its values are numbers, and never text."""
        return self in (Role.NUMBER, Role.VALUE, Role.SCORE, Role.OUTPUTS, Role.QUANTILES)

    @property
    def has_parts(self) -> bool:
        """Whether several columns, or a pattern, may stand for it."""
        return self in (Role.OUTPUTS, Role.QUANTILES)

    @property
    def has_ids(self) -> bool:
        """Whether each of its values is a list of ids."""
        return self in (Role.ITEMS, Role.RANKING)

    @property
    def has_gaps(self) -> bool:
        """Whether a missing value has a meaning, so that it is neither refused nor dropped."""
        return self in (Role.FEATURE, Role.RANKING)

    @property
    def is_key(self) -> bool:
        """Whether its values name something."""
        return self in (Role.KEY, Role.TIME, Role.INSTANT)

    @property
    def is_measured(self) -> bool:
        """Whether metrics are computed from its values, so that not all are valid."""
        return not (self.is_key or self.has_ids or self is Role.FEATURE)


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
    def name(self) -> str:
        """What the user called it."""

    @property
    def source(self) -> Column:
        """The column that it reads."""

    def as_column(self) -> "KeyReader":
        """Return the key of a column that has this very name."""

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
    class_columns: Mapping[str, Mapping[str, Any]]  # of a model in several: each's class or level
    pos_label: Any
    droppable: Collection[str] | None  # the columns whose missing values drop a row; None for all
    fill: Mapping[str, Any]  # by column, what stands for a missing value
    advisor: Advisor
    screened: tuple[Column, ...] = ()  # read only to drop the rows that they lack
    features_but: Collection[str] | None = None  # if given, all other columns are features too
    identifiers: tuple[tuple[str, ...], ...] = ()  # sets of columns that name series or other units

    @property
    def columns(self) -> list[Column]:
        """The distinct columns that the data must have."""
        found = []
        for column in self.values:
            parts = self.class_columns.get(column.name) if column.role.has_parts else None
            found += [Column(name, Role.NUMBER) for name in parts] if parts else [column]
        found += [Column(name, Role.KEY) for name in (*self.query, *self.units)]
        return list(dict.fromkeys([*found, *self.keys, *self.screened]))

    @property
    def by(self) -> list[Column]:
        """Those that segments are made from."""
        return list(dict.fromkeys(key.source for own in self.breakdowns for key in own))

    @property
    def keys(self) -> list[Column]:
        """Those whose values are kept as keys: of segments, and of `identifiers`."""
        others = (Column(name, Role.KEY) for names in self.identifiers for name in names)
        return list(dict.fromkeys([*self.by, *others]))

    @property
    def names(self) -> list[str]:
        """Their distinct names."""
        return list(dict.fromkeys(name for name, _ in self.columns))

    @property
    def derived_keys(self) -> list[str]:
        """The names of keys such as "day:week", which give way to a column of that name."""
        return [key.name for keys in self.breakdowns for key in keys if key.name != key.source.name]

    @property
    def parents(self) -> set[str]:
        """The folded names of the objects or structs that a dotted name may reach into."""
        names = [folded(name).split(".") for name in (*self.names, *self.derived_keys)]
        return {".".join(own[:end]) for own in names for end in range(1, len(own))} - {""}

    def drops(self, name: str) -> bool:
        """Say whether a missing value in a column leaves its row out."""
        if self.droppable is None or name in self.droppable:
            return True
        return any(name in self.class_columns.get(own, ()) for own in self.droppable)

    @property
    def has_outputs(self) -> bool:
        """Whether rows may be wide."""
        return any(role is Role.OUTPUTS for _, role in self.values)

    @property
    def has_parts(self) -> bool:
        """Whether a pattern may stand for some columns."""
        return any(role.has_parts for _, role in self.values)

    @property
    def has_features(self) -> bool:
        """Whether it may take very many columns."""
        return self.features_but is not None or any(r is Role.FEATURE for _, r in self.values)

    @property
    def only_features(self) -> set[str]:
        """The names of the columns that it reads in no other role."""
        return set(self.names) - {name for name, role in self.columns if role is not Role.FEATURE}

    def matching(
        self, present: Sequence[Any], where: str, is_text: Callable[[Any], bool] = lambda _: False
    ) -> "Request":
        """Find the columns that a table has for each pattern, key's name and unnamed feature."""
        if self.features_but is not None:
            request = self._replace(features_but=None).matching(present, where, is_text)
            return request._with_features(present, self.features_but)
        if (derived := self.derived_keys) and (
            real := {*map(folded, derived)} & {*map(folded, present)}
        ):
            breakdowns = tuple(
                tuple(key.as_column() if folded(key.name) in real else key for key in keys)
                for keys in self.breakdowns
            )
            return self._replace(breakdowns=breakdowns).matching(present, where, is_text)
        if self.class_columns or not self.has_parts:
            return self
        taken = set(map(folded, self.names))
        free = [name for name in present if folded(name) not in taken]
        outputs = [name for name, role in self.values if role is Role.OUTPUTS]
        patterns, found = [name for name in outputs if "*" in name and name not in present], {}
        for pattern in patterns:
            narrower = [other for other in patterns if other != pattern and fits(pattern, other)]
            own = [name for name in free if not any(fits(other, name) for other in narrower)]
            found[pattern] = match_pattern(pattern, own, where, is_text)
        for pattern in (name for name, role in self.values if role is Role.QUANTILES):
            found[pattern] = match_levels(pattern, free, where)
        return self._replace(class_columns=found)

    def _with_features(self, present: Sequence[Any], skipped: Collection[str]) -> "Request":
        """Add the columns that it does not read yet, and whose names are clear."""
        taken, counts = {*map(folded, self.names), ""}, Counter(present)
        names = (name for name, n in counts.items() if n == 1 and isinstance(name, str))
        others = (name for name in names if name not in skipped and folded(name) not in taken)
        return self._replace(values=(*self.values, *(Column(n, Role.FEATURE) for n in others)))


def counting_from(where: str, first: int) -> Locate:
    """Locate the rows of a batch that starts at row `first`."""
    return lambda row: f"{where}, row {first + row}"


def located(
    error: RowError, column: str, locate: Locate, advisor: Advisor | None = None
) -> ValueError:
    """Reword the error of one batch for the table that the batch came from."""
    subject = error.argument if isinstance(error, FormulaError) else f"column {column!r}"
    message = f"{locate(error.row)}: {subject} has {error.cause.rstrip(',')}"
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

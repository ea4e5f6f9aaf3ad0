"""What every state shares: adding, and taking itself apart for pickles and files."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from fastmetrics._accumulators.described import refuse_unknown, refuse_unknown_keys
from fastmetrics._accumulators.stored import Arrays, Header, require

FORMAT_VERSION = 3

_KINDS: dict[str, type["State"]] = {}  # by the names in files, which stay when modules move


class State(ABC):
    """A summary of rows that adds.

    A state replaces its arrays and never writes to them. So copies can share them, and an update
    that fails has changed nothing.
    """

    _n_rows = 0
    _kind: ClassVar[str]

    def __init_subclass__(cls, saved_as: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if saved_as:
            cls._kind, _KINDS[saved_as] = saved_as, cls

    @property
    def n_rows(self) -> int:
        """The number of rows seen, whatever their weights."""
        return self._n_rows

    def __add__(self, other: Self) -> Self:
        return self.__copy__().__iadd__(other)

    def __radd__(self, other: int) -> Self:
        return self.__copy__() if type(other) is int and other == 0 else NotImplemented

    def __iadd__(self, other: Self) -> Self:
        if type(other) is not type(self):
            raise TypeError(f"cannot add {type(other).__name__} to {type(self).__name__}")
        self._absorb(other)
        return self

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, take_apart(self)

    @abstractmethod
    def _absorb(self, other: Self) -> None:
        """Add `other` to this state, or raise and leave it as it was."""

    @abstractmethod
    def _parts(self) -> tuple[Header, Arrays]:
        """Return plain JSON values and numeric arrays that describe the state."""

    @classmethod
    @abstractmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        """Rebuild a state, trusting nothing."""


def take_apart(state: State) -> tuple[Header, Arrays]:
    """Describe a state in the current format."""
    header, arrays = state._parts()
    common = {"version": FORMAT_VERSION, "kind": state._kind, "n_rows": state.n_rows}
    return common | header, arrays


def check_version(header: Header) -> None:
    """Refuse a format that this release cannot know."""
    require(type(header["version"]) is int and header["version"] >= 1, "format version")
    if header["version"] > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {header['version']}, from a newer fastmetrics; "
            f"this one reads up to version {FORMAT_VERSION}"
        )


def restore(header: Header, arrays: Arrays) -> Any:
    """Rebuild a state. Pickles name this function, so it can never move."""
    check_version(header)
    if header["kind"] not in _KINDS:
        refuse_unknown("kind", header["kind"])
    require(type(header["n_rows"]) is int and 0 <= header["n_rows"] < 2**63, "number of rows")
    state = _KINDS[header["kind"]]._from_parts(header, arrays)
    state._n_rows = header["n_rows"]
    if header["version"] >= 3:
        refuse_unknown_keys([header, arrays], list(take_apart(state)))
    return state


class Contents(NamedTuple):
    """All that a state holds of its rows: the value of its accumulator, for one group."""

    value: Any
    n_rows: int
    weighted: bool = False
    pos_label: Any = 1
    neg_label: Any = None
    weight: float = 0  # of all rows; only `contents_of` fills it in


class ModelState(State):
    """The state of one model, which an evaluation can take in and hand out."""

    @abstractmethod
    def _contents(self) -> Contents: ...

    @classmethod
    @abstractmethod
    def _holding(cls, contents: Contents) -> Self: ...


S = TypeVar("S", bound=ModelState)


def contents_of(state: ModelState) -> Contents:
    """Return what a state holds."""
    return state._contents()


def holding(kind: type[S], contents: Contents) -> S:
    """Make a state that holds this."""
    state = kind._holding(contents)
    state._n_rows = contents.n_rows
    return state


def require_rows(state: State) -> None:
    """Refuse a state that has seen no rows."""
    if not state.n_rows:
        raise ValueError(f"this {type(state).__name__} is empty: it has seen no rows")

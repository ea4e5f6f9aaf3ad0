"""What every state shares: adding, and taking itself apart for pickles and files."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, Self, TypeAlias

import numpy as np

from fastmetrics._inputs.labels import label_array
from fastmetrics._kernels.layout import Array

FORMAT_VERSION = 1

Header: TypeAlias = dict[str, Any]
Arrays: TypeAlias = dict[str, Array]

_KINDS = ("Confusion", "Ranking", "Residuals", "Anova", "Evaluation")


class State(ABC):
    """A summary of rows that adds.

    A state replaces its arrays and never writes to them. So copies can share them, and an update
    that fails has changed nothing.
    """

    _n_rows = 0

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

    def _require_rows(self) -> None:
        if not self._n_rows:
            raise ValueError(f"this {type(self).__name__} is empty: it has seen no rows")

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
    kind = next(kind.__name__ for kind in type(state).__mro__ if kind.__name__ in _KINDS)
    return {"version": FORMAT_VERSION, "kind": kind, "n_rows": state.n_rows, **header}, arrays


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
    require(header["kind"] in _KINDS, "kind")
    require(type(header["n_rows"]) is int and 0 <= header["n_rows"] < 2**63, "number of rows")
    # Kinds go by their public names, which stay when modules move.
    state = getattr(import_module("fastmetrics"), header["kind"])._from_parts(header, arrays)
    state._n_rows = header["n_rows"]
    return state


def require(holds: Any, what: str) -> None:
    """Refuse a stored state that breaks an invariant."""
    if not holds:
        raise ValueError(f"it is damaged (invalid {what})")


def stored_array(arrays: Arrays, name: str, dtypes: str, *shape: int | None) -> Array:
    """Return a finite array of one of some dtypes, in a shape where None is any length."""
    array = arrays[name]
    require(array.dtype.str[1:] in dtypes.split() and array.ndim == len(shape), name)
    require(all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), name)
    require(np.isfinite(array).all(), name)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def stored_labels(values: Any, ordered: bool = True) -> Array:
    """Return distinct labels from a JSON list."""
    require(type(values) is list, "labels")
    text = all(type(value) is str for value in values)
    require(
        text or all(type(value) in (bool, int, float) and value % 1 == 0 for value in values),
        "labels",
    )
    require(len(set(values)) == len(values) and (not ordered or values == sorted(values)), "labels")
    return label_array(values)

"""The one interface between rows and formulas."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastmetrics._accumulators.described import Described
from fastmetrics._accumulators.stored import Arrays, Header, Totals
from fastmetrics._kernels.layout import Array, Codes
from fastmetrics._kernels.long_arrays import concatenate

T = TypeVar("T")

DEFAULT_THRESHOLD = 0.5

Parts: TypeAlias = Sequence[tuple[T, Array]]
"""Some values, each with the int64 place of each of its groups among the new groups."""

Inputs: TypeAlias = Mapping[str, Any]  # columns, by the names that accumulators give their inputs


class Rows(NamedTuple):
    """One model's rows of a batch, grouped by one breakdown. There is at least one row."""

    columns: Inputs
    n_rows: int
    weights: Array | None = None
    codes: Codes | None = None  # the group of each row; None if there is only one
    max_bins: int | None = None
    threshold: float = DEFAULT_THRESHOLD  # the model's
    buckets: Array | None = None  # that of each row, as uint8, for resampling
    bucket_codes: Codes | None = None  # ``group * N_BUCKETS + bucket``

    @property
    def n_groups(self) -> int:
        """The number of groups, also of those that have no row."""
        return self.codes.n_groups if self.codes else 1


class Accumulator(Described, ABC, Generic[T]):
    """One way to sum up some named inputs in each group.

    It holds no rows, so metrics that need equal accumulators share one. Its values are never
    written to once they are made.
    """

    inputs: tuple[str, ...] = ("truth", "prediction")  # beside scores, the truth is 0 or 1

    @property
    @abstractmethod
    def name(self) -> str:
        """What saved files call its arrays."""

    def read(self, rows: Rows) -> list[Any]:
        """Return the columns that `inputs` names."""
        return [rows.columns[name] for name in self.inputs]

    @abstractmethod
    def summarise(self, rows: Rows) -> T:
        """Sum up some rows, or say which is bad."""

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[T]:
        """Sum up the same rows by several breakdowns, which may share some work."""
        return list(map(self.summarise, breakdowns))

    @abstractmethod
    def combine(self, parts: Parts[T], n_groups: int) -> T:
        """Add up groups. That merges batches and shards, and gives totals and coarser groups."""

    def describe(self) -> Header:
        """Add the names of the inputs."""
        return super().describe() | {"inputs": list(self.unbucketed.inputs)}

    def to_arrays(self, value: T) -> tuple[Header, Arrays]:
        """Return what is saved."""
        raise TypeError(f"{self.name} cannot be saved")

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> T:
        """Undo `to_arrays`, trusting nothing."""
        raise TypeError(f"{self.name} cannot be loaded")

    def check(self, value: T, totals: Totals) -> None:
        """Refuse a loaded value that no rows with these totals could have given."""

    @property
    def unbucketed(self) -> "Accumulator[Any]":
        """The accumulator that this one keeps by bucket, or else itself."""
        return self

    def collapse(self, value: T, n_groups: int) -> Any:
        """Add up any buckets, to the value of `unbucketed`."""
        return value

    def by_bucket(self, value: T) -> Any:
        """Return a value of `unbucketed` that has a group for each bucket of each group."""
        return value

    def source(self, weighted: bool) -> "Accumulator[Any] | None":
        """Name another accumulator that makes this one needless."""
        return None

    def derive(self, kept: Mapping["Accumulator[Any]", Any], weighted: bool) -> T | None:
        """Read the value from others, if they allow it."""
        return None

    def select(self, value: T, group: int) -> T:
        """Return the value of one group."""
        table: Any = value
        chosen: T = table[group : group + 1].copy()
        return chosen


def joined(arrays: Sequence[Array], dtype: Any = np.float64) -> Array:
    """Concatenate arrays, with no copy of a single one. None give an empty one of `dtype`."""
    return concatenate(arrays) if len(arrays) > 1 else arrays[0] if arrays else np.empty(0, dtype)

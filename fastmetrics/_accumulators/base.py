"""The one interface between rows and formulas."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastmetrics._accumulators.stored import Arrays, Header, Totals
from fastmetrics._kernels.layout import Array, Codes
from fastmetrics._kernels.runs import concatenate

T = TypeVar("T")

Parts: TypeAlias = Sequence[tuple[T, Array]]
"""Some values, each with the int64 place of each of its groups among the new groups."""


class Rows(NamedTuple):
    """One model's columns of a batch, which is not empty. Beside scores, the truth is 0 or 1."""

    truth: Any
    model: Any
    weights: Array | None
    max_bins: int | None = None
    digest: Any = None  # what one pass has found for all the accumulators of queries or classes
    buckets: Array | None = None  # that of each row, as uint8, for resampling
    cells: Codes | None = None  # each row's group and bucket, as ``group * N_BUCKETS + bucket``


class Accumulator(ABC, Generic[T]):
    """One way to sum up the rows of each group.

    It is a recipe and holds no rows, so metrics that need equal ones share one. Its values are
    never written to once they are made.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """What saved files call it."""

    @abstractmethod
    def summarise(self, rows: Rows, codes: Codes | None) -> T:
        """Sum up some rows, or say which is bad. No codes means one group."""

    @abstractmethod
    def combine(self, parts: Parts[T], n_groups: int) -> T:
        """Add up groups. That merges batches and shards, and gives totals and coarser groups."""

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

    def whole(self, value: T, n_groups: int) -> Any:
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

    def form(self, value: T) -> Hashable:
        """Describe a settled value, so that any of one form add without an error, and may wait.

        None means that only adding it can tell.
        """
        return None

    def most_groups(self, value: T) -> int:
        """Return the most groups that `combine` takes for values of this one's form."""
        return sys.maxsize

    def size(self, value: T) -> int:
        """Return how many entries a value has beyond one for each group."""
        return 0

    def detach(self, value: T) -> T:
        """Copy any rows that a value still reads in place, since their source may reuse them."""
        return value

    def settle(self, value: T) -> T:
        """Do any work that was put off, and let go of the rows."""
        return value

    def select(self, value: T, group: int) -> T:
        """Return the value of one group."""
        table: Any = value
        chosen: T = table[group : group + 1].copy()
        return chosen


def joined(arrays: Sequence[Array], dtype: Any = np.float64) -> Array:
    """Concatenate arrays, with no copy of a single one. None give an empty one of `dtype`."""
    return concatenate(arrays) if len(arrays) > 1 else arrays[0] if arrays else np.empty(0, dtype)

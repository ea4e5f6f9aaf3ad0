"""The state behind the one-way F-test."""

import math
from typing import Any, Self

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.merge_buffer import MergeBuffer
from fastmetrics._accumulators.moments import LabelledMoments, moments_by_label
from fastmetrics._accumulators.squares import add_records, cannot_overflow
from fastmetrics._accumulators.stored import Arrays, Header, require
from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import as_labels, is_text, unite_all
from fastmetrics._inputs.numbers import as_numbers, count_rows
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels import records
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.fit import mean_of
from fastmetrics._results import FTest
from fastmetrics._states.base import Contents, ModelState, require_rows
from fastmetrics._states.conventions import equal_means

_TABLE_COST = 16  # the memory of a table's own objects, in groups


class _AnovaBuffer(MergeBuffer[LabelledMoments]):
    def merge(self, parts: list[LabelledMoments]) -> LabelledMoments:
        groups, places = unite_all([part.labels for part in parts], "the state and the new groups")
        tables = [(part.moments, at) for part, at in zip(parts, places, strict=True)]
        return _labelled(groups, add_records(tables, records.MOMENTS, len(groups), "values"))

    def size(self, part: LabelledMoments) -> int:
        return len(part.keys) + _TABLE_COST

    def capacity(self, total: LabelledMoments) -> int:
        return len(total.keys)

    def signature(self, part: LabelledMoments) -> bool | None:
        return is_text(part.labels) if cannot_overflow(part.moments) else None


def _labelled(groups: Array, table: Array) -> LabelledMoments:
    return LabelledMoments(groups, np.arange(len(groups)), table)


class Anova(ModelState, saved_as="Anova"):
    """The count, mean and centred sum of squares of each group.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> a = fm.Anova().update([1, 2, 3], ["x"] * 3).update([4, 5, 6], ["y"] * 3)
    >>> a.means()
    array([2., 5.])
    >>> a.f_test().statistic
    13.5
    """

    def __init__(self) -> None:
        self._buffer = _AnovaBuffer(_labelled(np.empty(0, bool), records.empty(records.MOMENTS, 0)))

    def update(self, values: Any, groups: Any) -> Self:
        """Add a batch of values, each with the label of its group, and return this state."""
        numbers, labels = as_numbers(values, "values"), as_labels(groups, "groups")
        if n_rows := count_rows("values", numbers, "groups", labels.codes, allow_empty=True):
            check_pairing(("values", "groups"), values, groups)
            names, table = moments_by_label(numbers, labels, ("values", "groups"))
            self._add_table(names, table[0], n_rows)
        return self

    def _add_table(self, groups: Array, table: Array, n_rows: int) -> None:
        self._buffer = self._buffer.plus(_labelled(groups, table))
        self._n_rows += n_rows

    def _value(self) -> LabelledMoments:
        buffer = self._buffer = self._buffer.flushed()
        value: LabelledMoments = buffer.total
        return value

    @property
    def _groups(self) -> Array:
        return self._value().labels

    @property
    def _table(self) -> Array:
        return self._value().moments

    def _absorb(self, other: Self) -> None:
        self._add_table(other._groups, other._table, other._n_rows)

    @property
    def groups(self) -> Array:
        """The labels of the groups, sorted."""
        return self._groups.copy()

    def sizes(self) -> Array:
        """Return the number of rows in each group."""
        return self._table["weight"].astype(np.int64)

    def means(self) -> Floats:
        """Return the mean of each group."""
        means: Floats = mean_of(self._table)
        return means

    def f_test(self, equal_var: bool = True) -> FTest:
        """Test whether the groups share one mean. ``equal_var=False`` is Welch's test."""
        require_rows(self)
        return equal_means(self._table, equal_var)

    def __repr__(self) -> str:
        return f"Anova(n_rows={self._n_rows}, groups=[{errors.listing(self._groups)}])"

    def _parts(self) -> tuple[Header, Arrays]:
        return {"groups": self._groups.tolist()}, {"moments": stored.flat_records(self._table)}

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        state = cls()
        groups = stored.read_labels(header["groups"])
        table = stored.read_flat_records(arrays, "moments", records.MOMENTS, len(groups))
        state._buffer = _AnovaBuffer(_labelled(groups, table))
        require((state._table["weight"] >= 1).all(), "moments")
        require(math.fsum(state._table["weight"]) == header["n_rows"], "counts")
        return state

    def _contents(self) -> Contents:
        return Contents(self._value(), self._n_rows)

    @classmethod
    def _holding(cls, contents: Contents) -> Self:
        state = cls()
        state._buffer = _AnovaBuffer(contents.value)
        return state

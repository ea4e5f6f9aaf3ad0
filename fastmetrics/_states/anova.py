"""The state behind the one-way F-test."""

import math
from typing import Any, Self

import numpy as np

from fastmetrics._accumulators.moments import LabelledMoments, moments_by_label
from fastmetrics._accumulators.squares import add_records
from fastmetrics._accumulators.stored import (
    Arrays,
    Header,
    flat_records,
    require,
    stored_flat_records,
    stored_labels,
)
from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import as_labels, unite
from fastmetrics._inputs.numbers import as_numbers, count_rows
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels import records
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.fit import mean_of
from fastmetrics._results import FTest
from fastmetrics._states.base import Contents, ModelState, require_rows
from fastmetrics._states.conventions import equal_means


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
        self._groups: Array = np.empty(0, bool)
        self._table = records.empty(records.MOMENTS, 0)

    def update(self, values: Any, groups: Any) -> Self:
        """Add a batch of values, each with the label of its group, and return this state."""
        numbers, labels = as_numbers(values, "values"), as_labels(groups, "groups")
        if n_rows := count_rows("values", numbers, "groups", labels.codes, allow_empty=True):
            check_pairing(("values", "groups"), values, groups)
            names, table = moments_by_label(numbers, labels, ("values", "groups"))
            self._add_table(names, table[0], n_rows)
        return self

    def _add_table(self, groups: Array, table: Array, n_rows: int) -> None:
        union, own, others = unite(self._groups, groups, "the state and the new groups")
        parts = [(self._table, own), (table, others)]
        self._groups, self._table = union, add_records(parts, records.MOMENTS, len(union), "values")
        self._n_rows += n_rows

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
        return {"groups": self._groups.tolist()}, {"moments": flat_records(self._table)}

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        state = cls()
        state._groups = stored_labels(header["groups"])
        state._table = stored_flat_records(arrays, "moments", records.MOMENTS, len(state._groups))
        require((state._table["weight"] >= 1).all(), "moments")
        require(math.fsum(state._table["weight"]) == header["n_rows"], "counts")
        return state

    def _contents(self) -> Contents:
        keys = np.arange(len(self._groups))
        return Contents(LabelledMoments(self._groups, keys, self._table), self._n_rows)

    @classmethod
    def _holding(cls, contents: Contents) -> Self:
        state = cls()
        state._groups, state._table = contents.value.labels, contents.value.moments
        return state

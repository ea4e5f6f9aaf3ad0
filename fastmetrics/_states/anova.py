"""The state behind the one-way F-test."""

import math
from functools import reduce
from typing import Any, Self

import numpy as np

from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import Labels, as_labels, factorize, unite
from fastmetrics._inputs.numbers import as_numbers, count_rows
from fastmetrics._inputs.options import check_flag
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels import groups as kernels
from fastmetrics._kernels.layout import Array, Floats, Moments
from fastmetrics._kernels.status import BadRows
from fastmetrics._kernels.threads import map_rows
from fastmetrics._states.base import Arrays, Header, State, require, stored_array, stored_labels
from fastmetrics._states.fisher import one_way, why_undefined
from fastmetrics._states.results import FTest

_DIRECT_GROUPS = 4096  # whole numbers below this index the table as they are


class Anova(State):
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
        self._table = no_moments(0)

    def update(self, values: Any, groups: Any) -> Self:
        """Add a batch of values, each with the label of its group, and return this state."""
        numbers, labels = as_numbers(values, "values"), as_labels(groups, "groups")
        if n_rows := count_rows("values", numbers, "groups", labels.codes, allow_empty=True):
            check_pairing(("values", "groups"), values, groups)
            names, table = moments_by_label(numbers, labels, ("values", "groups"))
            self._add_table(names, table[0], n_rows)
        return self

    def _add_table(self, groups: Array, table: Floats, n_rows: int) -> None:
        union, own, others = unite(self._groups, groups, "the state and the new groups")
        both = no_moments(2, len(union))
        both[0, own], both[1, others] = self._table, table
        try:
            self._groups, self._table = union, kernels.add_moment_tables(both[0], both[1])
        except BadRows:
            raise errors.too_large("values") from None
        self._n_rows += n_rows

    def _absorb(self, other: Self) -> None:
        self._add_table(other._groups, other._table, other._n_rows)

    @property
    def groups(self) -> Array:
        """The labels of the groups, sorted."""
        return self._groups.copy()

    def sizes(self) -> Array:
        """Return the number of rows in each group."""
        return self._table[:, Moments.WEIGHT].astype(np.int64)

    def means(self) -> Floats:
        """Return the mean of each group."""
        return self._table[:, Moments.SHIFT] + self._table[:, Moments.REST]

    def f_test(self, equal_var: bool = True) -> FTest:
        """Test whether the groups share one mean. ``equal_var=False`` is Welch's test."""
        self._require_rows()
        return equal_means(self._table, equal_var)

    def __repr__(self) -> str:
        return f"Anova(n_rows={self._n_rows}, groups=[{errors.listing(self._groups)}])"

    def _parts(self) -> tuple[Header, Arrays]:
        return {"groups": self._groups.tolist()}, {"moments": self._table}

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        state = cls()
        state._groups = stored_labels(header["groups"])
        state._table = stored_array(arrays, "moments", "f8", len(state._groups), Moments.SIZE)
        sizes, _, _, squares, unit = state._table.T
        require(((sizes >= 1) & (squares >= 0) & (unit > 0)).all(), "moments")
        require(math.fsum(sizes) == header["n_rows"], "counts")
        return state


def equal_means(table: Floats, equal_var: bool) -> FTest:
    """Test the groups of one table, and warn if F is undefined."""
    check_flag("equal_var", equal_var)
    test = one_way(table, equal_var)
    if math.isnan(test.statistic):
        errors.undefined("F", why_undefined(table, equal_var))
    return test


def no_moments(*shape: int) -> Floats:
    """Return a table of the moments of no rows."""
    table = np.zeros((*shape, Moments.SIZE))
    table[..., Moments.UNIT] = 1
    return table


def moments_by_code(values: Array, codes: Array, n_groups: int) -> Floats | None:
    """Return moments by column and code; None if a code is not below `n_groups`."""
    n_rows = len(values)
    if n_rows < 64 * n_groups:  # a table for each piece would cost more than the rows
        return kernels.group_moments(values, codes, n_groups, 0, n_rows)
    pieces = map_rows(
        kernels.group_moments, n_rows, values, codes, n_groups, cost=values.size // n_rows
    )
    tables = [table for table in pieces if table is not None]
    return reduce(kernels.add_moment_tables, tables) if len(tables) == len(pieces) else None


def column_moments(values: Array, name: str) -> Floats:
    """Return the moments of each column."""
    everything = Labels(np.broadcast_to(np.int64(0), len(values)))
    return moments_by_label(values, everything, (name, name + " rows"))[1][:, 0]


def moments_by_label(values: Array, labels: Labels, names: tuple[str, str]) -> tuple[Array, Floats]:
    """Return the sorted labels that occur, and the moments by column and label."""
    codes, table = labels.codes, None
    try:
        if labels.names is None:  # guess the range from a sample, to save a pass
            top = max(float(codes[:: len(codes) // 256 + 1].max()), float(codes[-1]))
            if 0 <= top < _DIRECT_GROUPS:
                classes = labels.decode(np.arange(int(top) + 1))
                table = moments_by_code(values, codes, len(classes))
        if table is None:
            classes, index = factorize(labels, names[1])
            table = moments_by_code(values, index, len(classes))
    except BadRows:
        raise errors.blame(
            **{names[0]: (values, errors.finite), names[1]: (codes, errors.whole)}
        ) from None
    assert table is not None
    present = table[0, :, Moments.WEIGHT] > 0
    return (classes, table) if present.all() else (classes[present], table[:, present])

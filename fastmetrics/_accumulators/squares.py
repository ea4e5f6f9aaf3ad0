"""The accumulators of squared errors, which keep their digits at any offset and any scale."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.domains import Domain, find_bad_input
from fastmetrics._accumulators.estimates import ALL_FIELDS
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.errors import too_large
from fastmetrics._kernels import group_sums, records, sums, tables
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.long_arrays import LONG, map_slices
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows


def add_records(parts: Parts[Array], dtype: np.dtype[Any], n_groups: int, what: str) -> Array:
    """Add tables of records, each at the places of its groups."""
    total = records.empty(dtype, n_groups)
    try:
        for table, mapping in parts:
            if n_groups == 1 and len(table) >= LONG:
                table = np.concatenate(map_slices(partial(_pooled, table, mapping), len(table)))
                mapping = mapping[: len(table)]
            records.add_into(total, table, mapping)
    except BadRows:
        raise too_large(what) from None
    return total


def _pooled(table: Array, mapping: Array, part: slice) -> Array:
    total = records.empty(table.dtype, 1)
    records.add_into(total, table[part], mapping[part])
    return total


def cannot_overflow(table: Array) -> bool:
    """Say whether sums, or records of them, are too small for any number of them to overflow."""
    return bool(np.abs(table.ravel().view(np.float64)).max(initial=0) < 1e80)


def sum_errors(columns: list[Any], rows: Rows, fields: tuple[str, ...], loss: str) -> Array:
    """Return `records.SUMS` by group, with at least these fields; or raise `BadRows`."""
    (truth, estimates), codes = columns, rows.codes
    n_rows, arguments = len(truth), (records.SUMS, truth, estimates, rows.weights)
    if codes is None:
        total, *others = map_rows(sums.sum_errors, n_rows, *arguments, fields, loss, 0)
    else:
        size = codes.n_groups * records.SUMS.itemsize
        total, *others = group_sums.fill_tables(
            sums.sum_groups, n_rows, size, *arguments, codes, loss
        )
    for table in others:
        records.add_into(total, table)
    return total


class _Records(Accumulator[Array]):
    dtype: np.dtype[Any]

    def combine(self, parts: Parts[Array], n_groups: int) -> Array:
        return add_records(parts, self.dtype, n_groups, "y_true, y_pred or sample_weight")

    def to_arrays(self, value: Array) -> tuple[Header, Arrays]:
        return {}, stored.by_field(value)

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Array:
        return stored.read_records(arrays, self.dtype, n_groups, "sums")


@dataclass(frozen=True)
class ErrorSums(_Records, saved_as="errors"):
    """All of `records.SUMS`: what a `Residuals` holds."""

    name = "errors"
    dtype = records.SUMS

    def summarise(self, rows: Rows) -> Array:
        try:
            return sum_errors(self.read(rows), rows, ALL_FIELDS, "error")
        except BadRows:
            truth, estimates = self.read(rows)
            raise find_bad_input(truth, estimates, rows.weights) from None

    def check(self, value: Array, totals: Totals) -> None:
        """Also require that the bias, the MAE, the RMSE and the largest error ascend."""
        for moments in (value, value["truth"], value["error"]):
            totals.check_weights(moments["weight"])
        require(not value["absolute"][totals.weight == 0].any(), "sums")
        own = value[(value["weight"] > 1e-100) & (value["weight"] < 1e100)]
        with np.errstate(over="ignore"):
            bias = own["error"]["shift"] + own["error"]["rest"]
            mae = own["absolute"] / own["weight"]
            rmse = np.sqrt(own["squared"]["sum"]) / np.sqrt(own["weight"]) * own["squared"]["unit"]
            rounding = 1e-100 + 1e-9 * own["largest"]
            for lesser, greater in pairwise([np.abs(bias), mae, rmse, own["largest"]]):
                require(stored.at_most(lesser, greater + rounding), "sums")


ERRORS = ErrorSums()


@dataclass(frozen=True)
class ValueMoments(ErrorSums, saved_as="value_moments"):
    """The same for one column against itself, so that the moments of its truth are the column's."""

    name = "value_moments"
    inputs = "prediction", "prediction"


@dataclass(frozen=True)
class SquaredLoss(_Records, saved_as="squared_loss", parameters=("loss",)):
    """Only the `records.SQUARES` of a pointwise loss, which take an eighth of the room."""

    loss: str = "error"
    domain: Domain | None = field(default=None, compare=False)
    dtype = records.SQUARES

    @property
    def name(self) -> str:
        return f"squared_{self.loss}"

    def summarise(self, rows: Rows) -> Array:
        truth, estimates = columns = self.read(rows)
        try:
            if rows.codes and (table := self._plain(truth, estimates, rows)) is not None:
                return table
            table = sum_errors(columns, rows, ("squared",), self.loss)
            return np.ascontiguousarray(table["squared"])
        except BadRows:
            raise find_bad_input(truth, estimates, rows.weights, self.domain) from None

    def _plain(self, truth: Array, estimates: Array, rows: Rows) -> Array | None:
        """Add the squares as they are, unless some sum is too near an end of float64."""
        arguments = truth, estimates, rows.weights, [rows.codes], self.loss, 0, True, self.domain, 1
        total = group_sums.sum_tables(tables.sum_losses, len(truth), [rows.n_groups], *arguments)
        assert total is not None
        table = np.empty(len(total), self.dtype)

        def fill(part: slice) -> bool:
            own = table["sum"][part] = total[part]
            table["unit"][part] = 1
            small = own[~(own > 1e-200)]  # a weight can make even a floored square vanish
            return own.max() < 1e200 and not (small.any() if rows.weights is None else len(small))

        return table if all(map_slices(fill, len(total))) else None

    def check(self, value: Array, totals: Totals) -> None:
        require(not value["sum"][totals.weight == 0].any(), "sums")

    def source(self, weighted: bool) -> ErrorSums | None:
        return ERRORS if self.loss == "error" else None

    def derive(self, kept: Mapping[Accumulator[Any], Any], weighted: bool) -> Array | None:
        return kept[ERRORS]["squared"] if self.source(weighted) in kept else None

"""The accumulator of Pearson's correlation, which keeps its digits at any offset and any scale.

It holds the correlation itself beside the moments of both columns, so no product can overflow.
"""

from dataclasses import dataclass

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.classes import sum_by
from fastmetrics._accumulators.domains import find_bad_input
from fastmetrics._accumulators.squares import add_records, sum_errors
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.errors import too_large
from fastmetrics._kernels import correlation, group_sums, records
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.status import BadRows

_MOMENTS = np.dtype([(name, records.MOMENTS) for name in Accumulator.inputs])
_RECORD = np.dtype([("moments", _MOMENTS), ("correlation", np.float64)])


def _spread(moments: Array) -> Floats:
    """Return the root of the sum of squares about the mean."""
    spread: Floats = np.sqrt(moments["squares"]["sum"]) * moments["squares"]["unit"]
    return spread


def _scale(moments: Array) -> Floats:
    """Return what makes that 1, or 0 for a constant."""
    spread = _spread(moments)
    return np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0)


@dataclass(frozen=True)
class Comoments(Accumulator[Array], saved_as="comoments"):
    """The correlation is held as 0 where a column is constant."""

    name = "comoments"

    def summarise(self, rows: Rows) -> Array:
        truth, estimates = columns = self.read(rows)
        table, frames = np.empty(rows.n_groups, _RECORD), np.empty((2, rows.n_groups, 3))
        for name, column, frame in zip(self.inputs, columns, frames, strict=True):
            try:
                moments = sum_errors([column, column], rows, ("truth",), "error")["truth"]
            except BadRows:
                raise find_bad_input(truth, estimates, rows.weights) from None
            table["moments"][name] = moments
            with np.errstate(over="ignore"):
                frame.T[:] = moments["shift"], moments["rest"], _scale(moments)
        kernel, arguments = correlation.sum_products, (*columns, rows.weights, rows.codes, frames)
        return _completed(
            table, group_sums.sum_tables(kernel, rows.n_rows, [len(table)], *arguments)
        )

    def combine(self, parts: Parts[Array], n_groups: int) -> Array:
        table, total = np.empty(n_groups, _RECORD), np.zeros(n_groups)
        for name in self.inputs:
            sides = [(own["moments"][name], at) for own, at in parts]
            table["moments"][name] = add_records(sides, records.MOMENTS, n_groups, "the values")
        for own, at in parts:
            within, between = own["correlation"].copy(), np.ones(len(own))
            for name in self.inputs:
                part, whole = own["moments"][name], table["moments"][name].take(at)
                gap = (part["shift"] - whole["shift"]) + (part["rest"] - whole["rest"])
                with np.errstate(over="ignore", invalid="ignore"):
                    within *= _spread(part) * _scale(whole)
                    between *= np.sqrt(part["weight"]) * gap * _scale(whole)
            total += sum_by(at, within + between, n_groups)
        return _completed(table, total)

    def to_arrays(self, value: Array) -> tuple[Header, Arrays]:
        return {}, stored.by_field(value["moments"]) | {"correlation": value["correlation"]}

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Array:
        table = np.empty(n_groups, _RECORD)
        table["moments"] = stored.read_records(arrays, _MOMENTS, n_groups, "moments")
        table["correlation"] = stored.read_array(arrays, "correlation", "f8", n_groups)
        return table

    def check(self, value: Array, totals: Totals) -> None:
        for name in self.inputs:
            totals.check_weights(value["moments"][name]["weight"])
        require((np.abs(value["correlation"]) <= 1).all(), "correlation")


COMOMENTS = Comoments()


def _completed(table: Array, correlations: Floats | None) -> Array:
    if correlations is None or not np.isfinite(correlations).all():
        raise too_large("y_true, y_pred or sample_weight")
    table["correlation"] = correlations.clip(-1, 1)
    return table

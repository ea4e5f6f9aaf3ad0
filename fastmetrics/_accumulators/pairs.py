"""The accumulator of rank correlations. Ranks do not add, so it holds each truth and estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows, joined
from fastmetrics._accumulators.domains import find_bad_input
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.errors import row_error
from fastmetrics._inputs.numbering import regrouped
from fastmetrics._kernels import checks, grouped
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows


class PairedRows(NamedTuple):
    """Checked copies of some rows. They have codes unless there is one group."""

    truth: Floats
    prediction: Floats
    weights: Floats | None
    codes: Codes | None


@dataclass(frozen=True, eq=False)
class Pairs:
    """Batches of rows, which are joined only when a metric needs them."""

    n_groups: int
    parts: Sequence[PairedRows] = ()

    @property
    def n_rows(self) -> int:
        """The rows of all batches."""
        return sum(len(part.truth) for part in self.parts)

    @cached_property
    def rows(self) -> PairedRows:
        """All batches end to end. Beside weights, a row without one counts once."""
        parts, weights, codes = self.parts, None, None
        if any(part.weights is not None for part in parts):
            weights = joined(
                [np.ones(len(p.truth)) if p.weights is None else p.weights for p in parts]
            )
        if self.n_groups > 1:
            arrays = [_copied(part.codes).array for part in parts if part.codes]
            codes = Codes(joined(arrays, np.int32), self.n_groups)
        truth, prediction = [part.truth for part in parts], [part.prediction for part in parts]
        return PairedRows(joined(truth), joined(prediction), weights, codes)


class LeftOutPairs(NamedTuple):
    """Stands in for `Pairs` that have a group for each bucket that is left out of a group."""

    by_bucket: Pairs


def _copied(codes: Codes) -> Codes:
    return Codes(grouped.groups_of(codes, np.int32), codes.n_groups)


def _as_floats(values: Array, name: str) -> Floats:
    """Copy some values, or raise `BadRows`."""
    if values.dtype.kind in "iu" and (wide := (values > 2**53) | (values < -(2**53))).any():
        raise row_error(name, "an integer beyond 2**53, whose rank float64 may lose,", wide)
    copy = np.empty(len(values))

    def fill(start: int, stop: int) -> None:
        copy[start:stop] = values[start:stop]
        checks.check_scores(copy, start, stop)

    map_rows(fill, len(copy))
    return copy


@dataclass(frozen=True)
class HeldPairs(Accumulator[Pairs], saved_as="pairs"):
    """Its memory grows with the rows."""

    name = "pairs"

    def summarise(self, rows: Rows) -> Pairs:
        return self.summarise_each([rows])[0]

    def summarise_each(self, breakdowns: Sequence[Rows]) -> list[Pairs]:
        (truth, estimates), weights = self.read(breakdowns[0]), breakdowns[0].weights
        try:
            columns = _as_floats(truth, "y_true"), _as_floats(estimates, "y_pred")
        except BadRows:
            raise find_bad_input(truth, estimates, weights) from None
        weights = None if weights is None else weights.astype(np.float64)
        return [
            Pairs(own.n_groups, [PairedRows(*columns, weights, own.codes and _copied(own.codes))])
            for own in breakdowns
        ]

    def combine(self, parts: Parts[Pairs], n_groups: int) -> Pairs:
        moved = []
        for part, mapping in ((part, at) for pairs, at in parts for part in pairs.parts):
            codes = part.codes or Codes(np.broadcast_to(np.int32(0), len(part.truth)), 1)
            moved.append(part._replace(codes=regrouped(codes, mapping, n_groups)))
        return Pairs(n_groups, moved)

    def to_arrays(self, value: Pairs) -> tuple[Header, Arrays]:
        truth, prediction, weights, codes = value.rows
        optional = {"weights": weights, "groups": codes and codes.array}
        arrays = {name: array for name, array in optional.items() if array is not None}
        return {}, {"truth": truth, "prediction": prediction} | arrays

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> Pairs:
        truth, codes = stored.read_array(arrays, "truth", "f8", None), None
        prediction = stored.read_array(arrays, "prediction", "f8", len(truth))
        weights = stored.read_optional(arrays, "weights", "f8", len(truth))
        require(weights is None or (weights >= 0).all(), "weights")
        if n_groups > 1:
            codes = Codes(stored.read_array(arrays, "groups", "i4", len(truth)), n_groups)
            require(((codes.array >= 0) & (codes.array < n_groups)).all(), "groups")
        rows = PairedRows(truth, prediction, weights, codes)
        return Pairs(n_groups, [rows] if len(truth) else [])

    def check(self, value: Pairs, totals: Totals) -> None:
        truth, _, weights, codes = value.rows
        groups = codes.array if codes else np.zeros(len(truth), np.int32)
        totals.check_weights(np.bincount(groups, weights, value.n_groups))


PAIRS = HeldPairs()

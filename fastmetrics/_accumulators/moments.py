"""Means and centred sums of squares by label, within one group or many."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows, joined
from fastmetrics._accumulators.plain_sums import has_long_rows, plain_moments
from fastmetrics._accumulators.squares import add_records
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs import errors
from fastmetrics._inputs.labels import Labels, class_columns, factorize, unite_all
from fastmetrics._inputs.numbering import joint_codes, number_integers
from fastmetrics._kernels import grouped, records, variance
from fastmetrics._kernels.layout import Array, Codes
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows

_DIRECT_GROUPS = 4096  # integers below this index the table as they are


def moments_by_code(values: Array, codes: Array | None, n_groups: int) -> Array | None:
    """Return moments by column and code; None if a code is not below `n_groups`."""
    n_rows = len(values)
    if n_rows < 64 * n_groups:  # a table for each piece would cost more than the rows
        return variance.group_moments(records.MOMENTS, values, codes, n_groups, 0, n_rows)
    arguments = records.MOMENTS, values, codes, n_groups
    pieces = map_rows(variance.group_moments, n_rows, *arguments, cost=values.size // n_rows)
    tables = [table for table in pieces if table is not None]
    return reduce(records.added, tables) if len(tables) == len(pieces) else None


def column_moments(values: Array, name: str) -> Array:
    """Return the moments of each column."""
    try:
        table = moments_by_code(values, None, 1)
    except BadRows:
        raise errors.find_bad_row(**{name: (values, errors.finite)}) from None
    assert table is not None
    return table[:, 0]


def moments_by_label(values: Array, labels: Labels, names: tuple[str, str]) -> tuple[Array, Array]:
    """Return the sorted labels that occur, and the moments by column and label."""
    codes, table = labels.codes, None
    if values.ndim == 2 and has_long_rows(values):
        classes, index = class_columns(labels, names[1], None)
        if (table := plain_moments(values, index, len(classes))) is not None:
            return classes, table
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
        suspects = {names[0]: (values, errors.finite), names[1]: (codes, errors.class_label)}
        raise errors.find_bad_row(**suspects) from None
    assert table is not None
    present = table["weight"][0] > 0
    has_all = np.count_nonzero(present) == len(present)
    return (classes, table) if has_all else (classes[present], table[:, present])


class LabelledMoments(NamedTuple):
    """Sorted labels, the ascending keys ``group * len(labels) + label``, and their moments."""

    labels: Array
    keys: Array
    moments: Array

    def offsets(self, n_groups: int) -> Array:
        """Return where the keys of each group start."""
        return np.searchsorted(self.keys, np.arange(n_groups + 1) * max(1, len(self.labels)))


@dataclass(frozen=True)
class MomentsByLabel(Accumulator[LabelledMoments], saved_as="moments"):
    """The moments of the truth for each label of the model: what an `Anova` holds."""

    name = "moments"

    def summarise(self, rows: Rows) -> LabelledMoments:
        (values, groups), codes = self.read(rows), rows.codes
        if codes is None:
            labels, table = moments_by_label(values, groups, ("values", "groups"))
            return LabelledMoments(labels, np.arange(len(labels)), table[0])
        labels, index = factorize(groups, "groups")
        joint = joint_codes(codes, Codes(index, len(labels)))
        keys, cells, _ = number_integers(joint, len(joint))
        numbered = Labels(grouped.write_codes(cells, joint), keys)
        _, table = moments_by_label(values, numbered, ("values", "groups"))
        return LabelledMoments(labels, keys, table[0])

    def combine(self, parts: Parts[LabelledMoments], n_groups: int) -> LabelledMoments:
        labels, places = unite_all([p.labels for p, _ in parts], "the state and the new groups")
        moved = []
        for (part, mapping), own_places in zip(parts, places, strict=True):
            groups, own = np.divmod(part.keys, max(1, len(part.labels)))
            moved.append(mapping[groups] * len(labels) + own_places[own])
        keys = np.unique(joined(moved, np.int64))
        placed = [
            (p.moments, keys.searchsorted(at)) for (p, _), at in zip(parts, moved, strict=True)
        ]
        moments = add_records(placed, records.MOMENTS, len(keys), "values")
        return LabelledMoments(labels, keys, moments)

    def select(self, value: LabelledMoments, group: int) -> LabelledMoments:
        first = group * len(value.labels)
        own = slice(*np.searchsorted(value.keys, [first, first + len(value.labels)]))
        labels = value.labels[value.keys[own] - first]
        return LabelledMoments(labels, np.arange(len(labels)), value.moments[own].copy())

    def to_arrays(self, value: LabelledMoments) -> tuple[Header, Arrays]:
        arrays = {"keys": value.keys} | stored.by_field(value.moments)
        return {"labels": value.labels.tolist()}, arrays

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> LabelledMoments:
        labels = stored.read_labels(header["labels"])
        keys = stored.read_keys(arrays, n_groups * len(labels))
        moments = stored.read_records(arrays, records.MOMENTS, len(keys), "moments")
        require((moments["weight"] >= 1).all(), "moments")
        return LabelledMoments(labels, keys, moments)

    def check(self, value: LabelledMoments, totals: Totals) -> None:
        totals.check_weights(value.moments["weight"], value.offsets(len(totals.weight)))


MOMENTS = MomentsByLabel()

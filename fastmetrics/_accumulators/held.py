"""Rows that are held as they came, because DeLong's test must pair those of two models."""

from dataclasses import dataclass

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.curves import Waiting, checked_scores, join_waiting, regroup_waiting
from fastmetrics._accumulators.moments import moments_by_code
from fastmetrics._inputs.numbering import joint_codes
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import Array, Codes
from fastmetrics._kernels.ranks import Sweep


@dataclass(frozen=True)
class HeldRows(Accumulator[Waiting]):
    """Keeps every batch, in order. It is never saved."""

    name = "rows"

    def summarise(self, rows: Rows) -> Waiting:
        return [(checked_scores(self, rows), rows.codes)]

    def combine(self, parts: Parts[Waiting], n_groups: int) -> Waiting:
        return [batch for held, at in parts for batch in regroup_waiting(held, at, n_groups)]


HELD_ROWS = HeldRows()


def rank_gaps(first: Waiting, second: Waiting, n_groups: int) -> tuple[Array, Array, list[Array]]:
    """Return what `paired.delong` takes, for each group of the same rows under two models."""
    (a, codes), (b, _) = join_waiting(first, n_groups), join_waiting(second, n_groups)
    gaps, twice_ordered = np.zeros(len(a.scores)), []
    for scores, sign in [(a.scores, 1), (b.scores, -1)]:
        if codes is None or n_groups == 1:
            total = np.array([Sweep(a.positive, scores, None, numbered=True).add_ranks(gaps, sign)])
        else:
            total = grouped.rank_by_group(a.positive, scores, codes, gaps, sign)
        twice_ordered.append(total)
    cells = joint_codes(codes, Codes(a.positive, 2)) if codes else a.positive
    table = moments_by_code(gaps, cells, 2 * n_groups)
    assert table is not None
    return table[0, ::2], table[0, 1::2], twice_ordered

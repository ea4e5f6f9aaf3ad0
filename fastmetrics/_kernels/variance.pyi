from typing import Any

import numpy as np

from fastmetrics._kernels.layout import Array, Floats

def group_moments(
    dtype: np.dtype[Any], matrix: Array, codes: Array | None, n_groups: int, start: int, stop: int
) -> Array | None:
    """Return `records.MOMENTS`, the dtype, by column and group; None if a code is out of range."""

def line_sums(
    matrix: Array, target: Array, frames: Floats, slopes: Floats | None, start: int, stop: int
) -> Floats:
    """For each column u and the target v, sum u * v, or (v - slope * u) ** 2 given `slopes`.

    Each is first standardised by its row of `frames`: shift, rest and scale. The target's is last.
    """

def one_way_tests(moments: Array, offsets: Array, equal_var: bool) -> Floats:
    """Return F and its second degrees of freedom, for each run of the moments of some groups."""

"""Puts the runs of a curve end to end."""

from collections.abc import Sequence

from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.long_arrays import concatenate


def close_gaps(
    scores: Array, few: Sequence[Array], many: Sequence[Array], runs: list[tuple[slice, bool]]
) -> list[Array]:
    """Return the scores and two weights of some runs. Those that fit in bytes lie in `few`."""
    filled = [(run, fits) for run, fits in runs if run.stop > run.start] or runs
    are_alike = len({fits for _, fits in filled}) == 1
    if are_alike and sum(run.stop - run.start for run, _ in filled) == len(scores):
        return [scores, *(side[: len(scores)] for side in (few if filled[0][1] else many))]
    sources = [((scores, *(few if fits else many)), run) for run, fits in filled]
    return [concatenate([arrays[i][run] for arrays, run in sources]) for i in range(3)]

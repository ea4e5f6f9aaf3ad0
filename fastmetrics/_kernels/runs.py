"""Puts runs of entries end to end, on all threads."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.threads import map_tasks

_STEP = 1 << 16  # entries that a thread copies at a time


def concatenate(arrays: Sequence[Array]) -> Array:
    """Do as `np.concatenate`."""
    *starts, total = accumulate(map(len, arrays), initial=0)
    if total < 4 * _STEP or any(a.ndim != 1 or a.dtype.kind not in "biuf" for a in arrays):
        return np.concatenate(arrays)
    out = np.empty(total, np.result_type(*{array.dtype for array in arrays}))
    tasks: list[list[Array]] = [[] for _ in range(0, total, _STEP)]
    for array, start in zip(arrays, starts, strict=True):
        for task in range(start // _STEP, -(-(start + len(array)) // _STEP)):
            at = task * _STEP - start
            tasks[task].append(array[max(at, 0) : at + _STEP])
    map_tasks(lambda i: np.concatenate(tasks[i], out=out[i * _STEP : (i + 1) * _STEP]), len(tasks))
    return out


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

"""Runs NumPy's steps on slices of long arrays, on all threads and in the cache."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.pool import map_tasks

T = TypeVar("T")

LONG = 1 << 16  # entries, from which threads share an array
_LEAST_STEP, _MOST_STEP = 1 << 14, 1 << 16


def slices_of(size: int) -> list[slice]:
    """Cut up an array by its size alone, so that sums over the slices round alike."""
    if size < LONG:
        return [slice(0, size)]
    step = min(max(_LEAST_STEP, -(-size // 16)), _MOST_STEP)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def map_slices(task: Callable[[slice], T], size: int) -> list[T]:
    """Return what a task gives for each slice."""
    if size < LONG:
        return [task(slice(0, size))]
    parts = slices_of(size)
    return map_tasks(lambda i: task(parts[i]), len(parts))


def tabulate(values_of: Callable[[slice], Any], size: int, dtype: Any = np.float64) -> Array:
    """Return a new array, given the values of any slice of it."""
    table = np.empty(size, dtype)

    def fill(part: slice) -> None:
        table[part] = values_of(part)

    map_slices(fill, size)
    return table


def arange(size: int) -> Array:
    """Do as `np.arange`."""
    if size < LONG:
        return np.arange(size)
    return tabulate(lambda part: np.arange(part.start, part.stop), size, np.int64)


def marked_cells(
    table: Array, mark: Callable[[Array], Array], dtype: Any = np.float64
) -> tuple[Array, Array]:
    """Return the places and the values of those cells of a table that a function marks."""
    if len(table) < LONG:
        keys = np.flatnonzero(mark(table))
        return keys, table.take(keys).astype(dtype, copy=False)
    parts = slices_of(len(table))
    marks = map_slices(lambda part: (own := mark(table[part]), np.count_nonzero(own)), len(table))
    offsets = list(accumulate((int(count) for _, count in marks), initial=0))
    keys, values = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], dtype)

    def write(i: int) -> None:
        at, own = marks[i][0].nonzero()[0], slice(offsets[i], offsets[i + 1])
        np.add(at, parts[i].start, out=keys[own])
        values[own] = table[parts[i]].take(at)

    map_tasks(write, len(parts))
    return keys, values


def concatenate(arrays: Sequence[Array]) -> Array:
    """Do as `np.concatenate`."""
    *starts, total = accumulate(map(len, arrays), initial=0)
    if total < LONG or any(a.ndim != 1 or a.dtype.kind not in "biuf" for a in arrays):
        return np.concatenate(arrays)
    out, parts = np.empty(total, np.result_type(*{a.dtype for a in arrays})), slices_of(total)
    step, tasks = parts[0].stop, [list[Array]() for _ in parts]
    for array, start in zip(arrays, starts, strict=True):
        for task in range(start // step, -(-(start + len(array)) // step)):
            at = task * step - start
            tasks[task].append(array[max(at, 0) : at + step])
    map_tasks(lambda i: np.concatenate(tasks[i], out=out[parts[i]]), len(tasks))
    return out

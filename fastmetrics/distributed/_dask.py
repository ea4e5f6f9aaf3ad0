"""Runs the steps on a Dask DataFrame."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

import dask
import numpy as np
import pandas as pd
import pyarrow as pa

from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.merging import merge
from fastmetrics._estimates.classes import labels_of
from fastmetrics._evaluation.history import History
from fastmetrics._inputs.errors import caution
from fastmetrics._io.headers import actual_names
from fastmetrics._io.request import Request
from fastmetrics._kernels.layout import Floats
from fastmetrics._plan.plan import Plan
from fastmetrics._slices.binned import BinnedBatch
from fastmetrics._slices.passes import Binner, Summation, Sums, add_sums
from fastmetrics._slices.profiles import Profile, add_profiles
from fastmetrics._states.naive_errors import NaiveErrors, join_series
from fastmetrics.distributed import _steps

T = TypeVar("T")


class Dask:
    """The `Engine` of a Dask DataFrame."""

    def __init__(self, frame: Any, plan: Plan) -> None:
        (self._frame, self._names), self._plan = _selected(frame, plan.request), plan
        if plan.query:
            self._frame = self._frame.shuffle([self._names[name] for name in plan.query])

    def evaluate(self) -> GroupingSets:
        """Add up the partitions in a tree."""
        step = partial(_steps.evaluate_partition, self._plan)
        total: GroupingSets = _added(merge, _on_partitions(step, self._frame))
        _warn_of_converted_labels(total)
        return total

    def sample(self) -> tuple[Floats, int, int]:
        """Sample each partition at the same rate."""
        partitions = self._frame[self._names[self._plan.models[0].name]].to_delayed()
        samples, sizes = zip(*dask.compute(*map(dask.delayed(_sample), partitions)), strict=True)
        wanted = _steps.SAMPLES_PER_RANGE * _steps.count_ranges(sum(sizes), len(sizes))
        lengths = (math.ceil(wanted * size / max(1, sum(sizes))) for size in sizes)
        shares = [sample[:length] for sample, length in zip(samples, lengths, strict=True)]
        return np.concatenate(shares), sum(sizes), len(sizes)

    def sweep(self, splitters: Floats) -> list[_steps.Range]:
        """Shuffle the parcels so that each range is one partition."""
        plan, meta = _Opaque(self._plan), _parcel_frame([])
        parcels = self._frame.map_partitions(_parcels, plan, splitters, meta=meta)
        ranges = parcels.set_index("range", divisions=list(range(len(splitters) + 2)))
        results = dask.compute(*map(dask.delayed(_sweep), ranges.to_delayed()))
        return [_steps.Range(*result) for result in results if result]


class DaskPasses:
    """The `Passes` of a search for slices. The binned rows stay on the workers."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def evaluate(self, plan: Plan) -> GroupingSets:
        """Run a plan."""
        return Dask(self._frame, plan).evaluate()

    def profile(self, request: Request, n_rows: int) -> dict[str, Profile]:
        """Profile each feature."""
        frame, _ = _selected(self._frame, request)
        step = partial(_steps.profile_partition, request, n_rows)
        profiles: dict[str, Profile] = _added(add_profiles, _on_partitions(step, frame))
        return profiles

    @contextmanager
    def binned(self, request: Request, make: Binner) -> Iterator[Summation]:
        """Bin the rows, and keep them for a while."""
        frame, _ = _selected(self._frame, request)
        step = partial(_steps.bin_partition, request, make)
        kept = dask.persist(*_on_partitions(step, frame))

        def total(function: Callable[[BinnedBatch], Sums]) -> Sums:
            step = _Opaque(partial(_steps.sum_binned, function))
            sums: Sums = _added(add_sums, [dask.delayed(_call)(step, own) for own in kept])
            return sums

        yield total


def naive_errors(frame: Any, history: History) -> NaiveErrors:
    """Bring the rows of each series together, and gather the errors."""
    frame, names = _selected(frame, history.request)
    by = [names[name] for name in history.by]
    frame = frame.shuffle(by) if by else frame.repartition(npartitions=1)
    step = partial(_steps.naive_errors_of_partition, history)
    found: NaiveErrors = _added(join_series, _on_partitions(step, frame))
    return found


def _selected(frame: Any, request: Request) -> tuple[Any, dict[str, Any]]:
    """Return the wanted columns, and what the frame calls each."""
    present = list(frame.columns)
    names = actual_names(request.matching(present, "the frame").names, present, "the frame")
    return frame[list(dict.fromkeys(names.values()))], names


def _on_partitions(step: Callable[[Iterable[Any], int], Any], frame: Any) -> list[Any]:
    each = enumerate(frame.to_delayed())
    return [dask.delayed(_on_partition)(_Opaque(step), own, number) for number, own in each]


def _added(add: Callable[[list[Any]], Any], level: list[Any]) -> Any:
    """Compute some delayed results, and add them up in a tree."""
    while len(level) > 1:
        starts = range(0, len(level), _steps.FAN_IN)
        level = [dask.delayed(_add)(_Opaque(add), level[i : i + _steps.FAN_IN]) for i in starts]
    return level[0].compute().content


class _Opaque(Generic[T]):
    """Carries a step or its result past Dask, which takes tuples apart."""

    def __init__(self, content: T) -> None:
        self.content = content


def _warn_of_converted_labels(sets: GroupingSets) -> None:
    """Dask makes text of an object column, which is how pandas holds bools beside a None."""
    labels = labels_of(sets.first)
    if labels and labels <= {"True", "False"} and sets.plan.pos_label not in labels:
        caution(
            "the classes are the texts 'True' and 'False', so the metrics are means over both. "
            "Dask makes text of a column of objects; give it the dtype 'boolean' first, or set "
            "pos_label='True'"
        )


def _on_partition(step: _Opaque[Any], partition: Any, number: int) -> _Opaque[Any]:
    return _Opaque(step.content([partition], number))


def _call(step: _Opaque[Any], given: _Opaque[Any]) -> _Opaque[Any]:
    return _Opaque(step.content(given.content))


def _add(add: _Opaque[Any], parts: list[_Opaque[Any]]) -> _Opaque[Any]:
    return _Opaque(add.content([part.content for part in parts]))


def _sample(scores: Any) -> tuple[Floats, int]:
    wanted = 4 * _steps.SAMPLES_PER_RANGE * len(scores) // _steps.RANGE_ROWS
    size = min(len(scores), max(1024, wanted))
    chosen = scores.iloc[np.random.default_rng(0).choice(len(scores), size, replace=False)]
    return pd.to_numeric(chosen, errors="coerce").to_numpy(np.float64, na_value=np.nan), len(scores)


def _parcel_frame(parcels: list[tuple[int, bytes]]) -> Any:
    blobs = pa.array([blob for _, blob in parcels], pa.large_binary())
    numbers = np.array([number for number, _ in parcels], np.int64)
    return pd.DataFrame({"range": numbers, "parcel": pd.arrays.ArrowExtensionArray(blobs)})


def _parcels(
    partition: Any, opaque: _Opaque[Plan], splitters: Floats, partition_info: Any = None
) -> Any:
    number = partition_info["number"]
    return _parcel_frame(list(_steps.parcels([partition], opaque.content, number, splitters)))


def _sweep(parcels: Any) -> _steps.Range | None:
    return _steps.sweep_range(int(parcels.index[0]), parcels["parcel"]) if len(parcels) else None

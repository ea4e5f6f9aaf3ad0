"""How the search gets at the rows: the interface, and the passes over data on this machine."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from threading import Lock
from typing import IO, Any, Protocol, TypeAlias

from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.batches import accumulate
from fastmetrics._inputs.containers import is_eager_frame
from fastmetrics._io.batches import Batch
from fastmetrics._io.request import Progress, Request
from fastmetrics._io.scans import rereadable
from fastmetrics._io.sources import Source, open_source
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._kernels.threads import get_num_threads
from fastmetrics._plan.plan import Plan
from fastmetrics._slices.binned import BinnedBatch
from fastmetrics._slices.profiles import Profile, profile_batches

Sums: TypeAlias = list[Array]
Summation: TypeAlias = Callable[[Callable[[BinnedBatch], Sums]], Sums]
"""Adds up what a function gives for each binned batch."""

Binner: TypeAlias = Callable[[Iterable[Batch], int], Iterator[BinnedBatch]]
"""Is given some batches, and the number of their first row."""

_HELD_BYTES = 1 << 25  # of binned rows, where the data is not in memory


class Passes(Protocol):
    """The three passes over the data. Every later one is over the binned rows."""

    def evaluate(self, plan: Plan) -> GroupingSets:
        """Run a plan."""

    def profile(self, request: Request, n_rows: int) -> dict[str, Profile]:
        """Add up `profile_batches`."""

    def binned(self, request: Request, make: Binner) -> AbstractContextManager[Summation]:
        """Bin the rows, and keep them for a while."""


def add_sums(parts: Iterable[Sums]) -> Sums:
    """Add up the sums of some batches, in their order. None give an empty list."""
    total: Sums = []
    for part in filter(None, parts):
        for own, more in zip(total, part, strict=False):
            own += more
        total = total or [own.copy() for own in part]
    return total


class LocalPasses:
    """Reads a source, and keeps its binned rows in memory or, past some size, in a file."""

    def __init__(self, read: Source, is_in_memory: bool) -> None:
        self._read, self._room = read, float("inf") if is_in_memory else _HELD_BYTES

    def evaluate(self, plan: Plan) -> GroupingSets:
        """Run a plan."""
        return self._read(plan.request, partial(accumulate, plan=plan))

    def profile(self, request: Request, n_rows: int) -> dict[str, Profile]:
        """Profile each feature."""
        return self._read(request, partial(profile_batches, n_rows))

    @contextmanager
    def binned(self, request: Request, make: Binner) -> Iterator[Summation]:
        """Bin the rows, and keep them for a while."""
        with ExitStack() as cleanup:

            def keep(batches: Iterator[Batch]) -> list[Callable[[], BinnedBatch]]:
                cleanup.close()  # of a pass that was broken off
                loaders: list[Callable[[], BinnedBatch]] = []
                room, file, lock = self._room, None, Lock()
                for binned in make(batches, 0):
                    if (room := room - binned.n_bytes) >= 0:
                        loaders.append(partial(BinnedBatch, *binned))
                        continue
                    file = file or cleanup.enter_context(tempfile.TemporaryFile())
                    loaders.append(partial(_loaded, file, lock, file.tell()))
                    pickle.dump(binned, file, protocol=5)
                return loaders

            yield partial(_total, self._read(request, keep))


def _loaded(file: IO[bytes], lock: Lock, start: int) -> BinnedBatch:
    with lock:
        file.seek(start)
        binned: BinnedBatch = pickle.load(file)
    return binned


def _total(
    loaders: list[Callable[[], BinnedBatch]], function: Callable[[BinnedBatch], Sums]
) -> Sums:
    step = 2 * get_num_threads()

    def sums_from(start: int) -> list[Sums]:
        some = loaders[start : start + step]
        return map_tasks(lambda i: function(some[i]()), len(some))

    return add_sums(own for start in range(0, len(loaders), step) for own in sums_from(start))


@contextmanager
def local_passes(
    data: Any, request: Request, progress: Progress | None, filesystem: Any
) -> Iterator[Passes]:
    """Open whatever `evaluate` takes. `request` has all the columns that any pass will read."""
    is_in_memory = isinstance(data, Mapping) or is_eager_frame(data)
    with open_source(rereadable(data, request), progress, filesystem) as read:
        yield LocalPasses(read, is_in_memory)

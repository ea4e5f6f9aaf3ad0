"""A lazy thread pool for kernels that release the GIL.

OpenMP is avoided: GNU's runtime hangs after `fork`, and two runtimes can crash one process.
"""

import math
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import accumulate, pairwise, product
from pathlib import Path
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_QUOTA_FILES = [("", "cpu.max"), ("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]  # v2 and v1
SERIAL_ROWS = 1 << 18  # below this, waking a thread costs more than it saves
_MAX_HELPERS = 255

_chosen: int | None = None
_pool: tuple[int, ThreadPoolExecutor] | None = None  # with the most helpers that it starts
_lock = threading.Lock()
_posted: "deque[Offer[Any]]" = deque()  # kernels, which a caller waits for, go before reading ahead


def set_num_threads(n: int | None) -> None:
    """Set how many threads the kernels may use. Results do not depend on it.

    Parameters
    ----------
    n : int or None
        At least 1. None restores the default that `get_num_threads` describes.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.set_num_threads(1)
    >>> fm.get_num_threads()
    1
    >>> fm.set_num_threads(None)
    """
    global _chosen
    if n is not None and operator.index(n) < 1:
        raise ValueError(f"n must be at least 1, not {n}")
    _chosen = None if n is None else operator.index(n)


def get_num_threads() -> int:
    """Return how many threads the kernels may use.

    Returns
    -------
    int
        The first that is set of `set_num_threads`, ``FASTMETRICS_NUM_THREADS`` and
        ``OMP_NUM_THREADS``; otherwise the CPUs that affinity and the cgroup quota allow.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.get_num_threads() >= 1
    True
    """
    if _chosen is not None:
        return _chosen
    if own := os.environ.get("FASTMETRICS_NUM_THREADS", "").strip():
        if not own.isdecimal() or int(own) < 1:
            raise ValueError(f"FASTMETRICS_NUM_THREADS must be a positive integer, not {own!r}")
        return int(own)
    shared = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if shared.isdecimal() and int(shared) > 0:
        return int(shared)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, cgroup_cpus() or _MAX_HELPERS)


@cache
def cgroup_cpus(
    root: Path = Path("/sys/fs/cgroup"), memberships: Path = Path("/proc/self/cgroup")
) -> int | None:
    """Read the least CPU quota of this process's cgroup and those above it, rounded up."""
    own = {""}
    with suppress(OSError):
        entries = (line.split(":", 2) for line in memberships.read_text().splitlines())
        own |= {path.strip("/") for _, names, path in entries if {"", "cpu"} & {*names.split(",")}}
    folders = {folder for path in map(Path, own) for folder in (path, *path.parents)}
    quotas = []
    for folder, (base, *names) in product(folders, _QUOTA_FILES):
        with suppress(OSError, ValueError):  # no such hierarchy, or the quota is "max"
            text = " ".join((root / base / folder / name).read_text() for name in names)
            quota, period = map(int, text.split())
            quotas += [math.ceil(quota / period)] if quota > 0 else []
    return min(quotas, default=None)


def _forget_pool() -> None:
    global _pool, _lock
    _pool, _lock = None, threading.Lock()
    _posted.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)


def _helpers() -> ThreadPoolExecutor:
    """Return the one pool, so that decoding and kernels together keep to the number of threads."""
    global _pool
    size = min(max(get_num_threads() - 1, 1), _MAX_HELPERS)
    with _lock:
        if _pool is None or _pool[0] != size:
            _pool = size, ThreadPoolExecutor(size, "fastmetrics")
        return _pool[1]


class Offer(Generic[T]):
    """Work that a helper may take, until the caller closes the offer.

    The pool queues a job before it starts a thread for it, so a job can run although submitting
    it failed. The outcome is therefore kept here, and not in the future that the pool returns.
    """

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = [work]  # emptied on closing
        self._first: dict[str, bool] = {}  # whether it was taken; `setdefault` settles a race
        self._working = threading.Lock()  # until a helper has finished it
        self._working.acquire()
        self._results: list[T] = []
        self._error: BaseException | None = None

    def post(self, urgent: bool = True) -> bool:
        """Ask for a helper. False means that no thread can start, as at shutdown."""
        (_posted.appendleft if urgent else _posted.append)(self)
        try:
            _helpers().submit(_take_offers)
        except (RuntimeError, MemoryError):
            return False
        return True

    def take(self) -> None:
        """Do the work, unless it is withdrawn."""
        if self._first.setdefault("taken", True):
            try:
                self._results = [work() for work in self._work]
            except BaseException as error:
                self._error = error
            self._working.release()

    @property
    def is_done(self) -> bool:
        """Whether a helper has finished it."""
        return bool(self._results) or self._error is not None

    def close(self) -> None:
        """Withdraw the work, or wait for the helper that took it.

        An interrupt may come at any step, and the call is then repeated. Hence no ``with`` block,
        which Python 3.14 can leave with its lock held.
        """
        if self._first.setdefault("taken", False) and not self.is_done:
            self._working.acquire()
        self._work.clear()
        with suppress(ValueError, IndexError):  # a helper has it, or has just changed the queue
            _posted.remove(self)

    def outcome(self) -> list[T]:
        """Once closed, return the result, or nothing if no helper came."""
        if self._error:
            raise self._error
        return self._results


def _take_offers() -> None:
    with suppress(IndexError):
        while True:
            _posted.popleft().take()


def close_all(offers: list[Offer[T]]) -> None:
    """Close each offer. An interrupt waits for that, since helpers use the caller's arrays."""
    interrupt = None
    while True:
        try:
            for offer in offers:
                offer.close()
            break
        except BaseException as error:
            interrupt = error
    if interrupt:
        raise interrupt


def _drawn_from(waiting: deque[int]) -> Iterator[int]:
    """Threads may share a deque, but without the GIL they may not share an iterator."""
    while True:
        try:
            task = waiting.popleft()
        except IndexError:
            return
        yield task


def share(work: Callable[[Iterator[int]], T], n_tasks: int) -> list[T]:
    """Run `work` in the caller and in helpers. Each draws task numbers until none is left."""
    n_helpers = min(n_tasks, get_num_threads(), _MAX_HELPERS) - 1 if n_tasks > 1 else 0
    if not n_helpers:
        return [work(iter(range(n_tasks)))]
    waiting = deque(range(n_tasks))

    def work_or_stop_all() -> T:
        try:
            return work(_drawn_from(waiting))
        finally:
            waiting.clear()

    offers = [Offer(work_or_stop_all) for _ in range(n_helpers)]
    try:
        all(offer.post() for offer in offers)
        own = work_or_stop_all()
    finally:
        close_all(offers)
    return [own, *(result for offer in offers for result in offer.outcome())]


def map_tasks(task: Callable[[int], T], n_tasks: int) -> list[T]:
    """Return ``[task(0), task(1), ...]``, computed in parallel."""
    results: list[Any] = [None] * n_tasks

    def work(indices: Iterator[int]) -> None:
        for index in indices:
            results[index] = task(index)

    share(work, n_tasks)
    return results


def split_rows(n_rows: int, cost: int = 1) -> list[int]:
    """Cut rows into pieces, and return the edges. `cost` is a row's work in simple rows.

    The cuts never depend on the number of threads, so that sums round alike for any number.
    """
    if n_rows * cost < SERIAL_ROWS:
        return [0, n_rows]
    n_pieces = min(1 << ((n_rows * cost >> 16).bit_length() // 2), max(1, n_rows >> 7))
    return [(n_rows * piece // n_pieces) & ~63 for piece in range(n_pieces)] + [n_rows]


def map_rows(kernel: Callable[..., T], n_rows: int, *arguments: Any, cost: int = 1) -> list[T]:
    """Return ``kernel(*arguments, start, stop)`` for each piece of the rows, in order."""
    if n_rows * cost < SERIAL_ROWS:
        return [kernel(*arguments, 0, n_rows)]
    edges = split_rows(n_rows, cost)
    return map_tasks(lambda i: kernel(*arguments, edges[i], edges[i + 1]), len(edges) - 1)


def equal_edges(n_rows: int, n_pieces: int) -> list[int]:
    """Return the edges of `n_pieces` equal pieces."""
    return [n_rows * piece // n_pieces for piece in range(n_pieces + 1)]


def map_pieces(kernel: Callable[..., T], n_rows: int, n_pieces: int, *arguments: Any) -> list[T]:
    """Return ``kernel(*arguments, start, stop)`` for `n_pieces` equal pieces of the rows."""
    if n_pieces == 1:
        return [kernel(*arguments, 0, n_rows)]
    edges = equal_edges(n_rows, n_pieces)
    return map_tasks(lambda i: kernel(*arguments, edges[i], edges[i + 1]), n_pieces)


def pieces_by_thread(n_rows: int) -> int:
    """Return a number of pieces for work whose result does not depend on it."""
    return 1 if n_rows < SERIAL_ROWS else min(get_num_threads(), 4 * n_rows // SERIAL_ROWS)


def parts_by_piece(lengths: Sequence[int]) -> list[list[tuple[int, int, slice]]]:
    """Cut the rows of some batches into `pieces_by_thread`.

    Each part of a piece is a batch's number, the part's first row among all, and its own rows.
    """
    *firsts, n_rows = accumulate(lengths, initial=0)
    pieces = []
    for start, stop in pairwise(equal_edges(n_rows, pieces_by_thread(n_rows))):
        parts = []
        for batch, (first, length) in enumerate(zip(firsts, lengths, strict=True)):
            rows = slice(max(start - first, 0), min(stop - first, length))
            if rows.start < rows.stop:
                parts.append((batch, first + rows.start, rows))
        pieces.append(parts)
    return pieces

"""A lazy thread pool for kernels that release the GIL.

OpenMP is avoided: GNU's runtime hangs after `fork`, and two runtimes can crash one process.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, TypeVar

from fastmetrics._kernels.threads import MAX_THREADS, get_num_threads

T = TypeVar("T")

_pool: tuple[int, ThreadPoolExecutor] | None = None  # with the most helpers that it starts
_lock = threading.Lock()
_posted: "deque[Offer[Any]]" = deque()  # kernels, which a caller waits for, go before reading ahead


def _forget_pool() -> None:
    global _pool, _lock
    _pool, _lock = None, threading.Lock()
    _posted.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)


def _helpers() -> ThreadPoolExecutor:
    """Return the one pool, so that decoding and kernels together keep to the number of threads."""
    global _pool
    size = min(max(get_num_threads() - 1, 1), MAX_THREADS)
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
    n_helpers = min(n_tasks, get_num_threads(), MAX_THREADS) - 1 if n_tasks > 1 else 0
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

"""Runs a stream of jobs on all threads, and hands their results over in order."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from typing import Any, Generic, TypeAlias, TypeVar

from fastmetrics._kernels.pool import Offer, close_all
from fastmetrics._kernels.threads import get_num_threads

T = TypeVar("T")

Jobs: TypeAlias = Generator[Callable[[], T], None, None]

_END = object()


@contextmanager
def run_ahead(jobs: Jobs[T]) -> Iterator[Iterator[T]]:
    """Give the result of each job, or its error, while about one for each thread is made ahead.

    The generator too is advanced by whichever thread is free, but by one at a time.
    """
    n_threads = get_num_threads()
    results = _Pipeline(jobs).results(n_threads + 2) if n_threads > 1 else (job() for job in jobs)
    with closing(jobs), closing(results):
        yield results


class _Pipeline(Generic[T]):
    """Each place in the order is a future. A thread claims the next, with the job that fills it."""

    def __init__(self, jobs: Jobs[T]) -> None:
        self._jobs, self._turn = jobs, threading.RLock()
        self._unclaimed: deque[Future[Any]] = deque()
        self._offers: deque[Offer[bool]] = deque()

    def results(self, n_ahead: int) -> Generator[T, None, None]:
        places: deque[Future[Any]] = deque()
        try:
            while True:
                while len(places) < n_ahead:
                    places.append(self._new_place())
                while not places[0].done() and self._fill_next():
                    pass
                if places[0].result() is _END:
                    return
                yield places.popleft().result()
        finally:
            self._unclaimed.clear()
            with suppress(RuntimeError):  # it is still ours only after an interrupt, in Python 3.14
                self._turn.release()
            close_all(list(self._offers))

    def _new_place(self) -> Future[Any]:
        place: Future[Any] = Future()
        self._unclaimed.append(place)
        while self._offers and self._offers[0].is_done:
            self._offers.popleft()
        self._offers.append(offer := Offer(self._fill_next))
        offer.post(urgent=False)
        return place

    def _fill_next(self) -> bool:
        """Run one job, if any place is free."""
        place = None
        try:
            with self._turn:
                place = self._unclaimed.popleft()
                job: Callable[[], Any] = next(self._jobs, lambda: _END)
            place.set_result(job())
        except Exception as error:
            if place is None:
                return False
            place.set_exception(error)
        return True

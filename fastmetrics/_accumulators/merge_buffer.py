"""Defers the merging of small parts into a large total, which would take quadratic time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")


class MergeBuffer(ABC, Generic[T]):
    """A total, and the parts that wait to be merged into it.

    Parts wait until together they fill the total's `capacity`. So each entry is merged only a few
    times, and memory stays in proportion to the result. A part may wait only if its merge signature
    shows that merging it cannot fail. Any other is merged at once, and so is refused at once.

    A buffer never changes: each method returns a new one, so a refused part leaves no trace.
    """

    def __init__(self, total: T) -> None:
        self._total = total
        self._waiting: Any = ()  # the last part, and what waited before it
        self._room: int = 0  # for more parts; this and the signature are known while some wait
        self._signature: Any = None

    @abstractmethod
    def merge(self, parts: list[T]) -> T:
        """Add up the total and then the other parts, or raise."""

    @abstractmethod
    def size(self, part: T) -> int:
        """Measure the memory of a part, in any one unit."""

    @abstractmethod
    def capacity(self, total: T) -> int:
        """Return the size that may wait beside a total."""

    def signature(self, part: T) -> Any:
        """Describe a part, or return None if only merging it can show whether that fails."""
        return True

    def joint_signature(self, own: Any, new: Any) -> Any:
        """Return the signature of two parts together, or None if merging them might fail."""
        return own if own == new else None

    def plus(self, part: T, copy: Callable[[T], T] | None = None) -> Self:
        """Add a part. If it waits, `copy` first frees it from arrays that their owner may reuse."""
        room = self._room if self._waiting else self.capacity(self._total)
        if room and (room := room - self.size(part)) > 0:
            own = self._signature if self._waiting else self.signature(self._total)
            new = None if own is None else self.signature(part)
            if new is not None and (joint := self.joint_signature(own, new)) is not None:
                twin = self._twin()
                twin._waiting = copy(part) if copy else part, self._waiting
                twin._room, twin._signature = room, joint
                return twin
        parts = [*self.parts(), part] if self._waiting else [self._total, part]
        return self.holding(self.merge(parts))

    def parts(self) -> list[T]:
        """Return the total so far, and then the parts that wait, oldest first."""
        parts, waiting = [], self._waiting
        while waiting:
            part, waiting = waiting
            parts.append(part)
        return [self._total, *reversed(parts)]

    def flushed(self) -> Self:
        """Merge the parts that wait."""
        return self.holding(self.merge(self.parts())) if self._waiting else self

    @property
    def total(self) -> Any:
        """What has been merged so far. Of a buffer that is `flushed`, that is everything."""
        return self._total

    def holding(self, total: T) -> Self:
        """Return a buffer of the same settings that holds only this."""
        twin = self._twin()
        twin._total, twin._waiting = total, ()
        return twin

    def _twin(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        return twin

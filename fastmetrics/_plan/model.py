"""One of the models that an evaluation scores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fastmetrics._accumulators.base import DEFAULT_THRESHOLD
from fastmetrics._io.request import Column


class Model(NamedTuple):
    """Its columns go by the names that accumulators give their inputs, such as "truth"."""

    name: str
    columns: Mapping[str, Column]
    classes: tuple[tuple[Any, str], ...] = ()  # or levels, each with its column, as a dict gave
    threshold: float | None = None  # if it is fixed in advance, so that counts need no curve

    @property
    def threshold_or_default(self) -> float:
        """Where its scores are cut, unless a report names another threshold."""
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold

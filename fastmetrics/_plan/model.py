"""One of the models that an evaluation scores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fastmetrics._io.request import Column


class Model(NamedTuple):
    """Its columns go by the names that accumulators give their inputs, such as "truth"."""

    name: str
    columns: Mapping[str, Column]
    classes: tuple[tuple[Any, str], ...] = ()  # each with its column, where a dict gave them
    threshold: float | None = None  # if it is fixed in advance, so that counts need no curve

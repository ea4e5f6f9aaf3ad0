"""What the registry holds for each metric."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._accumulators.base import Accumulator
from fastmetrics._kernels.layout import Array
from fastmetrics._results import Interval

UNIT, SIGNED, FROM_ZERO = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf)

_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


class View(Enum):
    """What a formula can be given that no one accumulator stands for."""

    WEIGHT = "the weight of each group"
    COUNTS = "the counts of predicted labels, or of scores at the threshold"
    CLASSES = "the counts of each class of each group against the rest"


Need: TypeAlias = Accumulator[Any] | View


class Recipe(NamedTuple):
    """How a metric is computed, for all groups at once. No part of it warns of a NaN."""

    needs: tuple[Need, ...]
    formula: Callable[..., Array]  # of the values of the needs; NaN where undefined
    interval: Callable[..., Interval] | None = None  # of the estimates, the level and those values
    over_classes: "Recipe | None" = None  # the line for all of several classes, from their cells
    is_class_mean: bool = False  # whether that is the plain mean of the classes' own lines
    over_outputs: Callable[[Array], Any] = np.mean  # one value for several regression targets
    is_count: bool = False  # so it is whole without weights, and needs no interval
    # For resampling:
    trials: Callable[..., Sequence[Array]] | None = None  # of the needs: the weights it rests on
    mean_of: "Recipe | None" = None  # another rate, if it is the mean of that over the classes
    tail: float | None = None  # the share of the negatives that decides it
    is_extreme: bool = False  # a maximum, for which the jackknife is not sound
    most_bias: Callable[[Array], Any] | None = None  # upwards, in standard errors, by the support
    # Of the curves, each class's weight and the rows: how much it owes to rows that were not drawn.
    optimism: Callable[..., Array] | None = None
    # Under `max_bins`, a metric lies between its values on the worst and the best curve, unless:
    hard_bounds: Callable[..., tuple[Array, Array]] | None = None  # it has bounds to show, or
    below_worst: Callable[..., Array] | None = None  # it can fall this much further
    # The registry copies these from the entry:
    direction: str = "none"
    bounds: tuple[float, float] = (-math.inf, math.inf)


class Parameter(NamedTuple):
    """What may follow the @ of a name."""

    wanted: str
    allows: Callable[[Any], bool]
    default: float | None = None
    convert: Callable[[str], Any] = float
    suffix: str = ""

    def read(self, text: str) -> Any:
        """Return the value of some text, or None if it is not allowed."""
        if not _NUMBER.fullmatch(text.removesuffix(self.suffix)):
            return None
        try:
            value = self.convert(text)
        except ValueError:
            return None
        return value if value not in (math.inf, -math.inf) and self.allows(value) else None


POSITIVE = Parameter("a number above 0", lambda x: x > 0)
SHARE = Parameter("a number from 0 to 1", lambda x: 0 <= x <= 1)
POSITIVE_INTEGER = Parameter("a whole number above 0", lambda k: 0 < k <= 2**53, convert=int)


@dataclass(frozen=True)
class Metric:
    """One entry. A name shows an example of any parameter, whose value `recipe` then takes."""

    name: str
    summary: str
    direction: str  # which values are better: "higher", "lower", "nearest 0", "nearest 1" or "none"
    bounds: tuple[float, float]
    recipe: Recipe | Callable[[Any], Recipe]
    parameter: Parameter | None = None

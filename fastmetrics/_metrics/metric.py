"""A metric by name, as the registry holds it."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from fastmetrics._inputs.options import NUMBER
from fastmetrics._metrics.recipes import Direction, Recipe

UNIT, SIGNED, FROM_ZERO, ANY = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf), (-math.inf, math.inf)

_NUMBER = re.compile(f"-?{NUMBER}")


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


class Metric(NamedTuple):
    """The name shows an example of any parameter, and `recipe` is then a function of its value."""

    name: str
    summary: str
    direction: Direction
    range: tuple[float, float]
    recipe: Recipe | Callable[[Any], Recipe]
    parameter: Parameter | None = None


def share(name: str, summary: str, recipe: Any, parameter: Parameter | None = None) -> Metric:
    """Describe a metric from 0 to 1 for which higher is better, as most are."""
    return Metric(name, summary, "higher", UNIT, recipe, parameter)

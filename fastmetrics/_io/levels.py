"""Finds the columns of a quantile forecast, and reads the level of each from its name."""

import re
from collections.abc import Sequence
from typing import Any

from fastmetrics._accumulators.forecasts import as_level
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.options import DECIMAL
from fastmetrics._io.class_names import fitting_names

_LEVEL = re.compile(rf"(?:q-)?({DECIMAL})")
_END_OF_INTERVAL = re.compile(rf"(?<![a-z])(lo|hi)-({DECIMAL})$", re.IGNORECASE)


def match_levels(pattern: str, present: Sequence[Any], where: str) -> dict[str, float]:
    """Return the columns that fit a pattern, each with its level. A name stands for ``name-*``.

    The numbers are percentages if any is above 1, and otherwise fractions.
    """
    pattern = pattern if "*" in pattern else f"{pattern}-*"
    matches = fitting_names(pattern, present)
    levels = {n: own for n, match in matches.items() if (own := _named_level(match)) is not None}
    stars = ((n, _LEVEL.fullmatch(match[1])) for n, match in matches.items() if n not in levels)
    numbers = {name: float(star[1]) for name, star in stars if star}
    unit = 100 if max(numbers.values(), default=0) > 1 else 1
    levels |= {name: as_level(number / unit) for name, number in numbers.items()}
    if not levels:
        raise ValueError(
            f"{pattern!r} must fit a column for each quantile, with the star as its level, such as "
            f"0.9, 90 or hi-80; but in {where} it fits none among {listing(present, 50)}"
        )
    return checked_levels(levels)


def _named_level(match: re.Match[str]) -> float | None:
    """Read a median, or an end of a central interval: "lo-80" is 0.1."""
    if match[1].lower() == "median":
        return 0.5
    end = _END_OF_INTERVAL.search(match.string)
    if end is None or end.start() > match.start(1):  # as in the column of another model
        return None
    return as_level(0.5 + float(end[2]) / (200 if end[1].lower() == "hi" else -200))


def checked_levels(levels: dict[str, float]) -> dict[str, float]:
    """Require a level of its own for each column, and put the columns in that order."""
    columns: dict[float, str] = {}
    for name, level in levels.items():
        if not 0 < level < 1:
            raise ValueError(
                f"quantiles gives {name!r} the level {level}, which is not between 0 and 1"
            )
        if columns.setdefault(level, name) != name:
            raise ValueError(
                f"quantiles gives both {columns[level]!r} and {name!r} the level {level}"
            )
    return {columns[level]: level for level in sorted(columns)}

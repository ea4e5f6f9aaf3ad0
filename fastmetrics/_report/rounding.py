"""Rounds numbers for reading. All the numbers of one column get one format."""

import math
from collections.abc import Iterable
from typing import Any

_MOST_DECIMALS = 4
_LEAST_FIXED, _MOST_FIXED = 1e-3, 1e15  # a column whose largest value is beyond gets an exponent
_MOST_DIGITS = 15


def format_of(values: Iterable[Any], are_counts: bool = False) -> str:
    """Choose a format that shows about four digits of the largest value, and two of the least."""
    numbers = [value for value in values if value is not None and math.isfinite(value)]
    sizes = [abs(value) for value in numbers if value]
    largest, least = max(sizes, default=0), min(sizes, default=1)
    if largest >= _MOST_FIXED or 0 < largest < _LEAST_FIXED:
        return ".3e"
    are_counts = are_counts or all(isinstance(value, int) for value in numbers)
    if (are_counts or largest >= 100) and all(size == round(size) for size in sizes):
        return "z,.0f"
    if are_counts and least >= 1:  # sums of weights
        return "z,.0f"
    decimals = _MOST_DECIMALS if largest < 10 else 2 if largest < 1000 else 0
    decimals = max(decimals, 1 - math.floor(math.log10(least)))
    return f"z,.{min(decimals, _MOST_DECIMALS)}f"


def number(value: float, style: str | None = None) -> str:
    """Round a number, by the format of its column or else by its own."""
    return "undefined" if math.isnan(value) else format(value, style or format_of([value]))


def format_apart(value: float, limit: float, style: str) -> str:
    """Add digits to a format until it tells a value from a limit that is not quite the same."""
    start, _, rest = style.partition(".")
    for decimals in range(int(rest[:-1]), _MOST_DIGITS):
        longer = f"{start}.{decimals}{rest[-1]}"
        if format(value, longer) != format(limit, longer):
            return longer
    return style


def as_given(limit: float) -> str:
    """Write a number that a user has typed."""
    return f"{limit:z,.{_MOST_DIGITS}g}"


def percent(share: float) -> str:
    """Write a share that a user has typed as a percentage."""
    return f"{100 * share:.6g}%"


def level_percent(level: float) -> str:
    """Write a confidence level, which a gate may have chosen, in a few digits."""
    return rounded_percent(level, 1).replace(".0%", "%")


def rounded_percent(share: float, limit: float = 0) -> str:
    """Write a measured share as a percentage, with enough digits to tell it from a limit."""
    return f"{100 * share:{format_apart(100 * share, 100 * limit, '.1f')}}%"


def counted(n: int, noun: str) -> str:
    """Write a count, such as "1,200 rows"."""
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"

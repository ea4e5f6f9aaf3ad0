"""Checks of the arguments that are not data."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastmetrics._inputs.errors import listing, warn_of_unused

DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
NUMBER = rf"{DECIMAL}(?:[eE][+-]?[0-9]+)?"
"""Patterns for a number without a sign, as a user types it in a name or a requirement."""
_REAL = float, Real  # the first is much quicker to check


def check_choice(name: str, value: Any, choices: Sequence[str | None]) -> None:
    """Require one of some words."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices, 20)}, not {value!r}")


def check_flag(name: str, value: Any) -> None:
    """Require True or False, since a word such as "false" would count as true."""
    if value is not True and value is not False and not isinstance(value, np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")


def check_count(name: str, value: Any, least: int) -> int:
    """Require an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)


def check_range(name: str, value: Any, low: float = 0, high: float = math.inf) -> float:
    """Require a number from `low` to `high`."""
    if not isinstance(value, _REAL) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low} to {high}, not {value!r}")
    return float(value)


def check_level(name: str, value: Any) -> float:
    """Require a confidence level."""
    if not isinstance(value, _REAL) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}")
    return float(value)


def check_false_alarms(value: Any, name: str = "false_alarms") -> float:
    """Require a share of runs that leaves a confidence level above 0 and, in floats, below 1."""
    if not isinstance(value, _REAL) or not 1e-6 <= float(value) < 0.5:
        raise ValueError(f"{name} must be from 1e-6 to below 0.5, such as 0.05, not {value!r}")
    return float(value)


def check_zero_division(value: Any) -> None:
    """Require a value that may stand in for 0/0."""
    if isinstance(value, str) and value == "warn":
        return
    if not isinstance(value, Real) or not (value in (0, 1) or math.isnan(value)):
        raise ValueError(f"zero_division must be 'warn', 0, 1 or NaN, not {value!r}")


def check_unused_label(pos_label: Any, average: str | None) -> None:
    """Warn of a positive label beside an average that takes all classes."""
    if pos_label not in (None, 1):
        remedy = f"pass labels=[{pos_label!r}] to score that class alone"
        warn_of_unused("pos_label", pos_label, f"with average={average!r}; {remedy}")


def column_names(keyword: str, given: Any, most: int | None = None) -> tuple[str, ...]:
    """Return the distinct names that a keyword gives."""
    if isinstance(given, str):
        return (given,)
    names = tuple(given) if isinstance(given, list | tuple) else (given,)
    if others := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"{keyword} must name columns by strings, not {type(others[0]).__name__}")
    if not names or len(set(names)) < len(names) or len(names) > (most or len(names)):
        wanted = "one column" if most else "one or more different columns"
        raise ValueError(f"{keyword} must name {wanted}, not {list(names)}")
    return names


def check_max_bins(max_bins: Any) -> int | None:
    """Check the limit on the bins of a curve."""
    return None if max_bins is None else check_count("max_bins", max_bins, 2)


def check_title(title: Any) -> str | None:
    """Refuse a heading that is not text."""
    if not isinstance(title, str | None):
        raise TypeError(f"title must be text, not {type(title).__name__}")
    return title

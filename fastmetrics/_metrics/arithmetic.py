"""The few steps of a formula that differ between a Python float and an array of them.

With these, one formula serves a million groups at NumPy's speed and one call at Python's. NaN
passes through each. Whoever passes arrays silences NumPy's warnings, by `quietly`.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

quietly = partial(np.errstate, all="ignore")


def divide(top: Any, bottom: Any) -> Any:
    """Return infinity for x / 0, and NaN for 0 / 0."""
    try:
        return top / bottom
    except ZeroDivisionError:
        return top * math.inf


def root(x: Any) -> Any:
    """Return the square root."""
    if type(x) is ndarray:
        return np.sqrt(x)
    return math.sqrt(x) if x >= 0 else math.nan


def choose(condition: Any, chosen: Any, other: Any) -> Any:
    """Return `chosen` where the condition holds."""
    if type(condition) is ndarray:
        return np.where(condition, chosen, other)
    return chosen if condition else other


def always(condition: Any) -> Any:
    """Say whether a condition holds throughout."""
    is_array = type(condition) is ndarray
    return np.count_nonzero(condition) == condition.size if is_array else condition


def only_if(condition: Any, value: Any) -> Any:
    """Return a value where the condition holds, and NaN elsewhere."""
    if type(condition) is not ndarray:
        return value if condition else math.nan
    return np.where(condition, value, math.nan)


def smaller(a: Any, b: Any) -> Any:
    """Return the minimum."""
    if type(a) is ndarray or type(b) is ndarray:
        return np.minimum(a, b)
    return a if a <= b or a != a else b


def larger(a: Any, b: Any) -> Any:
    """Return the maximum."""
    if type(a) is ndarray or type(b) is ndarray:
        return np.maximum(a, b)
    return a if a >= b or a != a else b


def clip(x: Any, least: Any, most: Any) -> Any:
    """Return the nearest value within limits."""
    return smaller(larger(x, least), most)

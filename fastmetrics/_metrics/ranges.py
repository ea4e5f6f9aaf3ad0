"""Interval arithmetic: the least and the most that a formula can give, from those of its operands.

It carries binning bounds and confidence intervals through a formula, and finds a formula's range.
"""

from collections.abc import Mapping
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._accumulators.programs import ARITY, Steps, evaluate

Range: TypeAlias = tuple[Any, Any]
"""Two numbers, or two arrays of one shape. They are NaN where the value is undefined."""


def range_of(steps: Steps, operands: Mapping[str, Range]) -> Range:
    """Bound the result. The bounds are tight if no operand occurs twice."""
    stack: list[Range] = []
    for step in steps:
        if step not in ARITY:
            stack.append(operands[step[1:]] if step.startswith("$") else (float(step),) * 2)
        elif step != "defined":
            stack[-ARITY[step] :] = [_after(step, stack[-ARITY[step] :])]
    return stack[0]


def fixed_range(steps: Steps, operands: Mapping[str, Range]) -> tuple[float, float]:
    """Do the same for numbers. Where that is undefined, there is no limit."""
    least, most = map(float, range_of(steps, operands))
    return (least, most) if least <= most else (-np.inf, np.inf)


def _after(operation: str, operands: list[Range]) -> Range:
    """Try the ends of each operand, and its value nearest 0. Between those, all are monotone."""
    names = "abc"[: len(operands)]
    points = [np.broadcast_arrays(low, high, np.clip(0, low, high)) for low, high in operands]
    corners = [np.broadcast_arrays(*corner) for corner in product(*points)]
    arrays = dict(zip(names, np.stack(corners, axis=1), strict=True))
    values = evaluate((*(f"${name}" for name in names), operation), arrays)
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    (low, high), (other_low, other_high) = operands[0], operands[-1]
    if operation in ("==", "!="):
        overlap = (low <= other_high) & (other_low <= high)
        may_be_either = overlap & ((low < high) | (other_low < other_high))
        return np.where(may_be_either, 0, least), np.where(may_be_either, 1, most)
    has_pole: Any = operation == "/" and (other_low < 0) & (other_high >= 0)
    if operation == "**":
        has_pole = (low < 0) & ((other_low < other_high) | ((other_low < 0) & (high >= 0)))
    return np.where(has_pole, -np.inf, least), np.where(has_pole, np.inf, most)

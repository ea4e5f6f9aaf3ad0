"""The arithmetic of a formula as plain data: steps in postfix order, which a kernel runs.

A step is an operation, the `repr` of a float, or a variable with ``$`` before its name. So
``abs(x) / 2`` is ``("$x", "abs", "2.0", "/")``.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from fastmetrics._kernels import expressions
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.pieces import map_rows

Steps: TypeAlias = tuple[str, ...]
Program: TypeAlias = list[tuple[str, float]]

COMPARISONS = "<", "<=", ">", ">=", "==", "!="
OUTCOMES = "tp", "fp", "fn", "tn"
ARITY = dict.fromkeys(["negative", "not", "abs", "log", "exp", "sqrt", "square", "defined"], 1)
ARITY |= dict.fromkeys(["+", "-", "*", "/", "**", "minimum", "maximum", "and", "or"], 2)
ARITY |= dict.fromkeys(COMPARISONS, 2) | {"where": 3}


def variables(steps: Steps) -> tuple[str, ...]:
    """Return the distinct names, in the order in which they first occur."""
    return tuple(dict.fromkeys(step[1:] for step in steps if step.startswith("$")))


def compiled(steps: Steps, threshold: float | None = None) -> tuple[Program, list[str]]:
    """Return what the kernel runs, and the names of the columns that it reads.

    With a threshold, an outcome such as ``$tp`` is worked out from "is_positive" and "score".
    """
    program: Program = []
    columns: dict[str, int] = {}

    def read(name: str) -> tuple[str, float]:
        return "column", columns.setdefault(name, len(columns))

    for step in steps:
        if not step.startswith("$"):
            program.append((step, 0) if step in ARITY else ("constant", float(step)))
        elif threshold is not None and step[1:] in OUTCOMES:
            program += [read("is_positive"), read("score"), (step[1:], threshold)]
        else:
            program.append(read(step[1:]))
    return program, list(columns)


def run(program: Program, columns: list[Array], n_rows: int) -> tuple[Floats, bool]:
    """Return the value of each row, and whether those and the columns are all finite."""
    values = np.empty(n_rows)
    return values, all(map_rows(expressions.write_values, n_rows, program, columns, values))


def evaluate(steps: Steps, arrays: Mapping[str, Any]) -> Floats:
    """Run some steps on arrays of one shape, such as a value for each group."""
    program, names = compiled(steps)
    columns = np.broadcast_arrays(*(arrays[name] for name in names))
    values, _ = run(program, [column.ravel() for column in columns], columns[0].size)
    return values.reshape(columns[0].shape)

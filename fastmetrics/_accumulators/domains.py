"""The values for which a loss is defined. The kernel and the error both read them."""

import math
import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._inputs import errors
from fastmetrics._kernels.layout import Array

LOWEST, HIGHEST = -sys.float_info.max, sys.float_info.max


class Domain(NamedTuple):
    """Closed bounds on the truth and the prediction, and what to call a value outside each."""

    least_true: float
    least_pred: float
    most_pred: float
    bad_true: str
    bad_pred: str


PROBABILITY = Domain(0, 0, 1, "", "a probability outside 0 to 1 ({})")


def above(limit: float) -> float:
    """Return the closed bound that leaves out `limit` itself."""
    return math.nextafter(limit, math.inf)


def _between(low: float, high: float, cause: str, values: Array) -> Iterator[tuple[Array, str]]:
    yield from errors.finite(values)
    yield (values < np.float64(low)) | (values > np.float64(high)), cause


def find_bad_input(
    truth: Array, prediction: Array, weights: Array | None, domain: Domain | None = None
) -> ValueError:
    """Explain why a kernel refused some rows."""
    domain = domain or Domain(LOWEST, LOWEST, HIGHEST, "", "")
    least_true, least_pred, most_pred, bad_true, bad_pred = domain
    return errors.find_bad_row(
        y_true=(truth, partial(_between, least_true, HIGHEST, bad_true)),
        y_pred=(prediction, partial(_between, least_pred, most_pred, bad_pred)),
        sample_weight=(weights, errors.weight),
    )

"""The codes and record layouts that Python shares with the kernels."""

from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]


class Part:
    """Which sums `sums.sum_errors` takes. Combine them with ``|``."""

    SQUARED: Final = 1
    TRUTH: Final = 2
    ERROR: Final = 4
    ABSOLUTE: Final = 8
    ALL: Final = 15


class Gap:
    """What `sums.sum_errors` calls a row's error."""

    DIFFERENCE, LOG_RATIO, RELATIVE, PINBALL = range(4)


class Loss:
    """What `losses.sum_losses` adds up."""

    LOG, BRIER, TOP_K = range(3)


class Job:
    """What `sweep.Buckets.visit` does with a sorted bucket."""

    AREA, PRECISION, CURVE, RANKS = range(4)


class Keep:
    """Which points of a curve `curves.accumulate` writes."""

    ALL, CORNERS, RECALL_STEPS = range(3)


class Moments:
    """Fields of a record of moments.

    The mean is ``SHIFT + REST``, and the centred sum of squares is ``SQUARES * UNIT ** 2``.
    """

    WEIGHT, SHIFT, REST, SQUARES, UNIT, SIZE = range(6)


class Sums:
    """Fields of a record of error sums. `TRUTH` and `ERROR` each start a record of moments."""

    WEIGHT, ABSOLUTE, LARGEST, SQUARED, SQUARED_UNIT, TRUTH = range(6)
    ERROR = TRUTH + Moments.SIZE
    SIZE = ERROR + Moments.SIZE

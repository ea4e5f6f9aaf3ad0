"""Newcombe's score interval for the area under a ROC curve."""

import numpy as np


cdef inline double hanley_mcneil(double a, double positives, double negatives) noexcept nogil:
    """The variance of an area whose true value is `a`, in Newcombe's symmetric form."""
    cdef double others = (positives + negatives) / 2 - 1
    return a * (1 - a) * (1 + others * ((1 - a) / (2 - a) + a / (1 + a))) / (positives * negatives)


def score_bounds(
    const double[:] areas, const double[:] positives, const double[:] negatives, double z
):
    cdef Py_ssize_t i, side, _halving
    cdef Py_ssize_t n = min(areas.shape[0], positives.shape[0], negatives.shape[0])
    cdef double inside, outside, a
    result = np.empty((2, n))
    cdef double[:, ::1] bounds = result
    with nogil:
        for i in range(n):
            for side in range(2):
                inside, outside = areas[i], side
                for _halving in range(60):
                    a = (inside + outside) / 2
                    if (a - areas[i]) * (a - areas[i]) <= z * z * hanley_mcneil(
                        a, positives[i], negatives[i]
                    ):
                        inside = a
                    else:
                        outside = a
                bounds[side, i] = outside
    return result

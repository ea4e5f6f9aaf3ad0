"""The errors of the seasonal naive forecast, which repeats the value of one season earlier."""

from libc.math cimport fabs
from libc.stdint cimport int64_t

from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.moments cimport dot
from fastmetrics._kernels.reader cimport BLOCK, block_size

import numpy as np


cdef inline bint are_in_order(const int64_t* times, Py_ssize_t n) noexcept nogil:
    """Whether they only rise or only fall. The errors are the same in both directions."""
    cdef int64_t rises = 0, falls = 0
    cdef Py_ssize_t i
    for i in range(n - 1):
        rises += times[i] < times[i + 1]
        falls += times[i] > times[i + 1]
    return max(rises, falls) >= n - 1


def sum_errors(
    const int64_t[::1] offsets, const int64_t[::1] times, const double[::1] values,
    Py_ssize_t season,
):
    cdef double[BLOCK] errors
    cdef const double* x
    cdef Py_ssize_t series, i, n, row, stop
    check_offsets(offsets, min(times.shape[0], values.shape[0]))
    if season < 1:
        raise IndexError("a season needs a row")
    result = np.zeros((offsets.shape[0] - 1, 3))
    cdef double[:, ::1] sums = result
    with nogil:
        for series in range(offsets.shape[0] - 1):
            row, stop = offsets[series], offsets[series + 1]
            sums[series, 2] = row == stop or are_in_order(&times[row], stop - row)
            while season < stop - row:
                n, x = block_size(row, stop - season), &values[row]
                for i in range(n):
                    errors[i] = fabs(x[i + season] - x[i])
                sums[series, 0] += dot(errors, NULL, n)
                sums[series, 1] += dot(errors, errors, n)
                row += n
    return result

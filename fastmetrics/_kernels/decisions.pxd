# Cuts scores at a threshold as they are read, so that no column of decisions is ever stored.

from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int64_t

from fastmetrics._kernels.reader cimport Reader, read_doubles


cdef inline const int64_t* read_decisions(
    Reader* reader, double cut, Py_ssize_t row, Py_ssize_t n, int64_t* out
) noexcept nogil:
    """1 for each score at or above the cut, and else 0. One that is not finite sets `bad`."""
    cdef const double* scores = read_doubles(reader, row, n)
    cdef int64_t n_finite = 0
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = 1 if scores[i] >= cut else 0
        n_finite += 1 if fabs(scores[i]) <= DBL_MAX else 0
    reader.bad |= n_finite < n
    return out

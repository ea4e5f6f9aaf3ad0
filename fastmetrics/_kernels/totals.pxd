# Compensated sums, which are exact for whole numbers far beyond 2 ** 53.

from fastmetrics._kernels.moments cimport dot, rounding_error

cdef struct Total:
    double high, low


cdef inline double value_of(Total total) noexcept nogil:
    return total.high + total.low


cdef inline void add(Total* total, double x) noexcept nogil:
    cdef double high = total.high + x
    total.low += rounding_error(total.high, x, high)
    total.high = high


cdef inline double step(Total* total, double weight) noexcept nogil:
    add(total, weight)
    return value_of(total[0])


cdef inline double sum_of(const double* x, Py_ssize_t n) noexcept nogil:
    cdef Total total = Total(0, 0)
    cdef Py_ssize_t i
    for i in range((n + 1023) // 1024):
        add(&total, dot(x + 1024 * i, NULL, min(1024, n - 1024 * i)))
    return value_of(total)

# Tweedie's deviance, for any power but 0.
#
# With x = log(p / t) and c = 1 - power, it is 2 t ** (2 - power) (E(c + 1) - E(c)), where
# E(c) = (exp(c x) - 1) / c. Past a power of 1.5, t and p change places in x, and c = power - 2,
# so that c + 1 is never near 0. Near x = 0 the two terms cancel, so their series is summed.

from libc.math cimport fabs, sqrt

from fastmetrics._kernels.elementary cimport Growth, growth_of, log_of
from fastmetrics._kernels.reader cimport BLOCK, are_between


cdef enum:
    TERMS = 9  # of the series, which is used while its terms fall at least sixteenfold


cdef inline void log_ratios(
    const double* top, const double* bottom, const double* gaps, double sign, Py_ssize_t n,
    double* ratios, double* x,
) noexcept nogil:
    """Fill in top / bottom and its log. `sign * gaps` is their difference, with all its digits."""
    cdef double quotient, lost
    cdef bint near
    cdef Py_ssize_t i
    for i in range(n):
        near = fabs(gaps[i]) < bottom[i] / 4
        quotient = (sign * gaps[i] if near else top[i]) / bottom[i]
        ratios[i] = quotient + (1.0 if near else 0.0)
        lost = (quotient - (ratios[i] - 1)) * (2 - ratios[i]) if near else 0.0
        x[i] = log_of(ratios[i]) + lost


cdef inline double series(double x, const double* factors) noexcept nogil:
    cdef double total = factors[TERMS - 1]
    cdef int k
    for k in range(TERMS - 2, -1, -1):
        total = total * x + factors[k]
    return total * x * x


cdef inline void unit_deviances(
    const double* ratios, const double* x, double c, Py_ssize_t n, double* out
) noexcept nogil:
    """E(c + 1) - E(c)."""
    cdef double[TERMS] factors
    cdef double reach = 0.0625 / max(fabs(c), c + 1), per_next = 1 / (c + 1), per_c = 1 / c
    cdef double far, of_next = 1, of_c = 1, factorial = 1
    cdef Growth growth
    cdef Py_ssize_t i
    for i in range(TERMS):
        of_next, of_c, factorial = of_next * (c + 1), of_c * c, factorial * (i + 2)
        factors[i] = (of_next - of_c) / factorial
    if c == 0:
        for i in range(n):
            far = (ratios[i] - 1) - x[i]
            out[i] = series(x[i], factors) if fabs(x[i]) < reach else far
        return
    for i in range(n):
        growth = growth_of(c * x[i])
        far = (growth.exp * ratios[i] - 1) * per_next - growth.expm1 * per_c
        out[i] = series(x[i], factors) if fabs(x[i]) < reach else far


cdef inline void raise_to(double* values, double power, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if power == 0.5:
        for i in range(n):
            values[i] = sqrt(values[i])
    elif power != 1:
        for i in range(n):
            values[i] = log_of(values[i]) * power
        for i in range(n):
            values[i] = growth_of(values[i]).exp


cdef inline void deviances(
    const double* t, const double* p, double power, Py_ssize_t n, double* e
) noexcept nogil:
    """Replace the errors, p - t. A truth of 0 or less has a simpler form, in powers of p."""
    cdef double[BLOCK] ratios, x, scales
    cdef double a = 2 - power, per_a = 1 / a, per_b = 1 / (1 - power) if power < 0 else 0
    cdef const double* top = t if power > 1.5 else p
    cdef const double* bottom = p if power > 1.5 else t
    cdef Py_ssize_t i
    log_ratios(top, bottom, e, -1 if power > 1.5 else 1, n, ratios, x)
    if power > 1.5 and not are_between(ratios, n, 1e-300, 1e300):  # a ratio may have underflowed
        for i in range(n):
            x[i] = log_of(t[i]) - log_of(p[i]) if ratios[i] < 1e-300 else x[i]
    unit_deviances(ratios, x, power - 2 if power > 1.5 else 1 - power, n, e)
    if power == 2:
        for i in range(n):
            e[i] *= 2
        return
    for i in range(n):
        scales[i] = t[i] if t[i] > 0 else p[i]
        e[i] = e[i] if t[i] > 0 else per_a
    if power < 0:
        for i in range(n):
            e[i] -= min(t[i], 0.0) / p[i] * per_b
    raise_to(scales, a, n)
    for i in range(n):
        e[i] = 2 * scales[i] * e[i]

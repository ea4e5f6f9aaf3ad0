# Tweedie's deviance, for any power but 0.
#
# With a = 2 - power, b = 1 - power, x = log(t / p) and E(c) = (exp(c x) - 1) / c, half of it is
#
#     p ** b (t E(b) + p - t) / a  =  p ** b (p E(a) + p - t) / b.
#
# Whichever has the larger divisor is used. Next to x = 0 the terms cancel, so a series is summed.
# The powers that have names have shorter forms. Each function replaces the errors, e = p - t.

from libc.float cimport DBL_MIN
from libc.math cimport fabs, log, sqrt
from libc.stdint cimport int64_t

from fastmetrics._kernels.elementary cimport Split, exps, log_from, log_tail, split_ratio
from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.moments cimport LANES, fold
from fastmetrics._kernels.reader cimport BLOCK, are_between


cdef inline void fetch_next(const double* block) noexcept nogil:
    """Have the next rows arrive during the arithmetic, if these are read in place."""
    cdef Py_ssize_t i
    for i in range(BLOCK // 8):
        prefetch(block, 8 * (BLOCK + 8 * i))


cdef inline bint split_ratios(
    const double* t, const double* p, Py_ssize_t n, double* large, double* small
) noexcept nogil:
    """No `p` means 1. Says if any t is 0 or less, whose split then means nothing."""
    cdef Split split
    cdef int64_t unusual = 0, extreme = 0
    cdef double bottom, lift
    cdef Py_ssize_t i
    fetch_next(t)
    for i in range(n):
        bottom = p[i] if p != NULL else 1
        split = split_ratio(t[i], bottom)
        large[i], small[i] = split.large, split.small
        unusual |= 1 if (t[i] < DBL_MIN) | (bottom < 1e-300) | (bottom > 1e300) else 0
    fetch_next(p if p != NULL else t)
    for i in range(n if unusual else 0):
        bottom = p[i] if p != NULL else 1
        extreme |= 1 if (0 < t[i]) & (t[i] < DBL_MIN) | (bottom < 1e-300) | (bottom > 1e300) else 0
    for i in range(n if extreme else 0):  # move each side towards 1 by 2 ** 100, as needed
        bottom = p[i] if p != NULL else 1
        lift = lift_of(bottom) / lift_of(t[i])
        split = split_ratio(t[i] * lift_of(t[i]), bottom * lift_of(bottom))
        large[i], small[i] = split.large + split_ratio(lift, 1).large, split.small
    return unusual


cdef inline double lift_of(double x) noexcept nogil:
    return 2.0 ** 100 if x < 1e-300 else 2.0 ** -100 if x > 1e300 else 1


cdef inline void poisson_or_gamma(
    const double* t, const double* p, bint gamma, Py_ssize_t n, double* e
) noexcept nogil:
    """t x + e, or (p x + e) / -p. Where x is 2 s and its tail, the 2 s and e cancel exactly."""
    cdef double[BLOCK] large, s
    cdef const double* factor = p if gamma else t
    cdef double head, sign = 1 if gamma else -1
    cdef bint zeros = split_ratios(t, p, n, large, s)
    cdef Py_ssize_t i
    for i in range(n):
        head = factor[i] * (large[i] + (s[i] + s[i])) + e[i]
        head = sign * s[i] * e[i] if large[i] == 0 else head
        e[i] = head / p[i] if gamma else head
    for i in range(n):
        e[i] = (e[i] + (1 if gamma else t[i]) * log_tail(s[i])) * (-2 * sign)
    for i in range(n if zeros else 0):
        e[i] = e[i] if t[i] > 0 else 2 * p[i]


cdef inline double pooled_gamma(const double* t, const double* p) noexcept nogil:
    """The sum over a whole block, with one logarithm for many rows; 0 where that would lose digits.

    The products round by less than 1e-13 in all, which is small beside a sum of at least 0.1.
    """
    cdef double[LANES] products, excess
    cdef double ratio, total
    cdef int64_t unusual = 0
    cdef Py_ssize_t i, j
    for j in range(LANES):
        products[j], excess[j] = 1, 0
    for i in range(BLOCK // LANES):
        for j in range(LANES):
            ratio = t[i * LANES + j] / p[i * LANES + j]
            unusual |= 0 if (ratio > 1e-4) & (ratio < 1e4) & (p[i * LANES + j] > 0) else 1
            products[j] *= ratio
            excess[j] += ratio - 1
    total = fold(excess)
    for j in range(8):
        total -= log((products[j] * products[j + 8]) * (products[j + 16] * products[j + 24]))
    return 2 * total if total > 0.05 and not unusual else 0


cdef inline void scale_by(const double* p, double power, Py_ssize_t n, double* e) noexcept nogil:
    cdef double[BLOCK] spare, scales
    cdef Py_ssize_t i, distinct = 1 if p[0] == p[n - 1] and are_between(p, n, p[0], p[0]) else n
    split_ratios(p, NULL, distinct, spare, scales)
    for i in range(distinct):
        scales[i] = log_from(Split(spare[i], scales[i]))
    exps(scales, power, 0, distinct, spare, scales)
    for i in range(n):
        e[i] *= scales[i] if distinct == n else scales[0]


cdef inline void of_any_power(
    const double* t, const double* p, double power, Py_ssize_t n, double* e
) noexcept nogil:
    cdef double[BLOCK] x, grown, spare
    cdef double[5] terms
    cdef double a = 2 - power, b = 1 - power, c = b if power < 1.5 else a, per_c = 1 / c
    cdef double per_a = 2 / a, per_b = 2 / b, per_divisor = per_a if power < 1.5 else per_b
    cdef double near, far, reach = 0.004 / max(fabs(a), 1.0), geometric = 0, factorial = 1
    cdef const double* factor = t if power < 1.5 else p
    cdef bint zeros = split_ratios(t, p, n, spare, x)
    cdef Py_ssize_t i
    for i in range(5):
        geometric, factorial = 1 + a * geometric, factorial * (i + 2)
        terms[i] = 2 * geometric / factorial
    for i in range(n):
        x[i] = log_from(Split(spare[i], x[i]))
    exps(x, c, 1, n, spare, grown)
    for i in range(n):
        near = terms[2] + x[i] * (terms[3] + x[i] * terms[4])
        near = (p[i] * (x[i] * x[i])) * ((terms[0] + x[i] * terms[1]) + (x[i] * x[i]) * near)
        far = (factor[i] * (grown[i] * per_c) + e[i]) * per_divisor
        e[i] = near if fabs(x[i]) < reach else far
    for i in range(n if zeros else 0):
        e[i] = e[i] if t[i] > 0 else p[i] * per_a - t[i] * per_b
    scale_by(p, b, n, e)


cdef inline void deviances(
    const double* t, const double* p, double power, Py_ssize_t n, double* e
) noexcept nogil:
    cdef double root
    cdef Py_ssize_t i
    if power == 1 or power == 2:
        poisson_or_gamma(t, p, power == 2, n, e)
    elif power == 1.5:
        for i in range(n):
            root = e[i] / (sqrt(p[i]) + sqrt(t[i]))
            e[i] = 4 * root * (root / sqrt(p[i]))
    elif power == 3:
        for i in range(n):
            root = e[i] / p[i]
            e[i] = root * (root / t[i])
    else:
        of_any_power(t, p, power, n, e)

# Logarithms and exponentials that a compiler can vectorise, within two units in the last place.
#
# They have no branch and call no library, so every platform gives the same bits.

from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from fastmetrics._kernels.intrinsics cimport bits_of, double_of


cdef struct Growth:
    double exp, expm1


cdef inline double times_ln2(double k, double plus) noexcept nogil:
    """The first factor has so few digits that its product is exact."""
    return k * 0.693145751953125 + (k * 1.4286068203094173e-06 + plus)


cdef inline double log_of(double x) noexcept nogil:
    """NaN unless x is positive and finite. With x = m * 2 ** k, it sums the series of atanh."""
    cdef int64_t bits = bits_of(x * (18014398509481984.0 if x < DBL_MIN else 1.0))
    cdef int64_t biased = <uint64_t>(bits + (bits_of(1.0) - bits_of(0.7071067811865476))) >> 52
    cdef double k = double_of(bits_of(4503599627370496.0) + biased) - 4503599627370496.0
    cdef double f = double_of(bits - ((biased - 1023) << 52)) - 1
    cdef double s = f / (2 + f), z = s * s, zz = z * z
    cdef double odd = 2. / 3 + zz * (2. / 7 + zz * (2. / 11 + zz * (2. / 15 + zz * (2. / 19))))
    cdef double even = 2. / 5 + zz * (2. / 9 + zz * (2. / 13 + zz * (2. / 17 + zz * (2. / 21))))
    k -= 1077.0 if x < DBL_MIN else 1023.0
    f = times_ln2(k, f - s * (f - (z * odd + zz * even)))
    return f if (x > 0) & (x <= DBL_MAX) else NAN


cdef inline double log1p_of(double x) noexcept nogil:
    cdef double rounded = 1 + x
    return log_of(rounded) + (x - (rounded - 1)) / rounded


cdef inline double whole(double x) noexcept nogil:
    """The nearest integer: beside 1.5 * 2 ** 52 there is no room for a fraction."""
    return (x + 6755399441055744.0) - 6755399441055744.0


cdef inline double two_to(double k) noexcept nogil:
    return double_of(bits_of(k + (4503599627370496.0 + 1023)) << 52)


cdef inline Growth growth_of(double x) noexcept nogil:
    """With x = k log 2 + r, it sums the series of r. Two factors of 2 ** k reach both ends."""
    x = -750.0 if x < -750 else x
    x = 710.0 if x > 710 else x
    cdef double k = whole(x * 1.4426950408889634), half = whole(k / 2)
    cdef double r = (x - k * 0.693145751953125) - k * 1.4286068203094173e-06, z = r * r
    cdef double even = 1. / 40320 + z * (1. / 3628800 + z * (1. / 479001600))
    cdef double odd = 1. / 362880 + z * (1. / 39916800 + z * (1. / 6227020800.))
    even = 1. / 2 + z * (1. / 24 + z * (1. / 720 + z * even))
    odd = 1. / 6 + z * (1. / 120 + z * (1. / 5040 + z * odd))
    cdef double more = r + z * (even + r * odd)
    cdef double value = (1 + more) * two_to(half) * two_to(k - half)
    return Growth(value, more if k == 0 else value - 1)


cdef inline float narrow_exp(float x) noexcept nogil:
    """The same in float32, for x up to 0. Below -80 it gives exp(-80)."""
    cdef float shifted, k, r, value
    cdef int32_t bits
    x = x if x > <float>-80 else <float>-80
    shifted = x * <float>1.4426950408889634 + <float>(12582912 + 127)
    k = shifted - <float>(12582912 + 127)
    r = (x - k * <float>0.693145751953125) - k * <float>1.4286068203094173e-06
    value = <float>(1. / 24) + r * (<float>(1. / 120) + r * <float>(1. / 720))
    value = <float>1 + r * (<float>1 + r * (<float>0.5 + r * (<float>(1. / 6) + r * value)))
    memcpy(&bits, &shifted, 4)
    bits <<= 23
    memcpy(&shifted, &bits, 4)
    return value * shifted

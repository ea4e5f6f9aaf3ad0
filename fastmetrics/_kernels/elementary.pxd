# Logarithms and exponentials that a compiler can vectorise.
#
# None has a branch or calls a library, so every platform gives the same bits. Those in float64 are
# within four units in the last place. Each splits its argument and then takes Chebyshev's
# polynomial. Over a block these are two loops, since a processor overlaps only short ones.

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from fastmetrics._kernels.intrinsics cimport bits_of, double_of


cdef struct Split:
    double large, small


cdef inline Split brought_near(double top, double bottom) noexcept nogil:
    """k log 2 and top / 2 ** k, which is about as near to `bottom` as any k brings it."""
    cdef uint64_t gap = <uint64_t>bits_of(top) - <uint64_t>bits_of(bottom)
    cdef uint64_t biased = (gap + (<uint64_t>4097 << 51)) >> 52
    cdef double k = double_of(bits_of(4503599627370496.0) + biased) - (4503599627370496.0 + 2048)
    cdef double near = double_of(bits_of(top) - ((biased - 2048) << 52))
    return Split(k * 0.6931471805599453, near)


cdef inline Split split_ratio(double top, double bottom) noexcept nogil:
    """k log 2 and s, where the ratio is 2 ** k (1 + s) / (1 - s).

    For a normal `top`, and a `bottom` from 1e-300 to 1e300. Even a tiny s keeps its digits.
    """
    cdef Split near = brought_near(top, bottom)
    return Split(near.large, (near.small - bottom) / (near.small + bottom))


cdef inline double log_tail(double s) noexcept nogil:
    """log((1 + s) / (1 - s)) - 2 s."""
    cdef double z = s * s, zz = z * z
    cdef double low = (0.6666666666666695 + z * 0.39999999999314984) + zz * (
        0.28571428842882585 + z * 0.2222218195907249
    )
    cdef double high = (0.18184653881551602 + z * 0.1528264135965732) + zz * 0.15128105194085276
    return (s * z) * (low + (zz * zz) * high)


cdef inline double log_from(Split split) noexcept nogil:
    return (split.large + (split.small + split.small)) + log_tail(split.small)


cdef inline double log_of(double x) noexcept nogil:
    """For a positive, normal x."""
    return log_from(split_ratio(x, 1))


cdef inline double log1p_of(double x) noexcept nogil:
    cdef double rounded = 1 + x
    return log_of(rounded) + (x - (rounded - 1)) / rounded


cdef inline double in_range_of_exp(double x) noexcept nogil:
    """The ends give 0, and a result that is not finite."""
    return -709.0 if x < -709 else 710.0 if x > 710 else x


cdef inline Split split_exp(double x) noexcept nogil:
    """2 ** k and r, where x is k log 2 + r. Beside 1.5 * 2 ** 52 no fraction has room."""
    cdef double shifted = x * 1.4426950408889634 + (6755399441055744.0 + 1023)
    cdef double k = shifted - (6755399441055744.0 + 1023)
    cdef double r = (x - k * 0.693145751953125) - k * 1.4286068203094173e-06
    return Split(double_of(<uint64_t>bits_of(shifted) << 52), r)


cdef inline double exp_from(Split split, double less) noexcept nogil:
    """exp(x) - less, which for a `less` of 1 keeps its digits next to 0."""
    cdef double r = split.small, z = r * r, zz = z * z
    cdef double low = (0.5000000000000001 + r * 0.16666666666666669) + z * (
        0.04166666666662404 + r * 0.008333333333330055
    )
    cdef double middle = (0.0013888888917258759 + r * 0.00019841269863088255) + z * (
        2.4801521225986432e-05 + r * 2.7557268406190795e-06
    )
    cdef double high = 2.7620121717381933e-07 + r * 2.51004110820149e-08
    return (split.large - less) + split.large * (r + z * (low + zz * (middle + zz * high)))


cdef inline void exps(
    const double* x, double factor, double less, Py_ssize_t n, double* spare, double* out
) noexcept nogil:
    """exp(factor * x) - less. `out` may be `x`."""
    cdef Split split
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = in_range_of_exp(factor * x[i])
    for i in range(n):
        split = split_exp(out[i])
        spare[i], out[i] = split.large, split.small
    for i in range(n):
        out[i] = exp_from(Split(spare[i], out[i]), less)


cdef inline float narrow_exp(float x) noexcept nogil:
    """For x from -80 to 0, within about (2 - x) / 1e7 of itself: x is a rounded difference anyway.

    It is 2 ** (k + f), with the minimax polynomial of f.
    """
    cdef float t = x * <float>1.4426950408889634, shifted = t + <float>(12582912 + 127)
    cdef float f = t - (shifted - <float>(12582912 + 127)), ff = f * f
    cdef float high = (<float>0.055507336 + f * <float>0.009671513) + ff * <float>0.0013264733
    cdef int32_t bits
    memcpy(&bits, &shifted, 4)
    bits <<= 23
    memcpy(&shifted, &bits, 4)
    return (<float>1 + f * ((<float>0.693147 + f * <float>0.24022242) + ff * high)) * shifted

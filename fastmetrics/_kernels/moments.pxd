# Means and centred sums of squares that keep their digits at any offset and any scale.
#
# A block is summed around one of its own values, in a fixed number of lanes, so that every
# instruction set rounds alike. Blocks combine by the update of Chan, Golub and LeVeque. A block
# whose sum cancels, underflows or overflows is redone row by row with that same update.

from libc.math cimport fabs, frexp, isfinite, ldexp, sqrt
from libc.stdint cimport int64_t

from fastmetrics._kernels.intrinsics cimport bits_of
from fastmetrics._kernels.reader cimport BLOCK


cdef enum:
    LANES = 32

cdef struct Squares:  # stands for sum * unit ** 2, where the unit is a power of two
    double sum, unit

cdef struct Moments:  # the mean is shift + rest
    double weight, shift, rest
    Squares squares

cdef struct Sums:  # all that is kept of the errors of a regression
    double weight, absolute, largest
    Squares squared
    Moments truth, error


cdef inline bint in_range(double squares) noexcept nogil:
    return 1e-200 < squares < 1e200


cdef inline Squares square_of(double x, double weight) noexcept nogil:
    cdef double plain = weight * x * x, size
    cdef int exponent
    if in_range(plain) or x == 0 or not isfinite(x):
        return Squares(plain, 1)
    if weight == 0:
        return Squares(0, 1)
    size = min(max(fabs(x) * sqrt(weight), 1e-300), 1e300)
    frexp(size, &exponent)
    x = ldexp(x, -exponent)
    return Squares(weight * x * x, ldexp(1, exponent))


cdef inline void add_squares(Squares* a, Squares b) noexcept nogil:
    cdef double ratio
    if a.unit == b.unit or b.sum == 0:
        a.sum += b.sum
        return
    if a.sum == 0 or a.unit < b.unit:
        a[0], b = b, a[0]
    if b.sum != 0:
        ratio = b.unit / a.unit
        a.sum += b.sum * ratio * ratio


cdef inline double gap_of(const Moments* group, const Moments* anchor) noexcept nogil:
    """How far one mean lies above another."""
    return (group.shift - anchor.shift) + (group.rest - anchor.rest)


cdef inline void add_moments(Moments* a, Moments b) noexcept nogil:
    if a.weight < b.weight:  # move the heavier mean, which moves less
        a[0], b = b, a[0]
    if b.weight == 0:
        return
    cdef double gap = gap_of(&b, a)
    cdef double share = b.weight / (a.weight + b.weight)
    add_squares(&a.squares, b.squares)
    add_squares(&a.squares, square_of(gap, b.weight * (1 - share)))
    cdef double rest = a.rest + gap * share, shift = a.shift + rest
    a.rest = rounding_error(a.shift, rest, shift)
    a.weight, a.shift = a.weight + b.weight, shift


cdef inline double rounding_error(double a, double b, double total) noexcept nogil:
    """Exactly what `total = a + b` lost (Knuth's two-sum)."""
    cdef double part = total - a
    return (a - (total - part)) + (b - part)


cdef inline void add_row(Moments* moments, double x, double rest, double weight) noexcept nogil:
    if isfinite(x):
        add_moments(moments, Moments(weight, x, rest, Squares(0, 1)))
    else:
        moments.squares.sum = x - x  # NaN, which stays through every later sum
        moments.weight += 1


cdef inline bint add_centred(
    Moments* moments, double weight, double pivot, double first, double second
) noexcept nogil:
    """Add rows from their sums of (x - pivot) and its square, unless that would lose digits."""
    cdef double rest = first / weight, squares = second - first * rest
    if not (in_range(second) and squares * 32 > second):
        return False
    add_moments(moments, Moments(weight, pivot, rest, Squares(squares, 1)))
    return True


cdef inline Sums no_sums() noexcept nogil:
    cdef Moments none = Moments(0, 0, 0, Squares(0, 1))
    return Sums(0, 0, 0, Squares(0, 1), none, none)


cdef inline bint all_finite(const Sums* sums) noexcept nogil:
    return (
        isfinite(sums.weight) and isfinite(sums.absolute) and isfinite(sums.squared.sum)
        and isfinite(sums.truth.squares.sum) and isfinite(sums.error.squares.sum)
    )


cdef inline double fold(double* lanes) noexcept nogil:
    cdef int j
    for j in range(16):
        lanes[j] += lanes[j + 16]
    for j in range(4):
        lanes[j] = (lanes[j] + lanes[j + 4]) + (lanes[j + 8] + lanes[j + 12])
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


cdef inline double dot(const double* x, const double* w, Py_ssize_t n) noexcept nogil:
    """The sum of x * w, or of x where w is NULL."""
    cdef double[LANES] lanes
    cdef Py_ssize_t i, j, n_full = n - n % LANES
    for j in range(LANES):
        lanes[j] = 0
    if w == NULL:
        for i in range(n // LANES):
            for j in range(LANES):
                lanes[j] += x[i * LANES + j]
    else:
        for i in range(n // LANES):
            for j in range(LANES):
                lanes[j] += x[i * LANES + j] * w[i * LANES + j]
    for j in range(n - n_full):
        lanes[j] += x[n_full + j] if w == NULL else x[n_full + j] * w[n_full + j]
    return fold(lanes)


cdef inline bint all_zero(const double* x, Py_ssize_t n) noexcept nogil:
    cdef int64_t seen = 0
    cdef Py_ssize_t i
    for i in range(n):
        seen |= bits_of(fabs(x[i]))
    return seen == 0


cdef inline const double* weighted(
    const double* x, const double* w, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if w == NULL:
        return x
    for i in range(n):
        out[i] = x[i] * w[i]
    return out


cdef inline void add_block_squares(
    Squares* squares, const double* x, const double* w, Py_ssize_t n
) noexcept nogil:
    cdef double[BLOCK] scratch
    cdef double total = dot(weighted(x, w, n, scratch), x, n)
    cdef Py_ssize_t i
    if in_range(total):
        add_squares(squares, Squares(total, 1))
    elif not all_zero(x, n):
        for i in range(n):
            add_squares(squares, square_of(x[i], 1 if w == NULL else w[i]))


cdef inline void add_block_moments(
    Moments* moments, const double* x, const double* rest, const double* w, double weight,
    Py_ssize_t n,
) noexcept nogil:
    cdef double[BLOCK] centred, scratch
    cdef const double* scaled
    cdef double pivot = x[0]
    cdef Py_ssize_t i
    if rest == NULL:
        for i in range(n):
            centred[i] = x[i] - pivot
        scaled = weighted(centred, w, n, scratch)
        if add_centred(moments, weight, pivot, dot(scaled, NULL, n), dot(scaled, centred, n)):
            return
        if all_zero(centred, n):
            add_row(moments, pivot, 0, weight)
            return
    for i in range(n):
        add_row(moments, x[i], 0 if rest == NULL else rest[i], 1 if w == NULL else w[i])

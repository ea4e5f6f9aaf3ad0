# What one row adds to a sum. The one-shot functions and the sums by group both read these.
#
# A loss replaces a block of errors, e = p - t, in place. It must let a NaN through, since that is
# how a missing or infinite value is noticed.

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs, log1p
from libc.stdint cimport int64_t

from fastmetrics._kernels.deviance cimport deviances
from fastmetrics._kernels.elementary cimport Split, brought_near, log_from, log_of
from fastmetrics._kernels.reader cimport BLOCK, Reader, read_doubles


cdef struct Block:
    const double* t
    const double* p
    double* e
    Py_ssize_t n
    double setting  # the loss's one parameter

ctypedef void (*Loss)(Block rows) noexcept nogil


cdef inline void error(Block rows) noexcept nogil:
    pass


cdef inline void absolute(Block rows) noexcept nogil:
    for i in range(rows.n):
        rows.e[i] = fabs(rows.e[i])


cdef inline void relative(Block rows) noexcept nogil:
    """The setting stands in for a truth that is next to 0."""
    for i in range(rows.n):
        rows.e[i] = fabs(rows.e[i]) / (
            fabs(rows.t[i]) if fabs(rows.t[i]) >= DBL_EPSILON else rows.setting
        )


cdef inline void symmetric(Block rows) noexcept nogil:
    cdef double size, scale
    for i in range(rows.n):
        scale = 0.5 if fabs(rows.t[i]) > 1 else 1  # so that the sum cannot overflow
        size = fabs(rows.t[i]) * scale + fabs(rows.p[i]) * scale
        rows.e[i] = fabs(rows.e[i]) * scale / (size if size != 0 else 1) * 2


cdef inline void log_ratio(Block rows) noexcept nogil:
    """|log(1 + p) - log(1 + t)|, by one logarithm and without cancellation."""
    cdef double[BLOCK] large
    cdef double top, base, gap
    cdef Split near
    cdef int64_t unusual = 0
    cdef Py_ssize_t i
    for i in range(rows.n):
        top, base = 1 + max(rows.t[i], rows.p[i]), 1 + min(rows.t[i], rows.p[i])
        near = brought_near(top, base)
        # As in `split_ratio`, but the error itself has the digits that adding 1 has rounded off.
        gap = near.small - base + 0 * rows.e[i] if near.large else fabs(rows.e[i])
        large[i], rows.e[i] = near.large, (gap if base > 0 else NAN) / (near.small + base)
        unusual |= 1 if top > 1e300 else 0
    for i in range(rows.n):
        rows.e[i] = log_from(Split(large[i], rows.e[i]))
    for i in range(rows.n if unusual else 0):
        top, base = max(rows.t[i], rows.p[i]), min(rows.t[i], rows.p[i])
        if top > 1e300 and rows.e[i] == rows.e[i]:
            rows.e[i] = log1p((top - base) / (1 + base)) if base > 0 else log1p(top) - log1p(base)


cdef inline void pinball(Block rows) noexcept nogil:
    for i in range(rows.n):
        rows.e[i] *= -rows.setting if rows.e[i] < 0 else 1 - rows.setting


cdef inline void huber(Block rows) noexcept nogil:
    cdef double size, near
    for i in range(rows.n):
        size = fabs(rows.e[i])
        near = rows.setting if size > rows.setting else size
        rows.e[i] = near * (size - near / 2)


cdef inline void tweedie(Block rows) noexcept nogil:
    deviances(rows.t, rows.p, rows.setting, rows.n, rows.e)


cdef inline double chance_of(double label, double p, double clip, double* lost) noexcept nogil:
    """The clipped probability of a label of 0 or 1. `lost` is what rounding 1 - p cost."""
    cdef double clipped = min(max(p, clip), 1 - clip), complement = 1 - clipped
    lost[0] = (1 - label) * ((1 - complement) - clipped)
    return label * clipped + (1 - label) * complement


cdef inline void log_loss(Block rows) noexcept nogil:
    cdef double chance, lost = 0
    for i in range(rows.n):
        chance = chance_of(rows.t[i], rows.p[i], rows.setting, &lost)
        rows.e[i] = (chance - chance) - log_of(chance) - lost  # the first keeps a NaN


cdef inline void truth_size(Block rows) noexcept nogil:
    for i in range(rows.n):
        rows.e[i] = fabs(rows.t[i])


cdef inline void zero_truth(Block rows) noexcept nogil:
    for i in range(rows.n):
        rows.e[i] = 1 if rows.t[i] == 0 else 0


cdef inline void prediction(Block rows) noexcept nogil:
    for i in range(rows.n):
        rows.e[i] = rows.p[i]


cdef inline void within_top(Block rows) noexcept nogil:
    """The chance of a place in the top, for one of p tied classes that t others outscore."""
    for i in range(rows.n):
        rows.e[i] = min(max((rows.setting - rows.t[i]) / rows.p[i], 0.0), 1.0)


cdef inline Loss find_loss(str name) except NULL:
    if name == "error":
        return error
    if name == "absolute":
        return absolute
    if name == "relative":
        return relative
    if name == "symmetric":
        return symmetric
    if name == "log_ratio":
        return log_ratio
    if name == "pinball":
        return pinball
    if name == "huber":
        return huber
    if name == "tweedie":
        return tweedie
    if name == "log_loss":
        return log_loss
    if name == "truth_size":
        return truth_size
    if name == "zero_truth":
        return zero_truth
    if name == "prediction":
        return prediction
    if name == "within_top":
        return within_top
    raise KeyError(name)


cdef inline Block read_losses(
    Reader* true, Reader* pred, Loss loss, double setting, Py_ssize_t row, Py_ssize_t n, double* out
) noexcept nogil:
    """Fill `out` with the loss of each row."""
    cdef Block rows = Block(read_doubles(true, row, n), read_doubles(pred, row, n), out, n, setting)
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = rows.p[i] - rows.t[i]
    if true.rounded or pred.rounded:
        for i in range(n):
            out[i] += (pred.rest[i] if pred.rounded else 0) - (true.rest[i] if true.rounded else 0)
    loss(rows)
    return rows

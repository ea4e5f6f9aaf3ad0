"""Sums over the errors of a regression, for each output column, in one pass."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs, isfinite, log, log1p
from libc.stdint cimport int64_t

from fastmetrics._kernels.intrinsics cimport bits_of, double_of, prefetch
from fastmetrics._kernels.moments cimport (
    LANES, Moments, Squares, add_centred, add_moments, add_row, add_squares, all_zero, dot, fold,
    in_range, square_of,
)
from fastmetrics._kernels.reader cimport (
    BLOCK, F32, F64, Reader, attach, block_size, read_doubles, read_raw, read_weights,
)

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef enum:  # as in `layout.Part`
    SQUARED = 1
    TRUTH = 2
    ERROR = 4
    ABSOLUTE = 8

cdef enum:  # as in `layout.Gap`
    DIFFERENCE, LOG_RATIO, RELATIVE, PINBALL

cdef struct Sums:  # as in `layout.Sums`
    double weight, absolute, largest
    Squares squared
    Moments truth, error

ctypedef fused real:
    float
    double

cdef Py_ssize_t N_FIELDS = sizeof(Sums) // sizeof(double)


cdef inline double log_ratio(double t, double p, double gap) noexcept nogil:
    """|log(1 + p) - log(1 + t)|, by one logarithm and without cancellation."""
    cdef double base = 1 + min(t, p), x = fabs(gap) / base, rounded = 1 + x
    if not base > 0:
        return NAN
    if x > 1e300:
        return fabs(log1p(p) - log1p(t))
    return log(rounded) + (x - (rounded - 1)) / rounded


cdef inline const double* read_errors(
    Reader* true, Reader* pred, int gap, double alpha, Py_ssize_t row, Py_ssize_t n, double* errors
) noexcept nogil:
    """Fill `errors`, and return the true values."""
    cdef const double* t = read_doubles(true, row, n)
    cdef const double* p = read_doubles(pred, row, n)
    cdef Py_ssize_t i
    for i in range(n):
        errors[i] = p[i] - t[i]
    if true.rounded or pred.rounded:
        for i in range(n):
            errors[i] += (
                (pred.rest[i] if pred.rounded else 0) - (true.rest[i] if true.rounded else 0)
            )
    if gap == LOG_RATIO:
        for i in range(n):
            errors[i] = log_ratio(t[i], p[i], errors[i])
    elif gap == RELATIVE:
        for i in range(n):
            errors[i] /= fabs(t[i]) if fabs(t[i]) >= DBL_EPSILON else alpha
    elif gap == PINBALL:
        for i in range(n):
            errors[i] *= alpha if errors[i] < 0 else 1 - alpha
    return t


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


cdef inline void add_block_sizes(
    Sums* sums, double* errors, const double* w, Py_ssize_t n
) noexcept nogil:
    cdef int64_t bits, largest = bits_of(sums.largest)  # sizes and their bits order alike
    cdef Py_ssize_t i
    for i in range(n):
        errors[i] = fabs(errors[i])
    sums.absolute += dot(errors, w, n)
    for i in range(n):
        bits = bits_of(errors[i]) if w == NULL or w[i] != 0 else 0
        largest = max(largest, bits)
    sums.largest = double_of(largest)


cdef inline bint add_fit(Sums* sums, const real* t, const real* p, bint truth) noexcept nogil:
    """A shortcut for RMSE and R2 on a whole block of plain floats: the same lanes in one loop.

    Returns False, with nothing added, where the block needs more care.
    """
    cdef double[LANES] squared, first, second
    cdef double error, centred, total, pivot = t[0]
    cdef Py_ssize_t _row, j
    for j in range(LANES):
        squared[j] = first[j] = second[j] = 0
    for _row in range(BLOCK // LANES):
        for j in range(LANES * <int>sizeof(real) // 64):
            prefetch(t, 2048 + 64 * j)
            prefetch(p, 2048 + 64 * j)
        for j in range(LANES):
            error, centred = <double>p[j] - <double>t[j], t[j] - pivot
            squared[j] += error * error
            first[j] += centred
            second[j] += centred * centred
        t, p = t + LANES, p + LANES
    total = fold(squared)
    if not in_range(total):
        return False
    if truth and not add_centred(&sums.truth, BLOCK, pivot, fold(first), fold(second)):
        return False
    add_squares(&sums.squared, Squares(total, 1))
    return True


cdef inline bint try_fit(
    Sums* sums, Reader* true, Reader* pred, Py_ssize_t row, bint truth
) noexcept nogil:
    cdef const void* t = read_raw(true, row, BLOCK)
    cdef const void* p = read_raw(pred, row, BLOCK)
    if true.type == F64:
        return add_fit(sums, <const double*>t, <const double*>p, truth)
    return add_fit(sums, <const float*>t, <const float*>p, truth)


cdef inline bint all_finite(const Sums* sums) noexcept nogil:
    return (
        isfinite(sums.weight) and isfinite(sums.absolute) and isfinite(sums.squared.sum)
        and isfinite(sums.truth.squares.sum) and isfinite(sums.error.squares.sum)
    )


def sum_errors(
    y_true, y_pred, weights, int parts, int gap, double alpha, Py_ssize_t start, Py_ssize_t stop
):
    cdef Reader true, pred, weight
    cdef double[BLOCK] errors
    cdef const double* t
    cdef const double* w
    cdef double total
    cdef Py_ssize_t column, n, row = start
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    cdef cnp.npy_intp[2] shape = [min(true.n_columns, pred.n_columns), N_FIELDS]
    cdef cnp.ndarray result = cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)
    cdef Sums* table = <Sums*>cnp.PyArray_DATA(result)
    cdef Sums* sums
    cdef bint plain = (
        weights is None and gap == DIFFERENCE and parts | TRUTH == SQUARED | TRUTH
        and true.type == pred.type and true.type in (F32, F64)
    )
    with nogil:
        for column in range(shape[0]):
            sums = &table[column]
            sums.squared.unit = sums.truth.squares.unit = sums.error.squares.unit = 1
        while row < stop:
            n = block_size(row, stop)
            w = read_weights(&weight, row, n)
            total = n if w == NULL else dot(w, NULL, n)
            for column in range(shape[0]):
                true.column = pred.column = column
                sums = &table[column]
                sums.weight += total
                if plain and n == BLOCK and try_fit(sums, &true, &pred, row, parts & TRUTH):
                    continue
                t = read_errors(&true, &pred, gap, alpha, row, n, errors)
                if parts & SQUARED:
                    add_block_squares(&sums.squared, errors, w, n)
                if parts & TRUTH:
                    add_block_moments(
                        &sums.truth, t, &true.rest[0] if true.rounded else NULL, w, total, n
                    )
                if parts & ERROR:
                    add_block_moments(&sums.error, errors, NULL, w, total, n)
                if parts & ABSOLUTE:
                    add_block_sizes(sums, errors, w, n)
            row += n
    for column in range(shape[0]):
        if weight.bad or not all_finite(&table[column]):
            raise BadRows
    return result


def add_sums(const double[:, ::1] first, const double[:, ::1] second):
    if not (first.shape[0] == second.shape[0] and first.shape[1] == second.shape[1] == N_FIELDS):
        raise IndexError("tables of sums differ in shape")
    result = np.array(first)
    cdef Sums* a = <Sums*>cnp.PyArray_DATA(result)
    cdef const Sums* b
    cdef Py_ssize_t column
    for column in range(first.shape[0]):
        b = <const Sums*>&second[column, 0]
        a.weight += b.weight
        a.absolute += b.absolute
        a.largest = max(a.largest, b.largest)
        add_squares(&a.squared, b.squared)
        add_moments(&a.truth, b.truth)
        add_moments(&a.error, b.error)
        if not all_finite(a):
            raise BadRows
        a += 1
    return result


def write_absolute_errors(y_true, y_pred, double[::1] out, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader true, pred
    cdef double[BLOCK] errors
    cdef bint finite = True
    cdef Py_ssize_t i, n, row = start
    attach(&true, y_true, out.shape[0])
    attach(&pred, y_pred, out.shape[0])
    stop = min(stop, out.shape[0])
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            read_errors(&true, &pred, DIFFERENCE, 0, row, n, errors)
            for i in range(n):
                out[row + i] = fabs(errors[i])
                errors[i] -= errors[i]  # zero, unless it is not finite
            finite &= all_zero(errors, n)
            row += n
    if not finite:
        raise BadRows

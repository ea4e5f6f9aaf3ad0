"""Plain sums over each column of float matrices, which are read in the order of their memory.

They take no care of range or cancellation, so the caller checks them. `sums.pyx` has the careful
ones. Of two matrices, the first sum is of the errors' sizes or squares; any second and third are of
the truth less its first row, and of that squared.
"""

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int64_t

from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.moments cimport dot
from fastmetrics._kernels.reader cimport (
    BLOCK, Reader, attach, block_size, read_doubles, standardise,
)

import numpy as np

cnp.import_array()

cdef enum:
    TILE = 512
    LANES = 8

ctypedef fused real:
    float
    double


cdef inline void add_run(
    const real* t, const real* p, const double* pivots, Py_ssize_t n, bint absolute, bint truth,
    double* errors, double* first, double* second,
) noexcept nogil:
    cdef double x
    cdef Py_ssize_t i
    for i in range(n):
        x = <double>p[i] - <double>t[i]
        errors[i] += fabs(x) if absolute else x * x
    for i in range(n if truth else 0):
        x = t[i] - pivots[i]
        first[i] += x
        second[i] += x * x


def along_rows(
    const real[:, ::1] true, const real[:, ::1] pred, bint absolute, double[:, ::1] sums,
    Py_ssize_t start, Py_ssize_t stop, Py_ssize_t left, Py_ssize_t right,
):
    cdef double[TILE] pivots, errors, first, second
    cdef Py_ssize_t i, n, row, span, column = left, width = true.shape[1]
    cdef Py_ssize_t together = max(TILE // width, 1)  # short rows are read several at a time
    cdef bint truth = sums.shape[0] == 3
    if (pred.shape[0], pred.shape[1], sums.shape[1]) != (true.shape[0], width, width) or not (
        0 <= start < stop <= true.shape[0] and 0 <= left < right <= width and sums.shape[0]
    ) or (together > 1 and right - left < width):
        raise IndexError("no such rows or columns")
    with nogil:
        while column < right:
            span, row = min(<Py_ssize_t>TILE, right - column), start
            for i in range(together * span):
                pivots[i], errors[i], first[i], second[i] = true[0, column + i % span], 0, 0, 0
            while row < stop:
                n = min(together, stop - row) * span
                for i in range(n * <Py_ssize_t>sizeof(real) // 64):
                    prefetch(&true[row, column], together * true.strides[0] + 64 * i)
                    prefetch(&pred[row, column], together * true.strides[0] + 64 * i)
                add_run(
                    &true[row, column], &pred[row, column], pivots, n, absolute, truth, errors,
                    first, second,
                )
                row += together
            for i in range(together * span - 1, span - 1, -1):
                errors[i - span] += errors[i]
                first[i - span] += first[i]
                second[i - span] += second[i]
            for i in range(span):
                sums[0, column + i] = errors[i]
                if truth:
                    sums[1, column + i], sums[2, column + i] = first[i], second[i]
            column += span


cdef inline double fold(const double* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[1] + x[5])) + ((x[2] + x[6]) + (x[3] + x[7]))


def along_columns(
    const real[::1, :] true, const real[::1, :] pred, bint absolute, double[:, ::1] sums,
    Py_ssize_t start, Py_ssize_t stop, Py_ssize_t left, Py_ssize_t right,
):
    cdef double[LANES] pivots, errors, first, second
    cdef const real* t
    cdef const real* p
    cdef Py_ssize_t _, i, column, width = true.shape[1], n = stop - start
    cdef bint truth = sums.shape[0] == 3
    if (pred.shape[0], pred.shape[1], sums.shape[1]) != (true.shape[0], width, width) or not (
        0 <= start < stop <= true.shape[0] and 0 <= left < right <= width and sums.shape[0]
    ):
        raise IndexError("no such rows or columns")
    with nogil:
        for column in range(left, right):
            t, p = &true[start, column], &pred[start, column]
            for i in range(LANES):
                pivots[i], errors[i], first[i], second[i] = true[0, column], 0, 0, 0
            for _ in range(n // LANES):
                prefetch(t, 2048)
                prefetch(p, 2048)
                add_run(t, p, pivots, LANES, absolute, truth, errors, first, second)
                t, p = t + LANES, p + LANES
            add_run(t, p, pivots, n % LANES, absolute, truth, errors, first, second)
            sums[0, column] = fold(errors)
            if truth:
                sums[1, column], sums[2, column] = fold(first), fold(second)


def rows_against(
    const real[:, ::1] matrix, target, const double[::1] frame, Py_ssize_t start, Py_ssize_t stop
):
    cdef double[TILE] pivots, first, second, cross
    cdef double[BLOCK] v
    cdef Reader reader
    cdef const real* values
    cdef double x, y, total = 0
    cdef Py_ssize_t i, row, span, column = 0, width = matrix.shape[1]
    if not 0 <= start <= stop <= matrix.shape[0] or frame.shape[0] != 3:
        raise IndexError("no such rows")
    attach(&reader, target, stop)
    result = np.empty((3, width))
    cdef double[:, ::1] sums = result
    with nogil:
        while column < width:
            span = min(<Py_ssize_t>TILE, width - column)
            for i in range(span):
                pivots[i], first[i], second[i], cross[i] = matrix[0, column + i], 0, 0, 0
            for row in range(start, stop):
                if (row - start) % BLOCK == 0:
                    standardise(&reader, &frame[0], row, block_size(row, stop), v)
                    total += 0 if column else dot(v, NULL, block_size(row, stop))
                values, y = &matrix[row, column], v[(row - start) % BLOCK]
                for i in range(span * <Py_ssize_t>sizeof(real) // 64 + 1):
                    prefetch(values, max(TILE // width, 1) * matrix.strides[0] + 64 * i)
                for i in range(span):
                    x = values[i] - pivots[i]
                    first[i] += x
                    second[i] += x * x
                    cross[i] += x * y
            for i in range(span):
                sums[0, column + i], sums[1, column + i] = first[i], second[i]
                sums[2, column + i] = cross[i]
            column += span
    return result, total


def columns_against(matrix, target, const double[::1] frame, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader features, reader
    cdef double[BLOCK] v
    cdef double[LANES] first, second, cross
    cdef const double* values
    cdef double x, pivot, total = 0
    cdef Py_ssize_t i, j, n, column, row = start
    if frame.shape[0] != 3:
        raise IndexError("need a shift, a rest and a scale")
    attach(&features, matrix, stop)
    attach(&reader, target, stop)
    result = np.zeros((3, features.n_columns))
    cdef double[:, ::1] sums = result
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            standardise(&reader, &frame[0], row, n, v)
            total += dot(v, NULL, n)
            for column in range(features.n_columns):
                features.column = column
                pivot = read_doubles(&features, 0, 1)[0]
                values = read_doubles(&features, row, n)
                for j in range(LANES):
                    first[j] = second[j] = cross[j] = 0
                for i in range(n // LANES):
                    prefetch(values + i * LANES, 8 * BLOCK)
                    for j in range(LANES):
                        x = values[i * LANES + j] - pivot
                        first[j] += x
                        second[j] += x * x
                        cross[j] += x * v[i * LANES + j]
                sums[0, column] += fold(first)
                sums[1, column] += fold(second)
                sums[2, column] += fold(cross)
                for i in range(n - n % LANES, n):
                    x = values[i] - pivot
                    sums[0, column] += x
                    sums[1, column] += x * x
                    sums[2, column] += x * v[i]
            row += n
    return result, total


def by_group(
    const real[:, ::1] matrix, const int64_t[::1] codes, const double[:, ::1] pivots,
    Py_ssize_t start, Py_ssize_t stop,
):
    cdef Py_ssize_t i, row, width = matrix.shape[1]
    cdef const real* values
    cdef const double* own
    cdef double* first
    cdef double* second
    cdef double x
    if not 0 <= start <= stop <= min(matrix.shape[0], codes.shape[0]) or pivots.shape[1] != width:
        raise IndexError("no such rows or columns")
    result = np.zeros((2, pivots.shape[0], width))
    cdef double[:, :, ::1] sums = result
    with nogil:
        for row in range(start, stop):
            if not 0 <= codes[row] < pivots.shape[0]:
                raise IndexError("no such group")
            values, own = &matrix[row, 0], &pivots[codes[row], 0]
            first, second = &sums[0, codes[row], 0], &sums[1, codes[row], 0]
            for i in range(width):
                x = values[i] - own[i]
                first[i] += x
                second[i] += x * x
    return result

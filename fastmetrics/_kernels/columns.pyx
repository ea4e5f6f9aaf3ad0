"""Plain sums over each column of float matrices, which are read in the order of their memory.

They take no care of range or cancellation, so the caller checks them. `sums.pyx` has the careful
ones. Of two matrices, the first sum is of the errors' sizes or squares; any second and third are of
the truth less its first row, and of that squared; and any fourth is of the errors.
"""

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int64_t

from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.moments cimport LANES, dot, fold
from fastmetrics._kernels.reader cimport (
    BLOCK, Reader, attach, block_size, read_doubles, standardise,
)

import numpy as np

cnp.import_array()

cdef enum:
    TILE = 512
    LONG_TILE = 2048

ctypedef fused real:
    float
    double


cdef struct Tile:
    double pivots[LONG_TILE]
    double errors[LONG_TILE]
    double first[LONG_TILE]
    double second[LONG_TILE]
    double drift[LONG_TILE]

cdef struct Part:  # of two matrices, and of the sums
    Py_ssize_t start, stop, left, right, n_rows, width
    double* sums

# Only a choice that is made at compile time lets the loops vectorise.
cdef struct Sizes:
    char unused

cdef struct Squares:
    char unused

cdef struct WithTruth:
    char unused

cdef struct WithDrift:
    char unused

ctypedef fused job:
    Sizes
    Squares
    WithTruth
    WithDrift


cdef inline double size_of(job* _, double error) noexcept nogil:
    return fabs(error) if job is Sizes else error * error


cdef inline void add_run(
    job* kind, const real* t, const real* p, Py_ssize_t n, Tile* tile, Py_ssize_t at
) noexcept nogil:
    """Add some values to as many places of a tile."""
    cdef double x, y
    cdef Py_ssize_t i
    for i in range(n):
        x, y = <double>p[i] - <double>t[i], t[i] - tile.pivots[at + i]
        tile.errors[at + i] += size_of(kind, x)
        if job is WithTruth or job is WithDrift:
            tile.first[at + i] += y
            tile.second[at + i] += y * y
        if job is WithDrift:
            tile.drift[at + i] += x


cdef inline void fetch_run(
    const real* t, const real* p, Py_ssize_t n, Py_ssize_t ahead
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range((n * <int>sizeof(real) + 63) // 64):
        prefetch(t, ahead + 64 * i)
        prefetch(p, ahead + 64 * i)


cdef inline void clear(Tile* tile, Py_ssize_t n) noexcept nogil:
    for i in range(n):
        tile.errors[i] = tile.first[i] = tile.second[i] = tile.drift[i] = 0


cdef inline void write_sums(
    job* _, Tile* tile, Py_ssize_t n, Py_ssize_t span, double* sums, Py_ssize_t width
) noexcept nogil:
    """Write those of `span` columns, which repeat over `n` places."""
    cdef Py_ssize_t i
    for i in range(n - 1, span - 1, -1):
        tile.errors[i - span] += tile.errors[i]
        tile.first[i - span] += tile.first[i]
        tile.second[i - span] += tile.second[i]
        tile.drift[i - span] += tile.drift[i]
    for i in range(span):
        sums[i] = tile.errors[i]
        if job is WithTruth or job is WithDrift:
            sums[width + i], sums[2 * width + i] = tile.first[i], tile.second[i]
        if job is WithDrift:
            sums[3 * width + i] = tile.drift[i]


cdef inline void add_four_runs(
    job* kind, const real* t, const real* p, Py_ssize_t n, Py_ssize_t width, Tile* tile
) noexcept nogil:
    """Read long rows side by side, so that more of their memory is on its way at once."""
    cdef Py_ssize_t i, row, at, n_full = n - n % LANES
    for i in range(n // LANES):
        for row in range(4):
            at = row * width + i * LANES
            fetch_run(t + at, p + at, LANES, 512)
            add_run(kind, t + at, p + at, LANES, tile, i * LANES)
    for row in range(4):
        add_run(kind, t + row * width + n_full, p + row * width + n_full, n - n_full, tile, n_full)


cdef void along_rows(job* kind, const real* true, const real* pred, Part part) noexcept nogil:
    cdef Tile tile
    cdef Py_ssize_t i, at, n, length, row, span, column = part.left, width = part.width
    cdef Py_ssize_t together = max(TILE // width, 1)  # short rows are read several at a time
    cdef Py_ssize_t ahead = together * width * sizeof(real)
    while column < part.right:
        span, row = min(<Py_ssize_t>LONG_TILE, part.right - column), part.start
        n = together * span
        clear(&tile, n)
        for i in range(n):
            tile.pivots[i] = true[column + i] if i < span else tile.pivots[i - span]
        while width > TILE and row + 4 <= part.stop:
            at = row * width + column
            add_four_runs(kind, true + at, pred + at, span, width, &tile)
            row += 4
        while row < part.stop:
            at, length = row * width + column, min(together, part.stop - row) * span
            for i in range(length // LANES):
                fetch_run(true + at, pred + at, LANES, ahead)
                add_run(kind, true + at, pred + at, LANES, &tile, i * LANES)
                at += LANES
            fetch_run(true + at, pred + at, LANES, ahead)
            add_run(kind, true + at, pred + at, length % LANES, &tile, length - length % LANES)
            row += together
        write_sums(kind, &tile, n, span, part.sums + column, width)
        column += span


cdef inline double sum_lanes(double* x, Py_ssize_t lanes) noexcept nogil:
    if lanes == LANES:
        return fold(x)
    return ((x[0] + x[4]) + (x[1] + x[5])) + ((x[2] + x[6]) + (x[3] + x[7]))


cdef inline void along_columns(
    job* kind, const real* true, const real* pred, Part part, Py_ssize_t lanes
) noexcept nogil:
    """Short columns take 8 lanes, and others `LANES`."""
    cdef Tile tile
    cdef Py_ssize_t _, i, at, column, n = part.stop - part.start
    for column in range(part.left, part.right):
        at = column * part.n_rows + part.start
        clear(&tile, lanes)
        for i in range(lanes):
            tile.pivots[i] = true[column * part.n_rows]
        for _ in range(n // lanes):
            fetch_run(true + at, pred + at, lanes, 2048)
            add_run(kind, true + at, pred + at, lanes, &tile, 0)
            at += lanes
        tile.errors[0] = sum_lanes(tile.errors, lanes)
        if job is WithTruth or job is WithDrift:
            tile.first[0] = sum_lanes(tile.first, lanes)
            tile.second[0] = sum_lanes(tile.second, lanes)
        if job is WithDrift:
            tile.drift[0] = sum_lanes(tile.drift, lanes)
        for i in range(at, at + n % lanes):  # apart, so that the lanes can stay in registers
            add_run(kind, true + i, pred + i, 1, &tile, 0)
        write_sums(kind, &tile, 1, 1, part.sums + column, part.width)


cdef inline void in_order(
    job* kind, const real* true, const real* pred, bint by_rows, Part part
) noexcept nogil:
    if by_rows:
        along_rows(kind, true, pred, part)
    elif part.stop - part.start < 8 * LANES:
        along_columns(kind, true, pred, part, 8)
    else:
        along_columns(kind, true, pred, part, LANES)


def sum_errors(
    const real[::1] true, const real[::1] pred, bint by_rows, bint absolute, double[:, ::1] sums,
    Py_ssize_t start, Py_ssize_t stop, Py_ssize_t left, Py_ssize_t right,
):
    cdef Py_ssize_t n_sums = sums.shape[0], width = sums.shape[1]
    if n_sums not in (1, 3, 4) or not 0 <= left < right <= width or len(true) != len(pred) or not (
        0 <= start < stop <= len(true) // width
    ) or (2 * width <= TILE and right - left < width):
        raise IndexError("no such rows or columns")
    cdef Part part = Part(start, stop, left, right, len(true) // width, width, &sums[0, 0])
    with nogil:
        if absolute:
            in_order(<Sizes*>NULL, &true[0], &pred[0], by_rows, part)
        elif n_sums == 1:
            in_order(<Squares*>NULL, &true[0], &pred[0], by_rows, part)
        elif n_sums == 3:
            in_order(<WithTruth*>NULL, &true[0], &pred[0], by_rows, part)
        else:
            in_order(<WithDrift*>NULL, &true[0], &pred[0], by_rows, part)


cdef inline void add_rows(
    Tile* tile, const real* values, const double* y, Py_ssize_t n_rows, Py_ssize_t span,
    Py_ssize_t width,
) noexcept nogil:
    """Add a constant number of rows, while each column's sums are in registers.

    The products with the target go in `errors`.
    """
    cdef double x, first, second, cross
    cdef Py_ssize_t i, row, end, at = 0, ahead = max(TILE // width, n_rows) * width * sizeof(real)
    while at < span:
        end = min(at + LANES, span)
        for i in range(n_rows * (end - at) * <int>sizeof(real) // 64 + 1 if span == width else 0):
            prefetch(values + n_rows * at, ahead + 64 * i)
        for i in range(at, end):
            first, second, cross = tile.first[i], tile.second[i], tile.errors[i]
            for row in range(n_rows):
                x = values[row * width + i] - tile.pivots[i]
                first, second, cross = first + x, second + x * x, cross + x * y[row]
            tile.first[i], tile.second[i], tile.errors[i] = first, second, cross
        at = end


def rows_against(
    const real[:, ::1] matrix, target, const double[::1] frame, Py_ssize_t start, Py_ssize_t stop
):
    cdef Tile tile
    cdef double[BLOCK] v
    cdef Reader reader
    cdef double total = 0
    cdef Py_ssize_t i, n, row, span, column = 0, width = matrix.shape[1]
    if not 0 <= start <= stop <= matrix.shape[0] or frame.shape[0] != 3:
        raise IndexError("no such rows")
    attach(&reader, target, stop)
    result = np.empty((3, width))
    cdef double[:, ::1] sums = result
    with nogil:
        while column < width:
            span, row = min(<Py_ssize_t>TILE, width - column), start
            clear(&tile, span)
            for i in range(span):
                tile.pivots[i] = matrix[0, column + i]
            while row < stop:
                n = block_size(row, stop)
                standardise(&reader, &frame[0], row, n, v)
                total += 0 if column else dot(v, NULL, n)
                for i in range(0, n - 3, 4):
                    add_rows(&tile, &matrix[row + i, column], v + i, 4, span, width)
                for i in range(n - n % 4, n):
                    add_rows(&tile, &matrix[row + i, column], v + i, 1, span, width)
                row += n
            for i in range(span):
                sums[0, column + i], sums[1, column + i] = tile.first[i], tile.second[i]
                sums[2, column + i] = tile.errors[i]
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
    cdef Py_ssize_t ahead = features.column_stride if features.n_columns > 8 else 8 * BLOCK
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
                    for j in range(LANES // 8):
                        prefetch(values + i * LANES + 8 * j, ahead)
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

"""The sums behind F-tests: moments by column and group, and the fit of a line to each column."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, frexp, isfinite, ldexp, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free

from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.intrinsics cimport bits_of, prefetch
from fastmetrics._kernels.moments cimport (
    Moments, add_block_moments, add_centred, add_row, dot, gap_of,
)
from fastmetrics._kernels.reader cimport (
    BLOCK, Reader, attach, block_size, read_doubles, read_labels, standardise,
)

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef struct Cell:  # one group's sums around the first of its values in a stretch of rows
    double first, second, pivot
    int64_t count, repeats  # rows, and those among them that equal the pivot


cdef bint fill_cells(
    Cell* cells, Py_ssize_t n_groups, Reader* values, Reader* groups, bint* rounded,
    Py_ssize_t row, Py_ssize_t stop,
) noexcept nogil:
    cdef const double* x
    cdef const int64_t* g
    cdef Cell* cell
    cdef double centred
    cdef Py_ssize_t i, n
    while row < stop:
        n = block_size(row, stop)
        x, g = read_doubles(values, row, n), read_labels(groups, row, n)
        rounded[0] |= values.rounded
        for i in range(n):
            if <uint64_t>g[i] >= <uint64_t>n_groups:
                return False
            prefetch(x + i, 8 * BLOCK)
            prefetch(g + i, 8 * BLOCK)
            cell = &cells[g[i]]
            if cell.count == 0:
                cell.pivot = x[i]
            centred = x[i] - cell.pivot
            cell.count += 1
            cell.repeats += bits_of(centred) == 0
            cell.first += centred
            cell.second += centred * centred
        row += n
    return True


cdef bint add_stretch(
    Moments* moments, Cell* cells, Py_ssize_t n_groups, Reader* values, Reader* groups,
    Py_ssize_t row, Py_ssize_t stop,
) noexcept nogil:
    """Add some rows of one column, and leave the cells empty again."""
    cdef bint rounded = False, redo = False
    cdef const double* x
    cdef const int64_t* g
    cdef Cell* cell
    cdef Py_ssize_t i, n
    if groups.data == NULL:
        while row < stop:
            n = block_size(row, stop)
            x = read_doubles(values, row, n)
            for i in range(n // 8):
                prefetch(x + 8 * i, 8 * BLOCK)
            add_block_moments(moments, x, &values.rest[0] if values.rounded else NULL, NULL, n, n)
            row += n
        return True
    if not fill_cells(cells, n_groups, values, groups, &rounded, row, stop):
        return False
    for i in range(n_groups):
        cell = &cells[i]
        if cell.count == 0:
            continue
        if not rounded and cell.repeats == cell.count:
            add_row(&moments[i], cell.pivot, 0, cell.count)
        elif rounded or not add_centred(
            &moments[i], cell.count, cell.pivot, cell.first, cell.second
        ):
            redo = True
            continue
        cell[0] = Cell(0, 0, 0, 0, 0)
    if not redo:
        return True
    while row < stop:
        n = block_size(row, stop)
        x, g = read_doubles(values, row, n), read_labels(groups, row, n)
        for i in range(n):
            if <uint64_t>g[i] < <uint64_t>n_groups and cells[g[i]].count:
                add_row(&moments[g[i]], x[i], values.rest[i] if values.rounded else 0, 1)
        row += n
    for i in range(n_groups):
        cells[i] = Cell(0, 0, 0, 0, 0)
    return True


def group_moments(dtype, matrix, codes, Py_ssize_t n_groups, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader values, groups
    attach(&values, matrix, stop)
    attach(&groups, codes, stop)
    result = np.zeros((values.n_columns, n_groups), dtype)
    if result.itemsize != sizeof(Moments):
        raise TypeError("need the dtype of moments")
    cdef Moments* table = <Moments*>cnp.PyArray_DATA(result)
    cdef Py_ssize_t i, column, row = start, stretch = max(4096, 16 * n_groups)
    cdef bint known = True, finite = True
    cdef Cell* cells = <Cell*>calloc(n_groups + 1, sizeof(Cell))
    if cells == NULL:
        raise MemoryError("no room for the table of groups")
    with nogil:
        for i in range(values.n_columns * n_groups):
            table[i].squares.unit = 1
        while row < stop and known:
            for column in range(values.n_columns):
                values.column = column
                known = known and add_stretch(
                    table + column * n_groups, cells, n_groups, &values, &groups,
                    row, min(row + stretch, stop),
                )
            row += stretch
        for i in range(values.n_columns * n_groups):
            finite &= isfinite(table[i].squares.sum) != 0
    free(cells)
    if groups.bad or not finite:
        raise BadRows
    return result if known else None


def line_sums(
    matrix, target, const double[:, ::1] frames, const double[::1] slopes,
    Py_ssize_t start, Py_ssize_t stop,
):
    cdef Reader features, y
    cdef double[BLOCK] u, v
    cdef double slope
    cdef Py_ssize_t i, column, n, row = start
    attach(&features, matrix, stop)
    attach(&y, target, stop)
    if frames.shape[0] != features.n_columns + 1 or frames.shape[1] != 3:
        raise IndexError("need a frame for each column, and one for the target")
    result = np.zeros(features.n_columns)
    cdef double[::1] sums = result
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            standardise(&y, &frames[features.n_columns, 0], row, n, v)
            for column in range(features.n_columns):
                features.column = column
                standardise(&features, &frames[column, 0], row, n, u)
                if slopes is None:
                    sums[column] += dot(u, v, n)
                    continue
                slope = slopes[column]
                for i in range(n):
                    u[i] = v[i] - slope * u[i]
                sums[column] += dot(u, u, n)
            row += n
    return result


cdef inline double weight_of(const Moments* group, double scale, bint equal_var) noexcept nogil:
    """The weight of a group's mean: its size, or for Welch's test its precision."""
    if equal_var:
        return group.weight
    return group.weight * (group.weight - 1) / in_units(group, scale)


cdef inline double in_units(const Moments* group, double scale) noexcept nogil:
    cdef double ratio = group.squares.unit / scale
    return group.squares.sum * ratio * ratio if group.squares.sum else 0


cdef (double, double) one_way(const Moments* groups, Py_ssize_t k, bint equal_var) noexcept nogil:
    """F and its second degrees of freedom, in units that keep every square in range."""
    cdef double weight, rows = 0, spread = 0, total = 0, centre = 0, between = 0, within = 0
    cdef double imbalance = 0
    cdef const Moments* anchor = groups
    cdef bint apart = False
    cdef int exponent = 0
    cdef Py_ssize_t i
    for i in range(k):
        rows += groups[i].weight
        spread = max(spread, sqrt(groups[i].squares.sum) * groups[i].squares.unit)
        apart |= gap_of(&groups[i], groups) != 0
    if spread == 0:
        return INFINITY if apart and rows > k else NAN, rows - k if equal_var else NAN
    frexp(min(spread, 1e300), &exponent)
    cdef double scale = ldexp(1, exponent)
    for i in range(k):  # measure from the weightiest mean, so that its neighbours keep their digits
        if weight_of(&groups[i], scale, equal_var) > weight_of(anchor, scale, equal_var):
            anchor = &groups[i]
    for i in range(k):
        weight = weight_of(&groups[i], scale, equal_var)
        total += weight
        centre += weight * (gap_of(&groups[i], anchor) / scale)
    centre /= total
    for i in range(k):
        weight = weight_of(&groups[i], scale, equal_var)
        between += weight * square(gap_of(&groups[i], anchor) / scale - centre)
        within += in_units(&groups[i], scale)
        imbalance += square(1 - weight / total) / (groups[i].weight - 1)
    between /= k - 1
    if equal_var:
        return between / (within / (rows - k)), rows - k
    imbalance /= square(k) - 1
    return between / (1 + 2 * (k - 2) * imbalance), 1 / (3 * imbalance)


cdef inline double square(double x) noexcept nogil:
    return x * x


def one_way_tests(cnp.ndarray moments, const int64_t[::1] offsets, bint equal_var):
    cdef Py_ssize_t i, k
    moments = cnp.PyArray_GETCONTIGUOUS(moments)
    if <size_t>cnp.PyArray_ITEMSIZE(moments) != sizeof(Moments):
        raise TypeError("need a table of moments")
    check_offsets(offsets, cnp.PyArray_SIZE(moments))
    cdef const Moments* groups = <const Moments*>cnp.PyArray_DATA(moments)
    result = np.empty((2, offsets.shape[0] - 1))
    cdef double[:, ::1] tests = result
    with nogil:
        for i in range(offsets.shape[0] - 1):
            k = offsets[i + 1] - offsets[i]
            tests[0, i], tests[1, i] = one_way(groups + offsets[i], k, equal_var)
    return result

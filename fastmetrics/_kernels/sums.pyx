"""Sums over the errors of a regression, for each output column or each group, in one pass."""

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t

from fastmetrics._kernels.codes cimport Grouping, attach_codes, check_codes, read_codes
from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.moments cimport (
    LANES, Moments, Squares, Sums, add_block_moments, add_block_squares, add_centred, add_row,
    add_squares, all_finite, dot, fold, in_range, no_sums, square_of,
)
from fastmetrics._kernels.pointwise cimport Block, Loss, error, find_loss, read_losses
from fastmetrics._kernels.reader cimport (
    BLOCK, F32, F64, Reader, are_between, attach, block_size, fetch_block, read_raw, read_weights,
)
from fastmetrics._kernels.scatter cimport after, zeroed
from fastmetrics._kernels.shifted cimport add_shifted, finish_shifted

from numpy import empty

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef struct Wanted:  # which fields of `Sums` to fill; `largest` comes with `absolute`
    bint absolute, squared, truth, error

cdef struct Lanes:
    double[LANES] squared, sizes, tops  # of the errors
    double[LANES] first, second  # powers of the truth, less its first value
    double[LANES] drift, spread  # the same of the errors

ctypedef fused real:
    float
    double


cdef inline double largest_of(double* lanes) noexcept nogil:
    cdef int j
    for j in range(16):
        lanes[j] = max(lanes[j], lanes[j + 16])
    for j in range(4):
        lanes[j] = max(max(lanes[j], lanes[j + 4]), max(lanes[j + 8], lanes[j + 12]))
    return max(max(lanes[0], lanes[1]), max(lanes[2], lanes[3]))


cdef inline void add_block_sizes(
    Sums* sums, double* errors, const double* w, Py_ssize_t n
) noexcept nogil:
    cdef double[LANES] tops
    cdef Py_ssize_t i, j
    for i in range(n):
        errors[i] = fabs(errors[i])
    sums.absolute += dot(errors, w, n)
    for i in range(n if w != NULL else 0):
        errors[i] = errors[i] if w[i] != 0 else 0
    for j in range(LANES):
        tops[j] = sums.largest
    for i in range(n // LANES):
        for j in range(LANES):
            tops[j] = max(tops[j], errors[i * LANES + j])
    for j in range(n % LANES):
        tops[j] = max(tops[j], errors[n - 1 - j])
    sums.largest = largest_of(tops)


cdef inline void fill_lanes(
    Lanes* lanes, const real* t, const real* p, bint squares, bint sizes, int at_once
) noexcept nogil:
    """Sum a block, in as many lanes at once as the registers hold. Callers pass constants."""
    cdef Lanes own
    cdef double miss, centred, pivot = t[0], first_miss = <double>p[0] - <double>t[0]
    cdef Py_ssize_t row, turn, j, at
    for turn in range(LANES // at_once):
        for j in range(at_once):
            own.squared[j] = own.first[j] = own.second[j] = 0
            own.drift[j] = own.spread[j] = own.sizes[j] = own.tops[j] = 0
        for row in range(BLOCK // LANES):
            at = sizeof(real) * (BLOCK + at_once * (turn * (BLOCK // LANES) + row))
            for j in range((at_once * <int>sizeof(real) + 63) // 64):
                prefetch(t, at + 64 * j)
                prefetch(p, at + 64 * j)
            for j in range(at_once):
                at = row * LANES + turn * at_once + j
                miss, centred = <double>p[at] - <double>t[at], t[at] - pivot
                if squares:
                    own.squared[j] += miss * miss
                    own.first[j] += centred
                    own.second[j] += centred * centred
                if sizes:
                    own.sizes[j] += fabs(miss)
                    own.tops[j] = max(own.tops[j], fabs(miss))
                if squares and sizes:
                    own.drift[j] += miss - first_miss
                    own.spread[j] += (miss - first_miss) * (miss - first_miss)
        for j in range(at_once):
            at = turn * at_once + j
            if squares:
                lanes.squared[at], lanes.first[at] = own.squared[j], own.first[j]
                lanes.second[at] = own.second[j]
            if sizes:
                lanes.sizes[at], lanes.tops[at] = own.sizes[j], own.tops[j]
            if squares and sizes:
                lanes.drift[at], lanes.spread[at] = own.drift[j], own.spread[j]


cdef inline bint add_fit(Sums* sums, const real* t, const real* p, Wanted wanted) noexcept nogil:
    """A shortcut for a whole block of plain floats: the same lanes in one loop.

    Returns False, with nothing added, where the block needs more care.
    """
    cdef Lanes lanes
    cdef Moments truth = sums.truth
    cdef double total = 0, first_miss = <double>p[0] - <double>t[0]
    if not (wanted.absolute or wanted.error):
        fill_lanes(&lanes, t, p, True, False, 16)
    elif not (wanted.squared or wanted.truth or wanted.error):
        fill_lanes(&lanes, t, p, False, True, 16)
    else:
        fill_lanes(&lanes, t, p, True, True, 4)
    if wanted.squared:
        total = fold(lanes.squared)
        if not in_range(total):
            return False
    if wanted.truth and not add_centred(&truth, BLOCK, t[0], fold(lanes.first), fold(lanes.second)):
        return False
    if wanted.error:
        if not add_centred(&sums.error, BLOCK, first_miss, fold(lanes.drift), fold(lanes.spread)):
            return False
    sums.truth = truth
    add_squares(&sums.squared, Squares(total, 1))
    if wanted.absolute:
        sums.absolute += fold(lanes.sizes)
        sums.largest = max(sums.largest, largest_of(lanes.tops))
    return True


cdef inline bint try_fit(
    Sums* sums, Reader* true, Reader* pred, Py_ssize_t row, Wanted wanted
) noexcept nogil:
    cdef const void* t = read_raw(true, row, BLOCK)
    cdef const void* p = read_raw(pred, row, BLOCK)
    if true.type == F64:
        return add_fit(sums, <const double*>t, <const double*>p, wanted)
    return add_fit(sums, <const float*>t, <const float*>p, wanted)


cdef Wanted wanted_of(tuple fields) except *:
    cdef Wanted wanted = Wanted(False, False, False, False)
    cdef str field
    for field in fields:
        wanted.absolute |= field == "absolute"
        wanted.squared |= field == "squared"
        wanted.truth |= field == "truth"
        wanted.error |= field == "error"
    return wanted


cdef int fill_sums(
    Sums* table, Py_ssize_t n_columns, y_true, y_pred, weights, Wanted wanted, Loss loss,
    double setting, Py_ssize_t row, Py_ssize_t stop,
) except -1:
    cdef Reader true, pred, weight
    cdef double[BLOCK] errors
    cdef const double* t
    cdef const double* w
    cdef double total
    cdef Py_ssize_t column, n
    cdef Sums* sums
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    if min(true.n_columns, pred.n_columns) < n_columns:
        raise IndexError("need a record for each column")
    cdef bint plain = (
        weights is None and loss == error and true.type == pred.type and true.type in (F32, F64)
    )
    with nogil:
        for column in range(n_columns):
            table[column] = no_sums()
        while row < stop:
            n = block_size(row, stop)
            w = read_weights(&weight, row, n)
            total = n if w == NULL else dot(w, NULL, n)
            for column in range(n_columns):
                true.column = pred.column = column
                sums = &table[column]
                sums.weight += total
                if plain and n == BLOCK and try_fit(sums, &true, &pred, row, wanted):
                    continue
                t = read_losses(&true, &pred, loss, setting, row, n, errors).t
                fetch_block(&true, row)
                if wanted.squared:
                    add_block_squares(&sums.squared, errors, w, n)
                if wanted.truth:
                    add_block_moments(
                        &sums.truth, t, &true.rest[0] if true.rounded else NULL, w, total, n
                    )
                fetch_block(&pred, row)
                if wanted.error:
                    add_block_moments(&sums.error, errors, NULL, w, total, n)
                if wanted.absolute:
                    add_block_sizes(sums, errors, w, n)
            row += n
    for column in range(n_columns):
        if weight.bad or not all_finite(&table[column]):
            raise BadRows
    return 0


def sum_errors(
    cnp.dtype dtype, cnp.ndarray y_true, y_pred, weights, tuple fields, str loss, double setting,
    Py_ssize_t start, Py_ssize_t stop,
):
    cdef cnp.npy_intp n_columns = y_true.shape[1] if y_true.ndim == 2 else 1
    cdef cnp.ndarray table = empty(n_columns, dtype)
    if <size_t>cnp.PyArray_ITEMSIZE(table) != sizeof(Sums):
        raise TypeError("need the dtype of sums")
    fill_sums(
        <Sums*>cnp.PyArray_DATA(table), n_columns, y_true, y_pred, weights, wanted_of(fields),
        find_loss(loss), setting, start, stop,
    )
    return table


def sum_vector(y_true, y_pred, weights, tuple fields, str loss, double setting, Py_ssize_t n_rows):
    cdef Sums sums
    cdef Wanted wanted = wanted_of(fields)
    fill_sums(&sums, 1, y_true, y_pred, weights, wanted, find_loss(loss), setting, 0, n_rows)
    cdef dict found = {"weight": sums.weight}
    if wanted.absolute:
        found["absolute"], found["largest"] = sums.absolute, sums.largest
    if wanted.squared:
        found["squared"] = sums.squared
    if wanted.truth:
        found["truth"] = {"squares": sums.truth.squares}
    if wanted.error:
        found["error"] = {"squares": sums.error.squares}
    return found


def write_losses(
    y_true, y_pred, str name, double setting, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop
):
    cdef Reader true, pred
    cdef Loss loss = find_loss(name)
    cdef bint finite = True
    cdef Py_ssize_t column, n, row = start
    attach(&true, y_true, out.shape[1])
    attach(&pred, y_pred, out.shape[1])
    if min(true.n_columns, pred.n_columns) < out.shape[0] or stop > out.shape[1]:
        raise IndexError("no such rows or columns")
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            for column in range(out.shape[0]):
                true.column = pred.column = column
                read_losses(&true, &pred, loss, setting, row, n, &out[column, row])
                finite &= are_between(&out[column, row], n, -DBL_MAX, DBL_MAX)
            row += n
    if not finite:
        raise BadRows


def sum_groups(dtype, y_true, y_pred, weights, codes, str name, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader true, pred, weight
    cdef Grouping grouping
    cdef Loss loss = find_loss(name)
    cdef Block rows
    cdef double[BLOCK] errors
    cdef const int64_t* g
    cdef const double* w
    cdef double load
    cdef Sums* sums
    cdef bint finite = True, rounded = False, again = False
    cdef Py_ssize_t i, n, row = start
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    attach_codes(&grouping, codes, stop)
    result = zeroed(empty(grouping.n_groups, dtype))
    if result.itemsize != sizeof(Sums):
        raise TypeError("need the dtype of sums")
    cdef Sums* table = <Sums*>cnp.PyArray_DATA(result)
    cdef uint8_t[::1] unfinished = empty(grouping.n_groups, "u1")
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            rows = read_losses(&true, &pred, loss, 0, row, n, errors)
            finite &= are_between(errors, n, -DBL_MAX, DBL_MAX)
            rounded |= true.rounded
            add_shifted(
                table, read_codes(&grouping, row, n), rows, read_weights(&weight, row, n),
                after(&true, &pred, &weight, &grouping, row),
            )
            row += n
        for i in range(grouping.n_groups):
            unfinished[i] = not finish_shifted(table + i, not rounded)
            again |= unfinished[i]
            finite &= all_finite(table + i)
        row = start
        while again and finite and row < stop:
            n = block_size(row, stop)
            rows = read_losses(&true, &pred, loss, 0, row, n, errors)
            g, w = read_codes(&grouping, row, n), read_weights(&weight, row, n)
            for i in range(n):
                if unfinished[g[i]]:
                    sums, load = table + g[i], 1 if w == NULL else w[i]
                    add_squares(&sums.squared, square_of(errors[i], load))
                    add_row(&sums.truth, rows.t[i], true.rest[i] if true.rounded else 0, load)
                    add_row(&sums.error, errors[i], 0, load)
                    finite &= all_finite(sums)
            row += n
    check_codes(&grouping)
    if weight.bad or not finite:
        raise BadRows
    return result

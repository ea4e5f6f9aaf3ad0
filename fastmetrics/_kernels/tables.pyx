"""Counts and sums by group. Each row goes straight to ``table[code]``.

A piece of the rows fills a table of its own, in the order of its rows.
"""

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memset

from fastmetrics._kernels.areas cimport Total, add
from fastmetrics._kernels.codes cimport (
    Grouping, are_below, attach_codes, check_codes, check_offsets, read_codes,
)
from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.moments cimport (
    Moments, Sums, add_centred, add_row, add_squares, all_finite, dot, in_range, no_sums, square_of,
)
from fastmetrics._kernels.pointwise cimport Block, Loss, find_loss, read_losses
from fastmetrics._kernels.reader cimport (
    BLOCK, Ahead, Reader, ahead_of, attach, block_size, fetch, read_doubles, read_labels,
    read_weights,
)

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef enum:
    LEAD = 24  # how many rows ahead a cell is fetched
    IN_CACHE = 1 << 19  # the bytes of a table that needs no such help

ctypedef fused cell:
    int32_t
    double

cdef struct Inputs:  # the next block of each column
    Ahead first, second, weights, codes

cdef struct Around:  # sums around the first value of a group
    double pivot, first, second
    double reach  # zero only if all values equal the pivot, even where squares underflow

cdef struct Draft:  # takes the place of a group's `Sums` until its rows are all in
    double weight, absolute, largest, squared
    Around truth, error


cdef inline Inputs after(
    Reader* first, Reader* second, Reader* weights, Grouping* grouping, Py_ssize_t row
) noexcept nogil:
    cdef Ahead codes = ahead_of(&grouping.reader if grouping.reader.data != NULL else first, row)
    return Inputs(
        ahead_of(first, row), ahead_of(second, row),
        ahead_of(weights, row) if weights.data != NULL else codes, codes,
    )


cdef inline void fetch_all(Inputs inputs, Py_ssize_t i) noexcept nogil:
    fetch(inputs.first, i)
    fetch(inputs.second, i)
    fetch(inputs.weights, i)
    fetch(inputs.codes, i)


cdef inline void add_to_cell(
    cell* table, const int64_t* places, const double* x, Py_ssize_t i
) noexcept nogil:
    if cell is double:
        table[places[i]] += x[i]
    else:
        table[places[i]] += 1


cdef inline void add_to_cells(
    cell* table, Py_ssize_t size, const int64_t* places, const double* x, Py_ssize_t n,
    Inputs inputs,
) noexcept nogil:
    """Add `x` to a table of doubles, or 1 to a table of counts."""
    cdef Py_ssize_t i, j, done = 0
    if size * sizeof(cell) > IN_CACHE:
        for i in range(min(<Py_ssize_t>LEAD, n)):
            prefetch(table + places[i], 0)
        while done + LEAD + 8 <= n:
            fetch_all(inputs, done)
            for j in range(8):
                prefetch(table + places[done + j + LEAD], 0)
                add_to_cell(table, places, x, done + j)
            done += 8
    while done + 8 <= n:
        fetch_all(inputs, done)
        for j in range(8):
            add_to_cell(table, places, x, done + j)
        done += 8
    for i in range(done, n):
        add_to_cell(table, places, x, i)


cdef cnp.ndarray new_table(Py_ssize_t size, dtype):
    """Zeros that are written, and not mapped: NumPy then asks for huge pages, which scattered
    additions need far more than they need the time that this takes."""
    cdef cnp.ndarray table = np.empty(size, dtype)
    cdef void* data = cnp.PyArray_DATA(table)
    cdef size_t n_bytes = cnp.PyArray_NBYTES(table)
    with nogil:
        memset(data, 0, n_bytes)
    return table


cdef cnp.ndarray new_counts(Py_ssize_t size, Py_ssize_t n_rows):
    if n_rows > INT32_MAX:
        raise OverflowError("a piece has too many rows to count in 32 bits")
    return new_table(size, np.int32)


def count_rows(codes, weights, Py_ssize_t start, Py_ssize_t stop):
    cdef Grouping grouping
    cdef Reader weight
    cdef const int64_t* g
    cdef const double* w
    cdef Inputs inputs
    cdef Total total = Total(0, 0)
    cdef Py_ssize_t n, row = start
    attach_codes(&grouping, codes, stop)
    attach(&weight, weights, stop)
    cdef Reader* column = &grouping.reader if weights is None else &weight
    cdef Py_ssize_t size = grouping.n_groups
    table = new_counts(size, stop - start) if weights is None else new_table(size, np.float64)
    cdef void* cells = cnp.PyArray_DATA(table)
    with nogil:
        while row < stop and not grouping.reader.bad:
            n = block_size(row, stop)
            g, w = read_codes(&grouping, row, n), read_weights(&weight, row, n)
            inputs = after(column, column, &weight, &grouping, row)
            if w == NULL:
                add_to_cells(<int32_t*>cells, size, g, NULL, n, inputs)
            elif size == 1:
                add(&total, dot(w, NULL, n))
                (<double*>cells)[0] = total.high + total.low
            else:
                add_to_cells(<double*>cells, size, g, w, n, inputs)
            row += n
    if weight.bad:
        raise BadRows
    return None if grouping.reader.bad else table


def count_pairs(y_true, y_pred, weights, codes, int64_t width, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader true, pred, weight
    cdef Grouping grouping
    cdef int64_t[BLOCK] places
    cdef const int64_t* t
    cdef const int64_t* p
    cdef const int64_t* g
    cdef const double* w
    cdef double[BLOCK] loads
    cdef Inputs inputs
    cdef Py_ssize_t i, n, row = start
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    attach_codes(&grouping, codes, stop)
    cdef Py_ssize_t size = <object>grouping.n_groups * width * width
    table = new_counts(size, stop - start) if weights is None else np.full(size, -0.0)
    cdef void* cells = cnp.PyArray_DATA(table)
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            t, p = read_labels(&true, row, n), read_labels(&pred, row, n)
            if not (are_below(t, n, width) and are_below(p, n, width)):
                break
            g, w = read_codes(&grouping, row, n), read_weights(&weight, row, n)
            if width == 2:
                for i in range(n):
                    places[i] = 4 * g[i] + 2 * t[i] + p[i]
            else:
                for i in range(n):
                    places[i] = (g[i] * width + t[i]) * width + p[i]
            inputs = after(&true, &pred, &weight, &grouping, row)
            if w == NULL:
                add_to_cells(<int32_t*>cells, size, places, NULL, n, inputs)
            else:
                for i in range(n):
                    loads[i] = w[i] + 0.0  # even a weight of -0.0 must clear the sign
                add_to_cells(<double*>cells, size, places, loads, n, inputs)
            row += n
    check_codes(&grouping)
    if true.bad or pred.bad or weight.bad:
        raise BadRows
    return table if row == stop else None


cdef inline bint are_between(const double* x, Py_ssize_t n, double low, double high) noexcept nogil:
    cdef int64_t outside = 0
    cdef Py_ssize_t i
    for i in range(n):
        outside |= 0 if (low <= x[i]) & (x[i] <= high) else 1
    return not outside


def check_values(values, double low, double high, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader reader
    cdef bint inside = True
    cdef Py_ssize_t n, row = start
    attach(&reader, values, stop)
    with nogil:
        while row < stop and inside:
            n = block_size(row, stop)
            inside = are_between(read_doubles(&reader, row, n), n, low, high)
            row += n
    if not inside:
        raise BadRows


cdef inline int64_t bin_of(double p, int64_t n_bins) noexcept nogil:
    """Equal bins of 0 to 1, closed on the right, with 0 in the first."""
    cdef int64_t bin = <int64_t>(p * n_bins)
    return min(max(bin - (p <= <double>bin / n_bins), 0), n_bins - 1)


def sum_losses(
    y_true, y_pred, weights, codes, str name, double setting, bint squared, domain, int64_t n_bins,
    Py_ssize_t start, Py_ssize_t stop,
):
    cdef Reader true, pred, weight
    cdef Grouping grouping
    cdef Loss loss = find_loss(name)
    cdef Block rows
    cdef double[BLOCK] x
    cdef int64_t[BLOCK] places
    cdef const int64_t* g
    cdef const double* w
    cdef Total total = Total(0, 0)
    cdef double least_true = 0, least_pred = 0, most_pred = 0
    cdef bint bounded = domain is not None
    cdef Py_ssize_t i, n, row = start
    if bounded:
        least_true, least_pred, most_pred = domain.least_true, domain.least_pred, domain.most_pred
    if n_bins < 1:
        raise IndexError("a group needs a bin")
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    attach_codes(&grouping, codes, stop)
    table = new_table(<object>grouping.n_groups * n_bins, np.float64)
    cdef double[::1] cells = table
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            rows = read_losses(&true, &pred, loss, setting, row, n, x)
            if bounded and not (
                are_between(rows.t, n, least_true, DBL_MAX)
                and are_between(rows.p, n, least_pred, most_pred)
            ):
                break
            if squared:  # an underflow must not pass for no error at all
                for i in range(n):
                    x[i] = x[i] * x[i] + (1e-250 if x[i] != 0 else 0)
            g, w = read_codes(&grouping, row, n), read_weights(&weight, row, n)
            if w != NULL:
                for i in range(n):
                    x[i] *= w[i]
            if n_bins > 1:
                for i in range(n):
                    places[i] = g[i] * n_bins + bin_of(rows.p[i], n_bins)
                g = places
            if cells.shape[0] == 1:
                add(&total, dot(x, NULL, n))
                cells[0] = total.high + total.low
            else:
                add_to_cells(
                    &cells[0], cells.shape[0], g, x, n, after(&true, &pred, &weight, &grouping, row)
                )
            row += n
    check_codes(&grouping)
    if row < stop or weight.bad:
        raise BadRows
    return table


cdef inline void add_around(Around* sums, double x, double weight) noexcept nogil:
    cdef double centred = x - sums.pivot
    sums.first += weight * centred
    sums.second += weight * centred * centred
    sums.reach += fabs(centred)


cdef inline void add_to_drafts(
    Sums* table, const int64_t* g, Block rows, const double* w, Inputs inputs
) noexcept nogil:
    cdef Draft* draft
    cdef double weight, e
    cdef Py_ssize_t i
    for i in range(rows.n):
        if i % 8 == 0:
            fetch_all(inputs, i)
        if i + LEAD < rows.n:
            prefetch(table + g[i + LEAD], 0)
            prefetch(table + g[i + LEAD], 64)
            prefetch(table + g[i + LEAD], sizeof(Draft) - 1)
        draft, weight, e = <Draft*>(table + g[i]), 1 if w == NULL else w[i], rows.e[i]
        if weight == 0:
            continue
        if draft.weight == 0:
            draft.truth.pivot, draft.error.pivot = rows.t[i], e
        draft.weight += weight
        draft.absolute += weight * fabs(e)
        draft.largest = max(draft.largest, fabs(e))
        draft.squared += weight * e * e
        add_around(&draft.truth, rows.t[i], weight)
        add_around(&draft.error, e, weight)


cdef inline bint add_all_around(Moments* moments, Around sums, double weight) noexcept nogil:
    if sums.reach == 0:
        add_row(moments, sums.pivot, 0, weight)
        return True
    return add_centred(moments, weight, sums.pivot, sums.first, sums.second)


cdef inline bint finish_draft(Sums* sums, bint exact_truths) noexcept nogil:
    """Turn a draft into sums. If its squares lost digits, leave them empty and return False."""
    cdef Draft draft = (<Draft*>sums)[0]
    cdef Sums done = no_sums()
    done.weight, done.absolute, done.largest = draft.weight, draft.absolute, draft.largest
    sums[0], done.squared.sum = done, draft.squared
    if (
        exact_truths and (in_range(draft.squared) or draft.largest == 0)
        and add_all_around(&done.truth, draft.truth, draft.weight)
        and add_all_around(&done.error, draft.error, draft.weight)
    ):
        sums[0] = done
        return True
    return False


def sum_errors(dtype, y_true, y_pred, weights, codes, str name, Py_ssize_t start, Py_ssize_t stop):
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
    result = new_table(grouping.n_groups, dtype)
    if result.itemsize != sizeof(Sums):
        raise TypeError("need the dtype of sums")
    cdef Sums* table = <Sums*>cnp.PyArray_DATA(result)
    cdef uint8_t[::1] unfinished = np.empty(grouping.n_groups, np.uint8)
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            rows = read_losses(&true, &pred, loss, 0, row, n, errors)
            finite &= are_between(errors, n, -DBL_MAX, DBL_MAX)
            rounded |= true.rounded
            add_to_drafts(
                table, read_codes(&grouping, row, n), rows, read_weights(&weight, row, n),
                after(&true, &pred, &weight, &grouping, row),
            )
            row += n
        for i in range(grouping.n_groups):
            unfinished[i] = not finish_draft(table + i, not rounded)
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


def sum_others(const int64_t[::1] offsets, const double[:, ::1] values):
    cdef Py_ssize_t group, i, j
    cdef double total
    check_offsets(offsets, values.shape[0])
    result = np.zeros((values.shape[0], values.shape[1]))
    cdef double[:, ::1] others = result
    with nogil:
        for group in range(offsets.shape[0] - 1):
            for j in range(values.shape[1]):
                total = 0
                for i in range(offsets[group], offsets[group + 1]):
                    others[i, j] = total
                    total += values[i, j]
                total = 0
                for i in range(offsets[group + 1] - 1, offsets[group] - 1, -1):
                    others[i, j] += total
                    total += values[i, j]
    return result

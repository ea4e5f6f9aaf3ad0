"""Counts and sums by group. Each row goes straight to ``table[code]``.

A piece of the rows fills a table of its own, in the order of its rows. If it is given `addends`,
it fills those, and its table is empty.
"""

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memset

from fastmetrics._kernels.addends cimport (
    HEADER, PAGE, RANGES, Addends, add_range, addends_of, attach_addends, words_of_page,
)
from fastmetrics._kernels.codes cimport (
    Grouping, are_below, attach_codes, check_codes, check_offsets, read_codes,
)
from fastmetrics._kernels.decisions cimport read_decisions
from fastmetrics._kernels.deviance cimport pooled_gamma
from fastmetrics._kernels.moments cimport dot
from fastmetrics._kernels.pointwise cimport Block, Loss, find_loss, read_losses
from fastmetrics._kernels.reader cimport (
    BLOCK, Reader, are_between, attach, block_size, read_doubles, read_labels, read_weights,
)
from fastmetrics._kernels.scatter cimport (
    Inputs, Table, add_to_cells, add_to_table, after, attach_tables, check_tables, room_for, zeroed,
)
from fastmetrics._kernels.totals cimport Total, add, value_of

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()


cdef cnp.ndarray new_counts(Py_ssize_t size, Py_ssize_t n_rows):
    if n_rows > INT32_MAX:
        raise OverflowError("a piece has too many rows to count in 32 bits")
    return zeroed(np.empty(size, np.int32))


cdef bint holds_counts(cnp.ndarray table) except -1:
    if not cnp.PyArray_ISCARRAY(table) or cnp.PyArray_ITEMSIZE(table) != 8:
        raise TypeError("need a contiguous table of int64 or float64")
    return not cnp.PyArray_ISFLOAT(table)


def add_tables(cnp.ndarray total, list pieces, Py_ssize_t start, Py_ssize_t stop):
    cdef bint are_counts = holds_counts(total)
    cdef Py_ssize_t i, j, n_pieces = len(pieces)
    cdef cnp.ndarray piece, memory = room_for(n_pieces * sizeof(void*))
    cdef void** cells = <void**>cnp.PyArray_DATA(memory)
    cdef int64_t* counts = <int64_t*>cnp.PyArray_DATA(total)
    cdef double* sums = <double*>cnp.PyArray_DATA(total)
    if not 0 <= start <= stop <= cnp.PyArray_SIZE(total):
        raise IndexError("no such cells")
    for j, piece in enumerate(pieces):
        if not cnp.PyArray_ISCARRAY_RO(piece) or cnp.PyArray_NBYTES(piece) < (
            stop * (4 if are_counts else 8)
        ):
            raise IndexError("the tables differ in size")
        cells[j] = cnp.PyArray_DATA(piece)
    with nogil:
        if are_counts:
            memset(counts + start, 0, (stop - start) * sizeof(int64_t))
            for j in range(n_pieces):
                for i in range(start, stop):
                    counts[i] += (<const int32_t*>cells[j])[i]
        else:
            for j in range(n_pieces):
                for i in range(start, stop):
                    sums[i] += (<const double*>cells[j])[i]


def room_for_addends(Py_ssize_t n_pieces, Py_ssize_t n_rows, bint are_counts):
    cdef Py_ssize_t n_words = HEADER + (RANGES + n_rows // PAGE) * words_of_page(are_counts)
    return list(np.empty((n_pieces, n_words), np.int64))


def add_ranges(cnp.ndarray table, list pieces, blank, Py_ssize_t task, Py_ssize_t n_tasks):
    cdef bint are_counts = holds_counts(table), clears = blank is not None
    cdef double nothing = blank if clears else 0
    cdef Py_ssize_t i, own, size = cnp.PyArray_SIZE(table), n_pieces = len(pieces)
    cdef void* cells = cnp.PyArray_DATA(table)
    if not (0 <= task < n_tasks and n_pieces):
        raise IndexError("no such task, or no piece")
    memory = room_for(n_pieces * sizeof(Addends))
    cdef Addends* addends = <Addends*>cnp.PyArray_DATA(memory)
    for i in range(n_pieces):
        addends[i] = addends_of(pieces[i], size, are_counts)
        if addends[i].cursors[RANGES + 1] != size:
            raise IndexError("the addends are those of another table")
    cdef int shift = addends.shift
    with nogil:
        own = task
        while own < RANGES and own << shift < size:
            for i in range(own << shift, min((own + 1) << shift, size) if clears else 0):
                (<double*>cells)[i] = nothing  # 0.0 has the bits of a count of 0
            for i in range(n_pieces):
                if are_counts:
                    add_range(<int64_t*>cells, addends[i], own)
                else:
                    add_range(<double*>cells, addends[i], own)
            own += n_tasks


def count_rows(codes, weights, Py_ssize_t start, Py_ssize_t stop, addends=None):
    cdef Addends later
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
    attach_addends(&later, addends, size, weights is None, stop - start)
    length = size if addends is None else 0
    table = new_counts(length, stop - start) if weights is None else zeroed(np.empty(length))
    cdef void* cells = cnp.PyArray_DATA(table)
    with nogil:
        while row < stop and not grouping.reader.bad:
            n = block_size(row, stop)
            g, w = read_codes(&grouping, row, n), read_weights(&weight, row, n)
            inputs = after(column, column, &weight, &grouping, row)
            if w == NULL:
                add_to_cells(<int32_t*>cells, size, &later, g, NULL, n, inputs)
            elif size == 1 and later.places == NULL:
                add(&total, dot(w, NULL, n))
                (<double*>cells)[0] = value_of(total)
            else:
                add_to_cells(<double*>cells, size, &later, g, w, n, inputs)
            row += n
    if weight.bad:
        raise BadRows
    return None if grouping.reader.bad else table


def count_bytes(const uint8_t[::1] codes, Py_ssize_t start, Py_ssize_t stop):
    cdef Py_ssize_t i, lane
    if not 0 <= start < stop <= codes.shape[0]:
        raise IndexError("no such rows")
    lanes = np.zeros((8, 264), np.int64)  # so that a row seldom waits for the count before it
    cdef int64_t* counts = <int64_t*>cnp.PyArray_DATA(lanes)
    cdef const uint8_t* given = &codes[start]
    with nogil:
        for i in range((stop - start) // 8):
            for lane in range(8):
                counts[264 * lane + given[8 * i + lane]] += 1
        for i in range((stop - start) // 8 * 8, stop - start):
            counts[given[i]] += 1
    return lanes.sum(axis=0)


def count_pairs(
    y_true, y_pred, weights, codes, int64_t width, Py_ssize_t start, Py_ssize_t stop, addends=None,
    threshold=None,
):
    cdef Addends later
    cdef Reader true, pred, weight
    cdef Grouping grouping
    cdef bint is_cut = threshold is not None
    cdef double cut = threshold if is_cut else 0
    cdef int64_t[BLOCK] places, decisions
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
    attach_addends(&later, addends, size, weights is None, stop - start)
    length = size if addends is None else 0
    table = new_counts(length, stop - start) if weights is None else np.full(length, -0.0)
    cdef void* cells = cnp.PyArray_DATA(table)
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            t = read_labels(&true, row, n)
            if is_cut:
                p = read_decisions(&pred, cut, row, n, decisions)
            else:
                p = read_labels(&pred, row, n)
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
                add_to_cells(<int32_t*>cells, size, &later, places, NULL, n, inputs)
            else:
                for i in range(n):
                    loads[i] = w[i] + 0.0  # even a weight of -0.0 must clear the sign
                add_to_cells(<double*>cells, size, &later, places, loads, n, inputs)
            row += n
    check_codes(&grouping)
    if true.bad or pred.bad or weight.bad:
        raise BadRows
    return table if row == stop else None


def true_negatives(
    const int64_t[::1] offsets, const double[:, :] tp, const double[:, :] fp, const double[:, :] fn
):
    cdef Py_ssize_t run, i, j, n = tp.shape[0], width = tp.shape[1]
    cdef double true, predicted
    if min(fp.shape[0], fn.shape[0]) < n or min(fp.shape[1], fn.shape[1]) < width:
        raise IndexError("the counts differ in shape")
    check_offsets(offsets, n)
    result = np.zeros((n, width))
    cdef double[:, ::1] tn = result
    with nogil:
        for run in range(offsets.shape[0] - 1):
            for j in range(width):
                true = predicted = 0
                for i in range(offsets[run], offsets[run + 1]):
                    tn[i, j] = true if fp[i, j] <= fn[i, j] else predicted
                    true += tp[i, j] + fn[i, j]
                    predicted += tp[i, j] + fp[i, j]
                true = predicted = 0
                for i in range(offsets[run + 1] - 1, offsets[run] - 1, -1):
                    tn[i, j] += true if fp[i, j] <= fn[i, j] else predicted
                    tn[i, j] = max(tn[i, j] - min(fp[i, j], fn[i, j]), 0)
                    true += tp[i, j] + fn[i, j]
                    predicted += tp[i, j] + fp[i, j]
    return result


cdef inline int64_t bin_of(double p, int64_t n_bins) noexcept nogil:
    """Equal bins of 0 to 1, closed on the right, with 0 in the first."""
    cdef int64_t bin = <int64_t>(p * n_bins)
    return min(max(bin - (p <= <double>bin / n_bins), 0), n_bins - 1)


def sum_losses(
    y_true, y_pred, weights, list breakdowns, str name, double setting, bint squared, domain,
    int64_t n_bins, Py_ssize_t start, Py_ssize_t stop, addends=None,
):
    cdef Reader true, pred, weight
    cdef Loss loss = find_loss(name)
    cdef Block rows
    cdef double[BLOCK] x
    cdef int64_t[BLOCK] bins
    cdef const double* w
    cdef double least_true = 0, least_pred = 0, most_pred = 0
    cdef bint bounded = domain is not None
    cdef Py_ssize_t i, n, row = start, n_tables = len(breakdowns)
    if bounded:
        least_true, least_pred, most_pred = domain.least_true, domain.least_pred, domain.most_pred
    if n_bins < 1:
        raise IndexError("a group needs a bin")
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    memory = room_for(n_tables * sizeof(Table))
    cdef Table* tables = <Table*>cnp.PyArray_DATA(memory)
    sums = attach_tables(tables, breakdowns, n_bins, start, stop, addends)
    cdef double pooled
    cdef bint may_pool = (name, setting, squared, len(sums)) == ("tweedie", 2, False, 1)
    may_pool &= weights is None
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            if may_pool and n == BLOCK:
                pooled = pooled_gamma(read_doubles(&true, row, n), read_doubles(&pred, row, n))
                if pooled and not (true.rounded or pred.rounded):
                    add(&tables.total, pooled)
                    tables.cells[0], row = value_of(tables.total), row + n
                    continue
            rows = read_losses(&true, &pred, loss, setting, row, n, x)
            if bounded and not (
                are_between(rows.t, n, least_true, DBL_MAX)
                and are_between(rows.p, n, least_pred, most_pred)
            ):
                break
            if squared:  # an underflow must not pass for no error at all
                for i in range(n):
                    x[i] = x[i] * x[i] + (1e-250 if x[i] != 0 else 0)
            w = read_weights(&weight, row, n)
            if w != NULL:
                for i in range(n):
                    x[i] *= w[i]
            for i in range(n if n_bins > 1 else 0):
                bins[i] = bin_of(rows.p[i], n_bins)
            for i in range(n_tables):
                add_to_table(&tables[i], bins, x, row, n, &true, &pred, &weight)
            row += n
    check_tables(tables, n_tables)
    if row < stop or weight.bad:
        raise BadRows
    return sums

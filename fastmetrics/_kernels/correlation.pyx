"""What correlations need beyond moments: products of standardised values, and ranks."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fastmetrics._kernels.codes cimport Grouping, check_offsets, read_codes
from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.reader cimport (
    BLOCK, Reader, attach, block_size, read_doubles, read_weights, standardised,
)
from fastmetrics._kernels.scatter cimport Table, add_to_table, attach_tables, check_tables, room_for

cnp.import_array()

cdef enum:
    LEAD = 32  # how many rows ahead the place of a rank is fetched


cdef inline void standardise_by_group(
    Reader* reader, const int64_t* groups, const double* frames, Py_ssize_t row, Py_ssize_t n,
    double* out,
) noexcept nogil:
    """Read values, each in the frame of its group."""
    cdef const double* x = read_doubles(reader, row, n)
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = standardised(x[i], frames + 3 * groups[i])
    for i in range(n if reader.rounded else 0):
        out[i] += reader.rest[i] * frames[3 * groups[i] + 2]


def sum_products(
    first, second, weights, codes, const double[:, :, ::1] frames, Py_ssize_t start,
    Py_ssize_t stop, addends=None,
):
    cdef Reader a, b, weight
    cdef double[BLOCK] x, y
    cdef const int64_t* groups
    cdef const double* w
    cdef Py_ssize_t i, n, row = start
    attach(&a, first, stop)
    attach(&b, second, stop)
    attach(&weight, weights, stop)
    memory = room_for(sizeof(Table))
    cdef Table* table = <Table*>cnp.PyArray_DATA(memory)
    sums = attach_tables(table, [codes], 1, start, stop, addends)
    cdef Grouping* grouping = &table.grouping
    if (frames.shape[0], frames.shape[1], frames.shape[2]) != (2, grouping.n_groups, 3):
        raise IndexError("need a frame for each column of each group")
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            groups, w = read_codes(grouping, row, n), read_weights(&weight, row, n)
            standardise_by_group(&a, groups, &frames[0, 0, 0], row, n, x)
            standardise_by_group(&b, groups, &frames[1, 0, 0], row, n, y)
            if w == NULL:
                for i in range(n):
                    x[i] *= y[i]
            else:  # a row of no weight may lie so far out that it overflows
                for i in range(n):
                    x[i] = w[i] * x[i] * y[i] if w[i] else 0
            add_to_table(table, NULL, x, row, n, &a, &b, &weight)
            row += n
    check_tables(table, 1)
    return sums


def write_ranks(
    const int64_t[::1] offsets, const int64_t[::1] keys, const double[::1] rows,
    const double[::1] weights, double[::1] ranks,
):
    cdef Py_ssize_t group, i, start, stop, end, row, size = keys.shape[0]
    cdef double total, above, tied
    cdef bint weighted = weights is not None, inside = True
    if rows.shape[0] != size or (weighted and weights.shape[0] != size):
        raise IndexError("need a row and a weight for each key")
    check_offsets(offsets, size)
    with nogil:
        for group in range(offsets.shape[0] - 1):
            start, end = offsets[group], offsets[group + 1]
            total, above = 0 if weighted else end - start, 0
            for i in range(start, end if weighted else start):
                total += weights[i]
            while start < end:
                stop, tied = start, 0
                while stop < end and keys[stop] == keys[start]:
                    tied += weights[stop] if weighted else 1
                    stop += 1
                for i in range(start, stop):
                    prefetch(&ranks[0] + <Py_ssize_t>rows[min(i + LEAD, size - 1)], 0)
                    row = <Py_ssize_t>rows[i]
                    inside &= 0 <= row < ranks.shape[0]
                    if inside:
                        ranks[row] = (total - tied) - 2 * above
                start, above = stop, above + tied
    if not inside:
        raise IndexError("no room for the ranks")

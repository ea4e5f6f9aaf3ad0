# Adds rows to scattered cells of a table, while the next cells and the next rows are fetched.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from fastmetrics._kernels.addends cimport Addends, attach_addends, put_off
from fastmetrics._kernels.codes cimport Grouping, attach_codes, check_codes, read_codes
from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.moments cimport dot
from fastmetrics._kernels.reader cimport BLOCK, Ahead, Reader, ahead_of, fetch
from fastmetrics._kernels.totals cimport Total, add, value_of


cdef enum:
    LEAD = 24  # how many rows ahead a cell is fetched
    IN_CACHE = 1 << 19  # the bytes of a table that needs no such help

ctypedef fused cell:
    int32_t
    double

cdef struct Inputs:  # the next block of each column
    Ahead first, second, weights, codes

cdef struct Table:  # the sums of one breakdown, by group and bin
    Grouping grouping
    double* cells
    Py_ssize_t size, n_bins
    Total total  # where there is only one cell
    Addends addends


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
    cell* table, Py_ssize_t size, const Addends* addends, const int64_t* places, const double* x,
    Py_ssize_t n, Inputs inputs,
) noexcept nogil:
    """Add `x` to a table of doubles, or 1 to a table of counts; or put that off."""
    cdef Py_ssize_t i, j, done = 0
    if addends.places != NULL:
        while done < n:
            fetch_all(inputs, done)
            put_off(addends[0], places + done, NULL if x == NULL else x + done, min(n - done, 8))
            done += 8
        return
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


cdef inline cnp.ndarray zeroed(cnp.ndarray table):
    """For `np.empty`, NumPy asks for huge pages, which scattered additions need far more than they
    need the time that `np.zeros` would save."""
    cdef void* data = cnp.PyArray_DATA(table)
    cdef size_t n_bytes = cnp.PyArray_NBYTES(table)
    with nogil:
        memset(data, 0, n_bytes)
    return table


cdef inline cnp.ndarray room_for(size_t n_bytes):
    """Return memory that is aligned for any struct."""
    cdef cnp.npy_intp length = n_bytes // sizeof(long double) + 1
    return cnp.PyArray_EMPTY(1, &length, cnp.NPY_LONGDOUBLE, 0)


cdef inline cnp.ndarray attach_tables(
    Table* tables, list breakdowns, Py_ssize_t n_bins, Py_ssize_t start, Py_ssize_t stop, addends
):
    """Return the cells of all tables, end to end. With `addends`, there are none."""
    cdef cnp.npy_intp size = 0
    cdef Py_ssize_t i
    if addends is not None and len(breakdowns) != 1:
        raise TypeError("addends serve one table")
    for i in range(len(breakdowns)):
        attach_codes(&tables[i].grouping, breakdowns[i], stop)
        tables[i].size = <object>tables[i].grouping.n_groups * n_bins
        tables[i].n_bins, tables[i].total = n_bins, Total(0, 0)
        attach_addends(&tables[i].addends, addends, tables[i].size, False, stop - start)
        size = <object>size + tables[i].size if addends is None else 0
    cdef cnp.ndarray sums = zeroed(cnp.PyArray_EMPTY(1, &size, cnp.NPY_FLOAT64, 0))
    cdef double* cells = <double*>cnp.PyArray_DATA(sums)
    for i in range(len(breakdowns)):
        tables[i].cells = cells
        cells += tables[i].size
    return sums


cdef inline void add_to_table(
    Table* table, const int64_t* bins, const double* x, Py_ssize_t row, Py_ssize_t n,
    Reader* first, Reader* second, Reader* weights,
) noexcept nogil:
    """Add a block of values to the cells of their groups. The readers say what to fetch."""
    cdef const int64_t* groups = read_codes(&table.grouping, row, n)
    cdef int64_t[BLOCK] places
    cdef Py_ssize_t i
    if table.size == 1 and table.addends.places == NULL:
        add(&table.total, dot(x, NULL, n))
        table.cells[0] = value_of(table.total)
        return
    if table.n_bins > 1:
        for i in range(n):
            places[i] = groups[i] * table.n_bins + bins[i]
        groups = places
    cdef Inputs inputs = after(first, second, weights, &table.grouping, row)
    add_to_cells(table.cells, table.size, &table.addends, groups, x, n, inputs)


cdef inline int check_tables(const Table* tables, Py_ssize_t n_tables) except -1:
    cdef Py_ssize_t i
    for i in range(n_tables):
        check_codes(&tables[i].grouping)
    return 0

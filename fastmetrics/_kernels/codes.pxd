# Reads `layout.Codes` a block at a time. Every code that it hands out is a valid group.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from fastmetrics._kernels.reader cimport BLOCK, Reader, attach, read_labels


cdef struct Grouping:
    Reader reader  # its `bad` is set by a code out of range, and that block then reads as group 0
    const int32_t* table
    Py_ssize_t n_codes, n_groups
    int64_t block[BLOCK]


cdef inline int attach_codes(Grouping* grouping, codes, Py_ssize_t stop) except -1:
    """None stands for one group."""
    grouping.table, grouping.n_groups, grouping.n_codes = NULL, 1, 1
    if codes is None:
        return attach(&grouping.reader, None, stop)
    cdef cnp.ndarray table = codes.table
    grouping.n_groups = grouping.n_codes = codes.n_groups
    if grouping.n_groups < 1:
        raise IndexError("rows need a group")
    if table is not None:
        if not cnp.PyArray_ISCARRAY_RO(table) or cnp.PyArray_ITEMSIZE(table) != 4:
            raise TypeError("a table of groups must be contiguous, and of int32")
        grouping.table, grouping.n_codes = <int32_t*>cnp.PyArray_DATA(table), table.size
    return attach(&grouping.reader, codes.array, stop)


cdef inline bint are_below(const int64_t* codes, Py_ssize_t n, int64_t limit) noexcept nogil:
    cdef int64_t signs = 0
    cdef Py_ssize_t i
    for i in range(n):
        signs |= codes[i] | (limit - 1 - codes[i])
    return signs >= 0


cdef inline const int64_t* read_codes(Grouping* self, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    cdef const int64_t* codes
    cdef const int32_t* table = self.table
    cdef int64_t* out = self.block
    cdef Py_ssize_t i
    if self.reader.data != NULL:
        codes = read_labels(&self.reader, row, n)
        if are_below(codes, n, self.n_codes):
            if table == NULL:
                return codes
            for i in range(n):
                out[i] = table[codes[i]]
            if are_below(out, n, self.n_groups):
                return out
        self.reader.bad = True
    memset(out, 0, n * sizeof(int64_t))
    return out


cdef inline int check_codes(const Grouping* grouping) except -1:
    if grouping.reader.bad:
        raise IndexError("a row's code names no group")
    return 0


cdef inline int check_offsets(const int64_t[::1] offsets, Py_ssize_t size) except -1:
    """Require the edges of runs that lie in order within `size` entries."""
    cdef Py_ssize_t i, n = offsets.shape[0]
    cdef bint ordered = n > 0 and offsets[0] >= 0 and offsets[n - 1] <= size
    for i in range(1, n):
        ordered &= offsets[i - 1] <= offsets[i]
    if not ordered:
        raise IndexError("the offsets do not match the entries")
    return 0

"""Numbers the distinct values of a column as they appear. No sorting."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memset

from fastmetrics._kernels.coder cimport (
    Coder, coded_values, coder_free, coder_init, encode, scramble,
)
from fastmetrics._kernels.codes cimport Grouping, attach_codes, check_codes, read_codes
from fastmetrics._kernels.reader cimport (
    BLOCK, Reader, attach, block_size, read_doubles, read_labels,
)

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()

ctypedef fused number:
    int16_t
    int32_t
    int64_t


def number_integers(
    values, int32_t[::1] codes, Py_ssize_t limit, Py_ssize_t start, Py_ssize_t stop
):
    cdef Reader reader
    cdef Coder coder
    cdef int64_t[BLOCK] block
    cdef Py_ssize_t i, n, row = start
    attach(&reader, values, stop)
    if codes.shape[0] < stop:
        raise IndexError("no room for the codes")
    coder_init(&coder)
    try:
        with nogil:
            while row < stop and coder.size <= limit:
                n = block_size(row, stop)
                encode(&coder, read_labels(&reader, row, n), block, n)
                for i in range(n):
                    codes[row + i] = <int32_t>block[i]
                row += n
        if reader.bad:
            raise BadRows
        return coded_values(&coder)
    finally:
        coder_free(&coder)


def encode_integers(values):
    codes = np.empty(len(values), dtype=np.int32)
    return codes, number_integers(values, codes, len(values), 0, len(values))


cdef inline int64_t hash_bytes(const char* text, Py_ssize_t size, uint64_t seed) noexcept nogil:
    cdef uint64_t word = 0
    cdef Py_ssize_t i
    for i in range(size // 8):
        memcpy(&word, text + 8 * i, 8)
        seed = scramble(seed ^ word)
    if size >= 8:  # the last eight bytes, which may overlap those before
        memcpy(&word, text + size - 8, 8)
    else:
        for i in range(size):
            word = word << 8 | <unsigned char>text[i]
    return <int64_t>scramble(seed + word)


def encode_fixed_width(cnp.ndarray values, uint64_t seed):
    cdef const char* data = cnp.PyArray_BYTES(values)
    cdef Py_ssize_t stride = cnp.PyArray_STRIDE(values, 0), size = cnp.PyArray_ITEMSIZE(values)
    cdef Py_ssize_t i, n, row = 0, known = 0, stop = len(values)
    cdef Coder coder
    cdef int64_t[BLOCK] block
    cdef bint clash = False
    result, first_rows = np.empty(stop, dtype=np.int32), np.empty(stop, dtype=np.int64)
    cdef int32_t[::1] codes = result
    cdef int64_t[::1] first = first_rows
    coder_init(&coder)
    try:
        with nogil:
            while row < stop and not clash:
                n = block_size(row, stop)
                for i in range(n):
                    block[i] = hash_bytes(data + (row + i) * stride, size, seed)
                encode(&coder, block, block, n)
                for i in range(n):
                    codes[row + i] = <int32_t>block[i]
                    if block[i] == known:
                        first[known] = row + i
                        known += 1
                    elif memcmp(data + (row + i) * stride, data + first[block[i]] * stride, size):
                        clash = True
                row += n
        coded_values(&coder)  # raises if memory ran out
        return None if clash else (result, values[first_rows[:known]])
    finally:
        coder_free(&coder)


def encode_objects(cnp.ndarray values):
    # Python objects need the GIL. Columns repeat the same few objects, so most rows are settled
    # by their address, which the array keeps alive.
    cdef PyObject* recent[1024]
    cdef int32_t[1024] recent_codes
    cdef PyObject* value
    cdef Py_ssize_t row, slot
    cdef dict table = {}
    if cnp.PyArray_TYPE(values) != cnp.NPY_OBJECT or cnp.PyArray_NDIM(values) != 1:
        raise TypeError("need a vector of objects")
    result = np.empty(len(values), dtype=np.int32)
    cdef int32_t[::1] codes = result
    memset(recent, 0, sizeof(recent))
    for row in range(codes.shape[0]):
        memcpy(&value, cnp.PyArray_GETPTR1(values, row), sizeof(PyObject*))
        if value == NULL:
            value = <PyObject*>None
        slot = scramble(<uintptr_t>value) >> 54
        if recent[slot] != value:
            recent[slot], recent_codes[slot] = value, table.setdefault(<object>value, len(table))
        codes[row] = recent_codes[slot]
    return result, list(table)


def write_codes(codes, number[::1] out, int64_t factor, Py_ssize_t start, Py_ssize_t stop):
    cdef Grouping grouping
    cdef const int64_t* g
    cdef Py_ssize_t i, n, row = start
    attach_codes(&grouping, codes, stop)
    if out.shape[0] < stop:
        raise IndexError("no room for the codes")
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            g = read_codes(&grouping, row, n)
            if factor:
                for i in range(n):
                    out[row + i] = <number>(out[row + i] * factor + g[i])
            else:
                for i in range(n):
                    out[row + i] = <number>g[i]
            row += n
    check_codes(&grouping)


cdef inline int32_t edges_reached(const double* edges, Py_ssize_t n, double x) noexcept nogil:
    """Bisect with no branch on the value."""
    cdef Py_ssize_t half, first = 0
    while n > 1:
        half = n // 2
        first += half * (edges[first + half - 1] <= x)
        n -= half
    return first + (edges[first] <= x)


def write_bins(
    values, const double[::1] edges, int32_t[::1] codes, Py_ssize_t start, Py_ssize_t stop
):
    cdef Reader reader
    cdef const double* x
    cdef int32_t* out
    cdef double[BLOCK] reached
    cdef Py_ssize_t i, j, n, n_missing = 0, n_edges = edges.shape[0], row = start
    attach(&reader, values, stop)
    if codes.shape[0] < stop or not n_edges:
        raise IndexError("need an edge, and room for the codes")
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            x, out = read_doubles(&reader, row, n), &codes[row]
            for i in range(n):
                reached[i] = 0
                n_missing += 1 if x[i] != x[i] else 0
            for j in range(n_edges if n_edges <= 16 else 0):
                for i in range(n):
                    reached[i] += 1.0 if x[i] >= edges[j] else 0.0
            for i in range(n if n_edges > 16 else 0):
                reached[i] = edges_reached(&edges[0], n_edges, x[i])
            for i in range(n):
                out[i] = <int32_t>reached[i]
            for i in range(n if reader.rounded else 0):  # one that was rounded up to an edge
                out[i] -= out[i] > 0 and x[i] == edges[out[i] - 1] and reader.rest[i] < 0
            row += n
    if n_missing:
        raise BadRows

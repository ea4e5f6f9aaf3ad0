"""Numbers the distinct values of a column as they appear, and groups rows by number. No sorting."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memset

from fastmetrics._kernels.coder cimport (
    Coder, coded_values, coder_free, coder_init, encode, scramble,
)
from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.reader cimport BLOCK, Reader, attach, block_size, read_labels, read_raw

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()


def encode_integers(values):
    cdef Reader reader
    cdef Coder coder
    cdef int64_t[BLOCK] block
    cdef Py_ssize_t i, n, row = 0, stop = len(values)
    attach(&reader, values, stop)
    result = np.empty(stop, dtype=np.int32)
    cdef int32_t[::1] codes = result
    coder_init(&coder)
    try:
        with nogil:
            while row < stop:
                n = block_size(row, stop)
                encode(&coder, read_labels(&reader, row, n), block, n)
                for i in range(n):
                    codes[row + i] = <int32_t>block[i]
                row += n
        if reader.bad:
            raise BadRows
        return result, coded_values(&coder)
    finally:
        coder_free(&coder)


cdef inline int64_t hash_bytes(const char* text, Py_ssize_t size, uint64_t seed) noexcept nogil:
    cdef uint64_t word = 0
    cdef Py_ssize_t i
    for i in range(size // 8):
        memcpy(&word, text + 8 * i, 8)
        seed = scramble(seed ^ word)
    for i in range(size - size % 8, size):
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


cdef inline void scatter(
    char* out, const char* values, Py_ssize_t size, const int64_t* places, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        memcpy(out + places[i] * size, values + i * size, size)
        prefetch(out + places[i] * size, 64)


def order_by_code(cnp.ndarray values, codes, const int64_t[::1] starts):
    cdef Reader column, groups
    cdef int64_t[BLOCK] places
    cdef const int64_t* g
    cdef const char* raw
    cdef Py_ssize_t i, n, row = 0, stop = len(values)
    cdef bint fits = True
    attach(&column, values, stop)
    attach(&groups, codes, stop)
    result = np.empty(stop, dtype=values.dtype.newbyteorder("="))
    cdef char* out = cnp.PyArray_BYTES(result)
    cdef int64_t[::1] cursors = np.array(starts)
    with nogil:
        while row < stop and fits:
            n = block_size(row, stop)
            g, raw = read_labels(&groups, row, n), <const char*>read_raw(&column, row, n)
            for i in range(n):
                if <uint64_t>g[i] >= <uint64_t>cursors.shape[0] or not 0 <= cursors[g[i]] < stop:
                    fits, n = False, 0
                    break
                places[i] = cursors[g[i]]
                cursors[g[i]] += 1
            if column.itemsize == 8:  # a constant size turns memcpy into one move
                scatter(out, raw, 8, places, n)
            elif column.itemsize == 1:
                scatter(out, raw, 1, places, n)
            else:
                scatter(out, raw, column.itemsize, places, n)
            row += n
    if not fits:
        raise IndexError("the starts do not match the codes")
    return result

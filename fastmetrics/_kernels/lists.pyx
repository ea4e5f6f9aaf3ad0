"""Copies Python's lists of plain numbers into arrays, in one pass. It holds the GIL."""

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t

from fastmetrics._kernels.intrinsics cimport bits_of

import numpy as np

cnp.import_array()

cdef enum Kind:
    BOOLS, INTEGERS, FLOATS


cdef inline bint copy_items(list items, Kind kind, int64_t* out, Py_ssize_t n) except -1:
    """Say whether the list has `n` items, and all fit. Integers must be exact among floats."""
    cdef Py_ssize_t i = 0
    cdef int overflow = 0
    cdef int64_t integer
    for item in items:
        if i == n:
            return False
        if kind == FLOATS and type(item) is float:
            out[i] = bits_of(PyFloat_AS_DOUBLE(item))
        elif kind != BOOLS and type(item) is int:
            integer = PyLong_AsLongLongAndOverflow(item, &overflow)
            if overflow or (kind == FLOATS and not -(1LL << 53) < integer < 1LL << 53):
                return False
            out[i] = bits_of(integer) if kind == FLOATS else integer
        elif kind == BOOLS and type(item) is bool:
            out[i] = item is True
        else:
            return False
        i += 1
    return i == n


cdef bint copy_rows(list rows, Kind kind, cnp.ndarray array) except -1:
    cdef int64_t* out = <int64_t*>cnp.PyArray_DATA(array)
    cdef Py_ssize_t i, n_rows = cnp.PyArray_DIM(array, 0)
    if cnp.PyArray_NDIM(array) == 1:
        return copy_items(rows, kind, out, n_rows)
    cdef Py_ssize_t width = cnp.PyArray_DIM(array, 1)
    for i, row in enumerate(rows):
        if i == n_rows or type(row) is not list:
            return False
        if not copy_items(row, kind, out + i * width, width):
            return False
    return len(rows) == n_rows


def plain_array(list items):
    cdef bint nested = len(items) > 0 and type(items[0]) is list
    first = items[0] if nested else items
    if not first or type(first[0]) not in (bool, int, float):
        return None
    array = np.empty([len(items), len(first)][:1 + nested], np.int64)
    if type(first[0]) is bool:
        return array.astype(bool) if copy_rows(items, BOOLS, array) else None
    if type(first[0]) is int and copy_rows(items, INTEGERS, array):
        return array
    return array.view(np.float64) if copy_rows(items, FLOATS, array) else None

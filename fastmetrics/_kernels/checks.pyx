"""Looks at whole columns before any metric does: their type, their labels and their scores."""

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.stdint cimport int64_t

from fastmetrics._kernels.reader cimport (
    Reader, are_between, attach, block_size, read_doubles, read_labels,
)

from fastmetrics._kernels.status import BadRows

cnp.import_array()


def check_scores(scores, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader reader
    cdef bint finite = True
    cdef Py_ssize_t n, row = start
    attach(&reader, scores, stop)
    with nogil:
        while row < stop and finite:
            n = block_size(row, stop)
            finite = are_between(read_doubles(&reader, row, n), n, -DBL_MAX, DBL_MAX)
            row += n
    if not finite:
        raise BadRows


def mark_ones(labels, unsigned char[::1] marks, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader reader
    cdef const int64_t* y
    cdef unsigned char* out
    cdef int64_t seen = 0, n_ones = 0
    cdef Py_ssize_t i, n, row = start
    attach(&reader, labels, stop)
    if marks.shape[0] < stop:
        raise IndexError("no room for the marks")
    with nogil:
        while row < stop and not seen >> 1:
            n = block_size(row, stop)
            y, out = read_labels(&reader, row, n), &marks[row]
            for i in range(n):
                seen |= y[i]
                n_ones += y[i] & 1
                out[i] = <unsigned char>y[i]
            row += n
    return -1 if seen >> 1 or reader.bad else n_ones


def plain_rows(first, second):
    if not (cnp.PyArray_CheckExact(first) and cnp.PyArray_CheckExact(second)):
        return 0
    if not (is_plain(first) and is_plain(second) and cnp.PyArray_SAMESHAPE(first, second)):
        return 0
    return cnp.PyArray_DIM(first, 0)


cdef inline bint is_plain(cnp.ndarray array) noexcept:
    cdef int code = cnp.PyArray_TYPE(array)
    return cnp.PyArray_NDIM(array) == 1 and (
        code in (cnp.NPY_BOOL, cnp.NPY_UBYTE, cnp.NPY_FLOAT, cnp.NPY_DOUBLE)
        or cnp.PyTypeNum_ISSIGNED(code)
    )

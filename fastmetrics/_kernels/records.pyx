"""The records of `moments.pxd` as NumPy holds them, and how tables of them add."""

cimport numpy as cnp
from libc.math cimport isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastmetrics._kernels.codes cimport are_below
from fastmetrics._kernels.moments cimport (
    Moments, Squares, Sums, add_moments, add_squares, all_finite, no_sums,
)

import numpy as np

from fastmetrics._kernels.layout import dtype_of
from fastmetrics._kernels.status import BadRows

cnp.import_array()

ctypedef fused record:
    Squares
    Moments
    Sums

cdef Sums blank = no_sums()

SUMS = dtype_of(blank)
MOMENTS, SQUARES = SUMS["truth"], SUMS["squared"]


cdef inline bint add_record(record* a, const record* b) noexcept nogil:
    """Say whether the sums are still finite."""
    if record is Squares:
        add_squares(a, b[0])
        return isfinite(a.sum)
    elif record is Moments:
        add_moments(a, b[0])
        return isfinite(a.squares.sum)
    else:
        a.weight += b.weight
        a.absolute += b.absolute
        a.largest = max(a.largest, b.largest)
        add_squares(&a.squared, b.squared)
        add_moments(&a.truth, b.truth)
        add_moments(&a.error, b.error)
        return all_finite(a)


cdef inline bint add_all(
    record* total, const record* part, const int64_t* places, Py_ssize_t n
) noexcept nogil:
    cdef bint finite = True
    cdef Py_ssize_t i
    for i in range(n):
        finite &= add_record(total + (i if places == NULL else places[i]), part + i)
    return finite


cdef int add_to(cnp.ndarray total, cnp.ndarray part, const int64_t* places) except -1:
    cdef size_t size = cnp.PyArray_ITEMSIZE(total)
    cdef Py_ssize_t n = cnp.PyArray_SIZE(part)
    cdef void* a = cnp.PyArray_DATA(total)
    cdef const void* b = cnp.PyArray_DATA(part)
    cdef bint finite
    if size != <size_t>cnp.PyArray_ITEMSIZE(part) or not cnp.PyArray_ISCARRAY(total):
        raise TypeError("need contiguous tables of one kind of record")
    if size != sizeof(Squares) and size != sizeof(Moments) and size != sizeof(Sums):
        raise TypeError("no such kind of record")
    if places == NULL and n != cnp.PyArray_SIZE(total):
        raise IndexError("tables of records differ in size")
    with nogil:
        if size == sizeof(Squares):
            finite = add_all(<Squares*>a, <const Squares*>b, places, n)
        elif size == sizeof(Moments):
            finite = add_all(<Moments*>a, <const Moments*>b, places, n)
        else:
            finite = add_all(<Sums*>a, <const Sums*>b, places, n)
    if not finite:
        raise BadRows
    return 0


def empty(dtype, shape):
    cdef cnp.ndarray table = np.empty(shape, dtype)
    cdef char* out = cnp.PyArray_BYTES(table)
    cdef size_t size = cnp.PyArray_ITEMSIZE(table)
    cdef const void* source = &blank
    cdef Py_ssize_t i
    if size == sizeof(Squares):
        source = &blank.squared
    elif size == sizeof(Moments):
        source = &blank.truth
    elif size != sizeof(Sums):
        raise TypeError("no such kind of record")
    for i in range(cnp.PyArray_SIZE(table)):
        memcpy(out + i * size, source, size)
    return table


def added(cnp.ndarray first, cnp.ndarray second):
    first = cnp.PyArray_GETCONTIGUOUS(first)
    cdef cnp.ndarray total = np.empty((<object>first).shape, first.descr)
    memcpy(cnp.PyArray_DATA(total), cnp.PyArray_DATA(first), cnp.PyArray_NBYTES(first))
    add_to(total, cnp.PyArray_GETCONTIGUOUS(second), NULL)
    return total


def add_into(cnp.ndarray total, cnp.ndarray part, const int64_t[::1] places=None):
    cdef Py_ssize_t size = cnp.PyArray_SIZE(total)
    if places is None:
        add_to(total, cnp.PyArray_GETCONTIGUOUS(part), NULL)
        return
    if places.shape[0] != cnp.PyArray_SIZE(part):
        raise IndexError("need a place for each record")
    if not places.shape[0]:
        return
    with nogil:
        if not are_below(&places[0], places.shape[0], size):
            raise IndexError("a record's place is outside the table")
    add_to(total, cnp.PyArray_GETCONTIGUOUS(part), &places[0])


def as_dicts(cnp.ndarray table):
    table = cnp.PyArray_GETCONTIGUOUS(table)
    cdef void* data = cnp.PyArray_DATA(table)
    cdef size_t size = cnp.PyArray_ITEMSIZE(table)
    if size == sizeof(Sums):
        return [(<Sums*>data)[i] for i in range(cnp.PyArray_SIZE(table))]
    if size == sizeof(Moments):
        return [(<Moments*>data)[i] for i in range(cnp.PyArray_SIZE(table))]
    raise TypeError("need a table of sums or of moments")

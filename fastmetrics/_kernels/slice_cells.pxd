# The cells of the histograms in which slices are sought.
#
# A cell has four sums: of the weights w, the residuals r, w * w and r * r. They fill one vector
# register, so a row costs one addition in each histogram.

from libc.stdint cimport int32_t, uint32_t

cdef enum:
    N_BINS = 256

cdef struct Cell:
    double w, r, ww, rr


cdef inline Cell plus(Cell a, Cell b) noexcept nogil:
    return Cell(a.w + b.w, a.r + b.r, a.ww + b.ww, a.rr + b.rr)


cdef inline Cell minus(Cell a, Cell b) noexcept nogil:
    return Cell(a.w - b.w, a.r - b.r, a.ww - b.ww, a.rr - b.rr)


cdef inline int check_below(const int32_t[::1] places, Py_ssize_t size) except -1:
    cdef uint32_t most = 0
    cdef Py_ssize_t i
    with nogil:
        for i in range(places.shape[0]):
            most = max(most, <uint32_t>places[i])
    if places.shape[0] and most >= size:
        raise IndexError("no such row or column")
    return 0

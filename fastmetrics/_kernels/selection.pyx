"""The middle values of non-negative doubles, which order as their bits do.

Each round counts the keys into bins of their range, and keeps the bin that holds the middle. The
range loses bits each time, so no order of the values is slow.
"""

from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memset

from fastmetrics._kernels.intrinsics cimport bit_length, double_of

import numpy as np

cdef enum:
    MAX_BITS = 11


cdef inline (int64_t, int64_t) ends_of(const int64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef int64_t low = INT64_MAX, high = 0
    cdef Py_ssize_t i
    for i in range(n):
        low, high = min(low, keys[i]), max(high, keys[i])
    return low, high


cdef inline (int64_t, int64_t) either_side(
    const int64_t* keys, Py_ssize_t n, int64_t edge
) noexcept nogil:
    """The greatest key below an edge, and the least of the others."""
    cdef int64_t below = 0, above = INT64_MAX
    cdef Py_ssize_t i
    for i in range(n):
        below = max(below, keys[i] if keys[i] < edge else 0)
        above = min(above, INT64_MAX if keys[i] < edge else keys[i])
    return below, above


cdef (int64_t, int64_t) middle_keys(int64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t[1 << MAX_BITS] counts
    cdef Py_ssize_t i, chosen, n_kept, rank = (n - 1) // 2
    cdef bint is_even = n % 2 == 0
    cdef int shift
    cdef int64_t key, low, high
    low, high = ends_of(keys, n)
    while low < high:
        shift = max(bit_length(high - low) - min(bit_length(n), <int>MAX_BITS), 0)
        memset(counts, 0, (((high - low) >> shift) + 1) * sizeof(Py_ssize_t))
        for i in range(n):
            counts[(keys[i] - low) >> shift] += 1
        chosen = n_kept = 0
        while rank >= counts[chosen]:
            rank -= counts[chosen]
            chosen += 1
        if is_even and rank + 1 == counts[chosen]:  # the other middle lies in a later bin
            return either_side(keys, n, low + (<int64_t>(chosen + 1) << shift))
        for i in range(n):
            key = keys[i]
            keys[n_kept] = key
            n_kept += (key - low) >> shift == chosen
        n = n_kept
        low, high = ends_of(keys, n)
    return low, high


def middles(double[:, ::1] sizes):
    cdef Py_ssize_t row
    cdef int64_t low, high
    if not sizes.shape[1]:
        raise IndexError("an empty row has no middle")
    result = np.empty((2, sizes.shape[0]))
    cdef double[:, ::1] found = result
    with nogil:
        for row in range(sizes.shape[0]):
            low, high = middle_keys(<int64_t*>&sizes[row, 0], sizes.shape[1])
            found[0, row], found[1, row] = double_of(low), double_of(high)
    return result

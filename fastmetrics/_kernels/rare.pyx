"""Counts ordered pairs where a class is rare: it alone is ranked, and all rows pass it."""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t

from fastmetrics._kernels.band cimport rank_run
from fastmetrics._kernels.keys cimport read_keys
from fastmetrics._kernels.reader cimport (
    BLOCK, Ahead, Reader, ahead_of, attach, block_size, fetch, read_labels,
)
from fastmetrics._kernels.sorting cimport MAX_BITS, Binning, bin_of, choose_bins, distribute

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()


def keys_of_class(
    labels, scores, int64_t wanted, Py_ssize_t limit, Py_ssize_t start, Py_ssize_t stop
):
    cdef Reader label, score
    cdef const int64_t* y
    cdef uint64_t seen = 0
    cdef int64_t ones
    cdef Py_ssize_t i, j, n, found = 0, row = start
    attach(&label, labels, stop)
    attach(&score, scores, stop)
    result = np.empty(limit + BLOCK, np.int64)
    cdef int64_t[::1] keys = result
    with nogil:
        while row < stop and found <= limit and seen <= 1:
            n = block_size(row, stop)
            y = read_labels(&label, row, n)
            for i in range((n + 63) // 64):
                ones = 0
                for j in range(64 * i, min(64 * i + 64, n)):
                    ones += y[j]
                    seen |= y[j]
                if ones != (0 if wanted else min(64, n - 64 * i)):
                    for j in range(64 * i, min(64 * i + 64, n)):
                        if y[j] == wanted:
                            read_keys(&score, row + j, 1, &keys[found])
                            found += 1
            row += n
    if label.bad or score.bad:
        raise BadRows
    return result[:found] if found <= limit and seen <= 1 else None


cdef inline uint64_t rank_block(
    int64_t* probes, Py_ssize_t n, const int64_t* table, const uint32_t* bins, Binning binning
) noexcept nogil:
    """Do as `rank_run`, where most probes fall in an empty bin and need no comparing."""
    cdef uint64_t[BLOCK] places
    cdef uint64_t total = 0, start, taken
    cdef Py_ssize_t i, n_left = 0
    for i in range(n):
        places[i] = bin_of(min(max(probes[i], binning.low), binning.high), binning)
    for i in range(n):
        start = bins[places[i]]
        taken = start != bins[places[i] + 1]
        total += start & (taken - 1)
        probes[n_left] = probes[i]
        n_left += taken
    return 2 * total + rank_run(probes, n_left, table, bins, binning)


def twice_ranks(const int64_t[::1] keys, scores, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader score
    cdef Ahead ahead
    cdef int64_t[BLOCK] block
    cdef uint64_t total = 0
    cdef Py_ssize_t i, n = keys.shape[0], row = start
    if not n:
        raise IndexError("need some keys")
    attach(&score, scores, stop)
    cdef int64_t[::1] table = np.full(n + 4, INT64_MAX, np.int64)
    cdef uint32_t[::1] bins = np.empty((1 << MAX_BITS) + 2, np.uint32)
    cdef Binning binning
    cdef bint fits
    with nogil:
        binning = choose_bins(&keys[0], n)
        while binning.shift and binning.n_bins < min(8 * n, <Py_ssize_t>1 << (MAX_BITS - 1)):
            binning.shift -= 1  # with this many rows, it pays to have few keys in each bin
            binning.n_bins = bin_of(binning.high, binning) + 1
        fits = binning.high < INT64_MAX - 1 and (
            distribute(&keys[0], &table[0], n, binning, &bins[0]) <= 8 * <uint64_t>n
        )
        while fits and row < stop:
            n, ahead = block_size(row, stop), ahead_of(&score, row)
            read_keys(&score, row, n, block)
            for i in range(n // 8):
                fetch(ahead, 8 * i)
            total += rank_block(block, n, &table[0], &bins[0], binning)
            row += n
    if score.bad:
        raise BadRows
    return total if fits else None

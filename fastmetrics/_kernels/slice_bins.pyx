"""Bins the columns in which slices are sought, and puts their rows in the order of the buckets."""

cimport numpy as cnp
from libc.math cimport ceil
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.intrinsics cimport bit_length
from fastmetrics._kernels.reader cimport (
    BLOCK, I64, Reader, attach, block_size, fetch_block, read_doubles, read_labels,
)

import numpy as np

cnp.import_array()

cdef enum:
    TILE = 1 << 14
    BYTE_VALUES = 256
    N_SLOTS = 1 << 16

ctypedef fused code:
    uint8_t
    uint16_t


def order_by_bucket(const uint8_t[::1] buckets):
    cdef int64_t[BYTE_VALUES + 1] starts
    cdef Py_ssize_t i, n = buckets.shape[0]
    result = np.empty(n, np.int64)
    cdef int64_t[::1] order = result
    memset(starts, 0, sizeof(starts))
    with nogil:
        for i in range(n):
            starts[buckets[i] + 1] += 1
        for i in range(BYTE_VALUES):
            starts[i + 1] += starts[i]
    offsets = np.array(starts, np.int64)
    with nogil:
        for i in range(n):
            order[starts[buckets[i]]] = i
            starts[buckets[i]] += 1
    return result, offsets


cdef inline uint32_t slot_of(double x) noexcept nogil:
    """The leading 16 bits of a number as float32, in the order of the numbers."""
    cdef float narrow = <float>x + <float>0
    cdef int32_t bits
    memcpy(&bits, &narrow, 4)
    return (<uint32_t>bits ^ (<uint32_t>(bits >> 31) | 0x80000000U)) >> 16


cdef inline uint32_t slot_of_integer(int64_t x, int64_t first) noexcept nogil:
    return <uint32_t>(min(max(x, first), first + N_SLOTS - 1) - first)


def write_bins(
    values, const double[::1] edges, int missing, const int64_t[::1] order,
    const int64_t[::1] offsets, code[::1] out,
):
    """A table gives the edges below a value's slot, and a binary search those within it.

    Rows are binned a tile at a time, from which each bucket takes its own while it is in the cache.
    """
    cdef Reader reader
    cdef const double* x
    cdef const int64_t* integers
    cdef uint32_t[BLOCK] bins
    cdef code[TILE] unsorted
    cdef Py_ssize_t i, n, row, size, start = 0, n_edges = edges.shape[0], stop = order.shape[0]
    cdef uint32_t step, slot = 0, crowd = 0, most = 0
    attach(&reader, values, stop)
    check_offsets(offsets, min(stop, out.shape[0]))
    cdef const double[::1] padded = np.append(edges, np.full(2 * n_edges + 1, np.nan))
    cdef const double* edge = &padded[0]
    cdef code[::1] table = np.empty(N_SLOTS, np.asarray(out).dtype)
    cdef int64_t[::1] cursors = np.array(offsets)
    cdef code* below = &table[0]
    cdef bint are_few = reader.type <= I64 and n_edges and edge[n_edges - 1] - edge[0] < N_SLOTS - 3
    are_few = are_few and -1e15 < edge[0] < 1e15  # so each integer among the edges has a slot
    cdef int64_t first = <int64_t>ceil(edge[0]) - 1 if are_few else 0
    with nogil:
        for i in range(n_edges):
            n = <int64_t>ceil(edge[i]) - first if are_few else slot_of(edge[i]) + 1
            crowd = crowd + 1 if n == slot else 1
            most = max(most, crowd)
            while slot < n:
                below[slot], slot = <code>i, slot + 1
        for i in range(slot, N_SLOTS):
            below[i] = <code>n_edges
        while start < stop:
            size, row = min(TILE, stop - start), 0
            while row < size:
                n = block_size(row, size)
                fetch_block(&reader, start + row)
                if are_few:
                    integers = read_labels(&reader, start + row, n)
                    for i in range(n):
                        unsorted[row + i] = below[slot_of_integer(integers[i], first)]
                    row += n
                    continue
                x = read_doubles(&reader, start + row, n)
                for i in range(n):
                    bins[i] = slot_of(x[i])
                for i in range(n):
                    bins[i] = below[bins[i]]
                step = 1 << bit_length(most) >> 1
                while step:
                    for i in range(n):
                        bins[i] += step & -<uint32_t>(x[i] >= edge[<size_t>bins[i] + step - 1])
                    step >>= 1
                for i in range(n):
                    unsorted[row + i] = <code>(bins[i] if x[i] == x[i] else <uint32_t>missing)
                row += n
            for i in range(offsets.shape[0] - 1):
                cursors[i] = take_run(
                    &unsorted[0], start, size, &order[0], cursors[i], offsets[i + 1], &out[0]
                )
            start += size


cdef inline int64_t take_run(
    const code* tile, Py_ssize_t start, Py_ssize_t size, const int64_t* order, int64_t at,
    int64_t stop, code* out,
) noexcept nogil:
    """Follow an order for as long as its rows lie in a tile, and say where it left off."""
    while at < stop and <uint64_t>(order[at] - start) < <uint64_t>size:
        out[at], at = tile[order[at] - start], at + 1
    return at

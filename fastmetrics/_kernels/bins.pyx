"""Merges the curves of some groups, and bounds their length by letting scores share bins.

The curve of group g is the entries from ``offsets[g]`` to ``offsets[g + 1]``, highest score first.
"""

from libc.stdint cimport int8_t, int64_t, uint64_t
from libc.string cimport memset

from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.intrinsics cimport bit_length, bits_of
from fastmetrics._kernels.keys cimport to_key
from fastmetrics._kernels.reader cimport F64

import numpy as np

ctypedef fused score:
    double
    int64_t
    uint64_t


def merge(
    const int64_t[::1] a_offsets, const score[::1] a, const double[::1] a_pos,
    const double[::1] a_neg,
    const int64_t[::1] b_offsets, const score[::1] b, const double[::1] b_pos,
    const double[::1] b_neg,
    int64_t[::1] offsets, score[::1] scores, double[::1] pos, double[::1] neg,
):
    cdef Py_ssize_t group, i, j, a_end, b_end, from_a, from_b, at = 0
    check_offsets(a_offsets, min(a.shape[0], a_pos.shape[0], a_neg.shape[0]))
    check_offsets(b_offsets, min(b.shape[0], b_pos.shape[0], b_neg.shape[0]))
    if not a_offsets.shape[0] == b_offsets.shape[0] == offsets.shape[0]:
        raise IndexError("curves differ in their number of groups")
    if min(scores.shape[0], pos.shape[0], neg.shape[0]) < a.shape[0] + b.shape[0]:
        raise IndexError("no room for both curves")
    with nogil:
        offsets[0] = 0
        for group in range(offsets.shape[0] - 1):
            i, a_end = a_offsets[group], a_offsets[group + 1]
            j, b_end = b_offsets[group], b_offsets[group + 1]
            while i < a_end and j < b_end:
                from_a, from_b = not a[i] < b[j], not b[j] < a[i]
                scores[at] = max(a[i], b[j])
                pos[at] = a_pos[i] * from_a + b_pos[j] * from_b
                neg[at] = a_neg[i] * from_a + b_neg[j] * from_b
                i, j, at = i + from_a, j + from_b, at + 1
            while i < a_end:
                scores[at], pos[at], neg[at] = a[i], a_pos[i], a_neg[i]
                i, at = i + 1, at + 1
            while j < b_end:
                scores[at], pos[at], neg[at] = b[j], b_pos[j], b_neg[j]
                j, at = j + 1, at + 1
            offsets[group + 1] = at


cdef inline uint64_t half_key(double x) noexcept nogil:
    return (<uint64_t>to_key(bits_of(x), F64) ^ (1ULL << 63)) >> 1


cdef inline uint64_t bin_key(double x) noexcept nogil:
    """A key that never falls as the score falls. Its leading bits name a bin.

    Float bits are logarithmic in the score, so they are coarse just below 1, where confident
    models crowd. Between 1/2 and 1 this key is logarithmic in 1 - score instead, over 52 binades
    in place of one. Saved states depend on it: to change it is to change their format.
    """
    if x >= 1:
        return half_key(x)
    if x > 0.5:
        return half_key(1) + 1 + (bits_of(1 - x) - bits_of(1.0 / (1LL << 53))) // 2
    return half_key(x) + 1 + (51ULL << 51)


cdef inline int level(const double* scores, Py_ssize_t i) noexcept nogil:
    """How many bits must be dropped before a score shares a bin with the one above."""
    return bit_length(bin_key(scores[i - 1]) ^ bin_key(scores[i]))


def bits_to_drop(
    const int64_t[::1] offsets, const double[::1] scores, const int8_t[::1] least,
    Py_ssize_t max_bins,
):
    cdef Py_ssize_t[65] joined
    cdef Py_ssize_t group, i, n_bins
    cdef int bits
    check_offsets(offsets, scores.shape[0])
    if least.shape[0] != offsets.shape[0] - 1:
        raise IndexError("need the dropped bits of each group")
    result = np.array(least)
    cdef int8_t[::1] dropped = result
    with nogil:
        for group in range(least.shape[0]):
            n_bins, bits = offsets[group + 1] - offsets[group], -1
            if n_bins <= max_bins:
                continue
            memset(joined, 0, sizeof(joined))
            for i in range(offsets[group] + 1, offsets[group + 1]):
                joined[level(&scores[0], i)] += 1
            while n_bins > max_bins and bits < 64:
                bits += 1
                n_bins -= joined[bits]
            dropped[group] = max(dropped[group], bits)
    return result


def bin_starts(const int64_t[::1] offsets, const double[::1] scores, const int8_t[::1] dropped):
    cdef Py_ssize_t group, i, at = 0
    check_offsets(offsets, scores.shape[0])
    if dropped.shape[0] != offsets.shape[0] - 1:
        raise IndexError("need the dropped bits of each group")
    result, new_offsets = np.empty(scores.shape[0] + 1, np.int64), np.zeros_like(offsets)
    cdef int64_t[::1] starts = result, edges = new_offsets
    with nogil:
        for group in range(dropped.shape[0]):
            for i in range(offsets[group], offsets[group + 1]):
                starts[at] = i
                at += i == offsets[group] or level(&scores[0], i) > dropped[group]
            edges[group + 1] = at
    return result[:at], new_offsets

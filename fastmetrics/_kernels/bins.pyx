"""Merges the curves of some groups, and bounds their length by letting scores share bins.

The curve of group g is the entries from ``offsets[g]`` to ``offsets[g + 1]``, highest score first.
"""

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int64_t, uint64_t
from libc.string cimport memset

from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.intrinsics cimport bit_length, bits_of, prefetch
from fastmetrics._kernels.keys cimport to_key
from fastmetrics._kernels.reader cimport (
    BLOCK, F64, Ahead, Reader, ahead_of, are_between, attach, block_size, fetch, read_doubles,
    read_labels, read_weights,
)

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef enum:
    PAGE_BITS = 9  # neighbouring bins lie together, so that few pages need looking up
    PAGE = 1 << PAGE_BITS

cdef struct Cell:
    double weights[2]  # of the negatives and the positives
    double lowest, top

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
    cdef uint64_t plain = half_key(x) + (0 if x >= 1 else 1 + (51ULL << 51))
    cdef uint64_t near = <uint64_t>(bits_of(1 - x) - bits_of(1.0 / (1LL << 53))) >> 1
    return half_key(1) + 1 + near if (x > 0.5) & (x < 1) else plain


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


def merge_binned(first, second, int dropped):
    cdef const double[::1] a = first.curve.scores, a_tops = first.tops
    cdef const double[::1] a_pos = first.curve.pos, a_neg = first.curve.neg
    cdef const double[::1] b = second.curve.scores, b_tops = second.tops
    cdef const double[::1] b_pos = second.curve.pos, b_neg = second.curve.neg
    cdef Py_ssize_t n_a = min(a.shape[0], a_tops.shape[0], a_pos.shape[0], a_neg.shape[0])
    cdef Py_ssize_t n_b = min(b.shape[0], b_tops.shape[0], b_pos.shape[0], b_neg.shape[0])
    cdef Py_ssize_t i = 0, j = 0, at = 0
    cdef bint from_a, from_b
    if not 0 <= dropped < 64:
        raise IndexError("no such number of bits")
    result = np.empty((4, n_a + n_b))
    cdef double[:, ::1] out = result
    with nogil:
        while i < n_a or j < n_b:
            from_a, from_b = i < n_a, j < n_b
            if from_a and from_b and bin_key(a[i]) >> dropped != bin_key(b[j]) >> dropped:
                from_a = a[i] > b[j]
                from_b = not from_a
            out[0, at] = (a_neg[i] if from_a else 0) + (b_neg[j] if from_b else 0)
            out[1, at] = (a_pos[i] if from_a else 0) + (b_pos[j] if from_b else 0)
            out[2, at] = min(a[i] if from_a else INFINITY, b[j] if from_b else INFINITY)
            out[3, at] = max(a_tops[i] if from_a else -INFINITY, b_tops[j] if from_b else -INFINITY)
            i, j, at = i + from_a, j + from_b, at + 1
    return tuple(result[:, :at].copy())


def fill_bins(
    labels, scores, weights, int dropped, Py_ssize_t most_bins, Py_ssize_t start, Py_ssize_t stop
):
    cdef Reader label, score, weight
    cdef uint64_t[BLOCK] keys
    cdef Cell* places[BLOCK]
    cdef double[BLOCK] x
    cdef const double* given
    cdef const double* w
    cdef const int64_t* y
    cdef Cell* cell
    cdef Ahead next_labels, next_scores
    cdef uint64_t name
    cdef Py_ssize_t i, j, n, slot, row = start, n_pages = 0, most_pages = most_bins // PAGE + 256
    cdef int shift = 64 - bit_length(8 * most_pages)
    cdef Py_ssize_t n_slots = <Py_ssize_t>1 << (64 - shift)
    if not 0 <= dropped < 64:
        raise IndexError("no such number of bits")
    attach(&label, labels, stop)
    attach(&score, scores, stop)
    attach(&weight, weights, stop)
    directory = np.zeros((n_slots, 2), np.uint64)  # 1 + the name of a page, and its number
    pool = np.empty(4 * PAGE * most_pages + 4)
    pool = pool[-pool.ctypes.data // 8 % 4:][:4 * PAGE * most_pages]  # no cell crosses a line
    cdef uint64_t[:, ::1] slots = directory
    cdef double[::1] memory = pool
    cdef Cell* cells = <Cell*>&memory[0]
    cdef uint64_t* known = &slots[0, 0]
    with nogil:
        while row < stop and n_pages < most_pages:
            n = block_size(row, stop)
            given, y = read_doubles(&score, row, n), read_labels(&label, row, n)
            w = read_weights(&weight, row, n)
            score.bad |= not are_between(given, n, -DBL_MAX, DBL_MAX)
            for i in range(n):
                x[i] = given[i] + 0.0
                keys[i] = bin_key(x[i]) >> dropped
            for i in range(n):
                name = 1 + (keys[i] >> PAGE_BITS)
                slot = name * 0x9E3779B97F4A7C15ULL >> shift
                while known[2 * slot] != name and known[2 * slot]:
                    slot = (slot + 1) & (n_slots - 1)
                if not known[2 * slot]:
                    if n_pages == most_pages:
                        break
                    known[2 * slot], known[2 * slot + 1] = name, n_pages
                    for j in range(n_pages * PAGE, (n_pages + 1) * PAGE):
                        cells[j].weights[0] = cells[j].weights[1] = 0
                        cells[j].lowest, cells[j].top = INFINITY, -INFINITY
                    n_pages += 1
                places[i] = cells + known[2 * slot + 1] * PAGE + keys[i] % PAGE
                prefetch(places[i], 0)
            next_labels, next_scores = ahead_of(&label, row), ahead_of(&score, row)
            for i in range(n if n_pages < most_pages else 0):
                fetch(next_labels, i)
                fetch(next_scores, i)
                if w == NULL or w[i] != 0:
                    cell = places[i]
                    cell.weights[y[i] & 1] += 1 if w == NULL else w[i]
                    cell.lowest, cell.top = min(cell.lowest, x[i]), max(cell.top, x[i])
            row += n
    if score.bad or weight.bad:
        raise BadRows
    if n_pages == most_pages:
        return None
    names, pages = directory[directory[:, 0] > 0].T
    return names, pages.astype(np.int64), pool[:4 * PAGE * n_pages].reshape(-1, PAGE, 4)


def add_pages(pieces):
    names = np.unique(np.concatenate([names for names, _, _ in pieces]))
    result = np.empty((4, len(names) * PAGE + 1))
    cdef double[:, ::1] out = result
    cdef Cell* cells
    cdef const Cell* own
    cdef const double[:, :, ::1] pool
    cdef const int64_t[::1] pages, places
    cdef Py_ssize_t i, j, at = 0
    cdef double[:, ::1] sums = np.tile([0, 0, INFINITY, -INFINITY], (out.shape[1], 1))
    cells = <Cell*>&sums[0, 0]
    for own_names, pages, pool in pieces:
        places = np.searchsorted(names, own_names).astype(np.int64)
        with nogil:
            for i in range(pages.shape[0]):
                own, cells = <const Cell*>&pool[pages[i], 0, 0], <Cell*>&sums[places[i] * PAGE, 0]
                for j in range(PAGE):
                    cells[j].weights[0] += own[j].weights[0]
                    cells[j].weights[1] += own[j].weights[1]
                    cells[j].lowest = min(cells[j].lowest, own[j].lowest)
                    cells[j].top = max(cells[j].top, own[j].top)
    with nogil:
        for i in range(sums.shape[0] - 1):
            for j in range(4):
                out[j, at] = sums[i, j]
            at += sums[i, 2] <= sums[i, 3]
    return tuple(result[:, :at].copy())

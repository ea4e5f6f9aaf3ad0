"""Bounds the length of the curves of some groups, by letting scores share bins.

The curve of group g is the entries from ``offsets[g]`` to ``offsets[g + 1]``, highest score first.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int8_t, int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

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
    RECENT = 1024  # pages that are found without hashing
    AHEAD = 32  # rows whose bins are fetched early

cdef struct Cell:
    double weights[2]  # of the negatives and the positives
    double lowest, top


cdef inline uint64_t half_key(double x) noexcept nogil:
    return (<uint64_t>to_key(bits_of(x), F64) ^ (1ULL << 63)) >> 1


cdef inline uint64_t key_near_one(double x) noexcept nogil:
    return half_key(1) + 1 + (<uint64_t>(bits_of(1 - x) - bits_of(1.0 / (1LL << 53))) >> 1)


cdef inline uint64_t bin_key(double x) noexcept nogil:
    """A key that never falls as the score falls. Its leading bits name a bin.

    Float bits are logarithmic in the score, so they are coarse just below 1, where confident
    models crowd. Between 1/2 and 1 this key is logarithmic in 1 - score instead, over 52 binades
    in place of one. Saved states depend on it: to change it is to change their format.
    """
    cdef uint64_t plain = half_key(x) + (0 if x >= 1 else 1 + (51ULL << 51))
    return key_near_one(x) if (x > 0.5) & (x < 1) else plain


cdef inline uint64_t key_of_probability(double x) noexcept nogil:
    """The same, in half the steps, for a score strictly between 0 and 1."""
    cdef uint64_t near = key_near_one(x)
    cdef uint64_t plain = (<uint64_t>(INT64_MAX - bits_of(x)) >> 1) + 1 + (51ULL << 51)
    return near if x > 0.5 else plain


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
    cdef const double[::1] a = first.curve.scores, a_max = first.bin_max
    cdef const double[::1] a_pos = first.curve.pos, a_neg = first.curve.neg
    cdef const double[::1] b = second.curve.scores, b_max = second.bin_max
    cdef const double[::1] b_pos = second.curve.pos, b_neg = second.curve.neg
    cdef Py_ssize_t n_a = min(a.shape[0], a_max.shape[0], a_pos.shape[0], a_neg.shape[0])
    cdef Py_ssize_t n_b = min(b.shape[0], b_max.shape[0], b_pos.shape[0], b_neg.shape[0])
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
            out[3, at] = max(a_max[i] if from_a else -INFINITY, b_max[j] if from_b else -INFINITY)
            i, j, at = i + from_a, j + from_b, at + 1
    return tuple(result[:, :at].copy())


cdef struct Slot:
    uint64_t name  # 0 while it is empty
    Cell* page


cdef class Book:
    """Pages of bins, found by name through a hash table."""
    cdef readonly object directory
    cdef Slot* slots
    cdef int shift
    cdef Py_ssize_t n_pages, most_pages
    cdef Cell[PAGE] overflow

    def __cinit__(self, Py_ssize_t most_pages):
        self.most_pages, self.shift = most_pages, 64 - bit_length(2 * most_pages)
        self.directory = np.zeros((<Py_ssize_t>1 << (64 - self.shift), 2), np.uint64)
        self.slots = <Slot*>cnp.PyArray_DATA(self.directory)

    def __dealloc__(self):
        for i in range(<Py_ssize_t>1 << (64 - self.shift) if self.slots != NULL else 0):
            free(self.slots[i].page)

    cdef Cell* find(self, uint64_t name) noexcept nogil:
        """Open a new page if need be. Without room, the book is full, and its sums are void."""
        cdef Py_ssize_t i, at = name * 0x9E3779B97F4A7C15ULL >> self.shift
        while self.slots[at].name:
            if self.slots[at].name == name:
                return aligned(self.slots[at].page)
            at = (at + 1) & (<uint64_t>-1 >> self.shift)
        cdef Cell* page = NULL
        if self.n_pages < self.most_pages:
            page = <Cell*>malloc((PAGE + 1) * sizeof(Cell))
        if page == NULL:
            self.n_pages = self.most_pages
            return self.overflow
        self.slots[at], self.n_pages = Slot(name, page), self.n_pages + 1
        page = aligned(page)
        for i in range(PAGE):
            page[i].weights[0] = page[i].weights[1] = 0
            page[i].lowest, page[i].top = INFINITY, -INFINITY
        return page


cdef inline Cell* aligned(Cell* page) noexcept nogil:
    """So that no cell crosses a cache line."""
    return <Cell*>(<char*>page + (0 - <size_t>page) % sizeof(Cell))


cdef inline void add_to(Cell* cell, int64_t label, double score, double weight) noexcept nogil:
    cell.weights[label & 1] += weight
    cell.lowest, cell.top = min(cell.lowest, score), max(cell.top, score)


def fill_bins(
    labels, scores, weights, int dropped, Py_ssize_t most_bins, Py_ssize_t start, Py_ssize_t stop
):
    cdef Reader label, score, weight
    cdef uint64_t[BLOCK] keys
    cdef Cell* places[BLOCK + AHEAD]
    cdef double[BLOCK] x
    cdef const double* given
    cdef const double* w
    cdef const int64_t* y
    cdef Slot[RECENT] recent
    cdef Slot* slot
    cdef Ahead next_scores
    cdef uint64_t name
    cdef Py_ssize_t i, n, row = start, most_pages = most_bins // PAGE + 256
    if not 0 <= dropped < 64:
        raise IndexError("no such number of bits")
    attach(&label, labels, stop)
    attach(&score, scores, stop)
    attach(&weight, weights, stop)
    cdef Book book = Book(most_pages)
    memset(recent, 0, sizeof(recent))
    memset(places, 0, sizeof(places))
    with nogil:
        while row < stop and book.n_pages < most_pages:
            n = block_size(row, stop)
            given, y = read_doubles(&score, row, n), read_labels(&label, row, n)
            w = read_weights(&weight, row, n)
            if are_between(given, n, DBL_MIN, 1 - DBL_EPSILON / 2):
                for i in range(n):
                    keys[i] = key_of_probability(given[i]) >> dropped
            else:
                score.bad |= not are_between(given, n, -DBL_MAX, DBL_MAX)
                for i in range(n):
                    x[i] = given[i] + 0.0
                    keys[i] = bin_key(x[i]) >> dropped
                given = x
            next_scores = ahead_of(&score, row)
            for i in range(n):
                fetch(next_scores, i)
                name = 1 + (keys[i] >> PAGE_BITS)
                slot = &recent[name % RECENT]
                if slot.name != name:
                    slot[0] = Slot(name, book.find(name))
                places[i] = slot.page + keys[i] % PAGE
            for i in range(n):
                prefetch(places[i + AHEAD], 0)
                if w == NULL:
                    add_to(places[i], y[i], given[i], 1)
                elif w[i] != 0:
                    add_to(places[i], y[i], given[i], w[i])
            row += n
    if score.bad or weight.bad:
        raise BadRows
    return None if book.n_pages == most_pages else book


def add_pages(books, int dropped):
    found = np.concatenate([book.directory[book.directory[:, 0] > 0] for book in books])
    found = found[np.argsort(found[:, 0], kind="stable")]
    cdef const Slot* slots = <Slot*>cnp.PyArray_DATA(found)
    result = np.empty((4, len(np.unique(found[:, 0])) * PAGE + 1))
    cdef double[:, ::1] out = result
    cdef Cell[PAGE] sums
    cdef const Cell* own
    cdef Py_ssize_t i, j, at = 0, n_split = 0, n_pages = len(found)
    with nogil:
        for i in range(n_pages):
            own = aligned(slots[i].page)
            if i == 0 or slots[i].name != slots[i - 1].name:
                memcpy(sums, own, sizeof(sums))
            else:
                for j in range(PAGE):
                    sums[j].weights[0] += own[j].weights[0]
                    sums[j].weights[1] += own[j].weights[1]
                    sums[j].lowest = min(sums[j].lowest, own[j].lowest)
                    sums[j].top = max(sums[j].top, own[j].top)
            if i + 1 == n_pages or slots[i].name != slots[i + 1].name:
                for j in range(PAGE):
                    out[0, at], out[1, at] = sums[j].weights[0], sums[j].weights[1]
                    out[2, at], out[3, at] = sums[j].lowest, sums[j].top
                    at += sums[j].lowest <= sums[j].top
        for i in range(at):
            n_split += (
                out[2, i] != out[3, i]
                and bit_length(bin_key(out[2, i]) ^ bin_key(out[3, i])) >= dropped
            )
    return tuple(result[:, :at].copy()), at + n_split

"""Ranks the items of each query, and applies the formulas of `ranked.pxd` to it.

Queries whose rows lie together are read where they are. Others come partitioned into ranges that
fit the cache. Only the items that can reach the deepest cut are sorted. Lists of ids are in order
already, and each of their items is looked up in a hash table of the query's relevant ones.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint16_t, uint32_t
from libc.string cimport memcpy

from fastmetrics._kernels.coder cimport scramble
from fastmetrics._kernels.codes cimport (
    Grouping, attach_codes, check_codes, check_offsets, read_codes,
)
from fastmetrics._kernels.elementary cimport log_of
from fastmetrics._kernels.intrinsics cimport bit_length, bits_of
from fastmetrics._kernels.keys cimport are_integers, read_keys, read_retrieved_keys
from fastmetrics._kernels.ranked cimport Formula, Query, Tie, find_formula
from fastmetrics._kernels.reader cimport (
    BLOCK, Reader, are_between, attach, block_size, read_doubles,
)
from fastmetrics._kernels.sorting cimport MAX_BITS, Loaded, sort

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef double LARGEST_GAIN = 1e290  # so that no sum of gains overflows

cdef struct Wanted:
    Formula formula
    double k

cdef struct Slot:  # of the table of relevant items, which is never cleared
    int64_t item
    int64_t mark  # twice the number of the query that it is in use for, plus 1 once it was found


cdef inline int64_t bound_of(
    const int64_t* keys, Py_ssize_t n, Py_ssize_t depth, int64_t* lanes
) noexcept nogil:
    """A key that at least `depth` others reach: the worst among the best of `depth` lanes."""
    cdef int64_t bound = INT64_MIN
    cdef Py_ssize_t i, j
    if n < 2 * depth:
        return INT64_MAX
    for j in range(depth):
        lanes[j] = keys[j]
    for i in range(1, n // depth):
        for j in range(depth):
            lanes[j] = min(lanes[j], keys[i * depth + j])
    for j in range(depth):
        bound = max(bound, lanes[j])
    return bound


cdef inline Slot* find_slot(Slot* slots, int bits, int64_t item, int64_t mark) noexcept nogil:
    """Return the slot that has an item under this mark, or else a free one."""
    cdef Py_ssize_t at = scramble(item) >> (64 - bits)
    while (slots[at].mark >= mark) & (slots[at].item != item):
        at = (at + 1) & ((1LL << bits) - 1)
    return slots + at


cdef inline int bits_for(Py_ssize_t n_items) noexcept nogil:
    """A small table is kept very sparse, because a collision costs a mispredicted branch."""
    return max(bit_length(n_items) + 1, 10)


cdef class Ranker:
    cdef Wanted* wanted
    cdef Py_ssize_t n_wanted, depth, longest
    cdef bint needs_ideal, averages_ties, signed_gains, allows_unretrieved
    cdef int64_t last_key  # of any item that was retrieved
    cdef const double[::1] discounts
    cdef double[:, ::1] values
    cdef list memory
    cdef Loaded* items
    cdef Loaded* spare
    cdef Tie* ties
    cdef uint32_t* bins

    def __cinit__(self, job, double[:, ::1] values):
        self.memory, self.values, self.n_wanted = [], values, len(job.measures)
        self.longest, self.depth, self.discounts = job.longest, job.depth, job.discounts
        self.averages_ties, self.signed_gains = job.averages_ties, job.signed_gains
        self.allows_unretrieved = job.allows_unretrieved
        if values.shape[0] != self.n_wanted or not 1 <= self.depth <= self.discounts.shape[0]:
            raise IndexError("need a row of values for each measure, and a discount for each place")
        self.wanted = <Wanted*>self.allocate(self.n_wanted * sizeof(Wanted))
        for index, (name, k) in enumerate(job.measures):
            if min(k or self.longest, self.longest) > self.depth:
                raise IndexError("a cut lies beyond the depth")
            self.wanted[index] = Wanted(find_formula(name), k or INFINITY)
            self.needs_ideal |= name == "ndcg"
        self.items = <Loaded*>self.allocate(self.longest * sizeof(Loaded))
        self.spare = <Loaded*>self.allocate(self.longest * sizeof(Loaded))
        self.ties = <Tie*>self.allocate(self.depth * sizeof(Tie))
        self.bins = <uint32_t*>self.allocate(4 * (min(4 * self.longest, 1 << MAX_BITS) + 2))

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL:
        """Memory that lasts as long as this object. Untouched pages cost nothing."""
        cdef cnp.ndarray array = np.empty(n_bytes // 8 + 1)
        self.memory.append(array)
        return cnp.PyArray_DATA(array)

    cdef inline Py_ssize_t find_ties(
        self, const int64_t* keys, const double* gains, Py_ssize_t n
    ) noexcept nogil:
        """Sort the best items, of equal ones the later first, and gather those of each score."""
        cdef Loaded* items = self.items
        cdef Tie* tie = self.ties
        cdef int64_t bound = min(bound_of(keys, n, self.depth, <int64_t*>items), self.last_key)
        cdef double hits = 0
        cdef Py_ssize_t i, start, kept = 0
        for i in range(n - 1, -1, -1):
            items[kept] = Loaded(keys[i], gains[i])
            kept += keys[i] <= bound
        sort(items, self.spare, kept, self.bins)
        i = 0
        while i < min(kept, self.depth):
            start, tie[0] = i, Tie(i, 1, 1.0 if items[i].load > 0 else 0.0, hits, items[i].load)
            i += 1
            while i < kept and items[i].key == items[start].key and self.averages_ties:
                tie.size += 1
                tie.hits += items[i].load > 0
                tie.gain += items[i].load
                i += 1
            hits += tie.hits
            tie += 1
        return tie - self.ties

    cdef inline Py_ssize_t find_ideal(self, const double* gains, Py_ssize_t n) noexcept nogil:
        """Leave the best gains at the start of `items`."""
        cdef int64_t* best = <int64_t*>self.items
        cdef int64_t* keys = <int64_t*>self.spare
        cdef Py_ssize_t i, kept = 0
        for i in range(n):
            keys[i] = -bits_of(gains[i] + 0.0)
        cdef int64_t bound = min(bound_of(keys, n, self.depth, best), -1)
        for i in range(n):
            best[kept] = keys[i]
            kept += keys[i] < bound
        sort(best, keys, kept, self.bins)
        if bound < -1:  # those at the bound, often many, fill the other places
            for i in range(kept, self.depth):
                best[i] = bound
            return self.depth
        return min(kept, self.depth)

    cdef void measure(
        self, const int64_t* keys, const double* gains, Py_ssize_t n, Py_ssize_t index
    ) noexcept nogil:
        cdef Query query = Query(
            keys, gains, self.ties, <int64_t*>self.items, &self.discounts[0], 0, 0, n, 0
        )
        cdef Py_ssize_t i, relevant = 0
        for i in range(n):
            relevant += gains[i] > 0
        query.relevant = relevant
        if relevant or self.signed_gains:
            query.n_ties = self.find_ties(keys, gains, n)
        if relevant and self.needs_ideal:
            query.n_ideal = self.find_ideal(gains, n)
        self.apply_formulas(&query, index)

    cdef inline void apply_formulas(self, const Query* query, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_wanted):
            self.values[i, index] = self.wanted[i].formula(query, self.wanted[i].k)

    def measure_lists(self, relevant, ranked, Py_ssize_t first, Py_ssize_t last):
        cdef const int64_t[::1] wanted = relevant.items, wanted_at = relevant.offsets
        cdef const int64_t[::1] given = ranked.items, given_at = ranked.offsets
        cdef Py_ssize_t i, index, n_relevant, n_hits, depth = self.depth
        cdef int64_t mark, is_hit
        cdef int bits
        cdef Slot* slot
        if not 0 <= first <= last < min(len(wanted_at), len(given_at), self.values.shape[1] + 1):
            raise IndexError("no such queries")
        check_offsets(wanted_at[first:last + 1], wanted.shape[0])
        check_offsets(given_at[first:last + 1], given.shape[0])
        cdef int64_t[::1] table = np.zeros(2 << bits_for(self.longest), np.int64)
        cdef const int64_t[::1] ideal = np.full(depth, -bits_of(1.0))
        cdef Query query = Query(NULL, NULL, self.ties, &ideal[0], &self.discounts[0], 0, 0, 0, 0)
        with nogil:
            for index in range(first, last):
                if wanted_at[index + 1] - wanted_at[index] > self.longest:
                    raise IndexError("a query is longer than the longest")
                bits, mark = bits_for(wanted_at[index + 1] - wanted_at[index]), 2 * index + 2
                n_relevant = n_hits = 0
                for i in range(wanted_at[index], wanted_at[index + 1]):
                    slot = find_slot(<Slot*>&table[0], bits, wanted[i], mark)
                    n_relevant += slot.mark < mark
                    slot[0] = Slot(wanted[i], mark)
                query.n_ties = min(given_at[index + 1] - given_at[index], depth)
                for i in range(query.n_ties):
                    slot = find_slot(<Slot*>&table[0], bits, given[given_at[index] + i], mark)
                    is_hit = slot.mark == mark
                    self.ties[i] = Tie(i, 1, is_hit, n_hits, is_hit)
                    slot.mark += is_hit
                    n_hits += is_hit
                query.relevant, query.n_ideal = n_relevant, min(n_relevant, depth)
                self.apply_formulas(&query, index)

    def measure_runs(
        self, relevance, scores, const int64_t[::1] offsets, Py_ssize_t first, Py_ssize_t last
    ):
        cdef Reader true, score
        cdef const double* block
        cdef double least = -LARGEST_GAIN if self.signed_gains else 0
        cdef Py_ssize_t index, n, size, row, base, room = 2 * (self.longest + BLOCK)
        if not 0 <= first <= last < min(offsets.shape[0], self.values.shape[1] + 1):
            raise IndexError("no such queries")
        check_offsets(offsets[first:last + 1], len(scores))
        attach(&true, relevance, offsets[last])
        attach(&score, scores, offsets[last])
        self.last_key = INT64_MAX - (not are_integers(score.type))
        cdef int64_t[::1] keys = np.empty(room, np.int64)
        cdef double[::1] gains = np.empty(room)
        row = base = offsets[first]  # the buffers hold the rows from `base` to `row`
        with nogil:
            for index in range(first, last):
                size = offsets[index + 1] - offsets[index]
                if size > self.longest:
                    raise IndexError("a query is longer than the longest")
                if offsets[index + 1] - base + BLOCK > room:
                    for n in range(row - offsets[index]):
                        keys[n] = keys[offsets[index] - base + n]
                        gains[n] = gains[offsets[index] - base + n]
                    base = offsets[index]
                while row < offsets[index + 1]:
                    n = block_size(row, offsets[last])
                    if self.allows_unretrieved:
                        read_retrieved_keys(&score, row, n, &keys[row - base])
                    else:
                        read_keys(&score, row, n, &keys[row - base])
                    block = read_doubles(&true, row, n)
                    true.bad |= not are_between(block, n, least, LARGEST_GAIN)
                    memcpy(&gains[row - base], block, n * sizeof(double))
                    row += n
                if true.bad or score.bad:
                    break
                n = offsets[index] - base
                self.measure(&keys[n], &gains[n], size, index)
        if true.bad or score.bad:
            raise BadRows

    def measure_ranges(self, ranges, const int64_t[::1] offsets, indices):
        cdef const int64_t[::1] all_keys = ranges.keys, starts = ranges.starts
        cdef const uint16_t[::1] tags = ranges.tags
        cdef const double[::1] loads = ranges.loads
        cdef int shift = ranges.shift
        cdef Py_ssize_t i, at, index, first, last, n_queries = self.values.shape[1]
        cdef Py_ssize_t room = np.diff(starts).max() + 1
        cdef int64_t[::1] keys = np.empty(room, np.int64), cursors = np.empty(1 << shift, np.int64)
        cdef double[::1] gains = np.empty(room)
        cdef int64_t* cursor = &cursors[0]
        cdef bint planned = offsets.shape[0] == n_queries + 1, bounded = True
        self.last_key = INT64_MAX - (not are_integers(ranges.type))
        for index in indices:
            first, last = index << shift, min((index + 1) << shift, n_queries)
            planned = planned and offsets[first] == starts[index]
            planned = planned and offsets[last] == starts[index + 1]
            if not planned or starts[index] == starts[index + 1]:
                break
            with nogil:
                at = starts[index]
                bounded &= are_between(&loads[at], starts[index + 1] - at, 0, LARGEST_GAIN)
                for i in range(first, last):
                    cursor[i - first] = offsets[i] - offsets[first]
                for i in range(starts[index], starts[index + 1]):
                    at = min(cursor[tags[i] >> 1], room - 1)
                    keys[at], gains[at], cursor[tags[i] >> 1] = all_keys[i], loads[i], at + 1
                for i in range(first, last):
                    at = offsets[i] - offsets[first]
                    planned &= cursor[i - first] - at == offsets[i + 1] - offsets[i] <= self.longest
                    if planned:
                        self.measure(&keys[at], &gains[at], cursor[i - first] - at, i)
        if not planned:
            raise RuntimeError("the keys of the queries changed while they were read")
        if not bounded:
            raise BadRows


def discounts(Py_ssize_t depth):
    cdef Py_ssize_t i
    result = np.empty(depth)
    cdef double[::1] out = result
    with nogil:
        for i in range(depth):
            out[i] = log_of(2) / log_of(i + 2)
    return result


def find_runs(codes, Py_ssize_t start, Py_ssize_t stop):
    cdef Grouping grouping
    cdef const int64_t* g
    cdef int64_t previous = -1
    cdef Py_ssize_t i, n, found = 0, row = start
    attach_codes(&grouping, codes, stop)
    result = np.empty(min(grouping.n_groups, stop - start) + BLOCK + 1, np.int64)
    cdef int64_t[::1] starts = result
    with nogil:
        if start:
            previous = read_codes(&grouping, start - 1, 1)[0]
        while row < stop and found <= grouping.n_groups:
            n = block_size(row, stop)
            g = read_codes(&grouping, row, n)
            for i in range(n):
                starts[found] = row + i
                found += g[i] != previous
                previous = g[i]
            row += n
    check_codes(&grouping)
    return result[:found] if found <= grouping.n_groups else None


def extremes(values, codes, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader reader
    cdef Grouping grouping
    cdef const int64_t* g
    cdef const double* x
    cdef Py_ssize_t i, n, row = start
    attach(&reader, values, stop)
    attach_codes(&grouping, codes, stop)
    result = np.full((grouping.n_groups, 2), [INFINITY, -INFINITY])
    cdef double[:, ::1] ends = result
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            x, g = read_doubles(&reader, row, n), read_codes(&grouping, row, n)
            for i in range(n):
                ends[g[i], 0], ends[g[i], 1] = min(ends[g[i], 0], x[i]), max(ends[g[i], 1], x[i])
            row += n
    check_codes(&grouping)
    return result

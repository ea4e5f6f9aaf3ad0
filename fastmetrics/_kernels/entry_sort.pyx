"""Sorts tagged rows into the entries of `entries.pxd`, straight from their batches.

Rows are scattered into ranges that fit the cache, and each range is sorted in place. A range may
hold many small groups, or one band of the scores of a large group. A sample chooses them, and a
poor one costs only time. Every step is stable, so no result depends on the number of pieces.
"""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fastmetrics._kernels.band cimport Scratch, reserve
from fastmetrics._kernels.codes cimport Grouping, attach_codes, check_codes, read_codes
from fastmetrics._kernels.entries cimport (
    Entries, between, bits_at, collapse, entries_of, write_entry,
)
from fastmetrics._kernels.intrinsics cimport bit_length, prefetch
from fastmetrics._kernels.keys cimport from_key, in_order32, read_keys
from fastmetrics._kernels.partition cimport Map, choose_bands, fit_map
from fastmetrics._kernels.reader cimport (
    BLOCK, F32, Reader, Type, attach, block_size, read_labels, read_weights,
)
from fastmetrics._kernels.sorting cimport Loaded, item, sort

import numpy as np

from fastmetrics._kernels.layout import ends_by_piece

cnp.import_array()

cdef enum:
    MAX_GROUPS = 1 << 16
    MAX_RANGES = 1024  # as many bands as a `Map` can tell apart

cdef struct Range:
    Entries rows  # with keys in place of their scores
    const uint16_t* groups  # NULL if all are of the first
    Py_ssize_t first_group, n_groups
    int64_t low  # the least key
    int row_bits  # what a row's number takes beside its key
    uint32_t* ends


cdef inline void sort_range(item* items, Range part, Scratch* scratch, Type type) noexcept nogil:
    """Group g then runs from ends[g] to ends[g + 1]. Only keys and row numbers are sorted."""
    cdef Entries rows = part.rows
    cdef uint32_t* counts = part.ends + 2
    cdef uint32_t* cursors = part.ends + 1
    cdef unsigned char* tags = <unsigned char*>memcpy(scratch.neg, rows.tags, rows.n)
    cdef double* weights = <double*>memcpy(scratch.pos, rows.weights, rows.n * sizeof(double))
    cdef Py_ssize_t i, at, row
    cdef int64_t key
    memset(part.ends, 0, (part.n_groups + 2) * sizeof(uint32_t))
    for i in range(rows.n if part.groups != NULL else 0):
        counts[part.groups[i] - part.first_group] += 1
    for i in range(1, part.n_groups):
        counts[i] += counts[i - 1]
    for i in range(rows.n):
        at = i
        if part.groups != NULL:
            at = cursors[part.groups[i] - part.first_group]
            cursors[part.groups[i] - part.first_group] = at + 1
        if item is Loaded:
            items[at] = Loaded(bits_at(rows, i), i)
        else:
            items[at] = (bits_at(rows, i) - part.low) << part.row_bits | i
    part.ends[part.n_groups] = rows.n
    for i in range(part.n_groups):
        at = part.ends[i]
        sort(items + at, <item*>scratch.spare, part.ends[i + 1] - at, scratch.bins)
    for i in range(rows.n):
        if item is Loaded:
            key, row = items[i].key, <Py_ssize_t>items[i].load
        else:
            key = (items[i] >> part.row_bits) + part.low
            row = items[i] & ((1LL << part.row_bits) - 1)
        key = in_order32(~<int32_t>key) if rows.narrow else from_key(key, type)
        write_entry(rows, i, key, tags[row], weights[row])


cdef class Sorter:
    cdef readonly Py_ssize_t n_ranges
    cdef readonly int64_t[::1] starts, stops  # of the entries of each range
    cdef object entries
    cdef Entries table
    cdef Type type
    cdef Map map
    cdef Py_ssize_t n_groups
    cdef uint32_t[:, ::1] lines  # by group: its first range and its share, in 65536ths
    cdef uint16_t[::1] ranges, groups  # of each row: before it is scattered, and after
    cdef int64_t[:, ::1] cursors  # by piece and range

    def __cinit__(
        self, entries, scores, const int64_t[::1] sizes, Py_ssize_t n_ranges, Py_ssize_t n_pieces
    ):
        cdef Reader reader
        cdef Py_ssize_t row = 0, n = len(scores)
        self.entries, self.table = entries, entries_of(entries, entries.offsets)
        self.n_groups, self.n_ranges = sizes.shape[0], min(n_ranges, MAX_RANGES, max(1, n // 16))
        if not 0 < self.n_groups <= MAX_GROUPS or n_ranges < 1 or not 0 < n == np.sum(sizes):
            raise IndexError("need a sample, and its rows in each of at most 65,536 groups")
        attach(&reader, scores, n)
        self.type = reader.type
        if (self.type == F32) != self.table.narrow:
            raise TypeError("entries have float32 scores only if the rows have")
        cdef int64_t[::1] keys = np.empty(5 * n, np.int64)
        if self.n_ranges > 1:
            with nogil:
                while row < n:
                    read_keys(&reader, row, block_size(row, n), &keys[row])
                    row += BLOCK
                sort(&keys[0], &keys[n], n, <uint32_t*>&keys[2 * n])
                fit_map(&self.map, &keys[0], n, self.n_ranges)
        shares = np.multiply(sizes, 65535) // n
        firsts = self.n_ranges * (shares.cumsum() - shares)
        self.lines = np.column_stack([firsts, shares]).astype(np.uint32)
        self.ranges = np.zeros(self.table.n + 1, np.uint16)
        self.groups = np.empty(self.table.n + 1 if self.n_groups > 1 else 1, np.uint16)
        self.cursors = np.zeros((n_pieces, self.n_ranges), np.int64)
        self.starts, self.stops = np.zeros((2, self.n_ranges + 1), np.int64)

    cdef int open(
        self, Reader* scores, Grouping* grouping, Py_ssize_t piece, Py_ssize_t first, rows, codes
    ) except -1:
        cdef Py_ssize_t n = len(rows.scores)
        attach(scores, rows.scores, n)
        attach_codes(grouping, codes, n)
        if not (0 <= piece < self.cursors.shape[0] and 0 <= first <= self.table.n - n):
            raise IndexError("no such piece, or no room for its rows")
        if scores.type != self.type or grouping.n_groups != self.n_groups:
            raise TypeError("all batches need one type of scores, and the same groups")
        return 0

    def count(self, Py_ssize_t piece, Py_ssize_t first, rows, codes):
        cdef Reader scores
        cdef Grouping grouping
        cdef int64_t[BLOCK] keys
        cdef uint32_t[BLOCK] bands
        cdef const int64_t* g
        cdef Py_ssize_t i, n, row = 0, stop = len(rows.scores)
        self.open(&scores, &grouping, piece, first, rows, codes)
        cdef const uint32_t* lines = &self.lines[0, 0]
        cdef int64_t* counts = &self.cursors[piece, 0]
        cdef uint16_t* ranges = &self.ranges[first]
        with nogil:
            while row < stop:
                n = block_size(row, stop)
                read_keys(&scores, row, n, keys)
                choose_bands(&self.map, keys, self.table.narrow, bands, n)
                g = read_codes(&grouping, row, n)
                for i in range(n if grouping.n_groups > 1 else 0):
                    bands[i] = (lines[2 * g[i]] + bands[i] * lines[2 * g[i] + 1]) >> 16
                for i in range(n):
                    ranges[row + i] = bands[i]
                    counts[bands[i]] += 1
                row += n
        check_codes(&grouping)

    def plan(self):
        counts = np.asarray(self.cursors)
        limits = ends_by_piece(counts)
        self.cursors = limits - counts
        self.starts = np.append(np.int64(0), limits[len(limits) - 1])
        if self.starts[self.n_ranges] != self.table.n:
            raise IndexError("each row must be counted once")

    def fill(self, Py_ssize_t piece, Py_ssize_t first, rows, codes):
        cdef Reader labels, scores, weights
        cdef Grouping grouping
        cdef int64_t[BLOCK] keys
        cdef const int64_t* tags
        cdef const int64_t* g
        cdef const double* w
        cdef Entries table = self.table
        cdef Py_ssize_t i, n, at, row = 0, stop = len(rows.scores)
        self.open(&scores, &grouping, piece, first, rows, codes)
        attach(&labels, rows.positive, stop)
        attach(&weights, rows.weights, stop)
        cdef int64_t* cursors = &self.cursors[piece, 0]
        cdef const uint16_t* ranges = &self.ranges[first]
        cdef uint16_t* groups = &self.groups[0] if self.n_groups > 1 else NULL
        with nogil:
            while row < stop:
                n = block_size(row, stop)
                read_keys(&scores, row, n, keys)
                tags, w = read_labels(&labels, row, n), read_weights(&weights, row, n)
                g = read_codes(&grouping, row, n)
                for i in range(n):
                    at = cursors[ranges[row + i]]
                    if at >= table.n:
                        raise IndexError("the rows are not those that were counted")
                    cursors[ranges[row + i]] = at + 1
                    write_entry(table, at, keys[i], tags[i], 1 if w == NULL else w[i])
                    prefetch(table.weights + at, 64)
                    prefetch(table.scores, (at << (3 - table.narrow)) + 64)
                    if groups != NULL:
                        groups[at] = g[i]
                row += n
        check_codes(&grouping)

    cdef Range range_at(self, Py_ssize_t start, Py_ssize_t stop, uint32_t* ends) noexcept nogil:
        """Where a key and a row's number do not fit in one word, `row_bits` is -1."""
        cdef Range part = Range(between(self.table, start, stop), NULL, 0, 1, INT64_MAX, 0, ends)
        cdef int64_t high = INT64_MIN
        cdef uint16_t least = 65535, most = 0
        cdef Py_ssize_t i
        for i in range(part.rows.n):
            part.low, high = min(part.low, bits_at(part.rows, i)), max(high, bits_at(part.rows, i))
        part.row_bits = bit_length(part.rows.n)
        if bit_length(<uint64_t>high - <uint64_t>part.low) + part.row_bits > 63:
            part.row_bits = -1
        if self.n_groups > 1:
            for i in range(start, stop):
                least, most = min(least, self.groups[i]), max(most, self.groups[i])
            part.first_group, part.n_groups = least, most - least + 1
            part.groups = &self.groups[start] if most > least else NULL
        return part

    def sort(self, indices):
        cdef Scratch scratch
        cdef Range part
        cdef Py_ssize_t index, group, start, stop, n, kept
        cdef uint32_t[::1] ends = np.empty(MAX_GROUPS + 2, np.uint32)
        cdef int64_t[::1] lengths = np.zeros(self.n_groups, np.int64)
        memset(&scratch, 0, sizeof(Scratch))
        try:
            for index in indices:
                if not 0 <= index < self.n_ranges:
                    raise IndexError("no such range")
                start, stop = self.starts[index], self.starts[index + 1]
                self.stops[index] = start
                if start == stop:
                    continue
                if not reserve(&scratch, stop - start):
                    raise MemoryError("no room to sort the scores")
                with nogil:
                    part, kept = self.range_at(start, stop, &ends[0]), 0
                    if part.row_bits < 0:
                        sort_range(<Loaded*>scratch.items, part, &scratch, self.type)
                    else:
                        sort_range(<int64_t*>scratch.items, part, &scratch, self.type)
                    for group in range(part.n_groups):
                        n = collapse(
                            between(part.rows, ends[group], ends[group + 1]),
                            between(part.rows, kept, part.rows.n),
                        )
                        lengths[part.first_group + group] += n
                        kept += n
                self.stops[index] += kept
        finally:
            free(scratch.items)
        return np.asarray(lengths)

"""Sorts rows by group, and within each by score.

Rows are first scattered into ranges of neighbouring groups that fit the cache. There each class of
each group is sorted alone. Every step is stable, so no result depends on the number of pieces.
"""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from fastmetrics._kernels.band cimport Scratch, add_ranks, merge_classes, reserve
from fastmetrics._kernels.codes cimport Grouping, attach_codes, check_codes, read_codes
from fastmetrics._kernels.intrinsics cimport prefetch, rank4
from fastmetrics._kernels.keys cimport from_key, read_keys, read_retrieved_keys
from fastmetrics._kernels.reader cimport (
    BLOCK, F64, Ahead, Reader, Type, ahead_of, any_bits, attach, block_size, fetch, read_labels,
    read_weights,
)
from fastmetrics._kernels.sorting cimport Loaded, item, sort

import numpy as np

from fastmetrics._kernels.layout import ends_by_piece
from fastmetrics._kernels.status import BadRows, NotBinary

cnp.import_array()

cdef enum:
    RANGE_ROWS = 32768
    MAX_RANGES = 512
    FEW_ITEMS = 32
    MAX_SHIFT = 15  # a group's place in its range, and a class, share 16 bits

cdef struct Range:  # its rows, and where its results go
    int64_t* keys  # the curves' scores replace them
    const uint16_t* tags
    const double* loads
    Py_ssize_t n_rows, n_groups
    bint weighted
    uint32_t* ends


cdef inline item* sort_range(item* items, Range part, Scratch* scratch) noexcept nogil:
    """Sort each class of each group. That of tag t then runs from ends[t] to ends[t + 1]."""
    cdef uint32_t* counts = part.ends + 2
    cdef uint32_t* cursors = part.ends + 1
    cdef uint32_t total = 0
    cdef Py_ssize_t i, n_tags = 2 * part.n_groups
    memset(part.ends, 0, (n_tags + 2) * sizeof(uint32_t))
    for i in range(part.n_rows):
        counts[part.tags[i]] += not part.weighted or part.loads[i] != 0
    for i in range(n_tags):
        total += counts[i]
        counts[i] = total
    for i in range(part.n_rows):
        if item is Loaded:
            if part.weighted and part.loads[i] == 0:
                continue
            items[cursors[part.tags[i]]] = Loaded(part.keys[i], part.loads[i])
        else:
            items[cursors[part.tags[i]]] = part.keys[i]
        cursors[part.tags[i]] += 1
    for i in range(n_tags):
        total = part.ends[i + 1] - part.ends[i]
        sort(items + part.ends[i], <item*>scratch.spare, total, scratch.bins)
    return items


cdef inline Py_ssize_t merge_range(
    item* items, Range part, Scratch* scratch, int64_t* lengths
) noexcept nogil:
    """Write the curves of the groups into the scratch, one after the other."""
    cdef const uint32_t* ends = part.ends
    cdef Py_ssize_t group, at = 0
    sort_range(items, part, scratch)
    for group in range(part.n_groups):
        lengths[group] = merge_classes(
            items + ends[0], ends[1] - ends[0], ends[2] - ends[1],
            part.keys + at, scratch.pos + at, scratch.neg + at,
        )
        at += lengths[group]
        ends += 2
    return at


cdef inline void sort_few(int64_t* items, Py_ssize_t n) noexcept nogil:
    """Put each item at its rank, with no branch on any."""
    cdef int64_t[FEW_ITEMS + 4] given
    cdef int64_t rank, top = INT64_MIN
    cdef Py_ssize_t i, j
    for i in range(n):
        given[i], items[i] = items[i], INT64_MIN
    for i in range(4):
        given[n + i] = INT64_MAX
    for i in range(n):
        rank = 0
        for j in range((n + 3) // 4):
            rank += rank4(&given[4 * j], given[i])
        items[rank] = given[i]
    for i in range(n):  # equal items took one place, and left the next ones empty
        top = items[i] = max(top, items[i])


cdef inline Py_ssize_t pack_range(
    Range part, Scratch* scratch, int64_t* lengths, uint8_t* pos, uint8_t* neg
) noexcept nogil:
    """Do as `merge_range` with one sort for each group, the class being a key's lowest bit.

    Returns -1, with the range as it was, if the keys need all 64 bits or a count passes a byte.
    """
    cdef int64_t* items = <int64_t*>scratch.items
    cdef int64_t* keys = scratch.keys
    cdef uint32_t* counts = part.ends + 2
    cdef uint32_t* cursors = part.ends + 1
    cdef int64_t key, previous, same, n_pos = 0, n_neg = 0, seen = 0
    cdef int64_t low = INT64_MAX, high = INT64_MIN
    cdef Py_ssize_t i, group, start, n, total = 0, last = -1
    for i in range(part.n_rows):
        low, high = min(low, part.keys[i]), max(high, part.keys[i])
    if part.n_rows and high - low < 0:
        return -1
    memset(part.ends, 0, (part.n_groups + 2) * sizeof(uint32_t))
    for i in range(part.n_rows):
        counts[part.tags[i] >> 1] += 1
    for i in range(part.n_groups):
        total += counts[i]
        counts[i] = total
    for i in range(part.n_rows):
        group = part.tags[i] >> 1
        items[cursors[group]] = (2 * (part.keys[i] - low) + (part.tags[i] & 1)) ^ INT64_MIN
        cursors[group] += 1
    for group in range(part.n_groups):
        start, n = part.ends[group], part.ends[group + 1] - part.ends[group]
        if n <= FEW_ITEMS:
            sort_few(items + start, n)
        else:
            sort(items + start, <int64_t*>scratch.spare, n, scratch.bins)
        total, previous = last, -1
        for i in range(start, start + n):
            key = <uint64_t>(items[i] ^ INT64_MIN) >> 1
            same = -<int64_t>(key == previous)
            n_pos, n_neg = (n_pos & same) + (items[i] & 1), (n_neg & same) + (~items[i] & 1)
            last += 1 + same
            keys[last], pos[last], neg[last] = key + low, n_pos, n_neg
            previous = key
            seen |= n_pos | n_neg
        lengths[group] = last - total
    if seen > 255:
        return -1
    memcpy(part.keys, keys, (last + 1) * sizeof(int64_t))
    return last + 1


cdef inline bint write_bytes(const double* counts, Py_ssize_t n, uint8_t* out) noexcept nogil:
    cdef int count, seen = 0
    cdef Py_ssize_t i
    for i in range(n):
        count = <int>min(counts[i], 256.0)
        out[i] = count
        seen |= count
    return seen < 256


cdef class Ranges:
    cdef readonly Py_ssize_t n_pieces, n_ranges
    cdef readonly object keys, starts
    cdef readonly int shift
    cdef readonly uint16_t[::1] tags
    cdef readonly double[::1] loads
    cdef object labels, scores, weights, codes
    cdef Py_ssize_t n_rows, n_groups
    cdef bint loaded, allows_unretrieved
    cdef readonly Type type
    cdef int64_t[::1] all_keys, edges
    cdef int64_t[:, ::1] cursors, limits  # by piece and range

    def __cinit__(
        self, labels, scores, weights, codes, bint numbered, Py_ssize_t n_pieces,
        bint allows_unretrieved,
    ):
        cdef Reader reader
        reader.type = F64
        attach(&reader, scores, 1)
        self.labels, self.scores, self.weights, self.codes = labels, scores, weights, codes
        self.n_rows, self.n_groups, self.n_pieces = len(scores), codes.n_groups, n_pieces
        self.type, self.loaded = reader.type, numbered or weights is not None
        self.allows_unretrieved = allows_unretrieved
        cdef Py_ssize_t wanted = max(1, min(self.n_rows // RANGE_ROWS, <Py_ssize_t>MAX_RANGES))
        while (self.n_groups - 1) >> self.shift >= wanted and self.shift < MAX_SHIFT:
            self.shift += 1
        self.n_ranges = ((self.n_groups - 1) >> self.shift) + 1
        self.all_keys = self.keys = np.empty(self.n_rows, np.int64)
        self.tags = np.empty(self.n_rows, np.uint16)
        self.loads = np.empty(self.n_rows if self.loaded else 1)
        self.cursors = np.zeros((n_pieces, self.n_ranges), np.int64)

    def count(self, Py_ssize_t piece):
        cdef Grouping grouping
        cdef const int64_t* g
        cdef Ahead ahead
        cdef int shift = self.shift
        cdef Py_ssize_t i, n, row = self.first_row(piece), stop = self.first_row(piece + 1)
        attach_codes(&grouping, self.codes, stop)
        cdef int64_t[::1] counts = np.zeros(self.n_ranges, np.int64)
        with nogil:
            while row < stop:
                n = block_size(row, stop)
                g, ahead = read_codes(&grouping, row, n), ahead_of(&grouping.reader, row)
                for i in range(n):
                    fetch(ahead, i)
                    counts[g[i] >> shift] += 1
                row += n
        check_codes(&grouping)
        self.cursors[piece, :] = counts

    cdef Py_ssize_t first_row(self, Py_ssize_t piece) except -1:
        if not 0 <= piece <= self.n_pieces:
            raise IndexError("no such piece")
        return self.n_rows * piece // self.n_pieces

    def plan(self):
        counts = np.asarray(self.cursors)
        limits = ends_by_piece(counts)
        self.cursors, self.limits = limits - counts, limits
        self.edges = self.starts = np.append(0, limits[self.n_pieces - 1])

    def fill(self, Py_ssize_t piece):
        cdef Reader labels, scores, weights
        cdef Grouping grouping
        cdef int64_t[BLOCK] block
        cdef const int64_t* classes
        cdef const int64_t* g
        cdef const double* w
        cdef Ahead next_labels, next_scores, next_codes
        cdef int shift = self.shift
        cdef bint loaded = self.loaded, binary = True, planned = True
        cdef Py_ssize_t i, n, at, row = self.first_row(piece), stop = self.first_row(piece + 1)
        if self.starts is None:
            raise IndexError("rows are counted before they are filled in")
        cdef int64_t[::1] own = np.array(self.cursors[piece])
        cdef int64_t* cursors = &own[0]
        cdef const int64_t* limits = &self.limits[piece, 0]
        cdef int64_t* keys = &self.all_keys[0]
        cdef uint16_t* tags = &self.tags[0]
        cdef double* loads = &self.loads[0]
        attach(&labels, self.labels, stop)
        attach(&scores, self.scores, stop)
        attach(&weights, self.weights, stop)
        attach_codes(&grouping, self.codes, stop)
        with nogil:
            while row < stop and binary and planned:
                n = block_size(row, stop)
                classes, w = read_labels(&labels, row, n), read_weights(&weights, row, n)
                binary = any_bits(classes, n) <= 1
                g = read_codes(&grouping, row, n)
                if self.allows_unretrieved:
                    read_retrieved_keys(&scores, row, n, block)
                else:
                    read_keys(&scores, row, n, block)
                next_labels, next_scores = ahead_of(&labels, row), ahead_of(&scores, row)
                next_codes = ahead_of(&grouping.reader, row)
                for i in range(n):
                    if i % 8 == 0:
                        fetch(next_labels, i)
                        fetch(next_scores, i)
                        fetch(next_codes, i)
                    at = cursors[g[i] >> shift]
                    if at == limits[g[i] >> shift]:
                        planned = False
                        break
                    cursors[g[i] >> shift] = at + 1
                    keys[at] = block[i]
                    tags[at] = 2 * (g[i] & ((1 << shift) - 1)) + (classes[i] & 1)
                    prefetch(keys + at, 64)
                    prefetch(tags + at, 64)
                    if loaded:
                        loads[at] = row + i if w == NULL else w[i]
                        prefetch(loads + at, 64)
                row += n
        if labels.bad or scores.bad or weights.bad:
            raise BadRows
        if not binary:
            raise NotBinary
        if not planned:
            raise RuntimeError("the keys of the groups changed while they were read")

    cdef Range open(self, Py_ssize_t index, Scratch* scratch, uint32_t[::1] ends) except *:
        if self.starts is None or not 0 <= index < self.n_ranges:
            raise IndexError("no such range")
        cdef Py_ssize_t start = self.edges[index], n_rows = self.edges[index + 1] - start
        if not reserve(scratch, n_rows):
            raise MemoryError("no room to sort the scores")
        return Range(
            &self.all_keys[0] + start, &self.tags[0] + start, &self.loads[0] + start * self.loaded,
            n_rows, min(1 << self.shift, self.n_groups - (index << self.shift)),
            self.weights is not None, &ends[0],
        )

    def write_curves(self, indices, int64_t[::1] lengths, uint8_t[:, ::1] few, double[:, ::1] many):
        cdef Scratch scratch
        cdef Range part
        cdef Py_ssize_t i, n, index, start
        cdef int64_t* own
        cdef Type type = self.type
        cdef bint fits
        cdef list written = []
        if lengths.shape[0] != self.n_groups or min(few.shape[0], many.shape[0]) != 2 or (
            min(few.shape[1], many.shape[1]) <= self.n_rows
        ):
            raise IndexError("no room for the curves")
        ends = np.empty((2 << self.shift) + 2, np.uint32)
        memset(&scratch, 0, sizeof(Scratch))
        try:
            for index in indices:
                part, start = self.open(index, &scratch, ends), self.edges[index]
                own = &lengths[index << self.shift]
                with nogil:
                    n = -1
                    if not self.loaded:
                        n = pack_range(part, &scratch, own, &few[0, start], &few[1, start])
                    fits = n >= 0
                    if self.loaded:
                        n = merge_range(<Loaded*>scratch.items, part, &scratch, own)
                    elif not fits:
                        n = merge_range(<int64_t*>scratch.items, part, &scratch, own)
                        fits = (
                            write_bytes(scratch.pos, n, &few[0, start])
                            and write_bytes(scratch.neg, n, &few[1, start])
                        )
                    for i in range(n):
                        part.keys[i] = from_key(part.keys[i], type)
                    for i in range(0 if fits else n):
                        many[0, start + i], many[1, start + i] = scratch.pos[i], scratch.neg[i]
                written.append((index, start, start + n, fits))
        finally:
            free(scratch.items)
        return written

    def write_order(self, indices, int64_t[::1] lengths):
        cdef Scratch scratch
        cdef Range part
        cdef Py_ssize_t i, index
        cdef Loaded* items
        if not self.loaded or self.weights is not None or lengths.shape[0] != self.n_groups:
            raise TypeError("an order needs numbered rows, and room for the length of each group")
        ends = np.empty((2 << self.shift) + 2, np.uint32)
        memset(&scratch, 0, sizeof(Scratch))
        try:
            for index in indices:
                part = self.open(index, &scratch, ends)
                with nogil:
                    items = sort_range(<Loaded*>scratch.items, part, &scratch)
                    for i in range(part.n_rows):
                        part.keys[i] = from_key(items[i].key, self.type)
                        (<double*>part.loads)[i] = items[i].load
                    for i in range(part.n_groups):
                        lengths[(index << self.shift) + i] = part.ends[2 * i + 2] - part.ends[2 * i]
        finally:
            free(scratch.items)

    def add_ranks(self, indices, double[::1] ranks, double sign, double[::1] twice_ordered):
        cdef Scratch scratch
        cdef Range part
        cdef Py_ssize_t group, index, n_neg, n_pos
        cdef Loaded* items
        cdef Loaded* neg
        if not self.loaded or self.weights is not None:
            raise TypeError("ranks need numbered rows")
        if ranks.shape[0] != self.n_rows or twice_ordered.shape[0] != self.n_groups:
            raise IndexError("no room for the ranks")
        ends = np.empty((2 << self.shift) + 2, np.uint32)
        memset(&scratch, 0, sizeof(Scratch))
        try:
            for index in indices:
                part = self.open(index, &scratch, ends)
                with nogil:
                    items = sort_range(<Loaded*>scratch.items, part, &scratch)
                    for group in range(part.n_groups):
                        neg = items + part.ends[2 * group]
                        n_neg = part.ends[2 * group + 1] - part.ends[2 * group]
                        n_pos = part.ends[2 * group + 2] - part.ends[2 * group + 1]
                        twice_ordered[(index << self.shift) + group] = add_ranks(
                            neg, n_neg, neg + n_neg, n_pos, 0, sign, &ranks[0]
                        )
                        add_ranks(neg + n_neg, n_pos, neg, n_neg, 0, sign, &ranks[0])
        finally:
            free(scratch.items)

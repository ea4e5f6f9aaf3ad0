"""The sweep over every threshold: partition the rows by score, then visit each band.

Labels must be 0 or 1. Threads share one `Bands`: each fills its own piece of the rows, and then
takes batches of bands from a common queue.

What always holds:

- Keys ascend as scores descend, and a key's band never falls as the key rises. So equal scores
  meet in one band, and the bands in order are the curve in order.
- The map from keys to bands comes from a sample at fixed rows. A poor one costs only time.
- A band holds its rows in their first order, and sorting is stable. So weights add in one order,
  whatever the number of pieces.
- After `close`, ``above[2 * b + c]`` counts the rows of class c in the bands before b. That is
  all that a band needs to know of the others, so bands can be visited in any order.
- A row of weight zero is in no band.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from fastmetrics._kernels.areas cimport Pairs, area_of, sum_precisions, weigh_pairs
from fastmetrics._kernels.band cimport (
    Scratch, add_ranks, around_positives, count_pairs, count_runs, merge_classes, reserve,
    sort_classes, steps_of_recall,
)
from fastmetrics._kernels.coder cimport (
    Coder, coded_values, coder_free, coder_init, encode, new_vector, scramble,
)
from fastmetrics._kernels.keys cimport from_key, read_keys
from fastmetrics._kernels.partition cimport (
    PAGE, List, Map, Pages, fill_piece, fit_map, list_size,
)
from fastmetrics._kernels.reader cimport (
    BLOCK, F32, Ahead, Reader, Type, ahead_of, any_bits, attach, block_size, fetch, read_labels,
    read_weights,
)
from fastmetrics._kernels.sorting cimport Loaded, item, sort

import numpy as np

from fastmetrics._kernels.layout import dtype_of
from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef enum:
    ONE_BAND = 4096  # rows that are not worth a sample
    BAND_ROWS = 32768
    MAX_BANDS = 1024
    BATCH = 4  # bands that a thread takes at a time

cdef enum Job:
    AREA, PRECISION, CURVE, RANKS, ORDER

cdef struct Findings:  # what a visit to one band leaves
    double positives, negatives, area
    double total  # of precisions or of ranks
    int64_t start, size  # where its part of the curve was written
    int64_t in_bytes

cdef dict JOBS = {
    "area": AREA, "precision": PRECISION, "curve": CURVE, "ranks": RANKS, "order": ORDER,
}

FINDINGS = dtype_of(Findings(0, 0, 0, 0, 0, 0, 0))


cdef class Bands:
    cdef readonly Py_ssize_t n_bands, n_pieces, n_batches
    cdef readonly bint few_scores
    cdef object labels, scores, weights, memory
    cdef Py_ssize_t n_rows
    cdef bint loaded, filled
    cdef Type type
    cdef Map* map
    cdef Pages pages
    cdef Py_ssize_t* above  # rows in earlier bands, by band and class

    def __cinit__(self, labels, scores, weights, bint numbered, Py_ssize_t n_threads):
        cdef Reader reader
        attach(&reader, scores, 0)
        self.labels, self.scores, self.weights = labels, scores, weights
        self.type, self.loaded = reader.type, numbered or weights is not None
        self.n_rows = len(scores)
        self.n_bands = 1
        if self.n_rows > ONE_BAND:
            self.n_bands = min(max(self.n_rows // BAND_ROWS, 16), MAX_BANDS)
        self.n_batches = (self.n_bands + BATCH - 1) // BATCH
        # Each list of each piece may waste a page: hold that to an eighth of the rows.
        self.n_pieces = max(1, min(n_threads, self.n_rows // (16 * PAGE * self.n_bands)))
        self.allocate()
        if self.n_bands > 1:
            self.sample(&reader)

    def __dealloc__(self):
        free(self.pages.lists)
        free(self.map)

    cdef int allocate(self) except -1:
        cdef Py_ssize_t n_lists = 2 * self.n_bands, all_lists = self.n_pieces * n_lists
        cdef Py_ssize_t n_pages = self.first_page(self.n_pieces)
        # NumPy asks the OS for huge pages, which makes the first touch several times cheaper.
        self.pages.narrow = self.type == F32 and not self.loaded
        cdef Py_ssize_t words = PAGE // 2 if self.pages.narrow else PAGE * (1 + self.loaded)
        self.memory = new_vector(n_pages * words, cnp.NPY_INT64)
        self.pages.pool = cnp.PyArray_DATA(self.memory)
        self.pages.n_pieces, self.pages.n_lists = self.n_pieces, n_lists
        self.pages.lists = <List*>calloc(3 * all_lists + n_pages + n_lists + 2, sizeof(Py_ssize_t))
        self.map = <Map*>malloc(sizeof(Map))
        if self.pages.lists == NULL or self.map == NULL:
            raise MemoryError("no room to partition the scores")
        self.pages.cursors = <Py_ssize_t*>(self.pages.lists + all_lists)
        self.pages.next_page = self.pages.cursors + all_lists
        self.above = self.pages.next_page + n_pages
        self.map.low = self.map.high = self.map.zoom = 0  # everything goes to the first band
        self.map.lines[0].base = self.map.lines[0].slope = 0
        return 0

    cdef Py_ssize_t first_row(self, Py_ssize_t piece) noexcept nogil:
        return self.n_rows * piece // self.n_pieces

    cdef Py_ssize_t first_page(self, Py_ssize_t piece) noexcept nogil:
        return self.first_row(piece) // PAGE + piece * (2 * self.n_bands + 1)

    cdef int sample(self, Reader* scores) except -1:
        """One row from each stretch, at a scrambled offset that no period in the data can match."""
        cdef Py_ssize_t i, distinct = 1, n = max(32 * self.n_bands, min(self.n_rows // 64, 2048))
        cdef Py_ssize_t row, stretch = self.n_rows // n
        cdef int64_t* keys = <int64_t*>malloc(5 * n * sizeof(int64_t))
        if keys == NULL:
            raise MemoryError("no room to sample the scores")
        with nogil:
            for i in range(n):
                row = i * stretch + (scramble(scramble(i)) >> 24) % stretch
                read_keys(scores, row, 1, keys + i)
            sort(keys, keys + n, n, <uint32_t*>(keys + 2 * n))
            for i in range(1, n):
                distinct += keys[i] != keys[i - 1]
            self.few_scores = 5 * distinct <= 2 * n
            fit_map(self.map, keys, n, self.n_bands)
        free(keys)
        return 0

    def fill(self, Py_ssize_t piece):
        cdef Reader labels, scores, weights
        cdef Py_ssize_t start = self.first_row(piece), stop = self.first_row(piece + 1)
        cdef bint binary
        if not 0 <= piece < self.n_pieces:
            raise IndexError("no such piece")
        attach(&labels, self.labels, stop)
        attach(&scores, self.scores, stop)
        attach(&weights, self.weights, stop)
        with nogil:
            if self.loaded:
                binary = fill_piece(
                    <Loaded*>self.pages.pool, &self.pages, self.map, piece, self.first_page(piece),
                    &labels, &scores, &weights, start, stop,
                )
            else:
                binary = fill_piece(
                    <int64_t*>self.pages.pool, &self.pages, self.map, piece, self.first_page(piece),
                    &labels, &scores, &weights, start, stop,
                )
        if labels.bad or scores.bad or weights.bad:
            raise BadRows
        return binary

    def close(self):
        cdef Py_ssize_t i
        for i in range(self.pages.n_lists):
            self.above[i + 2] = self.above[i] + list_size(&self.pages, i)
        self.filled = True
        return self.above[self.pages.n_lists], self.above[self.pages.n_lists + 1]

    def count_pairs(self, batches):
        cdef Scratch scratch
        cdef Py_ssize_t batch, band, n_neg, n_pos
        cdef uint64_t[BATCH] within
        cdef bint fits = True
        if self.loaded or not self.filled:
            raise TypeError("pairs are counted on filled bands without weights")
        memset(&scratch, 0, sizeof(Scratch))
        total = 0
        try:
            for batch in batches:
                with nogil:
                    for band in range(batch * BATCH, min((batch + 1) * BATCH, self.n_bands)):
                        n_neg, n_pos = self.size(2 * band), self.size(2 * band + 1)
                        fits = fits and reserve(&scratch, n_neg + n_pos)
                        if fits:
                            within[band % BATCH] = count_pairs(
                                &self.pages, band, n_neg, n_pos, &scratch
                            )
                if not fits:
                    raise MemoryError("no room to sort the scores")
                for band in range(batch * BATCH, min((batch + 1) * BATCH, self.n_bands)):
                    total += within[band % BATCH]  # in Python integers, which cannot overflow
                    if band:
                        total += <object>(2 * self.above[2 * band + 1]) * self.size(2 * band)
        finally:
            free(scratch.items)
        return total

    cdef inline Py_ssize_t size(self, Py_ssize_t list) noexcept nogil:
        return self.above[list + 2] - self.above[list]

    def visit(self, batches, str name, cnp.ndarray findings, outputs=(), double sign=1):
        cdef Job job = JOBS[name]
        cdef Findings* found = <Findings*>cnp.PyArray_DATA(findings)
        cdef Scratch scratch
        cdef Py_ssize_t i, batch, band
        cdef void* out[5]
        cdef bint fits = True
        if not self.filled or not cnp.PyArray_ISCARRAY(findings) or (
            <size_t>cnp.PyArray_NBYTES(findings) != self.n_bands * sizeof(Findings)
        ):
            raise IndexError("need filled bands, and a record of findings for each")
        if len(outputs) not in {CURVE: (3, 5), ORDER: (2,), RANKS: (1,)}.get(job, (0,)):
            raise IndexError("wrong number of output arrays")
        out[3] = out[4] = NULL
        for i in range(len(outputs)):
            size = self.n_rows * (8 if i < 3 else 1)
            if outputs[i].nbytes != size or not outputs[i].flags.carray:
                raise IndexError("an output array must have an entry for each row")
            out[i] = cnp.PyArray_DATA(outputs[i])
        memset(&scratch, 0, sizeof(Scratch))
        try:
            for batch in batches:
                with nogil:
                    for band in range(batch * BATCH, min((batch + 1) * BATCH, self.n_bands)):
                        fits = fits and reserve(
                            &scratch, self.size(2 * band) + self.size(2 * band + 1)
                        )
                        if fits and self.loaded:
                            visit_band(
                                <Loaded*>self.pages.pool, &self.pages, self.above, self.type,
                                band, job, &scratch, found + band, out, sign,
                            )
                        elif fits:
                            visit_band(
                                <int64_t*>self.pages.pool, &self.pages, self.above, self.type,
                                band, job, &scratch, found + band, out, sign,
                            )
                if not fits:
                    raise MemoryError("no room to sort the scores")
        finally:
            free(scratch.items)


cdef bint write_counts(
    const uint64_t* counts, Py_ssize_t n, void** out, Py_ssize_t start
) noexcept nogil:
    """Write those of `count_runs` as bytes if there are such outputs and all fit, and say so."""
    cdef uint64_t seen = 0
    cdef Py_ssize_t i
    cdef double* pos = <double*>out[1] + start
    cdef double* neg = <double*>out[2] + start
    cdef uint8_t* few_pos = <uint8_t*>out[3]
    cdef uint8_t* few_neg = <uint8_t*>out[4]
    for i in range(n if few_pos != NULL else 0):
        seen |= counts[i]
    if few_pos != NULL and not seen & 0xFFFFFF00FFFFFF00ULL:
        for i in range(n):
            few_pos[start + i], few_neg[start + i] = <uint8_t>(counts[i] >> 32), <uint8_t>counts[i]
        return True
    for i in range(n):
        pos[i], neg[i] = <int32_t>(counts[i] >> 32), <int32_t>counts[i]
    return False


cdef void weigh_band(const Scratch* scratch, Py_ssize_t n, Findings* found) noexcept nogil:
    cdef Pairs pairs = weigh_pairs(scratch.pos, scratch.neg, n)
    found.positives, found.negatives = pairs.positive, pairs.negative
    if pairs.positive and pairs.negative:
        found.area = area_of(pairs)


cdef void visit_band(
    item* pool, const Pages* pages, const Py_ssize_t* all_above, Type type, Py_ssize_t band,
    Job job, Scratch* scratch, Findings* found, void** out, double sign,
) noexcept nogil:
    cdef const Py_ssize_t* above = all_above + 2 * band
    cdef Py_ssize_t i, n, n_neg = above[2] - above[0], n_pos = above[3] - above[1]
    cdef Py_ssize_t start = above[0] + above[1]
    cdef int64_t* scores
    if job == PRECISION and n_pos == 0:
        return
    if job == PRECISION and item is not Loaded:
        n = steps_of_recall(pages, band, n_pos, scratch)
        if n >= 0:
            found.total = sum_precisions(scratch.pos, scratch.neg, n, above[1], above[0])
            return
    if job == CURVE and item is not Loaded:
        n = count_runs(pages, band, n_neg, n_pos, scratch, <int64_t*>out[0] + start, type)
        if n >= 0:
            found.start, found.size = start, n
            found.in_bytes = write_counts(<const uint64_t*>scratch.keys, n, out, start)
            return
    if job == AREA and item is Loaded and 0 < n_pos < n_neg:
        n = around_positives(pages, band, n_pos, scratch)
        if n >= 0:
            weigh_band(scratch, n, found)
            return
    cdef item* items = sort_classes(pool, pages, band, n_neg, n_pos, scratch)
    if job == RANKS:
        if item is Loaded:
            found.total = add_ranks(
                items, n_neg, items + n_neg, n_pos, above[1], sign, <double*>out[0]
            )
            add_ranks(items + n_neg, n_pos, items, n_neg, above[0], sign, <double*>out[0])
    elif job == ORDER:
        if item is Loaded:
            for i in range(n_neg + n_pos):
                (<int64_t*>out[0])[start + i] = from_key(items[i].key, type)
                (<double*>out[1])[start + i] = items[i].load
    elif job == CURVE:
        n = merge_classes(
            items, n_neg, n_pos, scratch.keys, <double*>out[1] + start, <double*>out[2] + start
        )
        scores = <int64_t*>out[0] + start
        for i in range(n):
            scores[i] = from_key(scratch.keys[i], type)
        found.start, found.size = start, n
    else:
        n = merge_classes(items, n_neg, n_pos, scratch.keys, scratch.pos, scratch.neg)
        if job == PRECISION:
            found.total = sum_precisions(scratch.pos, scratch.neg, n, above[1], above[0])
        else:
            weigh_band(scratch, n, found)


def count_scores(
    y_true, y_score, sample_weight, Py_ssize_t limit, Py_ssize_t start, Py_ssize_t stop
):
    cdef Reader labels, scores, weights
    cdef Coder coder
    cdef Ahead next_labels, next_scores
    cdef int64_t[BLOCK] codes
    cdef const int64_t* classes
    cdef const double* w
    cdef Py_ssize_t i, n, row = start
    attach(&labels, y_true, stop)
    attach(&scores, y_score, stop)
    attach(&weights, sample_weight, stop)
    table = np.zeros((limit + BLOCK, 2))
    cdef double[:, ::1] sums = table
    coder_init(&coder)
    try:
        with nogil:
            while row < stop and coder.size <= limit:
                n = block_size(row, stop)
                classes, w = read_labels(&labels, row, n), read_weights(&weights, row, n)
                if any_bits(classes, n) > 1:
                    break
                read_keys(&scores, row, n, codes)
                encode(&coder, codes, codes, n)
                next_labels, next_scores = ahead_of(&labels, row), ahead_of(&scores, row)
                for i in range(n):
                    fetch(next_labels, i)
                    fetch(next_scores, i)
                    sums[codes[i], classes[i] & 1] += 1 if w == NULL else w[i]
                row += n
            for i in range(coder.size):
                coder.values[i] = from_key(coder.values[i], scores.type)
        if labels.bad or scores.bad or weights.bad:
            raise BadRows
        return (coded_values(&coder), table[:coder.size].copy()) if row == stop else None
    finally:
        coder_free(&coder)

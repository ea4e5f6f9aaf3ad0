"""Counts (true, predicted) pairs of labels in one pass.

Labels 0 and 1 need only three vector sums. Other labels are paired into a key, and a counter adds
up the weight of each key: in an array while the keys are small, in a hash table beyond that.
"""

cimport numpy as cnp
from libc.math cimport signbit, sqrt
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

from fastmetrics._kernels.coder cimport (
    Coder, coded_values, coder_free, coder_init, encode, new_vector,
)
from fastmetrics._kernels.decisions cimport read_decisions
from fastmetrics._kernels.intrinsics cimport bit_length, prefetch
from fastmetrics._kernels.reader cimport (
    BLOCK, F16, Ahead, Reader, ahead_of, any_bits, attach, block_size, fetch, read_labels,
    read_raw, read_weights,
)

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef enum:
    SIDE = 32

ctypedef fused word:
    uint8_t
    uint32_t
    uint64_t

cdef struct Ones:
    int64_t true, pred, both

cdef struct Sums:
    double* cells  # -0.0 marks a cell that no row has reached; adding even 0.0 clears the sign
    Py_ssize_t size

cdef struct Counter:
    Sums direct, hashed
    Coder keys
    uint64_t direct_limit
    bint failed


cdef inline bint add_ones(Ones* ones, const word* t, const word* p, Py_ssize_t n) noexcept nogil:
    """Count a block of labels, and say whether all were 0 or 1."""
    cdef word seen = 0, true = 0, pred = 0, both = 0
    cdef Py_ssize_t i
    for i in range(n):
        seen |= t[i] | p[i]
        true += t[i]
        pred += p[i]
        both += t[i] & p[i]
    ones.true += true
    ones.pred += pred
    ones.both += both
    return seen <= 1


cdef inline bint add_bytes(
    Ones* ones, const uint8_t* t, const uint8_t* p, Py_ssize_t n
) noexcept nogil:
    """As `add_ones`, with eight labels to a word: 64 words cannot overflow a byte."""
    cdef uint64_t seen = 0, true = 0, pred = 0, both = 0
    cdef const uint64_t* t8 = <const uint64_t*>t
    cdef const uint64_t* p8 = <const uint64_t*>p
    cdef Py_ssize_t i
    for i in range(n // 8):
        seen |= t8[i] | p8[i]
        true += t8[i]
        pred += p8[i]
        both += t8[i] & p8[i]
    ones.true += byte_sum(true)
    ones.pred += byte_sum(pred)
    ones.both += byte_sum(both)
    i = n - n % 8
    return add_ones(ones, t + i, p + i, n - i) and seen & ~0x0101010101010101ULL == 0


cdef inline uint16_t byte_sum(uint64_t x) noexcept nogil:
    x = (x & 0x00FF00FF00FF00FFULL) + ((x >> 8) & 0x00FF00FF00FF00FFULL)
    return (x * 0x0001000100010001ULL) >> 48


cdef inline void add_weights(
    double* cells, const int64_t* t, const int64_t* p, const double* w, Py_ssize_t n
) noexcept nogil:
    cdef double[4][4] lanes  # four tables, so that a run of one cell does not wait on itself
    cdef Py_ssize_t i
    memset(lanes, 0, sizeof(lanes))
    for i in range(n):
        prefetch(t + i, 8 * BLOCK)
        prefetch(p + i, 8 * BLOCK)
        prefetch(w + i, 8 * BLOCK)
        lanes[i & 3][(2 * t[i] + p[i]) & 3] += w[i]
    for i in range(4):
        cells[i] += (lanes[0][i] + lanes[1][i]) + (lanes[2][i] + lanes[3][i])


def count_binary(y_true, y_pred, weights, Py_ssize_t start, Py_ssize_t stop, threshold=None):
    cdef bint is_cut = threshold is not None
    cdef double cut = threshold if is_cut else 0
    cdef int64_t[BLOCK] decisions
    cdef Reader true, pred, weight
    cdef Ones ones = Ones(0, 0, 0)
    cdef double[4] cells = [0, 0, 0, 0]
    cdef const void* t
    cdef const void* p
    cdef Py_ssize_t n, row = start, width = 0
    cdef bint binary = True
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    if weights is None and true.type < F16 and pred.type < F16 and true.itemsize == pred.itemsize:
        width = 0 if is_cut else true.itemsize
    with nogil:
        while row < stop and binary:
            n = block_size(row, stop)
            if is_cut:
                t, p = read_labels(&true, row, n), read_decisions(&pred, cut, row, n, decisions)
            elif width == 1 or width == 4:
                t, p = read_raw(&true, row, n), read_raw(&pred, row, n)
            else:
                t, p = read_labels(&true, row, n), read_labels(&pred, row, n)
            if width == 1:
                binary = add_bytes(&ones, <const uint8_t*>t, <const uint8_t*>p, n)
            elif width == 4:
                binary = add_ones(&ones, <const uint32_t*>t, <const uint32_t*>p, n)
            else:
                binary = add_ones(&ones, <const uint64_t*>t, <const uint64_t*>p, n)
            if weight.data != NULL:
                add_weights(
                    cells, <const int64_t*>t, <const int64_t*>p, read_weights(&weight, row, n), n
                )
            row += n
    if true.bad or pred.bad or weight.bad:
        raise BadRows
    if not binary:
        return None
    if weights is not None:
        return (cells[3], cells[1], cells[2], cells[0]), ones.true + ones.pred
    return (
        ones.both,
        ones.pred - ones.both,
        ones.true - ones.both,
        stop - start - ones.true - ones.pred + ones.both,
    ), ones.true + ones.pred


cdef bint reserve(Sums* sums, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    if size <= sums.size:
        return True
    size = max(size, 2 * sums.size)
    cdef double* cells = <double*>realloc(sums.cells, size * sizeof(double))
    if cells == NULL:
        return False
    for i in range(sums.size, size):
        cells[i] = -0.0
    sums.cells, sums.size = cells, size
    return True


cdef inline void add_keys(
    Counter* counter, int64_t* keys, const double* w, Py_ssize_t n, Ahead true, Ahead pred
) noexcept nogil:
    cdef uint64_t bound = any_bits(keys, n)
    cdef Sums* sums = &counter.direct
    cdef Py_ssize_t i
    if bound >= counter.direct_limit:
        encode(&counter.keys, keys, keys, n)
        sums, bound = &counter.hashed, counter.keys.size
    if not reserve(sums, bound + 1):
        counter.failed = True
        return
    cdef double* cells = sums.cells
    if w == NULL:
        for i in range(n):
            fetch(true, i)
            fetch(pred, i)
            cells[keys[i]] += 1
    else:
        for i in range(n):
            cells[keys[i]] += w[i] + 0.0


cdef inline uint64_t pair_keys(
    const int64_t* t, const int64_t* p, int64_t* keys, Py_ssize_t n
) noexcept nogil:
    """Szudzik's pairing: K labels fill the first K * K keys, whatever K turns out to be."""
    cdef uint64_t seen = 0
    cdef uint32_t top
    cdef Py_ssize_t i
    for i in range(n):
        seen |= t[i] | p[i]
        top = max(<uint32_t>t[i], <uint32_t>p[i])
        keys[i] = <uint64_t>top * top + top + t[i] - p[i]
    return seen


cdef bint count_keys(
    Counter* counter, Coder* labels, Reader* true, Reader* pred, Reader* weight, bint margins,
    Py_ssize_t row, Py_ssize_t stop,
) noexcept nogil:
    """Without a coder, give up at the first label that is negative or very large."""
    cdef int64_t[BLOCK] keys, true_codes, pred_codes
    cdef const int64_t* t
    cdef const int64_t* p
    cdef const double* w
    cdef uint64_t seen
    cdef Py_ssize_t i, n
    while row < stop:
        n = block_size(row, stop)
        t, p = read_labels(true, row, n), read_labels(pred, row, n)
        w = read_weights(weight, row, n)
        if labels != NULL:
            encode(labels, t, true_codes, n)
            encode(labels, p, pred_codes, n)
            t, p = true_codes, pred_codes
        if margins:  # four keys to a label: hit, missed, hit again (unused), wrongly predicted
            seen = 0
            for i in range(n):
                seen |= t[i] | p[i]
                keys[i] = 4 * t[i] + (t[i] != p[i])
        else:
            seen = pair_keys(t, p, keys, n)
        if labels == NULL and seen >> 24:
            return False
        add_keys(counter, keys, w, n, ahead_of(true, row), ahead_of(pred, row))
        if margins:
            for i in range(n):
                keys[i] = 4 * p[i] + 2 + (t[i] != p[i])
            add_keys(counter, keys, w, n, ahead_of(true, row), ahead_of(pred, row))
        row += n
    return True


cdef void clear_counter(Counter* counter) noexcept nogil:
    cdef uint64_t limit = counter.direct_limit
    free(counter.direct.cells)
    free(counter.hashed.cells)
    coder_free(&counter.keys)
    memset(counter, 0, sizeof(Counter))
    counter.direct_limit = limit


cdef tuple counted_cells(const Counter* counter, bint margins):
    """The cells that rows reached, as arrays of first index, second index and weight."""
    cdef Py_ssize_t i, at = 0, size = counter.keys.size
    cdef int64_t key, top, offset
    cdef double weight
    if counter.failed or counter.keys.failed:
        raise MemoryError("no room for the table of counts")
    for i in range(counter.direct.size):
        size += not signbit(counter.direct.cells[i])
    arrays = (
        new_vector(size, cnp.NPY_INT64),
        new_vector(size, cnp.NPY_INT64),
        new_vector(size, cnp.NPY_DOUBLE),
    )
    cdef int64_t[::1] first = arrays[0], second = arrays[1]
    cdef double[::1] weights = arrays[2]
    with nogil:
        for i in range(-counter.keys.size, counter.direct.size):
            key = counter.keys.values[~i] if i < 0 else i
            weight = counter.hashed.cells[~i] if i < 0 else counter.direct.cells[i]
            if signbit(weight):
                continue
            if margins:
                first[at], second[at] = key >> 2, key & 3
            else:
                top = <int64_t>sqrt(<double>key)
                top -= top * top > key
                offset = key - top * top - top
                first[at], second[at] = top + min(offset, 0), top - max(offset, 0)
            weights[at] = weight
            at += 1
    return arrays


def count_cells(y_true, y_pred, weights, bint margins, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader true, pred, weight
    cdef Counter counter
    cdef Coder labels
    cdef bint direct
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    memset(&counter, 0, sizeof(Counter))
    counter.direct_limit = min(1 << 20, 1024 + 8 * (stop - start))
    coder_init(&labels)
    try:
        with nogil:
            direct = count_keys(&counter, NULL, &true, &pred, &weight, margins, start, stop)
            if not direct:
                clear_counter(&counter)
                count_keys(&counter, &labels, &true, &pred, &weight, margins, start, stop)
        if true.bad or pred.bad or weight.bad:
            raise BadRows
        first, second, sums = counted_cells(&counter, margins)
        if direct:
            return first, second, sums
        values = coded_values(&labels)
        return values[first], second if margins else values[second], sums
    finally:
        clear_counter(&counter)
        coder_free(&labels)


def count_matches(y_true, y_pred, weights, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader true, pred, weight
    cdef int64_t[BLOCK] same
    cdef double[4] cells = [0, 0, 0, 0]
    cdef const int64_t* t
    cdef const int64_t* p
    cdef int64_t hits = 0
    cdef Py_ssize_t i, n, row = start
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            t, p = read_labels(&true, row, n), read_labels(&pred, row, n)
            for i in range(n):
                same[i] = t[i] == p[i]
                hits += same[i]
            if weight.data != NULL:
                add_weights(cells, same, same, read_weights(&weight, row, n), n)
            row += n
    if true.bad or pred.bad or weight.bad:
        raise BadRows
    if weights is None:
        return hits, stop - start - hits
    return cells[3], cells[0]


def count_matrix(y_true, y_pred, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader true, pred
    cdef int64_t cells[SIDE * SIDE]
    cdef const int64_t* t
    cdef const int64_t* p
    cdef uint64_t seen = 0, present = 0
    cdef Py_ssize_t i, j, n, row = start
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    memset(cells, 0, sizeof(cells))
    with nogil:
        while row < stop and seen < SIDE:
            n = block_size(row, stop)
            t, p = read_labels(&true, row, n), read_labels(&pred, row, n)
            for i in range(n):
                prefetch(t + i, 2048)
                prefetch(p + i, 2048)
                seen |= t[i] | p[i]
                cells[(t[i] * SIDE + p[i]) & (SIDE * SIDE - 1)] += 1
            row += n
    if true.bad or pred.bad or seen >= SIDE:
        return None
    for i in range(<Py_ssize_t>seen + 1):
        for j in range(<Py_ssize_t>seen + 1):
            present |= <uint64_t>(cells[i * SIDE + j] != 0) * (1ULL << i | 1ULL << j)
    if present & (present + 1):
        return None
    cdef cnp.npy_intp[2] shape = [bit_length(present), bit_length(present)]
    matrix = cnp.PyArray_EMPTY(2, shape, cnp.NPY_INT64, 0)
    for i in range(shape[0]):
        memcpy(cnp.PyArray_GETPTR2(matrix, i, 0), &cells[i * SIDE], shape[1] * sizeof(int64_t))
    return matrix

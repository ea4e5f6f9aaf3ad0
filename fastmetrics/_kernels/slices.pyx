"""The loops of the search for slices, over columns that are binned to bytes.

A histogram's cell has four sums: of the weights w, the residuals r, w * w and r * r. They fill one
vector register, so a row costs one addition in each histogram. A slice is a box of bins. Its rows
are marked for a tile at a time, and then listed from the bits of the marks.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from fastmetrics._kernels.intrinsics cimport bit_length
from fastmetrics._kernels.reader cimport (
    BLOCK, Reader, attach, block_size, fetch_block, read_doubles,
)

import numpy as np

cnp.import_array()

cdef enum:
    TILE = 4096
    N_BINS = 256

ctypedef fused code:
    uint8_t
    uint16_t

ctypedef fused real:
    float
    double

cdef struct Cell:
    double w, r, ww, rr

cdef struct Traits:  # of a condition or a box, as `histograms.Ranges` describes them
    double penalty, variance, share, persistence

cdef struct Codes:
    const uint8_t* data
    Py_ssize_t stride, n_columns, n_rows


cdef Codes codes_of(const uint8_t[:, :] codes) except *:
    if not codes.shape[0] or not codes.shape[1] or (codes.shape[1] > 1 and codes.strides[1] != 1):
        raise IndexError("need the codes of each column side by side")
    return Codes(&codes[0, 0], codes.strides[0], codes.shape[0], codes.shape[1])


cdef int check_below(const int32_t[::1] places, Py_ssize_t size) except -1:
    if places.shape[0] and np.asarray(places).view(np.uint32).max() >= size:
        raise IndexError("no such row or column")
    return 0


cdef cnp.ndarray new_cells(Py_ssize_t size):
    """Zeros, of which no cell lies across two lines of the cache."""
    room = np.zeros(4 * size + 3)
    return room[-room.ctypes.data // 8 % 4:][:4 * size].reshape(size, 4)


cdef inline Cell cell_of(double weight, double residual) noexcept nogil:
    return Cell(weight, residual, weight * weight, residual * residual)


cdef inline Cell plus(Cell a, Cell b) noexcept nogil:
    return Cell(a.w + b.w, a.r + b.r, a.ww + b.ww, a.rr + b.rr)


cdef inline Cell minus(Cell a, Cell b) noexcept nogil:
    return Cell(a.w - b.w, a.r - b.r, a.ww - b.ww, a.rr - b.rr)


def order_by_bucket(const uint8_t[::1] buckets, Py_ssize_t n_buckets):
    cdef int64_t[N_BINS + 1] starts
    cdef Py_ssize_t i, n = buckets.shape[0]
    result = np.empty(n, np.int32)
    cdef int32_t[::1] places = result
    memset(starts, 0, sizeof(starts))
    with nogil:
        for i in range(n):
            starts[buckets[i] + 1] += 1
        for i in range(N_BINS):
            starts[i + 1] += starts[i]
    offsets = np.array(starts, np.int64)[:n_buckets + 1]
    with nogil:
        for i in range(n):
            places[i] = starts[buckets[i]]
            starts[buckets[i]] += 1
    return result, offsets


def write_bins(
    values, const double[::1] edges, int missing, const int32_t[::1] places, code[::1] out
):
    cdef Reader reader
    cdef const double* x
    cdef const int32_t* own
    cdef int64_t[BLOCK] bins
    cdef Py_ssize_t i, j, n, step, row = 0, n_edges = edges.shape[0], stop = places.shape[0]
    attach(&reader, values, stop)
    check_below(places, out.shape[0])
    cdef Py_ssize_t half = 1 << bit_length(n_edges | 1) >> 1
    cdef const double[::1] padded = np.append(edges, np.full(2 * half - n_edges, np.nan))
    cdef const double* edge = &padded[0]
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            x, own = read_doubles(&reader, row, n), &places[row]
            fetch_block(&reader, row)
            memset(bins, 0, sizeof(bins))
            step = half if n_edges > 16 else 0
            for j in range(0 if step else n_edges):
                for i in range(n):
                    bins[i] += 1 if x[i] >= edge[j] else 0
            while step:  # a binary search for all rows at once, so that none waits for a load
                for i in range(n):
                    bins[i] += step & -<int64_t>(x[i] >= edge[bins[i] + step - 1])
                step >>= 1
            for i in range(n):
                out[own[i]] = <code>(bins[i] if x[i] == x[i] else missing)
            row += n


cdef inline void mark(
    Codes codes, const int32_t* box, Py_ssize_t depth, Py_ssize_t row, Py_ssize_t n, uint8_t* marks
) noexcept nogil:
    cdef const uint8_t* x
    cdef uint8_t low, span
    cdef Py_ssize_t i, j
    memset(marks, 1, n)
    for j in range(depth):
        x = codes.data + box[3 * j] * codes.stride + row
        low, span = box[3 * j + 1], box[3 * j + 2] - box[3 * j + 1]
        for i in range(n if span < 255 else 0):
            marks[i] &= <uint8_t>(x[i] - low) <= span


def select(const uint8_t[:, :] given, const int32_t[:, :, ::1] boxes):
    cdef Codes codes = codes_of(given)
    cdef uint8_t[TILE] marks, others
    cdef uint64_t bits, eight
    cdef Py_ssize_t i, j, n, row = 0, found = 0, depth = boxes.shape[1]
    if not boxes.shape[0] or not depth or boxes.shape[2] != 3:
        raise IndexError("need a box of columns, each with its first and last bin")
    check_below(np.asarray(boxes)[:, :, 0].flatten(), codes.n_columns)
    result = np.empty(codes.n_rows, np.int32)
    cdef int32_t[::1] rows = result
    with nogil:
        while row < codes.n_rows:
            n = min(TILE, codes.n_rows - row)
            mark(codes, &boxes[0, 0, 0], depth, row, n, marks)
            for j in range(1, boxes.shape[0]):
                mark(codes, &boxes[j, 0, 0], depth, row, n, others)
                for i in range(n):
                    marks[i] &= ~others[i]
            memset(marks + n, 0, TILE - n)
            for i in range(0, n, 64):
                bits = 0
                for j in range(8):
                    memcpy(&eight, marks + i + 8 * j, 8)
                    bits |= (eight * 0x0102040810204080ULL >> 56) << 8 * j
                while bits:
                    rows[found] = row + i + bit_length(bits & -bits) - 1
                    found, bits = found + 1, bits & (bits - 1)
            row += n
    return result[:found]


def sum_buckets(
    const int32_t[::1] rows, const int64_t[::1] offsets, const real[::1] weights,
    const real[::1] residuals,
):
    cdef Py_ssize_t i, bucket, n_buckets = offsets.shape[0] - 1
    cdef const int64_t[::1] edges = np.asarray(rows).searchsorted(np.asarray(offsets, np.int32))
    cdef Cell total
    check_below(rows, min(weights.shape[0], residuals.shape[0]))
    result = new_cells(n_buckets)
    cdef Cell* cells = <Cell*>cnp.PyArray_DATA(result)
    with nogil:
        for bucket in range(n_buckets):
            total = cell_of(0, 0)
            for i in range(edges[bucket], edges[bucket + 1]):
                total = plus(total, cell_of(weights[rows[i]], residuals[rows[i]]))
            cells[bucket] = total
    return result


cdef inline void write_cells(
    const int32_t* rows, Py_ssize_t n, const float* weights, const float* residuals, Cell* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = cell_of(weights[rows[i]], residuals[rows[i]])


def fill_columns(
    const uint8_t[:, :] given, const int32_t[::1] rows, const float[::1] weights,
    const float[::1] residuals, const int32_t[::1] columns,
):
    cdef Codes codes = codes_of(given)
    cdef Cell[BLOCK] added
    cdef Cell* cell
    cdef const uint8_t* x
    cdef const int32_t* own
    cdef Py_ssize_t i, j, n, start = 0
    check_below(rows, min(codes.n_rows, weights.shape[0], residuals.shape[0]))
    check_below(columns, codes.n_columns)
    result = new_cells(columns.shape[0] * N_BINS)
    cdef Cell* cells = <Cell*>cnp.PyArray_DATA(result)
    with nogil:
        while start < rows.shape[0]:
            n, own = block_size(start, rows.shape[0]), &rows[start]
            write_cells(own, n, &weights[0], &residuals[0], added)
            for j in range(columns.shape[0]):
                x = codes.data + columns[j] * codes.stride
                for i in range(n):
                    cell = cells + j * N_BINS + x[own[i]]
                    cell[0] = plus(cell[0], added[i])
            start += n
    return result.reshape(-1, N_BINS, 4)


cdef inline void add_pairs(
    Cell* table, Py_ssize_t width, const uint16_t* first, const uint16_t* others, int n_others,
    const Cell* added, Py_ssize_t n,
) noexcept nogil:
    """With a constant `n_others`, a row's cell stays in a register for all of them."""
    cdef Cell own
    cdef Cell* line
    cdef Cell* cell
    cdef Py_ssize_t i, j
    for i in range(n):
        own, line = added[i], table + first[i] * width
        for j in range(n_others):
            cell = line + others[j * TILE + i]
            cell[0] = plus(cell[0], own)


def fill_pairs(
    const uint8_t[:, :] given, const int32_t[::1] rows, const float[::1] weights,
    const float[::1] residuals, const int32_t[::1] columns, const uint16_t[:, ::1] lookups,
):
    cdef Codes codes = codes_of(given)
    cdef const uint8_t* x
    cdef const int32_t* own
    cdef Py_ssize_t i, a, b, n, start = 0, n_columns = columns.shape[0]
    check_below(rows, min(codes.n_rows, weights.shape[0], residuals.shape[0]))
    check_below(columns, codes.n_columns)
    if lookups.shape[0] != n_columns or lookups.shape[1] != N_BINS:
        raise IndexError("need a place for each bin of each column")
    cdef Py_ssize_t width = (int(np.max(lookups)) + 1) | 1  # an odd one spreads over the cache
    result, room = new_cells(width * width), new_cells(TILE)
    cdef Cell* table = <Cell*>cnp.PyArray_DATA(result)
    cdef Cell* added = <Cell*>cnp.PyArray_DATA(room)
    cdef uint16_t[:, ::1] places = np.empty((n_columns, TILE), np.uint16)
    with nogil:
        while start < rows.shape[0]:
            n, own = min(TILE, rows.shape[0] - start), &rows[start]
            write_cells(own, n, &weights[0], &residuals[0], added)
            for a in range(n_columns):
                x = codes.data + columns[a] * codes.stride
                for i in range(n):
                    places[a, i] = lookups[a, x[own[i]]]
            for a in range(n_columns):
                b = a + 1
                while b + 3 <= n_columns:
                    add_pairs(table, width, &places[a, 0], &places[b, 0], 3, added, n)
                    b += 3
                while b < n_columns:
                    add_pairs(table, width, &places[a, 0], &places[b, 0], 1, added, n)
                    b += 1
            start += n
    return result.reshape(width, width, 4)


cdef inline double squares_about_mean(Cell own) noexcept nogil:
    return own.rr - own.r * own.r / (own.w * own.w) * own.ww


cdef inline Traits both(Traits a, Traits b) noexcept nogil:
    return Traits(
        a.penalty + b.penalty, max(a.variance, b.variance), a.share * b.share,
        a.persistence * b.persistence,
    )


cdef inline double squared_error(Cell own, Cell total, Traits box, double excess) noexcept nogil:
    """Of the sum of a box's centred residuals. `excess` is the design effect of a unit, less 1."""
    cdef double share = own.w / total.w
    cdef double inside = (1 - share) * (1 - share), outside = share * share
    cdef Cell rest = minus(total, own)
    cdef double pooled = box.variance * (inside * own.ww + outside * rest.ww)
    cdef double seen = inside * squares_about_mean(own) + outside * squares_about_mean(rest)
    cdef double together = (box.persistence - box.share) / max(1 - box.share, 1e-9)
    return max(pooled, (pooled + seen) / 2) * (1 + excess * together)


cdef Cell read_cell(cell) except *:
    return Cell(cell[0], cell[1], cell[2], cell[3])


cdef Traits read_traits(traits) except *:
    return Traits(traits[0], traits[1], traits[2], traits[3])


def modelled_error(cell, totals, traits, double excess):
    cdef Cell own = read_cell(cell), total = read_cell(totals)
    cdef double error = sqrt(squared_error(own, total, read_traits(traits), excess))
    return error / (own.w * (1 - own.w / total.w))


def best_box(
    const double[:, :, ::1] prefix, first, second, totals, traits, double excess, double least
):
    cdef const int32_t[:, ::1] a = first.bins, b = second.bins
    cdef const double[:, ::1] of_a = first.traits, of_b = second.traits
    cdef Cell own, total = read_cell(totals)
    cdef Traits outer, box, given = read_traits(traits)
    cdef Cell[N_BINS + 1] strip
    cdef const Cell* top
    cdef const Cell* bottom
    cdef Py_ssize_t i, j, best_i = -1, best_j = -1, width = prefix.shape[1]
    cdef double gain, share, mean = total.r / total.w, per_weight = 1 / total.w
    cdef float score, best = -INFINITY  # rounded, so that the order of the rows breaks no tie
    if width > N_BINS + 1 or prefix.shape[2] != 4 or a.shape[1] != 2 or b.shape[1] != 2:
        raise IndexError("need cumulative cells, and the first and last bin of each range")
    if first.traits.shape != (a.shape[0], 4) or second.traits.shape != (b.shape[0], 4):
        raise IndexError("need the traits of each range")
    check_below(first.bins.ravel(), prefix.shape[0] - 1)
    check_below(second.bins.ravel(), width - 1)
    with nogil:
        for i in range(a.shape[0]):
            top = <const Cell*>&prefix[a[i, 0], 0, 0]
            bottom = <const Cell*>&prefix[a[i, 1] + 1, 0, 0]
            outer = both(given, (<const Traits*>&of_a[i, 0])[0])
            for j in range(width):
                strip[j] = minus(bottom[j], top[j])
            for j in range(b.shape[0]):
                own = minus(strip[b[j, 1] + 1], strip[b[j, 0]])
                gain, share = max(own.r - own.w * mean, 0), own.w * per_weight
                box = both(outer, (<const Traits*>&of_b[j, 0])[0])
                if gain * gain <= max(best + box.penalty, 0) * box.variance * (
                    own.ww * (1 - 2 * share) + total.ww * share * share
                ) or not least < share < 1 - least:  # most cannot win even with the least error
                    continue
                score = <float>(gain * gain / squared_error(own, total, box, excess) - box.penalty)
                if score > best:
                    best, best_i, best_j = score, i, j
    return best, best_i, best_j

"""The loops of the search for slices, over columns that are binned to bytes.

A histogram's cell has four sums: of the weights w, the residuals r, w * w and r * r. They fill one
vector register, so a row costs one addition in each histogram. A slice is a box of bins. Its rows
are marked for a tile at a time, and then listed from the bits of the marks.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, ceil, sqrt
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
    TILE = 4096
    SHORT_TILE = 1024
    LONG_TILE = 1 << 14
    STRIDE = TILE + 32  # between the places of two columns
    N_BINS = 256
    N_SLOTS = 1 << 16

ctypedef fused code:
    uint8_t
    uint16_t

ctypedef fused item:
    uint8_t
    float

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


cdef inline void add_cells(
    Cell* table, const uint16_t* lines, Py_ssize_t width, const uint16_t* places, int n_columns,
    const Cell* added, Py_ssize_t n,
) noexcept nogil:
    """Add each row's cell at its places in a constant number of columns, along its own line.

    Places count doubles and not cells, so that an address takes no arithmetic. They are read a row
    early, and so have room for one more. Where a load may not pass a store whose address is
    unknown, as in many virtual machines, each row would else wait for the last.
    """
    cdef Py_ssize_t[4] now, later
    cdef Py_ssize_t i, j, line = lines[0] * width
    cdef Cell own
    cdef double* sums
    for j in range(n_columns):
        later[j] = places[j * STRIDE]
    for i in range(n):
        own, sums = added[i], <double*>table + line
        line = lines[i + 1] * width
        for j in range(n_columns):
            now[j], later[j] = later[j], places[j * STRIDE + i + 1]
        for j in range(n_columns):
            (<Cell*>(sums + now[j]))[0] = plus((<Cell*>(sums + now[j]))[0], own)


cdef inline void add_columns(
    Cell* table, const uint16_t* lines, Py_ssize_t width, const uint16_t* places,
    Py_ssize_t n_columns, const Cell* added, Py_ssize_t n,
) noexcept nogil:
    while n_columns >= 4:
        add_cells(table, lines, width, places, 4, added, n)
        places, n_columns = places + 4 * STRIDE, n_columns - 4
    if n_columns == 3:
        add_cells(table, lines, width, places, 3, added, n)
    elif n_columns == 2:
        add_cells(table, lines, width, places, 2, added, n)
    elif n_columns:
        add_cells(table, lines, width, places, 1, added, n)


def order_by_bucket(const uint8_t[::1] buckets):
    cdef int64_t[N_BINS + 1] starts
    cdef Py_ssize_t i, n = buckets.shape[0]
    result = np.empty(n, np.int64)
    cdef int64_t[::1] order = result
    memset(starts, 0, sizeof(starts))
    with nogil:
        for i in range(n):
            starts[buckets[i] + 1] += 1
        for i in range(N_BINS):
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
    cdef code[LONG_TILE] unsorted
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
            size, row = min(LONG_TILE, stop - start), 0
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


cdef int check_boxes(const int32_t[:, :, ::1] boxes, Codes codes) except -1:
    if not boxes.shape[0] or not boxes.shape[1] or boxes.shape[2] != 3:
        raise IndexError("need a box of columns, each with its first and last bin")
    return check_below(np.asarray(boxes)[:, :, 0].flatten(), codes.n_columns)


cdef inline void mark_outside(
    Codes codes, const int32_t* boxes, Py_ssize_t n_boxes, Py_ssize_t depth, Py_ssize_t row,
    Py_ssize_t n, uint8_t* marks,
) noexcept nogil:
    """Clear the marks of the rows that lie in any of some boxes."""
    cdef uint8_t[TILE] inside
    cdef Py_ssize_t i, j
    for j in range(n_boxes):
        mark(codes, boxes + 3 * depth * j, depth, row, n, inside)
        for i in range(n):
            marks[i] &= <uint8_t>(inside[i] - 1)


def select(const uint8_t[:, :] given, const int32_t[:, :, ::1] boxes):
    cdef Codes codes = codes_of(given)
    cdef uint8_t[TILE] marks
    cdef uint64_t bits, eight
    cdef Py_ssize_t i, j, n, row = 0, found = 0, depth = boxes.shape[1]
    check_boxes(boxes, codes)
    cdef const int32_t* box = &boxes[0, 0, 0]
    result = np.empty(codes.n_rows, np.int32)
    cdef int32_t[::1] rows = result
    with nogil:
        while row < codes.n_rows:
            n = min(TILE, codes.n_rows - row)
            mark(codes, box, depth, row, n, marks)
            mark_outside(codes, box + 3 * depth, boxes.shape[0] - 1, depth, row, n, marks)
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
    const int32_t[::1] rows, const int64_t[::1] offsets, const double[::1] weights,
    const double[::1] residuals,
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


def sum_boxes(
    const uint8_t[:, :] given, const int64_t[::1] offsets, const float[::1] weights,
    const float[::1] residuals, const int32_t[:, :, ::1] boxes, Py_ssize_t n_boxes,
):
    """Eight boxes make a byte for each row, whose histogram has all their sums."""
    cdef Codes codes = codes_of(given)
    cdef uint8_t[TILE] kept, marks, bits
    cdef Py_ssize_t i, j, box, bucket, n, row, depth = boxes.shape[1], n_bytes = (n_boxes + 7) // 8
    cdef uint16_t* own
    check_boxes(boxes, codes)
    check_offsets(offsets, min(codes.n_rows, weights.shape[0], residuals.shape[0]))
    if not 0 < n_boxes <= min(boxes.shape[0], 512):
        raise IndexError("no such boxes")
    result = new_cells(8 * n_bytes * (offsets.shape[0] - 1))
    room = new_cells(TILE + n_bytes * N_BINS)
    cdef Cell* sums = <Cell*>cnp.PyArray_DATA(result)
    cdef Cell* added = <Cell*>cnp.PyArray_DATA(room)
    cdef Cell* table = added + TILE
    cdef const int32_t* first = &boxes[0, 0, 0]
    cdef uint16_t[:, ::1] places = np.zeros((n_bytes, STRIDE), np.uint16)
    with nogil:
        for bucket in range(offsets.shape[0] - 1):
            memset(table, 0, n_bytes * N_BINS * sizeof(Cell))
            row = offsets[bucket]
            while row < offsets[bucket + 1]:
                n = min(SHORT_TILE, offsets[bucket + 1] - row)
                memset(kept, 255, n)
                box = boxes.shape[0] - n_boxes
                mark_outside(codes, first + 3 * depth * n_boxes, box, depth, row, n, kept)
                for j in range(n_bytes):
                    memset(bits, 0, n)
                    for box in range(8 * j, min(8 * j + 8, n_boxes)):
                        mark(codes, first + 3 * depth * box, depth, row, n, marks)
                        set_bit(bits, marks, 1 << box % 8, n)
                    own = &places[j, 0]
                    for i in range(n):
                        own[i] = <uint16_t>(4 * j * N_BINS) + 4 * (bits[i] & kept[i])
                write_cells(n, &weights[row], &residuals[row], added)
                own = &places[0, 0]
                add_columns(table, own, 0, own, n_bytes, added, n)
                row += n
            for j in range(n_bytes):
                sum_by_bit(table + j * N_BINS, sums + 8 * (bucket * n_bytes + j))
    return result.reshape(-1, 8 * n_bytes, 4)[:, :n_boxes].swapaxes(0, 1)


cdef inline void set_bit(
    uint8_t* bits, const uint8_t* marks, uint8_t bit, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        bits[i] |= bit & <uint8_t>-marks[i]


cdef inline void sum_by_bit(Cell* table, Cell* sums) noexcept nogil:
    """For each bit, add up the cells whose place has it. The table is folded in the process."""
    cdef Py_ssize_t i, bit
    for bit in range(7, -1, -1):
        for i in range(1 << bit):
            sums[bit] = plus(sums[bit], table[i + (1 << bit)])
            table[i] = plus(table[i], table[i + (1 << bit)])


cdef inline void write_cells(
    Py_ssize_t n, const float* weights, const float* residuals, Cell* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = cell_of(weights[i], residuals[i])


cdef inline const item* gathered(
    const item* values, const int32_t* rows, Py_ssize_t n, item* room
) noexcept nogil:
    """The values of some ascending rows, in place if those follow one another."""
    cdef Py_ssize_t i
    if rows[n - 1] - rows[0] == n - 1:
        return values + rows[0]
    for i in range(n):
        room[i] = values[rows[i]]
    return room


def fill(
    const uint8_t[:, :] given, const int32_t[::1] rows, const float[::1] weights,
    const float[::1] residuals, const int32_t[::1] columns, const uint16_t[:, ::1] lookups,
):
    cdef Codes codes = codes_of(given)
    cdef const uint8_t* x
    cdef const uint16_t* lookup
    cdef const int32_t* own
    cdef const float* w
    cdef float[TILE] some_weights, some_residuals
    cdef uint8_t[TILE] some_codes
    cdef uint16_t* out
    cdef bint in_pairs = lookups is not None
    cdef Py_ssize_t i, a, n, start = 0, n_columns = columns.shape[0], width = N_BINS
    check_below(rows, min(codes.n_rows, weights.shape[0], residuals.shape[0]))
    check_below(columns, codes.n_columns)
    if in_pairs and (lookups.shape[0] != n_columns or lookups.shape[1] != N_BINS):
        raise IndexError("need a place for each bin of each column")
    if in_pairs:
        width = (int(np.max(lookups)) + 1) | 1  # an odd one spreads over the cache
    result, room = new_cells(width * (width if in_pairs else n_columns)), new_cells(TILE)
    cdef Cell* table = <Cell*>cnp.PyArray_DATA(result)
    cdef Cell* added = <Cell*>cnp.PyArray_DATA(room)
    cdef uint16_t[:, ::1] places = np.zeros((n_columns + 1 if in_pairs else 4, STRIDE), np.uint16)
    with nogil:
        while start < rows.shape[0]:
            n, own = min(TILE, rows.shape[0] - start), &rows[start]
            w = gathered(&weights[0], own, n, &some_weights[0])
            write_cells(n, w, gathered(&residuals[0], own, n, &some_residuals[0]), added)
            for a in range(n_columns):
                x = gathered(codes.data + columns[a] * codes.stride, own, n, &some_codes[0])
                out = &places[a if in_pairs else a % 4, 0]
                if in_pairs:
                    lookup = &lookups[a, 0]
                    for i in range(n):
                        out[i] = 4 * lookup[x[i]]
                    continue
                for i in range(n):
                    out[i] = 4 * x[i] + <uint16_t>(a % 4 * 4 * N_BINS)
                if a % 4 == 3 or a == n_columns - 1:
                    out = &places[0, 0]
                    add_columns(table + a // 4 * 4 * N_BINS, out, 0, out, a % 4 + 1, added, n)
            for a in range(n_columns if in_pairs else 0):
                out = &places[a, 0]
                add_columns(table, out, width, out + STRIDE, n_columns - a - 1, added, n)
            start += n
    return result.reshape(-1, width, 4)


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

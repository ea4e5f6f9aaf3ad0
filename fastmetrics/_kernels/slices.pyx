"""Sums up the rows in slices and in histograms, over columns that are binned to bytes.

A slice is a box of bins. Its rows are marked for a tile at a time, and then listed from the bits of
the marks.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.intrinsics cimport bit_length
from fastmetrics._kernels.slice_cells cimport N_BINS, Cell, check_below, plus

import numpy as np

cnp.import_array()

cdef enum:
    TILE = 4096
    SHORT_TILE = 1024
    STRIDE = TILE + 32  # between the places of two columns

ctypedef fused item:
    uint8_t
    float

cdef struct Codes:
    const uint8_t* data
    Py_ssize_t stride, n_columns, n_rows


cdef Codes codes_of(const uint8_t[:, :] codes) except *:
    if not codes.shape[0] or not codes.shape[1] or (codes.shape[1] > 1 and codes.strides[1] != 1):
        raise IndexError("need the codes of each column side by side")
    return Codes(&codes[0, 0], codes.strides[0], codes.shape[0], codes.shape[1])


cdef cnp.ndarray new_cells(Py_ssize_t size):
    """Zeros, of which no cell lies across two lines of the cache."""
    room = np.zeros(4 * size + 3)
    return room[-room.ctypes.data // 8 % 4:][:4 * size].reshape(size, 4)


cdef inline Cell cell_of(double weight, double residual) noexcept nogil:
    return Cell(weight, residual, weight * weight, residual * residual)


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

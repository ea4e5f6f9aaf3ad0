"""Per-row losses of class probabilities and class scores, summed in one pass.

`classes` holds each row's true column. A vector of probabilities is that of class 1.
"""

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport fabs, isfinite, log
from libc.stdint cimport INT64_MAX, int64_t

from fastmetrics._kernels.intrinsics cimport bits_of, double_of, prefetch
from fastmetrics._kernels.keys cimport from_key, read_keys, to_key
from fastmetrics._kernels.moments cimport LANES, dot
from fastmetrics._kernels.pointwise cimport chance_of
from fastmetrics._kernels.reader cimport (
    BLOCK, F64, Reader, any_bits, are_between, are_within, attach, block_size, has_long_rows,
    read_doubles, read_labels, read_weights,
)
from fastmetrics._kernels.totals cimport Total, add, value_of

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef enum:
    LOG, BRIER, TOP_K, HINGE

cdef dict LOSSES = {"log": LOG, "brier": BRIER, "top_k": TOP_K, "hinge": HINGE}


cdef inline bint pool_logs(double* chances) noexcept nogil:
    """Replace a block of chances by terms that sum to its log loss, with one log for every 16.

    Each is at least 2 ** -52, so no product underflows. Declines if the loss is so small that the
    rounding of the products would show.
    """
    cdef double[LANES] products
    cdef Py_ssize_t i, j
    for j in range(LANES):
        products[j] = 1
    for i in range(BLOCK // LANES):
        for j in range(LANES):
            products[j] *= chances[i * LANES + j]
    for j in range(LANES):
        products[j] = -log(products[j])
    if not dot(products, NULL, LANES) > 1:
        return False
    for i in range(BLOCK):
        chances[i] = products[i] if i < LANES else 0
    return True


cdef inline void binary_losses(
    const int64_t* y, const double* p, int loss, double clip, bint pool, Py_ssize_t n,
    double* losses,
) noexcept nogil:
    """With `pool`, only the sum of the losses need be right."""
    cdef double[BLOCK] lost
    cdef Py_ssize_t i
    if loss == BRIER:
        for i in range(n):
            losses[i] = 2 * (p[i] - <int>y[i]) * (p[i] - <int>y[i])
        return
    for i in range(n // 8):
        prefetch(y + 8 * i, 8 * BLOCK)
        prefetch(p + 8 * i, 8 * BLOCK)
    for i in range(n):
        losses[i] = chance_of(<int>y[i], p[i], clip, &lost[i])
    if pool and n == BLOCK and pool_logs(losses):
        return
    for i in range(n):
        losses[i] = -log(losses[i]) - lost[i]


cdef inline Py_ssize_t multiclass_losses(
    const int64_t* y, Reader* matrix, int loss, double clip, double tolerance,
    Py_ssize_t row, Py_ssize_t n, double* losses,
) noexcept nogil:
    """Return how many rows do not sum to one."""
    cdef double[BLOCK] totals
    cdef const double* p
    cdef Py_ssize_t i, column, astray = 0
    for i in range(n):
        totals[i] = losses[i] = 0
    for column in range(matrix.n_columns):
        matrix.column = column
        p = read_doubles(matrix, row, n)
        matrix.bad |= not are_within(p, n, 1)
        for i in range(n):
            totals[i] += p[i]
        if loss == BRIER:
            for i in range(n):
                losses[i] += (p[i] - <int>(y[i] == column)) * (p[i] - <int>(y[i] == column))
        else:
            for i in range(n):
                losses[i] += p[i] * <int>(y[i] == column)
    for i in range(n):
        astray += fabs(totals[i] - 1) > tolerance
        if loss == LOG:
            losses[i] = -log(min(max(losses[i], clip), 1 - clip))
    return astray


cdef inline Py_ssize_t top_k_hits(
    const int64_t* y, Reader* matrix, const double* w, int64_t k, Py_ssize_t row, Py_ssize_t n,
    double* hits,
) noexcept nogil:
    """Of tied scores, the later column ranks higher. Return how many rows that rule decides."""
    cdef int64_t[BLOCK] keys, own, higher, tied, tied_later
    cdef Py_ssize_t i, column, decided = 0
    for i in range(n):
        own[i] = higher[i] = tied[i] = tied_later[i] = 0
    for column in range(matrix.n_columns):
        matrix.column = column
        read_keys(matrix, row, n, keys)
        for i in range(n):
            own[i] |= keys[i] & -<int64_t>(y[i] == column)
    for column in range(matrix.n_columns):
        matrix.column = column
        read_keys(matrix, row, n, keys)
        for i in range(n):
            higher[i] += keys[i] < own[i]
            tied[i] += keys[i] == own[i]
            tied_later[i] += (keys[i] == own[i]) & (column > y[i])
    for i in range(n):
        hits[i] = <int>(higher[i] + tied_later[i] < k)
    for i in range(n):
        decided += (higher[i] < k) & (k < higher[i] + tied[i]) & (w == NULL or w[i] != 0)
    return decided


cdef inline void count_doubles(
    Reader* rows, Py_ssize_t column, Py_ssize_t n, double own, int64_t* higher, int64_t* reaching
) noexcept nogil:
    """Compare a block with one score in a single loop, which keeps pace with memory."""
    cdef const double* z = read_doubles(rows, column, n)
    cdef int64_t above = 0, from_here = 0, finite = 0
    cdef Py_ssize_t j
    for j in range(n):
        above += 1 if z[j] > own else 0
        from_here += 1 if z[j] >= own else 0
        finite += 1 if fabs(z[j]) <= DBL_MAX else 0
    higher[0], reaching[0] = higher[0] + above, reaching[0] + from_here
    rows.bad |= finite < n


cdef inline Py_ssize_t top_k_hits_by_row(
    const int64_t* y, Reader* rows, Py_ssize_t width, const double* w, int64_t k, Py_ssize_t row,
    Py_ssize_t n, double* hits,
) noexcept nogil:
    """The same for long rows that lie together. `rows` reads the transposed matrix."""
    cdef int64_t[BLOCK] keys
    cdef int64_t own, higher, reaching, later
    cdef Py_ssize_t i, j, size, column, decided = 0
    for i in range(n):
        rows.column, higher, reaching, later, column = row + i, 0, 0, 0, 0
        read_keys(rows, min(max(y[i], 0), width - 1), 1, keys)
        own = keys[0]
        while column < width:
            size = block_size(column, width)
            if rows.type == F64:
                count_doubles(rows, column, size, double_of(from_key(own, F64)), &higher, &reaching)
            else:
                read_keys(rows, column, size, keys)
                for j in range(size):
                    higher += keys[j] < own
                    reaching += keys[j] <= own
            column += size
        column = y[i] + 1 if higher < k < reaching else width
        while column < width:
            size = block_size(column, width)
            read_keys(rows, column, size, keys)
            for j in range(size):
                later += keys[j] == own
            column += size
        hits[i] = <int>(higher + later < k)
        decided += (higher < k < reaching) & (w == NULL or w[i] != 0)
    return decided


cdef inline void hinge_losses(
    const int64_t* y, Reader* matrix, Py_ssize_t row, Py_ssize_t n, double* losses
) noexcept nogil:
    """How far the true class falls short of leading by 1. A vector is the lead of class 1."""
    cdef double[BLOCK] own, rival
    cdef const double* z
    cdef Py_ssize_t i, column
    for i in range(n):
        own[i], rival[i] = 0, -DBL_MAX if matrix.n_columns > 1 else 0
    for column in range(matrix.n_columns):
        matrix.column = column
        z = read_doubles(matrix, row, n)
        matrix.bad |= not are_between(z, n, -DBL_MAX, DBL_MAX)
        if matrix.n_columns == 1:
            for i in range(n):
                own[i] = z[i] if y[i] else -z[i]
            break
        for i in range(n):
            own[i] = z[i] if y[i] == column else own[i]
            rival[i] = max(rival[i], -DBL_MAX if y[i] == column else z[i])
    for i in range(n):
        losses[i] = max(1 - (own[i] - rival[i]), 0.0)


cdef inline void hinge_losses_by_row(
    const int64_t* y, Reader* rows, Py_ssize_t width, Py_ssize_t row, Py_ssize_t n, double* losses
) noexcept nogil:
    """The same for long rows that lie together. Keys are least for the highest scores."""
    cdef int64_t[BLOCK] keys
    cdef int64_t bits, rival
    cdef const double* z
    cdef double own
    cdef Py_ssize_t i, j, size, column
    for i in range(n):
        rows.column, column, own, rival = row + i, 0, 0, INT64_MAX
        while column < width:
            size = block_size(column, width)
            z = read_doubles(rows, column, size)
            rows.bad |= not are_between(z, size, -DBL_MAX, DBL_MAX)
            for j in range(size):
                keys[j] = to_key(bits_of(z[j]), F64)
            if column <= y[i] < column + size:
                own, keys[y[i] - column] = z[y[i] - column], INT64_MAX
            for j in range(size):
                rival = min(rival, keys[j])
            column += size
        bits = from_key(rival, F64)
        losses[i] = max(1 - (own - double_of(bits)), 0.0)


def sum_losses(
    classes, predictions, weights, str name, double setting, double tolerance,
    Py_ssize_t start, Py_ssize_t stop,
):
    cdef int loss = LOSSES[name]
    cdef Reader labels, matrix, weight
    cdef double[BLOCK] losses
    cdef const int64_t* y
    cdef const double* p
    cdef const double* w
    cdef Total total = Total(0, 0), total_weight = Total(0, 0)
    cdef Py_ssize_t i, n, row = start, doubtful = 0, ones = 0
    cdef bint binary = True
    attach(&labels, classes, stop)
    attach(&matrix, predictions, stop)
    attach(&weight, weights, stop)
    cdef Py_ssize_t width = matrix.n_columns
    cdef bint by_row = loss in (TOP_K, HINGE) and has_long_rows(&matrix)
    if by_row:
        attach(&matrix, predictions.T, width)
    with nogil:
        while row < stop and binary:
            n = block_size(row, stop)
            y, w = read_labels(&labels, row, n), read_weights(&weight, row, n)
            if by_row and loss == HINGE:
                hinge_losses_by_row(y, &matrix, width, row, n, losses)
            elif by_row:
                doubtful += top_k_hits_by_row(
                    y, &matrix, width, w, <int64_t>setting, row, n, losses
                )
            elif loss == TOP_K:
                doubtful += top_k_hits(y, &matrix, w, <int64_t>setting, row, n, losses)
            elif loss == HINGE:
                hinge_losses(y, &matrix, row, n, losses)
            elif matrix.n_columns > 1:
                doubtful += multiclass_losses(y, &matrix, loss, setting, tolerance, row, n, losses)
            else:
                p = read_doubles(&matrix, row, n)
                matrix.bad |= not are_within(p, n, 1)
                binary = any_bits(y, n) <= 1
                for i in range(n):
                    ones += y[i]
                binary_losses(y, p, loss, setting, w == NULL, n, losses)
            add(&total, dot(losses, w, n))
            add(&total_weight, n if w == NULL else dot(w, NULL, n))
            row += n
    if not binary:
        return None
    if labels.bad or matrix.bad or weight.bad or not isfinite(total.high + total_weight.high):
        raise BadRows
    return value_of(total), value_of(total_weight), doubtful, ones

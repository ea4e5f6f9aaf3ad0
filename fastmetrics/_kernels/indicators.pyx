"""Counts hits and misses in multilabel indicator matrices, by label and by row.

Both kernels fill `by_row` with each row's (fp, fn, tp), and return each label's weighted
(tn, fp, fn, tp). They expect matrices that hold only the chosen labels.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t

from fastmetrics._kernels.moments cimport dot
from fastmetrics._kernels.reader cimport (
    BLOCK, Reader, any_bits, attach, block_size, has_long_rows, read_labels, read_weights,
)

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()


cdef enum:
    BITS = 20  # of each count in a word: the true, the predicted, and both
    MASK = (1 << BITS) - 1


cdef inline int64_t add_marks(
    const int64_t* t, const int64_t* p, Py_ssize_t n, int64_t* sums, int64_t* seen
) noexcept nogil:
    cdef int64_t word, total = 0, bits = 0
    cdef Py_ssize_t i
    for i in range(n):
        bits |= t[i] | p[i]
        word = t[i] + (p[i] << BITS) + ((t[i] & p[i]) << 2 * BITS)
        total += word
        sums[i] += word
    seen[0] |= bits
    return total


cdef count_along_rows(y_true, y_pred, int32_t[:, ::1] by_row, Py_ssize_t start, Py_ssize_t stop):
    if stop - start > MASK:
        return count_along_rows(y_true, y_pred, by_row, start, (start + stop) // 2) + (
            count_along_rows(y_true, y_pred, by_row, (start + stop) // 2, stop)
        )
    cdef Reader true, pred
    cdef int64_t word, n_true, n_pred, n_both, seen = 0
    cdef Py_ssize_t n, row, column, width = y_true.shape[1]
    attach(&true, y_true.T, width)
    attach(&pred, y_pred.T, width)
    words = np.zeros(width, np.int64)
    cdef int64_t[::1] by_label = words
    with nogil:
        for row in range(start, stop):
            true.column = pred.column = row
            n_true = n_pred = n_both = column = 0
            while column < width:
                n = block_size(column, width)
                word = add_marks(
                    read_labels(&true, column, n), read_labels(&pred, column, n), n,
                    &by_label[column], &seen,
                )
                n_true, n_pred = n_true + (word & MASK), n_pred + (word >> BITS & MASK)
                n_both, column = n_both + (word >> 2 * BITS), column + n
            by_row[0, row], by_row[1, row] = n_pred - n_both, n_true - n_both
            by_row[2, row] = n_both
    if true.bad or pred.bad or <uint64_t>seen > 1:
        raise BadRows
    tp = words >> 2 * BITS
    fn, fp = (words & MASK) - tp, (words >> BITS & MASK) - tp
    return np.column_stack([stop - start - fp - fn - tp, fp, fn, tp]).astype(np.float64)


def count_dense(
    y_true, y_pred, weights, int32_t[:, ::1] by_row, Py_ssize_t start, Py_ssize_t stop
):
    cdef Reader true, pred, weight
    cdef int32_t[BLOCK] kinds
    cdef double[BLOCK] chosen
    cdef const int64_t* t
    cdef const int64_t* p
    cdef const double* w
    cdef int32_t* row_counts
    cdef int32_t kind, count
    cdef Py_ssize_t i, column, n, row = start
    attach(&true, y_true, stop)
    attach(&pred, y_pred, stop)
    attach(&weight, weights, stop)
    if by_row.shape[0] != 3 or by_row.shape[1] < stop or true.n_columns != pred.n_columns:
        raise IndexError("indicator matrices and their counts differ in shape")
    result = np.zeros((true.n_columns, 4))
    cdef double[:, ::1] by_label = result
    if weights is None and has_long_rows(&true) and has_long_rows(&pred):
        return count_along_rows(y_true, y_pred, by_row, start, stop)
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            w = read_weights(&weight, row, n)
            for column in range(true.n_columns):
                true.column = pred.column = column
                t, p = read_labels(&true, row, n), read_labels(&pred, row, n)
                true.bad |= any_bits(t, n) | any_bits(p, n) > 1
                for i in range(n):
                    kinds[i] = <int32_t>(2 * t[i] + p[i])
                for kind in range(4):
                    if w == NULL:
                        count = 0
                        for i in range(n):
                            count += kinds[i] == kind
                        by_label[column, kind] += count
                    else:
                        for i in range(n):
                            chosen[i] = kinds[i] == kind
                        by_label[column, kind] += dot(chosen, w, n)
                    if kind:
                        row_counts = &by_row[kind - 1, row]
                        for i in range(n):
                            row_counts[i] += kinds[i] == kind
            row += n
    if true.bad or pred.bad or weight.bad:
        raise BadRows
    return result


def count_sparse(
    const int64_t[::1] true_starts, const int64_t[::1] true_columns,
    const int64_t[::1] pred_starts, const int64_t[::1] pred_columns,
    weights, Py_ssize_t n_labels, int32_t[:, ::1] by_row, Py_ssize_t start, Py_ssize_t stop,
):
    """The matrices are in canonical CSR form, checked by SciPy, and store only ones."""
    cdef Reader weight
    cdef const double* w
    cdef double load, total = 0
    cdef int64_t t, p, a, b, kind
    cdef Py_ssize_t i, n, row = start
    attach(&weight, weights, stop)
    result = np.zeros((n_labels, 4))
    cdef double[:, ::1] by_label = result
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            w = read_weights(&weight, row, n)
            for i in range(row, row + n):
                load = 1 if w == NULL else w[i - row]
                total += load
                t, p = true_starts[i], pred_starts[i]
                while t < true_starts[i + 1] or p < pred_starts[i + 1]:
                    a = true_columns[t] if t < true_starts[i + 1] else n_labels
                    b = pred_columns[p] if p < pred_starts[i + 1] else n_labels
                    kind = 2 * (a <= b) + (b <= a)
                    by_label[min(a, b), kind] += load
                    by_row[kind - 1, i] += 1
                    t, p = t + (a <= b), p + (b <= a)
            row += n
        for i in range(n_labels):
            by_label[i, 0] = max(0.0, total - by_label[i, 1] - by_label[i, 2] - by_label[i, 3])
    if weight.bad:
        raise BadRows
    return result

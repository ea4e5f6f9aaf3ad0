"""Passes over a curve: distinct scores, highest first, with the weight of each class at each."""

cimport numpy as cnp
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint64_t

from fastmetrics._kernels.areas cimport Pairs, sum_precisions, weigh_pairs
from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.moments cimport dot
from fastmetrics._kernels.reader cimport BLOCK, Reader, attach, block_size, read_doubles
from fastmetrics._kernels.totals cimport Total, add, sum_of, value_of

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef enum:  # which points of a curve are kept
    ALL, CORNERS, RECALL_STEPS

ctypedef fused score:
    double
    int64_t
    uint64_t

cdef dict POINTS = {"all": ALL, "corners": CORNERS, "recall steps": RECALL_STEPS}


cdef Py_ssize_t common_size(const double[::1] pos, const double[::1] neg) except -1:
    if pos.shape[0] != neg.shape[0] or pos.shape[0] == 0:
        raise IndexError("a curve needs both weights at each of one or more scores")
    return pos.shape[0]


def total(const double[::1] weights):
    cdef double result = 0
    if weights.shape[0]:
        with nogil:
            result = sum_of(&weights[0], weights.shape[0])
    return result


def running_totals(const double[:] weights):
    result = np.zeros(weights.shape[0] + 1)
    cdef double[::1] totals = result
    cdef Total running = Total(0, 0)
    cdef Py_ssize_t i
    with nogil:
        for i in range(weights.shape[0]):
            add(&running, weights[i])
            totals[i + 1] = value_of(running)
    return result


def balance(const double[::1] weights, const unsigned char[::1] sides):
    cdef Total lead = Total(0, 0)
    cdef Py_ssize_t i
    with nogil:
        for i in range(min(weights.shape[0], sides.shape[0])):
            add(&lead, weights[i] * (2 * sides[i] - 1))
    return value_of(lead)


def pair_weights(const double[::1] pos, const double[::1] neg):
    cdef Py_ssize_t n = common_size(pos, neg)
    cdef Pairs pairs
    with nogil:
        pairs = weigh_pairs(&pos[0], &neg[0], n)
    return (
        (pairs.ordered.high, pairs.ordered.low),
        (pairs.tied.high, pairs.tied.low),
        (pairs.positive * pairs.positive_scale, pairs.negative * pairs.negative_scale),
    )


def precision_sum(const double[::1] pos, const double[::1] neg, double tp, double fp):
    cdef Py_ssize_t n = common_size(pos, neg)
    cdef double result
    with nogil:
        result = sum_precisions(&pos[0], &neg[0], n, tp, fp)
    return result


cdef inline bint is_kept(
    const double* pos, const double* neg, Py_ssize_t i, Py_ssize_t n, int keep
) noexcept nogil:
    if keep == ALL or i == 0 or i == n - 1:
        return True
    if keep == CORNERS:
        return (pos[i] != pos[i + 1]) | (neg[i] != neg[i + 1])
    return (pos[i] != 0) | (pos[i + 1] != 0)


def survey(
    const double[::1] pos, const double[::1] neg, str points, Py_ssize_t start, Py_ssize_t stop
):
    cdef int keep = POINTS[points]
    cdef Py_ssize_t i, kept = 0, n = common_size(pos, neg)
    cdef double tp = 0, fp = 0
    with nogil:
        for i in range(start, min(stop, n)):
            tp += pos[i]
            fp += neg[i]
            kept += is_kept(&pos[0], &neg[0], i, n, keep)
    return kept, tp, fp


def accumulate(
    const int64_t[::1] scores, const double[::1] pos, const double[::1] neg, str points,
    double tp_above, double fp_above, double tp_divisor, double fp_divisor,
    int64_t[::1] thresholds, double[::1] tps, double[::1] fps, Py_ssize_t start, Py_ssize_t stop,
):
    cdef int keep = POINTS[points]
    cdef Py_ssize_t i, at = 0, n = common_size(pos, neg), room = thresholds.shape[0]
    cdef double tp = 0, fp = 0
    if scores.shape[0] != n or tps.shape[0] != room or fps.shape[0] != room:
        raise IndexError("arrays of a curve differ in length")
    with nogil:
        for i in range(start, min(stop, n)):
            if at == room:
                break
            tp += pos[i]
            fp += neg[i]
            thresholds[at], tps[at], fps[at] = scores[i], tp, fp
            at += is_kept(&pos[0], &neg[0], i, n, keep)
        for i in range(room):
            tps[i] = (tp_above + tps[i]) / tp_divisor
            fps[i] = (fp_above + fps[i]) / fp_divisor


def trapezoids(x, y, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader xs, ys
    cdef double[BLOCK] widths, heights
    cdef const double* u
    cdef const double* v
    cdef Total total = Total(0, 0)
    cdef int64_t rises = 0, falls = 0
    cdef Py_ssize_t i, n, row = start
    stop += 1
    attach(&xs, x, stop)
    attach(&ys, y, stop)
    with nogil:
        while row + 1 < stop:
            n = block_size(row, stop) - 1
            u, v = read_doubles(&xs, row, n + 1), read_doubles(&ys, row, n + 1)
            for i in range(n):
                widths[i], heights[i] = u[i + 1] - u[i], v[i + 1] / 2 + v[i] / 2
            if xs.rounded:
                for i in range(n):
                    widths[i] += xs.rest[i + 1] - xs.rest[i]
            for i in range(n):
                rises |= 1 if widths[i] > 0 else 0
                falls |= 1 if widths[i] < 0 else 0
            add(&total, dot(widths, heights, n))
            row += n
    if not isfinite(total.high):
        raise BadRows
    return value_of(total), rises != 0, falls != 0


def merge(
    const int64_t[::1] a_offsets, const score[::1] a, const double[::1] a_pos,
    const double[::1] a_neg,
    const int64_t[::1] b_offsets, const score[::1] b, const double[::1] b_pos,
    const double[::1] b_neg,
    int64_t[::1] offsets, score[::1] scores, double[::1] pos, double[::1] neg,
):
    cdef Py_ssize_t group, i, j, a_end, b_end, from_a, from_b, at = 0
    check_offsets(a_offsets, min(a.shape[0], a_pos.shape[0], a_neg.shape[0]))
    check_offsets(b_offsets, min(b.shape[0], b_pos.shape[0], b_neg.shape[0]))
    if not a_offsets.shape[0] == b_offsets.shape[0] == offsets.shape[0]:
        raise IndexError("curves differ in their number of groups")
    if min(scores.shape[0], pos.shape[0], neg.shape[0]) < a.shape[0] + b.shape[0]:
        raise IndexError("no room for both curves")
    with nogil:
        offsets[0] = 0
        for group in range(offsets.shape[0] - 1):
            i, a_end = a_offsets[group], a_offsets[group + 1]
            j, b_end = b_offsets[group], b_offsets[group + 1]
            while i < a_end and j < b_end:
                from_a, from_b = not a[i] < b[j], not b[j] < a[i]
                scores[at] = max(a[i], b[j])
                pos[at] = a_pos[i] * from_a + b_pos[j] * from_b
                neg[at] = a_neg[i] * from_a + b_neg[j] * from_b
                i, j, at = i + from_a, j + from_b, at + 1
            while i < a_end:
                scores[at], pos[at], neg[at] = a[i], a_pos[i], a_neg[i]
                i, at = i + 1, at + 1
            while j < b_end:
                scores[at], pos[at], neg[at] = b[j], b_pos[j], b_neg[j]
                j, at = j + 1, at + 1
            offsets[group + 1] = at

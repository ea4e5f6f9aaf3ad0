"""Passes over a curve: distinct scores, highest first, with the weight of each class at each."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t

from fastmetrics._kernels.areas cimport Pairs, Total, add, sum_of, sum_precisions, weigh_pairs
from fastmetrics._kernels.intrinsics cimport bit_length, bits_of
from fastmetrics._kernels.keys cimport to_key
from fastmetrics._kernels.reader cimport F64

import numpy as np

cnp.import_array()

ctypedef fused score:
    double
    int64_t
    uint64_t

cdef enum:  # as in `layout.Keep`
    ALL, CORNERS, RECALL_STEPS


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
            totals[i + 1] = running.high + running.low
    return result


def balance(const double[::1] weights, const unsigned char[::1] sides):
    cdef Total lead = Total(0, 0)
    cdef Py_ssize_t i
    with nogil:
        for i in range(min(weights.shape[0], sides.shape[0])):
            add(&lead, weights[i] * (2 * sides[i] - 1))
    return lead.high + lead.low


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


def placement_squares(
    const double[::1] pos, const double[::1] neg, double positives, double negatives, double auc
):
    cdef Py_ssize_t i, n = common_size(pos, neg)
    cdef double tp = 0, fp = 0, gap, per_positive = 1 / positives, per_negative = 1 / negatives
    cdef Total of_positives = Total(0, 0), of_negatives = Total(0, 0)
    with nogil:
        for i in range(n):
            gap = (negatives - fp - neg[i] / 2) * per_negative - auc
            add(&of_positives, pos[i] * gap * gap)
            gap = (tp + pos[i] / 2) * per_positive - auc
            add(&of_negatives, neg[i] * gap * gap)
            tp += pos[i]
            fp += neg[i]
    return of_positives.high + of_positives.low, of_negatives.high + of_negatives.low


cdef inline bint is_kept(
    const double* pos, const double* neg, Py_ssize_t i, Py_ssize_t n, int keep
) noexcept nogil:
    if keep == ALL or i == 0 or i == n - 1:
        return True
    if keep == CORNERS:
        return (pos[i] != pos[i + 1]) | (neg[i] != neg[i + 1])
    return (pos[i] != 0) | (pos[i + 1] != 0)


def survey(
    const double[::1] pos, const double[::1] neg, int keep, Py_ssize_t start, Py_ssize_t stop
):
    cdef Py_ssize_t i, kept = 0, n = common_size(pos, neg)
    cdef double tp = 0, fp = 0
    with nogil:
        for i in range(start, min(stop, n)):
            tp += pos[i]
            fp += neg[i]
            kept += is_kept(&pos[0], &neg[0], i, n, keep)
    return kept, tp, fp


def accumulate(
    const int64_t[::1] scores, const double[::1] pos, const double[::1] neg, int keep,
    double tp_above, double fp_above, double tp_divisor, double fp_divisor,
    int64_t[::1] thresholds, double[::1] tps, double[::1] fps, Py_ssize_t start, Py_ssize_t stop,
):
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


def merge(
    const score[::1] a, const double[::1] a_pos, const double[::1] a_neg,
    const score[::1] b, const double[::1] b_pos, const double[::1] b_neg,
    score[::1] scores, double[::1] pos, double[::1] neg,
):
    cdef Py_ssize_t i = 0, j = 0, at = 0, n_a = a.shape[0], n_b = b.shape[0], from_a, from_b
    if (
        min(a_pos.shape[0], a_neg.shape[0]) < n_a or min(b_pos.shape[0], b_neg.shape[0]) < n_b
        or min(scores.shape[0], pos.shape[0], neg.shape[0]) < n_a + n_b
    ):
        raise IndexError("arrays of a curve differ in length")
    with nogil:
        while i < n_a and j < n_b:
            from_a, from_b = not a[i] < b[j], not b[j] < a[i]
            scores[at] = max(a[i], b[j])
            pos[at] = a_pos[i] * from_a + b_pos[j] * from_b
            neg[at] = a_neg[i] * from_a + b_neg[j] * from_b
            i, j, at = i + from_a, j + from_b, at + 1
        while i < n_a:
            scores[at], pos[at], neg[at] = a[i], a_pos[i], a_neg[i]
            i, at = i + 1, at + 1
        while j < n_b:
            scores[at], pos[at], neg[at] = b[j], b_pos[j], b_neg[j]
            j, at = j + 1, at + 1
    return at


cdef inline uint64_t half_key(double x) noexcept nogil:
    return (<uint64_t>to_key(bits_of(x), F64) ^ (1ULL << 63)) >> 1


cdef inline uint64_t bin_key(double x) noexcept nogil:
    """A key that never falls as the score falls. Its leading bits name a bin.

    Float bits are logarithmic in the score, so they are coarse just below 1, where confident
    models crowd. Between 1/2 and 1 this key is logarithmic in 1 - score instead, over 52 binades
    in place of one. Saved states depend on it: to change it is to change their format.
    """
    if x >= 1:
        return half_key(x)
    if x > 0.5:
        return half_key(1) + 1 + (bits_of(1 - x) - bits_of(1.0 / (1LL << 53))) // 2
    return half_key(x) + 1 + (51ULL << 51)


def bin_levels(const double[::1] scores):
    result = np.zeros(max(scores.shape[0] - 1, 0), dtype=np.uint8)
    cdef unsigned char[::1] levels = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(scores.shape[0] - 1):
            levels[i] = bit_length(bin_key(scores[i]) ^ bin_key(scores[i + 1]))
    return result

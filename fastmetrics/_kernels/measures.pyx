"""One pass over the curve of each group. What is undefined comes out as NaN.

The curve of group g is the entries from ``offsets[g]`` to ``offsets[g + 1]``, highest score first.
"""

from libc.stdint cimport int64_t, uint8_t

from fastmetrics._kernels.along_curve cimport (
    SHORT, Curve, Measure, area, find_measure, rounding, total_of,
)
from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.keys cimport Cut, cut_at, reaches
from fastmetrics._kernels.totals cimport Total, add, step, sum_of, value_of

import numpy as np

from fastmetrics._kernels.layout import dtype_of

cdef struct Placements:  # DeLong's: each row's share of the other class that it beats
    double positives, negatives, area
    double positive_squares, negative_squares

cdef struct Cells:
    double tp, fp, fn, tn


cdef Curve curves_of(
    const int64_t[::1] offsets, const double[::1] pos, const double[::1] neg
) except *:
    check_offsets(offsets, min(pos.shape[0], neg.shape[0]))
    if min(pos.shape[0], neg.shape[0]) == 0:
        return Curve(NULL, NULL, NULL, 0, 0, 0)
    return Curve(&pos[0], &neg[0], NULL, 0, 0, 0)


cdef inline Curve part_of(Curve all_groups, const int64_t* offsets) noexcept nogil:
    cdef Py_ssize_t start = offsets[0], n = offsets[1] - start
    cdef Curve part = Curve(all_groups.pos + start, all_groups.neg + start, NULL, n, 0, 0)
    if all_groups.extra != NULL:
        part.extra = all_groups.extra + start
    part.positives, part.negatives = total_of(part.pos, n), total_of(part.neg, n)
    return part


def measure(
    str name, double setting, const int64_t[::1] offsets, const double[::1] pos,
    const double[::1] neg, const double[::1] extra=None,
):
    cdef Measure formula = find_measure(name)
    cdef Curve all_groups = curves_of(offsets, pos, neg)
    cdef Py_ssize_t group
    if extra is None and name in ("precision_from_ties", "tied_share"):
        raise TypeError("this measure needs marked entries")
    if extra is not None and extra.shape[0] != pos.shape[0]:
        raise IndexError("arrays of a curve differ in length")
    if extra is not None and extra.shape[0]:
        all_groups.extra = &extra[0]
    result = np.empty(offsets.shape[0] - 1)
    cdef double[::1] values = result
    with nogil:
        for group in range(values.shape[0]):
            values[group] = formula(part_of(all_groups, &offsets[group]), setting)
    return result


def areas_of_counts(const int64_t[::1] offsets, const uint8_t[::1] pos, const uint8_t[::1] neg):
    cdef Py_ssize_t group, i
    cdef int64_t tp, fp, twice_ordered
    check_offsets(offsets, min(pos.shape[0], neg.shape[0]))
    result = np.empty(offsets.shape[0] - 1)
    cdef double[::1] areas = result
    with nogil:
        for group in range(areas.shape[0]):
            tp = fp = twice_ordered = 0
            for i in range(offsets[group], offsets[group + 1]):
                twice_ordered += neg[i] * (2 * tp + pos[i])
                tp += pos[i]
                fp += neg[i]
            areas[group] = twice_ordered / (2.0 * tp * fp)
    return result


cdef Placements place(Curve curve) noexcept nogil:
    cdef double gap, tp = 0, fp = 0, auc = area(curve, 0)
    cdef double per_positive = 1 / curve.positives, per_negative = 1 / curve.negatives
    cdef Total of_positives = Total(0, 0), of_negatives = Total(0, 0)
    for i in range(curve.n):
        gap = (curve.negatives - fp - curve.neg[i] / 2) * per_negative - auc
        add(&of_positives, curve.pos[i] * gap * gap)
        gap = (tp + curve.pos[i] / 2) * per_positive - auc
        add(&of_negatives, curve.neg[i] * gap * gap)
        tp += curve.pos[i]
        fp += curve.neg[i]
    return Placements(
        curve.positives, curve.negatives, auc, value_of(of_positives), value_of(of_negatives)
    )


cdef object PLACEMENTS = dtype_of(Placements(0, 0, 0, 0, 0)), CELLS = dtype_of(Cells(0, 0, 0, 0))


def placements(const int64_t[::1] offsets, const double[::1] pos, const double[::1] neg):
    cdef Curve all_groups = curves_of(offsets, pos, neg)
    cdef Py_ssize_t group
    result = np.empty(offsets.shape[0], PLACEMENTS)
    cdef uint8_t[::1] memory = result.view(np.uint8)
    with nogil:
        for group in range(offsets.shape[0] - 1):
            (<Placements*>&memory[0])[group] = place(part_of(all_groups, &offsets[group]))
    return result[:offsets.shape[0] - 1]


cdef inline Cells count_at(Curve curve, const int64_t* scores, Cut cut) noexcept nogil:
    cdef Cells cells = Cells(0, 0, 0, 0)
    cdef double above
    cdef Py_ssize_t middle, low = 0, high = curve.n
    if curve.n <= SHORT:  # one loop with no branch, since the cut is too random to predict
        for i in range(curve.n):
            above = reaches(scores[i], cut)
            cells.tp += curve.pos[i] * above
            cells.fp += curve.neg[i] * above
            cells.fn += curve.pos[i] * (1 - above)
            cells.tn += curve.neg[i] * (1 - above)
        return cells
    while low < high:
        middle = (low + high) // 2
        if reaches(scores[middle], cut):
            low = middle + 1
        else:
            high = middle
    return Cells(
        sum_of(curve.pos, low), sum_of(curve.neg, low),
        sum_of(curve.pos + low, curve.n - low), sum_of(curve.neg + low, curve.n - low),
    )


def counts_at(
    threshold, const int64_t[::1] offsets, const double[::1] pos, const double[::1] neg, scores
):
    cdef Curve all_groups = curves_of(offsets, pos, neg)
    cdef Cut cut = cut_at(threshold, scores.dtype)
    cdef const int64_t[::1] bits = scores.view(np.int64)
    cdef const int64_t* first = &bits[0] if bits.shape[0] else <int64_t*>NULL
    cdef Curve own
    cdef Py_ssize_t group, start, stop
    check_offsets(offsets, bits.shape[0])
    result = np.empty(offsets.shape[0], CELLS)
    cdef uint8_t[::1] memory = result.view(np.uint8)
    with nogil:
        for group in range(offsets.shape[0] - 1):
            start, stop = offsets[group], offsets[group + 1]
            own = Curve(all_groups.pos + start, all_groups.neg + start, NULL, stop - start, 0, 0)
            (<Cells*>&memory[0])[group] = count_at(own, first + start, cut)
    return result[:offsets.shape[0] - 1]


def quantile_entries(
    const double[::1] shares, const int64_t[::1] offsets, const double[::1] pos,
    const double[::1] neg,
):
    cdef Curve own, all_groups = curves_of(offsets, pos, neg)
    cdef Total below
    cdef double reached, wanted
    cdef Py_ssize_t group, i, k
    result = np.empty((offsets.shape[0] - 1, shares.shape[0]), np.int64)
    cdef int64_t[:, ::1] entries = result
    with nogil:
        for group in range(entries.shape[0]):
            own, below, reached = part_of(all_groups, &offsets[group]), Total(0, 0), 0
            i = own.n
            for k in range(shares.shape[0]):
                wanted = shares[k] * (own.positives + own.negatives) * (1 - rounding())
                while i and reached < wanted:
                    i -= 1
                    reached = step(&below, own.pos[i] + own.neg[i])
                entries[group, k] = i
    return result


def weights_between(
    const int64_t[::1] offsets, const double[::1] pos, const double[::1] neg,
    const double[::1] scores, const double[:, ::1] cuts,
):
    cdef Curve all_groups = curves_of(offsets, pos, neg)
    cdef Py_ssize_t group, i, k
    check_offsets(offsets, scores.shape[0])
    if cuts.shape[0] != offsets.shape[0] - 1:
        raise IndexError("need cuts for each group")
    result = np.zeros((cuts.shape[0], cuts.shape[1] + 1))
    cdef double[:, ::1] weights = result
    with nogil:
        for group in range(cuts.shape[0]):
            k = cuts.shape[1]
            for i in range(offsets[group], offsets[group + 1]):
                while k and scores[i] <= cuts[group, k - 1]:
                    k -= 1
                weights[group, k] += all_groups.pos[i] + all_groups.neg[i]
    return result

"""One pass over the curve of each group. What is undefined comes out as NaN.

The curve of group g is the entries from ``offsets[g]`` to ``offsets[g + 1]``, highest score first.
"""

from libc.math cimport NAN, fabs
from libc.stdint cimport int64_t, uint8_t

from fastmetrics._kernels.areas cimport Total, add, area_of, sum_of, sum_precisions, weigh_pairs
from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.keys cimport in_order
from fastmetrics._kernels.reader cimport F64, I64, U64, Type

import numpy as np

from fastmetrics._kernels.layout import dtype_of

cdef enum:
    SHORT = 128  # a curve for which lanes and compensation cost more than they give

cdef double ROUNDING = 1e-15  # a rate this close to a limit, for its size, meets it

cdef struct Curve:
    const double* pos
    const double* neg
    const double* extra  # one more number for each entry, where a measure needs it
    Py_ssize_t n
    double positives, negatives

cdef struct Placements:  # DeLong's: each row's share of the other class that it beats
    double positives, negatives, area
    double positive_squares, negative_squares

cdef struct Cells:
    double tp, fp, fn, tn

ctypedef double (*Measure)(Curve curve, double setting) noexcept nogil


cdef inline double total_of(const double* weights, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    if n > SHORT:
        return sum_of(weights, n)
    for i in range(n):
        total += weights[i]
    return total


cdef inline double step(Total* total, double weight) noexcept nogil:
    add(total, weight)
    return total.high + total.low


cdef double positives(Curve curve, double _) noexcept nogil:
    return curve.positives


cdef double area(Curve curve, double _) noexcept nogil:
    cdef double tp = 0, ordered = 0, pairs = curve.positives * curve.negatives
    if not curve.positives or not curve.negatives:
        return NAN
    if curve.n > SHORT or not 1e-200 < pairs < 1e200:
        return min(1.0, area_of(weigh_pairs(curve.pos, curve.neg, curve.n)))
    for i in range(curve.n):
        ordered += curve.neg[i] * (tp + curve.pos[i] / 2)
        tp += curve.pos[i]
    return min(1.0, ordered / pairs)


cdef double average_precision(Curve curve, double _) noexcept nogil:
    if not curve.positives:
        return NAN
    return min(1.0, sum_precisions(curve.pos, curve.neg, curve.n, 0, 0) / curve.positives)


cdef double precision_from_ties(Curve curve, double least) noexcept nogil:
    """Bound what average precision owes to tying the positives of the entries marked by `extra`.

    Untied, their precision would climb along a concave path, from a first row of weight `least`.
    """
    cdef double first, tp = 0, fp = 0, owed = 0
    for i in range(curve.n):
        first, tp, fp = tp + least, tp + curve.pos[i], fp + curve.neg[i]
        if curve.extra[i] and curve.pos[i] and fp:
            owed += (tp / (tp + fp) - first / (first + fp)) * (curve.pos[i] / curve.positives) / 2
    return owed


cdef double tied_share(Curve curve, double _) noexcept nogil:
    """The share of (positive, negative) pairs that lie within the entries marked by `extra`."""
    cdef double share = 0
    for i in range(curve.n):
        if curve.extra[i] and curve.pos[i] and curve.neg[i]:
            share += curve.pos[i] / curve.positives * (curve.neg[i] / curve.negatives)
    return share


cdef double ks(Curve curve, double _) noexcept nogil:
    cdef Total tp = Total(0, 0), fp = Total(0, 0)
    cdef double lead, widest = 0
    if not curve.positives or not curve.negatives:
        return NAN
    for i in range(curve.n):
        lead = step(&tp, curve.pos[i]) / curve.positives - step(&fp, curve.neg[i]) / curve.negatives
        widest = max(widest, fabs(lead))
    return min(1.0, widest)


cdef double partial_area(Curve curve, double max_fpr) noexcept nogil:
    """The area up to a false positive rate, standardised as by McClish."""
    cdef Total tp = Total(0, 0), fp = Total(0, 0), mean_tpr = Total(0, 0)
    cdef double width, taken, tpr = 0, fpr = 0, chance = max_fpr / 2
    if not curve.positives or not curve.negatives:
        return NAN
    for i in range(curve.n):
        width = curve.neg[i] / curve.negatives
        taken = min(width, max_fpr - fpr)
        if taken > 0:
            add(
                &mean_tpr,
                taken / max_fpr * (tpr + curve.pos[i] / curve.positives * (taken / width) / 2),
            )
        tpr = step(&tp, curve.pos[i]) / curve.positives
        fpr = step(&fp, curve.neg[i]) / curve.negatives
        if fpr >= max_fpr:
            break
    return min(1.0, (1 + (mean_tpr.high + mean_tpr.low - chance) / (1 - chance)) / 2)


cdef double recall_at_fpr(Curve curve, double most) noexcept nogil:
    cdef Total tp = Total(0, 0), fp = Total(0, 0)
    if not curve.positives or not curve.negatives:
        return NAN
    for i in range(curve.n):
        if step(&fp, curve.neg[i]) > curve.negatives * most * (1 + ROUNDING):
            return min(1.0, (tp.high + tp.low) / curve.positives)
        add(&tp, curve.pos[i])
    return 1


cdef double recall_at_precision(Curve curve, double least) noexcept nogil:
    cdef Total hits = Total(0, 0), alarms = Total(0, 0)
    cdef double tp, fp, best = 0
    if not curve.positives:
        return NAN
    for i in range(curve.n):
        tp, fp = step(&hits, curve.pos[i]), step(&alarms, curve.neg[i])
        if fp == 0 or (least < 1 and tp >= (tp + fp) * least * (1 - ROUNDING)):
            best = tp
    return min(1.0, best / curve.positives)


cdef inline double hits_within(Curve curve, const double* sizes, double room) noexcept nogil:
    """The positives in the top `room` of the sizes, or of the weight. A tie gives its share."""
    cdef Total tp = Total(0, 0), taken = Total(0, 0)
    cdef double size, left = room
    for i in range(curve.n):
        size = curve.pos[i] + curve.neg[i] if sizes == NULL else sizes[i]
        if size >= left:
            return step(&tp, curve.pos[i] * (left / size))
        add(&tp, curve.pos[i])
        left = room - step(&taken, size)
    return curve.positives


cdef double hits_in_rows(Curve curve, double n_rows) noexcept nogil:
    return hits_within(curve, curve.extra, n_rows)


cdef double hits_in_share(Curve curve, double share) noexcept nogil:
    return hits_within(curve, NULL, share * (curve.positives + curve.negatives))


cdef Measure find_measure(str name) except NULL:
    if name == "positives":
        return positives
    if name == "area":
        return area
    if name == "average_precision":
        return average_precision
    if name == "precision_from_ties":
        return precision_from_ties
    if name == "tied_share":
        return tied_share
    if name == "ks":
        return ks
    if name == "partial_area":
        return partial_area
    if name == "recall_at_fpr":
        return recall_at_fpr
    if name == "recall_at_precision":
        return recall_at_precision
    if name == "hits_in_rows":
        return hits_in_rows
    if name == "hits_in_share":
        return hits_in_share
    raise KeyError(name)


cdef Curve whole_of(
    const int64_t[::1] offsets, const double[::1] pos, const double[::1] neg
) except *:
    check_offsets(offsets, min(pos.shape[0], neg.shape[0]))
    if min(pos.shape[0], neg.shape[0]) == 0:
        return Curve(NULL, NULL, NULL, 0, 0, 0)
    return Curve(&pos[0], &neg[0], NULL, 0, 0, 0)


cdef inline Curve part_of(Curve whole, const int64_t* offsets) noexcept nogil:
    cdef Py_ssize_t start = offsets[0], n = offsets[1] - start
    cdef Curve part = Curve(whole.pos + start, whole.neg + start, NULL, n, 0, 0)
    if whole.extra != NULL:
        part.extra = whole.extra + start
    part.positives, part.negatives = total_of(part.pos, n), total_of(part.neg, n)
    return part


def measure(
    str name, double setting, const int64_t[::1] offsets, const double[::1] pos,
    const double[::1] neg, const double[::1] extra=None,
):
    cdef Measure formula = find_measure(name)
    cdef Curve whole = whole_of(offsets, pos, neg)
    cdef Py_ssize_t group
    if extra is None and (formula == precision_from_ties or formula == tied_share):
        raise TypeError("this measure needs marked entries")
    if extra is not None and extra.shape[0] != pos.shape[0]:
        raise IndexError("arrays of a curve differ in length")
    if extra is not None and extra.shape[0]:
        whole.extra = &extra[0]
    result = np.empty(offsets.shape[0] - 1)
    cdef double[::1] values = result
    with nogil:
        for group in range(values.shape[0]):
            values[group] = formula(part_of(whole, &offsets[group]), setting)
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
        curve.positives, curve.negatives, auc, step(&of_positives, 0), step(&of_negatives, 0)
    )


cdef inline double hanley_mcneil(double a, double positives, double negatives) noexcept nogil:
    """The variance of an area whose true value is `a`, in Newcombe's symmetric form."""
    cdef double others = (positives + negatives) / 2 - 1
    return a * (1 - a) * (1 + others * ((1 - a) / (2 - a) + a / (1 + a))) / (positives * negatives)


def score_bounds(
    const double[:] areas, const double[:] positives, const double[:] negatives, double z
):
    cdef Py_ssize_t i, side, _halving
    cdef Py_ssize_t n = min(areas.shape[0], positives.shape[0], negatives.shape[0])
    cdef double inside, outside, a
    result = np.empty((2, n))
    cdef double[:, ::1] bounds = result
    with nogil:
        for i in range(n):
            for side in range(2):
                inside, outside = areas[i], side
                for _halving in range(60):
                    a = (inside + outside) / 2
                    if (a - areas[i]) * (a - areas[i]) <= z * z * hanley_mcneil(
                        a, positives[i], negatives[i]
                    ):
                        inside = a
                    else:
                        outside = a
                bounds[side, i] = outside
    return result


cdef object PLACEMENTS = dtype_of(Placements(0, 0, 0, 0, 0)), CELLS = dtype_of(Cells(0, 0, 0, 0))


def placements(const int64_t[::1] offsets, const double[::1] pos, const double[::1] neg):
    cdef Curve whole = whole_of(offsets, pos, neg)
    cdef Py_ssize_t group
    result = np.empty(offsets.shape[0], PLACEMENTS)
    cdef uint8_t[::1] memory = result.view(np.uint8)
    with nogil:
        for group in range(offsets.shape[0] - 1):
            (<Placements*>&memory[0])[group] = place(part_of(whole, &offsets[group]))
    return result[:offsets.shape[0] - 1]


cdef inline Cells count_at(
    Curve curve, const int64_t* scores, Type type, int64_t cut, bint reachable
) noexcept nogil:
    cdef Cells cells = Cells(0, 0, 0, 0)
    cdef double above
    cdef Py_ssize_t middle, low = 0, high = curve.n if reachable else 0
    if curve.n <= SHORT:  # one loop with no branch, since the cut is too random to predict
        for i in range(curve.n):
            above = reachable & (in_order(scores[i], type) >= cut)
            cells.tp += curve.pos[i] * above
            cells.fp += curve.neg[i] * above
            cells.fn += curve.pos[i] * (1 - above)
            cells.tn += curve.neg[i] * (1 - above)
        return cells
    while low < high:
        middle = (low + high) // 2
        if in_order(scores[middle], type) >= cut:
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
    cdef Curve whole = whole_of(offsets, pos, neg)
    cdef Type type = {"f": F64, "i": I64, "u": U64}[scores.dtype.kind]
    cdef const int64_t[::1] bits = scores.view(np.int64)
    cdef bint reachable = threshold is not None
    cdef int64_t cut = in_order(np.array(threshold or 0, scores.dtype).view(np.int64).item(), type)
    cdef const int64_t* first = &bits[0] if bits.shape[0] else <int64_t*>NULL
    cdef Curve own
    cdef Py_ssize_t group, start, stop
    check_offsets(offsets, bits.shape[0])
    result = np.empty(offsets.shape[0], CELLS)
    cdef uint8_t[::1] memory = result.view(np.uint8)
    with nogil:
        for group in range(offsets.shape[0] - 1):
            start, stop = offsets[group], offsets[group + 1]
            own = Curve(whole.pos + start, whole.neg + start, NULL, stop - start, 0, 0)
            (<Cells*>&memory[0])[group] = count_at(own, first + start, type, cut, reachable)
    return result[:offsets.shape[0] - 1]

# The measures of one curve, whose entries run from the highest score down. Undefined is NaN.
#
# An entry may have no weight, as when a bucket of the rows is left out.

from libc.math cimport NAN, fabs

from fastmetrics._kernels.areas cimport area_of, sum_precisions, weigh_pairs
from fastmetrics._kernels.totals cimport Total, add, step, sum_of, value_of


cdef enum:
    SHORT = 128  # a curve for which lanes and compensation cost more than they give

cdef struct Curve:
    const double* pos
    const double* neg
    const double* extra  # one more number for each entry, where a measure needs it
    Py_ssize_t n
    double positives, negatives

ctypedef double (*Measure)(Curve curve, double setting) noexcept nogil


cdef inline double rounding() noexcept nogil:
    """A rate this close to a limit, for its size, meets it."""
    return 1e-15


cdef inline double total_of(const double* weights, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    if n > SHORT:
        return sum_of(weights, n)
    for i in range(n):
        total += weights[i]
    return total


cdef inline double positives(Curve curve, double _) noexcept nogil:
    return curve.positives


cdef inline double area(Curve curve, double _) noexcept nogil:
    cdef double tp = 0, ordered = 0, pairs = curve.positives * curve.negatives
    cdef Py_ssize_t i
    if not curve.positives or not curve.negatives:
        return NAN
    if curve.n > SHORT or not 1e-200 < pairs < 1e200:
        return min(1.0, area_of(weigh_pairs(curve.pos, curve.neg, curve.n)))
    for i in range(curve.n):
        ordered += curve.neg[i] * (tp + curve.pos[i] / 2)
        tp += curve.pos[i]
    return min(1.0, ordered / pairs)


cdef inline double average_precision(Curve curve, double _) noexcept nogil:
    if not curve.positives:
        return NAN
    return min(1.0, sum_precisions(curve.pos, curve.neg, curve.n, 0, 0) / curve.positives)


cdef inline double precision_from_ties(Curve curve, double least) noexcept nogil:
    """Bound what average precision owes to tying the positives of the entries marked by `extra`.

    Untied, their precision would climb along a concave path, from a first row of weight `least`.
    """
    cdef double first, tp = 0, fp = 0, owed = 0
    cdef Py_ssize_t i
    for i in range(curve.n):
        first, tp, fp = tp + least, tp + curve.pos[i], fp + curve.neg[i]
        if curve.extra[i] and curve.pos[i] and fp:
            owed += (tp / (tp + fp) - first / (first + fp)) * (curve.pos[i] / curve.positives) / 2
    return owed


cdef inline double tied_share(Curve curve, double _) noexcept nogil:
    """The share of (positive, negative) pairs that lie within the entries marked by `extra`."""
    cdef double share = 0
    cdef Py_ssize_t i
    for i in range(curve.n):
        if curve.extra[i] and curve.pos[i] and curve.neg[i]:
            share += curve.pos[i] / curve.positives * (curve.neg[i] / curve.negatives)
    return share


cdef inline double lead(double tp, double fp, Curve curve) noexcept nogil:
    return tp / curve.positives - fp / curve.negatives


cdef inline double ks(Curve curve, double _) noexcept nogil:
    cdef Total tp = Total(0, 0), fp = Total(0, 0)
    cdef double widest = 0
    cdef Py_ssize_t i
    if not curve.positives or not curve.negatives:
        return NAN
    for i in range(curve.n):
        widest = max(widest, fabs(lead(step(&tp, curve.pos[i]), step(&fp, curve.neg[i]), curve)))
    return min(1.0, widest)


cdef inline double partial_area(Curve curve, double max_fpr) noexcept nogil:
    """The area up to a false positive rate, standardised as by McClish."""
    cdef Total tp = Total(0, 0), fp = Total(0, 0), mean_tpr = Total(0, 0)
    cdef double width, taken, tpr = 0, fpr = 0, chance = max_fpr / 2
    cdef Py_ssize_t i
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
    return min(1.0, (1 + (value_of(mean_tpr) - chance) / (1 - chance)) / 2)


cdef inline double recall_at_fpr(Curve curve, double most) noexcept nogil:
    cdef Total tp = Total(0, 0), fp = Total(0, 0)
    cdef Py_ssize_t i
    if not curve.positives or not curve.negatives:
        return NAN
    for i in range(curve.n):
        if step(&fp, curve.neg[i]) > curve.negatives * most * (1 + rounding()):
            return min(1.0, value_of(tp) / curve.positives)
        add(&tp, curve.pos[i])
    return 1


cdef inline bint is_precise(double tp, double fp, double least) noexcept nogil:
    return fp == 0 or (least < 1 and tp >= (tp + fp) * least * (1 - rounding()))


cdef inline double recall_at_precision(Curve curve, double least) noexcept nogil:
    cdef Total hits = Total(0, 0), alarms = Total(0, 0)
    cdef double tp, fp, best = 0
    cdef Py_ssize_t i
    if not curve.positives:
        return NAN
    for i in range(curve.n):
        tp, fp = step(&hits, curve.pos[i]), step(&alarms, curve.neg[i])
        if is_precise(tp, fp, least):
            best = tp
    return min(1.0, best / curve.positives)


cdef inline double hits_within(Curve curve, const double* sizes, double room) noexcept nogil:
    """The positives in the top `room` of the sizes, or of the weight. A tie gives its share."""
    cdef Total tp = Total(0, 0), taken = Total(0, 0)
    cdef double size, left = room
    cdef Py_ssize_t i
    for i in range(curve.n):
        size = curve.pos[i] + curve.neg[i] if sizes == NULL else sizes[i]
        if size and size >= left:
            return step(&tp, curve.pos[i] * (left / size))
        add(&tp, curve.pos[i])
        left = room - step(&taken, size)
    return curve.positives


cdef inline double hits_in_rows(Curve curve, double n_rows) noexcept nogil:
    return hits_within(curve, curve.extra, n_rows)


cdef inline double hits_in_share(Curve curve, double share) noexcept nogil:
    return hits_within(curve, NULL, share * (curve.positives + curve.negatives))


cdef inline Measure find_measure(str name) except NULL:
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

# Areas under a run of distinct scores, highest first, each with its positive and negative weight.

from libc.math cimport frexp, ldexp

from fastmetrics._kernels.moments cimport dot
from fastmetrics._kernels.totals cimport Total, add, sum_of, value_of


cdef struct Pairs:
    double positive, negative  # the weight of each class
    double positive_scale, negative_scale  # powers of two that keep products in range
    Total ordered, tied  # scaled weight of the pairs whose positive is higher, or equal


cdef inline double scale_for(double total) noexcept nogil:
    cdef int exponent = 0
    frexp(total, &exponent)
    return ldexp(1, min(-exponent, 1000))


cdef inline Pairs weigh_pairs(const double* pos, const double* neg, Py_ssize_t n) noexcept nogil:
    cdef double[256] p, q, higher
    cdef double within, above = 0
    cdef Pairs pairs
    cdef Py_ssize_t i, size
    pairs.positive, pairs.negative = sum_of(pos, n), sum_of(neg, n)
    pairs.positive_scale = scale_for(pairs.positive)
    pairs.negative_scale = scale_for(pairs.negative)
    pairs.ordered.high = pairs.ordered.low = pairs.tied.high = pairs.tied.low = 0
    while n > 0:
        size, within = min(n, 256), 0
        for i in range(size):
            p[i], q[i] = pos[i] * pairs.positive_scale, neg[i] * pairs.negative_scale
        for i in range(size):
            higher[i] = above + within
            within += p[i]
        add(&pairs.ordered, dot(q, higher, size))
        add(&pairs.tied, dot(q, p, size))
        pos, neg, n, above = pos + size, neg + size, n - size, above + within
    return pairs


cdef inline double area_of(Pairs pairs) noexcept nogil:
    """The area under the ROC curve; NaN without both classes."""
    return (
        (value_of(pairs.ordered) + value_of(pairs.tied) / 2)
        / ((pairs.positive * pairs.positive_scale) * (pairs.negative * pairs.negative_scale))
    )


cdef inline double sum_precisions(
    const double* pos, const double* neg, Py_ssize_t n, double tp, double fp
) noexcept nogil:
    """The sum of precision over the positives, given the weight `tp` and `fp` of higher scores."""
    cdef double[256] precisions, predicted
    cdef Total total = Total(0, 0)
    cdef Py_ssize_t i, size
    while n > 0:
        size = min(n, 256)
        for i in range(size):
            tp += pos[i]
            fp += neg[i]
            precisions[i], predicted[i] = tp, tp + fp
        for i in range(size):
            precisions[i] /= predicted[i] if predicted[i] > 0 else 1
        add(&total, dot(precisions, pos, size))
        pos, neg, n = pos + size, neg + size, n - size
    return value_of(total)

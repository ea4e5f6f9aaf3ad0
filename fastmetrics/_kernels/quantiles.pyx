"""Quantiles of weighted values. Those of each group lie together, highest first."""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t

from fastmetrics._kernels.along_curve cimport rounding, total_of
from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.entries cimport BUCKETS, TAGS, Entries, entries_of, group_of, score_at
from fastmetrics._kernels.intrinsics cimport double_of
from fastmetrics._kernels.totals cimport Total, add, step, value_of

import numpy as np

ctypedef fused weight:
    uint8_t
    double


cdef inline (Py_ssize_t, Py_ssize_t) either_side(
    const double* weights, Py_ssize_t n, double share
) noexcept nogil:
    """The entries whose mean is the quantile. They differ if the share ends just between them."""
    cdef double total = total_of(weights, n), slack = 4 * rounding() * total
    cdef bint from_top = share > 0.5
    cdef double reached, wanted = (1 - share if from_top else share) * total
    cdef Total passed = Total(0, 0)
    cdef Py_ssize_t i, at, stride = 1 if from_top else -1
    for i in range(n - 1):
        at = i if from_top else n - 1 - i
        reached = step(&passed, weights[at])
        if reached >= wanted - slack:
            return at, at + stride * (wanted > 0 and reached <= wanted + slack)
    at = n - 1 if from_top else 0
    return at, at


def find(
    const int64_t[::1] offsets, const double[::1] values, const double[::1] weights,
    const double[:] shares,
):
    cdef Py_ssize_t group, start, first, second
    check_offsets(offsets, min(values.shape[0], weights.shape[0]))
    if shares.shape[0] != offsets.shape[0] - 1:
        raise IndexError("need a share for each group")
    result = np.empty(shares.shape[0])
    cdef double[::1] found = result
    with nogil:
        for group in range(shares.shape[0]):
            start, found[group] = offsets[group], NAN
            if offsets[group + 1] > start and shares[group] == shares[group]:
                first, second = either_side(
                    &weights[start], offsets[group + 1] - start, shares[group]
                )
                found[group] = values[start + first]
                if second != first:
                    found[group] = found[group] / 2 + values[start + second] / 2
    return result


cdef inline Py_ssize_t count_above(const double* values, Py_ssize_t n, double cut) noexcept nogil:
    cdef Py_ssize_t middle, low = 0
    while low < n:
        middle = (low + n) // 2
        low, n = (middle + 1, n) if values[middle] > cut else (low, middle)
    return low


cdef inline double weigh(const weight* weights, Py_ssize_t n) noexcept nogil:
    cdef int64_t count = 0
    cdef Py_ssize_t i
    if weight is double:
        return total_of(weights, n)
    else:
        for i in range(n):
            count += weights[i]
        return count


def gather_between(
    const int64_t[::1] offsets, const double[::1] values, const weight[::1] weights, double low,
    double high,
):
    cdef Total below = Total(0, 0), above = Total(0, 0)
    cdef Py_ssize_t group, i, start, stop, first, last, n_kept = 0
    check_offsets(offsets, min(values.shape[0], weights.shape[0]))
    result = np.empty((values.shape[0], 2))  # untouched pages cost nothing
    cdef double[:, ::1] kept = result
    with nogil:
        for group in range(offsets.shape[0] - 1):
            start, stop = offsets[group], offsets[group + 1]
            if start == stop:
                continue
            first = last = start + count_above(&values[start], stop - start, high)
            while last < stop and values[last] >= low:
                last += 1
            for i in range(first, last):
                kept[n_kept, 0], kept[n_kept, 1] = values[i], weights[i]
                n_kept += 1
            add(&above, weigh(&weights[start], first - start))
            add(&below, weigh(&weights[start] + (last - start), stop - last))
    return result[:n_kept].T, value_of(below), value_of(above)


def weigh_around(entries, const double[:] cuts):
    cdef const int64_t[::1] offsets = entries.offsets
    cdef Entries own, table = entries_of(entries, offsets)
    cdef double value
    cdef Py_ssize_t group, i, side
    if cuts.shape[0] != offsets.shape[0] - 1 or entries.curve_dtype != np.float64:
        raise IndexError("need float64 values, and a cut for each group")
    result = np.zeros((3, cuts.shape[0], BUCKETS))
    cdef double[:, :, ::1] cells = result
    with nogil:
        for group in range(cuts.shape[0]):
            own = group_of(table, &offsets[group])
            for i in range(own.n):
                value = double_of(score_at(own, i))
                side = (value >= cuts[group]) + (value > cuts[group])
                cells[side, group, own.tags[i] % TAGS // 2] += own.weights[i]
    return result

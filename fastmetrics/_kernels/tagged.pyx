"""Bins the entries of `entries.pxd`, and adds them up."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.entries cimport (
    TAGS, Entries, between, collapse, entries_of, group_of, score_at, starts_tie,
)
from fastmetrics._kernels.keys cimport Cut, cut_at, reaches

import numpy as np


def collapse_ties(entries):
    cdef int64_t[::1] offsets = entries.offsets
    cdef Entries own, table = entries_of(entries, offsets)
    cdef Py_ssize_t group, kept = 0
    with nogil:
        for group in range(offsets.shape[0] - 1):
            own, offsets[group] = group_of(table, &offsets[group]), kept
            kept += collapse(own, between(table, kept, table.n))
        offsets[offsets.shape[0] - 1] = kept
    return kept


def snap(
    const int64_t[::1] offsets, double[::1] scores, const int64_t[::1] bin_offsets,
    const double[::1] lowest,
):
    cdef Py_ssize_t group, i, at
    check_offsets(offsets, scores.shape[0])
    check_offsets(bin_offsets, lowest.shape[0])
    with nogil:
        for group in range(min(offsets.shape[0], bin_offsets.shape[0]) - 1):
            at = bin_offsets[group]
            for i in range(offsets[group], offsets[group + 1]):
                while at < bin_offsets[group + 1] and lowest[at] > scores[i]:
                    at += 1
                if at == bin_offsets[group + 1]:
                    raise IndexError("a score lies below all bins")
                scores[i] = lowest[at]


cdef inline Py_ssize_t write_curve(
    Entries entries, Py_ssize_t most, int64_t* scores, double* pos, double* neg
) noexcept nogil:
    cdef double p = 0, q = 0, positive
    cdef Py_ssize_t i, last = -1
    for i in range(entries.n):
        if starts_tie(entries, i):
            if last + 1 == most:
                break
            last, p, q = last + 1, 0, 0
        positive = entries.weights[i] * (entries.tags[i] & 1)
        p, q = p + positive, q + (entries.weights[i] - positive)
        scores[last], pos[last], neg[last] = score_at(entries, i), p, q
    return last + 1


def add_buckets(entries, Py_ssize_t most):
    cdef const int64_t[::1] offsets = entries.offsets
    cdef Entries own, table = entries_of(entries, offsets)
    cdef Py_ssize_t group, at = 0
    if most < 0:
        raise IndexError("a curve cannot have fewer than no entries")
    size = np.minimum(np.diff(offsets), most).sum() + 1
    arrays = np.empty(size, np.int64), np.empty(size), np.empty(size)
    result = np.zeros(offsets.shape[0], np.int64)
    cdef int64_t[::1] scores = arrays[0], edges = result
    cdef double[::1] pos = arrays[1], neg = arrays[2]
    with nogil:
        for group in range(offsets.shape[0] - 1):
            own = group_of(table, &offsets[group])
            at += write_curve(own, most, &scores[at], &pos[at], &neg[at])
            edges[group + 1] = at
    return (arrays[0][:at].view(entries.curve_dtype), arrays[1][:at], arrays[2][:at]), result


def counts_at(entries, threshold):
    cdef const int64_t[::1] offsets = entries.offsets
    cdef Entries own, table = entries_of(entries, offsets)
    cdef Cut cut = cut_at(threshold, entries.curve_dtype)
    cdef bint above
    cdef Py_ssize_t group, i
    result = np.zeros((2, offsets.shape[0] - 1, TAGS))
    cdef double[:, :, ::1] cells = result
    with nogil:
        for group in range(offsets.shape[0] - 1):
            own = group_of(table, &offsets[group])
            for i in range(own.n):
                above = reaches(score_at(own, i), cut)
                cells[above, group, own.tags[i] % TAGS] += own.weights[i]
    return result


def reweigh(
    const int64_t[::1] offsets, scores, const int32_t[::1] cells, const double[::1] weights,
    const double[::1] factors,
):
    cdef const int64_t[::1] given = scores.view(np.int64)
    cdef Py_ssize_t group, i, last, n = given.shape[0]
    cdef double weight, positive, p = 0, q = 0
    cdef bint is_new
    check_offsets(offsets, min(n, cells.shape[0], weights.shape[0]))
    arrays = np.empty(n + 1, np.int64), np.empty(n + 1), np.empty(n + 1)
    result = np.zeros(offsets.shape[0], np.int64)
    cdef int64_t[::1] kept = arrays[0], edges = result
    cdef double[::1] pos = arrays[1], neg = arrays[2]
    with nogil:
        for group in range(offsets.shape[0] - 1):
            last, p, q = edges[group], 0, 0
            for i in range(offsets[group], offsets[group + 1]):
                if <uint64_t>cells[i] >= <uint64_t>factors.shape[0]:
                    raise IndexError("a cell has no factor")
                is_new = i > offsets[group] and given[i] != given[i - 1]
                last += is_new & (p + q > 0)  # so a score that has no weight is overwritten
                weight = weights[i] * factors[cells[i]]
                positive = weight * (cells[i] & 1)
                p, q = (0 if is_new else p) + positive, (0 if is_new else q) + (weight - positive)
                kept[last], pos[last], neg[last] = given[i], p, q
            edges[group + 1] = last + (p + q > 0)
    n = edges[offsets.shape[0] - 1]
    return (arrays[0][:n].view(scores.dtype), arrays[1][:n], arrays[2][:n]), result

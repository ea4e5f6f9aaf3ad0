"""Makes the entries of `entries.pxd` from sorted rows, and adds them up."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.entries cimport (
    TAGS, Entries, end_of_tie, entries_of, group_of, write_curve,
)
from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.keys cimport in_order
from fastmetrics._kernels.reader cimport F64, I64, U64, Type

import numpy as np

cdef enum:
    LEAD = 48  # how many rows ahead a weight is fetched


def gather(
    const uint8_t[::1] tags, const double[::1] weights, uint8_t[::1] out, double[::1] rows,
    Py_ssize_t start, Py_ssize_t stop,
):
    cdef Py_ssize_t i, row, n = tags.shape[0]
    cdef bint weighted = weights is not None
    if not 0 <= start <= stop <= min(out.shape[0], rows.shape[0]) or weighted and len(weights) < n:
        raise IndexError("no such rows")
    with nogil:
        for i in range(start, stop):
            row = <Py_ssize_t>rows[min(i + LEAD, stop - 1)]
            prefetch(&tags[0], row)
            if weighted:
                prefetch(&weights[0], 8 * row)
            row = <Py_ssize_t>rows[i]
            if <uint64_t>row >= <uint64_t>n:
                raise IndexError("no such row")
            out[i], rows[i] = tags[row], weights[row] if weighted else 1


def collapse(entries):
    cdef int64_t[::1] offsets = entries.offsets, scores = entries.scores.view(np.int64)
    cdef uint8_t[::1] tags = entries.tags
    cdef double[::1] weights = entries.weights
    cdef Entries own, table = entries_of(entries, offsets)
    cdef double[TAGS] sums
    cdef Py_ssize_t group, i, j, end, kept = 0
    memset(sums, 0, sizeof(sums))
    with nogil:
        for group in range(offsets.shape[0] - 1):
            own, i = group_of(table, &offsets[group]), 0
            offsets[group] = kept
            while i < own.n:
                end = end_of_tie(own, i)
                if end == i + 1:
                    scores[kept], tags[kept] = own.scores[i], own.tags[i]
                    weights[kept] = own.weights[i]
                    kept += weights[kept] > 0
                else:
                    for j in range(i, end):
                        sums[own.tags[j] % TAGS] += own.weights[j]
                    for j in range(TAGS):
                        if sums[j]:
                            scores[kept], tags[kept], weights[kept] = own.scores[i], j, sums[j]
                            kept, sums[j] = kept + 1, 0
                i = end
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


def add_buckets(entries):
    cdef const int64_t[::1] offsets = entries.offsets
    cdef Entries table = entries_of(entries, offsets)
    cdef Py_ssize_t group, at = 0
    arrays = np.empty(table.n + 1, np.int64), np.empty(table.n + 1), np.empty(table.n + 1)
    result = np.zeros(offsets.shape[0], np.int64)
    cdef int64_t[::1] scores = arrays[0], edges = result
    cdef double[::1] pos = arrays[1], neg = arrays[2]
    with nogil:
        for group in range(offsets.shape[0] - 1):
            at += write_curve(group_of(table, &offsets[group]), &scores[at], &pos[at], &neg[at])
            edges[group + 1] = at
    return (arrays[0][:at].view(entries.scores.dtype), arrays[1][:at], arrays[2][:at]), result


def counts_at(entries, threshold):
    cdef const int64_t[::1] offsets = entries.offsets
    cdef Entries own, table = entries_of(entries, offsets)
    dtype = entries.scores.dtype
    cdef Type type = {"f": F64, "i": I64, "u": U64}[dtype.kind]
    cdef bint above, reachable = threshold is not None
    cdef int64_t cut = in_order(np.array(threshold or 0, dtype).view(np.int64).item(), type)
    cdef Py_ssize_t group, i
    result = np.zeros((2, offsets.shape[0] - 1, TAGS))
    cdef double[:, :, ::1] cells = result
    with nogil:
        for group in range(offsets.shape[0] - 1):
            own = group_of(table, &offsets[group])
            for i in range(own.n):
                above = reachable & (in_order(own.scores[i], type) >= cut)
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

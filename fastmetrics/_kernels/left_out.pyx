"""Measures the curve of each group without each bucket in turn.

Any measure of `along_curve.pxd` runs on one curve, from which a bucket's weights are taken and to
which they are then put back. The two areas, which read all of it, take one sweep for all buckets.
"""

from libc.float cimport DBL_MIN
from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memset

from fastmetrics._kernels.along_curve cimport Curve, Measure, find_measure
from fastmetrics._kernels.entries cimport (
    BUCKETS, TAGS, Entries, end_of_tie, entries_of, group_of, write_curve,
)

import numpy as np

cdef struct Patch:  # a weight of the curve, and one bucket's part of it
    double* place
    double part


cdef inline void weigh(Entries entries, double* own, double* others) noexcept nogil:
    """For each tag, its weight, and that of its class in the other buckets."""
    cdef double[2] before, after
    cdef Py_ssize_t i
    memset(own, 0, TAGS * sizeof(double))
    for i in range(entries.n):
        own[entries.tags[i] % TAGS] += entries.weights[i]
    before[0] = before[1] = after[0] = after[1] = 0
    for i in range(TAGS):
        others[i] = before[i & 1]
        before[i & 1] += own[i]
    for i in range(TAGS - 1, -1, -1):
        others[i] += after[i & 1]
        after[i & 1] += own[i]


cdef void areas(Entries entries, double* out) noexcept nogil:
    """Each row's pairs are lost with its bucket. Weights count as shares of their class."""
    cdef double[TAGS] own, others, above, lost
    cdef double[2] scale, passed, tied
    cdef double weight, ahead, ordered = 0
    cdef Py_ssize_t j, tag, side, end, i = 0
    weigh(entries, own, others)
    memset(above, 0, sizeof(above))
    memset(lost, 0, sizeof(lost))
    for side in range(2):
        scale[side], passed[side] = 1 / (own[side] + others[side]), 0
    while i < entries.n:
        end, tied[0], tied[1] = end_of_tie(entries, i), 0, 0
        if end == i + 1:
            tag = entries.tags[i] % TAGS
            weight = entries.weights[i] * scale[tag & 1]
            lost[tag] += weight * (passed[~tag & 1] - above[tag ^ 1] * (~tag & 1))
            ordered += weight * passed[1] * (~tag & 1)
            passed[tag & 1] += weight
            above[tag] += weight
            i = end
            continue
        for j in range(i, end):  # half of a tie counts as ahead
            tag = entries.tags[j] % TAGS
            tied[tag & 1] += entries.weights[j] * scale[tag & 1] / 2
            above[tag] += entries.weights[j] * scale[tag & 1] / 2
        for j in range(i, end):
            tag = entries.tags[j] % TAGS
            weight, ahead = entries.weights[j] * scale[tag & 1], passed[~tag & 1] + tied[~tag & 1]
            lost[tag] += weight * (ahead - above[tag ^ 1] * (~tag & 1))
            ordered += weight * ahead * (~tag & 1)
        for j in range(i, end):
            tag = entries.tags[j] % TAGS
            above[tag] += entries.weights[j] * scale[tag & 1] / 2
        passed[0], passed[1], i = passed[0] + 2 * tied[0], passed[1] + 2 * tied[1], end
    for j in range(BUCKETS):  # a positive leads the negatives that are not ahead of it
        weight = others[2 * j] * scale[0] * (others[2 * j + 1] * scale[1])
        ahead = ordered - lost[2 * j] - (own[2 * j + 1] * scale[1] - lost[2 * j + 1])
        out[j] = ahead / weight if weight > 0 else NAN


cdef void average_precisions(
    Entries entries, Py_ssize_t first, Py_ssize_t last, double* out
) noexcept nogil:
    cdef double[TAGS] own, others
    cdef double[BUCKETS] hits, calls, new, sums  # by bucket: the weights so far, and in this tie
    cdef double positive, all_new, all_hits = 0, all_calls = 0
    cdef Py_ssize_t j, bucket, end, i = 0
    weigh(entries, own, others)
    for j in range(BUCKETS):
        hits[j] = calls[j] = new[j] = sums[j] = 0
    while i < entries.n:
        end, all_new = end_of_tie(entries, i), 0
        for j in range(i, end):
            bucket = entries.tags[j] % TAGS // 2
            positive = entries.weights[j] * (entries.tags[j] & 1)
            hits[bucket] += positive
            new[bucket] += positive
            calls[bucket] += entries.weights[j]
            all_hits, all_new = all_hits + positive, all_new + positive
            all_calls += entries.weights[j]
        if all_new:
            for j in range(first, last):
                positive = (all_hits - hits[j]) / (all_calls - calls[j] + DBL_MIN)
                sums[j] += (all_new - new[j]) * min(positive, 1.0)
            for j in range(i, end):
                new[entries.tags[j] % TAGS // 2] = 0
        i = end
    for j in range(first, last):
        out[j] = sums[j] / others[2 * j + 1] if others[2 * j + 1] else NAN


cdef inline void take_out(Patch* patches, Py_ssize_t n, double* saved) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        saved[i] = patches[i].place[0]
        patches[i].place[0] = max(saved[i] - patches[i].part, 0.0)


cdef void each_in_turn(
    Entries entries, const double* sizes, Measure formula, double setting, bint swap,
    Py_ssize_t first, Py_ssize_t last, double* room, double* out,
) noexcept nogil:
    """`sizes` has the rows of each entry, or is NULL. `room` holds nine doubles for each."""
    cdef double[TAGS] own, others
    cdef Py_ssize_t[BUCKETS + 1] ends
    cdef Py_ssize_t i, bucket, n = entries.n, at = -1, each = 1 if sizes == NULL else 2
    cdef double* sides = room
    cdef double* extra = room + 2 * n
    cdef double* saved = room + 3 * n
    cdef Patch* patches = <Patch*>(room + 5 * n)
    cdef Curve curve = Curve(sides + n * (not swap), sides + n * swap, NULL, 0, 0, 0)
    weigh(entries, own, others)
    curve.n = write_curve(entries, <int64_t*>saved, sides + n, sides)
    memset(ends, 0, sizeof(ends))
    for i in range(n):
        ends[entries.tags[i] % TAGS // 2 + 1] += each
    for bucket in range(BUCKETS):
        ends[bucket + 1] += ends[bucket]
    if sizes != NULL:
        curve.extra = <double*>memset(extra, 0, n * sizeof(double))
    for i in range(n):
        at += i == 0 or entries.scores[i] != entries.scores[i - 1]
        bucket = entries.tags[i] % TAGS // 2
        patches[ends[bucket]] = Patch(sides + n * (entries.tags[i] & 1) + at, entries.weights[i])
        if sizes != NULL:
            extra[at] += sizes[i]
            patches[ends[bucket] + 1] = Patch(extra + at, sizes[i])
        ends[bucket] += each
    for bucket in range(first, last):
        at = ends[bucket - 1] if bucket else 0
        n = ends[bucket] - at
        curve.positives = others[2 * bucket + (not swap)]
        curve.negatives = others[2 * bucket + swap]
        take_out(patches + at, n, saved)
        out[bucket] = formula(curve, setting)
        for i in range(n - 1, -1, -1):
            patches[at + i].place[0] = saved[i]


def measure(
    str name, double setting, bint swap, entries, const double[::1] sizes, double[:, ::1] values,
    Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first, Py_ssize_t last,
):
    cdef const int64_t[::1] offsets = entries.offsets[start:stop + 1]
    cdef Entries own, table = entries_of(entries, offsets)
    cdef Measure formula = find_measure(name)
    cdef bint is_area = name == "area" and not swap, is_total = name == "positives"
    cdef bint is_precision = name == "average_precision" and not swap
    cdef double[TAGS] weights, others
    cdef double[BUCKETS] found
    cdef const double* rows = NULL
    cdef Py_ssize_t group, j
    if not 0 <= start < stop <= values.shape[0] or not 0 <= first < last <= BUCKETS:
        raise IndexError("no such groups or buckets")
    if values.shape[1] != BUCKETS or sizes is not None and sizes.shape[0] != table.n:
        raise IndexError("need a value for each bucket, and a size for each entry")
    longest = 0 if is_area or is_precision or is_total else np.diff(offsets).max()
    cdef double[::1] room = np.empty(9 * longest + 1)
    with nogil:
        for group in range(offsets.shape[0] - 1):
            own = group_of(table, &offsets[group])
            if is_area:
                areas(own, found)
            elif is_precision:
                average_precisions(own, first, last, found)
            elif is_total:
                weigh(own, weights, others)
                for j in range(BUCKETS):
                    found[j] = others[2 * j + (not swap)]
            else:
                rows = &sizes[offsets[group]] if sizes is not None and own.n else NULL
                each_in_turn(own, rows, formula, setting, swap, first, last, &room[0], found)
            for j in range(first, last):
                values[start + group, j] = found[j]

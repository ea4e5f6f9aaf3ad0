# Sorted rows that know their bucket: by group, then by falling score, then by tag.
#
# A tag is twice the bucket, plus 1 for a positive. No two entries share all three.

from libc.stdint cimport int64_t, uint8_t

from fastmetrics._kernels.codes cimport check_offsets


cdef enum:
    BUCKETS = 64  # as `layout.N_BUCKETS`
    TAGS = 2 * BUCKETS

cdef struct Entries:
    const int64_t* scores  # their bits
    const uint8_t* tags
    const double* weights
    Py_ssize_t n


cdef inline Entries entries_of(entries, const int64_t[::1] offsets) except *:
    """The caller keeps the arrays alive."""
    cdef const int64_t[::1] scores = entries.scores.view("i8")
    cdef const uint8_t[::1] tags = entries.tags
    cdef const double[::1] weights = entries.weights
    cdef Py_ssize_t n = min(scores.shape[0], tags.shape[0], weights.shape[0])
    check_offsets(offsets, n)
    return Entries(&scores[0], &tags[0], &weights[0], n) if n else Entries(NULL, NULL, NULL, 0)


cdef inline Entries group_of(Entries all, const int64_t* offsets) noexcept nogil:
    cdef Py_ssize_t start = offsets[0]
    return Entries(all.scores + start, all.tags + start, all.weights + start, offsets[1] - start)


cdef inline Py_ssize_t end_of_tie(Entries entries, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t end = start + 1
    while end < entries.n and entries.scores[end] == entries.scores[start]:
        end += 1
    return end


cdef inline Py_ssize_t write_curve(
    Entries entries, int64_t* scores, double* pos, double* neg
) noexcept nogil:
    """Add the buckets up, and return the number of distinct scores."""
    cdef double p = 0, q = 0, positive
    cdef Py_ssize_t i, last = -1
    for i in range(entries.n):
        if i == 0 or entries.scores[i] != entries.scores[i - 1]:
            last, p, q = last + 1, 0, 0
        positive = entries.weights[i] * (entries.tags[i] & 1)
        p, q = p + positive, q + (entries.weights[i] - positive)
        scores[last], pos[last], neg[last] = entries.scores[i], p, q
    return last + 1

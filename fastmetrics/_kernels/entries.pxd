# Sorted rows that know their bucket: by group, then by falling score, then by tag.
#
# A tag is twice the bucket, plus 1 for a positive. No two entries share all three.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fastmetrics._kernels.codes cimport check_offsets
from fastmetrics._kernels.intrinsics cimport bit_length, bits_of


cdef enum:
    BUCKETS = 64  # as `layout.N_BUCKETS`
    TAGS = 2 * BUCKETS

cdef struct Entries:
    char* scores
    uint8_t* tags
    double* weights
    Py_ssize_t n
    bint narrow  # the scores are float32; all others take 64 bits


cdef inline Entries entries_of(entries, const int64_t[::1] offsets) except *:
    """The caller keeps the arrays alive."""
    cdef const uint8_t[::1] scores = entries.scores.view("u1"), tags = entries.tags
    cdef const double[::1] weights = entries.weights
    cdef bint narrow = entries.scores.dtype == "f4"
    cdef Py_ssize_t n = min(scores.shape[0] >> (3 - narrow), tags.shape[0], weights.shape[0])
    check_offsets(offsets, n)
    if not n:
        return Entries(NULL, NULL, NULL, 0, narrow)
    return Entries(<char*>&scores[0], <uint8_t*>&tags[0], <double*>&weights[0], n, narrow)


cdef inline Entries between(Entries all, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef char* scores = all.scores + (start << (3 - all.narrow))
    return Entries(scores, all.tags + start, all.weights + start, stop - start, all.narrow)


cdef inline Entries group_of(Entries all, const int64_t* offsets) noexcept nogil:
    return between(all, offsets[0], offsets[1])


cdef inline int64_t bits_at(Entries entries, Py_ssize_t i) noexcept nogil:
    return (<int32_t*>entries.scores)[i] if entries.narrow else (<int64_t*>entries.scores)[i]


cdef inline int64_t score_at(Entries entries, Py_ssize_t i) noexcept nogil:
    """The bits that a score has in a curve."""
    return bits_of((<float*>entries.scores)[i]) if entries.narrow else bits_at(entries, i)


cdef inline void write_entry(
    Entries entries, Py_ssize_t i, int64_t bits, uint8_t tag, double weight
) noexcept nogil:
    if entries.narrow:
        (<int32_t*>entries.scores)[i] = <int32_t>bits
    else:
        (<int64_t*>entries.scores)[i] = bits
    entries.tags[i], entries.weights[i] = tag, weight


cdef inline bint starts_tie(Entries entries, Py_ssize_t i) noexcept nogil:
    """Whether a threshold can fall just before an entry, or after the last."""
    return i == 0 or i == entries.n or bits_at(entries, i) != bits_at(entries, i - 1)


cdef inline Py_ssize_t end_of_tie(Entries entries, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t end = start + 1
    while end < entries.n and bits_at(entries, end) == bits_at(entries, start):
        end += 1
    return end


cdef inline Py_ssize_t collapse(Entries rows, Entries out) noexcept nogil:
    """Make entries of rows that are sorted by score, and say how many. `out` may overlap them."""
    cdef double[TAGS] sums
    cdef uint64_t[2] seen
    cdef int64_t bits
    cdef double weight
    cdef Py_ssize_t j, tag, end, i = 0, kept = 0
    while i < rows.n:
        bits = bits_at(rows, i)
        if i + 1 == rows.n or bits_at(rows, i + 1) != bits:
            weight = rows.weights[i]
            write_entry(out, kept, bits, rows.tags[i], weight)
            i, kept = i + 1, kept + (weight > 0)
            continue
        end = end_of_tie(rows, i)
        seen[0] = seen[1] = 0
        for j in range(i, end):
            tag = rows.tags[j] % TAGS
            sums[tag] = rows.weights[j] + (sums[tag] if seen[tag >> 6] >> (tag & 63) & 1 else 0)
            seen[tag >> 6] |= 1ULL << (tag & 63)
        while seen[0] | seen[1]:
            j = seen[0] == 0
            tag = 64 * j + bit_length(seen[j] & -seen[j]) - 1
            seen[j] &= seen[j] - 1
            write_entry(out, kept, bits, tag, sums[tag])
            kept += sums[tag] > 0
        i = end
    return kept

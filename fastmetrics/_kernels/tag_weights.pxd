# The weight of each tag between any two entries of a group, from a table of its stretches.
#
# A lane is one bucket that is left out. In the last lane, none is.

from libc.string cimport memset

from fastmetrics._kernels.entries cimport BUCKETS, TAGS, Entries
from fastmetrics._kernels.moments cimport dot
from fastmetrics._kernels.totals cimport Total, add, value_of


cdef enum:
    LANES = BUCKETS + 1
    STRETCH = 4096

cdef struct Weights:
    double[TAGS] tags
    Total[2] classes  # which have more digits than the sum of their tags

cdef struct Group:
    Entries entries
    const Weights* stretches  # those of each whole stretch of its entries


cdef inline void add_entries(
    Weights* sums, Entries entries, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef double[512] pos, neg
    cdef Py_ssize_t i, n
    while start < stop:
        n = min(stop - start, 512)
        for i in range(start, start + n):
            sums.tags[entries.tags[i] % TAGS] += entries.weights[i]
        for i in range(n):
            pos[i] = entries.weights[start + i] * (entries.tags[start + i] & 1)
            neg[i] = entries.weights[start + i] - pos[i]
        add(&sums.classes[0], dot(neg, NULL, n))
        add(&sums.classes[1], dot(pos, NULL, n))
        start += n


cdef inline void add_weights(
    Weights* sums, Group group, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, k, first = (start + STRETCH - 1) // STRETCH, last = stop // STRETCH
    if first >= last:
        add_entries(sums, group.entries, start, stop)
        return
    add_entries(sums, group.entries, start, first * STRETCH)
    for k in range(first, last):
        for i in range(TAGS):
            sums.tags[i] += group.stretches[k].tags[i]
        for i in range(2):
            add(&sums.classes[i], value_of(group.stretches[k].classes[i]))
    add_entries(sums, group.entries, last * STRETCH, stop)


cdef inline void weigh(
    Weights* sums, Group group, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    memset(sums, 0, sizeof(Weights))
    add_weights(sums, group, start, stop)


cdef inline void weigh_lanes(const Weights* sums, double* lanes) noexcept nogil:
    """Write the weight of each class in each lane, with no subtraction."""
    cdef double[2] before, after
    cdef Py_ssize_t i
    before[0] = before[1] = after[0] = after[1] = 0
    for i in range(TAGS):
        lanes[i] = before[i & 1]
        before[i & 1] += sums.tags[i]
    for i in range(TAGS - 1, -1, -1):
        lanes[i] += after[i & 1]
        after[i & 1] += sums.tags[i]
    lanes[TAGS], lanes[TAGS + 1] = value_of(sums.classes[0]), value_of(sums.classes[1])

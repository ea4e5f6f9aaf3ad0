# A growing hash table that numbers 64-bit values in order of first appearance.
#
# A small table is kept very sparse, because a collision costs a mispredicted branch.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset

from fastmetrics._kernels.intrinsics cimport prefetch


cdef struct Coder:
    int32_t* slots  # a code plus one, or zero where free
    int64_t* values  # by code
    Py_ssize_t size, capacity
    int bits
    bint failed  # out of memory; every later code is zero


cdef inline void coder_init(Coder* coder) noexcept nogil:
    memset(coder, 0, sizeof(Coder))


cdef inline void coder_free(Coder* coder) noexcept nogil:
    free(coder.slots)
    free(coder.values)


cdef inline uint64_t scramble(uint64_t value) noexcept nogil:
    return (value ^ (value >> 29)) * 0x9E3779B97F4A7C15ULL


cdef inline int32_t* first_slot(const Coder* coder, int64_t value) noexcept nogil:
    return coder.slots + (scramble(value) >> (64 - coder.bits))


cdef inline int32_t* find_slot(const Coder* coder, int64_t value) noexcept nogil:
    cdef uint64_t at = first_slot(coder, value) - coder.slots
    while coder.slots[at] and coder.values[coder.slots[at] - 1] != value:
        at = (at + 1) & ((1ULL << coder.bits) - 1)
    return &coder.slots[at]


cdef inline bint coder_reserve(Coder* coder, Py_ssize_t more) noexcept nogil:
    """Make room for `more` new values."""
    cdef Py_ssize_t code, capacity = 2 * (coder.size + more) + 1
    cdef int bits = 8
    cdef int64_t* values = NULL
    cdef int32_t* slots = NULL
    if coder.failed or coder.size + more < coder.capacity:
        return not coder.failed
    while (1LL << bits) < capacity * (8 if capacity < 8192 else 2):
        bits += 1
    if bits <= 32:
        values = <int64_t*>realloc(coder.values, capacity * sizeof(int64_t))
    if values != NULL:
        coder.values = values
        slots = <int32_t*>calloc(1ULL << bits, sizeof(int32_t))
    coder.failed = slots == NULL
    if not coder.failed:
        free(coder.slots)
        coder.slots, coder.bits, coder.capacity = slots, bits, capacity
        for code in range(coder.size):
            find_slot(coder, values[code])[0] = <int32_t>(code + 1)
    return not coder.failed


cdef inline void encode(
    Coder* coder, const int64_t* values, int64_t* codes, Py_ssize_t n
) noexcept nogil:
    cdef int32_t* slot
    cdef Py_ssize_t i
    if not coder_reserve(coder, n):
        memset(codes, 0, n * sizeof(int64_t))
        return
    cdef Coder table = coder[0]  # a local copy stays in registers
    if table.size > 16384:  # past the cache: fetch all the slots, and then their values
        for i in range(n):
            prefetch(first_slot(&table, values[i]), 0)
        for i in range(n):
            prefetch(table.values + first_slot(&table, values[i])[0], -8)
    for i in range(n):
        slot = find_slot(&table, values[i])
        if slot[0] == 0:
            table.values[table.size] = values[i]
            table.size += 1
            slot[0] = <int32_t>table.size
        codes[i] = slot[0] - 1
    coder.size = table.size


cdef inline cnp.ndarray new_vector(cnp.npy_intp size, int type):
    return cnp.PyArray_EMPTY(1, &size, type, 0)


cdef inline cnp.ndarray coded_values(const Coder* coder):
    """The distinct values, by code."""
    if coder.failed:
        raise MemoryError("no room for a table of the distinct values")
    cdef cnp.ndarray values = new_vector(coder.size, cnp.NPY_INT64)
    if coder.size:
        memcpy(cnp.PyArray_DATA(values), coder.values, coder.size * sizeof(int64_t))
    return values

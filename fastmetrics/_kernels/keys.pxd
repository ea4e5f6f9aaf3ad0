# Scores as signed 64-bit keys that ascend as the scores descend, so that a sorted run of keys
# starts at the highest threshold. -0.0 ties with 0.0, and 64-bit integers keep every digit.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT64_MAX, INT64_MIN, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastmetrics._kernels.intrinsics cimport bits_of
from fastmetrics._kernels.reader cimport F32, F64, I64, U64, Reader, Type, read_doubles, read_raw

cdef struct Cut:  # a threshold among the scores of a curve
    Type type
    int64_t bits  # in order
    bint reachable


cdef inline int64_t in_order(int64_t bits, Type type) noexcept nogil:
    """Bits that compare as signed integers the way their scores do. Its own inverse."""
    if type == I64:
        return bits
    if type == U64:
        return bits ^ INT64_MIN
    return bits ^ <int64_t>(<uint64_t>(bits >> 63) >> 1)


cdef inline Cut cut_at(threshold, dtype) except *:
    """None stands for a threshold that no score reaches."""
    cdef Type type = {"f": F64, "i": I64, "u": U64}[dtype.kind]
    cdef int64_t bits = dtype.type(threshold or 0).view("i8")
    return Cut(type, in_order(bits, type), threshold is not None)


cdef inline bint reaches(int64_t bits, Cut cut) noexcept nogil:
    return cut.reachable & (in_order(bits, cut.type) >= cut.bits)


cdef inline int64_t to_key(int64_t bits, Type type) noexcept nogil:
    return ~in_order(bits, type)


cdef inline int64_t from_key(int64_t key, Type type) noexcept nogil:
    """The bits of the score: as a double, unless it was a 64-bit integer."""
    cdef int32_t bits = in_order32(~<int32_t>key)
    cdef float single
    if type != F32:
        return in_order(~key, type)
    memcpy(&single, &bits, 4)
    return bits_of(single)


cdef inline bint are_integers(Type type) noexcept nogil:
    """Whether the keys are those of 64-bit integers, any of which is a score."""
    return type == I64 or type == U64


cdef inline int32_t in_order32(int32_t bits) noexcept nogil:
    return bits ^ <int32_t>(<uint32_t>(bits >> 31) >> 1)


cdef inline bint read_keys32(const int32_t* floats, Py_ssize_t n, int64_t* keys) noexcept nogil:
    """Keys of float32 scores, which fit in 32 bits. Says whether all were finite."""
    cdef int32_t size, overflow = 0
    cdef Py_ssize_t i
    for i in range(n):
        size = floats[i] & INT32_MAX
        overflow |= <int32_t>(<uint32_t>size + (1 << 23))
        keys[i] = ~in_order32(floats[i] if size else 0)
    return overflow >= 0


cdef inline void read_keys(
    Reader* scores, Py_ssize_t row, Py_ssize_t n, int64_t* keys
) noexcept nogil:
    cdef Type type = scores.type
    cdef const int64_t* integers
    cdef const double* values
    cdef int64_t bits, overflow = 0
    cdef Py_ssize_t i
    if are_integers(type):
        integers = <const int64_t*>read_raw(scores, row, n)
        for i in range(n):
            keys[i] = to_key(integers[i], type)
        return
    if type == F32:
        scores.bad |= not read_keys32(<const int32_t*>read_raw(scores, row, n), n, keys)
        return
    values = read_doubles(scores, row, n)
    for i in range(n):
        bits = bits_of(values[i] + 0.0)
        overflow |= <uint64_t>(bits & INT64_MAX) + (1ULL << 52)  # negative unless it is finite
        keys[i] = to_key(bits, F64)
    scores.bad |= overflow < 0


cdef inline void read_retrieved_keys(
    Reader* scores, Py_ssize_t row, Py_ssize_t n, int64_t* keys
) noexcept nogil:
    """Do as `read_keys`, but give -inf the key INT64_MAX, which no other float has."""
    cdef bint was_bad = scores.bad
    cdef int64_t first, last
    cdef Py_ssize_t i
    read_keys(scores, row, n, keys)
    if was_bad or not scores.bad:
        return
    first, last = to_key(bits_of(INFINITY), F64), to_key(bits_of(-INFINITY), F64)
    if scores.type == F32:
        first, last = ~0x7F800000, 0x7F800000
    for i in range(n):
        was_bad |= (keys[i] <= first) | (keys[i] > last)
        keys[i] = INT64_MAX if keys[i] == last else keys[i]
    scores.bad = was_bad

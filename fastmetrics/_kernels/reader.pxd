# Reads a NumPy array of any real dtype, stride, alignment and byte order, a block at a time.
#
# A block that already has the wanted type is handed out in place. Any other is converted into
# the reader's own buffer, which stays in the L1 cache. So each kernel is written for one type
# and makes no full-size copy. A value that cannot be used sets `bad`; the kernel looks at the
# flag when it suits it, and Python finds the row.

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport fabs
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

from fastmetrics._kernels.intrinsics cimport bits_of, prefetch


cdef enum:
    BLOCK = 512

cdef enum Type:
    BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, LONG_DOUBLE

cdef struct Reader:
    const char* data  # NULL stands for an absent array, such as no weights
    Py_ssize_t stride, column_stride, column, n_columns, itemsize
    Type type
    bint swapped, in_place, bad
    bint rounded  # the last block of doubles lost digits, which `rest` holds
    long double packed[BLOCK]
    int64_t converted[BLOCK]
    double rest[BLOCK]

cdef struct Ahead:  # walks the next block of an array while a slow loop works on this one
    const char* at
    Py_ssize_t stride

ctypedef fused narrow:
    int8_t
    int16_t
    int32_t
    uint8_t
    uint16_t
    uint32_t
    float

ctypedef fused wide:
    int64_t
    double


cdef inline int attach(Reader* reader, cnp.ndarray array, Py_ssize_t stop) except -1:
    """Point the reader at a vector or matrix that has at least `stop` rows, or at None."""
    reader.data, reader.column, reader.bad, reader.rounded = NULL, 0, False, False
    if array is None:
        return 0
    cdef int ndim = cnp.PyArray_NDIM(array), code = cnp.PyArray_TYPE(array)
    if ndim < 1 or ndim > 2 or cnp.PyArray_DIM(array, 0) < stop:
        raise IndexError("a kernel was asked for rows that the array lacks")
    reader.data = cnp.PyArray_BYTES(array)
    reader.itemsize = cnp.PyArray_ITEMSIZE(array)
    reader.stride = cnp.PyArray_STRIDE(array, 0)
    reader.column_stride = cnp.PyArray_STRIDE(array, 1) if ndim == 2 else 0
    reader.n_columns = cnp.PyArray_DIM(array, 1) if ndim == 2 else 1
    reader.swapped = cnp.PyArray_ISBYTESWAPPED(array)
    reader.in_place = (
        reader.stride == reader.itemsize and cnp.PyArray_ISALIGNED(array) and not reader.swapped
    )
    cdef int log_size = (reader.itemsize > 1) + (reader.itemsize > 2) + (reader.itemsize > 4)
    if code == cnp.NPY_BOOL:
        reader.type = BOOL
    elif cnp.PyTypeNum_ISSIGNED(code):
        reader.type = <Type>(<int>I8 + log_size)
    elif cnp.PyTypeNum_ISUNSIGNED(code):
        reader.type = <Type>(<int>U8 + log_size)
    elif cnp.PyTypeNum_ISFLOAT(code):
        reader.type = LONG_DOUBLE if reader.itemsize > 8 else <Type>(<int>F16 + log_size - 1)
    else:
        raise TypeError("a kernel was given an array that is not of real numbers")
    return 0


cdef inline Py_ssize_t block_size(Py_ssize_t row, Py_ssize_t stop) noexcept nogil:
    return stop - row if stop - row < BLOCK else BLOCK


cdef inline bint has_long_rows(const Reader* matrix) noexcept nogil:
    """Whether a matrix is better read along its rows, through a reader of its transpose."""
    return matrix.n_columns >= 24 and 0 < matrix.column_stride < matrix.stride


cdef inline Ahead ahead_of(const Reader* reader, Py_ssize_t row) noexcept nogil:
    return Ahead(reader.data + row * reader.stride, reader.stride)


cdef inline void fetch(Ahead ahead, Py_ssize_t i) noexcept nogil:
    prefetch(ahead.at, (BLOCK + i) * ahead.stride)


cdef inline void fetch_block(const Reader* reader, Py_ssize_t row) noexcept nogil:
    """Have the next block arrive while this one is worked on."""
    cdef Py_ssize_t i, start = (row + BLOCK) * reader.stride + reader.column * reader.column_stride
    for i in range(BLOCK * reader.itemsize // 64 if reader.in_place else 0):
        prefetch(reader.data, start + 64 * i)


cdef inline void pack(
    char* out, const char* source, Py_ssize_t stride, Py_ssize_t size, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        prefetch(source, (BLOCK + i) * stride)
        memcpy(out + i * size, source + i * stride, size)


cdef inline void reverse_each(char* items, Py_ssize_t size, Py_ssize_t n) noexcept nogil:
    """Change the byte order. With a constant size, this becomes a shuffle."""
    cdef char[16] item
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(size):
            item[j] = items[i * size + size - 1 - j]
        for j in range(size):
            items[i * size + j] = item[j]


cdef inline void reverse_bytes(char* items, Py_ssize_t size, Py_ssize_t n) noexcept nogil:
    if size == 8:
        reverse_each(items, 8, n)
    elif size == 4:
        reverse_each(items, 4, n)
    else:
        reverse_each(items, min(size, 16), n)


cdef inline const void* read_raw(Reader* reader, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    """A block in its own type: contiguous, aligned and in native byte order."""
    cdef const char* source = (
        reader.data + row * reader.stride + reader.column * reader.column_stride
    )
    cdef char* out = <char*>reader.packed
    cdef Py_ssize_t size = reader.itemsize
    if reader.in_place:
        return source
    if size == 8:  # a constant size turns memcpy into one move
        pack(out, source, reader.stride, 8, n)
    elif size == 4:
        pack(out, source, reader.stride, 4, n)
    elif size == 1:
        pack(out, source, reader.stride, 1, n)
    else:
        pack(out, source, reader.stride, size, n)
    if reader.swapped:
        reverse_bytes(out, size, n)
    return out


cdef inline void widen(const narrow* values, wide* out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <wide>values[i]


cdef inline void widen_integers(Type type, const void* raw, wide* out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if type == BOOL:
        for i in range(n):
            out[i] = (<const uint8_t*>raw)[i] != 0
    elif type == I8:
        widen(<const int8_t*>raw, out, n)
    elif type == I16:
        widen(<const int16_t*>raw, out, n)
    elif type == I32:
        widen(<const int32_t*>raw, out, n)
    elif type == U8:
        widen(<const uint8_t*>raw, out, n)
    elif type == U16:
        widen(<const uint16_t*>raw, out, n)
    else:
        widen(<const uint32_t*>raw, out, n)


cdef inline double from_half(uint16_t bits) noexcept nogil:
    """With no branch, and no subnormal on the way, so that it vectorises."""
    cdef uint32_t exponent = bits & 0x7C00, wide = <uint32_t>(bits & 0x7FFF) << 13
    cdef float size
    wide += (224 if exponent == 0x7C00 else 112 if exponent else 113) << 23
    memcpy(&size, &wide, 4)
    size -= <float>0 if exponent else <float>(1.0 / (1 << 14))
    return -size if bits >> 15 else size


cdef inline void round_integers(Reader* reader, const int64_t* values, Py_ssize_t n) noexcept nogil:
    cdef double* out = <double*>reader.converted
    cdef bint has_sign = reader.type == I64
    cdef uint64_t spread = 0, bias = (<uint64_t>has_sign) << 53
    cdef double high, low
    cdef int64_t top
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <double>values[i]
        spread |= <uint64_t>values[i] + bias
    reader.rounded = spread >> (53 + has_sign) != 0
    if reader.rounded:
        for i in range(n):
            low = values[i] & 2047
            top = values[i] & ~2047
            high = <double>top if has_sign else <double><uint64_t>top
            out[i] = high + low
            reader.rest[i] = (high - out[i]) + low


cdef inline const double* read_doubles(Reader* reader, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    cdef const void* raw = read_raw(reader, row, n)
    cdef double* out = <double*>reader.converted
    cdef Py_ssize_t i
    if reader.type == F64:
        return <const double*>raw
    if reader.type == F32:
        widen(<const float*>raw, out, n)
    elif reader.type == I64 or reader.type == U64:
        round_integers(reader, <const int64_t*>raw, n)
    elif reader.type == F16:
        for i in range(n):
            out[i] = from_half((<const uint16_t*>raw)[i])
    elif reader.type == LONG_DOUBLE:
        reader.rounded = True
        for i in range(n):
            out[i] = <double>(<const long double*>raw)[i]
            reader.rest[i] = <double>((<const long double*>raw)[i] - out[i])
    else:
        widen_integers(reader.type, raw, out, n)
    return out


cdef inline const int64_t* read_labels(Reader* reader, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    """Whole numbers. A uint64 keeps its bits."""
    cdef int64_t* out = reader.converted
    cdef const double* values
    cdef double value
    cdef bint bad = False
    cdef Py_ssize_t i
    if reader.type == I64 or reader.type == U64:
        return <const int64_t*>read_raw(reader, row, n)
    if reader.type < F16:
        widen_integers(reader.type, read_raw(reader, row, n), out, n)
        return out
    values = read_doubles(reader, row, n)
    for i in range(n):
        value = values[i]
        out[i] = <int64_t>(value if fabs(value) < 9223372036854775808.0 else 0.0)
        bad |= out[i] != value
    if reader.rounded:
        for i in range(n):
            bad |= reader.rest[i] != 0
    reader.bad |= bad
    return out


cdef inline bint are_within(const double* values, Py_ssize_t n, double top) noexcept nogil:
    """Whether all lie from 0 to `top`. Such doubles order as their bits do."""
    cdef int64_t bits, signs = 0, top_bits = bits_of(top)
    cdef Py_ssize_t i
    for i in range(n):
        bits = bits_of(values[i] + 0.0)  # adding zero clears the sign of -0.0
        signs |= bits | (top_bits - bits)
    return signs >= 0


cdef inline bint are_between(const double* x, Py_ssize_t n, double low, double high) noexcept nogil:
    cdef int64_t outside = 0
    cdef Py_ssize_t i
    for i in range(n):
        outside |= 0 if (low <= x[i]) & (x[i] <= high) else 1
    return not outside


cdef inline const double* read_weights(Reader* reader, Py_ssize_t row, Py_ssize_t n) noexcept nogil:
    """Finite, non-negative doubles, or NULL where there are no weights."""
    if reader.data == NULL:
        return NULL
    cdef const double* weights = read_doubles(reader, row, n)
    reader.bad |= not are_within(weights, n, DBL_MAX)
    return weights


cdef inline uint64_t any_bits(const int64_t* values, Py_ssize_t n) noexcept nogil:
    """The OR of a block: a bound on its largest value, and huge if any is negative."""
    cdef uint64_t seen = 0
    cdef Py_ssize_t i
    for i in range(n):
        seen |= <uint64_t>values[i]
    return seen


cdef inline double standardised(double x, const double* frame) noexcept nogil:
    """A frame is a mean, as a shift and a rest, and then a scale."""
    return ((x - frame[0]) - frame[1]) * frame[2]


cdef inline void standardise(
    Reader* reader, const double* frame, Py_ssize_t row, Py_ssize_t n, double* out
) noexcept nogil:
    """Read values less their mean, and times a scale."""
    cdef const double* x = read_doubles(reader, row, n)
    cdef double[3] own = [frame[0], frame[1], frame[2]]  # a local copy stays in registers
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = standardised(x[i], own)
    if reader.rounded:
        for i in range(n):
            out[i] += reader.rest[i] * own[2]

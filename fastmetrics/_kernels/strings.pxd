# Reads `layout.Strings`, which is one chunk of Arrow's strings in any of their three layouts.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from fastmetrics._kernels.intrinsics cimport prefetch


cdef enum:
    VIEW = 16  # the bytes of a view: a size, and then the string itself or where it lies
    INLINE = 12

ctypedef fused offset:
    int32_t
    int64_t

cdef struct Buffer:
    int64_t address, size

cdef struct Strings:
    const uint8_t* index  # offsets of 4 or 8 bytes, or views
    Py_ssize_t width, n_buffers
    const Buffer* buffers

cdef struct Text:
    const uint8_t* data
    Py_ssize_t size
    Py_ssize_t room  # the bytes that may be read from `data` on


cdef inline Strings strings_of(strings, Py_ssize_t stop) except *:
    """The caller keeps the arrays alive."""
    cdef cnp.ndarray index = strings.places
    cdef const int64_t[:, ::1] buffers = strings.buffers
    cdef Py_ssize_t width = cnp.PyArray_ITEMSIZE(index)
    if width not in (4, 8, VIEW) or not cnp.PyArray_ISCARRAY_RO(index):
        raise TypeError("strings need contiguous offsets or views")
    if len(index) < stop + (width != VIEW) or not len(buffers) or buffers.shape[1] != 2:
        raise IndexError("need the place of each string, and a buffer")
    return Strings(<uint8_t*>cnp.PyArray_DATA(index), width, len(buffers), <Buffer*>&buffers[0, 0])


cdef inline Text text_in(Buffer buffer, int64_t start, int64_t size) noexcept nogil:
    return Text(<const uint8_t*><size_t>buffer.address + start, size, buffer.size - start)


cdef inline bint read_offsets(
    const offset* at, Py_ssize_t n, Buffer buffer, Text* out
) noexcept nogil:
    cdef offset signs = at[0]
    cdef Py_ssize_t i
    for i in range(n):
        signs |= at[i + 1] | (at[i + 1] - at[i])
    for i in range(n):
        out[i] = text_in(buffer, at[i], at[i + 1] - at[i])
        prefetch(out[i].data, 2048)
    return signs >= 0 and at[n] <= buffer.size


cdef inline bint read_view(Strings strings, const uint8_t* view, Text* out) noexcept nogil:
    cdef int32_t[4] fields  # the size, the first bytes, the buffer and the start
    memcpy(fields, view, VIEW)
    if fields[0] <= INLINE:
        out[0] = Text(view + 4, fields[0], INLINE)
        return fields[0] >= 0
    if not 0 <= fields[2] < strings.n_buffers:
        return False
    out[0] = text_in(strings.buffers[fields[2]], fields[3], fields[0])
    prefetch(out.data, 0)
    return fields[3] >= 0 and out.size <= out.room


cdef inline int read_texts(
    Strings strings, Py_ssize_t row, Py_ssize_t n, Text* out
) except -1 nogil:
    cdef bint inside = True
    cdef Py_ssize_t i
    if strings.width == 4:
        inside = read_offsets(<const int32_t*>strings.index + row, n, strings.buffers[0], out)
    elif strings.width == 8:
        inside = read_offsets(<const int64_t*>strings.index + row, n, strings.buffers[0], out)
    else:
        for i in range(n):
            inside &= read_view(strings, strings.index + VIEW * (row + i), out + i)
    if not inside:
        raise IndexError("a string lies outside its buffer")
    return 0


cdef inline bint have_size(
    Strings strings, Py_ssize_t start, Py_ssize_t stop, int64_t size
) noexcept nogil:
    """Whether all these strings are so long. They must have offsets."""
    cdef const int32_t* narrow = <const int32_t*>strings.index
    cdef const int64_t* wide = <const int64_t*>strings.index
    cdef int64_t unlike = 0
    cdef Py_ssize_t i
    if strings.width == 4:
        for i in range(start, stop):
            unlike |= (narrow[i + 1] - narrow[i]) ^ size
    else:
        for i in range(start, stop):
            unlike |= (wide[i + 1] - wide[i]) ^ size
    return not unlike

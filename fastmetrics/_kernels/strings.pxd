# Reads `layout.Strings`, which is one chunk of Arrow's strings in any of their three layouts.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from fastmetrics._kernels.intrinsics cimport prefetch


cdef enum:
    VIEW = 16  # the bytes of a view: a size, and then the string itself or where it lies
    INLINE = 12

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


cdef inline bint locate(Text* text, Buffer buffer, int64_t start, int64_t size) noexcept nogil:
    text[0] = Text(<const uint8_t*><size_t>buffer.address + start, size, buffer.size - start)
    prefetch(text.data, 2048)
    return (start >= 0) & (size >= 0) & (size <= text.room)


cdef inline int read_texts(
    Strings strings, Py_ssize_t row, Py_ssize_t n, Text* out
) except -1 nogil:
    cdef const uint8_t* at = strings.index + row * strings.width
    cdef Buffer first = strings.buffers[0]
    cdef int32_t[4] narrow
    cdef int64_t[2] wide
    cdef bint inside = True
    cdef Py_ssize_t i
    if strings.width == 4:
        for i in range(n):
            memcpy(narrow, at + 4 * i, 8)
            inside &= locate(out + i, first, narrow[0], <int64_t>narrow[1] - narrow[0])
    elif strings.width == 8:
        for i in range(n):
            memcpy(wide, at + 8 * i, 16)
            inside &= locate(out + i, first, wide[0], wide[1] - wide[0])
    else:
        for i in range(n):
            memcpy(narrow, at + VIEW * i, VIEW)
            if narrow[0] <= INLINE:
                inside &= locate(out + i, Buffer(<size_t>(at + VIEW * i), VIEW), 4, narrow[0])
            elif 0 <= narrow[2] < strings.n_buffers:
                inside &= locate(out + i, strings.buffers[narrow[2]], narrow[3], narrow[0])
                prefetch(out[i].data, 0)
            else:
                inside = False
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

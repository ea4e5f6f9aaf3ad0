# Puts off additions to a table that is too large for each thread to have a copy.
#
# The table is cut into ranges of cells. A piece of the rows appends its addends to a page of their
# range, and one thread later adds all pages of a range. Pages are handed out in order, so each cell
# gets its addends in the order of the rows, however these were cut up.

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t

from fastmetrics._kernels.intrinsics cimport bit_length, prefetch


cdef enum:
    RANGE_BITS = 6
    RANGES = 1 << RANGE_BITS
    PAGE = 512
    HEADER = 2 * RANGES  # words

cdef struct Addends:  # all lie in one array of int64
    uint32_t* places  # within their range; NULL if nothing is put off
    double* values  # NULL if each is a count of 1
    uint8_t* ranges  # of each page
    int64_t* cursors  # where each range's next addend goes; then the pages in use, and the cells
    Py_ssize_t n_pages
    int shift  # the bits of a place

ctypedef fused total_cell:
    int64_t
    double


cdef inline Py_ssize_t words_of_page(bint are_counts) noexcept nogil:
    return PAGE // 2 + (0 if are_counts else PAGE) + 1


cdef inline Addends addends_of(cnp.ndarray memory, Py_ssize_t size, bint are_counts) except *:
    """The caller keeps the array alive."""
    cdef int64_t* words = <int64_t*>cnp.PyArray_DATA(memory)
    cdef Addends self
    self.n_pages = (cnp.PyArray_NBYTES(memory) // 8 - HEADER) // words_of_page(are_counts)
    self.shift = max(bit_length(size) - RANGE_BITS, 0)
    if not cnp.PyArray_ISCARRAY(memory) or self.n_pages < RANGES or self.shift > 32:
        raise IndexError("no room for the addends")
    self.cursors, self.places = words, <uint32_t*>(words + HEADER)
    words += HEADER + self.n_pages * PAGE // 2
    self.values = NULL if are_counts else <double*>words
    self.ranges = <uint8_t*>(words if are_counts else words + self.n_pages * PAGE)
    return self


cdef inline int attach_addends(
    Addends* self, given, Py_ssize_t size, bint are_counts, Py_ssize_t n_rows
) except -1:
    """Empty them, for a table of `size` cells. With None, nothing is put off."""
    cdef Py_ssize_t i
    self.places = NULL
    if given is None:
        return 0
    self[0] = addends_of(given, size, are_counts)
    if self.n_pages < RANGES + n_rows // PAGE:
        raise IndexError("no room for the addends")
    with nogil:  # the first touch of a huge page takes long
        for i in range(RANGES):
            self.cursors[i], self.ranges[i] = i * PAGE, i
        self.cursors[RANGES], self.cursors[RANGES + 1] = RANGES, size
    return 0


cdef inline void put_off(
    Addends self, const int64_t* cells, const double* x, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i, at, own
    cdef int64_t mask = (1LL << self.shift) - 1
    for i in range(n):
        own = cells[i] >> self.shift
        at = self.cursors[own]
        self.places[at] = cells[i] & mask
        prefetch(self.places + at, 128)
        if x != NULL:
            self.values[at] = x[i]
            prefetch(self.values + at, 128)
        at += 1
        if at & (PAGE - 1) == 0:
            at = self.cursors[RANGES] * PAGE
            self.ranges[self.cursors[RANGES]] = own
            self.cursors[RANGES] += 1
        self.cursors[own] = at


cdef inline void add_range(total_cell* table, Addends self, Py_ssize_t own) noexcept nogil:
    cdef Py_ssize_t i, page, end = self.cursors[own]
    cdef total_cell* cells = table + (own << self.shift)
    for page in range(end // PAGE + 1):
        if self.ranges[page] == own:
            for i in range(page * PAGE, min((page + 1) * PAGE, end)):
                if total_cell is double:
                    cells[self.places[i]] += self.values[i]
                else:
                    cells[self.places[i]] += 1

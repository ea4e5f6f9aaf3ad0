# Splits rows into bands of consecutive scores, each small enough to sort in the cache.
#
# A sample gives a piecewise-linear estimate of the distribution of keys, which maps a key to its
# band with one table look-up. Each class of each band is a list of pages, so no counting pass
# comes first. A thread fills the lists of its own piece of rows; read in piece order, a band
# holds its rows in their first order, however many threads there were.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fastmetrics._kernels.intrinsics cimport bit_length, prefetch
from fastmetrics._kernels.keys cimport read_keys
from fastmetrics._kernels.reader cimport (
    BLOCK, F32, Ahead, Reader, ahead_of, any_bits, block_size, fetch, read_labels, read_weights,
    widen,
)
from fastmetrics._kernels.sorting cimport Loaded, item


cdef enum:
    PAGE = 256
    CELLS = 4096

cdef struct Line:  # a cell's first position, and its width, in 65536ths of a band
    uint32_t base, slope

cdef struct Map:
    int64_t low, high
    int zoom
    Line lines[CELLS]

cdef struct List:
    Py_ssize_t first_page, full_pages

cdef struct Pages:
    void* pool
    bint narrow  # the keys of float32 scores are stored in 32 bits
    Py_ssize_t* next_page
    List* lists  # by piece, band and class
    Py_ssize_t* cursors  # where each list's next item goes
    Py_ssize_t n_pieces, n_lists

cdef struct Cursor:  # walks the pages of one class of one band
    Py_ssize_t list, page, pages_left
    int64_t widened[PAGE]


cdef inline uint32_t place_of(int64_t key, int64_t low, int64_t high, int zoom) noexcept nogil:
    """Twelve bits for the cell, and sixteen for the place in it."""
    return ((<uint64_t>min(max(key, low), high) - <uint64_t>low) << zoom) >> 36


cdef inline uint32_t band_at(Line line, uint32_t place) noexcept nogil:
    return (line.base + (((place & 65535) >> 6) * (line.slope >> 4) >> 6)) >> 16


cdef inline void fit_map(
    Map* map, const int64_t* sample, Py_ssize_t n, Py_ssize_t n_bands
) noexcept nogil:
    """Fit a sorted sample, leaving out as much of its tails as makes the bands most even.

    The tails go to the end bands. That keeps outliers from stretching the cells, and lets the
    cells zoom in on a crowd.
    """
    cdef Py_ssize_t fullest, least = n, trim = n // (4 * n_bands), best = trim
    while trim < n // 4:
        fit_lines(map, sample, n, n_bands, trim)
        fullest = fullest_band(map, sample, n)
        if fullest * n_bands <= 4 * n:
            return
        if fullest < least:
            least, best = fullest, trim
        trim *= 3
    fit_lines(map, sample, n, n_bands, best)


cdef inline Py_ssize_t fullest_band(
    const Map* map, const int64_t* sample, Py_ssize_t n
) noexcept nogil:
    """The most distinct keys of the sample that share a band."""
    cdef Py_ssize_t i, run = 0, fullest = 0
    cdef uint32_t place, band, previous = 0
    for i in range(1, n):
        place = place_of(sample[i], map.low, map.high, map.zoom)
        band = band_at(map.lines[place >> 16], place)
        run = run * (band == previous) + (sample[i] != sample[i - 1])
        fullest, previous = max(fullest, run), band
    return fullest


cdef inline void fit_lines(
    Map* map, const int64_t* sample, Py_ssize_t n, Py_ssize_t n_bands, Py_ssize_t trim
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t base = 0, step = (n_bands * 65536 - 1) // n
    map.low, map.high = sample[trim], sample[n - 1 - trim]
    map.zoom = 64 - max(1, bit_length(<uint64_t>map.high - <uint64_t>map.low))
    memset(map.lines, 0, sizeof(map.lines))
    for i in range(n):
        map.lines[place_of(sample[i], map.low, map.high, map.zoom) >> 16].slope += step
    for i in range(CELLS):
        map.lines[i].base = base
        base += map.lines[i].slope


cdef inline void choose_bands(
    const Map* map, const int64_t* keys, bint narrow, uint32_t* bands, Py_ssize_t n
) noexcept nogil:
    """Keys that are `narrow` fit in 32 bits, so that twice as many are placed at a time."""
    cdef int64_t low = map.low, high = map.high
    cdef int zoom = map.zoom
    cdef Line[BLOCK] lines
    cdef Py_ssize_t i
    if narrow and zoom >= 32:
        for i in range(n):
            bands[i] = min(max(<int32_t>keys[i], <int32_t>low), <int32_t>high) - <int32_t>low
            bands[i] = bands[i] << (zoom - 32) >> 4
    else:
        for i in range(n):
            bands[i] = place_of(keys[i], low, high, zoom)
    for i in range(n):
        lines[i] = map.lines[bands[i] >> 16]
    for i in range(n):
        bands[i] = band_at(lines[i], bands[i])


cdef inline bint fill_piece(
    item* pool, const Pages* pages, const Map* map, Py_ssize_t piece, Py_ssize_t free_page,
    Reader* labels, Reader* scores, Reader* weights, Py_ssize_t row, Py_ssize_t stop,
) noexcept nogil:
    """Say whether all labels were 0 or 1. Loaded items carry their weight, or else their row."""
    cdef List* lists = pages.lists + piece * pages.n_lists
    cdef Py_ssize_t* cursors = pages.cursors + piece * pages.n_lists
    cdef int64_t[BLOCK] keys
    cdef uint32_t[BLOCK] chosen
    cdef const int64_t* classes
    cdef const double* w
    cdef bint narrow = pages.narrow
    cdef Ahead next_labels, next_scores
    cdef Py_ssize_t i, n, at, list
    for i in range(pages.n_lists):
        lists[i], cursors[i] = List(free_page, 0), free_page * PAGE
        free_page += 1
    while row < stop:
        n = block_size(row, stop)
        classes, w = read_labels(labels, row, n), read_weights(weights, row, n)
        if any_bits(classes, n) > 1:
            return False
        read_keys(scores, row, n, keys)
        choose_bands(map, keys, scores.type == F32, chosen, n)
        for i in range(n):
            chosen[i] = 2 * chosen[i] + <uint32_t>(classes[i] & 1)
        next_labels, next_scores = ahead_of(labels, row), ahead_of(scores, row)
        for i in range(n):
            if i % 8 == 0:
                fetch(next_labels, i)
                fetch(next_scores, i)
            list = chosen[i]
            at = cursors[list]
            if item is Loaded:
                if w != NULL and w[i] == 0:
                    continue
                prefetch(w, 8 * (BLOCK + i))
                pool[at] = Loaded(keys[i], row + i if w == NULL else w[i])
                prefetch(pool + at, 64)
            elif narrow:
                (<int32_t*>pool)[at] = <int32_t>keys[i]
                prefetch(<int32_t*>pool + at, 64)
            else:
                pool[at] = keys[i]
                prefetch(pool + at, 64)
            at += 1
            if at & (PAGE - 1) == 0:
                pages.next_page[at // PAGE - 1] = free_page
                lists[list].full_pages += 1
                at = free_page * PAGE
                free_page += 1
            cursors[list] = at
        row += n
    return True


cdef inline Py_ssize_t list_size(const Pages* pages, Py_ssize_t list) noexcept nogil:
    cdef Py_ssize_t piece, at, size = 0
    for piece in range(pages.n_pieces):
        at = piece * pages.n_lists + list
        size += pages.lists[at].full_pages * PAGE + pages.cursors[at] % PAGE
    return size


cdef inline void open_list(Cursor* cursor, const Pages* pages, Py_ssize_t list) noexcept nogil:
    cursor.list, cursor.page, cursor.pages_left = list - pages.n_lists, 0, -1


cdef inline const item* next_run(
    const item* pool, const Pages* pages, Cursor* cursor, Py_ssize_t* size
) noexcept nogil:
    """The next page of a list and its size, or NULL at the end."""
    cdef Py_ssize_t i
    if cursor.pages_left < 0:
        cursor.list += pages.n_lists
        if cursor.list >= pages.n_pieces * pages.n_lists:
            return NULL
        cursor.page = pages.lists[cursor.list].first_page
        cursor.pages_left = pages.lists[cursor.list].full_pages
    cdef Py_ssize_t page_bytes = PAGE * (4 if pages.narrow else sizeof(item))
    cdef const char* run = <const char*>pool + cursor.page * page_bytes
    if cursor.pages_left:
        size[0], cursor.page = PAGE, pages.next_page[cursor.page]
        for i in range(16):
            prefetch(pool, cursor.page * page_bytes + 64 * i)
    else:
        size[0] = pages.cursors[cursor.list] % PAGE
    cursor.pages_left -= 1
    if pages.narrow:
        widen(<const int32_t*>run, &cursor.widened[0], size[0])
        return <const item*>&cursor.widened[0]
    return <const item*>run


cdef inline void gather(
    const item* pool, const Pages* pages, Py_ssize_t list, item* out
) noexcept nogil:
    cdef Cursor cursor
    open_list(&cursor, pages, list)
    cdef Py_ssize_t size = 0
    cdef const item* run = next_run(pool, pages, &cursor, &size)
    while run != NULL:
        memcpy(out, run, size * sizeof(item))
        out += size
        run = next_run(pool, pages, &cursor, &size)

# A stable sort of keys that fit in the cache: one counting pass on the leading bits of their
# range, then an insertion pass over what is now almost in order.
#
# A crowded bin is sorted again by its own range. That range is at least five bits narrower, so
# no input can take more than thirteen passes.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fastmetrics._kernels.intrinsics cimport bit_length, bits_of, double_of


cdef enum:
    FEW = 20  # so few that insertion alone is best
    MAX_BITS = 17  # `bins` must have room for 2 ** MAX_BITS + 2 counters, or 4 n + 2 if fewer
    IN_CACHE = 131072

cdef struct Loaded:  # a key, and the weight or row number that travels with it
    int64_t key
    double load

ctypedef fused item:
    int64_t
    Loaded

cdef struct Binning:
    int64_t low, high
    int shift
    Py_ssize_t n_bins


cdef inline int64_t key_of(item x) noexcept nogil:
    if item is Loaded:
        return x.key
    else:
        return x


cdef inline Py_ssize_t bin_of(int64_t key, Binning binning) noexcept nogil:
    return (<uint64_t>key - <uint64_t>binning.low) >> binning.shift


cdef inline Binning choose_bins(const item* items, Py_ssize_t n) noexcept nogil:
    """One to three bins for each item, or few enough to keep their ends in the cache."""
    cdef Binning binning
    cdef int64_t low = key_of(items[0]), high = low
    cdef Py_ssize_t i
    for i in range(n):
        low, high = min(low, key_of(items[i])), max(high, key_of(items[i]))
    cdef int bits = min(bit_length(n + n // 2), <int>MAX_BITS) if n <= IN_CACHE else 9
    binning.low, binning.high = low, high
    binning.shift = max(0, bit_length(<uint64_t>high - <uint64_t>low) - bits)
    binning.n_bins = bin_of(high, binning) + 1
    return binning


cdef inline uint64_t distribute(
    const item* items, item* out, Py_ssize_t n, Binning binning, uint32_t* bins
) noexcept nogil:
    """Order by bin. Bin b ends up at out[bins[b]:bins[b + 1]].

    Returns how many pairs of items share a bin.
    """
    cdef uint32_t* counts = bins + 2
    cdef uint32_t* ends = bins + 1
    cdef uint32_t total = 0
    cdef uint64_t crowding = 0
    cdef Py_ssize_t i, at
    memset(bins, 0, (binning.n_bins + 2) * sizeof(uint32_t))
    for i in range(n):
        at = bin_of(key_of(items[i]), binning)
        crowding += counts[at]
        counts[at] += 1
    for i in range(binning.n_bins):
        total += counts[i]
        counts[i] = total
    for i in range(n):
        at = bin_of(key_of(items[i]), binning)
        out[ends[at]] = items[i]
        ends[at] += 1
    return crowding


cdef inline void insert_all(const item* items, item* out, Py_ssize_t n) noexcept nogil:
    """Insertion sort into `out`, which may be `items`."""
    cdef item new, top
    cdef int64_t other, swap
    cdef Py_ssize_t i, j
    if n == 0:
        return
    top = items[0]
    for i in range(1, n):
        new = items[i]
        # Most moves are a swap with the neighbour, so that one is made without a branch.
        if item is Loaded:
            swap = -<int64_t>(new.key >= top.key)
            other = (new.key ^ top.key) & swap
            new.key, top.key = new.key ^ other, top.key ^ other
            other = (bits_of(new.load) ^ bits_of(top.load)) & swap
            new.load = double_of(bits_of(new.load) ^ other)
            top.load = double_of(bits_of(top.load) ^ other)
        else:
            other = min(new, top)
            top = max(new, top)
            new = other
        j = i - 1
        while j > 0 and key_of(out[j - 1]) > key_of(new):
            out[j] = out[j - 1]
            j -= 1
        out[j] = new
    out[n - 1] = top


cdef inline void sort(item* items, item* spare, Py_ssize_t n, uint32_t* bins) noexcept nogil:
    cdef Binning binning
    cdef Py_ssize_t at, end, start = 0
    if n <= FEW:
        insert_all(items, items, n)
        return
    binning = choose_bins(items, n)
    if binning.low == binning.high:
        return
    distribute(items, spare, n, binning, bins)
    if binning.shift == 0:
        memcpy(items, spare, n * sizeof(item))
        return
    while start + FEW // 2 < n:  # a bin of more than FEW items covers two of these probes
        at = bin_of(key_of(spare[start]), binning)
        end = start + FEW // 2
        if bin_of(key_of(spare[end]), binning) == at:
            while start > 0 and bin_of(key_of(spare[start - 1]), binning) == at:
                start -= 1
            while end < n and bin_of(key_of(spare[end]), binning) == at:
                end += 1
            sort(spare + start, items + start, end - start, bins)
        start = end
    insert_all(spare, items, n)

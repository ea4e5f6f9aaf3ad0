# What can be learnt from one band of the partition, while it is in the cache.

from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastmetrics._kernels.intrinsics cimport prefetch, rank4, twice_rank4
from fastmetrics._kernels.keys cimport from_key
from fastmetrics._kernels.partition cimport Cursor, Pages, gather, next_run, open_list
from fastmetrics._kernels.reader cimport Type
from fastmetrics._kernels.sorting cimport (
    MAX_BITS, Binning, Loaded, bin_of, choose_bins, distribute, insert_all, item, key_of, sort,
)


cdef struct Scratch:  # one thread's scratch memory, reused from band to band
    Py_ssize_t capacity
    void* items
    void* spare
    uint32_t* bins
    int64_t* keys
    double* pos
    double* neg


cdef inline bint reserve(Scratch* scratch, Py_ssize_t n) noexcept nogil:
    if n < scratch.capacity:
        return True
    free(scratch.items)
    scratch.items, scratch.capacity = NULL, 0
    n += n // 2 + 8
    if n < 0xFFFFFFFFLL:  # bins count in 32 bits
        scratch.items = malloc(n * (2 * sizeof(Loaded) + 24) + 4 * min(4 * n, (1 << MAX_BITS) + 2))
    if scratch.items == NULL:
        return False
    scratch.capacity = n
    scratch.spare = <Loaded*>scratch.items + n
    scratch.keys = <int64_t*>(<Loaded*>scratch.spare + n)
    scratch.pos = <double*>(scratch.keys + n)
    scratch.neg = scratch.pos + n
    scratch.bins = <uint32_t*>(scratch.neg + n)
    return True


cdef inline item* sort_classes(
    const item* pool, const Pages* pages, Py_ssize_t band, Py_ssize_t n_neg, Py_ssize_t n_pos,
    Scratch* scratch,
) noexcept nogil:
    """The sorted negatives, followed by the sorted positives."""
    cdef item* items = <item*>scratch.items
    gather(pool, pages, 2 * band, items)
    sort(items, <item*>scratch.spare, n_neg, scratch.bins)
    gather(pool, pages, 2 * band + 1, items + n_neg)
    sort(items + n_neg, <item*>scratch.spare, n_pos, scratch.bins)
    return items


cdef inline Py_ssize_t merge_classes(
    const item* items, Py_ssize_t n_neg, Py_ssize_t n_pos, int64_t* keys, double* pos, double* neg
) noexcept nogil:
    """Write each distinct key with its weight in each class, and return how many there are."""
    cdef Py_ssize_t at, i = 0, j = n_neg, end = n_neg + n_pos, last = -1
    cdef int64_t key, previous = 0, positive, same, n_p = 0, n_q = 0
    cdef double p = 0, q = 0
    while i < n_neg or j < end:
        if i < n_neg and j < end:
            positive = key_of(items[j]) < key_of(items[i])
        else:
            positive = j < end
        at = i + ((j - i) & -positive)  # arithmetic, as the class is too random to branch on
        i, j = i + 1 - positive, j + positive
        key = key_of(items[at])
        same = (key == previous) & (last >= 0)
        last += 1 - same
        if item is Loaded:
            p = p * same + items[at].load * positive
            q = q * same + items[at].load * (1 - positive)
        else:
            n_p, n_q = (n_p & -same) + positive, (n_q & -same) + 1 - positive
            p, q = n_p, n_q
        keys[last], pos[last], neg[last] = key, p, q
        previous = key
    return last + 1


cdef inline Py_ssize_t count_runs(
    const Pages* pages, Py_ssize_t band, Py_ssize_t n_neg, Py_ssize_t n_pos, Scratch* scratch,
    int64_t* scores, Type type,
) noexcept nogil:
    """Sort both classes together, with the class as the key's last bit, which spares a merge.

    Write each distinct score, and in `scratch.keys` its positives * 2 ** 32 + its negatives. Return
    how many there are, or -1 if the keys have no bit to spare.
    """
    cdef int64_t* items = <int64_t*>scratch.items
    cdef uint64_t* counts = <uint64_t*>scratch.keys
    cdef uint64_t count = 0, same
    cdef Py_ssize_t i, n = n_neg + n_pos, last = -1
    cdef int64_t previous = -1
    if n == 0 or n >> 31:
        return -1
    gather(<const int64_t*>pages.pool, pages, 2 * band, items)
    gather(<const int64_t*>pages.pool, pages, 2 * band + 1, items + n_neg)
    cdef Binning span = choose_bins(items, n)
    if (<uint64_t>span.high - <uint64_t>span.low) >> 62:
        return -1
    for i in range(n):
        items[i] = (items[i] - span.low) << 1 | (i >= n_neg)
    sort(items, <int64_t*>scratch.spare, n, scratch.bins)
    for i in range(n):
        same = items[i] >> 1 == previous
        previous = items[i] >> 1
        last += 1 - same
        count = (count & -same) + (1ULL << 32 * (items[i] & 1))
        items[last], counts[last] = previous, count
    for i in range(last + 1):
        scores[i] = from_key(items[i] + span.low, type)
    return last + 1


cdef inline uint64_t rank_run(
    const int64_t* probes, Py_ssize_t n, const int64_t* table, const uint32_t* bins, Binning binning
) noexcept nogil:
    cdef uint64_t total = 0
    cdef int64_t key
    cdef Py_ssize_t i, at, start, end
    for i in range(n):
        key = min(probes[i], binning.high + 1)  # the same rank, and never a tie with the padding
        at = bin_of(min(max(key, binning.low), binning.high), binning)
        start, end = bins[at], bins[at + 1]
        total += 2 * start + twice_rank4(table + start, key)
        while end - start > 4:
            start += 4
            total += twice_rank4(table + start, key)
    return total


cdef inline uint64_t count_pairs(
    const Pages* pages, Py_ssize_t band, Py_ssize_t n_neg, Py_ssize_t n_pos, Scratch* scratch
) noexcept nogil:
    """Twice the Mann-Whitney U of a band, mostly without sorting it.

    The smaller class is put in bins. A key of the larger class is then past all keys of earlier
    bins, and needs comparing only with the few in its own. Those of later bins are greater, so a
    window of four may run over the end of a bin and needs no branch.
    """
    cdef const int64_t* pool = <const int64_t*>pages.pool
    cdef int64_t* items = <int64_t*>scratch.items
    cdef int64_t* table = <int64_t*>scratch.spare
    cdef bint few_positives = n_pos <= n_neg
    cdef Py_ssize_t i, size = 0, n = min(n_pos, n_neg)
    cdef uint64_t total = 0
    if n == 0:
        return 0
    gather(pool, pages, 2 * band + few_positives, items)
    cdef Binning binning = choose_bins(items, n)
    cdef bint tied = binning.low == binning.high
    if not tied and (
        binning.high >= INT64_MAX - 1  # no room below the padding
        or distribute(items, table, n, binning, scratch.bins) > 8 * <uint64_t>n
    ):
        items = sort_classes(pool, pages, band, n_neg, n_pos, scratch)
        return count_sorted_pairs(items, n_neg, n_pos)
    for i in range(4):
        table[n + i] = INT64_MAX
    cdef Cursor cursor
    open_list(&cursor, pages, 2 * band + (not few_positives))
    cdef const int64_t* run = next_run(pool, pages, &cursor, &size)
    while run != NULL:
        if tied:
            for i in range(size):
                total += n * ((binning.low < run[i]) + (binning.low <= run[i]))
        else:
            total += rank_run(run, size, table, scratch.bins, binning)
        run = next_run(pool, pages, &cursor, &size)
    return total if few_positives else 2 * <uint64_t>n_pos * n_neg - total


cdef inline Py_ssize_t steps_of_recall(
    const Pages* pages, Py_ssize_t band, Py_ssize_t n_pos, Scratch* scratch
) noexcept nogil:
    """Write the curve at the positives only, each with the negatives since the one before.

    Only the positives are sorted; negatives are placed as in `count_pairs`. Returns the length,
    or -1 if the bins are too crowded for that.
    """
    cdef const int64_t* pool = <const int64_t*>pages.pool
    cdef int64_t* table = <int64_t*>scratch.items
    # The negatives, by the first positive that is not above them.
    cdef uint32_t* passed = <uint32_t*>scratch.keys
    cdef Py_ssize_t i, at, start, rank, size = 0, last = -1
    cdef Cursor cursor
    gather(pool, pages, 2 * band + 1, table)
    cdef Binning binning = choose_bins(table, n_pos)
    cdef int64_t* spare = <int64_t*>scratch.spare
    if distribute(table, spare, n_pos, binning, scratch.bins) > 8 * <uint64_t>n_pos:
        return -1
    insert_all(spare, table, n_pos)
    for i in range(4):
        table[n_pos + i] = INT64_MAX
    memset(passed, 0, (n_pos + 1) * sizeof(uint32_t))
    open_list(&cursor, pages, 2 * band)
    cdef const int64_t* run = next_run(pool, pages, &cursor, &size)
    while run != NULL:
        for i in range(size):
            at = bin_of(min(max(run[i], binning.low), binning.high), binning)
            start = scratch.bins[at]
            rank = start + rank4(table + start, run[i])
            while rank == start + 4:
                start = rank
                rank += rank4(table + start, run[i])
            passed[rank] += 1
        run = next_run(pool, pages, &cursor, &size)
    for i in range(n_pos):
        if i == 0 or table[i] != table[i - 1]:
            last += 1
            scratch.pos[last], scratch.neg[last] = 0, passed[i]
        scratch.pos[last] += 1
    return last + 1


cdef inline int64_t twice_rank(
    const item* others, Py_ssize_t n, int64_t key, Py_ssize_t* less, Py_ssize_t* not_more
) noexcept nogil:
    """Advance two cursors over sorted items, for keys that come in order."""
    while less[0] < n and key_of(others[less[0]]) < key:
        less[0] += 1
    not_more[0] = max(not_more[0], less[0])
    while not_more[0] < n and key_of(others[not_more[0]]) == key:
        not_more[0] += 1
    return less[0] + not_more[0]


cdef inline uint64_t count_sorted_pairs(
    const int64_t* items, Py_ssize_t n_neg, Py_ssize_t n_pos
) noexcept nogil:
    cdef Py_ssize_t i, less = 0, not_more = 0
    cdef uint64_t total = 0
    for i in range(n_neg):
        total += twice_rank(items + n_neg, n_pos, items[i], &less, &not_more)
    return total


cdef inline double add_ranks(
    const Loaded* items, Py_ssize_t n, const Loaded* others, Py_ssize_t n_others, int64_t above,
    double sign, double* ranks,
) noexcept nogil:
    """Add to each row twice the number of rows of the other class that outscore it.

    Return the sum of those numbers.
    """
    cdef Py_ssize_t i, less = 0, not_more = 0
    cdef double rank, total = 0
    for i in range(n):
        if i + 16 < n:
            prefetch(ranks + <Py_ssize_t>items[i + 16].load, 0)
        rank = 2 * above + twice_rank(others, n_others, items[i].key, &less, &not_more)
        ranks[<Py_ssize_t>items[i].load] += sign * rank
        total += rank
    return total

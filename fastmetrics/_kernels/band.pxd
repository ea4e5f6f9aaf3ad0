# What can be learnt from one band of the partition, while it is in the cache.

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastmetrics._kernels.intrinsics cimport prefetch, rank4, twice_rank4
from fastmetrics._kernels.keys cimport from_key
from fastmetrics._kernels.partition cimport PAGE, Cursor, Pages, gather, next_run, open_list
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


cdef inline Py_ssize_t twice_rank_in(
    int64_t key, const int64_t* table, const uint32_t* bins, Binning binning
) noexcept nogil:
    """Twice the keys of a binned table that are less, plus those that are equal."""
    key = min(key, binning.high + 1)  # the same rank, and never a tie with the padding
    cdef Py_ssize_t at = bin_of(min(max(key, binning.low), binning.high), binning)
    cdef Py_ssize_t start = bins[at], end = bins[at + 1]
    cdef Py_ssize_t total = 2 * start + twice_rank4(table + start, key)
    while end - start > 4:
        start += 4
        total += twice_rank4(table + start, key)
    return total


cdef inline uint64_t rank_run(
    const int64_t* probes, Py_ssize_t n, const int64_t* table, const uint32_t* bins, Binning binning
) noexcept nogil:
    cdef uint64_t total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += twice_rank_in(probes[i], table, bins, binning)
    return total


cdef inline bint fill_bins(
    const int64_t* keys, Py_ssize_t n, Binning binning, int64_t* table, uint32_t* bins
) noexcept nogil:
    """Prepare for `twice_rank_in`, unless the bins are crowded or there is no room to pad."""
    cdef Py_ssize_t i
    if binning.high >= INT64_MAX - 1 or distribute(keys, table, n, binning, bins) > 8 * <uint64_t>n:
        return False
    for i in range(4):
        table[n + i] = INT64_MAX
    return True


cdef inline bint is_little_endian() noexcept nogil:
    cdef uint16_t one = 1
    return (<const char*>&one)[0]


cdef inline void count_by_key(
    const int64_t* keys, Py_ssize_t n, Binning span, uint16_t* less
) noexcept nogil:
    """For each key from ``span.low - 1`` to ``span.high + 2``, count those that are less."""
    cdef Py_ssize_t i, n_words = (span.high - span.low) // 4 + 2
    cdef uint64_t word = 0, total = 0
    memset(less, 0, 8 * n_words)
    for i in range(n):
        less[keys[i] - span.low + 2] += 1
    for i in range(n_words):  # one multiplication gives the running sums of four counts
        memcpy(&word, less + 4 * i, 8)
        word *= 0x0001000100010001ULL
        word, total = word + total * 0x0001000100010001ULL, total + (word >> 48)
        memcpy(less + 4 * i, &word, 8)


cdef inline uint64_t rank_by_key(
    const int64_t* probes, Py_ssize_t n, Binning span, const uint16_t* less
) noexcept nogil:
    """The keys fit in 32 bits."""
    cdef int32_t[PAGE] places
    cdef int32_t low = span.low - 1, high = span.high + 1
    cdef uint32_t total = 0
    cdef Py_ssize_t i
    for i in range(n):
        places[i] = min(max(<int32_t>probes[i], low), high) - low
    for i in range(n):
        total += less[places[i]] + less[places[i] + 1]
    return total


cdef inline uint64_t count_pairs(
    const Pages* pages, Py_ssize_t band, Py_ssize_t n_neg, Py_ssize_t n_pos, Scratch* scratch
) noexcept nogil:
    """Twice the Mann-Whitney U of a band, mostly without sorting it.

    The smaller class is put in bins. A key of the larger class is then past all keys of earlier
    bins, and needs comparing only with the few in its own. Those of later bins are greater, so a
    window of four may run over the end of a bin and needs no branch. The keys of float32 scores
    often lie so densely that each can have a bin of its own.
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
    cdef uint16_t* less = <uint16_t*>scratch.spare  # it has room for 20 counts for each row
    cdef bint is_dense = (
        pages.narrow and n < 65536 and is_little_endian()
        and binning.high - binning.low < 16 * (n_neg + n_pos)
    )
    if is_dense:
        count_by_key(items, n, binning, less)
    elif not tied and not fill_bins(items, n, binning, table, scratch.bins):
        items = sort_classes(pool, pages, band, n_neg, n_pos, scratch)
        return count_sorted_pairs(items, n_neg, n_pos)
    cdef Cursor cursor
    open_list(&cursor, pages, 2 * band + (not few_positives))
    cdef const int64_t* run = next_run(pool, pages, &cursor, &size)
    while run != NULL:
        if is_dense:
            total += rank_by_key(run, size, binning, less)
        elif tied:
            for i in range(size):
                total += n * ((binning.low < run[i]) + (binning.low <= run[i]))
        else:
            total += rank_run(run, size, table, scratch.bins, binning)
        run = next_run(pool, pages, &cursor, &size)
    return total if few_positives else 2 * <uint64_t>n_pos * n_neg - total


cdef inline Py_ssize_t around_positives(
    const Pages* pages, Py_ssize_t band, Py_ssize_t n_pos, Scratch* scratch
) noexcept nogil:
    """Write a weighted curve with an entry at each positive score, and one between any two.

    Only the positives are sorted, and they must be the smaller class. Returns the length, or -1.
    """
    cdef const Loaded* pool = <const Loaded*>pages.pool
    cdef Loaded* items = <Loaded*>scratch.items
    cdef int64_t* table = <int64_t*>scratch.spare
    cdef double* neg = scratch.neg
    cdef Py_ssize_t i, n, size = 0
    cdef Cursor cursor
    gather(pool, pages, 2 * band + 1, items)
    sort(items, <Loaded*>scratch.spare, n_pos, scratch.bins)
    n = merge_classes(items, 0, n_pos, scratch.keys, scratch.pos, neg)
    cdef Binning binning = choose_bins(scratch.keys, n)
    if not fill_bins(scratch.keys, n, binning, table, scratch.bins):
        return -1
    scratch.pos[2 * n] = 0
    for i in range(n - 1, -1, -1):
        scratch.pos[2 * i + 1], scratch.pos[2 * i] = scratch.pos[i], 0
    memset(neg, 0, (2 * n + 1) * sizeof(double))
    open_list(&cursor, pages, 2 * band)
    cdef const Loaded* run = next_run(pool, pages, &cursor, &size)
    cdef Py_ssize_t[PAGE] places
    while run != NULL:
        for i in range(size):
            places[i] = twice_rank_in(run[i].key, table, scratch.bins, binning)
        for i in range(size):
            neg[places[i]] += run[i].load
        run = next_run(pool, pages, &cursor, &size)
    return 2 * n + 1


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

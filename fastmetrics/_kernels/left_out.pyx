"""Measures the curve of each group without each bucket in turn, and with all of them.

The two areas take one sweep for all lanes. Any other measure of `along_curve.pxd` runs for each
lane on a short curve: the spans that can decide it, with one entry for all that lies between two.
A result is a fraction, to whose two terms each piece of a long group adds its part.
"""

from libc.float cimport DBL_MIN
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastmetrics._kernels.along_curve cimport Curve, Measure, find_measure
from fastmetrics._kernels.areas cimport scale_for
from fastmetrics._kernels.entries cimport (
    BUCKETS, TAGS, Entries, end_of_tie, entries_of, group_of, starts_tie,
)
from fastmetrics._kernels.spans cimport FINEST, Search, Span, find_bound, find_spans
from fastmetrics._kernels.tag_weights cimport (
    LANES, STRETCH, Group, Weights, add_entries, weigh, weigh_lanes,
)
from fastmetrics._kernels.totals cimport Total, add, value_of

import numpy as np

cdef enum:
    RUN = 256  # entries that are added up before their sum joins a longer one

cdef struct Fractions:
    double[LANES] above, below

cdef struct Patch:  # a weight of the curve, and what it is without one bucket
    double* place
    double value

cdef struct Patches:  # those of a bucket lie together
    Patch* all
    Py_ssize_t[BUCKETS] starts, ends

STRETCH_ENTRIES, STRETCH_DOUBLES = STRETCH, sizeof(Weights) // sizeof(double)


def weigh_stretches(
    entries, const int64_t[::1] firsts, double[:, ::1] table, Py_ssize_t start, Py_ssize_t stop
):
    cdef Entries all = entries_of(entries, entries.offsets)
    cdef Py_ssize_t k
    if not 0 <= start <= stop <= min(len(firsts), len(table)) or table.shape[1] != STRETCH_DOUBLES:
        raise IndexError("no room for the weights")
    with nogil:
        for k in range(start, stop):
            if not 0 <= firsts[k] <= all.n - STRETCH:
                raise IndexError("no such stretch")
            memset(&table[k, 0], 0, sizeof(Weights))
            add_entries(<Weights*>&table[k, 0], all, firsts[k], firsts[k] + STRETCH)


cdef inline Py_ssize_t end_of_negatives(
    Entries entries, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Return where the first tie starts that has a positive or passes `stop`."""
    cdef uint64_t tags = 0
    cdef Py_ssize_t end = start
    while end + 8 <= stop:
        memcpy(&tags, entries.tags + end, 8)
        if tags & 0x0101010101010101ULL:
            break
        end += 8
    while end < stop and not entries.tags[end] & 1:
        end += 1
    while end > start and not starts_tie(entries, end):
        end -= 1
    return end


cdef void add_areas(Group group, Span piece, const double* lanes, Fractions* out) noexcept nogil:
    """Each row's pairs are lost with its bucket. Half of a tie counts as ahead."""
    cdef Entries entries = group.entries
    cdef Weights passed
    cdef double[TAGS] lost
    cdef double[BUCKETS] hits
    cdef double neg_scale = scale_for(lanes[TAGS]), pos_scale = scale_for(lanes[TAGS + 1])
    cdef double negatives = lanes[TAGS] * neg_scale
    cdef double p, q, tp, fp, tp_before, fp_before, tied_p, tied_q, run_p, run_q, right, wrong
    cdef Total ordered = Total(0, 0), disordered = Total(0, 0)
    cdef Py_ssize_t j, tag, end, run_end, i = piece.start
    weigh(&passed, group, 0, i)
    memset(lost, 0, sizeof(lost))
    for j in range(BUCKETS):
        hits[j] = passed.tags[2 * j + 1] * pos_scale
    fp_before = value_of(passed.classes[0]) * neg_scale
    tp_before = value_of(passed.classes[1]) * pos_scale
    while i < piece.stop:
        run_end, run_p, run_q, right, wrong = min(i + RUN, piece.stop), 0, 0, 0, 0
        while i < run_end:
            end, tp, tied_q = end_of_negatives(entries, i, run_end), tp_before + run_p, 0
            for j in range(i, end):
                tag, q = entries.tags[j] % TAGS, entries.weights[j] * neg_scale
                lost[tag] += q * (tp - hits[tag // 2])
                tied_q += q
            i, right, run_q = end, right + tied_q * tp, run_q + tied_q
            if i == run_end:
                break
            end, tied_p, tied_q = end_of_tie(entries, i), 0, 0
            for j in range(i, end if end > i + 1 else i):
                p = entries.weights[j] * (entries.tags[j] & 1)
                tied_p += p * pos_scale
                tied_q += (entries.weights[j] - p) * neg_scale
                hits[entries.tags[j] % TAGS // 2] += p * pos_scale / 2
            tp, fp = tp_before + (run_p + tied_p / 2), fp_before + (run_q + tied_q / 2)
            for j in range(i, end):
                tag = entries.tags[j] % TAGS
                p = entries.weights[j] * (tag & 1)
                p, q = p * pos_scale, (entries.weights[j] - p) * neg_scale
                lost[tag] += q * (tp - hits[tag // 2]) + p * (negatives - fp)
                hits[tag // 2] += p / 2 if end > i + 1 else p  # its negatives have come first
                right, wrong, run_p, run_q = right + q * tp, wrong + p * fp, run_p + p, run_q + q
            i = end
        add(&ordered, right)
        add(&disordered, wrong)
        tp_before, fp_before = tp_before + run_p, fp_before + run_q
    for j in range(BUCKETS):
        out.above[j] = value_of(ordered) - lost[2 * j] - lost[2 * j + 1]
        out.below[j] = (lanes[2 * j] * neg_scale) * (lanes[2 * j + 1] * pos_scale)
    out.above[BUCKETS] = value_of(ordered)
    out.below[BUCKETS] = value_of(ordered) + value_of(disordered)


cdef void add_precisions(
    Group group, Span piece, const double* lanes, Fractions* out
) noexcept nogil:
    cdef Entries entries = group.entries
    cdef Weights passed
    cdef double[BUCKETS] hits, calls, new, sums  # by bucket: the weights so far, and in this tie
    cdef double positive, all_new, all_hits, all_calls
    cdef Total precisions = Total(0, 0), positives = Total(0, 0)
    cdef Py_ssize_t j, bucket, tie, end, i = piece.start
    weigh(&passed, group, 0, i)
    all_hits = value_of(passed.classes[1])
    all_calls = all_hits + value_of(passed.classes[0])
    for j in range(BUCKETS):
        hits[j], calls[j] = passed.tags[2 * j + 1], passed.tags[2 * j] + passed.tags[2 * j + 1]
        new[j] = sums[j] = 0
    while (tie := end_of_negatives(entries, i, piece.stop)) < piece.stop:
        end, all_new = end_of_tie(entries, tie), 0
        for j in range(i, end):
            calls[entries.tags[j] % TAGS // 2] += entries.weights[j]
            all_calls += entries.weights[j]
        for j in range(tie, end):
            bucket = entries.tags[j] % TAGS // 2
            positive = entries.weights[j] * (entries.tags[j] & 1)
            hits[bucket] += positive
            new[bucket] += positive
            all_hits, all_new = all_hits + positive, all_new + positive
        for j in range(BUCKETS):
            positive = (all_hits - hits[j]) / (all_calls - calls[j] + DBL_MIN)
            sums[j] += (all_new - new[j]) * min(positive, 1.0)
        for j in range(tie, end):
            new[entries.tags[j] % TAGS // 2] = 0
        add(&precisions, all_new * min(all_hits / all_calls, 1.0))
        add(&positives, all_new)
        i = end
    for j in range(BUCKETS):
        out.above[j], out.below[j] = sums[j], lanes[2 * j + 1]
    out.above[BUCKETS], out.below[BUCKETS] = value_of(precisions), value_of(positives)


cdef inline void add_place(
    Patches* patches, double* place, const uint8_t* tags, const double* weights, Py_ssize_t n,
    int side,
) noexcept nogil:
    """Sum up one class of a tie, or with `side` -1 both, and patch that for each of its buckets."""
    cdef double[TAGS] parts
    cdef Patch* own[TAGS]
    cdef double total = 0
    cdef Py_ssize_t j, bucket, last = -1, k = 0
    for j in range(min(n, TAGS)):
        if side < 0 or tags[j] & 1 == side:
            bucket = tags[j] % TAGS // 2
            if bucket != last:
                own[k], parts[k], last = patches.all + patches.ends[bucket], 0, bucket
                own[k][0] = Patch(place, total)
                patches.ends[bucket] += 1
                k += 1
            parts[k - 1] += weights[j]
            total += weights[j]
    place[0], total = total, 0
    for j in range(k - 1, -1, -1):
        own[j].value += total
        total += parts[j]


cdef inline void add_merged(
    Patches* patches, double* place, const Weights* sums, int side
) noexcept nogil:
    """Do the same for the entries between two spans."""
    cdef uint8_t[TAGS] tags
    cdef double[TAGS] weights
    cdef Py_ssize_t tag, n = 0
    for tag in range(TAGS):
        tags[n], weights[n] = tag, sums.tags[tag]
        n += sums.tags[tag] > 0
    add_place(patches, place, tags, weights, n, side)
    if side >= 0:
        place[0] = value_of(sums.classes[side])


cdef inline void swap_patches(Patches* patches, Py_ssize_t lane) noexcept nogil:
    cdef Patch* patch
    cdef Py_ssize_t i
    if lane < BUCKETS:
        for i in range(patches.starts[lane], patches.ends[lane]):
            patch = patches.all + i
            patch.place[0], patch.value = patch.value, patch.place[0]


cdef Py_ssize_t write_short_curve(
    Group group, const Search* search, bint counts_rows, double* sides, Py_ssize_t width,
    Patches* patches,
) noexcept nogil:
    """Write the negatives, the positives and any rows `width` apart, and return their length."""
    cdef Entries entries = group.entries
    cdef Weights sums
    cdef Span span
    cdef Py_ssize_t i, k, end, n = 0, done = 0
    cdef int side
    for i in range(BUCKETS):
        patches.ends[i] = 3 * (search.n_spans + 1)
    for k in range(search.n_spans):
        for i in range(search.spans[k].start, search.spans[k].stop):
            patches.ends[entries.tags[i] % TAGS // 2] += 1 + counts_rows
    for i in range(BUCKETS):
        done, patches.starts[i] = done + patches.ends[i], done
        patches.ends[i] = patches.starts[i]
    done = 0
    for k in range(search.n_spans + 1):
        span = search.spans[k] if k < search.n_spans else Span(entries.n, entries.n)
        if done < span.start:
            weigh(&sums, group, done, span.start)
            for side in range(2):
                add_merged(patches, sides + side * width + n, &sums, side)
            if counts_rows:
                weigh(&sums, search.group, done, span.start)
                add_merged(patches, sides + 2 * width + n, &sums, -1)
            n += 1
        i, done = span.start, span.stop
        while i < span.stop:
            end = min(end_of_tie(entries, i), span.stop)
            for side in range(2):
                add_place(
                    patches, sides + side * width + n, entries.tags + i, entries.weights + i,
                    end - i, side,
                )
            if counts_rows:
                add_place(
                    patches, sides + 2 * width + n, entries.tags + i,
                    search.group.entries.weights + i, end - i, -1,
                )
            i, n = end, n + 1
    return n


cdef bint add_each_lane(
    Group group, Search* search, Measure formula, const double* lanes, Fractions* out
) noexcept nogil:
    """Say whether there was room. The search runs on the group, or on the rows of its entries."""
    cdef Curve[LANES] curves
    cdef Patches patches
    cdef bint swap = search.swap
    cdef bint counts_rows = search.group.entries.weights != group.entries.weights
    cdef Py_ssize_t k, lane, n, width
    for lane in range(LANES):
        curves[lane].positives = lanes[2 * lane + (not swap)]
        curves[lane].negatives = lanes[2 * lane + swap]
    search.curves = curves
    find_spans(search)
    width = search.n_spans + 1
    for k in range(search.n_spans):
        width += search.spans[k].stop - search.spans[k].start
    n = 2 * width + 3 * BUCKETS * (search.n_spans + 1)
    cdef double* sides = <double*>malloc(3 * width * sizeof(double) + n * sizeof(Patch))
    if sides == NULL:
        return False
    patches.all = <Patch*>(sides + 3 * width)
    n = write_short_curve(group, search, counts_rows, sides, width, &patches)
    for lane in range(search.first, search.last):
        curves[lane].pos, curves[lane].neg = sides + width * (not swap), sides + width * swap
        curves[lane].extra, curves[lane].n = sides + 2 * width if counts_rows else NULL, n
        swap_patches(&patches, lane)
        out.above[lane], out.below[lane] = formula(curves[lane], search.setting), 1
        swap_patches(&patches, lane)
    free(sides)
    return True


cdef inline Py_ssize_t edge_of(Entries entries, Py_ssize_t piece, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t edge = entries.n * piece // n
    return end_of_tie(entries, edge - 1) if edge else 0


cdef Group all_groups(sweeps, const int64_t[::1] offsets, const int64_t[::1] firsts) except *:
    cdef const double[:, ::1] table = sweeps.stretches
    cdef Entries entries = entries_of(sweeps.entries, offsets)
    cdef Py_ssize_t group, n_stretches = table.shape[0] - 1
    cdef bint fits = table.shape[1] == STRETCH_DOUBLES and len(firsts) == len(offsets)
    for group in range(offsets.shape[0] - 1 if fits else 0):
        fits &= 0 <= firsts[group] <= n_stretches - (offsets[group + 1] - offsets[group]) // STRETCH
    if not fits:
        raise IndexError("need the weights of each stretch")
    return Group(entries, <const Weights*>&table[0, 0])


def measure(
    str name, double setting, bint swap, sweeps, rows, Py_ssize_t start, Py_ssize_t stop,
    Py_ssize_t piece, Py_ssize_t n_pieces, double[:, :, ::1] fractions,
):
    cdef const int64_t[::1] offsets = sweeps.entries.offsets[start:stop + 1]
    cdef const int64_t[::1] firsts = sweeps.first_stretches[start:stop + 1]
    cdef Group own, all = all_groups(sweeps, offsets, firsts)
    cdef Group all_rows = all_groups(rows, offsets, firsts)
    cdef bint is_area = name == "area", is_precision = name == "average_precision"
    cdef bint is_total = name == "positives"
    cdef Measure formula = find_measure(name)
    cdef Search search
    cdef Weights totals
    cdef Span span
    cdef Fractions* out
    cdef double[2 * LANES] lanes
    cdef Py_ssize_t group, lane, longest = 0
    if not 0 <= piece < n_pieces or len(fractions) < len(offsets) - 1:
        raise IndexError("no such piece, or no room for its results")
    if (fractions.shape[1], fractions.shape[2]) != (2, LANES) or swap & (is_area | is_precision):
        raise IndexError("need a fraction for each lane, and an area has no other side")
    if not (is_area or is_precision or is_total):
        search.bound, search.setting, search.swap = find_bound(name), setting, swap
        for group in range(offsets.shape[0] - 1):
            longest = max(longest, offsets[group + 1] - offsets[group])
    search.first, search.last = LANES * piece // n_pieces, LANES * (piece + 1) // n_pieces
    cdef Py_ssize_t[::1] spans = np.empty(2 * (longest // FINEST + 1), np.intp)
    search.spans = <Span*>&spans[0]
    with nogil:
        for group in range(offsets.shape[0] - 1):
            own = Group(group_of(all.entries, &offsets[group]), all.stretches + firsts[group])
            out = <Fractions*>memset(&fractions[group, 0, 0], 0, sizeof(Fractions))
            weigh(&totals, own, 0, own.entries.n)
            weigh_lanes(&totals, lanes)
            if is_area or is_precision:
                span.start = edge_of(own.entries, piece, n_pieces)
                span.stop = edge_of(own.entries, piece + 1, n_pieces)
                if is_area:
                    add_areas(own, span, lanes, out)
                else:
                    add_precisions(own, span, lanes, out)
                for lane in range(BUCKETS if piece else 0):  # the first piece has given them whole
                    out.below[lane] = 0
            elif is_total:
                for lane in range(search.first, search.last):
                    out.above[lane], out.below[lane] = lanes[2 * lane + (not swap)], 1
            else:
                search.group.entries = group_of(all_rows.entries, &offsets[group])
                search.group.stretches = all_rows.stretches + firsts[group]
                if not add_each_lane(own, &search, formula, lanes, out):
                    raise MemoryError("no room to leave the buckets out")

# Finds the spans of a curve that can decide a measure. All entries between them may be merged.
#
# A bound is the most that a measure can reach within a box of true and false positives, or -1 if
# nothing is decided there. With its corners swapped, it is the least that a point of the box gives.

from libc.string cimport memset

from fastmetrics._kernels.along_curve cimport Curve, is_precise, lead
from fastmetrics._kernels.entries cimport BUCKETS, end_of_tie, starts_tie
from fastmetrics._kernels.tag_weights cimport LANES, STRETCH, Group, Weights, add_weights, weigh
from fastmetrics._kernels.totals cimport value_of


cdef enum:
    FINEST = 64  # entries that are kept or merged together
    FAN = 8

cdef struct Point:
    double tp, fp

ctypedef double (*Bound)(Point low, Point high, const Curve* curve, double setting) noexcept nogil

cdef struct Span:
    Py_ssize_t start, stop

cdef struct Search:
    Group group
    Bound bound
    double setting
    bint swap
    Py_ssize_t first, last  # its lanes
    const Curve* curves  # the totals of each lane
    Point slack  # more than a subtraction of one bucket can be off
    double[LANES] floors  # what some point is known to reach
    Weights passed
    Span* spans
    Py_ssize_t n_spans


cdef inline double crossing(double low, double limit, double high) noexcept nogil:
    return 0 if low <= limit <= high else -1


cdef inline double of_ks(Point low, Point high, const Curve* curve, double _) noexcept nogil:
    return max(lead(high.tp, low.fp, curve[0]), -lead(low.tp, high.fp, curve[0]))


cdef inline double of_precision(Point low, Point high, const Curve* _, double least) noexcept nogil:
    return high.tp if is_precise(high.tp, max(low.fp, 0.0), least) else -1


cdef inline double up_to_fpr(Point low, Point _, const Curve* curve, double most) noexcept nogil:
    return 0 if low.fp <= most * curve.negatives else -1


cdef inline double at_fpr(Point low, Point high, const Curve* curve, double most) noexcept nogil:
    return crossing(low.fp, most * curve.negatives, high.fp)


cdef inline double at_rows(Point low, Point high, const Curve* _, double n_rows) noexcept nogil:
    return crossing(low.tp + low.fp, n_rows, high.tp + high.fp)


cdef inline double at_share(Point low, Point high, const Curve* curve, double share) noexcept nogil:
    return at_rows(low, high, curve, share * (curve.positives + curve.negatives))


cdef inline Bound find_bound(str name) except NULL:
    """The names are those of `along_curve.pxd`."""
    if name == "ks":
        return of_ks
    if name == "recall_at_precision":
        return of_precision
    if name == "partial_area":
        return up_to_fpr
    if name == "recall_at_fpr":
        return at_fpr
    if name == "hits_in_rows":
        return at_rows
    if name == "hits_in_share":
        return at_share
    raise KeyError(name)


cdef inline Point point_of(
    const Search* search, const Weights* passed, Py_ssize_t lane, double side
) noexcept nogil:
    """Where a lane has got to, moved by the slack to one `side`."""
    cdef bint pos = not search.swap, neg = search.swap
    cdef Point point = Point(value_of(passed.classes[pos]), value_of(passed.classes[neg]))
    if lane < BUCKETS:
        point.tp -= passed.tags[2 * lane + pos]
        point.fp -= passed.tags[2 * lane + neg]
    return Point(point.tp + side * search.slack.tp, point.fp + side * search.slack.fp)


cdef inline void keep(Search* search, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Add a span, widened to whole ties."""
    if search.n_spans and search.spans[search.n_spans - 1].stop >= stop:
        return
    while not starts_tie(search.group.entries, start):
        start -= 1
    if not search.n_spans or search.spans[search.n_spans - 1].stop < start:
        search.spans[search.n_spans].start = start
        search.n_spans += 1
    search.spans[search.n_spans - 1].stop = end_of_tie(search.group.entries, stop - 1)


cdef inline void raise_floors(Search* search, const Weights* passed) noexcept nogil:
    cdef Point low, high
    cdef double reached
    cdef Py_ssize_t lane
    for lane in range(search.first, search.last):
        low, high = point_of(search, passed, lane, -1), point_of(search, passed, lane, 1)
        reached = search.bound(high, low, search.curves + lane, search.setting)
        search.floors[lane] = max(search.floors[lane], reached)


cdef inline void visit(
    Search* search, Py_ssize_t start, Py_ssize_t length, Py_ssize_t finest
) noexcept nogil:
    """Pass over some entries, and look closer if they may decide the measure in any lane."""
    cdef Py_ssize_t lane, part, stop = min(start + length, search.group.entries.n)
    cdef Weights after = search.passed
    cdef Point low, high
    cdef bint matters = False
    add_weights(&after, search.group, start, stop)
    for lane in range(search.first, search.last):
        low, high = point_of(search, &search.passed, lane, -1), point_of(search, &after, lane, 1)
        if search.bound(low, high, search.curves + lane, search.setting) >= search.floors[lane]:
            matters = True
            break
    if matters and length > finest:
        length //= FAN
        for part in range((stop - start + length - 1) // length):
            visit(search, start + part * length, length, finest)
    elif matters:
        keep(search, start, stop)
        if starts_tie(search.group.entries, stop):
            raise_floors(search, &after)
    search.passed = after


cdef inline void find_spans(Search* search) noexcept nogil:
    """Where the best point counts, coarser rounds first raise the floors that prune the next."""
    cdef Py_ssize_t lane, length = FINEST, finest = FINEST
    while length < search.group.entries.n:
        length *= FAN
    if search.bound == of_ks or search.bound == of_precision:
        finest = min(max(length // FAN, FINEST), STRETCH)
    weigh(&search.passed, search.group, 0, search.group.entries.n)
    search.slack.tp = 1e-9 * value_of(search.passed.classes[not search.swap])
    search.slack.fp = 1e-9 * value_of(search.passed.classes[search.swap])
    for lane in range(LANES):
        search.floors[lane] = 0
    while finest >= FINEST:
        memset(&search.passed, 0, sizeof(Weights))
        search.n_spans = 0
        if search.group.entries.n:
            visit(search, 0, length, finest)
        finest //= FAN

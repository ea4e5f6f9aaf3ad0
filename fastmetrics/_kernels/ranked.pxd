# The metrics of one query, whose items are ranked. Each is the mean over all orders of tied scores.
#
# An item is relevant if its gain is above 0. `k` is how many places count. Undefined is NaN.
# An item that was not retrieved is in no tie, but counts among the relevant and in the ideal order.

from libc.math cimport NAN
from libc.stdint cimport INT64_MIN, int64_t

from fastmetrics._kernels.intrinsics cimport double_of


cdef struct Tie:  # the items that share a score, which is usually one
    double start, size  # their first place, from 0, and their number
    double hits, hits_before, gain  # the relevant ones here and above, and the sum of the gains

cdef struct Query:
    const int64_t* keys  # of all items, in no order
    const double* gains
    const Tie* ties  # from the highest score down, as far as any metric looks
    const int64_t* ideal  # the negated bits of the highest gains, in order
    const double* discounts  # by place
    Py_ssize_t n_ties, n_ideal
    double size, relevant

ctypedef double (*Formula)(const Query* query, double k) noexcept nogil


cdef inline Py_ssize_t places(const Tie* tie, double k) noexcept nogil:
    """How many of its places count. Past the cut it is 0 or less."""
    return <Py_ssize_t>min(tie.size, k - tie.start)


cdef inline double relevant(const Query* query, double _) noexcept nogil:
    return query.relevant


cdef inline double dcg(const Query* query, double k) noexcept nogil:
    cdef const Tie* tie
    cdef double discount, total = 0
    cdef Py_ssize_t i, j
    for i in range(query.n_ties):
        tie, discount = query.ties + i, 0
        for j in range(places(tie, k)):
            discount += query.discounts[<Py_ssize_t>tie.start + j]
        total += tie.gain * (discount / tie.size if tie.size > 1 else discount)
    return total


cdef inline double ndcg(const Query* query, double k) noexcept nogil:
    cdef double share, best = 0
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>min(<double>query.n_ideal, k)):
        best += double_of(-query.ideal[i]) * query.discounts[i]
    share = dcg(query, k) / best
    return 1 if share > 1 else share


cdef inline double hits(const Query* query, double k) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(query.n_ties):
        total += query.ties[i].hits * max(places(query.ties + i, k), 0) / query.ties[i].size
    return total if query.relevant else NAN


cdef inline double precision(const Query* query, double k) noexcept nogil:
    return hits(query, k) / k


cdef inline double recall(const Query* query, double k) noexcept nogil:
    return hits(query, k) / query.relevant


cdef inline double average_precision(const Query* query, double k) noexcept nogil:
    """Given a hit at one place of a tie, the tie's other hits are spread over its other places."""
    cdef const Tie* tie
    cdef double others, precisions, total = 0
    cdef Py_ssize_t i, j
    for i in range(query.n_ties):
        tie, precisions = query.ties + i, 0
        if tie.size == 1:
            total += tie.hits * (tie.start < k) * (tie.hits_before + 1) / (tie.start + 1)
            continue
        others = (tie.hits - 1) / (tie.size - 1)
        for j in range(places(tie, k)):
            precisions += (tie.hits_before + 1 + j * others) / (tie.start + 1 + j)
        total += precisions * tie.hits / tie.size
    return min(total / min(k, query.relevant), 1.0) if query.relevant else NAN


cdef inline double first_hit(const Query* query, double k, bint by_place) noexcept nogil:
    """Sum the chance that each place has the first hit, perhaps over the number of the place."""
    cdef const Tie* tie = query.ties
    cdef const Tie* end = query.ties + query.n_ties
    cdef double left, none_yet = 1, total = 0
    cdef Py_ssize_t j
    while tie < end and not tie.hits:
        tie += 1
    for j in range(places(tie, k) if tie < end else 0):
        left = tie.size - j
        total += none_yet * tie.hits / left / (tie.start + 1 + j)
        none_yet *= (left - tie.hits) / left
        if not none_yet:
            break
    return NAN if not query.relevant else total if by_place else 1 - none_yet


cdef inline double reciprocal_rank(const Query* query, double k) noexcept nogil:
    return first_hit(query, k, True)


cdef inline double hit_rate(const Query* query, double k) noexcept nogil:
    return first_hit(query, k, False)


cdef inline double share_of_pairs(const Query* query, double ahead, double tied) noexcept nogil:
    """Score each pair of a relevant item and another: `ahead` if that leads, and else 1 - ahead."""
    cdef const Tie* tie
    cdef double behind, total = 0, others = 0
    cdef Py_ssize_t i
    for i in range(query.n_ties):
        tie = query.ties + i
        behind = query.relevant - tie.hits_before - tie.hits
        others += tie.size - tie.hits
        total += (tie.size - tie.hits) * (
            ahead * tie.hits_before + tied * tie.hits + (1 - ahead) * behind
        )
    return total / (query.relevant * others)


cdef inline double area(const Query* query, double k) noexcept nogil:
    """A list with nothing irrelevant has no pairs, but it still answers for what it missed."""
    cdef double found, share = share_of_pairs(query, 1, 0.5)
    if share == share:
        return share
    found = recall(query, k)
    return found if found < 1 else NAN


# The last three are scikit-learn's, in which every item of a tie takes its last place.

cdef inline double misordered(const Query* query, double _) noexcept nogil:
    return share_of_pairs(query, 0, 1)


cdef inline double coverage(const Query* query, double _) noexcept nogil:
    """It needs no order: count the items that reach the worst relevant one."""
    cdef int64_t mask, worst = INT64_MIN, reaching = 0
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>query.size):
        mask = -<int64_t>(query.gains[i] > 0)
        worst = max(worst, query.keys[i] & mask | INT64_MIN & ~mask)
    for i in range(<Py_ssize_t>query.size):
        reaching += query.keys[i] <= worst
    return reaching if query.relevant else 0


cdef inline double label_precision(const Query* query, double _) noexcept nogil:
    cdef const Tie* tie
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(query.n_ties):
        tie = query.ties + i
        total += tie.hits * (tie.hits_before + tie.hits) / (tie.start + tie.size)
    return total / query.relevant


cdef inline Formula find_formula(str name) except NULL:
    if name == "relevant":
        return relevant
    if name == "dcg":
        return dcg
    if name == "ndcg":
        return ndcg
    if name == "precision":
        return precision
    if name == "recall":
        return recall
    if name == "average_precision":
        return average_precision
    if name == "reciprocal_rank":
        return reciprocal_rank
    if name == "hit_rate":
        return hit_rate
    if name == "area":
        return area
    if name == "misordered":
        return misordered
    if name == "coverage":
        return coverage
    if name == "label_precision":
        return label_precision
    raise KeyError(name)

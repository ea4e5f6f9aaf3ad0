# The sums over the errors of each group, taken around its first row so that they need no second.

from libc.math cimport fabs
from libc.stdint cimport int64_t

from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.moments cimport Moments, Sums, add_centred, add_row, in_range, no_sums
from fastmetrics._kernels.pointwise cimport Block
from fastmetrics._kernels.scatter cimport LEAD, Inputs, fetch_all


cdef struct Around:  # sums around the first value of a group
    double pivot, first, second
    double reach  # zero only if all values equal the pivot, even where squares underflow

cdef struct Draft:  # takes the place of a group's `Sums` until its rows are all in
    double weight, absolute, largest, squared
    Around truth, error


cdef inline void add_around(Around* sums, double x, double weight) noexcept nogil:
    cdef double centred = x - sums.pivot
    sums.first += weight * centred
    sums.second += weight * centred * centred
    sums.reach += fabs(centred)


cdef inline void add_to_drafts(
    Sums* table, const int64_t* g, Block rows, const double* w, Inputs inputs
) noexcept nogil:
    cdef Draft* draft
    cdef double weight, e
    cdef Py_ssize_t i
    for i in range(rows.n):
        if i % 8 == 0:
            fetch_all(inputs, i)
        if i + LEAD < rows.n:
            prefetch(table + g[i + LEAD], 0)
            prefetch(table + g[i + LEAD], 64)
            prefetch(table + g[i + LEAD], sizeof(Draft) - 1)
        draft, weight, e = <Draft*>(table + g[i]), 1 if w == NULL else w[i], rows.e[i]
        if weight == 0:
            continue
        if draft.weight == 0:
            draft.truth.pivot, draft.error.pivot = rows.t[i], e
        draft.weight += weight
        draft.absolute += weight * fabs(e)
        draft.largest = max(draft.largest, fabs(e))
        draft.squared += weight * e * e
        add_around(&draft.truth, rows.t[i], weight)
        add_around(&draft.error, e, weight)


cdef inline bint add_all_around(Moments* moments, Around sums, double weight) noexcept nogil:
    if sums.reach == 0:
        add_row(moments, sums.pivot, 0, weight)
        return True
    return add_centred(moments, weight, sums.pivot, sums.first, sums.second)


cdef inline bint finish_draft(Sums* sums, bint exact_truths) noexcept nogil:
    """Turn a draft into sums. If its squares lost digits, leave them empty and return False."""
    cdef Draft draft = (<Draft*>sums)[0]
    cdef Sums done = no_sums()
    done.weight, done.absolute, done.largest = draft.weight, draft.absolute, draft.largest
    sums[0], done.squared.sum = done, draft.squared
    if (
        exact_truths and (in_range(draft.squared) or draft.largest == 0)
        and add_all_around(&done.truth, draft.truth, draft.weight)
        and add_all_around(&done.error, draft.error, draft.weight)
    ):
        sums[0] = done
        return True
    return False

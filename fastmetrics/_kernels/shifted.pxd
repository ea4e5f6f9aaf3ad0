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

cdef struct ShiftedSums:  # takes the place of a group's `Sums` until its rows are all in
    double weight, absolute, largest, squared
    Around truth, error


cdef inline void add_around(Around* sums, double x, double weight) noexcept nogil:
    cdef double centred = x - sums.pivot
    sums.first += weight * centred
    sums.second += weight * centred * centred
    sums.reach += fabs(centred)


cdef inline void add_shifted(
    Sums* table, const int64_t* g, Block rows, const double* w, Inputs inputs
) noexcept nogil:
    cdef ShiftedSums* own
    cdef double weight, e
    cdef Py_ssize_t i
    for i in range(rows.n):
        if i % 8 == 0:
            fetch_all(inputs, i)
        if i + LEAD < rows.n:
            prefetch(table + g[i + LEAD], 0)
            prefetch(table + g[i + LEAD], 64)
            prefetch(table + g[i + LEAD], sizeof(ShiftedSums) - 1)
        own, weight, e = <ShiftedSums*>(table + g[i]), 1 if w == NULL else w[i], rows.e[i]
        if weight == 0:
            continue
        if own.weight == 0:
            own.truth.pivot, own.error.pivot = rows.t[i], e
        own.weight += weight
        own.absolute += weight * fabs(e)
        own.largest = max(own.largest, fabs(e))
        own.squared += weight * e * e
        add_around(&own.truth, rows.t[i], weight)
        add_around(&own.error, e, weight)


cdef inline bint add_all_around(Moments* moments, Around sums, double weight) noexcept nogil:
    if sums.reach == 0:
        add_row(moments, sums.pivot, 0, weight)
        return True
    return add_centred(moments, weight, sums.pivot, sums.first, sums.second)


cdef inline bint finish_shifted(Sums* sums, bint exact_truths) noexcept nogil:
    """Centre the shifted sums. If its squares lost digits, leave them empty and return False."""
    cdef ShiftedSums own = (<ShiftedSums*>sums)[0]
    cdef Sums done = no_sums()
    done.weight, done.absolute, done.largest = own.weight, own.absolute, own.largest
    sums[0], done.squared.sum = done, own.squared
    if (
        exact_truths and (in_range(own.squared) or own.largest == 0)
        and add_all_around(&done.truth, own.truth, own.weight)
        and add_all_around(&done.error, own.error, own.weight)
    ):
        sums[0] = done
        return True
    return False

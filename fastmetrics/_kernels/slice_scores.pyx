"""Scores the boxes of a histogram by how surely each is worse than the other rows."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from fastmetrics._kernels.slice_cells cimport N_BINS, Cell, check_below, minus

cdef struct Traits:  # of a condition or a box, as `histograms.Ranges` describes them
    double penalty, variance, share, persistence


cdef inline double squares_about_mean(Cell own) noexcept nogil:
    return own.rr - own.r * own.r / (own.w * own.w) * own.ww


cdef inline Traits both(Traits a, Traits b) noexcept nogil:
    return Traits(
        a.penalty + b.penalty, max(a.variance, b.variance), a.share * b.share,
        a.persistence * b.persistence,
    )


cdef inline double squared_error(Cell own, Cell total, Traits box, double excess) noexcept nogil:
    """Of the sum of a box's centred residuals. `excess` is the design effect of a unit, less 1."""
    cdef double share = own.w / total.w
    cdef double inside = (1 - share) * (1 - share), outside = share * share
    cdef Cell rest = minus(total, own)
    cdef double pooled = box.variance * (inside * own.ww + outside * rest.ww)
    cdef double seen = inside * squares_about_mean(own) + outside * squares_about_mean(rest)
    cdef double together = (box.persistence - box.share) / max(1 - box.share, 1e-9)
    return max(pooled, (pooled + seen) / 2) * (1 + excess * together)


cdef Cell read_cell(cell) except *:
    return Cell(cell[0], cell[1], cell[2], cell[3])


cdef Traits read_traits(traits) except *:
    return Traits(traits[0], traits[1], traits[2], traits[3])


def modelled_error(cell, totals, traits, double excess):
    cdef Cell own = read_cell(cell), total = read_cell(totals)
    cdef double error = sqrt(squared_error(own, total, read_traits(traits), excess))
    return error / (own.w * (1 - own.w / total.w))


def best_box(
    const double[:, :, ::1] prefix, first, second, totals, traits, double excess, double least
):
    cdef const int32_t[:, ::1] a = first.bins, b = second.bins
    cdef const double[:, ::1] of_a = first.traits, of_b = second.traits
    cdef Cell own, total = read_cell(totals)
    cdef Traits outer, box, given = read_traits(traits)
    cdef Cell[N_BINS + 1] strip
    cdef const Cell* top
    cdef const Cell* bottom
    cdef Py_ssize_t i, j, best_i = -1, best_j = -1, width = prefix.shape[1]
    cdef double gain, share, mean = total.r / total.w, per_weight = 1 / total.w
    cdef float score, best = -INFINITY  # rounded, so that the order of the rows breaks no tie
    if width > N_BINS + 1 or prefix.shape[2] != 4 or a.shape[1] != 2 or b.shape[1] != 2:
        raise IndexError("need cumulative cells, and the first and last bin of each range")
    if first.traits.shape != (a.shape[0], 4) or second.traits.shape != (b.shape[0], 4):
        raise IndexError("need the traits of each range")
    check_below(first.bins.ravel(), prefix.shape[0] - 1)
    check_below(second.bins.ravel(), width - 1)
    with nogil:
        for i in range(a.shape[0]):
            top = <const Cell*>&prefix[a[i, 0], 0, 0]
            bottom = <const Cell*>&prefix[a[i, 1] + 1, 0, 0]
            outer = both(given, (<const Traits*>&of_a[i, 0])[0])
            for j in range(width):
                strip[j] = minus(bottom[j], top[j])
            for j in range(b.shape[0]):
                own = minus(strip[b[j, 1] + 1], strip[b[j, 0]])
                gain, share = max(own.r - own.w * mean, 0), own.w * per_weight
                box = both(outer, (<const Traits*>&of_b[j, 0])[0])
                if gain * gain <= max(best + box.penalty, 0) * box.variance * (
                    own.ww * (1 - 2 * share) + total.ww * share * share
                ) or not least < share < 1 - least:  # most cannot win even with the least error
                    continue
                score = <float>(gain * gain / squared_error(own, total, box, excess) - box.penalty)
                if score > best:
                    best, best_i, best_j = score, i, j
    return best, best_i, best_j

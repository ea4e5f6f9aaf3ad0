"""Sums up each row of a matrix of class probabilities or logits in a few numbers.

A tile of rows that fits the cache is scanned row by row, exponentiated as one run, and summed. The
likeliest class is left out of the sums, so that a loss near 0 keeps its digits. Logits in float32
are exponentiated in float32; all sums are float64.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, int64_t

from fastmetrics._kernels.codes cimport are_below
from fastmetrics._kernels.elementary cimport (
    exp_from, exps, in_range_of_exp, log1p_of, log_of, narrow_exp, split_exp,
)
from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.reader cimport BLOCK, Reader, attach, block_size, read_labels

import numpy as np

from fastmetrics._kernels.status import BadRows

cnp.import_array()

cdef enum:
    TILE = 2048  # values
    LANES = 32

ctypedef fused real:
    float
    double

cdef struct Out:  # the fields of `SoftmaxStatistics`, at a tile's first row
    int32_t* likeliest
    int32_t* higher
    int32_t* tied
    double* confidence
    double* loss
    double* brier

cdef struct Rest:  # over all classes but the likeliest
    double sum, squares


cdef inline real highest(const real* z, int32_t width) noexcept nogil:
    cdef real[LANES] lanes
    cdef real top = z[0]
    cdef int32_t i, j
    if width < LANES:
        for j in range(width):
            top = z[j] if z[j] > top else top
        return top
    for j in range(LANES):
        lanes[j] = z[width - LANES + j]
    for i in range(width // LANES):
        for j in range(LANES):
            lanes[j] = z[i * LANES + j] if z[i * LANES + j] > lanes[j] else lanes[j]
    for j in range(LANES // 2):
        lanes[j] = max(lanes[j], lanes[j + LANES // 2])
    for j in range(LANES // 4):
        lanes[j] = max(lanes[j], lanes[j + LANES // 4])
    for j in range(LANES // 4):
        top = lanes[j] if lanes[j] > top else top
    return top


cdef inline int32_t rank(
    const real* z, int32_t width, int32_t true, Out out, Py_ssize_t i
) noexcept nogil:
    """Rank the true class, and return the first of the likeliest."""
    cdef real top = z[true]
    cdef int32_t j, higher = 0, reaching = 0, likeliest = width - 1
    for j in range(width):
        higher += z[j] > top
        reaching += z[j] >= top
    out.higher[i], out.tied[i] = higher, reaching - higher
    if width >= LANES and reaching == 1:
        return true
    top = highest(z, width)
    for j in range(width):
        likeliest = min(likeliest, j if z[j] == top else width)
    return likeliest


cdef inline bint fill_terms(
    const real* z, int32_t width, int32_t likeliest, bint logits, real* terms
) noexcept nogil:
    """Copy all but the likeliest, logits as their gaps to it, and check them. NaN is kept."""
    cdef real top = z[likeliest], floor = <real>-80 if real is float else <real>-INFINITY
    cdef int32_t j, negative = 0
    if logits:
        floor -= top - top  # with a constant, gcc would blend instead of taking a maximum
        for j in range(width):
            terms[j] = floor if z[j] - top < floor else z[j] - top
        terms[likeliest] = floor
        return fabs(top) < INFINITY
    for j in range(width):
        terms[j] = z[j]
        negative += z[j] < 0
    terms[likeliest] = 0
    return not negative and top <= 1


cdef inline void exponentiate(real* terms, Py_ssize_t n, const real* following) noexcept nogil:
    cdef double[BLOCK] spare
    cdef Py_ssize_t i, j
    if real is float:
        for i in range(n // 64):
            for j in range(4):
                prefetch(following + 64 * i + 16 * j, 0)
            for j in range(64):
                terms[64 * i + j] = narrow_exp(terms[64 * i + j])
        for i in range(n - n % 64, n):
            terms[i] = narrow_exp(terms[i])
    else:
        for i in range((n + BLOCK - 1) // BLOCK):
            exps(terms + i * BLOCK, 1, 0, block_size(i * BLOCK, n), spare, terms + i * BLOCK)


cdef inline double sum_of(const real* terms, int32_t width, bint squared) noexcept nogil:
    cdef double[LANES] lanes
    cdef double total = 0
    cdef int32_t _, j, n_full = width - width % LANES
    for j in range(n_full, width):
        total += <double>terms[j] * terms[j] if squared else terms[j]
    if not n_full:
        return total
    for j in range(LANES):
        lanes[j] = 0
    for _ in range(width // LANES):
        for j in range(LANES):
            lanes[j] += <double>terms[j] * terms[j] if squared else terms[j]
        terms += LANES
    for j in range(LANES // 2):
        lanes[j] += lanes[j + LANES // 2]
    for j in range(4):
        total += (lanes[j] + lanes[j + 4]) + (lanes[j + 8] + lanes[j + 12])
    return total


cdef Rest tiny_rest(const real* z, int32_t width, int32_t likeliest) noexcept nogil:
    """The same where float32 is too narrow for it."""
    cdef Rest rest = Rest(0, 0)
    cdef double term
    cdef int32_t j
    for j in range(width):
        term = exp_from(split_exp(in_range_of_exp(<double>z[j] - z[likeliest])), 0)
        term *= j != likeliest
        rest.sum += term
        rest.squares += term * term
    return rest


cdef inline double squared_distance(
    Rest rest, bint right, double own, double top, double shortfall, double total
) noexcept nogil:
    """That of some terms over their total from the outcome. `shortfall` is total - top."""
    cdef double wrong = (rest.squares - own * own) + top * top + (total - own) * (total - own)
    return (rest.squares + shortfall * shortfall if right else wrong) / (total * total)


cdef inline bint summarise_tile(
    const real* tile, const int64_t* true, Py_ssize_t n, int32_t width, bint logits, double clip,
    double tolerance, bint squares, real* terms, Out out, double* logs,
) noexcept nogil:
    cdef double[BLOCK] rests
    cdef const real* z
    cdef double top, own, half = 0.5 if width == 2 else 1
    cdef Rest rest
    cdef bint right, good = True
    cdef Py_ssize_t i, j
    for i in range(n):
        z = tile + i * width
        out.likeliest[i] = rank(z, width, true[i], out, i)
        good &= fill_terms(z, width, out.likeliest[i], logits, terms + i * width)
    if logits:
        exponentiate(terms, n * width, tile + n * width)
    for i in range(n):
        z, right = tile + i * width, out.likeliest[i] == true[i]
        own, top = terms[i * width + true[i]], z[out.likeliest[i]]
        rest.sum = sum_of(terms + i * width, width, False)
        rest.squares = sum_of(terms + i * width, width, True) if squares else NAN
        good &= rest.sum == rest.sum
        if logits:
            if real is float and rest.sum < 1e-25:
                rest = tiny_rest(z, width, out.likeliest[i])
            rests[i], out.loss[i] = rest.sum, top - z[true[i]]
            out.confidence[i] = 1 / (1 + rest.sum)
            out.brier[i] = half * squared_distance(rest, right, own, 1, rest.sum, 1 + rest.sum)
        else:
            good &= fabs(top + rest.sum - 1) <= tolerance
            out.confidence[i], out.loss[i] = top, min(max(<double>z[true[i]], clip), 1 - clip)
            out.brier[i] = half * squared_distance(rest, right, own, top, 1 - top, 1)
    if not logits:
        for i in range(n):
            out.loss[i] = -log_of(out.loss[i])
        return good
    for i in range(n):
        rests[i] = log1p_of(rests[i])
        out.loss[i] += rests[i]
    for i in range(n if logs != NULL else 0):
        z = tile + i * width
        for j in range(width):
            logs[i * width + j] = max((<double>z[j] - z[out.likeliest[i]]) - rests[i], -1e300)
    return good


cdef void* field_of(cnp.ndarray array, int code, Py_ssize_t stop) except NULL:
    if cnp.PyArray_TYPE(array) != code or not cnp.PyArray_ISCARRAY(array) or array.size < stop:
        raise IndexError("no room for the statistics")
    return cnp.PyArray_DATA(array)


def summarise(
    cnp.ndarray matrix, statistics, bint logits, double clip, double tolerance, bint squares,
    Py_ssize_t start,
):
    cdef bint narrow = cnp.PyArray_TYPE(matrix) == cnp.NPY_FLOAT, good = True
    if matrix.ndim != 2 or not cnp.PyArray_ISCARRAY_RO(matrix) or not (
        narrow or cnp.PyArray_TYPE(matrix) == cnp.NPY_DOUBLE
    ):
        raise TypeError("need contiguous rows of float32 or float64")
    if start < 0 or not 1 <= matrix.shape[1] < 1 << 30:
        raise IndexError("no such rows or classes")
    cdef int32_t width = matrix.shape[1]
    cdef Py_ssize_t n, row = start, stop = start + matrix.shape[0]
    cdef Py_ssize_t step = max(1, min(TILE // width, <Py_ssize_t>BLOCK))
    cdef const char* values = cnp.PyArray_BYTES(matrix)
    cdef const int64_t* true
    cdef Reader labels
    cdef Out out = Out(
        <int32_t*>field_of(statistics.likeliest, cnp.NPY_INT32, stop) + start,
        <int32_t*>field_of(statistics.higher, cnp.NPY_INT32, stop) + start,
        <int32_t*>field_of(statistics.tied, cnp.NPY_INT32, stop) + start,
        <double*>field_of(statistics.confidence, cnp.NPY_DOUBLE, stop) + start,
        <double*>field_of(statistics.loss, cnp.NPY_DOUBLE, stop) + start,
        <double*>field_of(statistics.brier, cnp.NPY_DOUBLE, stop) + start,
    )
    cdef double* logs = NULL
    if logits and statistics.scores is not None:
        logs = <double*>field_of(statistics.scores, cnp.NPY_DOUBLE, stop * width) + start * width
    attach(&labels, statistics.true, stop)
    cdef cnp.ndarray scratch = np.empty(step * width)
    cdef void* terms = cnp.PyArray_DATA(scratch)
    with nogil:
        while row < stop and good:
            n = min(step, stop - row)
            true = read_labels(&labels, row, n)
            if labels.bad or not are_below(true, n, width):
                good = False
            elif narrow:
                good = summarise_tile(
                    <const float*>values, true, n, width, logits, clip, tolerance, squares,
                    <float*>terms, out, logs,
                )
            else:
                good = summarise_tile(
                    <const double*>values, true, n, width, logits, clip, tolerance, squares,
                    <double*>terms, out, logs,
                )
            row, values = row + n, values + n * width * (4 if narrow else 8)
            logs = logs + n * width if logs != NULL else logs
            out = Out(
                out.likeliest + n, out.higher + n, out.tied + n, out.confidence + n, out.loss + n,
                out.brier + n,
            )
    if not good:
        raise BadRows

"""Metrics of matrices in which each row is ranked by itself, as a query is."""

import math
from typing import Any

import numpy as np

from fastmetrics._accumulators.queries import relevance
from fastmetrics._inputs import errors
from fastmetrics._inputs.containers import is_sparse, to_array
from fastmetrics._inputs.numbers import as_numbers, as_scores, as_weights, count_rows
from fastmetrics._inputs.options import check_count, check_flag, check_range
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels import by_query, group_sums
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._kernels.status import BadRows

_CACHED = 1 << 16  # values


def _matrix(data: Any, name: str, read: Any) -> Array:
    if (array := to_array(data, name)).ndim != 2:
        raise ValueError(
            f"{name} must be a matrix with a row for each query, but has shape {array.shape}; "
            "for queries of different lengths, call evaluate with query="
        )
    matrix: Array = read(array, name, matrix=True).reshape(array.shape)
    return matrix


def _flattened(matrix: Array) -> Array:
    """Put rows end to end. NumPy would copy short ones a row at a time."""
    if matrix.flags.c_contiguous or matrix.shape[1] > 8:
        return matrix.reshape(-1)
    return np.stack(list(matrix.T), axis=1, out=np.empty(matrix.shape, matrix.dtype)).reshape(-1)


def _mean(
    formula: str,
    y_true: Any,
    y_score: Any,
    sample_weight: Any,
    undefined: float = 0,
    k: int | None = None,
    ignore_ties: bool = False,
) -> float:
    """Average a formula of `ranked.pxd` over the rows, with a value for where it is undefined."""
    check_flag("ignore_ties", ignore_ties)
    measure = formula, 0 if k is None else min(check_count("k", k, 1), 2**53)
    true = _matrix(y_true.toarray() if is_sparse(y_true) else y_true, "y_true", as_numbers)
    scores = _matrix(y_score, "y_score", as_scores)
    weights = as_weights(sample_weight, count_rows("y_true", true, "y_score", scores))
    if true.shape != scores.shape:
        raise ValueError(f"y_true has shape {true.shape}, but y_score has shape {scores.shape}")
    check_pairing(("y_true", "y_score", "sample_weight"), y_true, y_score, sample_weight)
    n_rows, width = true.shape
    if width < 2 and formula != "label_precision":
        raise ValueError("y_true has one column, which leaves nothing to rank")
    rule = {"dcg": errors.finite, "ndcg": relevance}.get(formula, errors.indicator)
    job = by_query.Job.of([measure], width)
    job = job._replace(averages_ties=not ignore_ties, signed_gains=formula == "dcg")
    step = n_rows if true.flags.c_contiguous and scores.flags.c_contiguous else _CACHED // width + 1

    def of_stretch(i: int) -> Array:
        gains, own = (_flattened(side[i * step : (i + 1) * step]) for side in (true, scores))
        if rule is errors.indicator and not by_query.are_indicators(gains):
            raise BadRows
        offsets = np.arange(0, len(own) + 1, width, dtype=np.int64)
        found: Array = by_query.measure_runs(job, gains, own, offsets)[0]
        return found

    try:
        values = np.concatenate(map_tasks(of_stretch, -(-n_rows // step)))
        total = n_rows if weights is None else group_sums.sum_weights(weights, None).item()
    except BadRows:
        suspects = {"y_true": (true, rule), "y_score": (scores, errors.finite)}
        raise errors.find_bad_row(**suspects, sample_weight=(weights, errors.weight)) from None
    errors.check_total_weight(total)
    np.copyto(values, undefined, where=values != values)
    shares = None if weights is None else weights / np.float64(total)
    return float(values.mean() if shares is None else (values * shares).sum())


def dcg_score(
    y_true: Any,
    y_score: Any,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: Any = None,
    ignore_ties: bool = False,
) -> float:
    """Compute the discounted cumulative gain: the sum of each relevance over log(1 + its place).

    Parameters
    ----------
    y_true, y_score : array-like
        Matrices with a row for each query: the relevance of each item, and its score.
    k : int, optional
        Count only the first k places.
    log_base : float
        The base of the logarithm.
    sample_weight : array-like, optional
        A non-negative weight for each row.
    ignore_ties : bool
        Let the later of two tied columns rank higher, in place of the mean over their orders.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.dcg_score([[3, 0, 2]], [[0.9, 0.5, 0.1]])
    4.0
    """
    scale = math.log2(check_range("log_base", log_base, math.ulp(0), 1e308))
    return scale * _mean("dcg", y_true, y_score, sample_weight, 0, k, ignore_ties)


def ndcg_score(
    y_true: Any,
    y_score: Any,
    *,
    k: int | None = None,
    sample_weight: Any = None,
    ignore_ties: bool = False,
) -> float:
    """Compute the discounted cumulative gain as a share of the best order's.

    A row with nothing relevant counts as 0 here, whereas the metric "ndcg" leaves it out.

    Parameters
    ----------
    y_true, y_score, k, sample_weight, ignore_ties
        As for `dcg_score`. No relevance may be negative.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.ndcg_score([[0, 0, 1]], [[0.9, 0.5, 0.1]])
    0.5
    """
    return _mean("ndcg", y_true, y_score, sample_weight, 0, k, ignore_ties)


def coverage_error(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Compute how many of the top labels it takes, on average, to include all the true ones.

    Parameters
    ----------
    y_true : array-like
        A multilabel matrix of 0 and 1. A row with no true label takes 0.
    y_score : array-like
        A score for each label. Tied labels all take the last of their places.
    sample_weight : array-like, optional
        A non-negative weight for each row.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.coverage_error([[1, 0, 0], [0, 1, 1]], [[3, 2, 1], [3, 2, 1]])
    2.0
    """
    return _mean("coverage", y_true, y_score, sample_weight, k=1)  # which spares the sort


def label_ranking_loss(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Compute the share of pairs of a true and a false label in which the true one does not lead.

    Parameters
    ----------
    y_true, y_score, sample_weight
        As for `coverage_error`. A row with no such pair counts as 0.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.label_ranking_loss([[1, 0, 0], [0, 1, 1]], [[3, 2, 1], [3, 2, 1]])
    0.5
    """
    return _mean("misordered", y_true, y_score, sample_weight)


def label_ranking_average_precision_score(
    y_true: Any, y_score: Any, *, sample_weight: Any = None
) -> float:
    """Compute the mean, over each row's true labels, of the precision down to that label.

    Parameters
    ----------
    y_true, y_score, sample_weight
        As for `coverage_error`. A row with no true label counts as 1.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> fm.label_ranking_average_precision_score([[1, 0], [0, 1]], [[2, 1], [2, 1]])
    0.75
    """
    return _mean("label_precision", y_true, y_score, sample_weight, undefined=1)

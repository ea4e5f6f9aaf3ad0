"""How well estimates follow the truth, whatever their scale: in value, or in order."""

from dataclasses import replace

import numpy as np

from fastmetrics._accumulators.base import Rows
from fastmetrics._accumulators.classes import sum_by
from fastmetrics._accumulators.comoments import COMOMENTS
from fastmetrics._accumulators.pairs import LeftOutPairs, PairedRows, Pairs
from fastmetrics._inputs.numbering import regrouped
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import N_BUCKETS, Array, Codes, Floats
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._metrics.arithmetic import only_if
from fastmetrics._metrics.metric import SIGNED, Metric
from fastmetrics._metrics.recipes import Recipe, function_of_sums, rank_statistic

_ROUNDING = 1e-12  # what subtraction may leave of a sum, as a share of it


def pearson(comoments: Array) -> Floats:
    """Return the correlation of each group, which is undefined if a column is constant."""
    first, second = (comoments["moments"][name]["squares"]["sum"] for name in COMOMENTS.inputs)
    found: Floats = only_if((first > 0) & (second > 0), comoments["correlation"])
    return found


def _normalised(pairs: Pairs) -> PairedRows:
    """Return the rows with weights of at most 1, so that no product of two overflows."""
    rows = pairs.rows
    if rows.weights is None:
        return rows
    return rows._replace(weights=np.ldexp(rows.weights, -np.frexp(rows.weights.max())[1]))


def spearman(pairs: Pairs) -> Floats:
    """Return the correlation of the ranks, in which tied rows share their mean rank."""
    if not pairs.n_rows:
        return np.full(pairs.n_groups, np.nan)
    truth, prediction, weights, codes = _normalised(pairs)

    def ranks_of(side: int) -> Floats:
        return grouped.order_by_group((truth, prediction)[side], codes).centred_ranks(weights)

    columns = dict(zip(COMOMENTS.inputs, map_tasks(ranks_of, 2), strict=True))
    return pearson(COMOMENTS.summarise(Rows(columns, len(truth), weights, codes)))


def normalized_gini(pairs: Pairs | LeftOutPairs) -> Floats:
    """Return the covariance of the truth with the estimate's rank, over that with its own rank.

    Each is proportional to the area between the diagonal and the Lorenz curve of that order.
    """
    held = pairs.by_bucket if isinstance(pairs, LeftOutPairs) else pairs
    if not held.n_rows:
        return np.full(held.n_groups, np.nan)
    rows = _normalised(held)
    find = _covariance_without_each_bucket if isinstance(pairs, LeftOutPairs) else _covariance
    best, own = find(rows, rows.truth), find(rows, rows.prediction)
    found: Floats = only_if(best > 0, (own / best).clip(-1, 1))
    return found


def _sums(values: Floats, codes: Codes | None) -> Floats:
    if codes is None:
        return np.array([values.sum()])
    return sum_by(grouped.groups_of(codes), values, codes.n_groups)


def _deviations(rows: PairedRows, codes: Codes | None) -> tuple[Floats, Floats]:
    """Return each row's weight, and that times its truth's distance from its group's mean."""
    weights = np.ones(len(rows.truth)) if rows.weights is None else rows.weights
    truth = np.ldexp(rows.truth, -np.frexp(np.abs(rows.truth).max())[1])
    means = np.nan_to_num(_sums(weights * truth, codes) / _sums(weights, codes))
    return weights, weights * (truth - grouped.spread(means, codes, len(truth)))


def _covariance(rows: PairedRows, values: Floats) -> Floats:
    """Return the sum over all pairs of rows i, j of w_i w_j y_i sign(value_i - value_j)."""
    ranks = grouped.order_by_group(values, rows.codes).centred_ranks(rows.weights)
    return _sums(_deviations(rows, rows.codes)[1] * ranks, rows.codes)


def _covariance_without_each_bucket(rows: PairedRows, values: Floats) -> Floats:
    """Take off the pairs whose i or j is in a bucket, and put back those that had both there."""
    cells = rows.codes
    assert cells is not None
    codes = regrouped(cells, np.arange(cells.n_groups) // N_BUCKETS, cells.n_groups // N_BUCKETS)
    (weights, deviations), order = _deviations(rows, codes), grouped.order_by_group(values, codes)
    as_first = _sums(deviations * order.centred_ranks(rows.weights), cells)
    as_second = -_sums(weights * order.centred_ranks(deviations), cells)
    within = grouped.order_by_group(values, cells).centred_ranks(rows.weights)
    total = as_first.reshape(-1, N_BUCKETS).sum(axis=1).repeat(N_BUCKETS)
    left = total - as_first - as_second + _sums(deviations * within, cells)
    return np.where(np.abs(left) > _ROUNDING * np.abs(total), left, 0)


def _metric(name: str, summary: str, recipe: Recipe) -> Metric:
    recipe = replace(recipe, undefined_if="a column is constant")
    return Metric(name, summary, "higher", SIGNED, recipe)


_OF_GINI = "the Gini coefficient of the truth in the estimate's order, over that in its own"

METRICS = [
    _metric("pearson", "the linear correlation", function_of_sums(pearson, COMOMENTS)),
    _metric("spearman", "the correlation of the ranks", rank_statistic(spearman, False)),
    _metric("normalized_gini", _OF_GINI, rank_statistic(normalized_gini, True)),
]

"""The metrics of search and recommendation: weighted means over queries."""

from functools import partial

from fastmetrics._accumulators.queries import QueryMean, QuerySums
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics.entry import POSITIVE_INTEGER, UNIT, Metric, Recipe


def _divide(sums: QuerySums) -> Floats:
    return sums.within[:, 0] / sums.within[:, 1]


def _metric(name: str, formula: str, summary: str) -> Metric:
    """Take the mean of a formula of `ranked.pxd`, with a cut if the name has one."""

    def recipe(k: int) -> Recipe:
        return Recipe((QueryMean(formula, k),), _divide, trials=lambda sums: [sums.within[:, 1]])

    entry = partial(Metric, name, summary, "higher", UNIT)
    return entry(recipe, POSITIVE_INTEGER) if "@" in name else entry(recipe(0))


METRICS = [
    _metric("ndcg", "ndcg", "the relevance over log2(1 + place), as a share of the best order's"),
    _metric("ndcg@10", "ndcg", "`ndcg` of so many top items"),
    _metric("map", "average_precision", "the mean of the precision at each relevant item"),
    _metric("map@10", "average_precision", "`map` of the top k, over min(k, relevant items)"),
    _metric("mrr", "reciprocal_rank", "1 over the place of the first relevant item"),
    _metric("mrr@10", "reciprocal_rank", "`mrr`, or 0 past so many items"),
    _metric("precision@5", "precision", "the relevant items among the top k, over k"),
    _metric("recall@5", "recall", "the share of the relevant items that are in the top k"),
    _metric("hit_rate@5", "hit_rate", "whether any of the top k is relevant"),
    _metric("query_auc", "area", "the chance that a relevant item outscores another of its query"),
]

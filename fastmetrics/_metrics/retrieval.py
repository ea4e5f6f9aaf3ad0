"""The metrics of search and recommendation: weighted means over queries."""

from functools import partial

from fastmetrics._accumulators.queries import QUERY_COUNTS
from fastmetrics._metrics.metric import FROM_ZERO, POSITIVE_INTEGER, Metric, share
from fastmetrics._metrics.recipes import description, query_mean


def _metric(name: str, measure: str, summary: str) -> Metric:
    """Take the mean of a formula of `ranked.pxd`, with a cut if the name has one."""
    if "@" in name:
        return share(name, summary, partial(query_mean, measure), POSITIVE_INTEGER)
    return share(name, summary, query_mean(measure))


def _count(name: str, summary: str, column: int) -> Metric:
    recipe = description(lambda sums: sums.within[:, column], QUERY_COUNTS, is_count=True)
    return Metric(name, summary, "none", FROM_ZERO, recipe)


COUNTS = [
    _count("n_queries", "the number of queries", 0),
    _count("n_empty_queries", "the number of queries with nothing relevant", 1),
]
METRICS = [
    _metric("ndcg", "ndcg", "the relevance over log2(1 + place), as a share of the best order's"),
    _metric("ndcg@10", "ndcg", "`ndcg` of the top k items"),
    _metric("map", "average_precision", "the mean of the precision at each relevant item"),
    _metric("map@10", "average_precision", "`map` of the top k, over min(k, relevant items)"),
    _metric("mrr", "reciprocal_rank", "1 over the place of the first relevant item"),
    _metric("mrr@10", "reciprocal_rank", "`mrr`, or 0 past the top k items"),
    _metric("precision@5", "precision", "the relevant items among the top k, over k"),
    _metric("recall@5", "recall", "the share of the relevant items that are in the top k"),
    _metric("hit_rate@5", "hit_rate", "whether any of the top k is relevant"),
    _metric("query_auc", "area", "the chance that a relevant item outscores another of its query"),
]

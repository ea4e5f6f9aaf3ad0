"""The accumulators of queries. Each query is measured whole, and then only its values are added."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.classes import sum_by
from fastmetrics._accumulators.squares import cannot_overflow
from fastmetrics._accumulators.stored import (
    Arrays,
    Header,
    Totals,
    are_integers,
    at_most,
    require,
    stored_array,
)
from fastmetrics._inputs import errors
from fastmetrics._inputs.numbering import joint_codes, number_integers
from fastmetrics._kernels import by_query, grouped
from fastmetrics._kernels.by_query import Measure
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.status import BadRows


class QueryValues(NamedTuple):
    """Each query's measures, weight, group and any bucket."""

    values: dict[Measure, Floats]
    weights: Floats
    groups: Array
    buckets: Array | None


class Ranked(NamedTuple):
    """The queries within each group, and the whole ones too if groups cut some apart."""

    within: QueryValues
    whole: QueryValues | None = None


def relevance(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse what cannot be a gain."""
    yield from errors.finite(values)
    yield values < 0, "a negative relevance ({})"


def retrieval_score(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse NaN and +inf. An item whose score is -inf was not retrieved."""
    for mask, cause in errors.finite(values):
        yield mask & (values != -np.inf), cause


def rank_queries(
    rows: Rows, measures: Sequence[Measure], queries: Codes, sizes: Array, groups: Codes | None
) -> Ranked:
    """Measure each query, given the query of each row and the rows of each query."""

    def measured(codes: Codes, sizes: Array) -> dict[Measure, Floats]:
        try:
            table = by_query.measure_queries(measures, rows.truth, rows.model, codes, sizes)
        except BadRows:
            suspects = {"y_true": (rows.truth, relevance), "y_score": (rows.model, retrieval_score)}
            raise errors.find_bad_row(**suspects) from None
        return dict(zip(measures, table, strict=True))

    weights = np.ones(len(sizes)) if rows.weights is None else _weights(rows.weights, queries)
    buckets = None if rows.buckets is None else _buckets(rows.buckets, queries)
    whole = QueryValues(measured(queries, sizes), weights, np.zeros(len(sizes), np.int64), buckets)
    if groups is None:
        return Ranked(whole)
    pairs, codes, part_sizes = number_integers(joint_codes(queries, groups), len(rows.truth))
    query, group = np.divmod(pairs, groups.n_groups)
    if len(pairs) == len(sizes):
        return Ranked(whole._replace(groups=group))
    buckets = None if buckets is None else buckets.take(query)
    return Ranked(
        QueryValues(measured(codes, part_sizes), weights.take(query), group, buckets), whole
    )


def _first_to_differ(values: Array, queries: Codes) -> tuple[int, Any]:
    """Return the first row whose value is not that of its query's first, and that value."""
    codes = grouped.write_codes(queries, np.empty(len(values), np.int64))
    usual = values[np.unique(codes, return_index=True)[1]].take(codes)
    row = int(np.argmax(values != usual))
    return row, usual[row]


def _weights(weights: Array, queries: Codes) -> Floats:
    if (each := by_query.one_value_each(weights, queries)) is not None:
        return each
    row, usual = _first_to_differ(weights, queries)
    cause = f"a weight ({weights[row]}) other than that of its query's first row ({usual})"
    raise errors.RowError("sample_weight", cause, row)


def _buckets(buckets: Array, queries: Codes) -> Array:
    if (each := by_query.one_value_each(buckets, queries)) is not None:
        return each.astype(np.int64)
    cause = "another unit than its query's first row; resample by the query or something coarser,"
    raise errors.RowError("resample", cause, _first_to_differ(buckets, queries)[0])


class QuerySums(NamedTuple):
    """Two sums for each group. `whole` has those over all rows, if groups cut a query apart."""

    within: Floats
    whole: Floats | None = None

    @property
    def total(self) -> Floats:
        """The sums over whole queries."""
        total: Floats = self.within.sum(axis=0) if self.whole is None else self.whole
        return total


@dataclass(frozen=True)
class QueryMean(Accumulator[QuerySums]):
    """The weighted sum of a formula of `ranked.pxd`, and the weight for which it is defined."""

    formula: str
    k: int = 0
    n_buckets: int = 1  # with more, each group has its two sums for each

    @property
    def name(self) -> str:
        return f"query_{self.formula}" + f"@{self.k}" * bool(self.k)

    def summarise(self, rows: Rows, codes: Codes | None) -> QuerySums:
        def sums(queries: QueryValues, n_groups: int) -> Floats:
            terms = self._terms(queries.values[self.formula, self.k], queries.weights)
            if (n_cells := n_groups * self.n_buckets) == 1:
                return np.array([[term.sum() for term in terms]], np.float64)
            cells = queries.groups * self.n_buckets + (queries.buckets if self.n_buckets > 1 else 0)
            return np.column_stack([sum_by(cells, x, n_cells) for x in terms]).reshape(n_groups, -1)

        within, whole = rows.digest
        return QuerySums(sums(within, codes.n_groups if codes else 1), whole and sums(whole, 1)[0])

    def _terms(self, values: Floats, weights: Floats) -> tuple[Array, Array]:
        weights = weights * (values == values)
        return np.nan_to_num(values) * weights, weights

    def combine(self, parts: Parts[QuerySums], n_groups: int) -> QuerySums:
        within = np.zeros((n_groups, 2 * self.n_buckets))
        whole = sum((sums.total for sums, _ in parts), np.zeros(2 * self.n_buckets))
        if n_groups == 1:
            return QuerySums(whole[np.newaxis])
        for sums, mapping in parts:
            if sums.whole is not None and len(np.unique(mapping)) < len(mapping):
                raise ValueError(
                    "some queries have rows in several segments, so their segments do not add up; "
                    "evaluate again by the coarser columns"
                )
            np.add.at(within, mapping, sums.within)
        return QuerySums(within, None if all(s.whole is None for s, _ in parts) else whole)

    def form(self, value: QuerySums) -> Hashable:
        return cannot_overflow(value.within) or None

    def to_arrays(self, value: QuerySums) -> tuple[Header, Arrays]:
        return {}, {"within": value.within} | (
            {} if value.whole is None else {"whole": value.whole}
        )

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> QuerySums:
        within = stored_array(arrays, "within", "f8", n_groups, 2 * self.n_buckets)
        whole = stored_array(arrays, "whole", "f8", within.shape[1]) if len(arrays) > 1 else None
        sums = QuerySums(within, whole)
        require((within >= 0).all() and (sums.total >= 0).all(), "sums")
        return sums

    def check(self, value: QuerySums, totals: Totals) -> None:
        require(at_most(value.within[:, 1], totals.weight), "sums")
        for sums in (value.within, value.total.reshape(-1, 2)):
            require(at_most(sums[:, 0], sums[:, 1]), "sums")  # each measure is at most 1


@dataclass(frozen=True)
class QueryCounts(QueryMean):
    """The number of queries, and of those in which nothing is relevant."""

    formula: str = "relevant"
    k: int = 1  # so that it makes no others sort
    name = "query_counts"

    def _terms(self, values: Floats, weights: Floats) -> tuple[Array, Array]:
        return np.ones(len(values)), values == 0

    def check(self, value: QuerySums, totals: Totals) -> None:
        n_queries, n_empty = value.within.T
        require(
            are_integers(value.within) and ((n_queries > 0) | (totals.weight == 0)).all(), "counts"
        )
        require(((n_empty <= n_queries) & (n_queries <= totals.sizes)).all(), "counts")


QUERY_COUNTS = QueryCounts()


def measures_for(accumulators: Sequence[Accumulator[Any]]) -> list[Measure]:
    """Return what the kernel must find for these."""
    inner = (accumulator.unbucketed for accumulator in accumulators)
    return [(a.formula, a.k) for a in inner if isinstance(a, QueryMean)]

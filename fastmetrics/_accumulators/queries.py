"""The accumulators of queries. Each query is measured by itself, and only its values are added."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.base import Accumulator, Parts, Rows
from fastmetrics._accumulators.classes import sum_by
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs import errors
from fastmetrics._inputs.groups import Grouping, crossed
from fastmetrics._kernels import by_query, grouped
from fastmetrics._kernels.by_query import Lists, Measure
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.status import BadRows


class QueryValues(NamedTuple):
    """Each query's measures, weight, group and any bucket."""

    values: dict[Measure, Floats]
    weights: Floats
    groups: Array
    buckets: Array | None


class Wanted(NamedTuple):
    """What the kernel must find, and whether a query with nothing relevant then counts as 0."""

    measures: Sequence[Measure]
    counts_empty: bool

    @classmethod
    def of(cls, accumulators: Iterable[Accumulator[Any]], empty_queries: str) -> "Wanted":
        """Serve some accumulators, among which is `QUERY_COUNTS`."""
        measures = [(a.formula, a.k) for a in accumulators if isinstance(a, QueryMean)]
        return cls(measures, empty_queries == "zero")

    def by_measure(self, table: Floats) -> dict[Measure, Floats]:
        """Name the rows of the kernel's table."""
        values = dict(zip(self.measures, table, strict=True))
        if self.counts_empty:
            table[:, values[QUERY_COUNTS.formula, QUERY_COUNTS.k] == 0] = 0
        return values


def relevance(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse what cannot be a gain."""
    yield from errors.finite(values)
    yield values < 0, "a negative relevance ({})"


def retrieval_score(values: Array) -> Iterator[tuple[Array, str]]:
    """Refuse NaN and +inf. An item whose score is -inf was not retrieved."""
    for mask, cause in errors.finite(values):
        yield mask & (values != -np.inf), cause


class RankedQueries:
    """The input of these accumulators: the measures of each query of a batch that has all rows."""

    def __init__(self, rows: Rows, queries: Grouping, wanted: Wanted) -> None:
        codes = queries.codes
        assert codes is not None
        self._columns, self._codes, self._wanted = rows.columns, codes, wanted
        self._last: tuple[Codes, QueryValues] | None = None
        n_queries = len(queries.sizes)
        weights = np.ones(n_queries) if rows.weights is None else _weights(rows.weights, codes)
        buckets = None if rows.buckets is None else _buckets(rows.buckets, self._codes)
        values = self._measured(self._codes, queries.sizes)
        self.unsplit = QueryValues(values, weights, np.zeros(n_queries, np.int64), buckets)

    def within(self, groups: Codes | None) -> QueryValues:
        """Return the values of each query in each group. A group may hold only part of a query."""
        if groups is None:
            return self.unsplit
        if self._last is None or self._last[0] is not groups:
            self._last = groups, self._split(groups)
        return self._last[1]

    def _split(self, groups: Codes) -> QueryValues:
        pairs, codes, sizes = crossed(self._codes, groups)
        (query, group), (_, weights, _, buckets) = pairs.columns, self.unsplit
        if codes is None or pairs.size == len(weights):
            return self.unsplit._replace(groups=group)
        buckets = None if buckets is None else buckets.take(query)
        return QueryValues(self._measured(codes, sizes), weights.take(query), group, buckets)

    def _measured(self, codes: Codes, sizes: Array) -> dict[Measure, Floats]:
        truth, scores = self._columns["truth"], self._columns["prediction"]
        try:
            table = by_query.measure_queries(self._wanted.measures, truth, scores, codes, sizes)
        except BadRows:
            suspects = {"y_true": (truth, relevance), "y_score": (scores, retrieval_score)}
            raise errors.find_bad_row(**suspects) from None
        return self._wanted.by_measure(table)


class RankedLists:
    """Does as `RankedQueries` where each row is a query, so that no group can split one."""

    def __init__(self, rows: Rows, relevant: Lists, ranked: Lists, wanted: Wanted) -> None:
        values = wanted.by_measure(by_query.measure_lists(wanted.measures, relevant, ranked))
        weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights.astype(np.float64)
        self.unsplit = QueryValues(values, weights, np.zeros(rows.n_rows, np.int64), rows.buckets)

    def within(self, groups: Codes | None) -> QueryValues:
        """Return the values of each query, with its group."""
        if groups is None:
            return self.unsplit
        places = np.empty(len(groups.array), np.int64)
        return self.unsplit._replace(groups=grouped.write_codes(groups, places))


def _first_to_differ(values: Array, queries: Codes) -> tuple[int, Any]:
    """Return the first row whose value is not that of its query's first, and that value."""
    codes = grouped.groups_of(queries)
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
    """Two sums for each group. `unsplit` has those over all rows, if groups split a query."""

    within: Floats
    unsplit: Floats | None = None

    @property
    def total(self) -> Floats:
        """The sums over the queries as they were before any split."""
        total: Floats = self.within.sum(axis=0) if self.unsplit is None else self.unsplit
        return total


@dataclass(frozen=True)
class QueryMean(Accumulator[QuerySums], saved_as="query_mean", parameters=("formula", "k")):
    """The weighted sum of a formula of `ranked.pxd`, and the weight for which it is defined."""

    formula: str
    k: int = 0
    n_buckets: int = 1  # with more, each group has its two sums for each
    inputs = ("queries",)

    @property
    def name(self) -> str:
        return f"query_{self.formula}" + (f"@{self.k}" if self.k else "")

    def summarise(self, rows: Rows) -> QuerySums:
        def sums(queries: QueryValues, n_groups: int) -> Floats:
            terms = self._terms(queries.values[self.formula, self.k], queries.weights)
            if (n_cells := n_groups * self.n_buckets) == 1:
                return np.array([[term.sum() for term in terms]], np.float64)
            cells = queries.groups * self.n_buckets + (queries.buckets if self.n_buckets > 1 else 0)
            return np.column_stack([sum_by(cells, x, n_cells) for x in terms]).reshape(n_groups, -1)

        (ranked,) = self.read(rows)
        within = ranked.within(rows.codes)
        are_split = len(within.weights) > len(ranked.unsplit.weights)
        unsplit = sums(ranked.unsplit, 1)[0] if are_split else None
        return QuerySums(sums(within, rows.n_groups), unsplit)

    def _terms(self, values: Floats, weights: Floats) -> tuple[Array, Array]:
        weights = weights * (values == values)
        return np.fmax(values, 0) * weights, weights  # no measure is negative

    def combine(self, parts: Parts[QuerySums], n_groups: int) -> QuerySums:
        within = np.zeros((n_groups, 2 * self.n_buckets))
        unsplit = sum((sums.total for sums, _ in parts), np.zeros(2 * self.n_buckets))
        if n_groups == 1:
            return QuerySums(unsplit[np.newaxis])
        for sums, mapping in parts:
            if sums.unsplit is not None and len(np.unique(mapping)) < len(mapping):
                raise ValueError(
                    "some queries have rows in several segments, so their segments do not add up; "
                    "evaluate again by the coarser columns"
                )
            np.add.at(within, mapping, sums.within)
        return QuerySums(within, None if all(s.unsplit is None for s, _ in parts) else unsplit)

    def to_arrays(self, value: QuerySums) -> tuple[Header, Arrays]:
        unsplit = {} if value.unsplit is None else {"whole": value.unsplit}
        return {}, {"within": value.within, **unsplit}

    def from_arrays(self, header: Header, arrays: Arrays, n_groups: int) -> QuerySums:
        within = stored.read_array(arrays, "within", "f8", n_groups, 2 * self.n_buckets)
        unsplit = stored.read_optional(arrays, "whole", "f8", len(within.T))
        sums = QuerySums(within, unsplit)
        require((within >= 0).all() and (sums.total >= 0).all(), "sums")
        return sums

    def check(self, value: QuerySums, totals: Totals) -> None:
        require(stored.at_most(value.within[:, 1], totals.weight), "sums")
        for sums in (value.within, value.total.reshape(-1, 2)):
            require(stored.at_most(sums[:, 0], sums[:, 1]), "sums")  # each measure is at most 1


@dataclass(frozen=True)
class QueryCounts(QueryMean, saved_as="query_counts"):
    """The number of queries, and of those in which nothing is relevant."""

    formula: str = "relevant"
    k: int = 1  # so that it makes no others sort
    name = "query_counts"

    def _terms(self, values: Floats, weights: Floats) -> tuple[Array, Array]:
        return np.ones(len(values)), values == 0

    def check(self, value: QuerySums, totals: Totals) -> None:
        n_queries, n_empty = value.within.T
        require(stored.are_integers(value.within) and n_queries[totals.weight > 0].all(), "counts")
        require(((n_empty <= n_queries) & (n_queries <= totals.sizes)).all(), "counts")


QUERY_COUNTS = QueryCounts()

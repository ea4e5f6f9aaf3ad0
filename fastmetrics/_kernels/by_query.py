"""Drives the kernels of queries across threads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics._kernels import counting, group_sums, grouped, queries
from fastmetrics._kernels.layout import Array, Codes, Floats
from fastmetrics._kernels.pieces import map_pieces, map_rows, pieces_by_thread, split_rows
from fastmetrics._kernels.pool import share

Measure: TypeAlias = tuple[str, int]
"""A formula of `ranked.pxd`, and how many places count, where 0 means all."""

_ROW_COST = 8  # in simple rows


class Job(NamedTuple):
    """What to measure, and how much room that takes."""

    measures: Sequence[Measure]
    longest: int  # of the queries
    depth: int  # the places that any measure looks at
    discounts: Floats
    averages_ties: bool = True  # or else the later of two rows ranks higher
    signed_gains: bool = False
    allows_unretrieved: bool = False  # a score of -inf, whose item has no place in the ranking

    @classmethod
    def of(cls, measures: Sequence[Measure], longest: int) -> "Job":
        """Plan for queries of at most this length."""
        depth = min(longest, max(k or longest for _, k in measures))
        return cls(measures, longest, depth, queries.discounts(depth))


class Lists(NamedTuple):
    """A list of int64 ids for each query, end to end. The first offset need not be 0."""

    items: Array
    offsets: Array


def measure_lists(measures: Sequence[Measure], relevant: Lists, ranked: Lists) -> Floats:
    """Return each measure of each query, given its relevant items and those that were ranked."""
    longest = max(1, *(int(np.diff(own.offsets).max()) for own in (relevant, ranked)))
    job, values = Job.of(measures, longest), np.empty((len(measures), len(ranked.offsets) - 1))
    edges = split_rows(values.shape[1], _ROW_COST * job.depth)

    def work(pieces: Iterator[int]) -> None:
        ranker = queries.Ranker(job, values)
        for piece in pieces:
            ranker.measure_lists(relevant, ranked, edges[piece], edges[piece + 1])

    share(work, len(edges) - 1)
    return values


def measure_runs(job: Job, relevance: Array, scores: Array, offsets: Array) -> Floats:
    """Return each measure of each query, whose rows lie between two offsets."""
    values = np.empty((len(job.measures), len(offsets) - 1))
    edges = np.searchsorted(offsets, split_rows(len(scores), _ROW_COST)).tolist()

    def work(pieces: Iterator[int]) -> None:
        ranker = queries.Ranker(job, values)
        for piece in pieces:
            ranker.measure_runs(relevance, scores, offsets, edges[piece], edges[piece + 1])

    share(work, len(edges) - 1)
    return values


def measure_queries(
    measures: Sequence[Measure], relevance: Array, scores: Array, codes: Codes, sizes: Array
) -> Floats:
    """Return each measure of each query, whose rows may lie anywhere. All have some."""
    job = Job.of(measures, int(sizes.max()))._replace(allows_unretrieved=True)
    values = np.empty((len(measures), len(sizes)))
    if (runs := find_runs(codes)) is not None:
        offsets, order = runs
        values[:, order] = measure_runs(job, relevance, scores, offsets)
        return values
    no_labels = np.broadcast_to(False, len(scores))
    ranges = grouped.partition(no_labels, scores, relevance, codes, allows_unretrieved=True)
    offsets = grouped.offsets_of(sizes)
    share(
        lambda tasks: queries.Ranker(job, values).measure_ranges(ranges, offsets, tasks),
        ranges.n_ranges,
    )
    return values


def find_runs(codes: Codes) -> tuple[Array, Array] | None:
    """Return the offsets of the runs of rows and the group of each, if no group is interrupted."""
    n_rows = len(codes.array)
    pieces = map_pieces(queries.find_runs, n_rows, pieces_by_thread(n_rows), codes)
    found = [piece for piece in pieces if piece is not None]
    if len(found) < len(pieces) or sum(map(len, found)) != codes.n_groups:
        return None
    starts = np.concatenate(found)
    groups = grouped.groups_of(codes._replace(array=codes.array[starts]))
    return np.append(starts, n_rows), groups


def are_indicators(values: Array) -> bool:
    """Say whether all are 0 or 1."""
    return None not in map_rows(counting.count_binary, len(values), values, values, None)


def one_value_each(values: Array, codes: Codes) -> Floats | None:
    """Return the value that all rows of each query have, or None if some differ."""
    size = 16 * codes.n_groups
    tables = group_sums.fill_tables(queries.extremes, len(values), size, values, codes, exact=True)
    least: Floats = np.min([table[:, 0] for table in tables], axis=0)
    most = np.max([table[:, 1] for table in tables], axis=0)
    return least if np.array_equal(least, most) else None

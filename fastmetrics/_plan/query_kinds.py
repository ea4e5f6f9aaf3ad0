"""The kinds of input of search and recommendation: scored items, and ranked lists."""

import math
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from fastmetrics._accumulators.base import Inputs, Rows
from fastmetrics._accumulators.queries import QUERY_COUNTS, RankedLists, RankedQueries, Wanted
from fastmetrics._inputs.errors import warn_of_unused
from fastmetrics._io.batches import Batch
from fastmetrics._io.item_lists import with_shared_ids
from fastmetrics._io.joining import joined_batches
from fastmetrics._io.request import DROP_ADVICE, Column, ColumnData, Role
from fastmetrics._plan import query_warnings
from fastmetrics._plan.kind import NO_THRESHOLD, Kind

if TYPE_CHECKING:
    from fastmetrics._plan.plan import Plan


class Retrieval(Kind):
    """What both share. Each query is measured by itself, and only sums over queries are kept."""

    accumulator, always = QUERY_COUNTS, (QUERY_COUNTS,)
    default_metrics = "ndcg", "ndcg@10", "map", "mrr"
    accepts = ("empty_queries",)
    refusals: ClassVar = NO_THRESHOLD | {
        "max_bins": "max_bins does not apply with {}, which keeps no curves",
        "state": "an evaluation of queries keeps only sums, so it has no state",
        "plot": "--plot has nothing to draw for queries",
        "slices": "slices are sets of rows, so they cannot be found for queries",
    }


class ListsOfIds(Retrieval):
    """A row for each query, with a list of its relevant items and each model's ranked list."""

    name = keyword = "ranked"
    roles, variables = (Role.ITEMS, Role.RANKING), ()

    def warn_of_pos_label(self, pos_label: Any) -> None:
        if pos_label != 1:
            warn_of_unused("pos_label", pos_label, "with ranked=; the truth lists what is relevant")

    def remedy(self, plan: "Plan", column: str) -> str:
        if column == plan.truth_name:
            return (
                f"if nothing is relevant there, fill it with an empty list; or else {DROP_ADVICE}"
            )
        return super().remedy(plan, column)

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        rows = Rows(columns, batch.n_rows, weights, buckets=batch.buckets)
        relevant, ranked = with_shared_ids(columns["truth"], columns["prediction"])
        wanted = Wanted.of(plan.unbucketed, plan.empty_queries)
        return {"queries": RankedLists(rows, relevant, ranked, wanted)}


class RankedItems(Retrieval):
    """Scores with `query`: each query is ranked apart, and the truth is an item's relevance."""

    name, keyword = "query", "score"
    roles = Role.NUMBER, Role.SCORE

    def warn_of_pos_label(self, pos_label: Any) -> None:
        if pos_label != 1:
            reason = "with query=; an item is relevant if its truth is above 0"
            warn_of_unused("pos_label", pos_label, reason)

    def special_fills(self, column: Column) -> Collection[float]:
        return [-math.inf] if column.role is Role.SCORE else []  # not retrieved

    def remedy(self, plan: "Plan", column: str) -> str:
        if column in plan.model_names:
            return f"if such items were not retrieved, use fill to give {column!r} the score -inf"
        if column == plan.truth_name:
            return f"if such items are not relevant, use fill to give {column!r} the value 0"
        if Column(column, Role.KEY) not in plan.request.by:
            return DROP_ADVICE
        return (
            "if it describes the query, join it on last, so that every item of the query has it; "
            "a filler would put the items that were not retrieved in a segment of their own"
        )

    def doubts(self, plan: "Plan", given: ColumnData, filled: ColumnData) -> list[str]:
        found = query_warnings.of_filled_scores(given, filled, plan.fill)
        if plan.missing != "raise":
            truth = plan.models[0].columns["truth"]
            found += query_warnings.of_dropped_items(filled, truth, plan.request)
        return found

    def regroup(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        return joined_batches(batches)  # the rows of a query may lie in any of them

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        assert batch.queries is not None
        rows = Rows(columns, batch.n_rows, weights, buckets=batch.buckets)
        wanted = Wanted.of(plan.unbucketed, plan.empty_queries)
        return {**columns, "queries": RankedQueries(rows, batch.queries, wanted)}

"""Warnings for the ways of meeting missing values that flatter a ranking of queries."""

import math
from collections.abc import Mapping
from typing import Any

from fastmetrics._inputs.coded import Coded, encode_values
from fastmetrics._io.gaps import any_missing, kept_rows, missing_rows
from fastmetrics._io.request import Column, ColumnData, Request, Role


def of_filled_scores(given: ColumnData, filled: ColumnData, fill: Mapping[str, Any]) -> list[str]:
    """Warn of each finite number that has stood in for some missing scores."""
    changed = [c.name for c in given if c.role is Role.SCORE and filled[c] is not given[c]]
    return [
        f"fill gave the missing scores of {name!r} the value {fill[name]!r}, so those items are "
        "ranked as if they had been retrieved, and a model that returns nothing can score well; "
        "fill them with -inf, which means not retrieved"
        for name in changed
        if math.isfinite(fill[name])
    ]


def of_dropped_items(columns: ColumnData, truth: Column, request: Request) -> list[str]:
    """Warn if the rows to be dropped hold a relevant item, or one that a model has ranked."""
    in_no_query = any_missing([columns[Column(name, Role.KEY)] for name in request.query])
    droppable = [values for (name, _), values in columns.items() if request.drops(name)]
    if not droppable or not (dropped := any_missing(droppable) & ~in_no_query).any():
        return []
    if any(value != 0 for value in _known_values(columns[truth], dropped, truth.name)):
        return [
            "missing='drop' left out relevant items, so no model is charged for missing them; "
            "use fill instead, and give the score -inf to any item that was not retrieved"
        ]
    for (name, role), values in columns.items():
        if role is Role.SCORE and (dropped & ~missing_rows(values)).any():
            return [
                f"missing='drop' left out items that {name!r} has scored, which moves the others "
                f"up its ranking; use fill to give {truth.name!r} the value 0 where an item is not "
                "relevant, and a score the value -inf where it was not retrieved"
            ]
    return []


def _known_values(column: Any, rows: Any, name: str) -> list[Any]:
    """Return the distinct values in some rows, but for the missing ones."""
    if not len(known := kept_rows(column, rows & ~missing_rows(column))):
        return []
    coded: Coded = encode_values(known, name)
    return [coded.values[code] for code in set(coded.codes.tolist())]

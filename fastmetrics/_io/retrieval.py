"""Warnings for the ways of meeting missing values that flatter a ranking of queries."""

import math
from typing import Any

from fastmetrics._inputs.coded import Coded, encode_values
from fastmetrics._io.gaps import any_missing, missing_rows, rows_of
from fastmetrics._io.request import Request, Role


def of_filled_scores(column: str, value: float) -> list[str]:
    """Warn of a finite number that has stood in for some missing scores."""
    message = (
        f"fill gave the missing scores of {column!r} the value {value!r}, so those items are "
        "ranked as if they had been retrieved, and a model that returns nothing can score well; "
        "fill them with -inf, which means not retrieved"
    )
    return [message] * math.isfinite(value)


def of_dropped_items(columns: list[Any], request: Request) -> list[str]:
    """Warn if the rows to be dropped hold a relevant item, or one that a model has ranked."""
    names, first_key = [name for name, _ in request.columns], len(columns) - len(request.keys)
    in_no_query = any_missing(columns[first_key:][: request.n_queries])
    if not (dropped := any_missing(columns) & ~in_no_query).any():
        return []
    relevance = _known_values(columns[0], dropped, names[0])
    if any(value != 0 for value in relevance):
        return [
            "missing='drop' left out relevant items, so no model is charged for missing them; "
            "use fill instead, and give the score -inf to any item that was not retrieved"
        ]
    for column, (name, role) in zip(columns, request.columns, strict=True):
        if role is Role.SCORE and (dropped & ~missing_rows(column)).any():
            return [
                f"missing='drop' left out items that {name!r} has scored, which moves the others "
                f"up its ranking; use fill to give {names[0]!r} the value 0 where an item is not "
                "relevant, and a score the value -inf where it was not retrieved"
            ]
    return []


def _known_values(column: Any, rows: Any, name: str) -> list[Any]:
    """Return the distinct values in some rows, but for the missing ones."""
    if not len(known := rows_of(column, rows & ~missing_rows(column))):
        return []
    coded: Coded = encode_values(known, name)
    return [coded.values[code] for code in set(coded.codes.tolist())]

"""The arguments `missing` and `fill`, which say what a missing value in each column means."""

import math
from collections.abc import Collection, Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.keys import segment_name
from fastmetrics._inputs.options import check_choice
from fastmetrics._io.request import Role

if TYPE_CHECKING:
    from fastmetrics._plan.plan import Plan


def checked_missing(plan: "Plan", missing: str | Mapping[str, str]) -> str | dict[str, str]:
    """Require that a dict names only columns that are in use."""
    if isinstance(missing, str):
        return missing
    request = plan.request
    for name, choice in missing.items():
        if name not in request.names and name not in request.class_columns:
            in_use = listing(request.names)
            raise ValueError(f"missing names {name!r}, but the columns in use are {in_use}")
        check_choice(f"missing[{name!r}]", choice, ("raise", "drop"))
    return dict(missing)


def droppable(plan: "Plan") -> Collection[str] | None:
    """Return the columns whose missing values leave a row out, or None for all columns."""
    if isinstance(plan.missing, str):
        return None if plan.missing == "drop" else ()
    return [name for name, choice in plan.missing.items() if choice == "drop"]


def checked_fill(plan: "Plan", name: str, value: Any) -> Any:
    """Return the value that `fill` gives a column, as a saved file can hold it."""
    request = plan.request
    if not (columns := [column for column in request.columns if column.name == name]):
        in_use = listing(request.names)
        raise ValueError(f"fill names {name!r}, but the columns in use are {in_use}")
    if isinstance(value, np.generic | date) and value == value:
        value = segment_name(value)
    special = {str(x): x for column in columns for x in plan.kind.special_fills(column)}
    if str(value) in special:  # a saved file spells it out
        return special[str(value)]
    roles = {column.role for column in columns}
    if all(role.has_ids for role in roles):
        if str(value) not in ("[]", "()"):
            raise ValueError(f"fill must give column {name!r} an empty list, not {value!r}")
        return "[]"
    takes_text = not any(role.is_numeric for role in roles)
    if name in plan.query or any(role.has_parts or role.has_ids for role in roles):
        what = "queries" if name in plan.query else "several values for each row"
        what = "a value for each class" if Role.OUTPUTS in roles else what
        raise ValueError(f"fill cannot apply to {name!r}, which gives {what}")
    is_number = type(value) in (int, bool) or (type(value) is float and math.isfinite(value))
    if is_number or (isinstance(value, str) and takes_text):
        return value
    wanted = "a finite number, text or a date" if takes_text else "a finite number"
    wanted, needs_query = " or ".join([wanted, *special]), value == -math.inf and not plan.query
    hint = "; -inf means not retrieved, and needs query" if needs_query else ""
    raise ValueError(f"fill must give column {name!r} {wanted}, not {value!r}{hint}")

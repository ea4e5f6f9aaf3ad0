"""Picks the rows of a report: those that meet conditions, or the worst."""

from collections.abc import Sequence

import numpy as np

from fastmetrics._estimates.best import merit_of
from fastmetrics._estimates.estimate import RANKING_LEVEL
from fastmetrics._inputs.errors import listing
from fastmetrics._kernels import encoding
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import Field, interval_names
from fastmetrics._report.requirements import Requirement, check_field
from fastmetrics._report.table import ALL_ROWS, Table


def meeting(table: Table, conditions: Sequence[Requirement]) -> Array:
    """Return the places of the rows that do not surely fail, and of those of all input rows.

    A row that fails a condition stays if its baseline meets it.
    """
    is_out = np.zeros(len(table.group), bool)
    for condition in conditions:
        name = condition.metric
        condition.check_name(table.columns)
        scale = condition.scale(table.columns, table.columns.__getitem__)
        marks = condition.failing(table.columns[name], None, scale)
        if name in table.base:
            marks &= condition.failing(table.base[name], None, scale)
        if name in table.bounds:  # a row that might qualify must still face the requirements
            for values in condition.points(*table.bounds[name]):
                marks &= condition.failing(values, None, scale)
        if (blank := table.blank.get(name)) is not None:  # these follow the rest of their segment
            marks = np.where(blank, ~np.isin(table.group, table.group[~marks & ~blank]), marks)
        is_out |= marks
    return np.flatnonzero(~is_out | ((table.group == ALL_ROWS) & _of_all_classes(table)))


def _of_all_classes(table: Table) -> Array:
    marks: Array = np.equal(table.columns.get("label", np.array(None)), np.array(None))
    return marks


def with_meaning(table: Table, field: str) -> Array:
    """Mark the rows on which a field has a meaning, but for those of single classes."""
    is_blank = table.blank.get(field, np.zeros(len(table.group), bool))
    marks: Array = ~is_blank & _of_all_classes(table)
    return marks


def requirements_on(table: Table, field: str) -> list[Requirement]:
    """Return those that have been checked on a field, or on one of its ends."""
    checked = map(Requirement.parse, table.failed)
    return [own for own in checked if Field.parse(own.metric).at(None) == field]


def failing(table: Table, field: str) -> Array:
    """Mark the rows that fail any of those."""
    marks = np.zeros(len(table.group), bool)
    for requirement in requirements_on(table, field):
        marks |= table.failed[requirement.text]
    return marks


def count_segments(table: Table) -> int:
    """Count the segments that have a row."""
    return int(np.count_nonzero(np.bincount(table.group[table.group != ALL_ROWS])))


def has_direction(table: Table, field: str) -> bool:
    """Say whether some values of a field are worse than others."""
    try:
        return bool(direction_of(field, dict(table.directions)))
    except ValueError:
        return False


def direction_of(field: str, directions: dict[str, str]) -> str:
    """Return which values of a metric, its change or one of their ends are better."""
    metric, operation, end = Field.parse(field, directions)
    direction = "none" if end in ("min", "max") else directions.get(metric, "none")
    if direction == "none" or (direction.startswith("nearest") and operation):
        ranked = [name for name, own in directions.items() if own != "none"]
        choice = f"rank by one of {listing(ranked)}, or" if ranked else "rank"
        raise ValueError(
            f"no value of {field!r} is worse than another here; {choice} by a formula that says "
            "which way is better, such as 'p95:lower = quantile(prediction, 0.95)'"
        )
    return direction


def worst(table: Table, field: str, n: int) -> Array:
    """Return the places of each model's worst segments, in that order.

    Those that trail all rows come first, then the others, and then the undefined ones. Within each,
    the better end of the 95% interval decides, and a segment that has no interval follows.
    """
    check_field(field, table.columns)
    direction, values = direction_of(field, dict(table.directions)), table.columns[field]
    ends = table.at_level(RANKING_LEVEL, table.ends.keys() & {field}).columns
    low, high = (ends.get(name, values) for name in interval_names(field))
    merit, at_best = merit_of(values, values, direction), merit_of(low, high, direction)
    has_meaning, is_total = with_meaning(table, field), table.group == ALL_ROWS
    if not len(places := np.flatnonzero(~is_total & has_meaning)):
        return np.flatnonzero(is_total)
    models, numbers = encoding.encode_objects(table.columns["model"])
    of_all_rows = np.full(len(numbers), np.nan)
    of_all_rows[models[is_total & has_meaning]] = merit[is_total & has_meaning]
    standing = (merit > of_all_rows[models]) + 2 * np.isnan(merit)
    ranked = places[np.lexsort([key[places] for key in (merit, at_best, standing, models)])]
    first: Array = ranked[_ranks(models[ranked]) < n]
    return first


def _ranks(models: Array) -> Array:
    """Count the rows before each that are of its model, given that each model's lie together."""
    starts = np.flatnonzero(np.append(True, models[1:] != models[:-1]))
    ranks: Array = np.arange(len(models)) - starts.repeat(np.diff(starts, append=len(models)))
    return ranks


def groups_to_show(table: Table, field: str, n: int) -> Array:
    """Return the segments that fail on a field, and then the worst others or else the first."""
    groups = _in_order_of_merit(table, field, n)
    if len(failures := np.flatnonzero(failing(table, field) & with_meaning(table, field))):
        groups = np.append(_in_order_of_merit(table.select(failures), field, n), groups)
    return first_of_each(groups[groups != ALL_ROWS])[:n]


def _in_order_of_merit(table: Table, field: str, n: int) -> Array:
    """Take the groups of the worst rows from the models in turn."""
    if not has_direction(table, field):
        return table.group
    places = worst(table, field, n)
    groups: Array = table.group[
        places[_ranks(table.columns["model"][places]).argsort(kind="stable")]
    ]
    return groups


def first_of_each(values: Array) -> Array:
    """Return the distinct values in the order in which they come."""
    distinct: Array = values[np.sort(np.unique(values, return_index=True)[1])]
    return distinct

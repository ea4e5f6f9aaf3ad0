"""Picks the lines of a report: those that meet conditions, or the worst."""

from collections.abc import Sequence

import numpy as np

from fastmetrics._inputs.errors import listing
from fastmetrics._kernels import encoding
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._report.lines import ALL_ROWS, Lines
from fastmetrics._report.requirements import Requirement, check_field


def meeting(lines: Lines, conditions: Sequence[Requirement]) -> Array:
    """Return the places of the lines of all rows, and of those that do not surely fail.

    A line that fails a condition stays if its baseline meets it.
    """
    failing = np.zeros(len(lines.group), bool)
    for condition in conditions:
        name = condition.metric
        condition.check_name(lines.columns)
        scale = condition.scale(lines.columns, lines.columns.__getitem__)
        marks = condition.failing(lines.columns[name], None, scale)
        if name in lines.baseline:
            marks &= condition.failing(lines.baseline[name], None, scale)
        if name in lines.ranges:  # a line that might qualify must still face the requirements
            for values in condition.points(*lines.ranges[name]):
                marks &= condition.failing(values, None, scale)
        if (blank := lines.blank.get(name)) is not None:  # these follow the rest of their segment
            marks = np.where(blank, ~np.isin(lines.group, lines.group[~marks & ~blank]), marks)
        failing |= marks
    return np.flatnonzero(~failing | ((lines.group == ALL_ROWS) & _of_all_classes(lines)))


def _of_all_classes(lines: Lines) -> Array:
    marks: Array = np.equal(lines.columns.get("label", np.array(None)), np.array(None))
    return marks


def with_meaning(lines: Lines, field: str) -> Array:
    """Mark the lines on which a field has a meaning, but for those of single classes."""
    marks: Array = ~lines.blank.get(field, np.zeros(len(lines.group), bool)) & _of_all_classes(
        lines
    )
    return marks


def count_segments(lines: Lines) -> int:
    """Count the segments that have a line."""
    return int(np.count_nonzero(np.bincount(lines.group[lines.group != ALL_ROWS])))


def has_direction(lines: Lines, field: str) -> bool:
    """Say whether some values of a field are worse than others."""
    try:
        return bool(direction_of(field, dict(lines.directions)))
    except ValueError:
        return False


def direction_of(field: str, directions: dict[str, str]) -> str:
    """Return which values of a metric, its change or one of their ends are better."""
    stem = field.removesuffix("_low").removesuffix("_high")
    direction = directions.get(stem.removesuffix("_change"), "none")
    if direction == "none" or (direction.startswith("nearest") and stem.endswith("_change")):
        ranked = [name for name, own in directions.items() if own != "none"]
        raise ValueError(
            f"no value of {field!r} is worse than another here; the metrics with a direction are "
            f"{listing(ranked) or 'none'}"
        )
    return direction


def _merit(low: Floats, high: Floats, direction: str) -> Floats:
    """Score the best value from `low` to `high`, so that more is better."""
    if direction in ("higher", "lower"):
        return high if direction == "higher" else -low
    best = float(direction.removeprefix("nearest "))
    merit: Floats = -np.abs(np.clip(best, low, high) - best)
    return merit


def worst(lines: Lines, field: str, n: int) -> Array:
    """Return the places of each model's worst segments, in that order.

    Those that trail all rows come first, then the others, and then the undefined ones. Within each,
    the better end of the 95% interval decides, and a segment that has no interval follows.
    """
    check_field(field, lines.columns)
    direction, values = direction_of(field, dict(lines.directions)), lines.columns[field]
    shown = (lines.columns.get(f"{field}_{end}", values) for end in ("low", "high"))
    low, high = lines.ranking_ends.get(field, shown)
    merit, at_best = _merit(values, values, direction), _merit(low, high, direction)
    has_meaning, is_total = with_meaning(lines, field), lines.group == ALL_ROWS
    if not len(places := np.flatnonzero(~is_total & has_meaning)):
        return np.flatnonzero(is_total)
    models, numbers = encoding.encode_objects(lines.columns["model"])
    of_all_rows = np.full(len(numbers), np.nan)
    of_all_rows[models[is_total & has_meaning]] = merit[is_total & has_meaning]
    standing = (merit > of_all_rows[models]) + 2 * np.isnan(merit)
    ranked = places[np.lexsort([key[places] for key in (merit, at_best, standing, models)])]
    first: Array = ranked[_ranks(models[ranked]) < n]
    return first


def _ranks(models: Array) -> Array:
    """Count the lines before each that are of its model, given that each model's lie together."""
    starts = np.flatnonzero(np.append(True, models[1:] != models[:-1]))
    ranks: Array = np.arange(len(models)) - starts.repeat(np.diff(starts, append=len(models)))
    return ranks


def groups_to_show(lines: Lines, field: str, n: int) -> Array:
    """Return the worst segments, taken from the models in turn; or the first, if none is worse."""
    groups = lines.group
    if has_direction(lines, field):
        places = worst(lines, field, n)
        groups = groups[places[_ranks(lines.columns["model"][places]).argsort(kind="stable")]]
    groups = groups[groups != ALL_ROWS]
    chosen: Array = groups[np.sort(np.unique(groups, return_index=True)[1])[:n]]
    return chosen

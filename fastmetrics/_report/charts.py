"""The plots that the table of a report gives by itself: by segment, and over time."""

import math
import re
from contextlib import suppress
from functools import partial

import numpy as np

from fastmetrics._drawing import segments
from fastmetrics._drawing.figures import Panel
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.fields import interval_names
from fastmetrics._report import selection
from fastmetrics._report.table import ALL_ROWS, Table
from fastmetrics._report.titles import capitalised, captions, field_title, key_title

MOST_MODELS = 10  # Matplotlib has ten colours

_FIRST_DAY, _LAST_DAY = np.datetime64("1000-01-01"), np.datetime64("2999-12-31")
_DATE = re.compile(r"[12]\d{3}-\d\d(-\d\d([T ]\d\d(:\d\d){0,2}(\.\d+)?Z?)?)?", re.ASCII)


def _series(table: Table, field: str, places: Array) -> dict[str, segments.Series]:
    """Return each model's values in the groups that have a place, which is -1 for the others."""
    shown = selection.with_meaning(table, field)
    place = np.append(places, -1)[table.group]
    columns = [table.columns.get(name) for name in (field, *interval_names(field))]
    models, found, failed = table.columns["model"], {}, selection.failing(table, field)
    wanted = np.flatnonzero((place >= 0) | (table.group == ALL_ROWS))
    for index, model in enumerate(list(dict.fromkeys(models[wanted].tolist()))[:MOST_MODELS]):
        if not len(own := wanted[(models[wanted] == model) & shown[wanted]]):
            continue  # the baseline has no change
        at, total = own[place[own] >= 0], table.columns[field][own[table.group[own] == ALL_ROWS]]
        numbers = (np.full(len(at), np.nan) if c is None else c[at].astype(float) for c in columns)
        values, low, high = (np.where(np.isfinite(x), x, np.nan) for x in numbers)
        overall = float(total[0]) if len(total) else np.nan
        found[model] = segments.Series(
            place[at], values, low, high, overall, f"C{index}", failed[at]
        )
    return found


def limits_of(table: Table, field: str) -> list[float]:
    """Return the limits that requirements have set on a field, or on its ends."""
    return sorted(
        {own.limit for own in selection.requirements_on(table, field) if math.isfinite(own.limit)}
    )


def of_segments(table: Table, field: str, groups: Array, which: str = "", label: str = "") -> Panel:
    """Return the plot of some segments, from the top down. `which` says how they were chosen."""
    places = np.full(table.segments.offsets[-1], -1)
    places[groups] = np.arange(len(groups))
    models, n_all = _series(table, field, places), selection.count_segments(table)
    title = "By segment"
    if len(groups) < n_all:
        which = which or ("worst" if selection.has_direction(table, field) else "first")
        title = f"The {which} {len(groups):,} of {n_all:,} segments"
    names, operation = captions(table, groups), table.field(field).operation
    parity = float(operation == "ratio") if operation else None
    limits = limits_of(table, field)
    draw = partial(segments.side_by_side, title, label or field, names, models, parity, limits)
    return Panel(draw, inches=segments.inches_for(names, len(models)))


def as_dates(keys: Array) -> Array | None:
    """Return keys that are dates, or ISO text of dates but for a filler such as "unknown"."""
    if keys.dtype.kind == "M":  # a far date, such as 9999-12-31, is a filler too
        return np.where((keys >= _FIRST_DAY) & (keys <= _LAST_DAY), keys, np.datetime64("NaT"))
    if keys.dtype != object or not any(_DATE.fullmatch(str(key)) for key in keys[:2]):
        return None
    texts = [str(key).removesuffix("Z") if _DATE.fullmatch(str(key)) else "NaT" for key in keys]
    with suppress(ValueError):  # such as a 13th month
        dates = np.array(texts, "M8[us]")
        return dates if len(set(keys[np.isnat(dates)])) <= 1 else None
    return None


def of_trend(table: Table, field: str, dates: Array, limits: list[float]) -> Panel:
    """Return the plot of a table whose one key has these dates."""
    models = _series(table, field, np.where(np.isnat(dates), -1, np.arange(len(dates))))
    title, key = capitalised(field_title(table.field(field))), key_title(table.segments.by[0][0])
    return Panel(partial(segments.trend, title, key, dates, models, limits), inches=(4.8, 3.4))

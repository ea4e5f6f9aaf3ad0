"""Columns of dates and times: their own clock, and the start of the window that each lies in."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from fastmetrics._inputs.coded import Coded, encode_values
from fastmetrics._inputs.containers import library_of
from fastmetrics._inputs.errors import Cause, RowError
from fastmetrics._inputs.groups import Groups, Keys
from fastmetrics._kernels import grouped
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.pieces import map_rows

WINDOWS = "hour", "day", "week", "month", "quarter", "year"

_HOUR = "^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]([01][0-9]|2[0-3])"
_PAST_THE_HOUR = r":[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?( ?(Z|UTC|[+-][0-9]{2}(:?[0-9]{2})?))?$"
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_MONTH = re.compile(r"[0-9]{4}-[0-9]{2}")
_QUARTER = re.compile(r"([0-9]{4})-?Q([1-4])")
_OFFSET = re.compile(r"(?:UTC)?([+-])([0-9]{2}):([0-9]{2})")
_SHORT_DICTIONARY = 1 << 12
_ADVICE = "a time window needs dates or times, or ISO text such as 2026-03-01"
_FOR_A_SERIES = "a series needs dates, times or numbers, or ISO text such as 2026-03-01"


def zone_of(column: Any) -> str | None:
    """Name the time zone of some times: "" if they have none, and None if that is not known."""
    if library_of(column) == "pyarrow":
        return str(column.type.tz or "") if hasattr(column.type, "tz") else None
    dtype = getattr(column, "dtype", None)
    if library_of(column) == "polars":
        return str(dtype.time_zone or "") if dtype and hasattr(dtype, "time_zone") else None
    if getattr(dtype, "kind", "") == "M" and str(dtype) != "datetime64[D]":
        return str(getattr(dtype, "tz", ""))
    is_naive = dtype == np.dtype(object) and len(column) and type(next(iter(column))) is datetime
    return "" if is_naive and next(iter(column)).tzinfo is None else None


def shared_zones(parts: Sequence[Mapping[str, str]]) -> Mapping[str, str]:
    """Return the zone of each column that has the same one in all parts."""
    first = parts[0] if parts else {}
    return {name: zone for name, zone in first.items() if all(p.get(name) == zone for p in parts)}


def local_times(column: Any, name: str) -> Any:
    """Return times as the clock of their own zone shows them, and with no zone."""
    library = library_of(column)
    if library == "pandas" and getattr(column.dtype, "storage", "") == "pyarrow":
        library, column = "pyarrow", column.array.__arrow_array__()
    if library == "pyarrow" and zone_of(column):
        from pyarrow.compute import local_timestamp

        return local_timestamp(column)
    if library == "polars" and zone_of(column):
        return column.dt.replace_time_zone(None)
    if library == "pandas" and zone_of(column):
        return getattr(column, "dt", column).tz_localize(None)
    if library == "polars" and column.dtype == sys.modules["polars"].String:
        is_long = len(column[:1].fill_null("").item()) > 13
        return column.str.replace(_HOUR + _PAST_THE_HOUR, "${1}T${2}") if is_long else column
    if library == "pyarrow":
        column = to_the_hour(column)
    if _may_hold_objects(column):
        coded = encode_values(column, name)
        local = [x.replace(tzinfo=None) if isinstance(x, datetime) else x for x in coded.values]
        return Coded(coded.codes, local)
    return column


def is_iso(value: Any) -> bool:
    """Say whether a value is text that starts as a date such as 2026-03-01 does."""
    return isinstance(value, str) and bool(_DAY.match(value))


def times_of_text(texts: Sequence[str]) -> Array | None:
    """Return the hour that each ISO text shows, or None if any is something else."""
    if not all(map(is_iso, texts)):
        return None
    found = [_parsed(text, "hour") for text in texts]
    return None if None in found else np.array(found, "M8[h]")


def _may_hold_objects(column: Any) -> bool:
    dtype = str(getattr(column, "dtype", getattr(column, "type", "")))
    return isinstance(column, Coded) or dtype.startswith(("object", "category", "dictionary"))


def to_the_hour(column: Any) -> Any:
    """Cut the minutes off ISO text in an Arrow array, so that it has few distinct values."""
    dtype = getattr(column.type, "value_type", column.type)
    if str(dtype).removeprefix("large_") not in ("string", "binary") or not len(column):
        return column
    chunk = next(own for own in getattr(column, "chunks", [column]) if len(own))
    has_few = hasattr(chunk, "dictionary") and len(chunk.dictionary) < _SHORT_DICTIONARY
    if has_few or len(chunk[0].as_py() or "") <= 13:
        return column
    from pyarrow.compute import replace_substring_regex

    return replace_substring_regex(column.cast(dtype), _HOUR + _PAST_THE_HOUR, r"\1T\2")


def from_utc(times: Array, zone: str) -> Array | None:
    """Return what the clock of a zone showed at some times, or None if the zone is unknown."""
    clock: tzinfo | None = None
    if offset := _OFFSET.fullmatch(zone):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        clock = timezone(span if offset[1] == "+" else -span)
    with suppress(KeyError, ValueError, OSError):
        clock = clock or ZoneInfo(zone)
    if clock is None:
        return None
    quarters, places = np.unique(times.astype("M8[15m]"), return_inverse=True)  # clocks change then
    moments = (own.replace(tzinfo=UTC) for own in quarters.astype("M8[s]").tolist())
    offsets = np.array([own.astimezone(clock).utcoffset() for own in moments], "m8[s]")
    local: Array = times + offsets.take(places)
    return local


def windows(keys: Keys, window: str, name: str) -> Keys:
    """Replace each key by the start of its window. A key that is no time raises `RowError`."""
    values, codes = keys.values, keys.codes
    if not len(values if codes is None else codes):
        return Keys(np.empty(0, "M8[D]"), None, [])
    if values.dtype.kind == "M" and codes is None:
        values = _floored(values, "h" if window == "hour" else "D")
    groups, numbered, _ = Groups.encode([Keys(values, codes, [])])
    assert numbered is not None
    (times,), codes = groups.columns, np.empty(len(numbered.array), np.int32)
    grouped.write_codes(numbered, codes)
    if times.dtype.kind != "M":
        found = [_parsed(value, window) for value in times.tolist()]
        if None in found:
            row = int(np.argmax(np.array([own is None for own in found]).take(codes)))
            raise RowError(name, _cause(times[codes[row : row + 1]].tolist()[0], window), row)
        times = np.array(found, "M8[us]")
    return Keys(_starts(times, window), codes, [])


def instants(keys: Keys, name: str) -> Array:
    """Return a time or a number for each row. Text is read as either, and a zone gives UTC."""
    values, codes = keys.values, keys.codes
    if values.dtype == object:
        found = list(map(_instant, values.tolist()))
        are_times = any(isinstance(own, datetime) for own in found)
        is_bad = np.array([not isinstance(own, datetime if are_times else float) for own in found])
        if is_bad.any() and (marks := is_bad if codes is None else is_bad.take(codes)).any():
            row = int(np.argmax(marks))
            cause = _cause(str(values[row if codes is None else codes[row]]), "time")
            raise RowError(name, Cause.advising(cause, _FOR_A_SERIES), row)
        usable = [None if bad else own for own, bad in zip(found, is_bad, strict=True)]
        values = np.array(usable, "M8[us]" if are_times else np.float64)
    return values if codes is None else values.take(codes)


def _instant(value: Any) -> datetime | float | None:
    with suppress(ValueError):
        return number if math.isfinite(number := float(value)) else None
    if quarter := _QUARTER.fullmatch(value):
        value = f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}"
    time = _parsed_with_zone(value, "month")
    return time.astimezone(UTC).replace(tzinfo=None) if time and time.tzinfo else time


def _floored(times: Array, unit: str) -> Array:
    own_unit, count = np.datetime_data(times.dtype)
    if own_unit not in ("h", "m", "s", "ms", "us", "ns") or count > 1 or not times.dtype.isnative:
        return times
    step = np.timedelta64(1, unit) // np.timedelta64(1, own_unit)  # type: ignore[call-overload]
    given, ticks = times.view(np.int64), np.empty(len(times), np.int64)
    map_rows(lambda i, stop: np.floor_divide(given[i:stop], step, ticks[i:stop]), len(ticks))
    return ticks.view(f"M8[{unit}]")


def _parsed(value: Any, window: str) -> datetime | None:
    return (time := _parsed_with_zone(value, window)) and time.replace(tzinfo=None)


def _parsed_with_zone(value: Any, window: str) -> datetime | None:
    text = str(value).removesuffix(".0" if type(value) is float else "").removesuffix(" UTC")
    if _MONTH.fullmatch(text) and window in WINDOWS[3:]:
        text += "-01"
    if text.isdecimal() and not (len(text) == 8 and "1900" <= text < "3"):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return None


def _cause(value: Any, window: str) -> Cause:
    cause = "which is no date,"
    if re.match(r"[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{2}", str(value)):
        cause = "whose day and month could be in either order,"
    elif type(value) in (int, float) or re.fullmatch("[0-9]{9,}", str(value)):
        cause = "which could count days, seconds or any other unit,"
    elif _MONTH.fullmatch(str(value)):
        cause = f"which names no one {window},"
    return Cause.advising(f"{value!r:.60}, {cause}", _ADVICE)


def _starts(times: Array, window: str) -> Array:
    if window == "hour":
        return times.astype("M8[h]").astype("M8[us]")
    starts = times.astype({"day": "M8[D]", "week": "M8[D]", "year": "M8[Y]"}.get(window, "M8[M]"))
    if window == "week":  # day 0 was a Thursday
        starts -= (starts.view(np.int64) + 3) % 7
    elif window == "quarter":
        starts -= starts.view(np.int64) % 3
    return starts.astype("M8[D]")

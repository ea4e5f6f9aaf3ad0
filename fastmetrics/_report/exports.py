"""Writes the rows of a report for programs, at full precision: CSV and JSON."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from fastmetrics._report.segments import values_of
from fastmetrics._report.table import Row

_FORMULA = re.compile(r"'*\s*[=+@-]")  # an apostrophe of its own gets another, so that none is lost
# Controls, line and paragraph breaks, marks of direction, and halves of a surrogate pair:
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SPECIAL = re.compile(rf'^"|{_UNSEEN.pattern}')


def _csv_name(text: str, is_part: bool) -> str:
    """Leave ordinary text as it is. Any that could pass for other text becomes a JSON string."""
    if text and not _SPECIAL.search(text) and not (is_part and ", " in text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1], quoted)


def joined_name(keys: list[Any]) -> str:
    """Return one text for the keys of a segment, which no other keys give."""
    return ", ".join(_csv_name(str(key), len(keys) > 1) for key in keys)


def as_csv(rows: list[Row], with_header: bool = True) -> str:
    """Return CSV at full precision. An apostrophe keeps a name from becoming a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, str | list):
            text = joined_name(values_of(value))
            return f"'{text}" if _FORMULA.match(text) else text
        return "" if value is None or value != value else value

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    if with_header:
        writer.writerow(rows[0])
    writer.writerows(map(cell, row.values()) for row in rows)
    return out.getvalue().removesuffix("\n")


def csv_in_pieces(parts: Iterable[list[Row]]) -> Iterator[str]:
    """Yield the `as_csv` of some lists of rows together."""
    for index, rows in enumerate(parts):
        yield "\n" + as_csv(rows, with_header=False) if index else as_csv(rows)


def json_in_pieces(parts: Iterable[list[Row]], others: dict[str, Any]) -> Iterator[str]:
    """Yield the `as_json` of a document that has some lists together as "rows", and more."""
    opening, closing = '{\n  "rows": [', "\n  ]"
    yield opening
    for index, rows in enumerate(parts):
        items = as_json({"rows": rows}).removeprefix(opening).removesuffix(closing + "\n}")
        yield "," + items if index else items
    yield closing + "," + as_json(others).removeprefix("{")


def as_json(document: dict[str, Any]) -> str:
    """Return strict JSON: null for an undefined value, and the largest float for infinity."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list):
            return [strict(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else math.copysign(sys.float_info.max, value)
        return value

    return json.dumps(strict(document), indent=2, allow_nan=False)

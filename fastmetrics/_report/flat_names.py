"""Gives each number of a report a name that MLflow and other trackers accept."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from fastmetrics._metrics.fields import interval_names
from fastmetrics._plan.breakdowns import title_of_keys
from fastmetrics._report.long_form import NUMBERS, LongForm
from fastmetrics._report.segments import values_of
from fastmetrics._report.table import Table

_WORDS = {"@": "_at_", "%": "pct", ">=": "from_", "<": "below_"}
_SIGN = re.compile("|".join(_WORDS))
_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]+")
_LONGEST_PART, _LONGEST_PLACE = 50, 110  # together within MLflow's 250 characters


def to_flat(table: Table) -> dict[str, float]:
    """Return the defined numbers as ``model/key.value/field``."""
    long = LongForm.of(table)
    starts = {model: _spelt(model).lstrip(".") for model in long.names["model"]}  # MLflow bars ".."
    models = _distinct(starts, _LONGEST_PART)
    fields = [(name, *interval_names(name)) for name in long.fields]
    safe = _distinct({name: _spelt(name) for own in fields for name in own}, _LONGEST_PART)
    keys = {title_of_keys(names): names for names in table.segments.by}
    rows = list(zip(*(long.names[name] for name in ("breakdown", "segment", "label")), strict=True))
    spellings = {repr(row): _place(keys.get(row[0], ()), *row[1:]) for row in rows}
    places = _distinct(spellings, _LONGEST_PLACE)
    prefixes = [
        f"{models[model]}/{places[repr(row)]}".removesuffix("/")
        for model, row in zip(long.names["model"], rows, strict=True)
    ]
    numbers = zip(*(long.numbers[name].tolist() for name in NUMBERS), strict=True)
    return {
        f"{prefixes[row]}/{safe[name]}": value
        for row, field, own in zip(long.row.tolist(), long.field.tolist(), numbers, strict=True)
        for name, value in zip(fields[field], own, strict=True)
        if not math.isnan(value)
    }


def _place(keys: tuple[str, ...], segment: Any, label: Any) -> str:
    """Spell a segment and a class. All rows together need no name."""
    pairs = zip(keys, values_of(segment), strict=False)
    parts = [_spelt(*pair) for pair in pairs]
    return "/".join(parts if label is None else [*parts, _spelt("label", label)])


def _spelt(*words: Any) -> str:
    """Keep what is readable of some names. If one loses letters, a hash of it stands for them."""
    parts = []
    for text in map(str, words):
        safe = _UNSAFE.sub("_", _SIGN.sub(lambda sign: _WORDS[sign[0]], text))
        safe = safe if safe == text else safe.strip("_")
        is_readable = text.isascii() and safe.strip(".")
        parts.append(safe if is_readable else safe + _digest(text))
    return ".".join(parts)


def _digest(text: str) -> str:
    return "-" + hashlib.blake2s(text.encode(errors="backslashreplace"), digest_size=8).hexdigest()


def _distinct(spellings: Mapping[str, str], longest: int) -> dict[str, str]:
    """Add a hash to each spelling that is too long, or that two names share."""
    uses = Counter(spellings.values())
    return {
        name: own if uses[own] == 1 and len(own) <= longest else _cut(own, longest) + _digest(name)
        for name, own in spellings.items()
    }


def _cut(spelling: str, longest: int) -> str:
    return spelling[: longest - len(_digest(""))]

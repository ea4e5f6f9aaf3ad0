"""Reads a column of any container as numbers, times or categories."""

from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics._inputs.coded import Coded, encode_array, encode_in_library
from fastmetrics._inputs.containers import is_missing, plain_column, to_array
from fastmetrics._inputs.keys import as_keys, segment_name
from fastmetrics._io import times
from fastmetrics._io.batches import Batch
from fastmetrics._io.gaps import kept_rows, missing_rows
from fastmetrics._io.request import Role
from fastmetrics._kernels.layout import Array

MAX_COLUMNS = 1000

_CATEGORICAL = "category", "dictionary"


class Feature(NamedTuple):
    """Some rows of a column. ISO text is both times and categories, until all of it is known."""

    kind: Literal["number", "time", "category"]
    numbers: Array | None  # NaN where missing; times are in microseconds, by their own clock
    categories: Coded | None = None  # None where missing

    @classmethod
    def read(cls, column: Any, name: str) -> "Feature":
        """Convert a column, or raise `TypeError` if its values can make no condition."""
        if type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "iuf":
            return cls("number", column)
        dtype = str(getattr(column, "dtype", getattr(column, "type", "")))
        try:
            column = times.local_times(plain_column(column, name), name)
            if (coded := encode_in_library(column)) is not None:
                return cls._of_coded(coded, dtype.startswith(_CATEGORICAL))
            gaps = missing_rows(column)
            return cls._of_known(
                to_array(kept_rows(column, ~gaps) if gaps.any() else column, name), gaps
            )
        except (ValueError, TypeError, NotImplementedError):
            raise TypeError(
                f"it holds {dtype:.40} values, and not numbers, times or text"
            ) from None

    @classmethod
    def _of_known(cls, known: Array, gaps: Array) -> "Feature":
        def spread(values: Array, filler: float) -> Array:
            if len(values) == len(gaps):
                return values
            full = np.full(len(gaps), filler, np.float32 if values.dtype == np.float32 else None)
            full[~gaps] = values
            return full

        if known.ndim != 1 or known.dtype.kind in "mcV":
            raise TypeError
        if known.dtype.kind in "iuf":
            return cls("number", spread(known, np.nan))
        if known.dtype.kind == "M":
            return cls("time", spread(microseconds(known), np.nan))
        is_flag = known.dtype.kind == "b"
        coded = Coded(known.view(np.uint8), [False, True]) if is_flag else encode_array(known, "")
        codes = spread(coded.codes, len(coded.values))
        return cls._of_coded(Coded(codes, [*coded.values, None]), False)

    @classmethod
    def _of_coded(cls, coded: Coded, is_categorical: bool) -> "Feature":
        are_known = np.ones(len(coded.values), bool)
        are_known[coded.missing_codes()] = False
        known = coded.values if are_known.all() else [x for x in coded.values if not is_missing(x)]
        kinds, table = set(map(type, known)), np.full(len(coded.values), np.nan)
        if any(issubclass(kind, tuple | list | dict) for kind in kinds):
            raise TypeError
        if kinds and all(issubclass(kind, date | np.datetime64) for kind in kinds):
            table[are_known] = microseconds(as_keys(known))
            return cls("time", table.take(coded.codes))
        if (
            not is_categorical
            and bool not in kinds
            and all(issubclass(k, Real | Decimal) for k in kinds)
        ):
            table[are_known] = known
            return cls("number", table.take(coded.codes))
        if kinds != {str} or not are_known.all():
            names = [None if is_missing(x) else segment_name(x) for x in coded.values]
            coded = Coded(coded.codes, names)
        if not known or (hours := times.times_of_text(known)) is None:
            return cls("category", None, coded)
        table[are_known] = microseconds(hours)
        return cls("time", table.take(coded.codes), coded)


def microseconds(moments: Array) -> Array:
    """Return times as numbers."""
    return moments.astype("M8[us]").view(np.int64).astype(np.float64)


def as_precise_as(numbers: Array, edges: Array) -> Array:
    """Round edges for a column of float32, so that its 0.7 is not below 0.7."""
    with np.errstate(over="ignore"):
        return edges.astype(np.float32).astype(np.float64) if numbers.dtype == np.float32 else edges


def features_of(batch: Batch) -> dict[str, Any]:
    """Return the columns of a batch that slices are cut from."""
    found = {name: own for (name, role), own in batch.values.items() if role is Role.FEATURE}
    if len(found) > MAX_COLUMNS:
        raise ValueError(
            f"slices are cut from at most {MAX_COLUMNS:,} columns, but there are {len(found):,}; "
            "name some as over"
        )
    return found

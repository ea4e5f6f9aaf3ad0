"""Warns where arguments are paired by position although their own labels say otherwise."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations, islice
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import frame_columns
from fastmetrics._inputs.errors import caution, listing
from fastmetrics._inputs.labels import Labels

_SAMPLE = 512  # index labels that are compared, so that aligned rows cost no pass
_UNLABELLED = frozenset([np.ndarray, type(None), list, Labels])


def check_pairing(names: tuple[str, ...], *arguments: Any) -> None:
    """Warn once if two arguments have the same index labels, or columns, in another order."""
    if _UNLABELLED.issuperset(map(type, arguments)):
        return None
    labelled = [p for p in zip(names, arguments, strict=False) if type(p[1]) not in _UNLABELLED]
    for first, second in islice(combinations(labelled, 2), 3 * len(labelled)):  # the first three's
        if doubt := _doubt(*first, *second):
            return caution(doubt)
    return None


def _index(data: Any) -> Any:
    pandas = sys.modules.get("pandas")
    return data.index if pandas and isinstance(data, pandas.Series | pandas.DataFrame) else None


def _doubt(name: str, data: Any, other_name: str, other: Any) -> str | None:
    with suppress(TypeError, ValueError):  # labels that pandas cannot compare are not the same
        if _is_reordered(_index(data), _index(other)):
            return (
                f"{name} and {other_name} have the same index labels in another order, but rows "
                "are paired by position; match them with .reindex(), or pass .to_numpy() if that "
                "is meant"
            )
    own, others = frame_columns(data), frame_columns(other)
    if own and others and own != others and set(own) == set(others):
        return (
            f"{name} and {other_name} have the same columns in another order, but columns are "
            f"paired by position; put those of {other_name} in the order {listing(own)}"
        )
    return None


def _is_reordered(index: Any, other: Any) -> bool:
    if index is None or other is None or len(index) != len(other) or index.is_(other):
        return False
    if index.nlevels != other.nlevels:
        return False
    step = len(index) // _SAMPLE + 1
    sample, other_sample = index[::step], other[::step]
    if sample.equals(other_sample):
        return False
    for labels, complete in [(sample, other), (other_sample, index)]:
        # A split beside fresh predictions: a label outside their range settles it with no pass.
        if type(complete).__name__ == "RangeIndex" and (complete.get_indexer(labels) < 0).any():
            return False
    return bool(index.isin(other).all() and other.isin(index).all())


def check_class_order(name: str, data: Any, classes: Iterable[Any]) -> None:
    """Warn if the columns of a frame are named after the classes, but are not in their order."""
    if not (names := frame_columns(data)):
        return
    columns, wanted = ([str(label).removesuffix(".0") for label in s] for s in (names, classes))
    if columns != wanted and set(columns) == set(wanted):
        caution(
            f"the columns of {name} are {listing(columns)}, but they are read as the sorted "
            f"classes {listing(classes)}; put them in that order"
        )

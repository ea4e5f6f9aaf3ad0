"""Refuses too many text keys by their hashes, before a Python string is built for each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastmetrics._inputs.containers import library_of
from fastmetrics._inputs.groups import Groups
from fastmetrics._inputs.texts import chunks_of, in_arrow
from fastmetrics._io.units import hash_strings
from fastmetrics._kernels.layout import Array

_SLICE = 1 << 20  # rows that become Python objects at a time
_SAMPLE = 1 << 15
_ARROW_TEXT = "string", "binary", "large_string", "large_binary"


class KeyCounts:
    """The distinct hashes of each text column, of which there are no more than distinct keys."""

    def __init__(self) -> None:
        self._runs: dict[int, list[Array]] = defaultdict(list)

    def add(self, columns: Iterable[Any]) -> None:
        """Take in some rows. Columns that are not text are left to the integers' own check."""
        for index, column in enumerate(columns):
            self._runs[index] += _hashes(column)

    def exceed(self, limit: int, lazily: bool = False) -> bool:
        """Say whether any column has more. `lazily` says no until enough hashes are new."""
        for runs in self._runs.values():
            total = sum(map(len, runs))
            if total > limit and not (lazily and len(runs) > 1 and total < 1.25 * len(runs[0])):
                hashes = np.concatenate(runs)
                hashes.sort()
                runs[:] = [hashes[np.append(True, hashes[1:] != hashes[:-1])]]
                if len(runs[0]) > limit:
                    return True
        return False

    def check(self, kind: type[Groups], lazily: bool = False) -> None:
        """Refuse more keys than there may be groups of a kind."""
        most, refusal = kind.limit()
        if self.exceed(most, lazily):
            raise ValueError(refusal.format(most))


def check_keys(column: Any, kind: type[Groups]) -> None:
    """Refuse a column in memory, if it is longer than the limit and a sample has few repeats."""
    if len(column) <= kind.limit()[0]:
        return
    sample, all_keys = KeyCounts(), KeyCounts()
    rows = getattr(column, "iloc", column)[:: len(column) // _SAMPLE + 1]
    sample.add([rows])
    if sample.exceed(len(rows) // 2):
        all_keys.add([column])
        all_keys.check(kind)


def _hashes(column: Any) -> list[Array]:
    if library_of(column) != "polars" and (array := in_arrow(column)) is not None:
        return [own for chunk in chunks_of(array) for own in _of_arrow(chunk)]
    if library_of(column) == "polars":
        return [column.drop_nulls().hash().to_numpy()] if str(column.dtype) == "String" else []
    dtype = getattr(column, "dtype", None)
    if not isinstance(dtype, np.dtype) and str(dtype) not in ("str", "string"):
        return []
    if (array := np.asarray(column)).dtype.kind not in "OUT":
        return []
    slices = (array[start : start + _SLICE].tolist() for start in range(0, len(array), _SLICE))
    return [np.array([hash(x) for x in own if type(x) is str], np.int64) for own in slices]


def _of_arrow(chunk: Any) -> list[Array]:
    if hasattr(chunk, "dictionary"):
        is_short = len(chunk.dictionary) <= len(chunk)  # else many of its values are unused
        return _of_arrow(chunk.dictionary if is_short else chunk.dictionary_decode())
    if str(chunk.type) in ("string_view", "binary_view"):
        chunk = chunk.cast("large_binary")
    return [hash_strings(chunk.drop_null(), np.uint64)] if str(chunk.type) in _ARROW_TEXT else []

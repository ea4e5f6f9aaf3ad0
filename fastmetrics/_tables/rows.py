"""A batch as plain arrays: without its missing rows, and split by segment."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.containers import filter_rows, is_missing, missing_rows, refuse_missing
from fastmetrics._inputs.errors import RowError
from fastmetrics._inputs.labels import Labels, as_labels, encode_values
from fastmetrics._inputs.numbers import as_numbers, as_scores
from fastmetrics._kernels import encoding
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.threads import map_tasks
from fastmetrics._tables.task import KINDS, Batch, Role, Task, located

MAX_SEGMENTS = 100_000

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Rows(NamedTuple):
    """The truth, each model and any weight, as arrays or `Labels`; and the segment columns."""

    task: Task
    values: list[Any]
    by: list[Any]
    locate: Callable[[int], str]
    n_dropped: int
    from_text: bool
    dropped_by: list[Any]  # the segment columns of the dropped rows that name a segment

    @classmethod
    def read(cls, batch: Batch, task: Task) -> "Rows":
        """Convert a batch."""
        columns, locate, n_dropped = batch.columns, batch.locate, 0
        first_by, dropped_by = len(columns) - len(task.by), []
        if task.missing == "drop":
            masks = [
                missing_rows(c, name) for c, (name, _) in zip(columns, task.columns, strict=True)
            ]
            gaps = np.any(masks, axis=0)
            if n_dropped := int(gaps.sum()):
                if task.by and (named := gaps & ~np.any(masks[first_by:], axis=0)).any():
                    dropped_by = [filter_rows(column, named) for column in columns[first_by:]]
                columns = [filter_rows(column, ~gaps) for column in columns]
                locate = lambda row: batch.locate(int(np.flatnonzero(~gaps)[row]))  # noqa: E731
        rows = cls(task, [], columns[first_by:], locate, n_dropped, batch.from_text, dropped_by)
        with rows.explaining():
            for column, (name, role) in zip(columns, task.columns, strict=True):
                if role is not Role.SEGMENT:
                    rows.values.append(_read(column, name, role, task))
        return rows

    @property
    def n_rows(self) -> int:
        """The number of rows that are left."""
        return len(_codes(self.values[0]))

    @contextmanager
    def explaining(self, model: str | None = None) -> Iterator[None]:
        """Turn an error about an argument into one about a file, row and column."""
        try:
            yield
        except RowError as error:
            arguments = (*KINDS[self.task.kind].arguments, "sample_weight") if model else ()
            columns = dict(zip(arguments, (self.task.truth, model, self.task.weight), strict=False))
            raise located(
                error, columns.get(error.argument) or error.argument, self.locate
            ) from None

    def segments(self) -> Iterator[tuple[Any, list[Any]]]:
        """Yield each segment that occurs, with its rows of `values`."""
        if not self.by:
            return
        with self.explaining():
            codes, names = self._segment_codes()
        sizes = np.bincount(codes, minlength=len(names))
        starts = sizes.cumsum() - sizes
        ordered = map_tasks(
            lambda i: encoding.order_by_code(_codes(self.values[i]), codes, starts),
            len(self.values),
        )
        for name, start, size in zip(names, starts.tolist(), sizes.tolist(), strict=True):
            if size:
                parts = (array[start : start + size] for array in ordered)
                yield (
                    name,
                    [
                        Labels(part, whole.names) if isinstance(whole, Labels) else part
                        for part, whole in zip(parts, self.values, strict=True)
                    ],
                )

    def dropped_segments(self) -> list[Any]:
        """Return the segments that lost rows. One that lost all must still show in a report."""
        if not self.dropped_by:
            return []
        codes, names = self._replace(by=self.dropped_by)._segment_codes()
        return [names[code] for code in np.flatnonzero(np.bincount(codes))]

    def _segment_codes(self) -> tuple[Array, list[Any]]:
        codes, names = self._one_column(0)
        if len(self.by) == 1:
            return codes, names
        names = [(name,) for name in names]
        for index in range(1, len(self.by)):
            more_codes, more = self._one_column(index)
            codes, pairs = encoding.encode_integers(codes.astype(np.int64) * len(more) + more_codes)
            check_segment_count(len(pairs))
            names = [(*names[pair // len(more)], more[pair % len(more)]) for pair in pairs.tolist()]
        return codes, names

    def _one_column(self, index: int) -> tuple[Array, list[Any]]:
        codes, values = encode_values(self.by[index], self.task.by[index])
        if len(values) > MAX_SEGMENTS:
            check_segment_count(int(np.count_nonzero(np.bincount(codes))))
        if gaps := [
            code for code, value in enumerate(values) if is_missing(value) or value != value
        ]:
            refuse_missing(self.task.by[index], np.isin(codes, gaps))
        return codes, [segment_name(value, self.from_text) for value in values]


def _read(column: Any, name: str, role: Role, task: Task) -> Any:
    if role is not Role.NUMBER:
        return as_labels(column, name)
    return (as_scores if task.kind == "score" and name in task.models else as_numbers)(column, name)


def _codes(column: Any) -> Array:
    codes: Array = column.codes if isinstance(column, Labels) else column
    return codes


def segment_name(value: Any, from_text: bool = False) -> Any:
    """Return a value that JSON can hold. A date or any other object becomes text."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, timedelta):
        return str(timedelta(value.days, value.seconds, value.microseconds))
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)  # as Arrow and Polars hand it over
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    value = value.item() if isinstance(value, np.generic) else value
    if from_text and isinstance(value, str) and _INTEGER.fullmatch(value):
        return int(value)
    plain = type(value) in (str, int, bool) or (type(value) is float and np.isfinite(value))
    return value if plain else str(value)


def check_segment_count(n_segments: int) -> None:
    """Refuse more segments than a report can be meant to have."""
    if n_segments > MAX_SEGMENTS:
        raise ValueError(
            f"by gives {n_segments:,} segments or more, and the limit is {MAX_SEGMENTS:,}; "
            "is it an identifier or a continuous value?"
        )

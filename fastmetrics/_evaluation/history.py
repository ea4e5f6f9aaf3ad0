"""From the history of some series to the errors of their seasonal naive forecast."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs import errors
from fastmetrics._inputs.choices import Columns
from fastmetrics._inputs.groups import Grouping, UnitKeys
from fastmetrics._inputs.keys import segment_name
from fastmetrics._inputs.options import check_count, column_names
from fastmetrics._io.batches import Batch
from fastmetrics._io.joining import joined_batches
from fastmetrics._io.request import Column, ColumnData, Progress, Request, Role, rewrite_errors
from fastmetrics._io.sources import open_source
from fastmetrics._kernels import by_query, grouped, series
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._states.naive_errors import NaiveErrors


class History(NamedTuple):
    """The checked arguments of `naive_errors`. It also serves as its request's `Advisor`."""

    truth: Column
    time: Column
    by: tuple[str, ...]
    season: int

    @classmethod
    def of(cls, truth: Any, time: Any, by: Any, season: Any) -> "History":
        """Check the arguments."""
        (truth,), (time,) = column_names("truth", truth, most=1), column_names("time", time, most=1)
        names = () if by is None else column_names("by", by)
        columns = Column(truth, Role.NUMBER), Column(time, Role.INSTANT)
        return cls(*columns, names, check_count("season", season, 1))

    @property
    def request(self) -> Request:
        """What to ask of a source."""
        request = Request((self.truth, self.time), (), (), (), {}, 1, (), {}, self)
        return request._replace(identifiers=(self.by,) if self.by else ())

    def remedy(self, column: str) -> str:
        """Say what to do about a missing value."""
        return "write a value there, since lags count rows and dropping one would shift them"

    def doubts(self, given: ColumnData, filled: ColumnData) -> list[str]:
        """Have none."""
        return []

    def naive_errors(self, batches: Iterable[Batch]) -> NaiveErrors:
        """Hold all rows, put those of each series in order, and sum up their errors."""
        if not (held := joined_batches(own for own in batches if own.n_rows)):
            return NaiveErrors(
                self.by, self.season, UnitKeys.empty(len(self.by)), np.empty((2, 0)), 0
            )
        (batch,) = held
        grouping = batch.identified.get(self.by) or Grouping.of_all(batch.n_rows)
        values = np.require(batch.values[self.truth], np.float64, ["C", "A"])
        with rewrite_errors(batch.locate, self):
            sums = self._sums(values, batch.values[self.time], grouping)
            if not np.isfinite(sums).all() or grouping.sizes.min() < 2 * self.season:
                self._check(values, sums)  # a value of a short series may be in no sum
        means = sums / np.maximum(grouping.sizes - self.season, 1)
        means[1] = np.maximum(np.sqrt(means[1]), means[0])  # also where the squares underflow
        return NaiveErrors(self.by, self.season, grouping.groups, means, batch.n_rows)

    def _check(self, values: Floats, sums: Floats) -> None:
        if fault := errors.first_fault(self.truth.name, values, errors.finite):
            raise fault
        if not np.isfinite(sums).all():
            raise errors.too_large(f"column {self.truth.name!r}")

    def _sums(self, values: Floats, given: Array, grouping: Grouping) -> Floats:
        """Return a row of absolute errors and one of squares. Rows in order are read in place."""
        codes, sums, times = grouping.codes, np.empty((2, grouping.groups.size)), _ticks(given)
        runs = by_query.find_runs(codes) if codes else (np.array([0, len(times)]), np.zeros(1, int))
        if runs and (table := self._of_runs(runs[0], times, values))[:, 2].all():
            sums[:, runs[1]] = table[:, :2].T
            return sums
        ordered, places, offsets = grouped.order_by_group(times, codes)
        rows = places.astype(np.intp)
        table = self._of_runs(offsets, ordered, values.take(rows))
        if not table[:, 2].all():
            group = int(np.argmin(table[:, 2]))
            own = slice(*offsets[group : group + 2])
            first = int(np.argmax(np.diff(ordered[own]) == 0))
            row = int(rows[own][first : first + 2].max())
            name = f" {grouping.groups.names(np.array([group]))[0]!r:.60}" if self.by else ""
            cause = f"the time {segment_name(given[row])!r}, which the series{name} has already"
            advice = "a history needs one row for each time of each series that by names"
            raise errors.RowError(self.time.name, errors.Cause.advising(cause, advice), row)
        return table[:, :2].T

    def _of_runs(self, offsets: Array, times: Array, values: Floats) -> Floats:
        return grouped.map_stretches(
            lambda own, part: series.sum_errors(own, times[part], values[part], self.season),
            offsets,
        )


def _ticks(times: Array) -> Array:
    """Return int64 values that are in the order of some times or numbers."""
    if times.dtype.kind == "f":
        return np.unique(times, return_inverse=True)[1].astype(np.int64, copy=False)
    native = times.astype(times.dtype.newbyteorder("="), copy=False)
    return np.require(
        native.view(np.int64) if native.dtype.kind in "Mm" else native, np.int64, ["C", "A"]
    )


def with_rows(found: NaiveErrors) -> NaiveErrors:
    """Refuse the errors of an empty history."""
    if not found.n_rows:
        raise ValueError("the history has no rows")
    return found


def read_history(
    data: Any, history: History, progress: Progress | None = None, filesystem: Any = None
) -> NaiveErrors:
    """Read whatever `evaluate` takes."""
    with open_source(data, progress, filesystem) as read:
        return with_rows(read(history.request, history.naive_errors))


def naive_errors(
    history: Any,
    *,
    truth: str,
    time: str,
    by: Columns | None = None,
    season: int = 1,
    filesystem: Any = None,
) -> NaiveErrors:
    """Find the scale of each series for "mase" and "rmsse": the errors of a naive forecast.

    That forecast repeats the value of `season` rows earlier, in the order of time.

    Parameters
    ----------
    history : frame, Arrow table or stream, dict of arrays, path or list of paths
        The rows that the models were fitted to, in any order. They are held in memory.
    truth : str
        The column of values.
    time : str
        The column of dates, times or numbers. A series may have each only once.
    by : str or list of str, optional
        The columns that name the series, which the forecasts must have too. With none, all rows
        are one series.
    season : int
        The lag, such as 12 for months. It counts rows, so fill in any times that are missing.
    filesystem : file system of PyArrow or fsspec, optional
        Where the paths are.

    Returns
    -------
    NaiveErrors
        Pass it to `evaluate` as `scale`.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> history = {"item": ["a"] * 3, "day": [1, 2, 3], "sold": [0, 2, 4]}
    >>> scale = fm.naive_errors(history, truth="sold", time="day", by="item")
    >>> ahead = {"item": ["a"], "sold": [6], "forecast": [7]}
    >>> task = {"truth": "sold", "estimate": "forecast", "average_over": "item"}
    >>> fm.evaluate(ahead, **task, scale=scale).report().rows[0]["mase"]
    0.5
    """
    return read_history(history, History.of(truth, time, by, season), filesystem=filesystem)

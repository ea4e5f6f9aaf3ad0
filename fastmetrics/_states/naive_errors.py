"""The scale of each series, by which MASE and RMSSE divide the errors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.stored import Arrays, Header, require
from fastmetrics._accumulators.stored_keys import read_groups, write_groups
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.groups import Groups, UnitKeys
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._states.base import State


class NaiveErrors(State, saved_as="NaiveErrors"):
    """What `naive_errors` returns. It pickles and saves, and those of different series add.

    Attributes
    ----------
    by : tuple of str
        The columns that name the series.
    season : int
        The lag of the naive forecast, in rows.
    """

    def __init__(
        self, by: Sequence[str], season: int, series: Groups, errors: Floats, n_rows: int
    ) -> None:
        self.by, self.season, self._n_rows = tuple(by), season, n_rows
        self._series, self._errors = series, errors  # a row of MAE and one of RMSE

    @property
    def series(self) -> list[Any]:
        """The names of the series, in the order of `mae` and `rmse`."""
        return self._series.names() if self.by else [None]

    @property
    def mae(self) -> Floats:
        """The mean absolute error of each series. It is 0 if there was no more than one season."""
        return np.array(self._errors[0])

    @property
    def rmse(self) -> Floats:
        """The root mean squared error of each series, which is 0 where `mae` is."""
        return np.array(self._errors[1])

    def __repr__(self) -> str:
        return (
            f"NaiveErrors(n_series={self._series.size}, by={list(self.by)}, season={self.season})"
        )

    @cached_property
    def _places_by_name(self) -> dict[Any, int]:
        return dict(zip(_tuples(self._series), range(self._series.size), strict=True))

    def _places(self, series: Groups) -> Array:
        """Return where some series are among its own, or -1."""
        if all(map(np.array_equal, series.columns, self._series.columns)):
            return np.arange(series.size)
        if any(keys.dtype == object for keys in series.columns):  # which are slow to sort
            places = [self._places_by_name.get(name, -1) for name in _tuples(series)]
            if -1 not in places:
                return np.array(places)
        union, (own, theirs) = UnitKeys.union([self._series, series])
        found = np.full(union.size, -1)
        found[own] = np.arange(len(own))
        return found.take(theirs)

    def _absorb(self, other: Self) -> None:
        total = join_series([self, other])
        self.__dict__ = vars(total).copy()

    def _parts(self) -> tuple[Header, Arrays]:
        keys, arrays = write_groups(self._series)
        header = {"by": list(self.by), "season": self.season, "keys": keys}
        return header, arrays | {"errors": self._errors}

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        by, season, keys = header["by"], header["season"], header["keys"]
        require(type(by) is list and {*map(type, by)} <= {str} and len(by) == len(keys), "series")
        require(type(season) is int and season > 0, "season")
        mae, rmse = errors = stored.read_array(arrays, "errors", "f8", 2, None)
        require(
            (mae >= 0).all() and stored.at_most(mae, rmse) and not rmse[mae == 0].any(), "errors"
        )
        return cls(
            by, season, read_groups(UnitKeys, keys, arrays, len(mae)), errors, header["n_rows"]
        )


def _tuples(groups: Groups) -> Any:
    return zip(*(keys.tolist() for keys in groups.columns), strict=True)


def join_series(parts: Sequence[NaiveErrors]) -> NaiveErrors:
    """Gather the errors of different series."""
    first = parts[0]
    for own in (own for own in parts if (own.by, own.season) != (first.by, first.season)):
        raise ValueError(f"cannot add naive errors that differ in by or season: {first} and {own}")
    parts = [own for own in parts if own.n_rows] or [first]
    if len(parts) == 1:
        return parts[0]
    series, places = UnitKeys.union([own._series for own in parts])
    if len(twice := np.flatnonzero(np.bincount(at := np.concatenate(places)) > 1)):
        names = (
            listing(series.names(twice[:20]), n_all=len(twice)) if first.by else "their only one"
        )
        raise ValueError(f"cannot add naive errors that share a series: {names}")
    errors = np.empty((2, series.size))
    errors[:, at] = np.hstack([own._errors for own in parts])
    return NaiveErrors(first.by, first.season, series, errors, sum(own.n_rows for own in parts))


def scales_of(errors: NaiveErrors, series: Groups) -> tuple[Floats, Array]:
    """Return a row of MAE and one of RMSE for some series, and marks for those that it lacks."""
    places = errors._places(series)
    return errors._errors.take(places, axis=1), places < 0

"""Bins each column to a byte, and turns a range of those bins back into conditions.

The 256 *fine* bins give a slice its edges. Neighbouring ones are joined into a few *coarse* bins,
so that the histogram of a pair of columns fits the cache.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from fastmetrics._inputs.errors import caution, listing
from fastmetrics._io.integer_labels import NUMERAL
from fastmetrics._kernels import slice_bins
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._slices.conditions import Condition
from fastmetrics._slices.features import Feature, as_precise_as
from fastmetrics._slices.losses import BucketOrder
from fastmetrics._slices.profiles import MAX_VALUES, Profile

OTHER, MISSING = MAX_VALUES, 255  # the bins of all rarer categories, and of missing values

_COARSE_CATEGORIES = 31
_COARSE_SHARES = np.array([1, 3, 7, 13, 21, 30, 40, 50, 60, 70, 79, 87, 93, 97, 99]) / 100
_DAY = 86_400e6
_TIME_STEPS = np.array([_DAY, 3600e6, 60e6, 1e6, 1e3, 1])
_DECIMAL_STEPS = np.outer(10.0 ** -np.arange(17), [1, 0.5]).ravel()
_NAME_OF_ID = re.compile(r"(?i:(^|[\W_])(id|key|uuid|guid|index)_*|^unnamed: \d+)$|[a-z]I[dD]$")


@dataclass(frozen=True, eq=False)
class Binning:
    """The bins of one column: ranges between some edges, or else the commonest categories."""

    name: str
    n_bins: int  # that values can have, apart from `OTHER` and `MISSING`
    starts: Array  # the first fine bin of each coarse one
    edges: Floats | None = None
    categories: tuple[Any, ...] = ()
    only_values: Floats | None = None  # of each bin, if each has one that is a whole number or day
    is_time: bool = False

    @property
    def is_continuous(self) -> bool:
        """Whether a true edge is likely to lie inside a bin."""
        return self.edges is not None and self.only_values is None and self.n_bins > 100

    def write(self, column: Any, order: BucketOrder, out: Array) -> None:
        """Write the bins of the rows in some order. A file may lack the column."""
        feature = None if column is None else Feature.read(column, self.name)
        if feature and self.edges is not None and feature.numbers is not None:
            edges = as_precise_as(feature.numbers, self.edges)
            slice_bins.write_bins(feature.numbers, edges, MISSING, *order, out)
        elif feature and self.edges is None and (coded := feature.categories) is not None:
            bins = {name: i for i, name in enumerate(self.categories)} | {None: MISSING}
            table = np.array([bins.get(name, OTHER) for name in coded.values], np.uint8)
            table.take(coded.codes).take(order.rows, out=out)
        else:
            out[:] = MISSING

    def conditions(self, first: int, last: int) -> tuple[Condition, ...]:
        """Describe the rows of some neighbouring bins."""
        if first == MISSING:
            return ((self.name, "is", None),)
        if self.edges is None:
            return ((self.name, "=", self.categories[first]),)
        if first == last and self.only_values is not None:
            return ((self.name, "=", self._shown(self.only_values[first])),)
        if first == 0 and last == len(self.edges):
            return ((self.name, "is not", None),)
        lower = [(">=", self.edges[first - 1])] if first else []
        upper = [("<", self.edges[last])] if last < len(self.edges) else []
        return tuple((self.name, sign, self._shown(edge)) for sign, edge in lower + upper)

    def _shown(self, number: float) -> Any:
        if not self.is_time:
            return int(number) if number % 1 == 0 and abs(number) <= 2**53 else float(number)
        moment = np.datetime64(int(number), "us").item()
        return moment.date() if isinstance(moment, datetime) and number % _DAY == 0 else moment


def binning_of(name: str, profile: Profile) -> Binning:
    """Choose the bins of a column, or raise `TypeError` with the reason why it has none."""
    if profile.problem:
        raise TypeError(profile.problem)
    if profile.kinds in ({"number"}, {"time"}):
        return _of_numbers(name, profile)
    if sum(profile.counts.values()) != profile.n_known:
        raise TypeError("its type differs between files or batches")
    names = sorted(profile.counts, key=lambda own: (-profile.counts[own], str(own)))[:OTHER]
    starts = np.append(np.arange(min(len(names), _COARSE_CATEGORIES) + 1), MISSING)
    return Binning(name, len(names), starts, categories=tuple(names))


def _of_numbers(name: str, profile: Profile) -> Binning:
    sketch, is_time = profile.exact or profile.sketch, "time" in profile.kinds
    lowest, highest, sizes = (
        x[::-1] for x in (sketch.curve.scores, sketch.bin_max, sketch.curve.neg)
    )
    shares, only_values = sizes.cumsum() / max(sizes.sum(), 1), None
    if len(lowest) <= OTHER:
        edges = _roundest(highest[:-1], lowest[1:], is_time)
        are_whole = profile.exact and not (lowest % (_DAY if is_time else 1)).any()
        only_values = lowest if are_whole and len(lowest) else None
    else:
        marks = lowest[
            np.unique([0, *shares.searchsorted(np.arange(0.5, OTHER - 1) / OTHER), len(lowest) - 1])
        ]
        edges = _roundest(marks[:-1], marks[1:], is_time)[: OTHER - 1]
    starts = np.arange(len(edges) + 1)
    if len(edges) > len(_COARSE_SHARES):
        below = shares[np.maximum(lowest.searchsorted(edges) - 1, 0)]
        starts = np.unique([0, *(1 + np.abs(below[:, None] - _COARSE_SHARES).argmin(axis=0))])
    starts = np.append(starts, MISSING)
    return Binning(name, len(edges) + 1, starts, edges, (), only_values, is_time)


def _roundest(above: Floats, up_to: Floats, is_time: bool) -> Floats:
    """Return the number with the fewest digits in each of some ranges."""
    with np.errstate(all="ignore"):
        size = np.ceil(np.log10(np.maximum(np.abs(above), np.abs(up_to))))
        steps = _TIME_STEPS[:, None] + 0 * up_to if is_time else np.outer(_DECIMAL_STEPS, 10**size)
        multiples = np.floor(up_to / steps + 1e-9) * steps
        fits = (multiples > above) & (multiples.astype(np.float32) != above)
    edges = up_to.copy()
    for place, step in enumerate(fits.argmax(axis=0).tolist()):
        edge = multiples[step, place] if is_time else float(f"{multiples[step, place]:.15g}")
        if fits[step, place] and above[place] < edge <= up_to[place]:
            edges[place] = edge + 0.0
    return edges


def _looks_like_identifier(name: str, profile: Profile) -> bool:
    """Judge by nearly all different text, by the name beside many values, or by a row's number."""
    sketch, n_rows = profile.sketch, profile.n_known
    n_distinct = max(len(profile.counts), len(sketch.bin_max))
    if n_distinct <= OTHER or profile.kinds == {"time"}:
        return False
    if _NAME_OF_ID.search(name) or 2 * len(profile.counts) > n_rows:
        return True
    return not profile.counts and bool(sketch.bin_max[0] - sketch.curve.scores[-1] == n_rows - 1)


def choose_columns(
    profiles: Mapping[str, Profile], are_named: bool
) -> tuple[list[Binning], dict[str, str]]:
    """Return the bins of the columns to search, and for each other one the reason."""
    chosen, skipped = [], {}
    for name, profile in profiles.items():
        try:
            binning = binning_of(name, profile)
        except TypeError as error:
            if are_named:
                raise ValueError(f"over names the column {name!r}, but {error}") from None
            skipped[name] = str(error)
            continue
        _warn_of_stray_words(name, profile)
        if not are_named and _looks_like_identifier(name, profile):
            skipped[name] = "it looks like an identifier"
        else:
            chosen.append(binning)
    return chosen, skipped


def _warn_of_stray_words(name: str, profile: Profile) -> None:
    words = sorted(str(own) for own in profile.counts if not NUMERAL.fullmatch(str(own)))
    if 0 < 20 * len(words) < len(profile.counts):
        caution(
            f"column {name!r} is read as text, because not all its values are numbers: "
            f"{listing(words, 3)}"
        )

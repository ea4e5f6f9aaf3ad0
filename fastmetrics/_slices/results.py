"""What `find_slices` returns."""

import html
import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, overload

import numpy as np

from fastmetrics._drawing import segments
from fastmetrics._drawing.figures import Panel
from fastmetrics._inputs.containers import frame_columns, is_eager_frame
from fastmetrics._inputs.errors import listing
from fastmetrics._inputs.keys import printable
from fastmetrics._inputs.optional import need
from fastmetrics._inputs.options import check_title
from fastmetrics._io.headers import actual_names
from fastmetrics._kernels.layout import Array
from fastmetrics._locations.writing import atomic_write
from fastmetrics._metrics.fields import Field
from fastmetrics._report import markup, render
from fastmetrics._report.rounding import counted, number
from fastmetrics._report.table import Row
from fastmetrics._report.titles import field_title
from fastmetrics._slices.conditions import Condition, in_words, meets

FIELDS = "n_rows", "share", "value", "rest", "gap", "gap_low", "gap_high"


@dataclass(frozen=True)
class Slice:
    """Some rows on which a model is worse than on the others. `str` gives the conditions in words.

    Attributes
    ----------
    conditions : tuple
        Each has a column, a comparison and a value, such as ``("age", "<", 30)``. The comparisons
        are ``"="``, ``"<"`` and ``">="``, and with the value None ``"is"`` and ``"is not"``.
    n_rows : int
        How many of all the rows meet them.
    share : float
        The share of all rows that this is, whatever their weights.
    value, rest : float
        The metric inside the slice and outside it, on the held-out rows. With a baseline, both are
        changes from that model.
    gap, gap_low, gap_high : float
        `value` less `rest`, and its 95% interval.
    """

    __module__ = "fastmetrics"  # pickles name it there

    conditions: tuple[Condition, ...]
    n_rows: int
    share: float
    value: float
    rest: float
    gap: float
    gap_low: float
    gap_high: float

    def __str__(self) -> str:
        columns = groupby(self.conditions, operator.itemgetter(0))
        return " and ".join(in_words(*own) for _, own in columns)

    def mask(self, frame: Any) -> Array:
        """Mark the rows of a data frame, an Arrow table or a dict of arrays that lie in the slice.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> data = {"age": list(range(20, 70)) * 40}
        >>> data["error"] = [1 + (age < 30) for age in data["age"]]
        >>> found = fm.find_slices(data, value="error", metric="e:lower = mean(prediction)")
        >>> found[0].mask({"age": [25, 35, None]})
        array([ True, False, False])
        """
        if not isinstance(frame, Mapping) and not is_eager_frame(frame):
            raise TypeError(
                "mask needs rows in memory: a frame of pandas, Polars or Arrow, or a dict of "
                "arrays. Read, collect or compute them first"
            )
        present = frame_columns(frame) or list(frame)
        names = actual_names([name for name, _, _ in self.conditions], present, "the frame")
        marks = (meets(frame[names[own[0]]], *own) for own in self.conditions)
        mask: Array = np.logical_and.reduce(list(marks))
        return mask


@dataclass(frozen=True, repr=False)
class Slices(Sequence[Slice]):
    """The slices that `find_slices` has confirmed, with the best evidence first. It may be empty.

    Attributes
    ----------
    n_tried : int
        How many slices the first round of the search compared.
    overall : float
        The metric on all rows, or its change. A model that is worse everywhere has no slice.
    metric, model, baseline
        What the search was about.
    columns : tuple of str
        The columns that were searched.
    skipped_columns : dict
        For each other column that `over` would have taken, the reason why it did not.
    dropped_rows : int
        How many rows `missing` left out.
    """

    __module__ = "fastmetrics"

    _found: tuple[Slice, ...]
    n_tried: int
    overall: float
    metric: str
    model: str
    baseline: str | None
    columns: tuple[str, ...]
    skipped_columns: Mapping[str, str]
    dropped_rows: int
    _units: tuple[str, ...]

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[Slice]:
        return iter(self._found)

    @overload
    def __getitem__(self, index: int) -> Slice: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Slice]: ...
    def __getitem__(self, index: int | slice) -> Slice | Sequence[Slice]:
        if not self._found and not isinstance(index, slice):
            raise IndexError("no slice was confirmed")
        return self._found[index]

    def to_pandas(self) -> Any:
        """Return a pandas frame with a row for each: its words as `slice`, and its numbers."""
        return need("pandas", "to_pandas").DataFrame(rows_of(self), columns=["slice", *FIELDS])

    def to_html(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write one page that holds all it needs. It needs Matplotlib.

        Parameters
        ----------
        path : path-like or URL
            A failed write leaves an old file as it was.
        title : str, optional
            The page's heading.
        """
        title = printable(check_title(title) or "Where the model is worse")
        content = markup.document(title, f"<h1>{markup.text(title)}</h1>{section_of(self)}")
        with atomic_write(path) as file:
            file.write(content.encode())

    def __repr__(self) -> str:
        headline, *notes = sentences_of(self)
        return "\n".join([headline, *([render.as_text(columns_of(self))] if self else []), *notes])

    def _repr_html_(self) -> str:
        headline, *notes = (f"<p>{html.escape(own)}</p>" for own in sentences_of(self))
        return "".join([headline, render.as_html(columns_of(self)) if self else "", *notes])


def rows_of(found: Slices) -> list[Row]:
    """Return a flat dict for each slice."""
    return [{"slice": str(own)} | {name: getattr(own, name) for name in FIELDS} for own in found]


def columns_of(found: Slices) -> render.Columns:
    """Return them rounded. There must be some."""
    return render.for_reading(rows_of(found))


def sentences_of(found: Slices) -> list[str]:
    """Return what the result says, and then what a reader must know of it."""
    subject = f"the {found.metric} of {found.model}"
    subject += f", compared with {found.baseline}," if found.baseline else ""
    count = counted(len(found), "slice") if found else "no slice"
    tried = f"{counted(found.n_tried, 'slice')} of {counted(len(found.columns), 'column')}"
    sentences = [f"Confirmed {count} in which {subject} is worse than elsewhere."]
    overall = "the change" if found.baseline else "it"
    sentences.append(f"On all rows {overall} is {number(found.overall)}. The search tried {tried}.")
    if found:
        units = " and ".join(found._units)
        units = f"split by {units}" if units else "which are taken as independent"
        sentences.append(f"Values and gaps [95% interval] are from the held-out rows, {units}.")
    if found.skipped_columns:
        sentences.append(f"Columns not searched: {listing(found.skipped_columns)}")
    if found.dropped_rows:
        sentences.append(f"Input rows dropped for missing values: {found.dropped_rows:,}")
    return list(map(printable, sentences))


def lead_of(found: Slices) -> str:
    """Put the first slice in words."""
    first = found[0]
    return printable(
        f"Where {first}, which is {first.share:.1%} of the rows, the {_field_title(found)} is "
        f"{number(first.value)}; elsewhere it is {number(first.rest)}. Both values are measured "
        "on the half of the data that the search held out."
    )


def _field_title(found: Slices) -> str:
    return field_title(Field(found.metric, "change" if found.baseline else None))


def section_of(found: Slices) -> str:
    """Return the part of a page that shows the slices."""
    headline, *notes = map(markup.paragraph, sentences_of(found))
    if not found:
        return markup.section("Slices", headline, *notes)
    need("matplotlib", "a page")
    numbers = [f"{i}. {own}" for i, own in enumerate(found, 1)]
    gap, low, high = (np.array([getattr(own, name) for own in found]) for name in FIELDS[-3:])
    series = {found.model: segments.Series(np.arange(len(found)), gap, low, high, np.nan, "C0")}
    draw = partial(
        segments.side_by_side,
        "Each slice minus the rest",
        f"Gap in the {_field_title(found)}",
        numbers,
        series,
        0,
    )
    plot = markup.pictures([Panel(draw, inches=segments.inches_for(numbers, 1))])
    names, *others = columns_of(found).values()
    lines = list(zip(names, *(map(markup.Cell, cells) for cells in others), strict=True))
    headings = ["Slice", "Rows", "Share", "Inside", "Elsewhere", "Gap, with its 95% interval"]
    lead, table = markup.paragraph(lead_of(found)), markup.table(headings, lines)
    return markup.section("Slices", lead, plot, table, headline, *notes)

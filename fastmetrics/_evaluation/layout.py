"""Puts the fields of each model and group in the order of a report."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators.base import joined
from fastmetrics._evaluation.measuring import Measured
from fastmetrics._evaluation.tally import Tally
from fastmetrics._inputs.errors import check_total_weight, holding_undefined
from fastmetrics._inputs.keys import objects
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.runs import concatenate
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._report.lines import ALL_ROWS, Lines
from fastmetrics._report.report import Report
from fastmetrics._results import FTest


class Section(NamedTuple):
    """Some lines of one model: one for each group, unless `groups` says whose they are."""

    model: int
    measured: Measured
    groups: Array | None = None

    @property
    def of_groups(self) -> Array:
        """The group of each line."""
        size = len(next(iter(self.measured.columns.values())))
        return np.arange(size) if self.groups is None else self.groups

    @property
    def is_over_classes(self) -> bool:
        """Whether each line sums up several classes."""
        return self.groups is None and "label" in self.measured.columns


def build_report(
    tally: Tally,
    models: Sequence[str],
    sections_of: Callable[[Tally], list[Section]],
    whole: Sequence[str] = (),
    directions: Mapping[str, str] | None = None,
) -> Report:
    """Measure all rows and then the segments. `whole` names the fields that hold integers.

    A section may lack a field that means nothing for its lines.
    """
    total = tally.rolled_up(())
    check_total_weight(total.weight.item())
    with quietly(), holding_undefined():
        levels = [
            (level, sections_of(level)) for level in [total, tally][: 1 + bool(tally.task.by)]
        ]
    groups, names, sizes, measured = [], [], [], []
    for level, sections in levels:
        for model, found, own in sections:
            at = np.arange(level.groups.size) if own is None else own
            groups.append(at if level.task.by else np.full(len(at), ALL_ROWS))
            names.append(objects([models[model]]).repeat(len(at)))
            sizes.append(level.sizes if own is None else level.sizes[own])
            measured.append(found)
    group = joined(groups)
    order = (
        None if len(measured) == len(levels) or len(levels) == 1 else group.argsort(kind="stable")
    )

    def in_order(parts: Sequence[Array]) -> Array:
        if order is not None:
            return joined(parts).take(order)
        return concatenate(parts) if len(parts) > 1 else parts[0].copy()

    columns = {"model": in_order(names), "n_rows": in_order(sizes)}
    fields, blank = max([list(m.columns) for m in measured], key=len), {}
    for name in fields if len(measured) > 1 else ():
        if any(lacks := [name not in m.columns for m in measured]):
            blank[name] = in_order(list(map(np.full, map(len, sizes), lacks)))
            for m, part in zip(measured, sizes, strict=True):
                m.columns.setdefault(name, np.full(len(part), np.nan))
    columns |= {name: in_order([m.columns[name] for m in measured]) for name in fields}
    ranges = {}
    for name in {name for m in measured for name in m.ranges}:
        ends = (m.ranges.get(name) or (m.columns[name],) * 2 for m in measured)
        least, most = map(in_order, zip(*ends, strict=True))
        ranges[name] = least, most
    baseline = {}
    for name in {name for m in measured for name in m.baseline}:
        parts = zip(measured, map(len, sizes), strict=True)
        baseline[name] = in_order([m.baseline.get(name, np.full(n, np.nan)) for m, n in parts])
    for name in set(whole) & columns.keys():
        if not np.isnan(columns[name]).any():
            columns[name] = columns[name].astype(np.int64)
    lines = Lines(
        columns,
        tally.task.by,
        tally.groups,
        group if order is None else group.take(order),
        frozenset(whole),
        ranges,
        blank,
        directions or {},
        baseline=baseline,
    )
    return Report(lines, tally.n_dropped)


def f_test_fields(test: FTest, has_rows: Array) -> dict[str, Array]:
    """Return F, its degrees of freedom and p."""
    first, second = test.df
    return {
        "statistic": test.statistic,
        "df1": np.where(has_rows, first, np.nan),
        "df2": np.where(has_rows & (second >= 0), second, np.nan),
        "pvalue": test.pvalue,
    }


DEGREES = "df1", "df2"

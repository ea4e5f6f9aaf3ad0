"""What a report was computed from, and what its page reads from that."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._aggregation.states import keeps_state
from fastmetrics._drawing.figures import Panel
from fastmetrics._estimates.baselines import Unmatched
from fastmetrics._inputs.errors import caution, listing
from fastmetrics._inputs.keys import printable, segment_names
from fastmetrics._kernels.layout import Array
from fastmetrics._plan.keys import Window
from fastmetrics._report.building import ReportOptions, Scope, build_table
from fastmetrics._report.charts import MOST_MODELS, as_dates
from fastmetrics._report.panels import of_calibration, of_calibration_by_segment, of_lift, of_states
from fastmetrics._report.table import Table
from fastmetrics._report.wording import Narrator

_MOST_SINGLE = 4  # models that get a plot of their own on a page


class Origin(NamedTuple):
    """What a report was computed from, which its page draws on."""

    scope: Scope
    options: ReportOptions
    thresholds: Mapping[str, float]
    unmatched: list[Unmatched]  # by breakdown, if the baseline is an earlier evaluation
    source: str | None = None  # where the rows came from, in words
    baseline_source: str | None = None  # the same for an earlier evaluation

    @property
    def uses_thresholds(self) -> bool:
        """Whether any metric of the report depends on where scores are cut."""
        plan = self.scope.sets.plan
        return plan.kind.needs_threshold(self.options.recipes(plan))

    def at_level(self, level: float) -> "Origin":
        """Return that of a report with another `ci`."""
        return self._replace(options=self.options._replace(ci=level))

    @property
    def remarks(self) -> list[str]:
        """The settings that a reader needs."""
        plan, weights, options = self.scope.sets.plan, self.scope.sets.first.weights, self.options
        cuts = ", ".join(f"{cut!r} for {name}" for name, cut in self.thresholds.items())
        cuts = cuts if len(shared := set(self.thresholds.values())) > 1 else repr(*shared)
        are_ratios = options.baseline and options.baseline.as_ratio
        contrasts = "Ratios are to" if are_ratios else "Changes are from"
        uses_pos_label = plan.pos_label != 1 and plan.kind.has_labels
        remarks = {
            f"The truth is {plan.truth_name}.": plan.truth_name,
            f"The positive label is {plan.pos_label!r}.": uses_pos_label,
            f"Rows are weighted by {plan.weight and plan.weight.name}.": weights is not None,
            f"Each metric is a mean over {', '.join(plan.average_over)}.": plan.average_over,
            f"Scores are cut at {cuts}.": self.uses_thresholds,
            f"{contrasts} {options.baseline}.": options.baseline,
        }
        return [remark for remark, applies in remarks.items() if applies]

    def vanished(self) -> list[str]:
        """Return a sentence on any segments or classes that only an earlier evaluation has."""
        sentences = (
            f"Not judged, since only the earlier evaluation has these {what}: {names}."
            for own in self.unmatched
            for what, names in [("segments", own.lost_segments), ("classes", own.lost_classes)]
            if names
        )
        return list(dict.fromkeys(sentences))

    def curves(self) -> list[Panel]:
        """Return those plots of all rows that can be read from what was kept."""
        total = self.scope.collapsed().total
        names, panels = total.plan.model_names[:MOST_MODELS], []
        if keeps_state(total.plan):
            cuts = self.thresholds if self.uses_thresholds else {}
            panels = of_states(total, {name: cuts.get(name) for name in names})
        together = [panel for panel in panels if panel.model is None]
        for view in (of_calibration, of_lift):
            if models := [name for name in names if _suits(view, total, name)]:
                together.append(view(total, models, 0, None))
                if others := [name for name in names if name not in models]:
                    caution(f"Calibration leaves out scores beyond 0 to 1: {listing(others)}")
        if len(single := [panel for panel in panels if panel.model is not None]) > _MOST_SINGLE:
            caution(f"Only the first {_MOST_SINGLE} models have plots of their own")
        return together + single[:_MOST_SINGLE]

    def calibration_by_segment(self) -> list[Panel]:
        """Return it for the first models and the first breakdown with gaps, where possible."""
        reference, found = self.options.reference, list[Panel]()
        suitable = (own for own in self.scope.breakdowns if reference and reference.suits(own.by))
        for aggregate in (own.collapsed() for own in islice(suitable, 1)):
            for model in aggregate.plan.model_names[:_MOST_SINGLE]:
                with suppress(ValueError):
                    found.append(of_calibration_by_segment(aggregate, model, None))
        return found

    def narrator(self, table: Table) -> Narrator:
        """Return what words the rows of its report."""
        baseline, reference = (
            printable(own) if own else None
            for own in (self.options.baseline, self.options.reference)
        )
        recipes = self.options.recipes(self.scope.sets.plan)
        return Narrator(table, baseline, reference, recipes, self.options.earlier is not None)

    def table_of(self, source: PartialAggregate) -> Table:
        """Report on another breakdown."""
        options = self.options._replace(reference=None, decompose=False)
        return build_table(Scope(self.scope.sets, [source], False), options)[0]


class Dated(NamedTuple):
    """An aggregate by one key, and the date of each of its groups or else NaT."""

    source: PartialAggregate
    dates: Array

    @classmethod
    def of(cls, scope: Scope) -> "Dated | None":
        """Add the segments up by their first time window, or else their first key of dates."""
        found = (
            pair for a in scope.breakdowns for pair in zip(a.by, a.groups.columns, strict=True)
        )
        for key, keys in sorted(found, key=lambda pair: not isinstance(pair[0], Window)):
            if not len(keys) or all(
                as_dates(keys[[place]]) is None for place in (0, len(keys) // 2, -1)
            ):
                continue
            with suppress(ValueError):  # the parts of queries do not add up
                source = scope.sets.rolled_up((key,))
                dates = as_dates(source.groups.columns[0])
                if dates is not None and not np.isnat(dates).all():
                    return cls(source, dates)
        return None

    @property
    def has_trend(self) -> bool:
        """Whether there are several dates."""
        return bool(np.count_nonzero(~np.isnat(self.dates)) > 1)

    @property
    def period(self) -> str:
        """The first and the last date in words."""
        dates, (key,) = self.dates[~np.isnat(self.dates)], self.source.by
        first, last = segment_names(np.array([dates.min(), dates.max()], "M8[us]"))
        span = f"{first} to {last}" if self.has_trend else first
        if not isinstance(key, Window) or key.window == "day":
            return str(span)
        return (
            f"the {key.window}s that start {span}"
            if self.has_trend
            else f"the {key.window} from {span}"
        )


def _suits(view: Callable[..., Panel], total: PartialAggregate, model: str) -> bool:
    """Say whether a model's table was kept, and whether its scores lie within 0 to 1 if need be."""
    try:
        return bool(view(total, [model], 0, None))
    except ValueError:
        return False

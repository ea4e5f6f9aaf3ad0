"""From the arguments of `find_slices` to its result."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from fastmetrics._aggregation.passes import run_plan
from fastmetrics._inputs.choices import ClassColumns, Columns, Missing
from fastmetrics._inputs.errors import caution, listing
from fastmetrics._inputs.options import check_count, column_names
from fastmetrics._io.request import Column, Progress, Request, Role
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._plan.kind import Kind
from fastmetrics._plan.kinds import KEYWORDS, kind_of
from fastmetrics._plan.plan import Plan
from fastmetrics._slices.binned import MAX_DEPTH, bin_batches
from fastmetrics._slices.binning import choose_columns
from fastmetrics._slices.features import MAX_COLUMNS
from fastmetrics._slices.losses import check_metric, loss_of
from fastmetrics._slices.passes import Passes, local_passes
from fastmetrics._slices.results import Slice, Slices
from fastmetrics._slices.search import LEVEL, Search

_OWN = "baseline", "metric", "over", "depth", "n"
_SCORE_BINS = 1 << 16


class Task(NamedTuple):
    """The checked arguments. The plan has one metric, a model, and then any baseline."""

    plan: Plan
    over: tuple[str, ...] | None
    depth: int
    n: int

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "Task":
        """Check all the arguments of a call."""
        baseline, metric, over, depth, n = (arguments[name] for name in _OWN)
        keywords = {name: value for name, value in arguments.items() if name not in _OWN}
        kinds = [kind_of(name) for name in KEYWORDS if keywords.get(name) is not None]
        metric = default_metric(kinds[0]) if metric is None and kinds else metric
        if not isinstance(metric, str | None):
            raise TypeError(f"metric must be one name or formula, not {type(metric).__name__}")
        plan = Plan.from_arguments(keywords | {"metrics": metric})
        return cls.of(plan, baseline, over, depth, n)

    @classmethod
    def of(cls, plan: Plan, baseline: Any, over: Any, depth: Any = 2, n: Any = 5) -> "Task":
        """Check the arguments that `evaluate` lacks, given a plan with one metric."""
        plan.kind.check(slices=True)
        check_metric(*next(iter(plan.metrics.items())))
        names = plan.model_names
        if baseline is not None and (not isinstance(baseline, str) or baseline not in names):
            raise ValueError(
                f"baseline must name one of the models {listing(names)}, not {baseline!r:.60}; "
                "list it among them too"
            )
        if len(names) != 1 + (baseline is not None):
            raise ValueError(
                "slices are searched for one model, or for two of which one is named as baseline; "
                f"but the models are {listing(names)}"
            )
        if check_count("depth", depth, 1) > MAX_DEPTH:
            raise ValueError(f"depth must be at most {MAX_DEPTH}, not {depth}")
        over = None if over is None else column_names("over", over)
        if over and len(over) > MAX_COLUMNS:
            raise ValueError(f"over must name at most {MAX_COLUMNS:,} columns, not {len(over):,}")
        models = tuple(sorted(plan.models, key=lambda model: model.name == baseline))
        return cls(replace(plan, models=models), over, int(depth), check_count("n", n, 1))

    def request(self, skipped: Mapping[str, str]) -> Request:
        """Return what to read for the features."""
        request = self.plan.request
        if self.over is None:
            return request._replace(features_but=frozenset(skipped))
        return request._replace(
            values=(*request.values, *(Column(n, Role.FEATURE) for n in self.over))
        )

    @property
    def first_plan(self) -> Plan:
        """That of the first pass, which checks the same rows and keeps no buckets."""
        plan, request = self.plan, self.plan.request
        units = tuple(Column(name, Role.KEY) for name in plan.units if request.drops(name))
        max_bins = None if plan.pending_alert_rate else _SCORE_BINS
        plan = replace(plan, resample=False, screened=units, max_bins=max_bins)
        return plan.with_metrics(plan.metric_names)

    def run(self, passes: Passes) -> Slices:
        """Search some rows."""
        sets = run_plan(self.first_plan, passes.evaluate)
        loss, n_rows, n_dropped = loss_of(sets.first), sets.first.n_rows, sets.dropped.n_rows
        columns, skipped = choose_columns(
            passes.profile(self.request({}), n_rows), self.over is not None
        )
        if not columns:
            reasons = "".join(
                f"; not {name!r}, since {why}" for name, why in islice(skipped.items(), 5)
            )
            raise ValueError(f"the data has no other column to cut slices from{reasons}")
        with (
            passes.binned(self.request(skipped), partial(bin_batches, columns, loss)) as total,
            quietly(),
        ):
            search, found = Search(total, columns, loss, self.depth), []
            for box, size, own in islice(search.findings(), self.n):
                conditions = tuple(
                    c for span in box for c in columns[span.column].conditions(*span[1:])
                )
                ends = own.gap - own.margin(LEVEL), own.gap + own.margin(LEVEL)
                found.append(
                    Slice(conditions, size, size / n_rows, own.value, own.rest, own.gap, *ends)
                )
            if not found and not search.has_enough_units:
                units = f"values of {listing(self.plan.units)}" if self.plan.units else "rows"
                caution(f"there are too few {units} to confirm a slice, or a few have most weight")
        model, baseline, *_ = *self.plan.model_names, None
        overall = float(loss.overall @ loss.signs)
        about = next(iter(self.plan.metrics)), model, baseline, tuple(own.name for own in columns)
        return Slices(
            tuple(found), search.n_tried, overall, *about, skipped, n_dropped, self.plan.units
        )

    def run_locally(
        self, data: Any, progress: Progress | None = None, filesystem: Any = None
    ) -> Slices:
        """Search whatever `evaluate` takes."""
        with local_passes(data, self.request({}), progress, filesystem) as passes:
            return self.run(passes)


def default_metric(kind: Kind) -> str:
    """Return what to search by. Plain values have only their mean, which has no direction."""
    return kind.slice_metric or "mean"


def find_slices(
    data: Any,
    *,
    truth: str | None = None,
    score: Columns | None = None,
    predicted: Columns | None = None,
    estimate: Columns | None = None,
    probabilities: ClassColumns | None = None,
    logits: ClassColumns | None = None,
    value: Columns | None = None,
    baseline: str | None = None,
    metric: str | None = None,
    over: Columns | None = None,
    weight: str | None = None,
    resample: Columns | bool | None = None,
    depth: int = 2,
    n: int = 5,
    threshold: float | Mapping[str, float] | str | None = None,
    pos_label: Any = 1,
    missing: Missing = "raise",
    fill: Mapping[str, Any] | None = None,
    filesystem: Any = None,
) -> Slices:
    """Find where a model is worse, and confirm each finding on a held-out half of the rows.

    Parameters
    ----------
    data, truth, score, predicted, estimate, probabilities, logits, value
        As for `evaluate`. Name one model, or two with `baseline`.
    baseline : str, optional
        One of the two models. The search is then for where the other's change from it is worse.
    metric : str, optional
        A mean over rows or over one class, such as "log_loss" or "recall"; "rmse"; a formula that
        is one ``mean(...)`` and has a direction; or "roc_auc". By default it is "roc_auc" for
        scores, "accuracy" for labels, "log_loss" for class probabilities and "mae" for estimates.
    over : str or list of str, optional
        The columns to cut slices from, of which there may be 1,000. By default, all the other
        columns but those that look like identifiers. A missing value in them is one more value.
    resample : str or list of str, optional
        The columns whose values mark rows that belong together, such as a customer's. Without
        them, rows are taken as independent, and one customer's bad luck can pass for a slice.
    depth : int
        The most columns in one slice: 1, 2 or 3.
    n : int
        The most slices to return.
    weight, threshold, pos_label, missing, fill, filesystem
        As for `evaluate`.

    Returns
    -------
    Slices
        A sequence of `Slice`, which is empty if nothing was confirmed.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmetrics as fm
    >>> random = np.random.default_rng(0)
    >>> age, channel = random.integers(18, 70, 5000), random.choice(["app", "web"], 5000)
    >>> error = random.normal(size=5000) * np.where((channel == "app") & (age < 30), 3, 1)
    >>> data = {"channel": channel, "age": age, "y": np.zeros(5000), "e": error}
    >>> [str(found) for found in fm.find_slices(data, truth="y", estimate="e")]
    ['channel = app and age < 30']
    """
    return Task.from_arguments(locals()).run_locally(data, filesystem=filesystem)

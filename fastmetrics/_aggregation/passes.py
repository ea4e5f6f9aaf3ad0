"""The passes over some data that a plan needs: one, or two if an alert rate sets its thresholds."""

from collections.abc import Callable, Iterator
from typing import Any

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate
from fastmetrics._aggregation.batches import accumulate, with_rows
from fastmetrics._inputs.errors import ApproximationWarning, caution, warn
from fastmetrics._io.batches import Batch
from fastmetrics._io.request import Progress
from fastmetrics._io.scans import rereadable
from fastmetrics._io.sources import open_source
from fastmetrics._metrics.thresholds import at_alert_rate
from fastmetrics._plan.plan import Plan
from fastmetrics._plan.thresholds import AlertRate

_OR_KEEP_CURVE = ", or evaluate again with 'roc_auc' among the metrics"


def aggregate_data(
    data: Any,
    plan: Plan,
    progress: Progress | None = None,
    filesystem: Any = None,
    consume: Callable[[Iterator[Batch], Plan], GroupingSets] = accumulate,
) -> GroupingSets:
    """Run a plan on whatever `evaluate` takes."""
    data = rereadable(data, plan.request) if plan.pending_alert_rate else data
    with open_source(data, progress, filesystem) as read:
        return run_plan(plan, lambda own: read(own.request, lambda rows: consume(rows, own)))


def run_plan(plan: Plan, one_pass: Callable[[Plan], GroupingSets]) -> GroupingSets:
    """Find any thresholds that are pending, and then sum up the rows."""
    if (rate := plan.pending_alert_rate) is None:
        return with_rows(one_pass(plan))
    first = with_rows(one_pass(plan.for_thresholds())).first
    n_rows, cuts = first.n_rows, alert_thresholds(first, rate)
    del first  # with its curves
    sets = with_rows(one_pass(plan.with_threshold(cuts).with_metrics(plan.metric_names)))
    if sets.first.n_rows != n_rows:
        raise ValueError(
            f"threshold={str(rate)!r} reads the data twice, but it had {n_rows:,} rows and then "
            f"{sets.first.n_rows:,}; evaluate a copy that does not change"
        )
    return sets


def alert_thresholds(total: PartialAggregate, rate: AlertRate) -> dict[str, float]:
    """Return each model's threshold at an alert rate, given the aggregate of all rows."""
    found, share = {}, rate.percent / 100
    for model in total.models:
        if CURVES not in (values := total.collapsed_values(model)):
            raise ValueError(
                f"threshold={str(rate)!r} cannot be found from what this evaluation kept; give it "
                f"to evaluate{'' if total.plan.sums_outcomes else _OR_KEEP_CURVE}"
            )
        bins = values[CURVES].bins
        found[model], flagged = at_alert_rate(bins.curve, share)
        if bins.dropped is not None:
            message = f"merged scores, so the threshold of {model!r} at {rate} is approximate"
            warn(f"max_bins={total.plan.max_bins} {message}", ApproximationWarning)
        if flagged < 0.9 * share and total.total_weight:
            caution(
                f"{model!r} flags only {flagged:.2%} of the weight at {rate}, since the rows that "
                "have the next score would pass that rate"
            )
    return found

"""One model's calibration and lift in one group, bin by bin."""

from typing import TypeAlias

import numpy as np

from fastmetrics._accumulators.by_class import CLASS_LIST
from fastmetrics._accumulators.curves import CURVES, Curves
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._inputs.errors import ApproximationWarning, warn
from fastmetrics._inputs.options import check_count
from fastmetrics._kernels.layout import Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._metrics import calibration
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._metrics.ranking import lift_table

Binned: TypeAlias = dict[str, Floats]


def _checked(bins: int) -> int:
    if check_count("bins", bins, 1) > calibration.MAX_BINS:
        raise ValueError(f"bins must be at most {calibration.MAX_BINS:,}, not {bins}")
    return int(bins)


def _curve(aggregate: PartialAggregate, model: str, group: int, table: str) -> Curve:
    aggregate.plan.kind.check(**{table: True})
    if CURVES not in aggregate.models[model]:
        raise ValueError(
            f"{table} cannot be read from what this evaluation kept; "
            "evaluate again with 'roc_auc' among its metrics"
        )
    bins = aggregate.models[model][CURVES].bins.select(group)
    if bins.dropped is not None:
        message = f"max_bins={aggregate.plan.max_bins} merged scores, so {table} is approximate"
        warn(message, ApproximationWarning)
    curve: Curve = bins.curve
    return curve._replace(scores=bins.middles())


def calibration_of(aggregate: PartialAggregate, model: str, group: int, bins: int) -> Binned:
    """Read the sums that `ece` keeps of the likeliest class, or else bin a curve."""
    values, bins = aggregate.models[model], _checked(bins)
    if CLASS_LIST in values:
        if not values.keys() >= set(needs := calibration.of_confidence(bins)):
            raise ValueError(
                f"calibration in {bins} bins cannot be read from what this evaluation kept; "
                f"evaluate again with 'ece@{bins}' among its metrics"
            )
        sums = [values[need][group] for need in needs]
    else:
        curves = Curves.holding(SortedCurves.exact(_curve(aggregate, model, group, "calibration")))
        sums = [need.derive({CURVES: curves}, True) for need in calibration.of_scores(bins)]
    with quietly():
        return calibration.table(*map(np.ravel, sums))


def calibration_of_rare(aggregate: PartialAggregate, model: str, group: int, bins: int) -> Binned:
    """Let each bin expect about as many positives, where equal bins put all rows in the first."""
    fine = calibration_of(aggregate, model, group, calibration.MAX_BINS)
    fields = ("mean_score", "positive_rate")
    sums = {field: np.nan_to_num(fine[field]) * fine["weight"] for field in fields}
    running = sums["mean_score"].cumsum()
    starts = np.unique(running.searchsorted(running[-1] * np.arange(bins) / bins))
    weight = np.add.reduceat(fine["weight"], starts)
    with quietly():
        return {"weight": weight} | {f: np.add.reduceat(sums[f], starts) / weight for f in fields}


def lift_of(aggregate: PartialAggregate, model: str, group: int, bins: int) -> Binned:
    """Cut a curve into equal shares of its weight."""
    with quietly():
        return lift_table(_curve(aggregate, model, group, "lift"), _checked(bins))

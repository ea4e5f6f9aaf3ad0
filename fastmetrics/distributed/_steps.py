"""What workers and the driver do, whichever engine schedules it.

For an exact area, a sample cuts the scores into ranges. Each partition collapses its ties into a
curve and cuts that into a parcel for each range. The engine brings the parcels of a range
together, so equal scores meet. A parcel also says how much weight its partition has above the
range, so one shuffle is enough for precision too. Each range comes down to a few numbers.

Every step is a pure function of its input, so an engine may retry any of them.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.scored import in_one_dtype
from fastmetrics._accumulators.sorted_curves import rows_of_curve
from fastmetrics._aggregation.aggregate import GroupingSets
from fastmetrics._aggregation.batches import accumulate
from fastmetrics._evaluation.history import History
from fastmetrics._inputs.errors import holding_undefined, listing
from fastmetrics._io.frames import table_batches
from fastmetrics._io.request import Request
from fastmetrics._kernels import curves
from fastmetrics._kernels.layout import Floats
from fastmetrics._kernels.long_curves import total_of
from fastmetrics._kernels.ranks import Curve
from fastmetrics._metrics import curve as formulas
from fastmetrics._plan.plan import Plan
from fastmetrics._slices.binned import BinnedBatch
from fastmetrics._slices.passes import Binner, Sums, add_sums
from fastmetrics._slices.profiles import Profile, profile_batches
from fastmetrics._states.naive_errors import NaiveErrors

RANGE_ROWS = 2_000_000
SAMPLES_PER_RANGE = 200
FAN_IN = 8

_MOST_ROWS = 1 << 40  # of a partition, so that each row has a number of its own


class Range(NamedTuple):
    """All that the driver needs of one range of scores."""

    number: int
    positives: float
    negatives: float
    area: float
    precision_sum: float


class Engine(Protocol):
    """The adapter of one engine, for one frame and plan."""

    def evaluate(self) -> GroupingSets:
        """Add up `evaluate_partition` in a tree."""

    def sample(self) -> tuple[Floats, int, int]:
        """Return a uniform sample of the scores, the number of rows, and of partitions."""

    def sweep(self, splitters: Floats) -> list[Range]:
        """Shuffle the output of `parcels` by range, and return `sweep_range` of each."""


def evaluate_partition(plan: Plan, tables: Iterable[Any], number: int) -> GroupingSets:
    """Run the kernels on the tables of one partition."""
    where = f"partition {number}" + (" after the shuffle by query" if plan.query else "")
    return accumulate(
        table_batches(tables, plan.request, where), plan, first_row=number * _MOST_ROWS
    )


def naive_errors_of_partition(history: History, tables: Iterable[Any], number: int) -> NaiveErrors:
    """Take a partition that has all the rows of its series."""
    where = f"partition {number} after the shuffle by series"
    return history.naive_errors(table_batches(tables, history.request, where))


def profile_partition(
    request: Request, n_rows: int, tables: Iterable[Any], number: int
) -> dict[str, Profile]:
    """Profile the features of one partition, for a search for slices."""
    batches = table_batches(tables, request, f"partition {number}")
    return profile_batches(n_rows, batches, number * _MOST_ROWS)


def bin_partition(
    request: Request, make: Binner, tables: Iterable[Any], number: int
) -> list[BinnedBatch]:
    """Bin its rows."""
    return list(make(table_batches(tables, request, f"partition {number}"), number * _MOST_ROWS))


def sum_binned(function: Callable[[BinnedBatch], Sums], batches: Iterable[BinnedBatch]) -> Sums:
    """Add up what a function gives for some binned batches."""
    return add_sums(map(function, batches))


def count_ranges(n_rows: int, n_partitions: int) -> int:
    """Choose enough ranges to bound their size, and at least two."""
    return max(2, min(n_partitions, 8), math.ceil(n_rows / RANGE_ROWS))


def sweep_ranges(engine: Engine) -> list[Range]:
    """Run the shuffle. Any splitters give the exact answer; good ones balance the work."""
    sample, n_rows, n_partitions = engine.sample()
    sample = np.append(sample[np.isfinite(sample)], 0)
    shares = np.linspace(0, 1, count_ranges(n_rows, n_partitions) + 1)[1:-1]
    ranges = sorted(engine.sweep(np.unique(np.quantile(sample, shares, method="lower"))[::-1]))
    if not ranges:
        raise ValueError("the data has no rows")
    return ranges


def parcels(
    tables: Iterable[Any], plan: Plan, number: int, splitters: Floats
) -> Iterator[tuple[int, bytes]]:
    """Yield a parcel of one partition for each range, from the highest scores down."""
    aggregate = evaluate_partition(plan, tables, number).first
    if not aggregate.n_rows:
        return
    scores, pos, neg = aggregate.models[plan.models[0].name][CURVES].bins.curve
    edges = [0, *(len(scores) - np.searchsorted(scores[::-1], splitters, "right")), len(scores)]
    tp = fp = 0.0
    for index in range(len(edges) - 1):
        part = slice(edges[index], edges[index + 1])
        weights = [side[part] for side in (pos, neg)]
        if not plan.weight:
            weights = [w.astype(np.min_scalar_type(int(w.max(initial=0)))) for w in weights]
        yield index, pickle.dumps((scores[part], *weights, tp, fp, aggregate.neg_label))
        tp, fp = tp + total_of(pos[part]), fp + total_of(neg[part])


def sweep_range(number: int, blobs: Iterable[bytes]) -> Range:
    """Merge the parcels of one range, and sum it up."""
    scores, pos, neg, tp, fp, negative_labels = zip(*map(pickle.loads, blobs), strict=True)
    if len(labels := set(negative_labels) - {None}) > 1:
        raise ValueError(f"the truth has several labels that are not pos_label: {listing(labels)}")
    runs = Curve(*map(np.concatenate, (in_one_dtype(scores), pos, neg)))
    curve = rows_of_curve(runs)[0].curve() if len(runs.scores) else runs
    if not len(curve.scores):
        return Range(number, 0.0, 0.0, 0.0, 0.0)
    with holding_undefined():
        area = np.nan_to_num(formulas.area(curve.pos, curve.neg))
    precision_sum = curves.precision_sum(curve.pos, curve.neg, math.fsum(tp), math.fsum(fp))
    return Range(number, *formulas.class_weights(curve.pos, curve.neg), float(area), precision_sum)


def roc_auc(ranges: list[Range]) -> float:
    """Combine the ranges into the area under the ROC curve."""
    return formulas.area(*np.array([part[1:4] for part in ranges], dtype=np.float64).T.copy())


def average_precision(ranges: list[Range]) -> float:
    """Combine the ranges into the average precision."""
    sides = np.array([part[1:3] for part in ranges], dtype=np.float64).T.copy()
    positives, _ = formulas.class_weights(*sides)
    return formulas.mean_precision(math.fsum(part.precision_sum for part in ranges), positives)

"""The formulas over a curve: distinct scores, highest first, with the weight of each class."""

import math
from functools import partial
from itertools import accumulate

import numpy as np

from fastmetrics._accumulators.scored import Scored
from fastmetrics._accumulators.sorted_curves import SortedCurves
from fastmetrics._inputs.errors import check_total_weight, undefined, warn
from fastmetrics._kernels import curves
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.long_curves import area_of_ranges
from fastmetrics._kernels.pieces import split_rows
from fastmetrics._kernels.pool import map_tasks
from fastmetrics._kernels.ranks import Curve, Sweep, count_rare_pairs
from fastmetrics._results import Counts


def class_weights(pos: Floats, neg: Floats) -> tuple[float, float]:
    """Return the weight of the positives and of the negatives."""
    positives, negatives = curves.total(pos), curves.total(neg)
    check_total_weight(positives + negatives)
    return positives, negatives


def one_class(metric: str, positives: float) -> float:
    """Warn that a metric needs both classes, and return NaN."""
    lacking = "negative" if positives else "positive"
    return undefined(metric, f"y_true has only one class: no {lacking} rows")


def area(pos: Floats, neg: Floats, inner: Floats | None = None) -> float:
    """Return the area under the ROC curve.

    The entries may also be whole ranges of scores, whose own areas `inner` then gives.
    """
    positives, negatives = class_weights(pos, neg)
    if not positives or not negatives:
        return one_class("ROC AUC", positives)
    return area_of_ranges(pos, neg, inner, positives, negatives)


def mean_precision(precision_sum: float, positives: float) -> float:
    """Return the average precision from the sum of precision over the positives."""
    if not positives:
        return undefined("average precision", "y_true has no positive rows", 0.0)
    return min(1.0, precision_sum / positives)


def average_precision(curve: Curve) -> float:
    """Return the mean of the precision at each positive."""
    positives, _ = class_weights(curve.pos, curve.neg)
    return mean_precision(curves.precision_sum(curve.pos, curve.neg, 0, 0), positives)


def points(curve: Curve, keep: str = "all", rates: bool = False) -> tuple[Floats, Floats, Array]:
    """Return TP, FP and the threshold, from the point where nothing is positive downwards.

    With `rates`, the counts are shares of their class, or NaN for an absent class. That first
    point has no score, so its threshold is left at zero.
    """
    if not len(curve.scores):
        check_total_weight(0)
    edges = split_rows(len(curve.scores))
    survey = partial(curves.survey, curve.pos, curve.neg, keep)
    pieces = map_tasks(lambda i: survey(edges[i], edges[i + 1]), len(edges) - 1)
    kept, tp_above, fp_above = ([0, *accumulate(column)] for column in zip(*pieces, strict=True))
    check_total_weight(tp_above[-1] + fp_above[-1])
    divisors = (tp_above[-1] or math.nan, fp_above[-1] or math.nan) if rates else (1, 1)
    size = kept[-1] + 1
    thresholds, tps, fps = np.empty(size, curve.scores.dtype), np.empty(size), np.empty(size)
    thresholds[0], tps[0], fps[0] = 0, 0 / divisors[0], 0 / divisors[1]

    def write(i: int) -> None:
        out = slice(1 + kept[i], 1 + kept[i + 1])
        curves.accumulate(
            curve.scores.view(np.int64), curve.pos, curve.neg, keep, tp_above[i], fp_above[i],
            *divisors, thresholds[out].view(np.int64), tps[out], fps[out], edges[i], edges[i + 1],
        )  # fmt: skip

    map_tasks(write, len(pieces))
    return tps, fps, thresholds


def counts_along(curve: Curve, weighted: bool) -> tuple[Counts, Array]:
    """Return all four counts and the threshold, at each of the `points` of a curve.

    Weights below a threshold are summed from below: a subtraction would lose the light ones.
    """
    if not weighted:
        tps, fps, thresholds = points(curve)
        return Counts(tps, fps, tps[-1] - tps, fps[-1] - fps), thresholds
    class_weights(curve.pos, curve.neg)
    sides = curve.pos, curve.neg, curve.pos[::-1], curve.neg[::-1]
    tps, fps, fns, tns = map_tasks(lambda i: curves.running_totals(sides[i]), len(sides))
    return Counts(tps, fps, fns[::-1], tns[::-1]), np.concatenate([curve.scores[:1], curve.scores])


def from_infinity(thresholds: Array) -> Floats:
    """Return the thresholds of `points` as floats, the first of which no score reaches."""
    result = thresholds.astype(np.float64, copy=False)
    result[0] = np.inf
    return result


def roc_points(curve: Curve, drop_intermediate: bool) -> tuple[Floats, Floats, Floats]:
    """Return the false and true positive rates and the thresholds."""
    tpr, fpr, thresholds = points(curve, "corners" if drop_intermediate else "all", True)
    if math.isnan(tpr[0]) or math.isnan(fpr[0]):
        has_positives = not math.isnan(tpr[0])
        one_class(f"the {'false' if has_positives else 'true'} positive rate", has_positives)
    return fpr, tpr, from_infinity(thresholds)


def precision_recall_points(curve: Curve, drop_intermediate: bool) -> tuple[Floats, Floats, Array]:
    """Return precision, recall and the thresholds, from the lowest threshold upwards."""
    tps, fps, thresholds = points(curve, "recall steps" if drop_intermediate else "all")
    precision = np.add(tps, fps, out=fps)
    np.divide(tps[1:], precision[1:], out=precision[1:])
    precision[0] = 1
    if tps[-1]:
        tps /= tps[-1]
    else:
        warn("recall is undefined because y_true has no positive rows; it counts as 1")
        tps[1:] = 1
    return precision[::-1], tps[::-1], thresholds[:0:-1]


def area_of_pairs(twice_u: int, positives: int, negatives: int) -> float:
    """Return the area from twice the Mann-Whitney U, with one rounding."""
    if positives and negatives:
        return twice_u / (2 * positives * negatives)
    return one_class("ROC AUC", positives)


def area_of_rows(rows: Scored) -> float:
    """Return the area under the ROC curve, without storing the curve."""
    if rows.weights is None and (pairs := count_rare_pairs(rows.positive, rows.scores)):
        return area_of_pairs(*pairs)
    sweep = Sweep(*rows)
    if curve := sweep.count_ties():
        return area(curve.pos, curve.neg)
    return area_of_pairs(*sweep.count_pairs()) if rows.weights is None else area(*sweep.areas())


def average_precision_of_rows(rows: Scored) -> float:
    """Return the average precision, without storing the curve unless there are weights."""
    sweep = Sweep(*rows)
    curve = sweep.count_ties()
    if curve is None and rows.weights is None:
        return mean_precision(*sweep.sum_precisions())
    return average_precision(curve or sweep.curve())


def of_both_classes(metric: str, curve: Curve, measure: str, setting: float = 0) -> float:
    """Return one of `measures.pyx`, and warn if it lacks a class."""
    positives, negatives = class_weights(curve.pos, curve.neg)
    if not positives or not negatives:
        return one_class(metric, positives)
    return float(SortedCurves.exact(curve).measure(measure, setting)[0])

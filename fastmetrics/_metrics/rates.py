"""The formulas over true and false positives and negatives, and their averages over classes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.classes import ByClass, sum_by
from fastmetrics._inputs.errors import listing, warn
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics.arithmetic import clip, quietly
from fastmetrics._results import Counts

AVERAGES = ("binary", "micro", "macro", "weighted", "samples", None)

AddUp = Callable[[Array], Any]
"""Sums over the classes. Of two classes, one against the rest says it all and needs no sum."""


class Rate(NamedTuple):
    """A metric that is one count over another."""

    name: str
    terms: Callable[[Any, Any, Any, Any], tuple[Any, Any]]  # of tp, fp, fn and tn
    lacks: str  # what is absent where the denominator is zero


PRECISION = Rate("precision", lambda tp, fp, fn, tn: (tp, tp + fp), "predicted positives")
RECALL = Rate("recall", lambda tp, fp, fn, tn: (tp, tp + fn), "actual positives")
SPECIFICITY = Rate("specificity", lambda tp, fp, fn, tn: (tn, tn + fp), "actual negatives")
FALL_OUT = Rate("false positive rate", lambda tp, fp, fn, tn: (fp, tn + fp), "actual negatives")
MISS_RATE = Rate("false negative rate", lambda tp, fp, fn, tn: (fn, tp + fn), "actual positives")
NPV = Rate("negative predictive value", lambda tp, fp, fn, tn: (tn, tn + fn), "predicted negatives")
SELECTION_RATE = Rate("selection rate", lambda tp, fp, fn, tn: (tp + fp, tp + tn + fp + fn), "rows")
PREVALENCE = Rate("prevalence", lambda tp, fp, fn, tn: (tp + fn, tp + tn + fp + fn), "rows")
ACCURACY = Rate("accuracy", lambda tp, fp, fn, tn: (tp + tn, tp + tn + fp + fn), "rows")
ERROR_RATE = Rate("error rate", lambda tp, fp, fn, tn: (fp + fn, tp + tn + fp + fn), "rows")
_EITHER = "actual or predicted positives"
JACCARD = Rate("jaccard", lambda tp, fp, fn, tn: (tp, tp + fp + fn), _EITHER)


def f_beta(beta: float) -> Rate:
    """Return the F-score that values recall `beta` times as much as precision."""
    square = beta * beta
    if square == 0 or math.isinf(square):
        return (RECALL if square else PRECISION)._replace(name="f-score")
    on_misses, on_alarms = square / (1 + square), 1 / (1 + square)
    return Rate(
        "f-score", lambda tp, fp, fn, _: (tp, tp + on_misses * fn + on_alarms * fp), _EITHER
    )


F1 = f_beta(1)


def divide(rate: Rate, counts: Counts, fill: float = math.nan) -> Floats:
    """Return a rate for arrays of counts, with `fill` where it is undefined."""
    top, bottom = rate.terms(*counts)
    result: Floats = np.empty_like(top, np.float64)
    result.fill(fill)
    np.divide(top, bottom, out=result, where=bottom != 0)
    return result


def _as_shares(counts: Counts) -> Counts:
    """Divide huge or tiny weights by their total, so that their products stay in range."""
    total = counts.tp + counts.fp + counts.fn + counts.tn
    extreme = abs(np.frexp(total)[1]) > 200
    if not np.count_nonzero(extreme):
        return counts
    unit = np.where(extreme, total, 1.0)
    return Counts(*(cell / unit for cell in counts))


def matthews(counts: Counts, add_up: AddUp = np.add.reduce) -> Floats:
    """Return the correlation over some classes; NaN if a side has only one.

    The sums of products are arranged so that none is the difference of two large numbers.
    """
    tp, fp, fn, tn = _as_shares(counts)
    true_spread, pred_spread = add_up((tp + fn) * (tn + fp)), add_up((tp + fp) * (tn + fn))
    with quietly():
        share = add_up(tp * tn - fp * fn) / true_spread
        result: Floats = clip(share * np.sqrt(true_spread / pred_spread), -1, 1)
    return result


def kappa(counts: Counts, add_up: AddUp = np.add.reduce) -> Floats:
    """Return Cohen's kappa over some classes; NaN if no disagreement is possible."""
    tp, fp, fn, tn = _as_shares(counts)
    by_chance = add_up((tp + fn) * (tn + fn) + (tn + fp) * (tp + fp))
    with quietly():
        result: Floats = 2 * add_up(tp * tn - fp * fn) / by_chance
    return result


def quadratic_kappa(groups: Array, true: Array, pred: Array, weights: Floats, size: int) -> Floats:
    """Return the kappa of each of `size` groups, given cells whose classes are places on a scale.

    It is 1 less the mean squared distance, over what two independent raters would have.
    """
    with quietly():
        shares = weights / sum_by(groups, weights, size).take(groups)
        pivots = np.zeros(size)
        pivots[groups[shares > 0]] = true[shares > 0]  # so that a single class leaves exactly 0
        sides = [side - pivots.take(groups) for side in (true, pred)]
        means = [sum_by(groups, shares * side, size) for side in sides]
        spread = sum(
            (side - mean.take(groups)) ** 2 for side, mean in zip(sides, means, strict=True)
        )
        by_chance = sum_by(groups, shares * spread, size) + (means[0] - means[1]) ** 2
        result: Floats = 1 - sum_by(groups, shares * (true - pred) ** 2, size) / by_chance
    return result


def mean_recall(counts: Counts) -> Floats:
    """Return the balanced accuracy: the mean recall of the classes that the truth has."""
    result: Floats = divide(RECALL, counts, 0).sum(axis=0) / (counts.tp + counts.fn > 0).sum(axis=0)
    return result


def _stand_in(rate: Rate, where: str, zero_division: Any) -> float:
    if not isinstance(zero_division, str):
        return float(zero_division)
    problem = f"{rate.name} is undefined {where}: there are no {rate.lacks}"
    warn(f"{problem}. It counts as 0; set zero_division to choose the value")
    return 0.0


def single(rate: Rate, counts: tuple[Any, ...], zero_division: Any, label: Any) -> float:
    """Return a rate for one set of counts."""
    top, bottom = rate.terms(*counts)
    return float(top / bottom) if bottom else _stand_in(rate, f"for label {label!r}", zero_division)


def averaged(rate: Rate, table: ByClass, average: str | None, zero_division: Any) -> Any:
    """Return a rate for each class, or an average of them that leaves out NaN."""
    if average == "micro":
        pooled = Counts(*(cell.sum(dtype=np.float64) for cell in table.counts))
        return single(rate, pooled, zero_division, table.labels[:8].tolist())
    values = divide(rate, table.counts)
    if (gaps := np.isnan(values)).any():
        where = f"for {'row' if average == 'samples' else 'label'} {listing(table.labels[gaps])}"
        values[gaps] = _stand_in(rate, where, zero_division)
    if average is None:
        return values
    known = ~np.isnan(values)
    weights = table.support if average == "weighted" else table.row_weights
    if weights is not None and weights[known].any():
        return float(np.average(values[known], weights=weights[known].astype(np.float64)))
    return float(values[known].mean()) if known.any() else math.nan


def averaged_resamples(rate: Rate, tables: ByClass, average: str) -> Floats:
    """Return an average over classes for each column of counts. Within it, 0/0 is 0."""
    if average == "micro":
        return divide(rate, Counts(*(cell.sum(axis=0) for cell in tables.counts)))
    weights = tables.support if average == "weighted" else None
    result: Floats = np.average(divide(rate, tables.counts, 0), axis=0, weights=weights)
    return result

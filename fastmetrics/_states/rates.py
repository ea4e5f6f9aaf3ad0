"""The formulas over true and false positives and negatives, and their averages over classes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.errors import listing, warn
from fastmetrics._inputs.labels import positions
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._states.results import Counts

AVERAGES = ("binary", "micro", "macro", "weighted", "samples", None)


class Rate(NamedTuple):
    """A metric that is one count over another."""

    name: str
    terms: Callable[[Any, Any, Any, Any], tuple[Any, Any]]  # of tp, fp, fn and tn
    lacks: str  # what is absent where the denominator is zero


PRECISION = Rate("precision", lambda tp, fp, fn, tn: (tp, tp + fp), "predicted positives")
RECALL = Rate("recall", lambda tp, fp, fn, tn: (tp, tp + fn), "actual positives")
SPECIFICITY = Rate("specificity", lambda tp, fp, fn, tn: (tn, tn + fp), "actual negatives")
FALL_OUT = Rate("false positive rate", lambda tp, fp, fn, tn: (fp, tn + fp), "actual negatives")
ACCURACY = Rate("accuracy", lambda tp, fp, fn, tn: (tp + tn, tp + tn + fp + fn), "rows")
ERROR_RATE = Rate("error rate", lambda tp, fp, fn, tn: (fp + fn, tp + tn + fp + fn), "rows")
JACCARD = Rate(
    "jaccard", lambda tp, fp, fn, tn: (tp, tp + fp + fn), "actual or predicted positives"
)


def f_beta(beta: float) -> Rate:
    """Return the F-score that values recall `beta` times as much as precision."""
    square = beta * beta
    if square == 0 or math.isinf(square):
        return (RECALL if square else PRECISION)._replace(name="f-score")
    on_misses, on_alarms = square / (1 + square), 1 / (1 + square)
    return Rate(
        "f-score", lambda tp, fp, fn, tn: (tp, tp + on_misses * fn + on_alarms * fp), JACCARD.lacks
    )


F1 = f_beta(1)


def divide(rate: Rate, counts: Counts, fill: float = math.nan) -> Floats:
    """Return a rate for arrays of counts, with `fill` where it is undefined."""
    top, bottom = rate.terms(*counts)
    result: Floats = np.divide(
        top, bottom, out=np.full(np.shape(top), float(fill)), where=bottom != 0
    )
    return result


def matthews(counts: Counts) -> Floats:
    """Return the correlation over the classes of the first axis; NaN if a side has one class.

    The sums of products are arranged so that none is the difference of two large numbers.
    """
    total = sum(cell[0] for cell in counts)
    tp, fp, fn, tn = (np.ldexp(cell, -np.frexp(total)[1], dtype=np.float64) for cell in counts)
    true_spread = ((tp + fn) * (tn + fp)).sum(axis=0)
    pred_spread = ((tp + fp) * (tn + fn)).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        share = (tp * tn - fp * fn).sum(axis=0) / true_spread
        result: Floats = np.clip(share * np.sqrt(true_spread / pred_spread), -1, 1)
    return result


class ByClass(NamedTuple):
    """Each class against the rest; or, for a samples average, each row with its weight."""

    labels: Array
    counts: Counts
    row_weights: Array | None = None

    @classmethod
    def from_margins(cls, labels: Array, tp: Floats, fp: Floats, fn: Floats) -> "ByClass":
        """Complete the counts of single-label classes with their true negatives."""
        if len(labels) == 2:
            return cls(labels, Counts(tp, fp, fn, tp[::-1]))
        # Subtract the smaller error from a sum that leaves the class out, to keep weights' digits.
        tn = np.where(fp <= fn, _sum_of_others(tp + fn) - fp, _sum_of_others(tp + fp) - fn)
        return cls(labels, Counts(tp, fp, fn, np.maximum(tn, 0)))

    @property
    def support(self) -> Floats:
        """The true weight of each class."""
        support: Floats = self.counts.tp + self.counts.fn
        return support

    def select(self, labels: Array | None) -> "ByClass":
        """Keep these labels, in their order. One that never occurs has only true negatives."""
        if labels is None:
            return self
        index = positions(labels, self.labels)
        total = sum(cell[:1] for cell in self.counts)
        absent = Counts(0 * total, 0 * total, 0 * total, total)
        cells = (np.concatenate(pair)[index] for pair in zip(self.counts, absent, strict=True))
        return ByClass(labels, Counts(*cells))

    def of(self, pos_label: Any) -> Counts:
        """Return the counts of one class, which may be absent only beside a single other."""
        labels = self.labels.tolist()
        if pos_label in labels:
            return Counts(*(cell[labels.index(pos_label)].item() for cell in self.counts))
        if len(labels) > 1:
            raise ValueError(f"pos_label is {pos_label!r}, but the labels are {listing(labels)}")
        return Counts(0, 0, 0, float(sum(cell[0] for cell in self.counts)))

    def binary(self, pos_label: Any) -> Counts:
        """Return the counts of the positive class, where there are at most two."""
        if len(self.labels) > 2:
            raise ValueError(
                f"average='binary' needs two classes, but the labels are {listing(self.labels)}; "
                "choose average='macro', 'micro', 'weighted' or None"
            )
        return self.of(pos_label)


def _sum_of_others(values: Floats) -> Floats:
    others = np.zeros(values.shape)
    others[1:] += np.cumsum(values[:-1], axis=0)
    others[:-1] += np.cumsum(values[:0:-1], axis=0)[::-1]
    return others


def _stand_in(rate: Rate, where: str, zero_division: Any) -> float:
    if not isinstance(zero_division, str):
        return float(zero_division)
    warn(
        f"{rate.name} is undefined {where}: there are no {rate.lacks}. "
        "It counts as 0; set zero_division to choose the value"
    )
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

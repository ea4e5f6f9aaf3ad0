"""The state behind every metric of scores."""

import math
from typing import Any, Literal, Self

import numpy as np

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.curves import CURVES, Curves
from fastmetrics._accumulators.scored import Scored, find_bad_scored_row, read_scored, split_classes
from fastmetrics._accumulators.sorted_curves import EXACT, SortedCurves
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs import errors
from fastmetrics._inputs.errors import warn_of_unused
from fastmetrics._inputs.labels import as_label
from fastmetrics._inputs.numbers import as_numbers
from fastmetrics._inputs.options import check_choice, check_level, check_max_bins, check_range
from fastmetrics._kernels import curves
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.long_curves import total_of
from fastmetrics._kernels.ranks import Curve
from fastmetrics._kernels.status import BadRows
from fastmetrics._metrics import (
    area_intervals,
    binning_bounds,
    intervals,
    rates,
    threshold_search,
    thresholds,
)
from fastmetrics._metrics import curve as formulas
from fastmetrics._metrics.arithmetic import quietly
from fastmetrics._results import Counts, Interval
from fastmetrics._states.base import Contents, ModelState, require_rows
from fastmetrics._states.confusion import Confusion, two_classes
from fastmetrics._states.ranking_buffer import RankingBuffer

_EXACT_PAIRS = 1 << 26  # rows, up to which float64 counts their pairs without rounding


class Ranking(ModelState, saved_as="Ranking"):
    """Positives and negatives in score order. A score at or above a threshold is positive.

    Parameters
    ----------
    pos_label : int, bool or str
        The positive label. There may be one other label.
    max_bins : int, optional
        Hold at most this many scores, by merging neighbours once there are more. Then
        `roc_auc` is the middle of `roc_auc_bounds`, and any other result that merging can change
        comes with an `ApproximationWarning`. By default every distinct score is kept.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> r = fm.Ranking().update([0, 1], [0.1, 0.2]) + fm.Ranking().update([0, 1], [0.7, 0.8])
    >>> r.roc_auc()
    0.75
    >>> r.at(0.5).counts()
    Counts(tp=1, fp=1, fn=1, tn=1)
    """

    def __init__(self, pos_label: Any = 1, max_bins: int | None = None) -> None:
        self._pos_label = as_label(pos_label, "pos_label")
        self._neg_label: Any = None
        self._rows = RankingBuffer(check_max_bins(max_bins))
        self._weight, self._weighted = 0.0, False

    def update(self, y_true: Any, y_score: Any, sample_weight: Any = None) -> Self:
        """Add a batch of true labels and scores, and return this state."""
        labels, scores, weights = read_scored(y_true, y_score, sample_weight, allow_empty=True)
        if not (n_rows := len(scores)):
            return self
        positive, neg_label = split_classes(labels, self._pos_label, self._neg_label)
        try:
            loads = None if weights is None else weights.astype(np.float64)
            if loads is not None and not 0 <= loads.min() <= loads.max() < np.inf:
                raise BadRows
            weight = self._weight_with(n_rows if loads is None else curves.total(loads))
            self._rows, self._weight = self._rows.plus_rows(Scored(positive, scores, loads)), weight
        except BadRows:
            raise find_bad_scored_row(labels, scores, weights) from None
        self._neg_label, self._weighted = neg_label, self._weighted or weights is not None
        self._n_rows += n_rows
        return self

    def _absorb(self, other: Self) -> None:
        negative = other._neg_label if self._neg_label is None else self._neg_label
        theirs = negative if other._neg_label is None else other._neg_label
        for what, own, others in [
            ("positive labels", self._pos_label, other._pos_label),
            ("negative labels", negative, theirs),
            ("max_bins", self._rows.max_bins, other._rows.max_bins),
        ]:
            if own != others:
                raise ValueError(f"cannot add rankings whose {what} are {own!r} and {others!r}")
        weight = self._weight_with(other._weight)
        self._rows, self._weight = self._rows.plus_buffer(other._rows), weight
        self._neg_label, self._weighted = negative, self._weighted or other._weighted
        self._n_rows += other._n_rows

    def _weight_with(self, more: float) -> float:
        errors.check_total_weight(max(self._weight + more, 1))
        return self._weight + more

    def _bins(self) -> SortedCurves:
        buffer = self._rows = self._rows.flushed()
        total: SortedCurves = buffer.total
        return total

    def _curve(self, approximate: str | None = None) -> Curve:
        """Return the curve, and warn that a result is approximate if scores were merged."""
        require_rows(self)
        errors.check_total_weight(self._weight)
        if approximate and self._bins().dropped is not None:
            errors.warn(
                f"{approximate} is approximate: max_bins={self._rows.max_bins} merged scores",
                errors.ApproximationWarning,
            )
        return self._bins().curve

    def roc_auc(self) -> float:
        """Return the chance that a positive outscores a negative, with ties as half."""
        return formulas.area(*self._curve()[1:])

    def roc_auc_bounds(self) -> tuple[float, float]:
        """Return hard limits on the exact AUC. They are equal unless scores were merged."""
        low, high = binning_bounds.area_bounds(np.array([self.roc_auc()]), self._bins())
        return low.item(), high.item()

    def roc_curve(self, *, drop_intermediate: bool = True) -> tuple[Floats, Floats, Floats]:
        """Return false positive rates, true positive rates and thresholds, as `roc_curve` does."""
        return formulas.roc_points(self._curve("the ROC curve"), drop_intermediate)

    def average_precision(self) -> float:
        """Return the mean of the precision at each positive."""
        return formulas.average_precision(self._curve("average precision"))

    def precision_recall_curve(
        self, *, drop_intermediate: bool = False
    ) -> tuple[Floats, Floats, Array]:
        """Return precisions, recalls and thresholds, as `precision_recall_curve` does."""
        curve = self._curve("the precision-recall curve")
        return formulas.precision_recall_points(curve, drop_intermediate)

    def ks(self) -> float:
        """Return the Kolmogorov-Smirnov statistic: the largest gap between TPR and FPR."""
        return formulas.of_both_classes("the KS statistic", self._curve("the KS statistic"), "ks")

    def counts_at(self, thresholds: Any) -> Counts:
        """Return the counts at each of some thresholds, as arrays."""
        return self._counts_at(as_numbers(thresholds, "thresholds"), "thresholds")

    def at(self, threshold: float) -> Confusion:
        """Return the confusion state of the rule ``score >= threshold``.

        If only positives were seen, the other label is taken to be 0 (1 beside 0), or "not x".
        To combine shards, add the rankings first.
        """
        cells = self._counts_at(as_numbers([threshold], "threshold"), "threshold")
        positive, negative = self._pos_label, self._neg_label
        if negative is None:
            is_text = isinstance(positive, str)
            negative = f"not {positive}" if is_text else type(positive)(not positive)
        counts = Counts(*(cell[0] for cell in cells))
        return two_classes(counts, negative, positive, self._n_rows, self._weighted)

    def _counts_at(self, cuts: Array, name: str) -> Counts:
        if (gaps := np.isnan(cuts)).any():
            raise errors.row_error(name, errors.MISSING_VALUE.format("NaN"), gaps)
        cuts = cuts.astype(np.float64) if cuts.dtype.kind == "f" else cuts
        reached = thresholds.scores_reaching(self._curve().scores, cuts)
        bins = self._bins()
        exact = (
            bins.dropped is None
            or (reached == thresholds.scores_reaching(bins.bin_max, cuts)).all()
        )
        curve = self._curve(None if exact else "a count at a threshold inside a bin")
        counts = thresholds.counts_above(curve, reached)
        return counts if self._weighted else Counts(*(cell.astype(np.int64) for cell in counts))

    def best_threshold(
        self,
        metric: Literal["f1", "youden", "precision", "recall", "accuracy", "mcc"] = "f1",
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fpr: float | None = None,
        confidence: float | None = None,
    ) -> float:
        """Return the threshold that maximises a metric. Ties go to the highest.

        Parameters
        ----------
        metric : {"f1", "youden", "precision", "recall", "accuracy", "mcc"}
            What to maximise.
        min_precision, min_recall, max_fpr : float, optional
            Constraints. If no threshold meets them, the error names the best that can be reached.
        confidence : float, optional
            Make each constraint hold on new rows with this confidence, by a one-sided Wilson
            bound that allows for the search over thresholds.

        Returns
        -------
        float
            One of the scores, or infinity if it is best to call no row positive.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> r = fm.Ranking().update([0, 1, 0, 1, 1], [0.1, 0.3, 0.5, 0.7, 0.9])
        >>> r.best_threshold("f1"), r.best_threshold("recall", min_precision=0.9)
        (0.3, 0.7)
        """
        check_choice("metric", metric, list(threshold_search.OBJECTIVES))
        if confidence is not None:
            check_level("confidence", confidence)
            intervals.refuse_weights(self._weighted, "confidence")
        constraints = [
            threshold_search.Constraint(name, rate, sign, check_range(name, limit, 0, 1))
            for name, rate, sign, limit in [
                ("min_precision", rates.PRECISION, 1, min_precision),
                ("min_recall", rates.RECALL, 1, min_recall),
                ("max_fpr", rates.FALL_OUT, -1, max_fpr),
            ]
            if limit is not None
        ]
        search = self._search()
        if confidence is not None and not constraints:
            warn_of_unused("confidence", confidence, "without a constraint, such as min_precision")
        if confidence is not None:
            sizes = len(self._curve().scores), self._n_rows
            constraints = [limit.at_confidence(confidence, *sizes) for limit in constraints]
        return search.best(threshold_search.OBJECTIVES[metric], constraints)

    def cheapest_threshold(self, cost_fp: float = 1, cost_fn: float = 1) -> float:
        """Return the threshold at which the errors cost least. Ties go to the highest.

        Parameters
        ----------
        cost_fp, cost_fn : float
            The cost of one false positive, and of one false negative.

        Returns
        -------
        float
            One of the scores, or infinity if it is cheapest to call no row positive.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> r = fm.Ranking().update([0, 1, 0, 1, 1], [0.1, 0.3, 0.5, 0.7, 0.9])
        >>> r.cheapest_threshold(cost_fp=1, cost_fn=20)
        0.3
        """
        costs = check_range("cost_fp", cost_fp), check_range("cost_fn", cost_fn)
        if not 0 < max(costs) < math.inf:
            raise ValueError("cost_fp and cost_fn must be finite, and not both zero")
        per_fp, per_fn = (cost / max(costs) for cost in costs)
        saving = threshold_search.Objective(lambda c: -(per_fp * c.fp + per_fn * c.fn))
        return self._search().best(saving, [])

    def _search(self) -> threshold_search.Search:
        curve = self._curve("the choice of threshold")
        if not all(formulas.class_weights(curve.pos, curve.neg)):
            raise ValueError("no threshold can be chosen, because y_true has only one class")
        return threshold_search.Search(curve, self._weighted)

    def interval(
        self,
        metric: Literal["roc_auc", "average_precision"] = "roc_auc",
        level: float = 0.95,
        seed: int = 0,
    ) -> Interval:
        """Return a metric with its confidence interval.

        Parameters
        ----------
        metric : {"roc_auc", "average_precision"}
            AUC gets DeLong's interval, and average precision a percentile bootstrap. Both are
            widened for small or nearly perfect samples, and for what `max_bins` has merged. Both
            take the rows to be independent.
        level : float
            The two-sided confidence level.
        seed : int
            Fixes the bootstrap.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> r = fm.Ranking().update([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
        >>> [round(x, 3) for x in r.interval("roc_auc")]
        [0.889, 0.261, 0.995]
        """
        check_choice("metric", metric, ["roc_auc", "average_precision"])
        check_level("level", level)
        intervals.refuse_weights(self._weighted, "an interval")
        curve = self._curve("the interval")
        bins = self._bins()
        sides = [bins] if bins.dropped is None else bins.extremes()
        if metric == "roc_auc":
            with quietly():
                interval = area_intervals.roc_auc_interval
                found = [intervals.in_floats(interval(side, level)) for side in sides]
            estimate = found[0].estimate
            if len(found) > 1 or self._n_rows > _EXACT_PAIRS or math.isnan(estimate):
                estimate = self.roc_auc()
            if math.isnan(found[0].low) and not math.isnan(estimate):
                area_intervals.warn_of_no_variance()
            return intervals.hull(estimate, *found)
        bootstrap = area_intervals.average_precision_interval
        worst, *best = (bootstrap(side.curve, level, seed) for side in sides)
        if best:
            from_ties = binning_bounds.precision_from_ties(bins, False)[0]
            worst = worst._replace(low=max(worst.low - from_ties, 0))
            worst = intervals.hull(formulas.average_precision(curve), worst, *best)
        return intervals.in_floats(worst)

    def __repr__(self) -> str:
        limit = f", max_bins={self._rows.max_bins}" if self._rows.max_bins else ""
        return f"Ranking(n_rows={self._n_rows}, pos_label={self._pos_label!r}{limit})"

    def _parts(self) -> tuple[Header, Arrays]:
        bins = self._bins()
        header = {
            "pos_label": self._pos_label,
            "neg_label": self._neg_label,
            "max_bins": self._rows.max_bins,
            "dropped_bits": EXACT if bins.dropped is None else int(bins.dropped[0]),
            "weighted": self._weighted,
        }
        arrays = CURVES.to_arrays(Curves.holding(bins))[1]
        return header, {k: arrays[k] for k in ("scores", "pos", "neg", "tops") if k in arrays}

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        pos_label, neg_label, weighted = (header[k] for k in ("pos_label", "neg_label", "weighted"))
        labels = [pos_label] if neg_label is None else [pos_label, neg_label]
        stored.read_labels(labels, ordered=False)
        dropped = header["dropped_bits"]
        require(type(dropped) is int and EXACT <= dropped <= 64, "bins")
        arrays = arrays | {"offsets": np.array([0, len(arrays["scores"])], np.int64)}
        if dropped != EXACT:
            arrays["dropped_bits"] = np.array([dropped], np.int8)
        value = CURVES.select(CURVES.from_arrays(header, arrays, 1), 0)
        state = cls._holding(Contents(value, header["n_rows"], weighted, pos_label, neg_label))
        require(math.isfinite(state._weight) and type(weighted) is bool, "weights")
        totals = Totals.of_state(header["n_rows"], state._weight, weighted)
        CURVES.check(value, totals._replace(max_bins=value.max_bins))
        return state

    def _contents(self) -> Contents:
        value = Curves.holding(self._bins(), self._rows.max_bins)
        labels = self._pos_label, self._neg_label
        return Contents(value, self._n_rows, self._weighted, *labels, self._weight)

    @classmethod
    def _holding(cls, contents: Contents) -> Self:
        bins, max_bins = contents.value.bins, contents.value.max_bins
        state = cls(contents.pos_label, max_bins)
        state._neg_label, state._weighted = contents.neg_label, contents.weighted
        state._weight = total_of(bins.curve.pos) + total_of(bins.curve.neg)
        state._rows = RankingBuffer(max_bins, bins)
        return state


def curve_of(ranking: Ranking) -> Curve:
    """Return the curve of a ranking that has rows and weight."""
    return ranking._curve()

"""The metrics of a ranking, which read the curve of each group."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics._accumulators.curves import Curves
from fastmetrics._accumulators.sorted_curves import rows_of_curve
from fastmetrics._kernels import curves as kernels
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._kernels.ranks import Curve
from fastmetrics._metrics import area_intervals
from fastmetrics._metrics.binning_bounds import area_bounds, precision_from_ties
from fastmetrics._metrics.curve import area_of_rows
from fastmetrics._metrics.intervals import one_by_one
from fastmetrics._metrics.metric import FROM_ZERO, SHARE, SIGNED, Metric, Parameter, share
from fastmetrics._metrics.recipes import BinningRules, JackknifeRules, Recipe, curve_statistic
from fastmetrics._results import Interval

_HEAD = 1024  # entries of a curve, below which one more negative changes next to nothing


def _in_tail(name: str, fpr: float) -> Recipe:
    return curve_statistic(lambda c: c.measure(name, fpr), jackknife=JackknifeRules(tail=fpr))


def _best_cut(name: str, setting: float = 0) -> Recipe:
    """Measure at the threshold that suits the sample best, which flatters the result."""
    rules = JackknifeRules(max_bias=lambda effective_size: (10 / effective_size) ** 2)
    return curve_statistic(lambda curves: curves.measure(name, setting), jackknife=rules)


def _area(curves: Curves) -> Floats:
    """Over all rows of many groups, count the pairs and store no curve."""
    if pooled := curves.pooled():
        return np.array([area_of_rows(rows_of_curve(pooled.curve)[0])])
    return curves.measure("area")


def _area_interval(_: Floats, level: float, curves: Curves) -> Interval:
    return area_intervals.roc_auc_interval(curves.bins, level)


_AREA_BOUNDS = BinningRules(lambda auc, curves: area_bounds(auc, curves.bins))
ROC_AUC = curve_statistic(_area, _area_interval, binning=_AREA_BOUNDS)
_GINI = curve_statistic(
    lambda curves: 2 * _area(curves) - 1,
    lambda *given: Interval(*(2 * end - 1 for end in _area_interval(*given))),
)


def _precision_interval(estimates: Floats, level: float, curves: Curves) -> Interval:
    interval = area_intervals.average_precision_interval
    return one_by_one(lambda g: interval(curves.bins.select(g).curve, level, 0), estimates)


def _precision_optimism(curves: Curves, negatives: Array, positives: Array, rows: Array) -> Array:
    """Return what average precision would lose if one more negative row were ranked first.

    A sample that keeps few of the negatives, each at a high weight, seldom has one at the top.
    """
    head = curves.head(_HEAD)
    before, has_entries = head.measure("average_precision"), np.diff(head.offsets) > 0
    head.curve.neg[head.offsets[:-1][has_entries]] += (negatives / rows)[has_entries]
    loss = (before - head.measure("average_precision")) * head.measure("positives") / positives
    return np.where(positives > 0, np.nan_to_num(loss), np.nan)


AVERAGE_PRECISION = curve_statistic(
    lambda curves: curves.measure("average_precision"),
    _precision_interval,
    JackknifeRules(optimism=_precision_optimism),
    BinningRules(below_worst=lambda c, weighted: precision_from_ties(c.bins, weighted)),
)


class _Top(NamedTuple):
    """The weight of each class among the highest scores, and among all."""

    tp: Floats
    fp: Floats
    positives: Floats
    negatives: Floats


def _at_top(formula: Callable[[_Top], Floats]) -> Callable[[int | float], Recipe]:
    """Cut at a number of rows, or at a share of the weight."""

    def recipe(cut: int | float) -> Recipe:
        name = "hits_in_rows" if type(cut) is int else "hits_in_share"

        def at_cut(curves: Curves, rows: Curves | None = None) -> Floats:
            tp, fp = (curves.measure(name, cut, rows, swap) for swap in (False, True))
            totals = (curves.measure("positives", swap=swap) for swap in (False, True))
            return formula(_Top(tp, fp, *totals))

        return curve_statistic(at_cut, counts_rows=type(cut) is int)

    return recipe


def _precision(top: _Top) -> Floats:
    return top.tp / (top.tp + top.fp)


def _recall(top: _Top) -> Floats:
    return top.tp / top.positives


def _lift(top: _Top) -> Floats:
    return _precision(top) / (top.positives / (top.positives + top.negatives))


def lift_table(curve: Curve, n_bins: int) -> dict[str, Floats]:
    """Cut one curve at equal shares of its weight. A cut through a tie takes a share of each."""
    tps, fps = (kernels.running_totals(side) for side in (curve.pos, curve.neg))
    shares, weights = np.arange(n_bins + 1) / n_bins, tps + fps
    tp, fp = (np.interp(shares * weights[-1], weights, side) for side in (tps, fps))
    top = _Top(tp[1:], fp[1:], tps[-1:], fps[-1:])
    rates = {"precision": _precision(top), "recall": _recall(top), "lift": _lift(top)}
    added = top._replace(tp=np.diff(tp), fp=np.diff(fp))
    return {"share": shares[1:], **rates, "bin_lift": _lift(added)}


_CUT = Parameter(
    "a number of rows, or a percentage such as 1%",
    lambda cut: 0 < cut <= (2**53 if type(cut) is int else 1),
    convert=lambda text: float(text[:-1]) / 100 if text.endswith("%") else int(text),
    suffix="%",
)
_FPR = Parameter("a number above 0 and up to 1", lambda x: 0 < x <= 1)
_PARTIAL = "the AUC up to a false positive rate, standardised so that chance is 0.5"
_AT_FPR = "the best recall of a threshold with at most this false positive rate"
_AT_PRECISION = "the best recall of a threshold with at least this precision"
_TOP = "of the top k rows, or of a top percentage"
_LIFT = "the precision of the top, over the prevalence"
_recall_at_precision = partial(_best_cut, "recall_at_precision")

METRICS = [
    share("roc_auc", "the chance that a positive outscores a negative", ROC_AUC),
    share("average_precision", "the mean of the precision at each positive", AVERAGE_PRECISION),
    Metric("gini", "twice the AUC, less 1", "higher", SIGNED, _GINI),
    share("ks", "the widest gap between TPR and FPR", _best_cut("ks")),
    share("partial_auc@0.1", _PARTIAL, partial(_in_tail, "partial_area"), _FPR),
    share("recall_at_fpr@0.01", _AT_FPR, partial(_in_tail, "recall_at_fpr"), SHARE),
    share("recall_at_precision@0.9", _AT_PRECISION, _recall_at_precision, SHARE),
    share("precision@500", f"the precision {_TOP}", _at_top(_precision), _CUT),
    share("recall@1%", f"the recall {_TOP}", _at_top(_recall), _CUT),
    Metric("lift@10%", _LIFT, "higher", FROM_ZERO, _at_top(_lift), _CUT),
]

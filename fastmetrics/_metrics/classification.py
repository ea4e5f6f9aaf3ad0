"""The metrics of predicted labels, or of scores cut at a threshold."""

import numpy as np

from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.classes import Classes
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics import rates, recipes
from fastmetrics._metrics.intervals import one_by_one
from fastmetrics._metrics.metric import FROM_ZERO, POSITIVE, SIGNED, UNIT, Metric, share
from fastmetrics._metrics.rate_intervals import f1_interval, mcc_interval
from fastmetrics._metrics.recipes import Recipe, agreement, class_mean, count, proportion
from fastmetrics._results import Counts, Interval


def _hits(classes: Classes) -> tuple[Floats, Floats]:
    return classes.add_up(classes.each.counts.tp), classes.add_up(classes.each.support)


def _f_beta(beta: float) -> Recipe:
    if beta != 1:
        return recipes.count_ratio(rates.f_beta(beta))
    return recipes.count_ratio(rates.F1, lambda f1, level, counts: f1_interval(f1, counts, level))


def _matthews() -> Recipe:
    def of_two(mcc: Floats, level: float, counts: Counts) -> Interval:
        table = np.transpose(counts)
        return one_by_one(lambda g: mcc_interval(mcc[g], Cells.of_two(table[g]), level), mcc)

    def of_all(mcc: Floats, level: float, classes: Classes) -> Interval:
        cells = classes.cells
        return one_by_one(lambda g: mcc_interval(mcc[g], CELLS.select(cells, g), level), mcc)

    return agreement(rates.matthews, of_two, of_all)


def _balanced(counts: Counts) -> Floats:
    return (rates.divide(rates.RECALL, counts) + rates.divide(rates.SPECIFICITY, counts)) / 2


_ACCURACY, _RECALL = proportion(rates.ACCURACY, _hits), proportion(rates.RECALL)
_SELECTION_RATE = proportion(rates.SELECTION_RATE)
_QUADRATIC_KAPPA = recipes.ordinal_agreement(
    rates.kappa, lambda cells, size: rates.quadratic_kappa(*cells.split(), cells.weights, size)
)
_OF_ORDERED = "`kappa` that charges the squared distance between the places of the sorted classes"
_F_BETA = "the F-score that values recall β times as much as precision"

METRICS = [
    share("accuracy", "the share of rows predicted right", _ACCURACY),
    share("precision", "TP / (TP + FP)", proportion(rates.PRECISION)),
    share("recall", "TP / (TP + FN)", _RECALL),
    share("f1", "the harmonic mean of precision and recall", _f_beta(1)),
    share("fbeta@2", _F_BETA, _f_beta, POSITIVE),
    share("specificity", "TN / (TN + FP)", proportion(rates.SPECIFICITY)),
    Metric("fpr", "FP / (TN + FP)", "lower", UNIT, proportion(rates.FALL_OUT)),
    Metric("fnr", "FN / (TP + FN)", "lower", UNIT, recipes.error_rate(rates.MISS_RATE)),
    share("npv", "TN / (TN + FN)", proportion(rates.NPV)),
    share("jaccard", "TP / (TP + FP + FN)", proportion(rates.JACCARD)),
    Metric("mcc", "Matthews' correlation", "higher", SIGNED, _matthews()),
    Metric("kappa", "Cohen's agreement beyond chance", "higher", SIGNED, agreement(rates.kappa)),
    Metric("quadratic_kappa", _OF_ORDERED, "higher", SIGNED, _QUADRATIC_KAPPA),
    share("balanced_accuracy", "the mean recall of the classes", class_mean(_balanced, _RECALL)),
    Metric("selection_rate", "the share predicted positive", "none", UNIT, _SELECTION_RATE),
    Metric("prevalence", "the share that is positive", "none", UNIT, proportion(rates.PREVALENCE)),
    Metric("n_positive", "TP + FN", "none", FROM_ZERO, count(lambda c: c.tp + c.fn)),
    Metric("n_negative", "TN + FP", "none", FROM_ZERO, count(lambda c: c.tn + c.fp)),
    Metric("tp", "true positives", "higher", FROM_ZERO, count(lambda c: c.tp)),
    Metric("fp", "false positives", "lower", FROM_ZERO, count(lambda c: c.fp)),
    Metric("fn", "false negatives", "lower", FROM_ZERO, count(lambda c: c.fn)),
    Metric("tn", "true negatives", "higher", FROM_ZERO, count(lambda c: c.tn)),
]

"""The metrics of predicted labels, or of scores cut at a threshold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.classes import Classes
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics import rates
from fastmetrics._metrics.entry import FROM_ZERO, POSITIVE, SIGNED, UNIT, Metric, Recipe, View
from fastmetrics._metrics.intervals import one_by_one, wilson
from fastmetrics._metrics.rate_intervals import average_interval, f1_interval, mcc_interval
from fastmetrics._metrics.rates import Rate
from fastmetrics._results import Counts, Interval

_COUNTS, _CLASSES = (View.COUNTS,), (View.CLASSES, CELLS)


def for_any_classes(recipe: Recipe) -> Recipe:
    """Give a formula of counts its line over several classes, unless it has its own.

    That is the sum of a count, and else the mean over the classes, in which 0 / 0 counts as 0.
    """
    if recipe.needs != _COUNTS or recipe.over_classes:
        return recipe

    def overall(classes: Classes, _: Cells | None = None) -> Floats:
        values = recipe.formula(classes.lines.counts)
        total = classes.add_up(np.where(values == values, values, 0))
        return total if recipe.is_count else total / classes.add_up(np.ones(len(values)))

    over_classes = Recipe((View.CLASSES,), overall, is_count=recipe.is_count)
    return recipe._replace(over_classes=over_classes, is_class_mean=not recipe.is_count)


def _rate(rate: Rate, interval: Callable[..., Interval] | None = None) -> Recipe:
    """Divide two counts."""

    def macro_interval(estimates: Floats, level: float, _: Classes, cells: Cells) -> Interval:
        return one_by_one(
            lambda g: average_interval(
                estimates[g], CELLS.select(cells, g), None, rate, "macro", level
            ),
            estimates,
        )

    own = for_any_classes(Recipe(_COUNTS, lambda counts: np.divide(*rate.terms(*counts)), interval))
    assert own.over_classes
    overall = Recipe(_CLASSES, own.over_classes.formula, macro_interval if interval else None)
    return own._replace(over_classes=overall, trials=lambda counts: rate.terms(*counts)[1:])


def _proportion(rate: Rate) -> Recipe:
    return _rate(rate, lambda _, level, counts: wilson(*rate.terms(*counts), level))


def _hits(classes: Classes) -> tuple[Floats, Floats]:
    return classes.add_up(classes.lines.counts.tp), classes.add_up(classes.lines.support)


_ACCURACY = _proportion(rates.ACCURACY)._replace(
    is_class_mean=False,
    over_classes=Recipe(
        (View.CLASSES,),
        lambda classes: np.divide(*_hits(classes)),
        lambda _, level, classes: wilson(*_hits(classes), level),
    ),
)


def _f_beta(beta: float) -> Recipe:
    if beta != 1:
        return _rate(rates.f_beta(beta))
    return _rate(rates.F1, lambda f1, level, counts: f1_interval(f1, counts, level))


def _agreement(formula: Callable[..., Floats]) -> Recipe:
    """Use a formula that takes all classes together."""
    overall = Recipe((View.CLASSES,), lambda classes: formula(classes.lines.counts, classes.add_up))
    own = Recipe(_COUNTS, lambda counts: formula(counts, np.asarray), over_classes=overall)
    return own._replace(trials=lambda c: (c.tp + c.fn, c.tn + c.fp))


def _matthews() -> Recipe:
    def of_two(estimates: Floats, level: float, counts: Counts) -> Interval:
        return one_by_one(
            lambda g: mcc_interval(
                estimates[g], Cells.of_two(Counts(*(c[g] for c in counts))), level
            ),
            estimates,
        )

    def of_all(estimates: Floats, level: float, _: Classes, cells: Cells) -> Interval:
        return one_by_one(
            lambda g: mcc_interval(estimates[g], CELLS.select(cells, g), level), estimates
        )

    overall = Recipe(
        _CLASSES, lambda classes, _: rates.matthews(classes.lines.counts, classes.add_up), of_all
    )
    return _agreement(rates.matthews)._replace(interval=of_two, over_classes=overall)


def _balanced(counts: Counts) -> Floats:
    return (rates.divide(rates.RECALL, counts) + rates.divide(rates.SPECIFICITY, counts)) / 2


def _count(cells: Callable[[Counts], Any]) -> Recipe:
    return Recipe(_COUNTS, cells, is_count=True)


METRICS = [
    Metric("accuracy", "the share of rows predicted right", "higher", UNIT, _ACCURACY),
    Metric("precision", "TP / (TP + FP)", "higher", UNIT, _proportion(rates.PRECISION)),
    Metric("recall", "TP / (TP + FN)", "higher", UNIT, _proportion(rates.RECALL)),
    Metric("f1", "the harmonic mean of precision and recall", "higher", UNIT, _f_beta(1)),
    Metric(
        "fbeta@2",
        "the F-score that values recall so many times as much as precision",
        "higher",
        UNIT,
        _f_beta,
        POSITIVE,
    ),
    Metric("specificity", "TN / (TN + FP)", "higher", UNIT, _proportion(rates.SPECIFICITY)),
    Metric("fpr", "FP / (TN + FP)", "lower", UNIT, _proportion(rates.FALL_OUT)),
    Metric("npv", "TN / (TN + FN)", "higher", UNIT, _proportion(rates.NPV)),
    Metric("jaccard", "TP / (TP + FP + FN)", "higher", UNIT, _proportion(rates.JACCARD)),
    Metric("mcc", "Matthews' correlation", "higher", SIGNED, _matthews()),
    Metric("kappa", "Cohen's agreement beyond chance", "higher", SIGNED, _agreement(rates.kappa)),
    Metric(
        "balanced_accuracy",
        "the mean recall of the classes",
        "higher",
        UNIT,
        _agreement(rates.mean_recall)._replace(formula=_balanced, mean_of=_rate(rates.RECALL)),
    ),
    Metric(
        "selection_rate",
        "the share predicted positive",
        "none",
        UNIT,
        _proportion(rates.SELECTION_RATE),
    ),
    Metric("prevalence", "the share that is positive", "none", UNIT, _proportion(rates.PREVALENCE)),
    Metric("n_positive", "TP + FN", "none", FROM_ZERO, _count(lambda c: c.tp + c.fn)),
    Metric("n_negative", "TN + FP", "none", FROM_ZERO, _count(lambda c: c.tn + c.fp)),
    Metric("tp", "true positives", "higher", FROM_ZERO, _count(lambda c: c.tp)),
    Metric("fp", "false positives", "lower", FROM_ZERO, _count(lambda c: c.fp)),
    Metric("fn", "false negatives", "lower", FROM_ZERO, _count(lambda c: c.fn)),
    Metric("tn", "true negatives", "higher", FROM_ZERO, _count(lambda c: c.tn)),
]

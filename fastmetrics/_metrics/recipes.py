"""How a metric is computed. A `Recipe` is made only by the typed constructors in this file.

Each constructor takes what can vary for its family of metrics, and fills in the rules that the
family must follow: how classes are averaged, and what the jackknife may assume.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fastmetrics._accumulators import programs
from fastmetrics._accumulators.base import Accumulator
from fastmetrics._accumulators.by_class import CLASS_CURVES
from fastmetrics._accumulators.cells import Cells
from fastmetrics._accumulators.classes import Classes
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES, ROW_CURVES, Curves, ScoreCurves
from fastmetrics._accumulators.expressions import Expression, ExpressionSum, ValueCurves
from fastmetrics._accumulators.losses import Sums
from fastmetrics._accumulators.pairs import PAIRS
from fastmetrics._accumulators.programs import Steps
from fastmetrics._accumulators.queries import QueryMean
from fastmetrics._kernels.layout import Array, Floats
from fastmetrics._metrics import quantiles, ranges
from fastmetrics._metrics.intervals import wilson
from fastmetrics._metrics.rate_intervals import macro_interval
from fastmetrics._metrics.rates import PREVALENCE, AddUp, Rate, divide
from fastmetrics._results import Counts, Interval

Direction: TypeAlias = Literal["higher", "lower", "nearest 0", "nearest 1", "none"]
"""Which values are better."""

Reduction: TypeAlias = Literal["sum", "max", "mean", "mean of defined", "mean with zeros"]
"""How the values of several classes or outputs become one. The means differ in how they take an
undefined value: it spoils the first, is left out of the second, and counts as 0 in the third."""

ClosedForm: TypeAlias = Callable[..., Interval]
"""The interval for independent rows, given the estimates, the level and the formula's arguments."""


class View(Enum):
    """An argument of a formula that may be read from more than one accumulator."""

    WEIGHT = "the weight of each group"
    COUNTS = "the counts of predicted labels, or of scores at the threshold"
    CLASSES = "the counts of each class of each group against the rest"


Need: TypeAlias = "Accumulator[Any] | View | Recipe"
"""An argument of a formula. Another recipe is computed once for all the metrics that need it."""


class Multiclass(NamedTuple):
    """How a metric of counts covers three or more classes. By default it is reduced over them."""

    pooled: "Recipe | None" = None  # a formula of all classes together, in place of that
    averaged: "Recipe | None" = None  # what is reduced, if that is another metric
    interval: ClosedForm | None = None  # of the reduced value; its argument is `View.CLASSES`


class JackknifeRules(NamedTuple):
    """What an interval must allow for, beyond the variance of the replicates."""

    denominators: Callable[..., Sequence[Array]] | None = None  # the weights that a share is of
    tail: float | None = None  # the share of the negatives that decides the metric
    max_bias: Callable[[Floats], Any] | None = None  # in standard errors, by the effective size
    optimism: Callable[..., Floats] | None = None  # what it owes to rows that were not sampled
    is_valid: bool = True  # False where the jackknife fails, as for a maximum
    is_total: bool = False  # so a replicate must be scaled up for the bucket that it lacks
    is_skewed: bool = False  # it may be, in a way that its range does not show
    may_be_share: bool = False  # so values that are all equal still get an interval
    by_class: bool = True  # whether it needs enough rows of each of two classes


class BinningRules(NamedTuple):
    """Exceptions to the rule that a metric lies between its values on the worst and best curve."""

    hard_bounds: Callable[[Floats, Curves], tuple[Floats, Floats]] | None = None  # shown as fields
    below_worst: Callable[[Curves, bool], Floats] | None = None  # how much lower it can be


_PLAIN_JACKKNIFE, _PLAIN_BINNING = JackknifeRules(), BinningRules()
_COUNTS = (View.COUNTS,)
LACKS_A_CLASS = "one of the two classes has no rows"


@dataclass(frozen=True, eq=False)
class Recipe:
    """A formula over all groups at once. It gives NaN where undefined, without a warning."""

    needs: tuple[Need, ...]
    formula: Callable[..., Any]  # of the values of the needs
    reduction: Reduction
    interval: ClosedForm | None = None
    multiclass: Multiclass | None = None  # only for a metric of `View.COUNTS`
    jackknife: JackknifeRules = _PLAIN_JACKKNIFE
    binning: BinningRules = _PLAIN_BINNING
    is_count: bool = False  # so it is an integer without weights, and has no interval
    is_descriptive: bool = False  # so it has neither an interval nor a change
    drift: Callable[..., tuple[Floats, Floats, Floats]] | None = None
    quantile: float | None = None  # the share, if it is one
    row_power: int | None = None  # to this power it is the mean of its values on single rows
    needs_units: bool = False  # of `average_over`, whose rows it counts
    steps: Steps = ()  # of a user's formula, whose needs are then its operands
    undefined_if: str = ""  # a clause for the reader of a verdict, such as "there are no positives"
    direction: Direction = "none"  # the registry copies these two from the metric
    range: tuple[float, float] = (-math.inf, math.inf)

    @property
    def has_interval(self) -> bool:
        """Whether `ci` applies to it."""
        return not (self.is_count or self.is_descriptive)

    @property
    def is_macro_average(self) -> bool:
        """Whether its value for several classes is the plain mean of theirs."""
        own = self.multiclass
        return own is not None and not (own.pooled or own.averaged or self.is_count)

    @property
    def operands(self) -> dict[str, "Recipe"]:
        """The metrics that a user's formula is made of, by name."""
        pairs = zip(programs.variables(self.steps), self.needs, strict=False)
        return {name: need for name, need in pairs if isinstance(need, Recipe)}

    @property
    def has_one_operand(self) -> bool:
        """Whether it is a user's formula in which one metric occurs once."""
        return sum(step.startswith("$") for step in self.steps) == 1

    @property
    def sums_outcomes(self) -> bool:
        """Whether it has tp, fp, fn or tn inside an aggregate."""
        return any(isinstance(need, Expression) and need.has_outcomes for need in self.sources())

    def sources(self) -> Iterator[Accumulator[Any] | View]:
        """Yield the needs, with those of any other recipe in its place."""
        for need in self.needs:
            yield from need.sources() if isinstance(need, Recipe) else [need]


Recipes: TypeAlias = Mapping[str, Recipe]


def count(formula: Callable[[Counts], Floats]) -> Recipe:
    """Make a sum of cells of the confusion matrix. Over several classes it is added up."""
    return Recipe(_COUNTS, formula, "sum", multiclass=Multiclass(), is_count=True)


def count_ratio(rate: Rate, interval: ClosedForm | None = None) -> Recipe:
    """Make a ratio of counts, such as an F-score. Several classes get its macro average."""
    multiclass = Multiclass(interval=partial(macro_interval, rate=rate) if interval else None)
    rules = JackknifeRules(lambda counts: rate.terms(*counts)[1:])
    formula, reason = partial(divide, rate), f"there are no {rate.lacks}"
    return Recipe(
        _COUNTS, formula, "mean with zeros", interval, multiclass, rules, undefined_if=reason
    )


def proportion(
    rate: Rate, pooled: Callable[[Classes], tuple[Floats, Floats]] | None = None
) -> Recipe:
    """Make a ratio whose numerator is part of its denominator, so that Wilson's interval holds.

    `pooled` may give the two terms for several classes together, in place of a macro average.
    """
    recipe = count_ratio(rate, lambda _, level, counts: wilson(*rate.terms(*counts), level))
    recipe = replace(recipe, row_power=1)
    if pooled is None:
        return recipe
    return _with_pooled(
        recipe, lambda c: np.divide(*pooled(c)), lambda _, level, c: wilson(*pooled(c), level)
    )


def error_rate(rate: Rate) -> Recipe:
    """Make a `proportion` that leaves a class out where it is undefined, since 0 would flatter."""
    multiclass = Multiclass(interval=partial(macro_interval, rate=rate, of_defined=True))
    return replace(proportion(rate), reduction="mean of defined", multiclass=multiclass)


def agreement(
    formula: Callable[[Counts, AddUp], Floats],
    interval: ClosedForm | None = None,
    pooled_interval: ClosedForm | None = None,
) -> Recipe:
    """Make a formula that takes all classes together, such as Cohen's kappa."""
    recipe = _of_both_classes(lambda counts: formula(counts, np.asarray), interval, None)
    return _with_pooled(recipe, lambda c: formula(c.each.counts, c.add_up), pooled_interval)


def ordinal_agreement(
    of_two: Callable[[Counts, AddUp], Floats], formula: Callable[[Cells, int], Floats]
) -> Recipe:
    """Make a formula of the cells of each group, which for two classes is an `agreement`."""
    needs = CELLS, View.WEIGHT
    pooled = Recipe(needs, lambda cells, weight: formula(cells, len(weight)), "mean with zeros")
    return replace(agreement(of_two), multiclass=Multiclass(pooled))


def class_mean(formula: Callable[[Counts], Floats], averaged: Recipe) -> Recipe:
    """Make the mean of another metric over the classes that have it. `formula` does so for two."""
    multiclass = Multiclass(averaged=replace(averaged, reduction="mean of defined"))
    return _of_both_classes(formula, None, multiclass)


def _of_both_classes(
    formula: Callable[[Counts], Floats], interval: ClosedForm | None, multiclass: Multiclass | None
) -> Recipe:
    rules = JackknifeRules(lambda c: (c.tp + c.fn, c.tn + c.fp))
    reason = "too few classes occur"
    return Recipe(
        _COUNTS, formula, "mean with zeros", interval, multiclass, rules, undefined_if=reason
    )


def _with_pooled(
    recipe: Recipe, formula: Callable[[Classes], Floats], interval: ClosedForm | None
) -> Recipe:
    pooled = Recipe((View.CLASSES,), formula, recipe.reduction, interval)
    return replace(recipe, multiclass=Multiclass(pooled))


def curve_statistic(
    formula: Callable[..., Floats],
    interval: ClosedForm | None = None,
    jackknife: JackknifeRules = _PLAIN_JACKKNIFE,
    binning: BinningRules = _PLAIN_BINNING,
    counts_rows: bool = False,
) -> Recipe:
    """Make a function of each group's `Curves`, and with `counts_rows` of unweighted ones too."""
    needs = (CURVES, ROW_CURVES) if counts_rows else (CURVES,)
    return Recipe(
        needs,
        formula,
        "mean of defined",
        interval,
        None,
        jackknife,
        binning,
        undefined_if=LACKS_A_CLASS,
    )


def one_vs_rest(of_curves: Recipe) -> Recipe:
    """Apply a `curve_statistic` to the curve of each class against the rest."""
    return replace(of_curves, needs=(CLASS_CURVES,))


def mean_loss(loss: Sums) -> Recipe:
    """Make the weighted mean of a pointwise loss."""
    return function_of_sums(np.divide, loss, View.WEIGHT, row_power=1)


def row_share(marks: Sums) -> Recipe:
    """Make the share of the weight whose rows are marked with 1."""
    return replace(mean_loss(marks), jackknife=JackknifeRules(lambda _, weight: [weight]))


def function_of_sums(
    formula: Callable[..., Floats],
    *sums: Accumulator[Any] | Literal[View.WEIGHT],
    reduction: Literal["mean", "mean of defined"] = "mean",
    max_bias: Callable[[Floats], Any] | None = None,
    is_skewed: bool = False,
    row_power: int | None = None,
    undefined_if: str = "",
) -> Recipe:
    """Make a smooth function of some sums over the rows, such as R²."""
    rules = JackknifeRules(max_bias=max_bias, is_skewed=is_skewed)
    return Recipe(
        sums, formula, reduction, jackknife=rules, row_power=row_power, undefined_if=undefined_if
    )


def maximum(formula: Callable[[Any], Floats], source: Accumulator[Any]) -> Recipe:
    """Make the largest value of something. Its interval is undefined."""
    return Recipe((source,), formula, "max", jackknife=JackknifeRules(is_valid=False))


def rank_statistic(formula: Callable[[Any], Floats], leaves_out: bool) -> Recipe:
    """Make a function of each group's `Pairs`. For an interval, it must take `LeftOutPairs`."""
    return Recipe((PAIRS,), formula, "mean", jackknife=JackknifeRules(is_valid=leaves_out))


def query_mean(measure: str, k: int = 0) -> Recipe:
    """Make the weighted mean over queries of a formula of `ranked.pxd`, perhaps cut at `k`."""
    rules, needs = JackknifeRules(lambda sums: [sums.within[:, 1]]), (QueryMean(measure, k),)
    return Recipe(
        needs,
        lambda sums: np.divide(*sums.within.T),
        "mean of defined",
        jackknife=rules,
        undefined_if="every query is left out, as one with nothing relevant is",
    )


def of_each_unit(formula: Callable[[Floats, Floats], Floats], sums: Sums) -> Recipe:
    """Make a function of a unit's sum and its rows, which only `average_over` gives a meaning."""
    return replace(function_of_sums(formula, sums, View.WEIGHT), needs_units=True)


def mean_over_units(recipe: Recipe) -> Recipe:
    """Describe the plain mean of a metric over the units for which it is defined."""
    rules = JackknifeRules(is_skewed=True, may_be_share=recipe.jackknife.may_be_share)
    mean = Recipe(
        recipe.needs, recipe.formula, "mean of defined", None, None, rules, recipe.binning
    )
    return replace(mean, direction=recipe.direction, range=recipe.range)


def description(formula: Callable[..., Any], *needs: Need, is_count: bool = False) -> Recipe:
    """Make a number that describes the rows or a test of them. It has no interval or change."""
    return Recipe(needs, formula, "mean", is_count=is_count, is_descriptive=True)


def sum_of(source: ExpressionSum) -> Recipe:
    """Make the weighted sum of an expression of each row."""
    rules = _of_expression(source)._replace(is_total=True)
    return Recipe((source,), np.asarray, "sum", jackknife=rules)


def mean_of(source: ExpressionSum, may_be_share: bool = False) -> Recipe:
    """Make its weighted mean. It `may_be_share` if the values may be marks of 0 and 1."""
    rules = _of_expression(source)._replace(may_be_share=may_be_share)
    return Recipe((source, View.WEIGHT), np.divide, "mean", jackknife=rules, row_power=1)


def _of_expression(source: ExpressionSum) -> JackknifeRules:
    return JackknifeRules(is_skewed=True, by_class=source.has_outcomes or "$truth" in source.steps)


def quantile_of(source: ValueCurves, share: float) -> Recipe:
    """Make a quantile. Its interval is Woodruff's, and is undefined for the two extremes."""
    formula, rules = (
        partial(quantiles.of_groups, share=share),
        JackknifeRules(is_valid=0 < share < 1),
    )
    return Recipe((source,), formula, "mean", jackknife=rules, quantile=share)


def arithmetic(steps: Steps, operands: Recipes, direction: Direction) -> Recipe:
    """Make a user's formula of other metrics, which `_estimates/formulas.py` computes."""
    names = programs.variables(steps)
    needs = tuple(_as_operand(operands[name]) for name in names)

    def formula(*values: Floats) -> Floats:
        return programs.evaluate(steps, dict(zip(names, values, strict=True)))

    own_range = ranges.fixed_range(steps, {name: operands[name].range for name in names})
    rules = JackknifeRules(is_skewed=True)
    recipe = Recipe(needs, formula, "mean of defined", None, None, rules, steps=steps)
    interval = needs[0].interval if recipe.has_one_operand else None
    by_class = all(own.is_macro_average for own in needs)
    multiclass = Multiclass() if by_class else None
    if {*steps[1:]} == {"defined"}:  # it only renames its operand
        recipe = replace(recipe, row_power=needs[0].row_power)
    return replace(
        recipe,
        interval=interval,
        multiclass=multiclass,
        direction=direction,
        range=own_range,
        undefined_if="it divides by 0, or a part of it is undefined",
    )


def _as_operand(recipe: Recipe) -> Recipe:
    """Give a count the replicates that it lacks by itself."""
    rules = JackknifeRules(is_total=True)
    return replace(recipe, is_count=False, jackknife=rules) if recipe.is_count else recipe


def drift(
    formula: Callable[[Curves, Curves, Array], tuple[Floats, Floats, Floats]], source: ScoreCurves
) -> Recipe:
    """Make a distance from the curves of an earlier evaluation, which is undefined without one.

    The formula takes the curves now and before, and each group's place among those before or -1.
    It returns the distances with their binning bounds.
    """
    return replace(description(lambda now: np.full(now.n_groups, np.nan), source), drift=formula)


ANY_SHARE = replace(proportion(PREVALENCE), range=(0.0, 1.0))
"""Lends the rules of its interval to a share that is no metric."""

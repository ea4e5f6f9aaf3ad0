"""The metrics of plain values, which have no truth."""

from functools import partial

from fastmetrics._accumulators.expressions import ExpressionSum, ValueCurves
from fastmetrics._accumulators.squares import ValueMoments
from fastmetrics._metrics import fit, recipes
from fastmetrics._metrics.metric import ANY, FROM_ZERO, SHARE, Metric

VALUE_SUM, VALUE_CURVES = ExpressionSum(), ValueCurves()

_STD = recipes.function_of_sums(
    lambda sums: fit.root_mean_square(sums["truth"]["squares"], sums["weight"]),
    ValueMoments(),
    is_skewed=True,
)
_QUANTILE = "the value that this share of the weight lies below"

METRICS = [
    Metric("mean", "the weighted mean", "none", ANY, recipes.mean_of(VALUE_SUM, may_be_share=True)),
    Metric("sum", "the weighted sum", "none", ANY, recipes.sum_of(VALUE_SUM)),
    Metric("std", "the standard deviation, over n and not n - 1", "none", FROM_ZERO, _STD),
    Metric(
        "quantile@0.95", _QUANTILE, "none", ANY, partial(recipes.quantile_of, VALUE_CURVES), SHARE
    ),
]

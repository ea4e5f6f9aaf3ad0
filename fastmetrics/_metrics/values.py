"""The metrics of plain values, which have no truth."""

from functools import partial

import numpy as np

from fastmetrics._accumulators.expressions import ExpressionSum, PassCount, ValueCurves
from fastmetrics._accumulators.squares import ValueMoments
from fastmetrics._kernels.layout import Floats
from fastmetrics._metrics import fit, recipes
from fastmetrics._metrics.metric import ANY, FROM_ZERO, POSITIVE_INTEGER, SHARE, Metric, share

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


def _pass_at(k: int, passes: Floats, sizes: Floats) -> Floats:
    """Return 1 - C(n - c, k) / C(n, k) for c passes in n rows, worked out once for each n and c."""
    found, has_enough = np.full(len(sizes), np.nan), sizes >= k
    if has_enough.any():
        pairs, places = np.unique((sizes + 1j * passes)[has_enough], return_inverse=True)
        left = pairs.real[:, np.newaxis] - np.arange(k)
        all_fail = ((left - pairs.imag[:, np.newaxis]).clip(0) / left).prod(axis=1)
        found[has_enough] = 1 - all_fail.take(places)
    return found


OF_UNITS = [
    share(
        "pass@5",
        "the chance that any of k rows of a unit, drawn without replacement, has the value 1",
        lambda k: recipes.of_each_unit(partial(_pass_at, k), PassCount()),
        POSITIVE_INTEGER,
    )
]

"""Regression results by output column, and how they combine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics._accumulators.estimates import Estimates
from fastmetrics._inputs import errors
from fastmetrics._inputs.numbers import as_numbers, in_input_precision
from fastmetrics._inputs.options import check_choice
from fastmetrics._kernels.layout import Array, Fields, Floats
from fastmetrics._metrics import fit
from fastmetrics._metrics.arithmetic import quietly

_WAYS = ("uniform_average", "raw_values", "variance_weighted")


def each(formula: Callable[..., Any], *sums: Any) -> Any:
    """Apply a formula to the sums of one output or of several, without NumPy's warnings."""
    with quietly():
        return formula(*sums)


def combine(values: Any, multioutput: Any, rows: Estimates, outputs: Fields = None) -> Any:
    """Apply `multioutput`. Variance weights need the sums of the `outputs`."""
    weights: Array | None = None
    if multioutput is not None and not isinstance(multioutput, str):
        weights = _output_weights(multioutput, np.size(values))
    elif multioutput != "uniform_average":
        check_choice("multioutput", multioutput, _WAYS[:2] if outputs is None else (*_WAYS, None))
        if multioutput == "raw_values":
            return in_input_precision(np.atleast_1d(values), rows.true, rows.pred, rows.weights)
        if multioutput and outputs is not None and np.size(values) > 1:
            spreads = each(fit.root_mean_square, outputs["truth"]["squares"], outputs["weight"])
            weights = (spreads / spreads.max()) ** 2 if spreads.any() else None
    if type(values) is float:
        return values
    with np.errstate(invalid="ignore"):
        return float(np.average(values, weights=weights))


def _output_weights(multioutput: Any, n_outputs: int) -> Floats:
    weights = as_numbers(multioutput, "multioutput").astype(np.float64)
    if n_outputs == 1 or len(weights) != n_outputs:
        wanted = "a weight for each of several outputs"
        raise ValueError(f"multioutput must have {wanted}, but has {len(weights)} for {n_outputs}")
    if fault := errors.first_fault("multioutput", weights, errors.weight):
        raise fault
    if not weights.any():
        raise ValueError("multioutput is zero for every output")
    shares: Floats = weights / weights.max()
    return shares

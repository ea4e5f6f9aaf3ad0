"""The formulas over the sums of a regression's errors, for one record or for an array of them.

Sums are `records.SUMS`, and squares are `records.SQUARES`. What is undefined is NaN.
"""

from typing import Any

from fastmetrics._kernels.layout import Fields
from fastmetrics._metrics.arithmetic import always, choose, divide, only_if, root
from fastmetrics._metrics.fisher import f_test
from fastmetrics._results import FTest


def mean_square(squares: Fields, weight: Any) -> Any:
    """Return a weighted mean of squares."""
    return squares["sum"] / weight * squares["unit"] * squares["unit"]


def root_mean_square(squares: Fields, weight: Any) -> Any:
    """Return its root, even where the square itself is out of range."""
    mean = squares["sum"] / weight
    in_range = (mean > 1e-300) & (mean < 1e300)
    if in_range is True or always(in_range):
        return root(mean) * squares["unit"]
    return choose(in_range, root(mean), root(squares["sum"]) / root(weight)) * squares["unit"]


def mean_of(moments: Fields) -> Any:
    """Return the mean of `records.MOMENTS`."""
    return moments["shift"] + moments["rest"]


def ratio(top: Fields, bottom: Fields) -> Any:
    """Divide one sum of squares by another: inf for x / 0, and NaN for 0 / 0."""
    above, below, units = top["sum"], bottom["sum"], top["unit"] / bottom["unit"]
    if type(units) is float and units == 1 and below:  # the usual single call, in a hurry
        return above / below
    if always(units == 1):
        return divide(above, below)
    units = choose((above > 0) & (below > 0), units, 1)
    return divide(above, below) * units * units


def varies(sums: Fields) -> Any:
    """Say whether the truth has any variance for a model to explain."""
    return sums["truth"]["squares"]["sum"] > 0


def r2(sums: Fields) -> Any:
    """Return the coefficient of determination: NaN or -inf for a constant truth."""
    return 1 - ratio(sums["squared"], sums["truth"]["squares"])


def explained_variance(sums: Fields) -> Any:
    """Return the same with the bias forgiven."""
    return 1 - ratio(sums["error"]["squares"], sums["truth"]["squares"])


def adjusted(r2: Any, n_rows: Any, n_predictors: int) -> Any:
    """Charge R² for the number of predictors."""
    df = n_rows - n_predictors - 1
    return only_if(df >= 1, 1 - divide((1 - r2) * (n_rows - 1), df))


def nested_test(reduced: Fields, full: Fields, n_rows: Any, n_reduced: int, n_full: int) -> FTest:
    """Test a full model against a reduced one, given the squared errors of each."""
    df = n_full - n_reduced, n_rows - n_full - 1
    return f_test(only_if(df[1] >= 1, (ratio(reduced, full) - 1) * df[1] / df[0]), df)

"""What the functions and the states return, and warn of, where a formula is undefined."""

import math
from typing import Any

from fastmetrics._accumulators.classes import ByClass
from fastmetrics._inputs import errors
from fastmetrics._inputs.options import check_count, check_flag
from fastmetrics._kernels.layout import Array, Fields
from fastmetrics._metrics import fit, rates
from fastmetrics._metrics.arithmetic import always, choose
from fastmetrics._metrics.fisher import one_way, why_undefined
from fastmetrics._results import FTest


def explained(share: Any, sums: Fields, force_finite: bool = True) -> Any:
    """Return a share of the variance. A constant target gives 1 if the fit is perfect, else 0."""
    if not force_finite or always(varies := fit.varies(sums)):
        return share
    return choose(varies, share, 1.0 * (share != share))


def warn_of_no_spread(metric: str, reason: str) -> None:
    """Warn that a share of the target's variance is only a convention here."""
    errors.warn(
        f"{metric} is undefined because {reason}, so the result is only a convention; "
        "score more rows, or use an error such as the RMSE"
    )


def r2(sums: Fields, n_rows: int, force_finite: bool = True) -> Any:
    """Return the coefficient of determination."""
    if n_rows < 2:
        return errors.undefined("R²", "there are fewer than two rows")
    return explained(fit.r2(sums), sums, force_finite)


def too_few_for_d2() -> float:
    """Warn that one row is its own best constant."""
    return errors.undefined("D²", "there are fewer than two rows")


def share_explained(loss: float, of_constant: float) -> float:
    """Return D²: how much of the best constant's loss a model saves."""
    if of_constant:
        return 1 - loss / of_constant
    return errors.undefined("D²", "y_true is constant", -math.inf if loss else math.nan)


def adjusted_r2(sums: Fields, n_rows: int, n_predictors: int) -> float:
    """Return R², charged for the number of predictors."""
    if n_rows - check_count("n_predictors", n_predictors, 0) < 2:
        return errors.undefined("adjusted R²", _too_few(n_rows, n_predictors))
    return float(fit.adjusted(r2(sums, n_rows), n_rows, n_predictors))


def _too_few(n_rows: int, n_predictors: int) -> str:
    return f"{n_rows} rows leave no degree of freedom beside {n_predictors} predictors"


def compare_fits(reduced: Fields, full: Fields, n_rows: int, n_reduced: int, n_full: int) -> FTest:
    """Test a full model against a reduced one, given the squared errors of each."""
    test = fit.nested_test(reduced, full, n_rows, n_reduced, n_full)
    if n_rows - n_full < 2:
        errors.undefined("F", _too_few(n_rows, n_full))
    elif math.isnan(test.statistic):
        errors.undefined("F", "neither fit leaves any error")
    elif fit.ratio(reduced, full) < 1 - 1e-9:
        errors.warn(
            "F is negative: the larger model fits worse than the smaller, so these are not "
            "least-squares fits to these rows, and the F-test does not apply"
        )
    return test


def against_mean(sums: Fields, n_rows: int, n_predictors: int) -> FTest:
    """Test a fit against the mean of the target."""
    n_predictors = check_count("n_predictors", n_predictors, 1)
    return compare_fits(sums["truth"]["squares"], sums["squared"], n_rows, 0, n_predictors)


def equal_means(table: Array, equal_var: bool) -> FTest:
    """Test the groups of one table, and warn if F is undefined."""
    check_flag("equal_var", equal_var)
    test = one_way(table, equal_var)
    if math.isnan(test.statistic):
        errors.undefined("F", why_undefined(table, equal_var))
    return test


def matthews_or_zero(table: ByClass) -> float:
    """Return the Matthews correlation, which by convention is 0 where a side has one class."""
    value = float(rates.matthews(table.counts))
    return 0.0 if math.isnan(value) else value

"""Sums over the errors of a regression, and the formulas that read them."""

import math
from functools import reduce
from typing import Any, NamedTuple

from fastmetrics._inputs import errors
from fastmetrics._inputs.numbers import as_numbers, as_weights, count_rows
from fastmetrics._inputs.options import check_count
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels import sums
from fastmetrics._kernels.layout import Array, Floats, Gap, Moments, Sums
from fastmetrics._kernels.status import BadRows
from fastmetrics._kernels.threads import map_rows
from fastmetrics._states.fisher import f_test
from fastmetrics._states.results import FTest

Record = list[float]
"""One output's `layout.Sums`."""

SQUARED_ERROR = Sums.SQUARED
"""Each of these three is where a sum of squares stands in a record. Its unit follows it."""
SQUARED_TRUTH = Sums.TRUTH + Moments.SQUARES
SQUARED_CENTRED_ERROR = Sums.ERROR + Moments.SQUARES


class Estimates(NamedTuple):
    """True and predicted values of one shape, and perhaps weights."""

    true: Array
    pred: Array
    weights: Array | None
    name: str = "y_pred"

    @classmethod
    def read(
        cls,
        y_true: Any,
        y_pred: Any,
        sample_weight: Any,
        matrix: bool = False,
        allow_empty: bool = False,
        name: str = "y_pred",
    ) -> "Estimates":
        """Read the arguments of a regression metric."""
        true, pred = as_numbers(y_true, "y_true", matrix), as_numbers(y_pred, name, matrix)
        n_rows = count_rows("y_true", true, name, pred, allow_empty)
        if true.shape != pred.shape:
            raise ValueError(f"y_true has shape {true.shape}, but {name} has shape {pred.shape}")
        check_pairing(("y_true", name, "sample_weight"), y_true, y_pred, sample_weight)
        return cls(true, pred, as_weights(sample_weight, n_rows), name)

    def table(self, parts: int, gap: int = Gap.DIFFERENCE, alpha: float = 0) -> Floats:
        """Return a record for each output."""
        true, pred, weights, _ = self
        cost = (true.size // len(true)) * (4 if gap == Gap.LOG_RATIO else 1)
        try:
            pieces = map_rows(
                sums.sum_errors, len(true), true, pred, weights, parts, gap, alpha, cost=cost
            )
            return reduce(sums.add_sums, pieces)
        except BadRows:
            raise self.blame(
                errors.above_minus_one if gap == Gap.LOG_RATIO else errors.finite
            ) from None

    def records(self, parts: int, gap: int = Gap.DIFFERENCE, alpha: float = 0) -> list[Record]:
        """Do as `table`, in Python floats, and refuse weights that are all zero."""
        records: list[Record] = self.table(parts, gap, alpha).tolist()
        errors.check_total_weight(records[0][Sums.WEIGHT])
        return records

    def blame(self, rule: errors.Rule = errors.finite) -> ValueError:
        """Explain why a kernel refused these."""
        suspects = {"y_true": (self.true, rule), self.name: (self.pred, rule)}
        return errors.blame(**suspects, sample_weight=(self.weights, errors.weight))


def mean_square(record: Record) -> float:
    """Return the mean squared error."""
    if record[Sums.SQUARED_UNIT] == 1:
        return record[SQUARED_ERROR] / record[Sums.WEIGHT]
    root = root_mean_square(record)
    return root * root


def root_mean_square(record: Record, at: int = SQUARED_ERROR) -> float:
    """Return the root of a mean square, even where the square itself is out of range."""
    mean, unit = record[at] / record[Sums.WEIGHT], record[at + 1]
    if 1e-300 < mean < 1e300:
        return math.sqrt(mean) * unit
    return math.sqrt(record[at]) / math.sqrt(record[Sums.WEIGHT]) * unit


def mean_absolute(record: Record) -> float:
    """Return the mean size of the errors."""
    return record[Sums.ABSOLUTE] / record[Sums.WEIGHT]


def ratio(first: Record, at: int, second: Record, under: int) -> float:
    """Divide one sum of squares by another: inf for x / 0, and NaN for 0 / 0."""
    if not first[at] or not second[under]:
        return math.inf if first[at] else 0.0 if second[under] else math.nan
    units = first[at + 1] / second[under + 1]
    return first[at] / second[under] * units * units


def explained(record: Record, at: int, force_finite: bool = True) -> float:
    """Return one minus a sum of squared errors over the total. A constant target gives 1 or 0."""
    if force_finite and not record[SQUARED_TRUTH]:
        return 0.0 if record[at] else 1.0
    return 1 - ratio(record, at, record, SQUARED_TRUTH)


def warn_of_no_spread(metric: str, reason: str) -> None:
    """Warn that a share of the target's variance is only a convention here."""
    errors.warn(
        f"{metric} is undefined because {reason}, so the result is only a convention; "
        "score more rows, or use an error such as the RMSE"
    )


def r2(record: Record, n_rows: int, force_finite: bool = True) -> float:
    """Return the coefficient of determination."""
    if n_rows < 2:
        return errors.undefined("R²", "there are fewer than two rows")
    return explained(record, SQUARED_ERROR, force_finite)


def adjusted_r2(record: Record, n_rows: int, n_predictors: int) -> float:
    """Return R², charged for the number of predictors."""
    df = n_rows - check_count("n_predictors", n_predictors, 0) - 1
    if df < 1:
        return errors.undefined("adjusted R²", _too_few(n_rows, n_predictors))
    return 1 - (1 - r2(record, n_rows)) * (n_rows - 1) / df


def _too_few(n_rows: int, n_predictors: int) -> str:
    return f"{n_rows} rows leave no degree of freedom beside {n_predictors} predictors"


def compare_fits(squares_ratio: float, n_rows: int, n_reduced: int, n_full: int) -> FTest:
    """Test a full model, given the reduced model's squared error over its own."""
    df = n_full - n_reduced, n_rows - n_full - 1
    if df[1] < 1:
        return f_test(errors.undefined("F", _too_few(n_rows, n_full)), df)
    if math.isnan(squares_ratio):
        return f_test(errors.undefined("F", "neither fit leaves any error"), df)
    if squares_ratio < 1 - 1e-9:
        errors.warn(
            "F is negative: the larger model fits worse than the smaller, so these are not "
            "least-squares fits to these rows, and the F-test does not apply"
        )
    return f_test((squares_ratio - 1) * df[1] / df[0], df)


def against_mean(record: Record, n_rows: int, n_predictors: int) -> FTest:
    """Test a fit against the mean of the target."""
    n_predictors = check_count("n_predictors", n_predictors, 1)
    return compare_fits(
        ratio(record, SQUARED_TRUTH, record, SQUARED_ERROR), n_rows, 0, n_predictors
    )

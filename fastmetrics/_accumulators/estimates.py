"""True and predicted values, and the sums over their errors."""

from functools import reduce
from typing import Any, NamedTuple

from fastmetrics._accumulators.plain_sums import plain_sums
from fastmetrics._inputs import errors
from fastmetrics._inputs.numbers import as_numbers, as_weights, count_rows
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels import checks, records, sums
from fastmetrics._kernels.layout import Array, Fields
from fastmetrics._kernels.pieces import SERIAL_ROWS, map_rows
from fastmetrics._kernels.status import BadRows

ALL_FIELDS = "absolute", "squared", "truth", "error"
_LOG_COST = 4  # of a row, in simple rows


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
        if sample_weight is None and checks.plain_rows(y_true, y_pred):
            return cls(y_true, y_pred, None, name)
        true, pred = as_numbers(y_true, "y_true", matrix), as_numbers(y_pred, name, matrix)
        n_rows = count_rows("y_true", true, name, pred, allow_empty)
        if true.shape != pred.shape:
            raise ValueError(f"y_true has shape {true.shape}, but {name} has shape {pred.shape}")
        check_pairing(("y_true", name, "sample_weight"), y_true, y_pred, sample_weight)
        return cls(true, pred, as_weights(sample_weight, n_rows), name)

    def table(self, fields: tuple[str, ...], loss: str = "error", setting: float = 0) -> Array:
        """Return `records.SUMS` for each output, with a pointwise loss as each row's error."""
        true, pred, weights, _ = self
        logarithmic = loss == "log_ratio"
        cost = (true.size // len(true)) * (_LOG_COST if logarithmic else 1)
        arguments = records.SUMS, true, pred, weights, fields, loss, setting
        try:
            pieces = map_rows(sums.sum_errors, len(true), *arguments, cost=cost)
            return pieces[0] if len(pieces) == 1 else reduce(records.added, pieces)
        except BadRows:
            rule = errors.above_minus_one if logarithmic else errors.finite
            raise self.find_bad_row(rule) from None

    def outputs(self, fields: tuple[str, ...], loss: str = "error", setting: float = 0) -> Fields:
        """Do as `table`, and refuse weights that are all zero. A vector gives Python floats."""
        true, pred, weights, _ = self
        found: Fields
        if true.ndim == 2:
            if weights is None and (found := plain_sums(true, pred, fields, loss, setting)):
                return found
            found = self.table(fields, loss, setting)
            errors.check_total_weight(found["weight"][0])
            return found
        try:
            few = len(true) < SERIAL_ROWS // _LOG_COST
            found = few and sums.sum_vector(true, pred, weights, fields, loss, setting, len(true))
        except BadRows:  # the table says why
            found = False
        found = found or records.as_dicts(self.table(fields, loss, setting))[0]
        errors.check_total_weight(found["weight"])
        return found

    def find_bad_row(self, rule: errors.Rule = errors.finite) -> ValueError:
        """Explain why a kernel refused these."""
        suspects = {"y_true": (self.true, rule), self.name: (self.pred, rule)}
        return errors.find_bad_row(**suspects, sample_weight=(self.weights, errors.weight))

"""The state behind the metrics of a regression."""

from typing import Any, Self

from fastmetrics._accumulators import stored
from fastmetrics._accumulators.estimates import ALL_FIELDS, Estimates
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._accumulators.stored import Arrays, Header, Totals, require
from fastmetrics._inputs.errors import check_total_weight, too_large
from fastmetrics._kernels import records
from fastmetrics._kernels.layout import Array, Fields
from fastmetrics._kernels.status import BadRows
from fastmetrics._metrics import fit
from fastmetrics._metrics.intervals import refuse_weights
from fastmetrics._results import FTest
from fastmetrics._states import conventions
from fastmetrics._states.base import Contents, ModelState, require_rows

_NO_SUMS = records.empty(records.SUMS, 1)


class Residuals(ModelState, saved_as="Residuals"):
    """The weight, means and centred sums of squares of one regression target and its errors.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> e = fm.Residuals().update([1, 2], [1, 3]).update([3, 4], [3, 5])
    >>> e.mse(), e.bias(), e.r2()
    (0.5, 0.5, 0.6)
    """

    def __init__(self) -> None:
        self._sums = _NO_SUMS
        self._weighted = False

    def update(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Self:
        """Add a batch of true and predicted values, and return this state."""
        rows = Estimates.read(y_true, y_pred, sample_weight, allow_empty=True)
        if len(rows.true):
            self._add_sums(rows.table(ALL_FIELDS), len(rows.true), rows.weights is not None)
        return self

    def _add_sums(self, table: Array, n_rows: int, weighted: bool) -> None:
        """Add the sums so far to a table that nobody else holds, and keep that."""
        try:
            if self._n_rows:
                records.add_into(table, self._sums)
        except BadRows:
            raise too_large("y_true, y_pred or sample_weight") from None
        self._sums = table
        self._weighted |= weighted
        self._n_rows += n_rows

    def _absorb(self, other: Self) -> None:
        self._add_sums(records.added(_NO_SUMS, other._sums), other._n_rows, other._weighted)

    def _read(self) -> Fields:
        require_rows(self)
        (sums,) = records.as_dicts(self._sums)
        check_total_weight(sums["weight"])
        return sums

    def _varying(self, metric: str) -> Fields:
        """Return the sums, and warn if they may stand for a single row."""
        sums = self._read()
        if (self._weighted or self._n_rows == 1) and not fit.varies(sums):
            conventions.warn_of_no_spread(metric, "only one value of y_true has weight")
        return sums

    def mse(self) -> float:
        """Return the mean squared error."""
        sums = self._read()
        return float(fit.mean_square(sums["squared"], sums["weight"]))

    def rmse(self) -> float:
        """Return the root mean squared error."""
        sums = self._read()
        return float(fit.root_mean_square(sums["squared"], sums["weight"]))

    def mae(self) -> float:
        """Return the mean absolute error."""
        sums = self._read()
        return float(sums["absolute"] / sums["weight"])

    def bias(self) -> float:
        """Return the mean of ``y_pred - y_true``."""
        return float(fit.mean_of(self._read()["error"]))

    def max_error(self) -> float:
        """Return the largest absolute error among the rows that have weight."""
        return float(self._read()["largest"])

    def r2(self) -> float:
        """Return 1 - SS_res / SS_tot, as `r2_score` does."""
        sums = self._varying("R²") if self._weighted and self._n_rows > 1 else self._read()
        return float(conventions.r2(sums, self._n_rows))

    def explained_variance(self) -> float:
        """Return the share of variance explained, which is R² with the bias forgiven."""
        sums = self._varying("explained variance")
        return float(conventions.explained(fit.explained_variance(sums), sums))

    def adjusted_r2(self, n_predictors: int) -> float:
        """Return R² charged for `n_predictors`, which leaves out the intercept."""
        refuse_weights(self._weighted, "adjusted R²")
        return conventions.adjusted_r2(self._read(), self._n_rows, n_predictors)

    def f_test(self, n_predictors: int) -> FTest:
        """Test a least-squares fit against the mean, as `regression_f_test` does."""
        refuse_weights(self._weighted, "the F-test")
        return conventions.against_mean(self._read(), self._n_rows, n_predictors)

    def __repr__(self) -> str:
        rmse = f", rmse={self.rmse():.6g}" if self._sums["weight"][0] else ""
        return f"Residuals(n_rows={self._n_rows}{rmse})"

    def _parts(self) -> tuple[Header, Arrays]:
        return {"weighted": self._weighted}, {"sums": stored.flat_records(self._sums)}

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        sums = stored.read_flat_records(arrays, "sums", records.SUMS, 1)
        weighted = header["weighted"]
        require(type(weighted) is bool, "weights")
        ERRORS.check(sums, Totals.of_state(header["n_rows"], sums["weight"][0], weighted))
        return cls._holding(Contents(sums, header["n_rows"], weighted))

    def _contents(self) -> Contents:
        return Contents(self._sums, self._n_rows, self._weighted, weight=self._sums["weight"][0])

    @classmethod
    def _holding(cls, contents: Contents) -> Self:
        state = cls()
        state._sums, state._weighted = contents.value, contents.weighted
        return state

"""The state behind the metrics of a regression."""

from typing import Any, Self

import numpy as np

from fastmetrics._inputs.errors import check_total_weight, too_large
from fastmetrics._kernels import sums
from fastmetrics._kernels.layout import Floats, Moments, Part, Sums
from fastmetrics._kernels.status import BadRows
from fastmetrics._states import fit
from fastmetrics._states.base import Arrays, Header, State, require, stored_array
from fastmetrics._states.intervals import refuse_weights
from fastmetrics._states.results import FTest

_SQUARES = np.array([fit.SQUARED_ERROR, fit.SQUARED_TRUTH, fit.SQUARED_CENTRED_ERROR])
_NO_SUMS = np.zeros((1, Sums.SIZE))
_NO_SUMS[0, _SQUARES + 1] = 1


class Residuals(State):
    """The weight, means and centred sums of squares of one regression target and its errors.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> e = fm.Residuals().update([1, 2], [1, 3]).update([3, 4], [3, 5])
    >>> e.mse(), e.bias(), e.r2()
    (0.5, 0.5, 0.6)
    """

    def __init__(self) -> None:
        self._sums: Floats = _NO_SUMS
        self._weighted = False

    def update(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Self:
        """Add a batch of true and predicted values, and return this state."""
        rows = fit.Estimates.read(y_true, y_pred, sample_weight, allow_empty=True)
        if len(rows.true):
            self._add_sums(rows.table(Part.ALL), len(rows.true), rows.weights is not None)
        return self

    def _add_sums(self, table: Floats, n_rows: int, weighted: bool) -> None:
        try:
            self._sums = sums.add_sums(self._sums, table)
        except BadRows:
            raise too_large("y_true, y_pred or sample_weight") from None
        self._weighted |= weighted
        self._n_rows += n_rows

    def _absorb(self, other: Self) -> None:
        self._add_sums(other._sums, other._n_rows, other._weighted)

    def _record(self) -> fit.Record:
        self._require_rows()
        record: fit.Record = self._sums[0].tolist()
        check_total_weight(record[Sums.WEIGHT])
        return record

    def _varying(self, metric: str) -> fit.Record:
        """Return the record, and warn if it may stand for a single row."""
        record = self._record()
        if not record[fit.SQUARED_TRUTH] and (self._weighted or self._n_rows == 1):
            fit.warn_of_no_spread(metric, "only one value of y_true has weight")
        return record

    def mse(self) -> float:
        """Return the mean squared error."""
        return fit.mean_square(self._record())

    def rmse(self) -> float:
        """Return the root mean squared error."""
        return fit.root_mean_square(self._record())

    def mae(self) -> float:
        """Return the mean absolute error."""
        return fit.mean_absolute(self._record())

    def bias(self) -> float:
        """Return the mean of ``y_pred - y_true``."""
        record = self._record()
        return record[Sums.ERROR + Moments.SHIFT] + record[Sums.ERROR + Moments.REST]

    def max_error(self) -> float:
        """Return the largest absolute error among the rows that have weight."""
        return self._record()[Sums.LARGEST]

    def r2(self) -> float:
        """Return 1 - SS_res / SS_tot, as `r2_score` does."""
        return fit.r2(self._varying("R²") if self._n_rows > 1 else self._record(), self._n_rows)

    def explained_variance(self) -> float:
        """Return the share of variance explained, which is R² with the bias forgiven."""
        return fit.explained(self._varying("explained variance"), fit.SQUARED_CENTRED_ERROR)

    def adjusted_r2(self, n_predictors: int) -> float:
        """Return R² charged for `n_predictors`, which leaves out the intercept."""
        refuse_weights(self._weighted, "adjusted R²")
        return fit.adjusted_r2(self._record(), self._n_rows, n_predictors)

    def f_test(self, n_predictors: int) -> FTest:
        """Test a least-squares fit against the mean, as `regression_f_test` does."""
        refuse_weights(self._weighted, "the F-test")
        return fit.against_mean(self._record(), self._n_rows, n_predictors)

    def __repr__(self) -> str:
        rmse = f", rmse={self.rmse():.6g}" if self._sums[0, Sums.WEIGHT] else ""
        return f"Residuals(n_rows={self._n_rows}{rmse})"

    def _parts(self) -> tuple[Header, Arrays]:
        return {"weighted": self._weighted}, {"sums": self._sums}

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        state = cls()
        state._sums = stored_array(arrays, "sums", "f8", 1, Sums.SIZE)
        state._weighted, record = header["weighted"], state._sums[0]
        sizes = record[
            [Sums.WEIGHT, Sums.ABSOLUTE, Sums.LARGEST, Sums.TRUTH, Sums.ERROR, *_SQUARES]
        ]
        require((sizes >= 0).all() and (record[_SQUARES + 1] > 0).all(), "sums")
        require(type(state._weighted) is bool, "weights")
        require(state._weighted or record[Sums.WEIGHT] == header["n_rows"], "counts")
        return state

"""True and predicted labels together, as single labels or as multilabel matrices."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs import errors
from fastmetrics._inputs.containers import is_sparse
from fastmetrics._inputs.labels import Labels, align, as_labels, decode
from fastmetrics._inputs.numbers import as_weights, count_rows
from fastmetrics._inputs.pairing import check_pairing
from fastmetrics._kernels.layout import Array


class Targets(NamedTuple):
    """Codes of equal meaning in two vectors, or two indicator matrices, both dense or both CSR."""

    true: Any
    pred: Any
    weights: Array | None
    n_rows: int
    names: Array | None
    arguments: tuple[str, str]

    @property
    def multilabel(self) -> bool:
        """Whether these are matrices."""
        return bool(self.true.ndim == 2)

    def decode(self, codes: Array) -> Array:
        """Return the labels that these int64 codes stand for."""
        return decode(codes, self.names, self.true, self.pred)

    def sides(self) -> dict[str, Array]:
        """Return the true and the predicted codes, by the names of their arguments."""
        return dict(zip(self.arguments, (self.true, self.pred), strict=True))

    def find_bad_row(self) -> ValueError:
        """Explain why a kernel refused these."""
        rule = errors.indicator if self.multilabel else errors.class_label
        dense = {} if is_sparse(self.true) else self.sides()
        suspects = {name: (values, rule) for name, values in dense.items()}
        return errors.find_bad_row(**suspects, sample_weight=(self.weights, errors.weight))


def as_targets(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    multilabel: bool = False,
    allow_empty: bool = False,
    arguments: tuple[str, str] = ("y_true", "y_pred"),
) -> Targets:
    """Read the arguments of a classification metric."""
    first, second = arguments
    true, pred = _read(y_true, first, multilabel), _read(y_pred, second, multilabel)
    n_rows = count_rows(first, true.codes, second, pred.codes, allow_empty)
    weights = as_weights(sample_weight, n_rows)
    check_pairing((first, second, "sample_weight"), y_true, y_pred, sample_weight)
    if true.codes.ndim == pred.codes.ndim == 1:
        true_codes, pred_codes, names = align(true, pred, arguments)
        return Targets(true_codes, pred_codes, weights, n_rows, names, arguments)
    if true.codes.shape != pred.codes.shape:
        raise ValueError(
            f"{first} has shape {true.codes.shape} and {second} has shape {pred.codes.shape}; "
            "both must be vectors of labels, or multilabel matrices of one shape"
        )
    if is_sparse(true.codes) or is_sparse(pred.codes):
        true, pred = Labels(as_csr(true.codes, first)), Labels(as_csr(pred.codes, second))
    return Targets(true.codes, pred.codes, weights, n_rows, None, arguments)


def _read(data: Any, name: str, multilabel: bool) -> Labels:
    if type(data) is not np.ndarray and multilabel and is_sparse(data):
        if data.ndim != 2 or data.shape[1] < 2:
            raise TypeError(f"{name} may be sparse only as a multilabel matrix of several columns")
        return Labels(data)
    return as_labels(data, name, multilabel)


def as_csr(matrix: Any, name: str, rule: errors.Rule = errors.indicator) -> Any:
    """Return a checked CSR copy with sorted indices, and no duplicate or zero entries."""
    from scipy.sparse import csr_array

    if not is_sparse(matrix):
        matrix = matrix.astype(np.float64)  # SciPy refuses float16 and foreign byte orders
    if matrix.dtype.kind not in "biuf":
        raise errors.RowError(name, f"a value of dtype {matrix.dtype} in place of a real number", 0)
    csr = csr_array(matrix, copy=True)
    csr.check_format(full_check=True)
    csr.sum_duplicates()
    if not csr.data.all():
        csr.eliminate_zeros()
    if fault := errors.first_fault(name, csr.data, rule):
        row = int(np.searchsorted(csr.indptr, fault.row, side="right")) - 1
        raise errors.RowError(name, fault.cause, row, int(csr.indices[fault.row]))
    return csr

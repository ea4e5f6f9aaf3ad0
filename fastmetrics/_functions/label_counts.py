"""Counts by class, for single-label and multilabel targets alike."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._accumulators.classes import ByClass
from fastmetrics._accumulators.label_pairs import count, count_binary, count_classes
from fastmetrics._inputs.containers import is_sparse
from fastmetrics._inputs.errors import check_total_weight, first_fault, indicator, listing
from fastmetrics._inputs.labels import as_label_list, is_text
from fastmetrics._inputs.options import check_choice, check_unused_label, check_zero_division
from fastmetrics._inputs.targets import Targets, as_targets
from fastmetrics._kernels import counting, indicators
from fastmetrics._kernels.layout import Array
from fastmetrics._kernels.pieces import map_rows
from fastmetrics._kernels.status import BadRows
from fastmetrics._metrics import rates
from fastmetrics._metrics.rates import Rate
from fastmetrics._results import Counts


class LabelCounts(NamedTuple):
    """Counts for the chosen labels, all labels that occur, and counts by row if multilabel."""

    by_class: ByClass
    present: Array
    by_row: ByClass | None = None

    def table(self, average: str | None) -> ByClass:
        """Return the counts that an average is taken over."""
        if average != "samples":
            return self.by_class
        if self.by_row is None:
            raise ValueError("counts by sample need multilabel matrices, but y_true is a vector")
        return self.by_row


def count_labels(targets: Targets, labels: Any) -> LabelCounts:
    """Count each of `labels`, or every label, against the rest."""
    chosen = None if labels is None else as_label_list(labels, unique=False)
    if targets.multilabel:
        return _count_indicators(targets, chosen)
    table = count_classes(targets)
    return LabelCounts(table.select(chosen), table.labels)


def _count_indicators(targets: Targets, chosen: Array | None) -> LabelCounts:
    true, pred, weights, n_rows = targets.true, targets.pred, targets.weights, targets.n_rows
    present = np.arange(true.shape[1])
    if chosen is not None:
        if is_text(chosen) or chosen.min() < 0 or chosen.max() >= len(present):
            wanted = f"columns, from 0 to {present[-1]}"
            raise ValueError(f"labels must be {wanted}, not {listing(chosen)}")
        if not is_sparse(true) and any(first_fault("", side, indicator) for side in (true, pred)):
            raise targets.find_bad_row()
        chosen = chosen.astype(np.int64)
        true, pred = true[:, chosen], pred[:, chosen]
    n_labels, by_row = true.shape[1], np.zeros((3, n_rows), np.int32)
    try:
        if is_sparse(true):
            sides = true, pred
            if chosen is not None:
                sides = true.sorted_indices(), pred.sorted_indices()
            parts = [x.astype(np.int64) for side in sides for x in (side.indptr, side.indices)]
            pieces = map_rows(indicators.count_sparse, n_rows, *parts, weights, n_labels, by_row)
        else:
            columns = true, pred, weights, by_row
            pieces = map_rows(indicators.count_dense, n_rows, *columns, cost=n_labels)
    except BadRows:
        raise targets.find_bad_row() from None
    with np.errstate(over="ignore"):
        tn, fp, fn, tp = np.sum(pieces, axis=0).T
        check_total_weight(tn[0] + fp[0] + fn[0] + tp[0])
    row_fp, row_fn, row_tp = by_row
    rows = Counts(row_tp, row_fp, row_fn, n_labels - row_tp - row_fp - row_fn)
    by_class = ByClass(present if chosen is None else chosen, Counts(tp, fp, fn, tn))
    return LabelCounts(by_class, present, ByClass(np.arange(n_rows), rows, weights))


def count_matches(targets: Targets) -> tuple[float, float]:
    """Return the weight of the rows that are predicted wholly right, and of the others."""
    if targets.multilabel:
        rows = count_labels(targets, None).table("samples").counts
        wrong = rows.fp + rows.fn
        targets = targets._replace(true=wrong, pred=np.broadcast_to(np.int64(0), wrong.shape))
    if binary := count_binary(targets):
        right, wrong = binary.counts.tn + binary.counts.tp, binary.counts.fp + binary.counts.fn
    else:
        right, wrong = map(sum, zip(*count(counting.count_matches, targets), strict=True))
    check_total_weight(right + wrong)
    return float(right), float(wrong)


def score_rates(
    wanted: list[tuple[Rate, Any]],
    y_true: Any,
    y_pred: Any,
    labels: Any,
    pos_label: Any,
    average: str | None,
    sample_weight: Any,
) -> tuple[list[Any], ByClass | None]:
    """Return some rates, each given with its `zero_division`, and the counts by class."""
    check_choice("average", average, rates.AVERAGES)
    for _, zero_division in wanted:
        check_zero_division(zero_division)
    targets = as_targets(y_true, y_pred, sample_weight, multilabel=True)
    if average == "binary":
        counts = _positive_counts(targets, pos_label)
        return [rates.single(rate, counts, fill, pos_label) for rate, fill in wanted], None
    check_unused_label(pos_label, average)
    table = count_labels(targets, labels).table(average)
    return [rates.averaged(rate, table, average, fill) for rate, fill in wanted], table


def _positive_counts(targets: Targets, pos_label: Any) -> Counts:
    if targets.multilabel:
        raise ValueError(
            "average='binary' needs vectors of labels, but y_true is a multilabel matrix; "
            "choose average='macro', 'micro', 'weighted', 'samples' or None"
        )
    if targets.names is None and pos_label == 1 and (binary := count_binary(targets)):
        check_total_weight(sum(binary.counts))
        return binary.counts
    return count_classes(targets).binary(pos_label)

"""The passes over a batch that all metrics of queries, or of class probabilities, share."""

from collections.abc import Container, Sequence
from typing import Any

from fastmetrics._accumulators.base import Accumulator, Rows
from fastmetrics._accumulators.by_class import CLASS_BRIER, CLASS_CURVES, CLASS_LOSS
from fastmetrics._accumulators.queries import measures_for, rank_queries
from fastmetrics._accumulators.verdicts import Verdicts, judge
from fastmetrics._inputs.errors import RowError
from fastmetrics._inputs.labels import Labels
from fastmetrics._io.batches import Batch
from fastmetrics._io.class_names import Outputs


def with_queries(rows: Rows, batch: Batch, accumulators: Sequence[Accumulator[Any]]) -> Rows:
    """Measure each query of a batch that holds all their rows."""
    assert batch.queries is not None
    _, queries, sizes = batch.queries
    measures = measures_for(accumulators)
    return rows._replace(digest=rank_queries(rows, measures, queries, sizes, batch.codes))


def verdicts_of(
    logits: bool, truth: Labels, outputs: Outputs, wanted: Container[Accumulator[Any]]
) -> Verdicts:
    """Judge each row. An error names the column of a class, if it has its own."""
    values, classes, names = outputs
    try:
        true = outputs.true_columns(truth)
        verdicts = judge(
            true, values, classes, logits, CLASS_CURVES in wanted, CLASS_BRIER in wanted
        )
        if logits and CLASS_LOSS in wanted:
            verdicts.check_losses()
    except RowError as error:
        if error.column is None or not names:
            raise
        raise RowError(names[error.column], error.cause, error.row) from None
    return verdicts


def with_verdicts(
    logits: bool, rows: Rows, batch: Batch, accumulators: Sequence[Accumulator[Any]]
) -> Rows:
    """Let the likeliest class stand as a predicted label. The rows may be judged already."""
    verdicts = rows.model
    if not logits and sum(type(v) is Outputs and v.values.ndim == 1 for v in batch.values) > 1:
        raise ValueError(
            "probabilities lists several columns of single numbers; if they are classes, name them "
            "by a pattern such as 'p_*' or by a dict, and if they are models, pass them as score="
        )
    if not isinstance(verdicts, Verdicts):
        verdicts = verdicts_of(logits, rows.truth, rows.model, [a.unbucketed for a in accumulators])
    true, guess = (Labels(codes, verdicts.classes) for codes in (verdicts.true, verdicts.guess))
    return rows._replace(truth=true, model=guess, digest=verdicts)

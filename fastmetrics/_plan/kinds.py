"""What each kind of prediction is read as, and what is kept and shown of it by default."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from fastmetrics._accumulators.base import Accumulator, Rows
from fastmetrics._accumulators.by_class import CLASS_LIST
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.moments import MOMENTS
from fastmetrics._accumulators.queries import QUERY_COUNTS
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._io.batches import Batch
from fastmetrics._io.request import Role
from fastmetrics._plan.preprocessing import with_queries, with_verdicts
from fastmetrics._states.anova import Anova
from fastmetrics._states.base import ModelState
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.residuals import Residuals


class Kind(NamedTuple):
    """What a keyword of `evaluate` stands for."""

    state: type[ModelState] | None
    accumulator: Accumulator[Any]  # what that state holds
    roles: tuple[Role, Role]  # of the truth and of a model
    metrics: tuple[str, ...]  # those of a report that names none
    always: tuple[Accumulator[Any], ...] = ()  # kept whatever the metrics
    digest: Callable[[Rows, Batch, Sequence[Accumulator[Any]]], Rows] | None = None


_RATES = "accuracy", "precision", "recall", "f1"


def _of_classes(logits: bool) -> Kind:
    metrics, roles = (*_RATES, "log_loss", "brier", "ece"), (Role.CLASS, Role.OUTPUTS)
    digest = partial(with_verdicts, logits)
    return Kind(Confusion, CELLS, roles, metrics, (CELLS, CLASS_LIST), digest)


KINDS = {
    "score": Kind(Ranking, CURVES, (Role.OUTCOME, Role.SCORE), (*_RATES, "roc_auc")),
    "predicted": Kind(Confusion, CELLS, (Role.CLASS, Role.CLASS), _RATES),
    "estimate": Kind(Residuals, ERRORS, (Role.NUMBER, Role.NUMBER), ("rmse", "mae", "bias", "r2")),
    "groups": Kind(Anova, MOMENTS, (Role.NUMBER, Role.GROUP), ()),
    "probabilities": _of_classes(logits=False),
    "logits": _of_classes(logits=True),
}

QUERIES = Kind(
    None,
    QUERY_COUNTS,
    (Role.NUMBER, Role.SCORE),
    ("ndcg", "ndcg@10", "map", "mrr"),
    (QUERY_COUNTS,),
    with_queries,
)
"""Scores with `query`."""

"""The kinds of input whose truth is a class: scores, labels, probabilities and logits."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fastmetrics._accumulators.base import Accumulator, Inputs
from fastmetrics._accumulators.by_class import CLASS_BRIER, CLASS_CURVES, CLASS_LIST, CLASS_LOSS
from fastmetrics._accumulators.counts import CELLS, CELLS_AT_THRESHOLD
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.programs import OUTCOMES
from fastmetrics._accumulators.scored import split_classes
from fastmetrics._accumulators.softmax import SoftmaxStatistics, softmax_statistics
from fastmetrics._inputs import errors
from fastmetrics._inputs.errors import RowError
from fastmetrics._inputs.labels import Labels, as_label_list, mark_rows
from fastmetrics._inputs.options import column_names
from fastmetrics._io.batches import Batch
from fastmetrics._io.class_names import Outputs, find_classes
from fastmetrics._io.request import Role
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.recipes import Recipes, View
from fastmetrics._plan.kind import NO_THRESHOLD, Kind
from fastmetrics._plan.model import Model
from fastmetrics._plan.thresholds import doubts_of_default, sample_of
from fastmetrics._states.base import ModelState
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking

if TYPE_CHECKING:
    from fastmetrics._plan.plan import Plan

_RATES = "accuracy", "precision", "recall", "f1"
_OF_TRUTH_ALONE = "n_positive", "n_negative", "prevalence"


class Scores(Kind):
    """A number for each row, which rises with the chance of the positive class."""

    name = keyword = "score"
    roles = Role.OUTCOME, Role.SCORE
    state: ClassVar[type[ModelState] | None] = Ranking
    accumulator: ClassVar[Accumulator[Any]] = CURVES
    default_metrics: ClassVar[tuple[str, ...]] = (*_RATES, "roc_auc")
    slice_metric = "roc_auc"
    accepts: ClassVar[tuple[str, ...]] = (
        "query",
        "max_bins",
        "calibration",
        "lift",
        "own_thresholds",
    )
    variables, has_binary_truth = ("truth", "prediction", *OUTCOMES), True
    n_bucket_weights, takes_matrix = 2, True

    def needs_threshold(self, metrics: Recipes) -> bool:
        parts = (pair for name, m in metrics.items() for pair in (m.operands or {name: m}).items())
        others = (own for name, own in parts if name not in _OF_TRUTH_ALONE)
        return any(View.COUNTS in own.sources() or own.sums_outcomes for own in others)

    def batch_warnings(self, batch: Batch, plan: "Plan") -> Iterable[str]:
        """Look at a sample of the scores, where a formula cuts them at the default threshold."""
        for model in (own for own in plan.models if own.threshold is None and plan.sums_outcomes):
            sample = sample_of(batch.values[model.columns["prediction"]])
            yield from doubts_of_default(f"column {model.name!r}", sample)

    def prepare_truth(self, truth: Any, plan: "Plan", neg_label: Any) -> tuple[Any, Any]:
        is_checked_later = plan.accumulators == (CELLS_AT_THRESHOLD,) and truth.names is None
        is_usual = is_checked_later and plan.pos_label == 1 and neg_label in (None, 0)
        if is_usual and (truth.codes[:64] == 0).any():  # so 0 is the negative label
            return truth.codes, truth.decode(np.zeros(1, np.int64)).item()
        return split_classes(truth, plan.pos_label, neg_label, in_place=plan.keeps_only_sums)

    def sole_label(self, pos_label: Any) -> Any:
        return pos_label


class PredictedLabels(Kind):
    """A class for each row."""

    name = keyword = "predicted"
    roles = Role.CLASS, Role.CLASS
    state, accumulator, always = Confusion, CELLS, (CELLS,)
    default_metrics, slice_metric = _RATES, "accuracy"
    variables = "truth", "prediction", *OUTCOMES

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        return _with_outcomes(columns, plan.pos_label) if plan.sums_outcomes else columns


def _with_outcomes(columns: Inputs, pos_label: Any) -> Inputs:
    """Mark the rows whose true label, and whose predicted label, is the positive one."""

    def marks(labels: Labels) -> Array:
        names = [] if labels.names is None else labels.names.tolist()
        code = next(
            (i for i, name in enumerate(names) if name in (pos_label, str(pos_label))), None
        )
        is_number = labels.names is None and not isinstance(pos_label, str)
        return mark_rows(labels, pos_label if is_number else code)

    return {
        **columns,
        "is_positive": marks(columns["truth"]),
        "score": marks(columns["prediction"]),
    }


class Probabilities(Kind):
    """A probability for each class of each row."""

    name = keyword = "probabilities"
    roles = Role.CLASS, Role.OUTPUTS
    state, accumulator, always = Confusion, CELLS, (CELLS, CLASS_LIST)
    default_metrics = *_RATES, "log_loss", "brier", "ece"
    slice_metric = "log_loss"
    accepts = "max_bins", "calibration"
    refusals: ClassVar = NO_THRESHOLD
    variables = "truth", *OUTCOMES
    are_logits = False

    def models(self, truth: Any, given: Any) -> tuple[Model, ...]:
        if not isinstance(given, Mapping):
            return super().models(truth, given)
        if len(given) < 2:
            raise ValueError(f"{self.name} must name a column for each of two or more classes")
        classes = as_label_list(list(given), self.name).tolist()
        pairs = sorted(zip(classes, column_names(self.name, list(given.values())), strict=True))
        return (super().models(truth, self.name)[0]._replace(classes=tuple(pairs)),)

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        outputs = (own for own in batch.values.values() if type(own) is Outputs)
        if not self.are_logits and sum(own.values.ndim == 1 for own in outputs) > 1:
            raise ValueError(
                "probabilities lists several columns of single numbers; if they are classes, name "
                "them by a pattern such as 'p_*' or by a dict, and if they are models, pass them "
                "as score="
            )
        found = columns["prediction"]
        if not isinstance(found, SoftmaxStatistics):  # `Metrics` may have done this already
            found = self.statistics(columns["truth"], found, plan)
        if not plan.sums_outcomes:
            return found.as_inputs()
        (place,) = find_classes([plan.pos_label], found.classes)
        positive = plan.pos_label if place < 0 else found.classes.tolist()[place]
        return _with_outcomes(found.as_inputs(), positive)

    def statistics(self, truth: Labels, outputs: Outputs, plan: "Plan") -> SoftmaxStatistics:
        """Sum up each row. An error names the column of a class, if it has its own."""
        (values, classes, names), wanted = outputs, plan.unbucketed
        try:
            options = self.are_logits, CLASS_CURVES in wanted, CLASS_BRIER in wanted
            statistics = softmax_statistics(outputs.true_columns(truth), values, classes, *options)
            if self.are_logits and CLASS_LOSS in wanted:
                statistics.check_losses()
        except RowError as error:
            if error.column is None or not names:
                raise
            raise RowError(names[error.column], error.cause, error.row) from None
        return statistics


class Logits(Probabilities):
    """The same before the softmax."""

    name = keyword = "logits"
    are_logits = True


class LabelLogits(Scores):
    """In a multilabel `Metrics`, a logit for each label. It is ranked and cut as it is."""

    name, keyword = "label_logits", "logits"
    state, is_multilabel = None, True
    refusals: ClassVar = {"state": "the logits of several labels have no state"}
    accepts = "max_bins", "lift", "own_thresholds"

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        if plan.unbucketed <= {CURVES, CELLS_AT_THRESHOLD}:
            return columns
        if fault := errors.first_fault("y_pred", columns["prediction"], errors.finite):
            raise fault
        logits = columns["prediction"].astype(np.float64)
        loss = np.logaddexp(0, np.where(columns["truth"], -logits, logits))
        return {**columns, "loss": loss, "probability": np.exp(-np.logaddexp(0, -logits))}

    def cut_for(self, threshold: float) -> float:
        if not 0 < threshold < 1:
            raise ValueError(
                f"beside logits, threshold is a probability between 0 and 1, not {threshold}"
            )
        return math.log(threshold / (1 - threshold))


class LabelDecisions(Scores):
    """In a multilabel `Metrics`, 0 or 1 for each label."""

    name, keyword = "label_decisions", "predicted"
    state, accumulator, is_multilabel = None, CELLS_AT_THRESHOLD, True
    default_metrics = _RATES
    refusals: ClassVar = NO_THRESHOLD | {"state": "the decisions of several labels have no state"}
    accepts = ("own_thresholds",)

    @property
    def inputs(self) -> tuple[str, ...]:
        return ("predicted",)

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        if fault := errors.first_fault("y_pred", columns["prediction"], errors.indicator):
            raise fault
        return columns

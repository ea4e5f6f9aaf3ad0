"""The kinds of input. All that differs between scores, labels, estimates and the rest is here."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fastmetrics._accumulators.base import DEFAULT_THRESHOLD, Accumulator, Inputs, Rows
from fastmetrics._accumulators.by_class import CLASS_BRIER, CLASS_CURVES, CLASS_LIST, CLASS_LOSS
from fastmetrics._accumulators.counts import CELLS, CELLS_AT_THRESHOLD
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.moments import MOMENTS
from fastmetrics._accumulators.programs import OUTCOMES
from fastmetrics._accumulators.queries import QUERY_COUNTS, RankedQueries, measures_for
from fastmetrics._accumulators.scored import split_classes
from fastmetrics._accumulators.softmax import SoftmaxStatistics, softmax_statistics
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._inputs.errors import RowError, warn_of_unused
from fastmetrics._inputs.labels import Labels, as_label_list, rows_of
from fastmetrics._inputs.options import column_names
from fastmetrics._io.batches import Batch
from fastmetrics._io.class_names import Outputs, find_classes
from fastmetrics._io.joining import joined_batches
from fastmetrics._io.request import DROP_ADVICE, Column, ColumnData, Role
from fastmetrics._kernels.layout import Array
from fastmetrics._metrics.recipes import Recipes, View
from fastmetrics._metrics.values import VALUE_SUM
from fastmetrics._plan import query_warnings
from fastmetrics._plan.model import Model
from fastmetrics._states.anova import Anova
from fastmetrics._states.base import ModelState
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.residuals import Residuals

if TYPE_CHECKING:
    from fastmetrics._plan.plan import Plan

_RATES = "accuracy", "precision", "recall", "f1"
_OF_TRUTH_ALONE = "n_positive", "n_negative", "prevalence"
_ONLY_FOR_SOME = {
    "query": "query goes with score, not with {}",
    "max_bins": "max_bins applies only to score, probabilities, logits and value, or to a quantile",
    "n_predictors": "n_predictors applies to estimate, not to {}",
    "calibration": "calibration needs score=, probabilities= or logits=, not {}=",
    "lift": "lift needs score=, not {}=",
    "own_thresholds": "a threshold needs one score for each row, and no query",
}


@dataclass(frozen=True)
class Kind:
    """How a kind of prediction is read, what is kept of it, and which options suit it."""

    name: ClassVar[str]  # as the registry and saved files call it
    keyword: ClassVar[str]  # of `evaluate`, which names the models
    roles: ClassVar[tuple[Role, Role]]  # of the truth and of a prediction
    state: ClassVar[type[ModelState] | None] = None
    accumulator: ClassVar[Accumulator[Any]]  # what that state holds
    always: ClassVar[tuple[Accumulator[Any], ...]] = ()  # kept whatever the metrics
    default_metrics: ClassVar[tuple[str, ...]] = ()
    slice_metric: ClassVar[str | None] = None  # the default of `find_slices`
    accepts: ClassVar[tuple[str, ...]] = ()  # of the options that only some kinds have
    refusals: ClassVar[dict[str, str]] = {}  # of any others, each with its message
    variables: ClassVar[tuple[str, ...]] = ("truth", "prediction")  # of a row, in a formula
    has_binary_truth: ClassVar[bool] = False  # so a formula sees it as 0 or 1
    n_bucket_weights: ClassVar[int] = 1  # 2 keeps negative and positive rows apart
    takes_matrix: ClassVar[bool] = False  # in `Metrics`, with a column for each label or output
    plots_rows: ClassVar[bool] = False  # so `--plot` needs a sample of them, and not the state

    def allows(self, option: str) -> bool:
        """Say whether an option or an operation suits this kind."""
        return option in self.accepts or not (option in self.refusals or option in _ONLY_FOR_SOME)

    def check(self, **options: Any) -> None:
        """Refuse any option that is given and does not suit this kind."""
        for option, value in options.items():
            if value is not None and value is not False and not self.allows(option):
                raise ValueError((_ONLY_FOR_SOME | self.refusals)[option].format(self.name))

    def warn_of_pos_label(self, pos_label: Any) -> None:
        """Warn of a `pos_label` that plays no part."""
        if pos_label != 1 and self.roles[0] is Role.NUMBER:
            warn_of_unused("pos_label", pos_label, f"with {self.name}=")

    def warn_of_threshold(self, threshold: Any, metrics: Recipes) -> None:
        """Warn of a threshold that plays no part."""
        if threshold not in (None, DEFAULT_THRESHOLD) and not self.needs_threshold(metrics):
            reason = "on these metrics" if self.accumulator == CURVES else f"with {self.name}="
            warn_of_unused("threshold", threshold, f"{reason}; it cuts scores for metrics like f1")

    def needs_threshold(self, metrics: Recipes) -> bool:
        """Say whether any of some metrics depends on where scores are cut."""
        return False

    def models(self, truth: Any, given: Any) -> tuple[Model, ...]:
        """Read the arguments that name the truth and the models."""
        if truth is None:
            raise TypeError(f"{self.keyword} needs truth, the column of true labels or values")
        (truth,) = column_names("truth", truth, most=1)
        true, names = Column(truth, self.roles[0]), column_names(self.keyword, given)
        return tuple(
            Model(n, {"truth": true, "prediction": Column(n, self.roles[1])}) for n in names
        )

    def special_fills(self, column: Column) -> Collection[float]:
        """Return the values beyond the finite ones that `fill` may give a column."""
        return ()

    def remedy(self, plan: "Plan", column: str) -> str:
        """Say what to do about a missing value in a column, without harm to the result."""
        if Column(column, Role.KEY) in plan.request.by:
            return f"use fill to give {column!r} a value for such rows, such as 'unknown'"
        if column in plan.model_names:
            return f"{DROP_ADVICE}, but that flatters a model that is silent where it is unsure"
        return f"{DROP_ADVICE}, or drop them for this column alone, as --drop-missing does"

    def doubts(self, plan: "Plan", given: ColumnData, filled: ColumnData) -> list[str]:
        """Return any warnings about a batch, given its columns before and after `fill`."""
        return []

    def regroup(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        """Return batches that can each be summed up alone."""
        return batches

    def prepare_truth(self, truth: Any, plan: "Plan", neg_label: Any) -> tuple[Any, Any]:
        """Return the truth as accumulators read it, and the negative label if that is known."""
        return truth, None

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        """Return one model's inputs, with any that are computed once for all its accumulators."""
        return columns

    def sole_label(self, pos_label: Any) -> Any:
        """Return what `Metrics.labels` calls its one value, where there are no classes."""
        return 0


class Scores(Kind):
    """A number for each row, which rises with the chance of the positive class."""

    name = keyword = "score"
    roles = Role.OUTCOME, Role.SCORE
    state, accumulator = Ranking, CURVES
    default_metrics = *_RATES, "roc_auc"
    slice_metric = "roc_auc"
    accepts = "query", "max_bins", "calibration", "lift", "own_thresholds"
    variables, has_binary_truth = ("truth", "prediction", *OUTCOMES), True
    n_bucket_weights, takes_matrix = 2, True

    def needs_threshold(self, metrics: Recipes) -> bool:
        parts = (pair for name, m in metrics.items() for pair in (m.operands or {name: m}).items())
        others = (own for name, own in parts if name not in _OF_TRUTH_ALONE)
        return any(View.COUNTS in own.sources() or own.sums_outcomes for own in others)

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
        return rows_of(labels, pos_label if is_number else code)

    return {
        **columns,
        "is_positive": marks(columns["truth"]),
        "score": marks(columns["prediction"]),
    }


class Regression(Kind):
    """A regression's value for each row."""

    name = keyword = "estimate"
    roles = Role.NUMBER, Role.NUMBER
    state, accumulator = Residuals, ERRORS
    default_metrics = "rmse", "mae", "bias", "r2"
    slice_metric = "mae"
    accepts = ("n_predictors",)
    takes_matrix = plots_rows = True


class AnovaGroups(Kind):
    """A group for each row, across which the truth is tested."""

    name = keyword = "groups"
    roles = Role.NUMBER, Role.GROUP
    state, accumulator, always = Anova, MOMENTS, (MOMENTS,)
    refusals: ClassVar = {
        "weight": "the F-test of groups takes no weight",
        "resample": "the F-test of groups has no interval, so it takes no resample",
        "ci": "ci applies to metrics, not to the F-test of groups",
        "baseline": "the F-test of groups takes no baseline",
        "reference": "the F-test of groups takes no reference",
        "slices": "the F-test of groups has no slices",
        "formulas": "the F-test of groups takes no formula",
    }

    def models(self, truth: Any, given: Any) -> tuple[Model, ...]:
        return super().models(truth, column_names(self.keyword, given, most=1))


class Probabilities(Kind):
    """A probability for each class of each row."""

    name = keyword = "probabilities"
    roles = Role.CLASS, Role.OUTPUTS
    state, accumulator, always = Confusion, CELLS, (CELLS, CLASS_LIST)
    default_metrics = *_RATES, "log_loss", "brier", "ece"
    slice_metric = "log_loss"
    accepts = "max_bins", "calibration"
    refusals: ClassVar = {"threshold": "threshold applies to score alone, not to {}"}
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


class RankedItems(Kind):
    """Scores with `query`: each query is ranked apart, and the truth is an item's relevance."""

    name, keyword = "query", "score"
    roles = Role.NUMBER, Role.SCORE
    accumulator, always = QUERY_COUNTS, (QUERY_COUNTS,)
    default_metrics = "ndcg", "ndcg@10", "map", "mrr"
    refusals: ClassVar = Probabilities.refusals | {
        "max_bins": "max_bins does not apply with query, which keeps no curves",
        "state": "an evaluation of queries keeps only sums, so it has no state",
        "plot": "--plot has nothing to draw for queries",
        "slices": "slices are sets of rows, so they cannot be found for queries",
    }

    def warn_of_pos_label(self, pos_label: Any) -> None:
        if pos_label != 1:
            reason = "with query=; an item is relevant if its truth is above 0"
            warn_of_unused("pos_label", pos_label, reason)

    def special_fills(self, column: Column) -> Collection[float]:
        return [-math.inf] if column.role is Role.SCORE else []  # not retrieved

    def remedy(self, plan: "Plan", column: str) -> str:
        if column in plan.model_names:
            return f"if such items were not retrieved, use fill to give {column!r} the score -inf"
        if column == plan.truth_name:
            return f"if such items are not relevant, use fill to give {column!r} the value 0"
        if Column(column, Role.KEY) not in plan.request.by:
            return DROP_ADVICE
        return (
            "if it describes the query, join it on last, so that every item of the query has it; "
            "a filler would put the items that were not retrieved in a segment of their own"
        )

    def doubts(self, plan: "Plan", given: ColumnData, filled: ColumnData) -> list[str]:
        found = query_warnings.of_filled_scores(given, filled, plan.fill)
        if plan.missing != "raise":
            truth = plan.models[0].columns["truth"]
            found += query_warnings.of_dropped_items(filled, truth, plan.request)
        return found

    def regroup(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        return joined_batches(batches)  # the rows of a query may lie in any of them

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        assert batch.queries is not None
        rows = Rows(columns, batch.n_rows, weights, buckets=batch.buckets)
        queries = RankedQueries(rows, batch.queries, measures_for(plan.unbucketed))
        return {**columns, "queries": queries}


class PlainValues(Kind):
    """A number for each row that needs no truth, such as a judge's score or a latency."""

    name = keyword = "value"
    roles = Role.NUMBER, Role.VALUE
    accumulator, default_metrics, variables = VALUE_SUM, ("mean",), ("prediction",)
    accepts = ("max_bins",)
    refusals: ClassVar = Probabilities.refusals | {
        "state": "an evaluation of plain values has no state",
        "plot": "--plot has nothing to draw for plain values; use --html",
    }

    def models(self, truth: Any, given: Any) -> tuple[Model, ...]:
        if truth is not None:
            raise ValueError("value takes no truth; to compare numbers with one, use estimate")
        names = column_names(self.keyword, given)
        return tuple(Model(name, {"prediction": Column(name, Role.VALUE)}) for name in names)


_KINDS = Scores, PredictedLabels, Regression, AnovaGroups, Probabilities, Logits, RankedItems
KINDS = {kind.name: kind() for kind in (*_KINDS, PlainValues)}
KEYWORDS = tuple(dict.fromkeys(kind.keyword for kind in KINDS.values()))
"""The arguments of `evaluate` of which exactly one names the models."""


def kind_of(keyword: str, query: Any) -> Kind:
    """Return the kind that one of `KEYWORDS` stands for."""
    KINDS[keyword].check(query=query)
    return KINDS[keyword if query is None else "query"]

"""The kinds of input. All that differs between scores, labels, estimates and the rest is here."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from fastmetrics._accumulators.base import Accumulator, Inputs, Rows
from fastmetrics._accumulators.by_class import CLASS_BRIER, CLASS_CURVES, CLASS_LIST, CLASS_LOSS
from fastmetrics._accumulators.counts import CELLS
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._accumulators.moments import MOMENTS
from fastmetrics._accumulators.queries import QUERY_COUNTS, RankedQueries, measures_for
from fastmetrics._accumulators.scored import split_classes
from fastmetrics._accumulators.softmax import SoftmaxStatistics, softmax_statistics
from fastmetrics._accumulators.squares import ERRORS
from fastmetrics._inputs.errors import RowError, warn_of_unused
from fastmetrics._inputs.labels import Labels, as_label_list
from fastmetrics._inputs.options import column_names
from fastmetrics._io.batches import Batch
from fastmetrics._io.class_names import Outputs
from fastmetrics._io.joining import joined_batches
from fastmetrics._io.request import DROP_ADVICE, Column, ColumnData, Role
from fastmetrics._metrics.recipes import Recipes, View
from fastmetrics._plan import query_warnings
from fastmetrics._plan.model import Model
from fastmetrics._states.anova import Anova
from fastmetrics._states.base import ModelState
from fastmetrics._states.confusion import Confusion
from fastmetrics._states.ranking import Ranking
from fastmetrics._states.residuals import Residuals

if TYPE_CHECKING:
    from fastmetrics._plan.plan import Plan

DEFAULT_THRESHOLD = 0.5

_RATES = "accuracy", "precision", "recall", "f1"
_OF_TRUTH_ALONE = "n_positive", "n_negative", "prevalence"
_ONLY_FOR_SOME = {
    "query": "query goes with score, not with {}",
    "max_bins": "max_bins applies only to score, probabilities and logits",
    "n_predictors": "n_predictors applies to estimate, not to {}",
    "calibration": "calibration needs score=, probabilities= or logits=, not {}=",
    "lift": "lift needs score=, not {}=",
    "threshold_search": "a threshold needs one score for each row, and no query",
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
    accepts: ClassVar[tuple[str, ...]] = ()  # of the options that only some kinds have
    refusals: ClassVar[dict[str, str]] = {}  # of any others, each with its message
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

    def warn_of_threshold(self, threshold: float, metrics: Recipes) -> None:
        """Warn of a threshold that plays no part."""
        if threshold != DEFAULT_THRESHOLD and not self.needs_threshold(metrics):
            reason = "on these metrics" if self.accumulator == CURVES else f"with {self.name}="
            warn_of_unused("threshold", threshold, f"{reason}; it cuts scores for metrics like f1")

    def needs_threshold(self, metrics: Recipes) -> bool:
        """Say whether any of some metrics depends on where scores are cut."""
        return False

    def models(self, truth: str, given: Any, threshold: float | None) -> tuple[Model, ...]:
        """Read the argument that names the models."""
        return tuple(self._model(truth, name) for name in column_names(self.keyword, given))

    def _model(self, truth: str, name: str) -> Model:
        columns = map(Column, (truth, name), self.roles)
        return Model(name, dict(zip(("truth", "prediction"), columns, strict=True)))

    def special_fills(self, column: Column) -> Collection[float]:
        """Return the values beyond the finite ones that `fill` may give a column."""
        return ()

    def remedy(self, plan: "Plan", column: str) -> str:
        """Say what to do about a missing value in a column, without harm to the result."""
        if any(key.column == column for keys in plan.breakdowns for key in keys):
            return f"use fill to give {column!r} a value for such rows, such as 'unknown'"
        return DROP_ADVICE

    def doubts(self, plan: "Plan", given: ColumnData, filled: ColumnData) -> list[str]:
        """Return any warnings about a batch, given its columns before and after `fill`."""
        return []

    def regroup(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        """Return batches that can each be summed up alone."""
        return batches

    def prepare_truth(self, truth: Any, pos_label: Any, neg_label: Any) -> tuple[Any, Any]:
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
    accepts = "query", "max_bins", "calibration", "lift", "threshold_search"
    n_bucket_weights, takes_matrix = 2, True

    def needs_threshold(self, metrics: Recipes) -> bool:
        of_counts = (name for name, own in metrics.items() if View.COUNTS in own.sources())
        return any(name not in _OF_TRUTH_ALONE for name in of_counts)

    def models(self, truth: str, given: Any, threshold: float | None) -> tuple[Model, ...]:
        return tuple(m._replace(threshold=threshold) for m in super().models(truth, given, None))

    def prepare_truth(self, truth: Any, pos_label: Any, neg_label: Any) -> tuple[Any, Any]:
        return split_classes(truth, pos_label, neg_label)

    def sole_label(self, pos_label: Any) -> Any:
        return pos_label


class PredictedLabels(Kind):
    """A class for each row."""

    name = keyword = "predicted"
    roles = Role.CLASS, Role.CLASS
    state, accumulator, always = Confusion, CELLS, (CELLS,)
    default_metrics = _RATES


class Regression(Kind):
    """A regression's value for each row."""

    name = keyword = "estimate"
    roles = Role.NUMBER, Role.NUMBER
    state, accumulator = Residuals, ERRORS
    default_metrics = "rmse", "mae", "bias", "r2"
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
    }

    def models(self, truth: str, given: Any, threshold: float | None) -> tuple[Model, ...]:
        return super().models(truth, column_names(self.keyword, given, most=1), None)


class Probabilities(Kind):
    """A probability for each class of each row."""

    name = keyword = "probabilities"
    roles = Role.CLASS, Role.OUTPUTS
    state, accumulator, always = Confusion, CELLS, (CELLS, CLASS_LIST)
    default_metrics = *_RATES, "log_loss", "brier", "ece"
    accepts = "max_bins", "calibration"
    refusals: ClassVar = {"threshold": "threshold applies to score alone, not to {}"}
    are_logits = False

    def models(self, truth: str, given: Any, threshold: float | None) -> tuple[Model, ...]:
        if not isinstance(given, Mapping):
            return super().models(truth, given, None)
        if len(given) < 2:
            raise ValueError(f"{self.name} must name a column for each of two or more classes")
        classes = as_label_list(list(given), self.name).tolist()
        pairs = sorted(zip(classes, column_names(self.name, list(given.values())), strict=True))
        return (self._model(truth, self.name)._replace(classes=tuple(pairs)),)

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
        return found.as_inputs()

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
        if column == plan.truth.name:
            return f"if such items are not relevant, use fill to give {column!r} the value 0"
        if super().remedy(plan, column) == DROP_ADVICE:
            return DROP_ADVICE
        return (
            "if it describes the query, join it on last, so that every item of the query has it; "
            "a filler would put the items that were not retrieved in a segment of their own"
        )

    def doubts(self, plan: "Plan", given: ColumnData, filled: ColumnData) -> list[str]:
        found = query_warnings.of_filled_scores(given, filled, plan.fill)
        if plan.missing == "drop":
            found += query_warnings.of_dropped_items(filled, plan.truth, plan.query)
        return found

    def regroup(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        return joined_batches(batches)  # the rows of a query may lie in any of them

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        assert batch.queries is not None
        rows = Rows(columns, weights, buckets=batch.buckets)
        return {"queries": RankedQueries(rows, batch.queries, measures_for(plan.unbucketed))}


_KINDS = Scores, PredictedLabels, Regression, AnovaGroups, Probabilities, Logits, RankedItems
KINDS = {kind.name: kind() for kind in _KINDS}
KEYWORDS = tuple(dict.fromkeys(kind.keyword for kind in KINDS.values()))
"""The arguments of `evaluate` of which exactly one names the models."""


def kind_of(keyword: str, query: Any) -> Kind:
    """Return the kind that one of `KEYWORDS` stands for."""
    KINDS[keyword].check(query=query)
    return KINDS[keyword if query is None else "query"]

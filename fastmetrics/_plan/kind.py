"""What a kind of input decides. Its subclasses lie in the files whose names end in `_kinds`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from fastmetrics._accumulators.base import DEFAULT_THRESHOLD, Accumulator, Inputs
from fastmetrics._accumulators.curves import CURVES
from fastmetrics._inputs.errors import warn_of_unused
from fastmetrics._inputs.options import column_names
from fastmetrics._io.batches import Batch
from fastmetrics._io.request import DROP_ADVICE, Column, ColumnData, Role
from fastmetrics._metrics.recipes import Recipes
from fastmetrics._plan.model import Model
from fastmetrics._states.base import ModelState

if TYPE_CHECKING:
    from fastmetrics._plan.plan import Plan

NO_THRESHOLD = {"threshold": "threshold applies to score alone, not to {}"}

_ONLY_FOR_SOME = {
    "scale": "scale goes with estimate, not with {}",
    "empty_queries": "empty_queries needs query or ranked, and not only {}",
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
    is_multilabel: ClassVar[bool] = False  # so it comes only from `Metrics`, as such a matrix

    @property
    def inputs(self) -> tuple[str, ...]:
        """What the registry calls the kinds of input whose metrics it has."""
        return (self.name,)

    @property
    def has_labels(self) -> bool:
        """Whether the truth is a label, and not a number."""
        return self.roles[0] is not Role.NUMBER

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
        if pos_label != 1 and not self.has_labels:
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
        alone = f"missing={{{column!r}: 'drop'}} or --drop-missing"
        return f"{DROP_ADVICE}, or drop them for this column alone, by {alone}"

    def doubts(self, plan: "Plan", given: ColumnData, filled: ColumnData) -> list[str]:
        """Return any warnings about a batch, given its columns before and after `fill`."""
        return []

    def batch_warnings(self, batch: Batch, plan: "Plan") -> Iterable[str]:
        """Return those about its converted values. They name no row, so each is given once."""
        return ()

    def regroup(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        """Return batches that can each be summed up alone."""
        return batches

    def prepare_truth(self, truth: Any, plan: "Plan", neg_label: Any) -> tuple[Any, Any]:
        """Return the truth as accumulators read it, and the negative label if that is known."""
        return truth, None

    def preprocess(self, columns: Inputs, weights: Any, batch: Batch, plan: "Plan") -> Inputs:
        """Return one model's inputs, with any that are computed once for all its accumulators."""
        return columns

    def cut_for(self, threshold: float) -> float:
        """Return where a prediction is cut, given the `threshold` of a `Metrics`."""
        return threshold

    def sole_label(self, pos_label: Any) -> Any:
        """Return what `Metrics.labels` calls its one value, where there are no classes."""
        return 0

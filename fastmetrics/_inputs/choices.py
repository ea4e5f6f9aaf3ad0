"""The types of public options, and the keywords that the overloads of each function share."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from fastmetrics._kernels.layout import Array

Columns: TypeAlias = str | list[str] | tuple[str, ...]
ClassColumns: TypeAlias = Columns | Mapping[Any, str]
Breakdowns: TypeAlias = Sequence[str | Sequence[str]]
Missing: TypeAlias = Literal["raise", "drop"] | Mapping[str, Literal["raise", "drop"]]

ClassAverage: TypeAlias = Literal["binary", "micro", "macro", "weighted"]
AreaAverage: TypeAlias = Literal["micro", "macro", "weighted", "samples"]
RateAverage: TypeAlias = ClassAverage | AreaAverage
MultiClass: TypeAlias = Literal["raise", "ovr", "ovo"]
ZeroDivision: TypeAlias = Literal["warn"] | float

EachOutput: TypeAlias = Literal["raw_values"]
OutputAverage: TypeAlias = Literal["uniform_average"] | Sequence[float] | Array
FitAverage: TypeAlias = OutputAverage | Literal["variance_weighted"] | None


class Weighted(TypedDict, total=False):
    """Of errors, such as `mean_squared_error`."""

    sample_weight: Any


class OfQuantile(Weighted, total=False):
    """Of the pinball losses."""

    alpha: float


class OfFit(Weighted, total=False):
    """Of `r2_score` and `explained_variance_score`."""

    force_finite: bool


class OfPositive(Weighted, total=False):
    """Of `average_precision_score`."""

    pos_label: Any


class OfArea(Weighted, total=False):
    """Of `roc_auc_score`."""

    max_fpr: float | None
    multi_class: MultiClass
    labels: Any


class OfStateRate(TypedDict, total=False):
    """Of the rates of a `Confusion`."""

    pos_label: Any
    zero_division: ZeroDivision


class OfRate(OfStateRate, Weighted, total=False):
    """Of `f1_score` and the other rates."""

    labels: Any


class OfRates(OfRate, total=False):
    """Of `precision_recall_fscore_support`."""

    beta: float
    warn_for: Collection[str]


class OfClassReport(Weighted, total=False):
    """Of `classification_report`."""

    labels: Any
    target_names: Any
    digits: int
    zero_division: ZeroDivision

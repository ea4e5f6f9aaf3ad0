"""What `evaluate` returns."""

from itertools import product
from typing import Any, Self

from fastmetrics._accumulators.stored import Arrays, Header, require
from fastmetrics._aggregation.aggregate import PartialAggregate
from fastmetrics._aggregation.states import state_of
from fastmetrics._aggregation.total import Total
from fastmetrics._estimates.baselines import Baseline, EarlierEvaluation, OtherModel
from fastmetrics._estimates.calibration import calibration_of, lift_of
from fastmetrics._evaluation import format1, format2
from fastmetrics._evaluation.consistency import checked
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.choices import Columns
from fastmetrics._inputs.errors import check_total_weight, listing
from fastmetrics._inputs.keys import segment_name, spellings
from fastmetrics._kernels.layout import Floats
from fastmetrics._kernels.long_curves import total_of
from fastmetrics._plan.plan import Plan, by_columns
from fastmetrics._report.building import ReportOptions, build_table
from fastmetrics._report.panels import Origin
from fastmetrics._report.report import Report
from fastmetrics._report.warning_rules import warn_of_report
from fastmetrics._states.base import State, require_rows


class Evaluation(State, saved_as="Evaluation"):
    """What `evaluate` returns. Evaluations of one plan add, pickle, save and load like states.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> day = fm.evaluate({"y": [0, 1], "p": [0.2, 0.9]}, truth="y", score="p")
    >>> (day + day).state("p")
    Ranking(n_rows=4, pos_label=1)
    """

    def __init__(self, aggregate: PartialAggregate) -> None:
        self.__dict__ = {"_aggregate": aggregate, "_n_rows": aggregate.n_rows}

    def _absorb(self, other: Self) -> None:
        total = self._total.plus(other._aggregate)
        self.__dict__ = {"_total": total, "_n_rows": self._n_rows + other._n_rows}

    @cached_property
    def _aggregate(self) -> PartialAggregate:
        """An evaluation starts with this or `_total`, and makes the other on use."""
        aggregate = vars(self)["_aggregate"] = self._total.aggregate()
        vars(self).pop("_total", None)
        return aggregate

    @cached_property
    def _total(self) -> Total:
        return Total.holding(self._aggregate)

    def state(self, model: str | None = None, segment: Any = None) -> Any:
        """Return a copy of the state behind one row of the report.

        Parameters
        ----------
        model : str, optional
            The model's column. It may be left out where there is only one.
        segment : optional
            A value of `by`, or a list of values for several columns. None means all rows.
        """
        return state_of(*self._locate(model, segment))

    def calibration(
        self, model: str | None = None, segment: Any = None, bins: int = 10
    ) -> dict[str, Floats]:
        """Set probabilities against how often their outcome came about, in the bins of `ece`.

        The outcome is the positive class for `score`, and else that the likeliest class is right.

        Parameters
        ----------
        model, segment
            As for `state`.
        bins : int
            How many equal bins cover 0 to 1. Each is closed on the right, with 0 in the first.

        Returns
        -------
        dict of arrays
            Each bin's `score_low`, `score_high` and `weight`, and its `mean_score` and
            `positive_rate`, which are NaN if it is empty.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> data = {"y": [0, 1, 1, 1], "p": [0.25, 0.5, 0.75, 1]}
        >>> table = fm.evaluate(data, truth="y", score="p").calibration(bins=2)
        >>> table["mean_score"], table["positive_rate"]
        (array([0.375, 0.875]), array([0.5, 1. ]))
        """
        return calibration_of(*self._locate(model, segment), bins)

    def lift(
        self, model: str | None = None, segment: Any = None, bins: int = 10
    ) -> dict[str, Floats]:
        """Tell how many positives the highest scores hold, in equal shares of the weight.

        Parameters
        ----------
        model, segment
            As for `state`.
        bins : int
            How many shares. A cut through tied scores takes the same part of each.

        Returns
        -------
        dict of arrays
            The `precision`, `recall` and `lift` of each top `share`, and `bin_lift`, the lift of
            what that share adds to the one before.

        Examples
        --------
        >>> import fastmetrics as fm
        >>> data = {"y": [0, 0, 0, 1], "p": [0.25, 0.5, 0.75, 1]}
        >>> fm.evaluate(data, truth="y", score="p").lift(bins=2)["lift"]
        array([2., 1.])
        """
        return lift_of(*self._locate(model, segment), bins)

    def _locate(self, model: str | None, segment: Any) -> tuple[PartialAggregate, int, int]:
        """Return an aggregate, and the places of a model and a group in it."""
        models = self._aggregate.plan.models
        if model not in models and (model is not None or len(models) > 1):
            raise ValueError(f"model must be one of {listing(models)}, not {model!r}")
        index = 0 if model is None else models.index(model)
        if segment is None:
            return self._collapsed.rolled_up(()), index, 0
        return self._collapsed, index, self._find(segment)

    @cached_property
    def _collapsed(self) -> PartialAggregate:
        return self._aggregate.collapsed()

    @cached_property
    def _places(self) -> dict[Any, int]:
        names = self._aggregate.groups.names()
        return {tuple(n) if type(n) is list else n: place for place, n in enumerate(names)}

    def _find(self, given: Any) -> int:
        """Return a segment's place here, where an integer or a bool may have become text."""
        names = map(segment_name, given if isinstance(given, list | tuple) else [given])
        for choice in product(*map(spellings, names)):
            if (segment := choice[0] if len(choice) == 1 else choice) in self._places:
                return self._places[segment]
        raise ValueError(f"segment must be one of {listing([None, *self._places])}, not {given!r}")

    def report(
        self,
        threshold: float | None = None,
        ci: float | None = None,
        n_predictors: int | None = None,
        metrics: Columns | None = None,
        by: Columns | None = None,
        baseline: "str | Evaluation | None" = None,
    ) -> Report:
        """Return the metrics of each model and segment.

        Parameters
        ----------
        threshold : float, optional
            Where scores are cut, for the metrics of counts, such as F1. By default it is 0.5, with
            a warning if the scores do not lie within 0 to 1.
        ci : float, optional
            A confidence level, such as 0.95. After `resample`, every metric gets an interval.
            Otherwise some metrics of scores and labels do, for unweighted, independent rows.
        n_predictors : int, optional
            For estimates, adds adjusted R² and the F-test.
        metrics : str or list of str, optional
            Any that can be read from what was kept. By default, those given to `evaluate`.
        by : str or list of str, optional
            Some of the columns that name segments, to add them up to a coarser breakdown.
        baseline : str or Evaluation, optional
            Adds fields such as ``roc_auc_change``: each model less the baseline. A model's name
            gives paired intervals. An evaluation is matched by model and segment, is taken as
            independent, and allows the metric "psi".

        Returns
        -------
        Report

        Examples
        --------
        >>> import fastmetrics as fm
        >>> data = {"y": [0, 1, 1], "p": [0.2, 0.9, 0.4], "shop": list("aab"), "day": [1, 2, 1]}
        >>> evaluation = fm.evaluate(data, truth="y", score="p", by=["shop", "day"])
        >>> evaluation.report(metrics=["recall", "n_positive"], by="shop")
        model  segment  n_rows  recall  n_positive
        p      (all)         3  0.5000           2
        p      a             2  1.0000           1
        p      b             1  0.0000           1
        """
        require_rows(self)
        aggregate = (
            self._aggregate
            if by is None
            else self._aggregate.rolled_up(breakdown(self._aggregate.plan, by))
        )
        if not isinstance(baseline, str | Evaluation | None):
            raise TypeError(
                f"baseline must be a model's name or an Evaluation, not {type(baseline).__name__}"
            )
        other: Baseline | None = None
        if baseline is not None:
            other = (
                OtherModel(baseline)
                if isinstance(baseline, str)
                else EarlierEvaluation(baseline._aggregate)
            )
        options = ReportOptions(metrics, threshold, ci, n_predictors, other)
        check_total_weight(total_of(aggregate.weight))
        table = build_table(aggregate, options)
        warn_of_report(aggregate, options, table)
        return Report(table, aggregate.n_dropped, Origin(aggregate, options))

    def __repr__(self) -> str:
        plan = self._aggregate.plan
        return (
            f"Evaluation(n_rows={self._n_rows}, {plan.kind}={list(plan.models)}, "
            f"n_segments={self._aggregate.groups.size if plan.by else 0})"
        )

    def _parts(self) -> tuple[Header, Arrays]:
        return format2.write(self._aggregate)

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        aggregate = checked((format1 if header["version"] == 1 else format2).read(header, arrays))
        require(aggregate.n_rows == header["n_rows"], "counts")
        return cls(aggregate)


def aggregate_of(evaluation: Evaluation) -> PartialAggregate:
    """Return what an evaluation holds."""
    return evaluation._aggregate


def models_at(
    evaluation: Evaluation, model: str | None, segment: Any
) -> tuple[PartialAggregate, list[int], int]:
    """Return an aggregate, and the places in it of one model, or of all, and of a segment."""
    models = evaluation._aggregate.plan.models
    aggregate, index, group = evaluation._locate(models[0] if model is None else model, segment)
    return aggregate, list(range(len(models))) if model is None else [index], group


def breakdown(plan: Plan, by: Any) -> tuple[str, ...]:
    """Check the columns of a coarser breakdown."""
    names = by_columns(by)
    if others := [name for name in names if name not in plan.by]:
        raise ValueError(
            f"by names {listing(others)}, but the evaluation has segments by "
            f"{listing(plan.by) or 'no column'}; evaluate again to break it down further"
        )
    return names

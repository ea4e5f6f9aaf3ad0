"""What `evaluate` returns."""

from collections.abc import Mapping
from itertools import product
from typing import Any, Self

from fastmetrics._accumulators.stored import Arrays, Header, require
from fastmetrics._aggregation.aggregate import GroupingSets, PartialAggregate
from fastmetrics._aggregation.merging import CheckedBuffer
from fastmetrics._aggregation.states import refuse_units, state_of
from fastmetrics._estimates.calibration import Binned, calibration_of, lift_of
from fastmetrics._evaluation import format3
from fastmetrics._evaluation.formats import read_sets
from fastmetrics._inputs.caching import cached_property
from fastmetrics._inputs.choices import Breakdowns, Columns
from fastmetrics._inputs.errors import check_total_weight, listing
from fastmetrics._inputs.keys import segment_name, spellings
from fastmetrics._inputs.options import column_names
from fastmetrics._plan.breakdowns import Breakdown, parse_breakdown
from fastmetrics._plan.thresholds import parse_threshold
from fastmetrics._report.building import ReportOptions, Scope, build_table
from fastmetrics._report.origin import Origin
from fastmetrics._report.report import Report
from fastmetrics._report.warning_rules import warn_of_report
from fastmetrics._states.base import State, require_rows


class Evaluation(State, saved_as="Evaluation"):
    """What `evaluate` returns. Those of the same keywords add, and all pickle, save and load.

    Examples
    --------
    >>> import fastmetrics as fm
    >>> day = fm.evaluate({"y": [0, 1], "p": [0.2, 0.9]}, truth="y", score="p")
    >>> (day + day).state("p")
    Ranking(n_rows=4, pos_label=1)
    """

    _source: str | None = None  # for the page. A sum or a saved file has none

    def __init__(self, sets: GroupingSets, source: str | None = None) -> None:
        self._source = source
        self._buffer, self._n_rows = CheckedBuffer(sets), sets.first.n_rows

    def _absorb(self, other: Self) -> None:
        buffer = self._buffer.plus(other._sets)
        self.__dict__ = {"_buffer": buffer, "_n_rows": self._n_rows + other._n_rows}  # and no cache

    @property
    def _sets(self) -> GroupingSets:
        buffer = self._buffer = self._buffer.flushed()
        sets: GroupingSets = buffer.total
        return sets

    def state(self, model: str | None = None, segment: Any = None) -> Any:
        """Return a copy of the state behind one row of the report.

        Parameters
        ----------
        model : str, optional
            The model's column. It may be left out where there is only one.
        segment : optional
            A value of `by`, or a list of values for several columns. None means all rows. With
            several breakdowns, give a dict from key to value, such as ``{"country": "DE"}``.
        """
        return state_of(*self._locate(model, segment))

    def calibration(self, model: str | None = None, segment: Any = None, bins: int = 10) -> Binned:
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

    def lift(self, model: str | None = None, segment: Any = None, bins: int = 10) -> Binned:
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

    def _locate(self, model: str | None, segment: Any) -> tuple[PartialAggregate, str, int]:
        """Return an aggregate, a model's name, and the place of a group."""
        names = self._sets.plan.model_names
        if model not in names and (model is not None or len(names) > 1):
            raise ValueError(f"model must be one of {listing(names)}, not {model!r}")
        name = names[0] if model is None else model
        if segment is None:
            return self._segments(())[0], name, 0
        own = self._sets.plan.breakdowns
        if isinstance(segment, Mapping):
            own, segment = (
                (parse_breakdown(list(segment), self._sets.plan.keys),),
                [*segment.values()],
            )
        elif len(own) > 1:
            raise ValueError("with several breakdowns, segment must be a dict from key to value")
        aggregate, places = self._segments(own[0])
        return aggregate, name, _find(segment, places)

    @cached_property
    def _found(self) -> dict[Breakdown, tuple[PartialAggregate, dict[Any, int]]]:
        return {}

    def _segments(self, by: Breakdown) -> tuple[PartialAggregate, dict[Any, int]]:
        """Return an aggregate with no buckets, and the place of each of its segments by name."""
        refuse_units(self._sets.plan)
        if by not in self._found:
            aggregate = self._sets.source_for(by).collapsed().rolled_up(by)
            names = enumerate(aggregate.groups.names())
            self._found[by] = aggregate, {tuple(n) if type(n) is list else n: i for i, n in names}
        return self._found[by]

    def report(
        self,
        threshold: float | Mapping[str, float] | str | None = None,
        ci: float | None = None,
        n_predictors: int | None = None,
        metrics: Columns | None = None,
        by: Columns | None = None,
        baseline: "str | Evaluation | None" = None,
        breakdowns: Breakdowns | None = None,
        reference: Mapping[str, Any] | str | None = None,
        ratio: bool = False,
        decompose: bool = False,
    ) -> Report:
        """Return the metrics of each model and segment.

        Parameters
        ----------
        threshold : float, dict or str, optional
            Where scores are cut, for the metrics of counts, such as F1: a number, a dict from model
            to number, or an alert rate such as ``"top:1%"``. By default it is the one that
            `evaluate` fixed, or else 0.5, with a warning if the scores do not lie within 0 to 1.
        ci : float, optional
            A confidence level, such as 0.95. After `resample`, every metric gets an interval.
            Otherwise some metrics of scores and labels do, for unweighted, independent rows.
        n_predictors : int, optional
            For estimates, adds adjusted R² and the F-test.
        metrics : str or list of str, optional
            Any names or formulas that can be read from what was kept. By default,
            those given to `evaluate`.
        by : str or list of str, optional
            Keys that the segments add up to: some of their own, wider bins or longer windows.
        baseline : str or Evaluation, optional
            Adds fields such as ``roc_auc_change``: each model less the baseline. A model's name
            gives paired intervals. An evaluation is matched by model and segment, is taken as
            independent, and allows the metric "psi".
        breakdowns : list, optional
            Several values of `by`, to show in one report.
        reference : dict, "rest" or "best", optional
            Adds fields such as ``recall_gap``: each segment less the one that has some value, as
            in ``{"sex": "Male"}``, and the same other keys; less all other rows; or less the best
            of at most 1,000 segments.
        ratio : bool
            Divide by the baseline or the reference, which gives fields such as ``recall_ratio``.
        decompose : bool
            With an earlier evaluation as `baseline`, split each change of all rows into a field
            such as ``roc_auc_mix``, for the shift between segments, and ``roc_auc_within``.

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
        if not isinstance(baseline, str | Evaluation | None):
            given = type(baseline).__name__
            raise TypeError(f"baseline must be a model's name or an Evaluation, not {given}")
        other = baseline._sets if isinstance(baseline, Evaluation) else baseline
        cuts = parse_threshold(threshold, (sets := self._sets).plan.model_names)
        options = ReportOptions(metrics, cuts, ci, n_predictors)
        options = options.with_contrasts(other, reference, ratio, decompose)
        scope = Scope.of(sets, by, breakdowns)
        check_total_weight(sets.first.total_weight)
        table, thresholds = build_table(scope, options)
        unmatched = options.unmatched(scope)
        warn_of_report(scope, options, table, unmatched)
        baseline_source = baseline._source if isinstance(baseline, Evaluation) else None
        origin = Origin(scope, options, thresholds, unmatched, self._source, baseline_source)
        return Report(table, sets.dropped, origin)

    def __repr__(self) -> str:
        plan = self._sets.plan
        return (
            f"Evaluation(n_rows={self._n_rows}, {plan.kind.keyword}={list(plan.model_names)}, "
            f"n_segments={sum(own.groups.size for own in self._sets.aggregates if own.by)})"
        )

    def _parts(self) -> tuple[Header, Arrays]:
        return format3.write(self._sets)

    @classmethod
    def _from_parts(cls, header: Header, arrays: Arrays) -> Self:
        sets = read_sets(header["version"], header, arrays)
        require(sets.first.n_rows == header["n_rows"], "counts")
        return cls(sets)


def _find(given: Any, places: dict[Any, int]) -> int:
    """Return a segment's place, where an integer or a bool may have become text."""
    names = map(segment_name, given if isinstance(given, list | tuple) else [given])
    for choice in product(*map(spellings, names)):
        if (segment := choice[0] if len(choice) == 1 else choice) in places:
            return places[segment]
    raise ValueError(f"segment must be one of {listing([None, *places])}, not {given!r}")


def sets_of(evaluation: Evaluation) -> GroupingSets:
    """Return what an evaluation holds."""
    return evaluation._sets


def models_at(
    evaluation: Evaluation, model: str | None, segment: Any
) -> tuple[PartialAggregate, list[str], int]:
    """Return an aggregate, the name of one model or else of all, and the place of a segment."""
    names = list(evaluation._sets.plan.model_names) if model is None else [model]
    aggregate, _, group = evaluation._locate(names[0], segment)
    return aggregate, names, group


def segments_by(evaluation: Evaluation, model: str | None, by: Any) -> tuple[PartialAggregate, str]:
    """Return the aggregate of some keys, and the name of one model."""
    keys = parse_breakdown(column_names("by", by), evaluation._sets.plan.keys)
    return evaluation._segments(keys)[0], evaluation._locate(model, None)[1]

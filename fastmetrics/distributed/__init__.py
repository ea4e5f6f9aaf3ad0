"""Exact metrics of a Dask or PySpark DataFrame, computed on its own cluster."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from fastmetrics._aggregation.passes import run_plan
from fastmetrics._evaluation.evaluation import Evaluation
from fastmetrics._evaluation.history import History, with_rows
from fastmetrics._inputs.choices import Breakdowns, ClassColumns, Columns, Missing
from fastmetrics._inputs.containers import library_of
from fastmetrics._plan.plan import Plan
from fastmetrics._slices.find import Task
from fastmetrics._slices.passes import Passes
from fastmetrics._slices.results import Slices
from fastmetrics._states.naive_errors import NaiveErrors
from fastmetrics.distributed import _steps

__all__ = ["average_precision_score", "evaluate", "find_slices", "naive_errors", "roc_auc_score"]


class _Adapter(NamedTuple):
    engine: Callable[[Any, Plan], _steps.Engine]
    passes: Callable[[Any], Passes]
    naive_errors: Callable[[Any, History], NaiveErrors]


def _adapter(frame: Any) -> _Adapter:
    library = library_of(frame)
    if library in ("dask", "dask_expr") and hasattr(frame, "columns"):
        from fastmetrics.distributed import _dask

        return _Adapter(_dask.Dask, _dask.DaskPasses, _dask.naive_errors)
    if library == "pyspark" and hasattr(frame, "mapInArrow"):
        from fastmetrics.distributed import _spark

        return _Adapter(_spark.Spark, _spark.SparkPasses, _spark.naive_errors)
    raise TypeError(f"frame must be a Dask or PySpark DataFrame, not {type(frame).__name__}")


def _engine(frame: Any, plan: Plan) -> _steps.Engine:
    return _adapter(frame).engine(frame, plan)


def evaluate(
    frame: Any,
    *,
    truth: str | None = None,
    score: Columns | None = None,
    predicted: Columns | None = None,
    estimate: Columns | None = None,
    groups: str | None = None,
    probabilities: ClassColumns | None = None,
    logits: ClassColumns | None = None,
    query: Columns | None = None,
    weight: str | None = None,
    by: Columns | None = None,
    pos_label: Any = 1,
    missing: Missing = "raise",
    max_bins: int | None = None,
    metrics: Columns | None = None,
    fill: Mapping[str, Any] | None = None,
    resample: Columns | bool | None = None,
    breakdowns: Breakdowns | None = None,
    threshold: float | Mapping[str, float] | str | None = None,
    value: Columns | None = None,
    average_over: Columns | None = None,
    scale: str | NaiveErrors | None = None,
    quantiles: ClassColumns | None = None,
    ranked: Columns | None = None,
    empty_queries: Literal["skip", "zero"] = "skip",
) -> Evaluation:
    """Do as `fastmetrics.evaluate` on each partition, and add the results in a tree.

    An exact ranking brings every distinct score to the driver. With `max_bins` it does not, and
    neither do `roc_auc_score` and `average_precision_score`.

    Parameters
    ----------
    frame : Dask or PySpark DataFrame
        The rows.
    truth, score, predicted, estimate, groups, weight, by, pos_label, missing, max_bins
        As for `fastmetrics.evaluate`.
    probabilities, logits, metrics, fill, resample, breakdowns, value
        Likewise. Metrics that need no ranking bring only their sums to the driver.
    query : str or list of str, optional
        Likewise. The engine first shuffles the rows by query.
    threshold : float, dict or str, optional
        Likewise. An alert rate takes a first pass that brings every distinct score to the driver,
        unless `max_bins` bounds them.
    average_over, scale, quantiles, ranked, empty_queries
        Likewise. The sums of each unit come to the driver, and naive errors go to each worker.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import fastmetrics as fm
    >>> import dask.dataframe as dd
    >>> frame = dd.from_dict({"y": [0, 1, 0, 1], "p": [0.1, 0.3, 0.5, 0.7]}, npartitions=2)
    >>> fm.distributed.evaluate(frame, truth="y", score="p").state().roc_auc()
    0.75
    """
    plan = Plan.from_arguments(locals())
    plan = plan.matching(list(getattr(frame, "columns", ())))
    return Evaluation(run_plan(plan, lambda own: _engine(frame, own).evaluate()))


def naive_errors(
    history: Any, *, truth: str, time: str, by: Columns | None = None, season: int = 1
) -> NaiveErrors:
    """Do as `fastmetrics.naive_errors`, after the engine has shuffled the rows by series.

    Parameters
    ----------
    history : Dask or PySpark DataFrame
        The rows that the models were fitted to.
    truth, time, by, season
        As for `fastmetrics.naive_errors`.

    Returns
    -------
    NaiveErrors

    Examples
    --------
    >>> import fastmetrics as fm
    >>> import dask.dataframe as dd
    >>> frame = dd.from_dict({"item": ["a"] * 3, "day": [1, 2, 3], "y": [0, 2, 4]}, npartitions=2)
    >>> fm.distributed.naive_errors(frame, truth="y", time="day", by="item").mae
    array([2.])
    """
    task = History.of(truth, time, by, season)
    return with_rows(_adapter(history).naive_errors(history, task))


def find_slices(
    frame: Any,
    *,
    truth: str | None = None,
    score: Columns | None = None,
    predicted: Columns | None = None,
    estimate: Columns | None = None,
    probabilities: ClassColumns | None = None,
    logits: ClassColumns | None = None,
    value: Columns | None = None,
    baseline: str | None = None,
    metric: str | None = None,
    over: Columns | None = None,
    weight: str | None = None,
    resample: Columns | bool | None = None,
    depth: int = 2,
    n: int = 5,
    threshold: float | Mapping[str, float] | str | None = None,
    pos_label: Any = 1,
    missing: Missing = "raise",
    fill: Mapping[str, Any] | None = None,
) -> Slices:
    """Do as `fastmetrics.find_slices`, with only histograms coming to the driver.

    The frame is read three times. The workers then keep its binned rows until the search ends.

    Parameters
    ----------
    frame : Dask or PySpark DataFrame
        The rows.
    truth, score, predicted, estimate, probabilities, logits, value, baseline, metric, over
        As for `fastmetrics.find_slices`.
    weight, resample, depth, n, threshold, pos_label, missing, fill
        Likewise. With `resample`, the partitions do not affect which slices are found.

    Returns
    -------
    Slices

    Examples
    --------
    >>> import fastmetrics as fm
    >>> import dask.dataframe as dd
    >>> data = {"shop": list("abcd") * 500, "y": [1] * 2000, "p": [0, 1, 1, 1] * 500}
    >>> frame = dd.from_dict(data, npartitions=2)
    >>> str(fm.distributed.find_slices(frame, truth="y", predicted="p")[0])
    'shop = a'
    """
    return Task.from_arguments(locals()).run(_adapter(frame).passes(frame))


def _ranges(
    frame: Any, truth: str, score: str, weight: str | None, pos_label: Any
) -> list[_steps.Range]:
    plan = Plan.from_keywords(truth, weight, pos_label=pos_label, score=[score])
    return _steps.sweep_ranges(_engine(frame, plan))


def roc_auc_score(
    frame: Any, *, truth: str, score: str, weight: str | None = None, pos_label: Any = 1
) -> float:
    """Compute the exact ROC AUC, with no process holding all the scores.

    Parameters
    ----------
    frame : Dask or PySpark DataFrame
        The rows. They are read twice: once for a sample, once in full.
    truth, score, weight : str
        The columns of labels, of scores, and optionally of sample weights.
    pos_label : int, bool or str
        The positive one of two labels.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> import dask.dataframe as dd
    >>> frame = dd.from_dict({"y": [0, 1, 0, 1], "p": [0.1, 0.3, 0.5, 0.7]}, npartitions=2)
    >>> fm.distributed.roc_auc_score(frame, truth="y", score="p")
    0.75
    """
    return _steps.roc_auc(_ranges(frame, truth, score, weight, pos_label))


def average_precision_score(
    frame: Any, *, truth: str, score: str, weight: str | None = None, pos_label: Any = 1
) -> float:
    """Compute the exact average precision, with no process holding all the scores.

    Parameters
    ----------
    frame, truth, score, weight, pos_label
        As for `roc_auc_score`.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastmetrics as fm
    >>> import dask.dataframe as dd
    >>> frame = dd.from_dict({"y": [0, 1, 0, 1], "p": [0.1, 0.3, 0.5, 0.7]}, npartitions=2)
    >>> round(fm.distributed.average_precision_score(frame, truth="y", score="p"), 4)
    0.8333
    """
    return _steps.average_precision(_ranges(frame, truth, score, weight, pos_label))

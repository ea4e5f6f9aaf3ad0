"""From a table to an evaluation."""

from collections.abc import Mapping
from typing import Any, Literal

from fastmetrics._aggregation.passes import aggregate_data
from fastmetrics._evaluation.evaluation import Evaluation
from fastmetrics._inputs.choices import Breakdowns, ClassColumns, Columns, Missing
from fastmetrics._io.sources import describe_source
from fastmetrics._plan.plan import Plan
from fastmetrics._states.naive_errors import NaiveErrors


def evaluate(
    data: Any,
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
    filesystem: Any = None,
    breakdowns: Breakdowns | None = None,
    threshold: float | Mapping[str, float] | str | None = None,
    value: Columns | None = None,
    average_over: Columns | None = None,
    scale: str | NaiveErrors | None = None,
    quantiles: ClassColumns | None = None,
    ranked: Columns | None = None,
    empty_queries: Literal["skip", "zero"] = "skip",
) -> Evaluation:
    """Score a frame or some files in one pass, for each model and segment.

    Parameters
    ----------
    data : frame, Arrow table or stream, dict of arrays, path or list of paths
        A path or URL may be a Parquet, Arrow IPC, CSV, TSV or JSON Lines file, a folder, a glob, or
        "-" for standard input. A PyArrow dataset or scanner, a Delta table, a DuckDB relation and
        a Polars LazyFrame are read in batches.
    truth : str
        The column of true labels or values. Only `value` goes without one.
    score, predicted, estimate : str or list of str
        The columns of models that rank, classify or regress. Give one of these, of the next three,
        or `value`, `quantiles` or `ranked`.
    groups : str
        The column of groups, across which `truth` is tested.
    probabilities, logits : dict, str or list of str
        A model's value for each class: a dict from class to column; a pattern such as ``"p_*"``,
        whose star is the class; or one column of lists, for the classes from 0. A list names
        several models.
    query : str or list of str, optional
        With `score`, the columns that name queries or users, whose items are ranked apart. The
        truth is then each item's relevance, and a score of -inf means "not retrieved".
    weight : str, optional
        The column of sample weights. All rows of a query must have the same.
    by : str or list of str, optional
        The keys of the segments, which are crossed. A key is a column, bins such as
        ``"amount:10,50,200"``, or a time window such as ``"day:week"``. At most 20 million.
    pos_label : int, bool or str
        The positive label.
    missing : {"raise", "drop"} or dict
        Refuse a row with a missing value in any named column, or leave it out and count it. A dict
        such as ``{"y": "drop"}`` drops rows for those columns only.
    max_bins : int, optional
        Bound the memory of each ranking, as for `Ranking`.
    metrics : str or list of str, optional
        Names from `list_metrics`, such as ``"recall_at_fpr@0.01"``, or formulas such as
        ``"cost:lower = sum(amount * fn + 5 * fp)"``. Only what they need is kept.
        By default that is the full state of each model and segment.
    fill : dict, optional
        For some columns, the value that stands for a missing one, such as
        ``{"country": "unknown"}``.
    resample : str, list of str or True, optional
        Keep what `ci` needs to give any metric an interval, with weights too. Name the columns
        whose values mark rows that belong together, such as a customer's; True means that each
        row, or each query, stands alone. At most 65,536 segments.
    filesystem : file system of PyArrow or fsspec, optional
        Where the paths are.
    breakdowns : list, optional
        Several values of `by`, such as ``["country", ["country", "day:week"]]``, all computed in
        the same pass. At most 100.
    threshold : float, dict or str, optional
        Fix where scores are cut, so that counts need no curve: a number, a dict from model to
        number, or an alert rate such as ``"top:1%"``, for which the data is read twice.
    value : str or list of str
        Columns of plain numbers that have no truth, such as a judge's scores or latencies.
    average_over : str or list of str, optional
        The columns that name series, users or questions. Each metric is taken for each of these
        units, and then averaged. ``resample=True`` resamples them. At most 20 million.
    scale : str or NaiveErrors, optional
        With `estimate`, what "mase" and "rmsse" divide the errors by: a column, or the result of
        `naive_errors`.
    quantiles : dict, str or list of str
        A model's forecast of each quantile: a dict from level to column, or a pattern such as
        ``"theta-*"``, whose star is a level such as 0.9, 90 or hi-80. A list names several models.
    ranked : str or list of str
        Columns that have a list of item ids for each query, with the best first. Each row is a
        query, and `truth` lists its relevant items.
    empty_queries : {"skip", "zero"}
        Whether a query with nothing relevant is left out of the means, or counts as 0.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import fastmetrics as fm
    >>> data = {"y": [0, 1, 0, 1], "p": [0.1, 0.3, 0.5, 0.7], "shop": ["a", "a", "b", "b"]}
    >>> report = fm.evaluate(data, truth="y", score="p", by="shop").report()
    >>> [(row["segment"], row["roc_auc"]) for row in report.rows]
    [(None, 0.75), ('a', 1.0), ('b', 1.0)]
    """
    plan = Plan.from_arguments(locals())
    return Evaluation(aggregate_data(data, plan, filesystem=filesystem), describe_source(data))

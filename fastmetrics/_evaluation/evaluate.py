"""From a table to an evaluation."""

from collections.abc import Mapping
from typing import Any

from fastmetrics._aggregation.batches import accumulate, with_rows
from fastmetrics._evaluation.evaluation import Evaluation
from fastmetrics._inputs.choices import ClassColumns, Columns, Missing
from fastmetrics._io.sources import read
from fastmetrics._plan.plan import Plan


def evaluate(
    data: Any,
    *,
    truth: str,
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
) -> Evaluation:
    """Score a frame or some files in one pass, for each model and segment.

    Parameters
    ----------
    data : frame, Arrow table or stream, dict of arrays, path or list of paths
        A path or URL may be a Parquet, Arrow IPC, CSV, TSV or JSON Lines file, a folder, a glob, or
        "-" for standard input. A PyArrow dataset or scanner, a Delta table, a DuckDB relation and
        a Polars LazyFrame are read in batches.
    truth : str
        The column of true labels or values.
    score, predicted, estimate : str or list of str
        The columns of models that rank, classify or regress. Give one of these or the next three.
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
        The columns whose values name segments. At most 20 million segments.
    pos_label : int, bool or str
        The positive label.
    missing : {"raise", "drop"}
        Refuse a row with a missing value in any named column, or leave it out and count it.
    max_bins : int, optional
        Bound the memory of each ranking, as for `Ranking`.
    metrics : str or list of str, optional
        Names from `list_metrics`, such as ``["log_loss", "recall_at_fpr@0.01"]``. Only what they
        need is kept. By default that is the full state of each model and segment.
    fill : dict, optional
        For some columns, the value that stands for a missing one, such as
        ``{"country": "unknown"}``.
    resample : str, list of str or True, optional
        Keep what `ci` needs to give any metric an interval, with weights too. Name the columns
        whose values mark rows that belong together, such as a customer's; True means that each
        row, or each query, stands alone. At most 65,536 segments.
    filesystem : file system of PyArrow or fsspec, optional
        Where the paths are.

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
    sets = read(data, plan.request, lambda rows: accumulate(rows, plan), filesystem=filesystem)
    return Evaluation(with_rows(sets))

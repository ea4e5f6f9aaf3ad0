"""From a table to an evaluation."""

from collections.abc import Iterable
from typing import Any

from fastmetrics._io.batches import Batch
from fastmetrics._io.sources import read
from fastmetrics._tables.evaluation import Evaluation
from fastmetrics._tables.task import Task


def evaluate(
    data: Any,
    *,
    truth: str,
    score: str | list[str] | None = None,
    predicted: str | list[str] | None = None,
    estimate: str | list[str] | None = None,
    groups: str | None = None,
    weight: str | None = None,
    by: str | list[str] | None = None,
    pos_label: Any = 1,
    missing: str = "raise",
    max_bins: int | None = None,
) -> Evaluation:
    """Score a frame or some files in one pass, for each model and segment.

    Parameters
    ----------
    data : frame, Arrow table or stream, dict of arrays, path or list of paths
        A path may be a Parquet, Arrow IPC, CSV, TSV or JSON Lines file, a folder, a glob, or "-"
        for standard input.
    truth : str
        The column of true labels or values.
    score, predicted, estimate : str or list of str
        The columns of models that rank, classify or regress. Give one of these, or `groups`.
    groups : str
        The column of groups, across which `truth` is tested.
    weight : str, optional
        The column of sample weights.
    by : str or list of str, optional
        The columns whose values name segments. At most 100,000 segments.
    pos_label : int, bool or str
        The positive label.
    missing : {"raise", "drop"}
        Refuse a row with a missing value in any named column, or leave it out and count it.
    max_bins : int, optional
        Bound the memory of each ranking, as for `Ranking`.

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
    models = {"score": score, "predicted": predicted, "estimate": estimate, "groups": groups}
    task = Task.from_keywords(truth, weight, by, pos_label, missing, max_bins, **models)
    return with_rows(read(data, task.request, lambda batches: accumulate(batches, task)))


def with_rows(evaluation: Evaluation) -> Evaluation:
    """Refuse an evaluation of nothing."""
    if not evaluation.n_rows:
        dropped = evaluation._dropped_rows
        raise ValueError(
            f"the data has no rows{f' but {dropped} with missing values' if dropped else ''}"
        )
    return evaluation


def accumulate(batches: Iterable[Batch], task: Task) -> Evaluation:
    """Feed batches to states."""
    evaluation = Evaluation(task)
    for batch in batches:
        evaluation._add_batch(batch)
    return evaluation
